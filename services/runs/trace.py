"""Why a run answered as it did. It holds no copy of any text, so deletions reach it too."""

from pydantic import JsonValue
from typing_extensions import TypedDict

from ...agent.errors import ErrorCode
from ...agent.tools.toolbox import arguments_of
from ...db import conversations
from ...db.engine import Connection
from ...db.messages import MessageRow, Status
from ..memory.context import context_messages, read_stretch
from ..profiles import Profiles
from .result import Outcome, outcome_of


class AttemptTrace(TypedDict):
    provider: str
    model: str
    error: ErrorCode | None
    duration_ms: int


class ContextTrace(TypedDict):
    message_ids: list[str]
    summary_through_seq: int | None
    summary: str | None  # None also where a newer summary has taken its place.
    estimated_tokens: int


class ToolTrace(TypedDict):
    name: str
    arguments: JsonValue
    content: str
    is_error: bool
    duration_ms: int


class Timings(TypedDict):
    queued_ms: int
    first_token_ms: int | None
    total_ms: int


class Trace(TypedDict):
    run_id: str
    status: Status
    profile: str | None
    provider: str | None
    model: str | None
    retries: int
    attempts: list[AttemptTrace]
    context: ContextTrace | None
    tool_calls: list[ToolTrace]
    timings: Timings | None


def read_trace(connection: Connection, reply: MessageRow, profiles: Profiles) -> Trace:
    outcome = outcome_of(reply)
    attempts: list[AttemptTrace] = [
        {"provider": provider, "model": model, "error": error, "duration_ms": duration}
        for provider, model, error, duration in outcome.get("attempts", ())
    ]
    timings: Timings | None = None
    if "timings" in outcome:
        queued, first_token, total = outcome["timings"]
        timings = {"queued_ms": queued, "first_token_ms": first_token, "total_ms": total}
    return {
        "run_id": reply.id,
        "status": reply.status,
        "profile": outcome.get("profile"),
        "provider": attempts[-1]["provider"] if attempts else None,
        "model": attempts[-1]["model"] if attempts else None,
        "retries": sum(attempt["error"] is not None for attempt in attempts[:-1]),
        "attempts": attempts,
        "context": context_of(connection, reply, profiles) if "context" in outcome else None,
        "tool_calls": tool_calls_of(outcome),
        "timings": timings,
    }


def context_of(connection: Connection, reply: MessageRow, profiles: Profiles) -> ContextTrace:
    outcome = outcome_of(reply)
    first_seq, summary_seq, tokens = outcome["context"]
    bot = (profiles.by_name.get(outcome["profile"]) or profiles.get("default")).bot
    stretch = read_stretch(connection, reply.conversation_key, first_seq - 1, reply.seq, bot)
    shown = {message.get("seq") for message in context_messages(stretch, bot)}
    conversation = conversations.get(connection, reply.conversation_id)
    is_current = conversation and summary_seq and conversation.summary_seq == summary_seq
    return {
        "message_ids": [row.id for row in stretch.rows if row.seq in shown],
        "summary_through_seq": summary_seq or None,
        "summary": conversation.summary if conversation and is_current else None,
        "estimated_tokens": tokens,
    }


def tool_calls_of(outcome: Outcome) -> list[ToolTrace]:
    steps = outcome.get("steps", ())
    calls = [call["function"] for step in steps for call in step.get("tool_calls", ())]
    results = [step["content"] for step in steps if step["role"] == "tool"]
    return [
        {
            "name": call["name"],
            "arguments": arguments_of(call),
            "content": content,
            "is_error": is_error,
            "duration_ms": duration,
        }
        for call, content, (is_error, duration) in zip(
            calls, results, outcome.get("tools", ()), strict=False
        )
    ]
