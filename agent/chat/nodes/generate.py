"""Call the model once. Its tokens go straight to the caller, and not through the state."""

import time
from contextlib import nullcontext
from dataclasses import replace
from itertools import count

from langchain_core.messages import AIMessage
from langgraph.types import Command

from ...context.budget import shrink
from ...context.message import new_id, total_tokens
from ...errors import ChatloomError
from ...model.billing import estimated
from ...model.exchange import Attempt, ModelReply, WireToolCall, add_usage
from ...model.langchain.callbacks import unstreamed
from ...model.langchain.messages import calls_of, reply_to_langchain
from ...model.providers.failures import CallFailed
from ...text import count_tokens
from ...tools.client import ClientTools, for_client
from ..asking import OutdatedError, model_request
from ..crowding import after_overflow, with_room
from ..dependencies import Dependencies
from ..filtering import sifted
from ..finding import found_again
from ..passages import files_halved, quoted
from ..progress import Progress, advanced, missing
from ..prompting import Prompting, instructions
from ..speaker import Speaker
from ..state import ChatState

MOST_REPEATS = 8  # Of a failed call, each time with less in its context.


async def generate(state: ChatState, deps: Dependencies) -> ChatState | Command[str]:
    state, deps = with_room(state, deps)
    prompting = Prompting.begin(await found_again(state, deps), deps)
    rounds = sum(bool(calls_of(step)) for step in prompting.steps)
    # Rounds of the client's tools don't count. It limits those itself.
    rounds -= prompting.progress.get("client_rounds", 0)
    may_call_tools = rounds < deps.bot.max_tool_rounds
    speaker, has_sifted = Speaker(deps, prompting.progress), False
    has_waited = "told" in prompting.progress

    for repeats in count():
        attempts = list(prompting.progress["attempts"])
        try:
            async with deps.stop.interruptible():
                # Time has passed since the context was read, so something in it may have been
                # deleted.
                if attempts or has_waited or prompting.progress["visits"]:
                    prompting = await prompting.refreshed()
                prompting = await prompting.with_pictures()
                reply = await call_model(prompting, may_call_tools, speaker, attempts)
            break
        except ChatloomError as caught:
            error, may_repeat = caught, isinstance(caught, OutdatedError)
        was_called = len(attempts) > len(prompting.progress["attempts"])
        prompting = prompting.noting(attempts=attempts)
        if isinstance(error, CallFailed) and error.code == "content_filtered":
            prompting, may_repeat = await sifted(
                prompting, has_begun=error.after_text, may_search=not has_sifted
            )
            has_sifted = True
        elif smaller := shrunk(prompting, error):
            prompting, may_repeat = smaller, True
        if not may_repeat or repeats == MOST_REPEATS:
            return failure(prompting, deps.stop.reason or error, speaker, was_called)

    client = prompting.deps.tuning.client_tools
    if reply.tool_calls:
        reply.tool_calls = allowed_calls(reply.tool_calls, may_call_tools, client)
        reply.finish_reason = reply.finish_reason if reply.tool_calls else "stop"
    progress = advanced(
        speaker.noted(prompting.progress),
        attempts=attempts,
        usage=add_usage(prompting.progress["usage"], reply.usage),
        finish_reason=reply.finish_reason,
    )
    if client or "for_client" in progress:
        progress = advanced(progress, for_client=for_client(reply.tool_calls, client))
    if reply.is_reasoning_needed and (rounds or reply.tool_calls):
        progress = advanced(progress, is_reasoning_needed=True)
    elif not reply.tool_calls:
        reply.reasoning = ""  # Most providers want it back only within the tool loop.
    if reply.missed_pictures:
        progress = missing(progress, "pictures")
    if reply.usage is None:
        progress = with_estimate(progress, prompting, speaker)
    if not (reply.content or reply.tool_calls):
        cause = f"The model still called tools after {rounds} rounds"
        return prompting.update([], progress) | {"error": ChatloomError("tool_error", cause).info()}

    update = prompting.update([as_message(reply, attempts[-1]["model"])], progress)
    if reply.tool_calls:
        return Command(update=update, goto="tools")
    if deps.may_skip_convert and not any(deps.bot.templates(state)):
        return Command(update=update, goto="postprocess")
    return update


async def call_model(
    prompting: Prompting, may_call_tools: bool, speaker: Speaker, attempts: list[Attempt]
) -> ModelReply:
    state, deps, bot = prompting.state, prompting.deps, prompting.deps.bot
    if deps.history.is_whole:
        tokens = prompting.context.tokens + total_tokens(deps.history.steps)
        bot.require_fit(state.get("provider"), tokens)
    request = model_request(prompting, may_call_tools)
    choices = bot.config.choices(state.get("provider"), state.get("model"))
    with unstreamed() if deps.holds_reply else nullcontext():
        return await bot.models.complete(choices, request, speaker.hear, attempts)


def allowed_calls(
    calls: list[WireToolCall], may_call_tools: bool, client: ClientTools | None
) -> list[WireToolCall]:
    """Drop the calls that the request ruled out, since a provider may ignore those limits."""
    if not may_call_tools:
        ids = for_client(calls, client)
        calls = [call for call in calls if call["id"] in ids]
    return calls[:1] if client and not client["is_parallel"] else calls


def shrunk(prompting: Prompting, error: ChatloomError) -> Prompting | None:
    """A smaller context, if that may cure the failure."""
    context = prompting.context
    if not isinstance(error, CallFailed) or error.after_text or error.code != "context_overflow":
        return None
    if (lighter := after_overflow(prompting)) or prompting.deps.history.is_whole:
        return lighter
    if halved := files_halved(prompting.passages, context.tokens):
        state, progress = prompting.state | {"passages": halved}, prompting.progress
        return replace(prompting, state=state, progress=missing(progress, "files"))
    if smaller := shrink(context):
        return prompting.noting(budget_tokens=context.tokens // 2).narrowed(smaller)
    return None


def as_message(reply: ModelReply, model: str) -> AIMessage:
    message = reply_to_langchain(reply, model)
    message.id = message.id or new_id()
    message.additional_kwargs["at"] = time.time()
    return message


def failure(
    prompting: Prompting, error: ChatloomError, speaker: Speaker, was_called: bool
) -> ChatState:
    """What the model wrote before it failed or was stopped is kept, and counted."""
    progress = speaker.noted(prompting.progress)
    # Otherwise, cancelling each run before its end would dodge a quota.
    if speaker.text or speaker.reasoning or (was_called and prompting.deps.stop.reason):
        progress = with_estimate(progress, prompting, speaker)
    partial = [AIMessage(speaker.text, id=new_id())] if speaker.text else []
    return prompting.update(partial, progress) | {"error": error.info()}


def with_estimate(progress: Progress, prompting: Prompting, speaker: Speaker) -> Progress:
    state, deps = prompting.state, prompting.deps
    prompt = count_tokens(instructions(state, deps) + quoted(prompting.passages, deps.bot.phrases))
    prompt += prompting.context.tokens + total_tokens([*deps.history.steps, *prompting.steps])
    if client := deps.tuning.client_tools:
        prompt += client["tokens"]
    completion = count_tokens(speaker.text + speaker.reasoning)
    return advanced(progress, attempts=estimated(progress["attempts"], prompt, completion))
