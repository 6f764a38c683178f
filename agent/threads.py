"""Bridges between blocking code and an event loop."""

import asyncio
import contextvars
import sys
import threading
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

T = TypeVar("T")


async def in_own_thread(function: Callable[[], T]) -> T:
    """Run a user's blocking code. If it hangs, it takes no pool's thread and delays no exit."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                # StopIteration, SystemExit and their like would break the event loop.
                is_plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
                future.set_exception(error if is_plain else RuntimeError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return await asyncio.wrap_future(future)


class Portal:
    """Runs async code for blocking callers. Its thread starts at first use."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._stack = ExitStack()
        self._portal: BlockingPortal | None = None

    @property
    def is_open(self) -> bool:
        return self._portal is not None

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        with self._guard:
            if self._portal is None:
                self._portal = self._stack.enter_context(start_blocking_portal())
                thread = self._portal.call(threading.current_thread)
                weakref.finalize(self, close_from_anywhere, self._stack, thread)
            future = self._portal.start_task_soon(work)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, the work must not go on unseen.

    def iterate(self, items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        try:
            while (item := self.run(lambda: anext(items, None))) is not None:
                yield item
        except GeneratorExit:
            if self.is_open and not sys.is_finalizing():
                self.run(items.aclose)

    def close(self) -> None:
        with self._guard:
            self._portal = None
            self._stack.close()


def close_from_anywhere(stack: ExitStack, portals_thread: threading.Thread) -> None:
    """The garbage collector may run in the portal's own thread, which can't wait for itself."""
    if threading.current_thread() is portals_thread:
        threading.Thread(target=stack.close, daemon=True).start()
    else:
        stack.close()
