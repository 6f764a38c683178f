"""How a model is told the time, such that no earlier message ever changes.

The system message has the time of the first message. A later one gets a stamp if the clock has
moved on. All of that follows from when each was sent, so every request repeats it exactly.
"""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from langchain_core.messages import BaseMessage

from .message import sent_at, text_of
from .phrases import Phrases

STAMP_AFTER = 60  # Seconds. A quick exchange needs no stamps.


def day_of(time: datetime, phrases: Phrases) -> str:
    return f"{phrases.weekdays[time.weekday()]} {time.date()}"


def moment(at: float, zone: ZoneInfo, phrases: Phrases) -> str:
    time = datetime.fromtimestamp(at, zone)
    return f"{day_of(time, phrases)} {time.hour:02}:{time.minute:02}"


def first_time(messages: Sequence[BaseMessage]) -> float | None:
    return next((at for at in map(sent_at, messages) if at is not None), None)


def stamped(messages: Sequence[BaseMessage], zone: ZoneInfo, phrases: Phrases) -> list[BaseMessage]:
    shown, stated, stated_day = list(messages), None, None
    for index, message in enumerate(messages):
        if (at := sent_at(message)) is None:
            continue
        day = datetime.fromtimestamp(at, zone).date()
        if stated is None:
            stated, stated_day = at, day
        elif abs(at - stated) >= STAMP_AFTER or day != stated_day:
            text = f"[{moment(at, zone, phrases)}]\n{text_of(message)}"
            shown[index], stated, stated_day = message.model_copy(update={"content": text}), at, day
    return shown
