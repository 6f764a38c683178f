"""Check the input, read its pictures, and settle what the model will be shown."""

import asyncio
import time
from collections.abc import Sequence

from langgraph.runtime import get_runtime

from ...attachments import is_key
from ...context.budget import fit, since_silence
from ...context.message import Context, user_message
from ...errors import ChatloomError
from ...text import storable
from ..bot import Bot
from ..run import RunContext
from ..state import ChatState


async def preprocess(state: ChatState, bot: Bot) -> ChatState:
    run = get_runtime(RunContext).context or RunContext()
    prompt = storable(state.get("prompt") or "")
    if not prompt.strip() and not state.get("images"):
        raise ChatloomError("invalid_request", "prompt: must not be blank unless there are images")
    await bot.check(state)
    keys = await read_pictures(state.get("images") or (), run, bot)

    context = Context(state.get("summary", ""), state.get("messages", []))
    if run.load_context:
        context = await run.load_context(run, context, state.get("last_run_id"))
    else:
        message = user_message(prompt, time.time(), keys)
        context = Context(context.summary, [*context.messages, message])

    run.system_prompt = system_prompt(state, run, bot)
    run.budget = bot.budget(run, state.get("provider"))
    if run.is_whole:
        run.context = context
        bot.require_fit(state.get("provider"), context.tokens)
    else:
        run.context = since_silence(context, run.budget)
        run.narrow(fit(run.context, run.budget))
    return {
        "run": run,
        "validated_prompt": prompt,
        "preprocessed_images": list(run.pictures.values()),
        "db_image_keys": keys,
    }


def system_prompt(state: ChatState, run: RunContext, bot: Bot) -> str:
    given = (state.get("system_prompt"), bot.config.default_system_prompt)
    prompt = storable(next((p for p in given if p and p.strip()), bot.phrases.system_prompt))
    return f"{prompt}\n\n{bot.phrases.room}" if run.room_id is not None else prompt


async def read_pictures(sources: Sequence[str | bytes], run: RunContext, bot: Bot) -> list[str]:
    keys = []
    for index, source in enumerate(sources):
        if isinstance(source, str) and is_key(source):
            keys.append(source)
            continue
        picture = await bot.reader.read(source, f"images.{index}")
        if bot.config.picture_store:
            await asyncio.to_thread(bot.config.picture_store.put, picture)
        run.pictures[picture.key] = picture
        keys.append(picture.key)
    return keys
