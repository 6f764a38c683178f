"""Tools and filters, as a user's project would have them."""

import datetime
import io
import time

import PIL.Image
from pydantic import BaseModel

from chatloom import BaseAgentGroup, Image, ToolContext, agent_def


def shout(text):
    return text.upper()


async def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def who_asks(context: ToolContext) -> ToolContext:
    return context


def nap(seconds: float) -> str:
    time.sleep(seconds)
    return "rested"


def crash() -> str:
    raise RuntimeError("the disk is on fire")


def draw(colour: str) -> Image:
    file = io.BytesIO()
    PIL.Image.new("RGB", (8, 8), colour).save(file, "PNG")
    return Image(file.getvalue(), f"A {colour} square")


class Note(BaseModel, strict=True):
    text: str
    day: datetime.date


class Notes(BaseAgentGroup):
    @agent_def()
    async def keep(self, payload: Note, tools=None) -> Note:
        """You keep notes."""

    @agent_def(ttl=1)
    async def glance(self, payload: Note, tools=None) -> Note:
        """You soon forget."""
