"""Taking a response's body straight from aiohttp's HTTP parser.

Through aiohttp's buffer, each token wakes a task and runs that parser twice, which is a fifth of
what the token costs. aiohttp has no hook for this, so a reader's class is swapped for a while.
"""

from collections.abc import Callable
from typing import ClassVar

from aiohttp import StreamReader

Take = Callable[[bytes], bool]  # Returns whether it has had enough.


async def pour(content: StreamReader, take: Take) -> None:
    """Hand over each piece as it arrives, until that is enough. Raises what `take` raises."""
    while data := content.read_nowait():
        if take(data):
            return
    if content.is_eof():
        return
    Tapped.takers[content], content.__class__ = take, Tapped
    try:
        await content.readany()  # Nothing is buffered meanwhile, so this waits for the end.
    finally:
        content.__class__ = StreamReader
        del Tapped.takers[content]


class Tapped(StreamReader):
    __slots__ = ()  # The layout must stay a StreamReader's, which has no room for its taker.
    takers: ClassVar[dict[StreamReader, Take]] = {}

    def feed_data(self, data: bytes, size: int = 0) -> bool:
        try:
            if data and self.takers[self](data):
                self.__class__ = StreamReader  # type: ignore[assignment]
                self.feed_data(b"\n")  # Wakes `pour`.
        except Exception as error:
            self.__class__ = StreamReader  # type: ignore[assignment]
            self.set_exception(error)
        return False

    def end_http_chunk_receiving(self) -> None:
        """aiohttp's own may wake `pour` for nothing, and an error set just then would be missed."""
