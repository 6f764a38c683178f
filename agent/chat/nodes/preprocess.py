"""Begin the turn: check its input, and load its pictures, system prompt, history and passages."""

import asyncio
from datetime import datetime
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langgraph.config import get_config
from langgraph.types import Overwrite

from ...context.message import from_stored, new_id
from ...errors import ChatloomError
from ...text import storable
from ..bot import Bot
from ..dependencies import Dependencies
from ..finding import retrieved
from ..progress import new_progress
from ..prompting import load_pictures
from ..state import TURN_KEYS, ChatOutput, ChatState, Given, cleared


async def preprocess(state: ChatState, deps: Dependencies) -> ChatState:
    update = new_turn(state)
    try:
        async with deps.stop.interruptible():
            update |= await deps.history.load(state | update)
            update |= await checked_input(state | update, deps)
            update |= await retrieved(state | update, deps, deps.retriever)
    except ChatloomError as error:
        update["error"] = error.info()
    if "messages" in update:
        update["messages"] = cast(Any, Overwrite(update["messages"]))
    return update


def new_turn(state: ChatState) -> ChatState:
    """Clear the last turn's output, and all that a cancelled or abandoned turn has left."""
    given = state.get("given") or Given(keys=list(TURN_KEYS), question_id=None)
    stale = [key for key in TURN_KEYS if key not in given["keys"]]
    update = cleared(state, [*stale, *ChatOutput.__annotations__])
    update["progress"] = new_progress(given["question_id"] or new_id())

    messages: list[BaseMessage | dict[str, Any]] = list(state["messages"])
    abandoned = (state.get("progress") or {}).get("message_ids", ())
    if abandoned or (messages and isinstance(messages[0], dict)):
        read = (from_stored(m) if isinstance(m, dict) else m for m in messages)
        update["messages"] = [message for message in read if message.id not in abandoned]
    return update


async def checked_input(state: ChatState, deps: Dependencies) -> ChatState:
    if not isinstance(given := state.get("prompt") or "", str):
        raise ChatloomError("invalid_request", "prompt: must be a string")
    bot, prompt = deps.bot, storable(given)
    if not (prompt.strip() or state.get("images") or state.get("files")):
        raise ChatloomError("invalid_request", "prompt: must not be blank unless there are images")
    await bot.check(state)
    attachments = await bot.reader.read_all(state.get("images") or ())
    if store := bot.config.picture_store:
        for picture in attachments.new:
            await asyncio.to_thread(store.put, picture)
    pictures = await load_pictures(attachments.keys, attachments.new, deps)
    thread_id = get_config().get("configurable", {}).get("thread_id")
    return {
        "thread_id": state.get("thread_id") or (thread_id and str(thread_id)),
        "validated_prompt": prompt,
        "preprocessed_images": list(pictures.values()),
        "db_image_keys": list(attachments.keys),
        "system_prompt": system_prompt(state, bot),
        "passages": [],
        "claims": state.get("claims") or {},
    }


def system_prompt(state: ChatState, bot: Bot) -> str:
    prompt = (state.get("system_prompt") or "").strip() and state.get("system_prompt")
    if not prompt and bot.system_template:
        user_name = state.get("user_name") or (state.get("user_info") or {}).get("user_name")
        variables = {
            "user_name": user_name or state.get("user_id") or "",
            "room_name": state.get("room_name") or "",
            "claims": state.get("claims") or {},
            "date": f"{datetime.now(bot.zone):%Y-%m-%d}",
        }
        prompt = bot.system_template.text(variables)
    prompt = prompt or bot.config.default_system_prompt or ""
    return storable(prompt) if prompt.strip() else bot.phrases.system_prompt
