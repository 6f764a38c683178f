"""How a run ended, and its last transaction, which stores that and fills its reply in."""

import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field, replace
from typing import Any

from ...agent.chat.run import RunContext, ToolUse
from ...agent.chat.state import ChatState
from ...agent.context.message import count_tokens
from ...agent.errors import ChatloomError
from ...agent.model.exchange import Attempt, WireToolCall
from ...db import conversations, messages, purges, runs, usage
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.messages import MessageRow
from ...db.parts import Part, RenderedPart, ToolCall, ToolStepPart, picture_parts, without
from ...db.runs import RunRow
from ..profiles import Profile
from .recovery import INTERRUPTED, drop_checkpoint, interrupted
from .result import RunRecord, record_of
from .run import Run

logger = logging.getLogger(__name__)

NOT_KEPT = "[This result was not kept. Call the tool again if it is needed.]"


@dataclass(slots=True, kw_only=True)
class Progress:
    """How far a run has come. It can be read however the run ends."""

    run: Run
    profile: Profile
    usage_key: int
    run_context: RunContext = field(default_factory=RunContext)
    queued_ms: int = 0
    summary_seq: int | None = None  # Where its conversation's summary ended.


@dataclass(slots=True, kw_only=True)
class TurnProgress(Progress):
    """The same, for a run in a conversation."""

    conversation: ConversationRow
    reply: MessageRow  # Still empty.


async def final_state(run: Run, work: Coroutine[Any, Any, ChatState]) -> ChatState | None:
    """How the work ended, however it did. None if the run was stopped."""
    try:
        return await run.until_stopped(work)
    except Exception as error:
        return {"error": explained(error, run).info()}


def explained(error: Exception, run: Run) -> ChatloomError:
    if isinstance(error, ChatloomError):
        return error
    logger.error("run=%s failed unexpectedly", run.id, exc_info=error)
    cause = f"The run failed with {type(error).__name__}; see the server's log"
    return ChatloomError("internal_error", cause, retryable=True)


def finished(progress: Progress, state: ChatState | None) -> RunRecord:
    run, run_context, row = progress.run, progress.run_context, measured(progress)
    content = run.content()
    parts = picture_parts(picture.key for picture in run_context.output_pictures)
    if steps := tool_steps(progress):
        answer = content.removeprefix("".join(step["text"] for step in steps))
        parts += [*steps, {"type": "text", "text": answer}]
    if state is None and run.stop_reason == "cancelled":
        row.status, row.finish_reason = "cancelled", "cancelled"
    elif error := INTERRUPTED.info() if state is None else state.get("error"):
        row.status, row.error, row.was_refused = "failed", error, run_context.was_refused
    elif state is not None:
        row.status, row.finish_reason = "completed", run_context.finish_reason or "stop"
        parts += rendered(state)
    return RunRecord(row, content, parts)


def failed_to_store(record: RunRecord, error: ChatloomError) -> RunRecord:
    row = replace(record.row, status="failed", finish_reason=None, error=error.info())
    return RunRecord(row, record.content, without(record.parts, "picture", "rendered"))


def measured(progress: Progress) -> RunRow:
    """The run's row with its attempts, tokens, times and context."""
    run, run_context = progress.run, progress.run_context
    row = replace(
        run.row,
        process_id=None,
        attempts=[stored_attempt(attempt) for attempt in run_context.attempts] or None,
        queued_ms=progress.queued_ms,
        first_token_ms=run.first_token_ms,
        total_ms=run.elapsed_ms(),
    )
    if used := run_context.usage:
        row.prompt_tokens, row.completion_tokens = used["prompt_tokens"], used["completion_tokens"]
        row.total_tokens = used["total_tokens"]
    if (context := run_context.context).messages:
        row.context_first_seq = next((m["seq"] for m in context.messages if "seq" in m), None)
        row.context_summary_seq = progress.summary_seq if context.summary else None
        row.context_tokens = context.tokens
    return row


def stored_attempt(attempt: Attempt) -> runs.Attempt:
    stored = runs.Attempt(
        provider=attempt.provider, model=attempt.model, duration_ms=attempt.duration_ms
    )
    if attempt.error:
        stored["error"] = attempt.error
    return stored


def tool_steps(progress: Progress) -> list[ToolStepPart]:
    uses = iter(progress.run_context.tool_uses)
    return [
        {
            "type": "tool_step",
            "text": step["content"],
            "calls": [
                stored_call(call, next(uses, None), progress.profile) for call in step["tool_calls"]
            ],
        }
        for step in progress.run_context.steps
        if "tool_calls" in step
    ]


def stored_call(call: WireToolCall, use: ToolUse | None, profile: Profile) -> ToolCall:
    """A result that quotes other messages is not kept, since it would outlive their deletion."""
    function = call["function"]
    stored = ToolCall(id=call["id"], name=function["name"], arguments=function["arguments"])
    if "extra_content" in call:
        stored["extra_content"] = call["extra_content"]
    if use:
        tool = profile.bot.toolbox.tools.get(stored["name"])
        stored["result"] = {
            "content": use.outcome.content if tool is None or tool.keep_result else NOT_KEPT,
            "is_error": use.outcome.is_error,
            "duration_ms": use.duration_ms,
        }
    return stored


def rendered(state: ChatState) -> list[Part]:
    part: RenderedPart = {"type": "rendered"}
    if (text := state.get("text")) is not None:
        part["text"] = text
    if (data := state.get("data")) is not None:
        part["data"] = data
    return [part] if "text" in part or "data" in part else []


def spent(run_context: RunContext, content: str, was_stopped: bool) -> usage.Spent:
    """What the provider reported, plus an estimate for a call that it didn't report on.

    Otherwise cancelling each run before its end would dodge a quota.
    """
    if not run_context.attempts:
        return usage.Spent()
    used = run_context.usage
    prompt, completion = (used["prompt_tokens"], used["completion_tokens"]) if used else (0, 0)
    unreported = content[len(run_context.content) :] if used else content
    if unreported or (was_stopped and not used):
        prompt += count_tokens(run_context.system_prompt) + run_context.context.tokens
        completion += count_tokens(unreported)
    return usage.Spent(run_context.attempts[-1].model, prompt, completion)


def store_reply(connection: Connection, progress: TurnProgress, record: RunRecord) -> RunRecord:
    """Returns the run as it is stored."""
    conversation, run_context, row = progress.conversation, progress.run_context, record.row
    is_current = row.status == "completed" and conversations.change(
        connection,
        conversation.key,
        at_revision=conversation.revision,
        checkpoint_run_id=row.id,
        checkpoint_seq=progress.reply.seq,
    )
    current = conversation if is_current else conversations.lock(connection, conversation.key)
    if not runs.finish(connection, row):
        # Another process gave up on this one and moved to a new thread, so ours is an orphan.
        if current is None or current.thread_id != conversation.thread_id:
            purges.add(connection, [conversation.thread_id], ())
        return record_of(messages.get(connection, row.id)) or RunRecord(interrupted(row))
    reply = replace(
        progress.reply,
        content=record.content,
        parts=list(record.parts),
        quotes_context=row.status == "completed" and run_context.quotes_context,
    )
    messages.fill_in(connection, reply)
    if current and row.error_code == "internal_error":
        drop_checkpoint(connection, current)  # It may be what failed.
    if is_current and run_context.began_afresh and (message := progress.run.message):
        conversations.start_afresh(connection, conversation.key, message.seq - 1)
    was_stopped = progress.run.stop_reason is not None
    usage.settle(connection, progress.usage_key, spent(run_context, record.content, was_stopped))
    return record
