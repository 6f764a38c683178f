"""Gather the turn's result."""

from ..bot import Bot
from ..state import ChatState


async def postprocess(state: ChatState, bot: Bot) -> ChatState:
    run = state["run"]
    return {"response_content": run.content, "token_usage": run.usage}
