"""What is stored about a run beside its reply's text, and the result that is made from it."""

from typing import cast

from typing_extensions import TypedDict

from ...agent.context.message import Message
from ...agent.errors import ErrorCode, ErrorInfo
from ...agent.model.exchange import JsonObject, TokenUsage
from ...db.messages import MessageRow, Status
from ..accounts.links import Links, PictureLink


class Outcome(TypedDict, total=False):
    """A reply's `outcome` column. What is empty is left out, since every turn stores one."""

    finish_reason: str  # Left out for a completed run's `stop`.
    error: ErrorInfo
    refused: bool  # What the model was shown may be the cause: see `RunContext.was_refused`.
    usage: tuple[int, int, int]  # Prompt, completion and total tokens.
    text: str
    data: JsonObject
    steps: list[Message]  # The tool rounds, so that a context can be rebuilt with them.
    profile: str
    attempts: list[tuple[str, str, ErrorCode | None, int]]  # Provider, model, error, milliseconds.
    context: tuple[int, int, int]  # Its first `seq`, the summary's last `seq` or 0, its tokens.
    tools: list[tuple[bool, int]]  # For each call: whether it failed, and its milliseconds.
    timings: tuple[int, int | None, int]  # Milliseconds to: its turn, the first token, the end.


class RunResult(TypedDict):
    success: bool
    status: Status
    run_id: str
    conversation_id: str
    message_id: str
    reply_id: str
    content: str
    text: str
    data: JsonObject | None
    finish_reason: str | None
    db_image_keys: list[str]
    output_images: list[PictureLink]
    token_usage: TokenUsage | None
    error: ErrorInfo | None


def outcome_of(reply: MessageRow) -> Outcome:
    return cast(Outcome, reply.outcome or {})


def result_of(message: MessageRow, reply: MessageRow, links: Links) -> RunResult:
    outcome, is_completed = outcome_of(reply), reply.status == "completed"
    usage: TokenUsage | None = None
    if "usage" in outcome:
        prompt, completion, total = outcome["usage"]
        usage = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total}
    return {
        "success": is_completed,
        "status": reply.status,
        "run_id": reply.id,
        "conversation_id": reply.conversation_id,
        "message_id": message.id,
        "reply_id": reply.id,
        "content": reply.content,
        "text": outcome.get("text", reply.content),
        "data": outcome.get("data"),
        "finish_reason": outcome.get("finish_reason", "stop" if is_completed else None),
        "db_image_keys": message.images or [],
        "output_images": links.pictures(reply.images),
        "token_usage": usage,
        "error": outcome.get("error"),
    }
