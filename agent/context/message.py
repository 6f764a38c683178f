"""The messages of a context, and what they cost.

They are LangChain's. Their `additional_kwargs` may hold `at` (epoch seconds), `seq` (their place in
the log) and `images` (the keys of their pictures). Reasoning is `reasoning_content` and `signed`
during its turn, and afterwards `kept_reasoning`, if a provider wants it back.
"""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from langchain_core.messages import BaseMessage, HumanMessage

from ..model.exchange import JsonObject, WireMessage, WireToolCall
from ..model.langchain.messages import calls_of, from_langchain, to_langchain
from ..text import count_tokens
from .speakers import LINE_START

FRAMING_TOKENS = 4
STAMP_TOKENS = 9  # Kept free for the time that a private message may get: see `times`.
CUT_MARK = "\n[…]\n"
FACTS = ("at", "seq", "images")
KEPT_REASONING = "kept_reasoning"
REASONING = {"reasoning_content", "signed", KEPT_REASONING}


@dataclass(frozen=True)
class Context:
    summary: str
    messages: list[BaseMessage]

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.summary) + total_tokens(self.messages)


def tokens_of(message: BaseMessage) -> int:
    text = text_of(message)
    tokens = count_tokens(text) + FRAMING_TOKENS
    if sent_at(message) is not None and not text.startswith(LINE_START):
        tokens += STAMP_TOKENS
    for call in calls_of(message):
        tokens += count_tokens(str(call["function"]))
    if KEPT_REASONING in message.additional_kwargs:
        tokens += count_tokens(kept_reasoning(message))
    return tokens


def total_tokens(messages: Iterable[BaseMessage]) -> int:
    return sum(map(tokens_of, messages))


def text_of(message: BaseMessage) -> str:
    return message.content if isinstance(message.content, str) else str(message.text)


def sent_at(message: BaseMessage) -> float | None:
    """When a user sent it, if that is known."""
    return message.additional_kwargs.get("at") if message.type == "human" else None


def pictures_of(message: BaseMessage) -> Sequence[str]:
    return cast(Sequence[str], message.additional_kwargs.get("images", ()))


def new_id() -> str:
    return secrets.token_hex(8)


def user_message(text: str, pictures: Sequence[str] = (), **facts: Any) -> HumanMessage:
    if pictures:
        facts["images"] = list(pictures)
    return HumanMessage(text, id=new_id(), additional_kwargs=facts)


def shortened_text(text: str, tokens: int) -> str:
    """The text with its middle cut out, if it takes more than `tokens`."""
    if (own := count_tokens(text)) <= tokens:
        return text
    keep = max(len(text) * tokens // own // 2, 1)
    return text[:keep] + CUT_MARK + text[-keep:]


def shortened(message: BaseMessage, tokens: int) -> BaseMessage:
    if kept_reasoning(message):
        message = without_reasoning(message)
    text = text_of(message)
    shorter = shortened_text(text, tokens)
    return message if shorter is text else message.model_copy(update={"content": shorter})


def without_reasoning(message: BaseMessage) -> BaseMessage:
    """Most providers want reasoning back only within the tool loop that it belongs to."""
    if REASONING.isdisjoint(message.additional_kwargs):
        return message
    facts = {k: v for k, v in message.additional_kwargs.items() if k not in REASONING}
    return message.model_copy(update={"additional_kwargs": facts})


def without_signature(call: WireToolCall) -> WireToolCall:
    """Drop the signature, in which Gemini keeps its reasoning in a form that only it can read."""
    return {"id": call["id"], "type": call["type"], "function": call["function"]}


def keeping(message: BaseMessage, reasoning: str | None) -> BaseMessage:
    """The message with its reasoning replaced by this one, which later turns send back."""
    message = without_reasoning(message)
    if not reasoning:
        return message
    facts = {**message.additional_kwargs, KEPT_REASONING: reasoning}
    return message.model_copy(update={"additional_kwargs": facts})


def kept_reasoning(message: BaseMessage) -> str:
    return cast(str, message.additional_kwargs.get(KEPT_REASONING, ""))


def as_stored(message: BaseMessage) -> JsonObject:
    """The message in OpenAI's shape, plus `FACTS`. Sessions and 0.1's checkpoints store this."""
    facts = message.additional_kwargs
    return {**from_langchain(message), **{name: facts[name] for name in FACTS if name in facts}}


def from_stored(stored: JsonObject) -> BaseMessage:
    message = to_langchain(cast(WireMessage, stored))
    message.id = new_id()
    message.additional_kwargs |= {name: stored[name] for name in FACTS if name in stored}
    return message
