"""How a checkpoint becomes bytes."""

from operator import attrgetter
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..attachments import Picture

PLAIN = {"human": HumanMessage, "ai": AIMessage}
PACKED = "packed_messages"  # A checkpoint's key, in the place of the channel `messages`.


class Serializer(JsonPlusSerializer):
    """Reads only plain data and listed classes, so that a tampered checkpoint runs no code.

    It also packs messages, since on SQLite each turn writes all of them again. LangGraph would dump
    each through Pydantic, with its class name. A plain human or AI message is written as just its
    fields.
    """

    def __init__(self) -> None:
        super().__init__(allowed_msgpack_modules=[Picture])

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        values = obj.get("channel_values") if isinstance(obj, dict) else None
        if not (isinstance(values, dict) and are_plain(values.get("messages"))):
            return super().dumps_typed(obj)
        values = dict(values)
        packed = list(map(vars, values.pop("messages")))
        return super().dumps_typed({**obj, "channel_values": values, PACKED: packed})

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        obj = super().loads_typed(data)
        if isinstance(obj, dict) and PACKED in obj:
            messages = [PLAIN[fields["type"]](**fields) for fields in obj.pop(PACKED)]
            obj["channel_values"]["messages"] = messages
        return obj


def are_plain(messages: object) -> bool:
    if not (isinstance(messages, list) and set(map(type, messages)) <= {HumanMessage, AIMessage}):
        return False
    return not any(map(attrgetter("model_extra"), messages))
