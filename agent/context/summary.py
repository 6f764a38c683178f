"""Compaction: older messages become a summary, in one block."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import ChatloomError
from ..model.exchange import Attempt, ModelChoice, ModelReply, ModelRequest
from ..model.models import Models
from ..text import json_line
from .budget import Budget, in_blocks, since_silence, split_for_summary
from .message import (
    Context,
    Message,
    count_tokens,
    shortened,
    text_message,
    total_tokens,
)
from .phrases import Phrases

SUMMARY_SHARE = 0.15


@dataclass(frozen=True, slots=True)
class Compaction:
    context: Context  # The new summary, and the messages that stay.
    model: str
    tokens: tuple[int, int]  # The calls' prompt and completion; estimated if not reported.


async def compact(
    context: Context,
    budget: Budget,
    models: Models,
    choices: Sequence[ModelChoice],
    phrases: Phrases,
    earlier: Sequence[Message] = (),
) -> Compaction | None:
    """None where nothing is old enough. Raises what the model raises.

    One model call, and one more for each budget's worth of `earlier` messages, which the context
    no longer holds.
    """
    context = since_silence(context, budget)
    older, start = split_for_summary(context, budget)
    if not older:
        return None
    summary, spent = context.summary, (0, 0)
    size = max(budget.share(SUMMARY_SHARE).tokens, 50)
    attempts: list[Attempt] = []
    for block in [*in_blocks(earlier, budget), older]:
        request = summary_request(summary, block, size, phrases)
        try:
            reply = await models.complete(choices, request, attempts=attempts)
        except ChatloomError as error:
            if error.code != "content_filtered":
                raise
            continue  # Asking again would be no use, so these messages are left out.
        # Cut here and not by `max_tokens`, which a reasoning model would spend before it writes.
        summary = shortened(text_message("assistant", reply.content.strip()), size * 2)["content"]
        prompt, completion = tokens_used(reply, block)
        spent = spent[0] + prompt, spent[1] + completion
    return Compaction(Context(summary, context.messages[start:]), attempts[-1].model, spent)


def summary_request(
    summary: str, messages: Sequence[Message], tokens: int, phrases: Phrases
) -> ModelRequest:
    lines = [json_line({"earlier_summary": summary})] if summary else []
    lines += (transcript_line(message, phrases) for message in messages)
    return ModelRequest(
        [
            {"role": "system", "content": phrases.summarise.format(words=tokens * 2 // 3)},
            {"role": "user", "content": b"\n".join(lines).decode()},
        ],
        metadata={"purpose": "summary"},
    )


def tokens_used(reply: ModelReply, messages: Sequence[Message]) -> tuple[int, int]:
    if reply.usage:
        return reply.usage["prompt_tokens"], reply.usage["completion_tokens"]
    return total_tokens(messages), count_tokens(reply.content)


def transcript_line(message: Message, phrases: Phrases) -> bytes:
    text = message["content"] + phrases.picture * len(message.get("images", ()))
    line: dict[str, object] = {message["role"]: text}
    if "tool_calls" in message:
        line["calls"] = [call["function"] for call in message["tool_calls"]]
    return json_line(line)
