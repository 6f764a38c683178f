"""A run's last transaction: fill the reply in."""

import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field, replace
from typing import Any

from ...agent.chat.run import RunContext
from ...agent.chat.state import ChatState
from ...agent.context.message import Message, count_tokens, tool_message
from ...agent.errors import ChatloomError
from ...db import conversations, messages, purges, runs, usage
from ...db.conversations import ConversationRow, fresh_from
from ...db.engine import Connection
from ...db.messages import QUOTES_CONTEXT, MessageRow, Status
from ..profiles import Profile
from .recovery import INTERRUPTED, drop_checkpoint, interrupted
from .result import Outcome
from .run import Run

logger = logging.getLogger(__name__)

NOT_KEPT = "[This result was not kept. Call the tool again if it is needed.]"


@dataclass(slots=True)
class Progress:
    """How far a run has come. It can be read however the run ends."""

    run: Run
    profile: Profile
    conversation: ConversationRow
    usage_key: int
    run_context: RunContext = field(default_factory=RunContext)
    queued_ms: int = 0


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


def finished_reply(progress: Progress, state: ChatState | None) -> MessageRow:
    run, run_context = progress.run, progress.run_context
    outcome = trace_of(progress)
    status: Status = "completed"
    if state is None and run.stop_reason == "cancelled":
        status, outcome["finish_reason"] = "cancelled", "cancelled"
    elif error := INTERRUPTED.info() if state is None else state.get("error"):
        status, outcome["error"] = "failed", error
        if run_context.was_refused:
            outcome["refused"] = True
    elif state is not None:
        if run_context.finish_reason and run_context.finish_reason != "stop":
            outcome["finish_reason"] = run_context.finish_reason
        if (text := state.get("text")) is not None:
            outcome["text"] = text
        if (data := state.get("data")) is not None:
            outcome["data"] = data
    if used := run_context.usage:
        outcome["usage"] = used["prompt_tokens"], used["completion_tokens"], used["total_tokens"]
    if run_context.tool_rounds:
        outcome["steps"] = kept_steps(progress)
    images = [picture.key for picture in run_context.output_pictures] or None
    return replace(
        run.reply,
        status=status,
        content=run.content(),
        images=images,
        quoted_id=QUOTES_CONTEXT if state and run_context.quotes_context else None,
        outcome=outcome,
        process_id=None,
    )


def failed_to_store(reply: MessageRow, error: ChatloomError) -> MessageRow:
    dropped = ("finish_reason", "text", "data")
    outcome = {name: value for name, value in reply.outcome.items() if name not in dropped}
    return replace(reply, status="failed", images=None, outcome={**outcome, "error": error.info()})


def trace_of(progress: Progress) -> Outcome:
    run_context = progress.run_context
    outcome: Outcome = {
        "profile": progress.profile.name,
        "attempts": [(a.provider, a.model, a.error, a.duration_ms) for a in run_context.attempts],
        "timings": (progress.queued_ms, progress.run.first_token_ms, progress.run.elapsed_ms()),
    }
    if shown := run_context.context.messages:
        summary_seq = progress.conversation.summary_seq if run_context.context.summary else 0
        first_seq = next(message["seq"] for message in shown if "seq" in message)
        outcome["context"] = first_seq, summary_seq, run_context.context.tokens
    if run_context.tool_uses:
        outcome["tools"] = [
            (use.outcome.is_error, use.duration_ms) for use in run_context.tool_uses
        ]
    return outcome


def kept_steps(progress: Progress) -> list[Message]:
    """The tool rounds. A result that quotes other messages would outlive their deletion."""
    tools = progress.profile.bot.toolbox.tools
    uses = iter(progress.run_context.tool_uses)
    kept = []
    for step in progress.run_context.steps:
        if step["role"] == "tool":
            tool = tools.get(next(uses).call["function"]["name"])
            is_kept = tool is None or tool.keep_result
            kept.append(step if is_kept else tool_message(step["tool_call_id"], NOT_KEPT))
        elif "tool_calls" in step:
            kept.append(step.copy())
            kept[-1].pop("reasoning_content", None)
    return kept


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


def store_reply(connection: Connection, progress: Progress, reply: MessageRow) -> MessageRow:
    """Returns the reply as it is stored."""
    conversation, run_context = progress.conversation, progress.run_context
    is_current = reply.status == "completed" and conversations.change(
        connection,
        conversation.key,
        at_revision=conversation.revision,
        checkpoint_run_id=reply.id,
        checkpoint_seq=reply.seq,
    )
    current = conversation if is_current else conversations.lock(connection, conversation.key)
    if not runs.finish(connection, reply):
        # Another process gave up on this one and moved to a new thread, so ours is an orphan.
        if current is None or current.thread_id != conversation.thread_id:
            purges.add(connection, [conversation.thread_id], ())
        return messages.get(connection, reply.id) or interrupted(reply)
    if current and reply.outcome.get("error", {}).get("code") == "internal_error":
        drop_checkpoint(connection, current)  # It may be what failed.
    if is_current and run_context.began_afresh:
        start = progress.run.message.seq - 1
        conversations.change(connection, conversation.key, **fresh_from(start))
    was_stopped = progress.run.stop_reason is not None
    usage.settle(connection, progress.usage_key, spent(run_context, reply.content, was_stopped))
    return reply
