"""Call the model once. Its tokens go straight to the caller, and not through the state."""

import time
from contextlib import nullcontext
from dataclasses import replace
from itertools import count

from langchain_core.messages import AIMessage
from langgraph.types import Command

from ...context.budget import shrink
from ...context.message import Context, count_tokens, new_id, total_tokens
from ...errors import ChatloomError
from ...model.exchange import Attempt, ModelReply, ModelRequest, add_usage, usage_of
from ...model.langchain.callbacks import unstreamed
from ...model.langchain.messages import calls_of, reply_to_langchain
from ...model.providers.failures import CallFailed
from ..dependencies import Dependencies
from ..progress import Progress, advanced
from ..prompting import Prompting, instructions
from ..speaker import Speaker
from ..state import ChatState

MOST_SHRINKS = 6


async def generate(state: ChatState, deps: Dependencies) -> ChatState | Command[str]:
    first = prompting = Prompting.begin(state, deps)
    rounds = sum(bool(calls_of(step)) for step in first.steps)
    may_call_tools = rounds < deps.bot.max_tool_rounds
    speaker, attempts = Speaker(deps, first.progress), list(first.progress["attempts"])

    for shrinks in count():
        try:
            reply = await call_model(prompting, may_call_tools, speaker, attempts)
            break
        except ChatloomError as error:
            if shrinks == MOST_SHRINKS or not (smaller := with_less(prompting, error)):
                return failure(first, error, speaker, attempts)
            prompting = smaller

    if reply.tool_calls and not may_call_tools:
        reply.tool_calls, reply.finish_reason = [], "stop"
    progress = advanced(
        speaker.noted(prompting.progress),
        attempts=attempts,
        usage=add_usage(first.progress["usage"], reply.usage),
        finish_reason=reply.finish_reason,
    )
    if reply.usage is None:
        progress = with_estimate(progress, prompting, speaker)
    if not (reply.content or reply.tool_calls):
        cause = f"The model still called tools after {rounds} rounds"
        return prompting.update([], progress) | {"error": ChatloomError("tool_error", cause).info()}

    update = prompting.update([as_message(reply, attempts[-1]["model"])], progress)
    if state.get("was_filtered"):
        update["was_filtered"] = False
    if reply.tool_calls:
        return Command(update=update, goto="tools")
    if deps.may_skip_convert and not any(deps.bot.templates(state)):
        return Command(update=update, goto="postprocess")
    return update


async def call_model(
    prompting: Prompting, may_call_tools: bool, speaker: Speaker, attempts: list[Attempt]
) -> ModelReply:
    state, deps = prompting.state, prompting.deps
    bot, tuning = deps.bot, deps.tuning
    if deps.history.is_whole:
        bot.require_fit(state.get("provider"), prompting.context.tokens)
    temperature, user_info = state.get("temperature"), state.get("user_info") or {}
    async with deps.stop.interruptible():
        request = ModelRequest(
            await prompting.wire_messages(),
            tools=bot.toolbox.schemas,
            may_call_tools=may_call_tools,
            temperature=bot.config.temperature if temperature is None else temperature,
            max_tokens=min(filter(None, (tuning.max_tokens, bot.config.max_tokens)), default=None),
            output_schema=tuning.output_schema,
            parameters=tuning.parameters,
            metadata={
                **user_info,
                "user_info": user_info,
                "user_id": state.get("user_id"),
                "conversation_id": state.get("conversation_id"),
                "chatloom_run_id": state.get("run_id"),
            },
        )
        choices = bot.config.choices(state.get("provider"), state.get("model"))
        with unstreamed() if deps.holds_reply else nullcontext():
            return await bot.models.complete(choices, request, speaker.hear, attempts)


def with_less(prompting: Prompting, error: ChatloomError) -> Prompting | None:
    """A smaller context, if that may cure the failure."""
    context = prompting.context
    if not isinstance(error, CallFailed) or error.after_text or prompting.deps.history.is_whole:
        return None
    if error.code == "context_overflow" and (smaller := shrink(context)):
        progress = advanced(prompting.progress, budget_tokens=context.tokens // 2)
        return replace(prompting, progress=progress).narrowed(smaller)
    # Refused twice running, with another prompt: the cause is likely in what both were shown.
    alone = Context("", context.messages[-1:])
    if error.is_refusal and prompting.state.get("was_filtered") and context != alone:
        progress = advanced(prompting.progress, left_out=[], began_afresh=True)
        return replace(prompting, context=alone, progress=progress)
    return None


def as_message(reply: ModelReply, model: str) -> AIMessage:
    if not reply.tool_calls:
        reply.reasoning = ""  # Providers want it back only within the tool loop.
    message = reply_to_langchain(reply, model)
    message.id = message.id or new_id()
    message.additional_kwargs["at"] = time.time()
    return message


def failure(
    prompting: Prompting, error: ChatloomError, speaker: Speaker, attempts: list[Attempt]
) -> ChatState:
    """What the model wrote before it failed or was stopped is kept, and counted."""
    was_called = len(attempts) > len(prompting.progress["attempts"])
    progress = advanced(speaker.noted(prompting.progress), attempts=attempts)
    # Otherwise, cancelling each run before its end would dodge a quota.
    if speaker.text or speaker.reasoning or (was_called and prompting.deps.stop.reason):
        progress = with_estimate(progress, prompting, speaker)
    partial = [AIMessage(speaker.text, id=new_id())] if speaker.text else []
    was_filtered = isinstance(error, CallFailed) and error.is_refusal
    ending: ChatState = {"error": error.info(), "was_filtered": was_filtered}
    return prompting.update(partial, progress) | ending


def with_estimate(progress: Progress, prompting: Prompting, speaker: Speaker) -> Progress:
    prompt = count_tokens(instructions(prompting.state, prompting.deps))
    prompt += prompting.context.tokens + total_tokens(prompting.steps)
    estimate = usage_of(prompt, count_tokens(speaker.text + speaker.reasoning))
    return advanced(progress, unreported=add_usage(progress["unreported"], estimate))
