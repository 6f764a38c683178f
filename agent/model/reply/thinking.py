"""Reasoning that a model writes into its text, between tags at the start of its reply."""

from typing import Literal

from .text import unfinished_tag

OPEN, CLOSE = "<think>", "</think>"


class ThinkTags:
    """Splits a reply's opening into reasoning and text. Once text comes out, its job is done."""

    def __init__(self) -> None:
        self._place: Literal["before", "inside", "after"] = "before"
        self._blank: list[str] = []  # Held back, since a reply of only blanks is no reply.
        self._held = ""

    def feed(self, piece: str) -> tuple[str, str]:
        """The reasoning and the text that are now certain."""
        piece, self._held = self._held + piece, ""
        if self._place == "inside":
            return self._think(piece)
        start = piece.lstrip()
        if self._place == "before" and start.startswith(OPEN):
            self._place, self._blank = "inside", []
            return self._think(start.removeprefix(OPEN))
        if not start or (self._place == "before" and OPEN.startswith(start)):
            self._blank.append(piece.removesuffix(start))
            self._held = start
            return "", ""
        text = "".join(self._blank) + piece
        return "", text.lstrip("\r\n") if self._place == "after" else text

    def flush(self) -> tuple[str, str]:
        """What looked like the beginning of a tag when the reply ended."""
        return (self._held, "") if self._place == "inside" else ("", self._held)

    def _think(self, piece: str) -> tuple[str, str]:
        thought, closed, rest = piece.partition(CLOSE)
        if closed:
            self._place = "after"
            return thought, self.feed(rest)[1]
        cut = unfinished_tag(piece, CLOSE)
        self._held = piece[cut:]
        return piece[:cut], ""
