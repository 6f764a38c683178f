"""URLs that open one thing for a while, for `EventSource` and `<img>`, which send no header."""

import hmac
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

from typing_extensions import TypedDict

HOUR = 3600
LIFETIME = 24 * HOUR


class PictureLink(TypedDict):
    key: str
    url: str


class Links:
    def __init__(self, keys: Sequence[str]) -> None:
        """The first key signs. The others still open what they signed."""
        self._keys = [key.encode() for key in keys]
        self.usual_prefix = ""  # For the links that are made outside any request.
        self._prefix = ContextVar[str]("prefix")

    @contextmanager
    def under(self, prefix: str) -> Iterator[None]:
        """Links start with this prefix in the block, and in the runs that it starts."""
        token = self._prefix.set(prefix)
        try:
            yield
        finally:
            self._prefix.reset(token)

    def events(self, run_id: str) -> str:
        return self._signed(f"/runs/{run_id}/events")

    def pictures(self, keys: Sequence[str] | None) -> list[PictureLink]:
        return [{"key": key, "url": self._signed(f"/images/{key}")} for key in keys or ()]

    def opens(self, path: str, expires: str, signature: str) -> bool:
        is_ours = any(
            hmac.compare_digest(sign(key, path, expires).encode(), signature.encode())
            for key in self._keys
        )
        return is_ours and time.time() < int(expires)

    def _signed(self, path: str) -> str:
        # The same URL for an hour, so that a browser can cache a picture.
        expires = str(int(time.time()) // HOUR * HOUR + LIFETIME)
        signature = sign(self._keys[0], path, expires)
        prefix = quote(self._prefix.get(self.usual_prefix))
        return f"{prefix}{path}?expires={expires}&signature={signature}"


def sign(key: bytes, path: str, expires: str) -> str:
    return hmac.digest(key, f"link\n{path}\n{expires}".encode(), "sha256")[:16].hex()
