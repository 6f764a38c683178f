"""The tools and the agent of the installation that the fixtures hold."""

import io
import time

import PIL.Image
from pydantic import BaseModel

from chatloom import BaseAgentGroup, Image, agent_def

CENTURY = 100 * 365 * 86400


def weather(city: str) -> str:
    return f"Sunny in {city}"


def nap(seconds: float) -> str:
    time.sleep(seconds)
    return "rested"


def crash() -> str:
    raise RuntimeError("out of stock")


def draw(colour: str) -> Image:
    file = io.BytesIO()
    PIL.Image.new("RGB", (8, 8), colour).save(file, "PNG")
    return Image(file.getvalue(), f"A {colour} square")


class Note(BaseModel):
    text: str


class Notes(BaseAgentGroup):
    @agent_def(ttl=CENTURY)
    async def keep(self, payload: Note, tools=None) -> Note:
        """You keep notes."""
