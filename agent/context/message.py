"""The messages of a context, and what they cost."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from ..model.exchange import ModelReply, WireToolCall

FRAMING_TOKENS = 4
CUT_MARK = "\n[…]\n"


class Message(TypedDict):
    """A message as a checkpoint keeps it. LangChain accepts such dicts wherever it takes one."""

    role: Literal["user", "assistant", "tool"]
    content: str
    tokens: int
    at: NotRequired[float]  # Epoch seconds.
    seq: NotRequired[int]  # Its place in the log, if there is one.
    images: NotRequired[list[str]]  # Keys.
    tool_calls: NotRequired[list[WireToolCall]]
    tool_call_id: NotRequired[str]
    reasoning_content: NotRequired[str]


@dataclass(frozen=True, slots=True)
class Context:
    summary: str
    messages: list[Message]

    @property
    def tokens(self) -> int:
        return count_tokens(self.summary) + total_tokens(self.messages)


def count_tokens(text: str) -> int:
    """An offline estimate: a token for each Chinese character, and 0.3 for each ASCII one."""
    wide = (len(text.encode()) - len(text)) / 2
    return math.ceil(wide + 0.3 * max(len(text) - wide, 0))


def total_tokens(messages: Iterable[Message]) -> int:
    return sum([message["tokens"] for message in messages])


def text_message(role: Literal["user", "assistant", "tool"], content: str) -> Message:
    return {"role": role, "content": content, "tokens": count_tokens(content) + FRAMING_TOKENS}


def user_message(content: str, at: float, images: Sequence[str] = ()) -> Message:
    message = text_message("user", content)
    message["at"] = at
    if images:
        message["images"] = list(images)
    return message


def reply_message(reply: ModelReply) -> Message:
    message = text_message("assistant", reply.content)
    if reply.tool_calls:
        message["tool_calls"] = reply.tool_calls
        message["tokens"] += sum(count_tokens(str(call["function"])) for call in reply.tool_calls)
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
    return message


def tool_message(call_id: str, content: str) -> Message:
    message = text_message("tool", content)
    message["tool_call_id"] = call_id
    return message


def shortened(message: Message, tokens: int) -> Message:
    """The message with its middle cut out, if it takes more than `tokens`."""
    content = message["content"]
    own = count_tokens(content)
    if own <= tokens:
        return message
    keep = max(len(content) * tokens // own // 2, 1)
    content = content[:keep] + CUT_MARK + content[-keep:]
    cost = message["tokens"] - own + count_tokens(content)
    return {**message, "content": content, "tokens": cost}
