import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager


class KeyedLocks:
    """A first-come lock for each key. Unlike asyncio's, it works across event loops."""

    def __init__(self) -> None:
        self._last: dict[str, Future[None]] = {}
        self._guard = threading.Lock()

    @asynccontextmanager
    async def take(self, key: str) -> AsyncIterator[None]:
        mine: Future[None] = Future()
        mine.set_running_or_notify_cancel()  # So that a waiter who gives up can't cancel it.
        with self._guard:
            before, self._last[key] = self._last.get(key), mine

        def release(_: object = None) -> None:
            with self._guard:
                if self._last.get(key) is mine:
                    del self._last[key]
            mine.set_result(None)

        try:
            if before:
                await asyncio.wrap_future(before)
            yield
        finally:
            if before:
                before.add_done_callback(release)
            else:
                release()
