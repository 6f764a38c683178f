"""Turn what a data template printed into an object whose shape only its author decided."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from jinja2 import Undefined
from pydantic_core import to_jsonable_python

from ..text import storable
from .allowance import Allowance, LimitError, check_size
from .errors import LineError
from .printed import Block, Source, Value

MAX_DEPTH = 64

_QUOTE_OR_ESCAPE = re.compile(r'"|\\.?', re.DOTALL)
_INTEGERS = range(-(2**63), 2**64)  # what JSON libraries write and read back exactly


def encode(value: object, allowance: Allowance, indent: int | None = None) -> str:
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent, default=_plain)
    return allowance.join(allowance.each(encoder.iterencode(value)))


def _plain(value: object) -> object:
    if isinstance(value, Undefined):
        str(value)  # Raises the error that names it.
    if hasattr(value, "__next__"):  # it may never end
        raise TypeError(f"a {type(value).__name__} can't be written as JSON")
    return list(value) if isinstance(value, range) else to_jsonable_python(value)


def to_object(printed: Block, allowance: Allowance) -> dict[str, Any]:
    writer = _Writer(allowance)
    try:
        writer.write(printed)
    except LimitError as error:
        raise LineError(writer.line, "rendering", str(error)) from error
    except (ValueError, TypeError, RecursionError) as error:
        raise LineError(writer.line, "json", str(error)) from error
    text = "".join(piece for piece, _, _ in writer.pieces)
    try:
        data = json.loads(text, strict=False, object_pairs_hook=_object)
        if not isinstance(data, dict):
            raise ValueError("the data must be a JSON object, in { }")
        checked: dict[str, Any] = _checked(data, 1)
    except json.JSONDecodeError as error:
        raise LineError(writer.line_at(error.pos), "json", error.msg) from error
    except _TokenError as error:
        line = writer.line_at(max(text.rfind(error.token), 0))
        raise LineError(line, "json", str(error)) from error
    except (ValueError, RecursionError) as error:
        raise LineError(1, "json", str(error)) from error
    return checked


class _Writer:
    """Writes the author's text as it is, and each value as its place in the JSON requires."""

    def __init__(self, allowance: Allowance) -> None:
        self.pieces: list[tuple[str, int, bool]] = []  # text, first line, is it the author's
        self.line = 1
        self._allowance = allowance
        self._size = 0
        self._in_string = False
        self._after_backslash = False

    def write(self, printed: Block) -> None:
        for part in self._flatten(printed):
            if isinstance(part, Source | Value):
                self.line = part.line or self.line
            authored = isinstance(part, Source) and part.line is not None
            text = self._follow(part) if authored else self._fit(part)
            self._size += len(text)
            check_size(self._size)
            self.pieces.append((text, self.line, authored))
            self.line += text.count("\n") if authored else 0

    def line_at(self, position: int) -> int:
        for text, line, authored in self.pieces:
            if position < len(text):
                return line + (text.count("\n", 0, position) if authored else 0)
            position -= len(text)
        return self.line

    def _flatten(self, block: Block) -> Iterator[str]:
        """Between quotes a macro's result is text. Elsewhere it is more of the template."""
        for part in self._allowance.each(block.parts):
            if isinstance(part, Block) and not self._in_string:
                yield from self._flatten(part)
            else:
                yield part

    def _follow(self, source: str) -> str:
        start = int(self._after_backslash)
        self._after_backslash = self._after_backslash and not source
        for mark in _QUOTE_OR_ESCAPE.findall(source, start):
            self._in_string ^= mark == '"'
            self._after_backslash = mark == "\\"
        return source

    def _fit(self, part: str) -> str:
        if self._after_backslash:
            raise ValueError("a lone backslash stands before a value: write \\\\")
        if self._in_string:
            return json.dumps(part, ensure_ascii=False)[1:-1]
        if isinstance(part, Source):
            return part
        return encode(part.value if isinstance(part, Value) else part, self._allowance)


class _TokenError(Exception):
    """The parser gives no position for these faults, so the token is looked up in the text."""

    def __init__(self, token: object, cause: str) -> None:
        self.token = json.dumps(token, ensure_ascii=False)
        super().__init__(f"{self.token[:80]} {cause}")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        # Otherwise a key taken from a value could replace one of the author's.
        if storable(key) in result:
            raise _TokenError(key, "is a key twice in one object")
        result[storable(key)] = value
    return result


def _checked(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise _TokenError(value, "is not a JSON number")
    if isinstance(value, int) and value not in _INTEGERS:
        raise _TokenError(value, "needs more than 64 bits: put it in quotes")
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_DEPTH:
        raise ValueError(f"the data is nested too deeply (limit: {MAX_DEPTH} levels)")
    if isinstance(value, list):
        return [_checked(item, depth + 1) for item in value]
    return {key: _checked(item, depth + 1) for key, item in value.items()}
