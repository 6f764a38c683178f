"""The built-in nodes' own record of a turn. It is one key of the state, and plain data."""

from typing import Unpack, cast

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

from ..attachments import Picture
from ..model.exchange import Attempt, TokenUsage


class Asked(TypedDict):
    """The user's message as the nodes before generate left it."""

    text: str
    pictures: list[str]


class Shown(TypedDict):
    """The context that the model was shown, for a run's trace."""

    first_seq: int | None
    summary_seq: int | None
    tokens: int


class Progress(TypedDict, total=False):
    question_id: str
    asked: Asked | None  # None until the user's message is among `messages`.
    message_ids: list[str]  # The messages that this turn has added.
    visits: dict[str, int]  # How often each of the user's nodes has run.
    is_edited: bool  # One of them has changed `messages` or `summary`.
    is_refused: bool  # One of them has returned an error.

    written: str  # The model's text so far.
    spoken: str  # The part of the reply that has been streamed.
    held_reasoning: str
    is_answered: bool  # The reply is whole, and has passed the nodes that held it back.
    finish_reason: str | None
    output_pictures: list[Picture]
    quotes_context: bool  # The rendered templates may hold earlier messages.

    attempts: list[Attempt]
    usage: TokenUsage | None  # As providers reported it.
    unreported: TokenUsage | None  # An estimate for the calls that they didn't report on.

    shown: Shown | None
    budget_tokens: int  # What the context may take.
    left_out: list[BaseMessage]  # Older messages that did not fit.
    began_afresh: bool  # The context was given up, since a provider refused it twice.


def new_progress(question_id: str) -> Progress:
    return {
        "question_id": question_id,
        "asked": None,
        "message_ids": [],
        "visits": {},
        "is_edited": False,
        "is_refused": False,
        "written": "",
        "spoken": "",
        "held_reasoning": "",
        "is_answered": False,
        "finish_reason": None,
        "output_pictures": [],
        "quotes_context": False,
        "attempts": [],
        "usage": None,
        "unreported": None,
        "shown": None,
        "budget_tokens": 0,
        "left_out": [],
        "began_afresh": False,
    }


def advanced(progress: Progress, *added: BaseMessage, **changes: Unpack[Progress]) -> Progress:
    """A copy with these changes, which counts the added messages as this turn's."""
    ids = [*progress["message_ids"], *(cast(str, message.id) for message in added)]
    return {**progress, **changes, "message_ids": ids}
