"""Tool calls, put together from a stream's pieces."""

import json
from dataclasses import dataclass, field
from secrets import token_hex

import orjson

from ...text import is_deeper
from ..exchange import JsonObject, WireToolCall
from ..providers.failures import Failure
from .text import mended

MAX_DEPTH = 64  # Checkpoints and the log refuse values that are nested a few hundred deep.


@dataclass(slots=True)
class PartialCall:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra_content: JsonObject | None = None

    def is_followed_by(self, id: str, name: str, arguments: str) -> bool:
        """Whether a piece at the same index opens another call: some give every call index 0."""
        if not (name and self.name):
            return False
        if id and self.id and id != self.id:
            return True
        opens = name != self.name or arguments.lstrip().startswith("{")
        return opens and is_json_object("".join(self.pieces))


class ToolCallAssembler:
    def __init__(self) -> None:
        self._calls: list[PartialCall] = []
        self._at_index: dict[int | None, PartialCall] = {}

    def add(self, piece: JsonObject) -> int:
        """Take one entry of a delta's `tool_calls`, and return about how large it is."""
        function = piece.get("function") or {}
        id, name = str(piece.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        size = len(arguments) + len(name)

        call = self._at_index.get(piece.get("index"))
        if call is None or call.is_followed_by(id, name, arguments):
            call = self._at_index[piece.get("index")] = PartialCall()
            self._calls.append(call)
            size += 100
        call.id = call.id or id
        if name != call.name:
            call.name += name
        if arguments:
            call.pieces.append(arguments)
        if extra := piece.get("extra_content"):
            if is_deeper(extra, MAX_DEPTH):
                raise Failure("provider_error", f"sent a tool call nested over {MAX_DEPTH} deep")
            written = mended(json.dumps(extra, ensure_ascii=False))
            call.extra_content = json.loads(
                written, object_hook=_without_nul, parse_int=_within_64_bits
            )
            size += len(written)
        return size

    def finish(self, *, cut: bool) -> list[WireToolCall]:
        calls: dict[str, WireToolCall] = {}
        for partial in self._calls:
            if not (partial.name or partial.pieces):
                continue
            id = mended(partial.id).strip()
            if not id or id in calls:
                id = f"call_{token_hex(12)}"
            # No arguments mean none are needed, unless the reply was cut before they came.
            arguments = mended("".join(partial.pieces)) or ("" if cut else "{}")
            name = mended(partial.name).strip() or "unnamed"
            calls[id] = {
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": arguments},
            }
            if partial.extra_content:
                calls[id]["extra_content"] = partial.extra_content
        return list(calls.values())


def is_json_object(text: str) -> bool:
    try:
        return isinstance(orjson.loads(text), dict)
    except orjson.JSONDecodeError:
        return False


def _within_64_bits(digits: str) -> int | float:
    return int(digits) if len(digits) < 19 else float(digits)


def _without_nul(fields: JsonObject) -> JsonObject:
    return {mended(k): mended(v) if isinstance(v, str) else v for k, v in fields.items()}
