"""Time limits on a request, with no work for each token."""

import asyncio
from types import TracebackType

from ..providers.failures import Failure
from .builder import ReplyBuilder

USAGE_SECONDS = 5  # After the finish reason, only the usage is still to come.


class Watchdog:
    """Looks at a reply's size now and then, so keep-alive comments don't count as progress."""

    def __init__(self, reply: ReplyBuilder, stall_seconds: float, deadline: float) -> None:
        self._reply = reply
        self._stall_seconds = stall_seconds
        self._deadline = deadline
        self._interval = min(stall_seconds / 4, 2)
        self._loop = asyncio.get_running_loop()
        self._timeout = asyncio.timeout(None)
        self._size = 0
        self._grew_at = self._loop.time()
        self._verdict = ""

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._look_later(self._grew_at)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._timer.cancel()
        try:
            await self._timeout.__aexit__(kind, error, traceback)
        except TimeoutError:
            if not self._reply.finish_reason:
                raise Failure("provider_timeout", self._verdict, retryable=True) from None
            raise

    def _look_later(self, now: float) -> None:
        self._timer = self._loop.call_at(min(now + self._interval, self._deadline), self._look)

    def _look(self) -> None:
        now = self._loop.time()
        if self._reply.size != self._size:
            self._size, self._grew_at = self._reply.size, now
        patience = self._stall_seconds
        if self._reply.finish_reason:
            patience = min(patience, USAGE_SECONDS)
        if now >= self._deadline:
            self._verdict = "did not finish within its timeout"
        elif now - self._grew_at >= patience:
            self._verdict = f"sent nothing for {patience:g} seconds"
        if self._verdict:
            self._timeout.reschedule(now)
        else:
            self._look_later(now)
