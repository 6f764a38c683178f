"""Nodes that misbehave when a prompt asks them to, as a user's project might have them."""

import asyncio
import operator
from typing import Annotated

from langchain_core.messages import AIMessage
from langgraph.graph import END
from langgraph.types import Command

from chatloom import ChatState


class Counted(ChatState):
    turns: Annotated[int, operator.add]


async def before(state: Counted):
    prompt = state["prompt"]
    if "raise" in prompt:
        raise KeyError("SELECT secret")
    if "hang" in prompt:
        await asyncio.Event().wait()
    if "refuse" in prompt:
        return {"error": {"code": "off_topic", "message": "Ask about parcels."}}
    if "ignore" in prompt:
        return Command(goto=END)
    if "blind" in prompt:
        return {"preprocessed_images": []}
    return {"turns": 1} if "nonsense" not in prompt else "nonsense"


def soften(state):
    last = state["messages"][-1]
    return {"messages": [AIMessage(last.text.replace("Rude", "Kind"), id=last.id)]}


def report(state: Counted):
    facts = {key: state.get(key) for key in ("turns", "claims", "user_id", "room_id")}
    return {"data": facts, "text": f"{state['messages'][-1].text}!"}


def build(builder):
    builder.add_node("before", before, after="preprocess")
    return builder.add_node("soften", soften, after="generate").add_node("report", report)
