"""Compaction: older messages become a summary, in one block."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from ..errors import ChatloomError
from ..model.exchange import Attempt, ModelChoice, ModelRequest, TokenUsage, add_usage, usage_of
from ..model.langchain.messages import calls_of
from ..model.models import Models
from ..text import json_line
from .budget import Budget, in_blocks, since_silence, split_for_summary
from .message import Context, count_tokens, pictures_of, shortened_text, text_of, total_tokens
from .phrases import Phrases

SUMMARY_SHARE = 0.15
ROLES = {"human": "user", "ai": "assistant"}


@dataclass(frozen=True, slots=True)
class Compaction:
    context: Context  # The new summary, and the messages that stay.
    model: str
    usage: TokenUsage  # Estimated, if the provider reported none.


async def compact(
    context: Context,
    budget: Budget,
    models: Models,
    choices: Sequence[ModelChoice],
    phrases: Phrases,
    earlier: Sequence[BaseMessage] = (),
) -> Compaction | None:
    """None where nothing is old enough. Raises what the model raises.

    One model call, and one more for each budget's worth of `earlier` messages, which the context
    no longer holds.
    """
    context = since_silence(context, budget)
    older, start = split_for_summary(context, budget)
    if not older:
        return None
    summary, spent = context.summary, usage_of(0, 0)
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
        summary = shortened_text(reply.content.strip(), size * 2)
        used = reply.usage or usage_of(total_tokens(block), count_tokens(reply.content))
        spent = add_usage(spent, used) or spent
    return Compaction(Context(summary, context.messages[start:]), attempts[-1]["model"], spent)


def summary_request(
    summary: str, messages: Sequence[BaseMessage], tokens: int, phrases: Phrases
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


def transcript_line(message: BaseMessage, phrases: Phrases) -> bytes:
    text = text_of(message) + phrases.picture * len(pictures_of(message))
    line: dict[str, object] = {ROLES.get(message.type, message.type): text}
    if calls := calls_of(message):
        line["calls"] = [call["function"] for call in calls]
    return json_line(line)
