"""Call the model once. Its tokens go straight to the run, not through LangGraph's streams."""

import asyncio
import time
from dataclasses import replace

from ...attachments import data_url
from ...context.budget import shrink
from ...context.message import Context, reply_message
from ...context.request import recent_pictures, wire_messages
from ...errors import ChatloomError
from ...model.exchange import ModelReply, ModelRequest, add_usage
from ...model.providers.failures import CallFailed
from ..bot import Bot
from ..run import RunContext
from ..state import ChatState

MOST_SHRINKS = 6


async def generate(state: ChatState, bot: Bot) -> ChatState:
    run = state["run"]
    may_call_tools = run.tool_rounds < bot.config.max_tool_rounds
    reply = await call_model(state, bot, may_call_tools)
    run.usage = add_usage(run.usage, reply.usage)
    run.finish_reason = reply.finish_reason
    if reply.tool_calls and not may_call_tools:
        if not reply.content:
            cause = f"The model still called tools after {run.tool_rounds} rounds"
            raise ChatloomError("tool_error", cause)
        reply.tool_calls, run.finish_reason = [], "stop"

    message = reply_message(reply)
    run.steps.append(message)
    if reply.tool_calls:
        return {}
    message["at"] = time.time()
    if run.seq is not None:
        message["seq"] = run.seq
    for step in run.steps:
        step.pop("reasoning_content", None)  # Providers want it back only within the tool loop.
    context = run.context_after
    return {"messages": context.messages, "summary": context.summary, "last_run_id": run.run_id}


async def call_model(state: ChatState, bot: Bot, may_call_tools: bool) -> ModelReply:
    run = state["run"]
    choices = bot.config.choices(state.get("provider"), state.get("model"))
    tries = 0
    while True:
        request = await build_request(state, bot, may_call_tools)
        run.was_refused, tries = False, tries + 1
        try:
            return await bot.models.complete(choices, request, run.emit, run.attempts)
        except CallFailed as error:
            run.was_refused = error.is_refusal
            if (
                error.after_text
                or run.is_whole
                or tries > MOST_SHRINKS
                or not try_with_less(run, error)
            ):
                raise


def try_with_less(run: RunContext, error: CallFailed) -> bool:
    """Cut the context, if that may cure the failure."""
    if error.code == "context_overflow" and (smaller := shrink(run.context)):
        run.budget = replace(run.budget, tokens=run.context.tokens // 2)
        run.narrow(smaller)
        return True
    # Refused twice running, with another prompt: the cause is likely in what both were shown.
    alone = Context("", run.context.messages[-1:])
    if run.was_refused and run.follows_refusal and run.context != alone:
        run.context, run.left_out, run.began_afresh = alone, [], True
        return True
    return False


async def build_request(state: ChatState, bot: Bot, may_call_tools: bool) -> ModelRequest:
    run = state["run"]
    context = run.context_after
    system = run.system_prompt
    if context.summary:
        system += f"\n\n{bot.phrases.summary_heading}\n{context.summary}"
    keys = recent_pictures(context.messages)
    pictures = await asyncio.to_thread(load_pictures, keys, run, bot) if keys else {}
    temperature = state.get("temperature")
    user_info = state.get("user_info") or {}
    return ModelRequest(
        wire_messages(system, context.messages, pictures, bot.phrases),
        tools=bot.tools_of(run).schemas,
        may_call_tools=may_call_tools,
        temperature=bot.config.temperature if temperature is None else temperature,
        max_tokens=min(filter(None, (run.tuning.max_tokens, bot.config.max_tokens)), default=None),
        output_schema=run.tuning.output_schema,
        parameters=run.tuning.parameters,
        metadata={
            **user_info,
            "user_info": user_info,
            "user_id": state.get("user_id"),
            "conversation_id": state.get("conversation_id"),
            "chatloom_run_id": run.run_id,
        },
    )


def load_pictures(keys: list[str], run: RunContext, bot: Bot) -> dict[str, str]:
    store = bot.config.picture_store
    urls = {}
    for key in keys:
        data = run.pictures[key].data if key in run.pictures else store.get(key) if store else None
        if data:
            urls[key] = data_url(key, data)
    return urls
