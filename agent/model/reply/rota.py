"""Keeping the event loop's passes short when there are more tokens than it can forward.

A new turn takes some twenty passes to reach its first token. If each pass served every stream,
that turn would wait for twenty rounds of everybody else's tokens.
"""

import asyncio
from collections import deque
from weakref import WeakKeyDictionary

STREAMS_A_PASS = 8


class Rota:
    """Makes streams queue once STREAMS_A_PASS have read in one pass of the event loop.

    It uses no timer, so the loop is never idle while a stream waits.
    """

    def __init__(self) -> None:
        self._served = 0  # In this pass.
        self._waiting: deque[asyncio.Future[None]] = deque()

    def next_turn(self) -> asyncio.Future[None] | None:
        """What a stream must wait for before it reads again. None if it may read at once."""
        if not (self._served or self._waiting):
            asyncio.get_running_loop().call_soon(self._begin_pass)
        self._served += 1
        if self._served <= STREAMS_A_PASS and not self._waiting:
            return None
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        return turn

    def _begin_pass(self) -> None:
        self._served = 0
        for _ in range(min(len(self._waiting), STREAMS_A_PASS)):
            if not (turn := self._waiting.popleft()).cancelled():
                turn.set_result(None)
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._begin_pass)


ROTAS = WeakKeyDictionary[asyncio.AbstractEventLoop, Rota]()


def rota_of_loop() -> Rota:
    return ROTAS.setdefault(asyncio.get_running_loop(), Rota())
