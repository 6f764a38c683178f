"""The built-in nodes' own record of a turn. It is one key of the state, and plain data."""

import time
from typing import Unpack, cast

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

from ..attachments import Picture
from ..context.pieces import Piece
from ..context.unseen import Unseen
from ..model.exchange import Attempt, TokenUsage
from ..tools.client import ClientCall
from .passages import Passage


class Asked(TypedDict):
    """The user's message as the nodes before generate left it."""

    text: str
    pictures: list[str]


class Shown(TypedDict):
    """The context that the model was shown, for a run's trace."""

    first_seq: int | None
    summary_seq: int | None
    tokens: int


class Uncut(TypedDict):
    """The earlier turns as they were before they were cut to fit."""

    summary: str
    messages: list[BaseMessage]


class Told(TypedDict):
    """What the runs of this turn that ended by waiting have already stored."""

    text: str  # Empty if a guard held it back.
    message_ids: list[str]
    round_id: str | None  # The last message that called tools,
    call_ids: list[str]  # and those of its calls that had no result.
    # The tools that needed approval then. A denial must count even if the setting has changed
    # since.
    approve: list[str]


class Progress(TypedDict, total=False):
    question_id: str
    began_at: float  # Epoch seconds.
    asked: Asked | None  # None until the user's message is among `messages`.
    message_ids: list[str]  # The messages that this turn has added.
    visits: dict[str, int]  # How often each of the user's nodes has run.
    is_edited: bool  # One of them has changed `messages` or `summary`.
    is_refused: bool  # One of them has returned an error.

    written: str  # The model's text so far.
    spoken: str  # The part of the reply that has been streamed.
    held_reasoning: str
    is_reasoning_needed: bool  # The provider wants this turn's reasoning back in later turns.
    is_answered: bool  # The reply is whole, and has passed the nodes that held it back.
    finish_reason: str | None
    output_pictures: list[Picture]
    quotes_context: bool  # The rendered templates may hold earlier messages.

    attempts: list[Attempt]
    usage: TokenUsage | None  # As providers reported it.

    found: list[Passage]  # The passages as they were retrieved, before any node changed them.
    has_own_passages: bool  # A node has returned `passages`, so no later search may replace them.
    was_found_again: bool
    passages: list[Passage]  # The passages as the model was shown them.
    notes: dict[str, str]  # The lines that the model is shown, by the notes' ids.
    filtered_name: str | None  # A name of the room that a provider's filter has refused before.
    shown: Shown | None
    budget_tokens: int  # What the context may take.
    uncut: Uncut | None  # None if everything fitted.
    unseen: list[Unseen]
    revision: int | None  # The log's revision, if the context was read again during the turn.

    for_client: list[str]  # The ids of the last round's calls that the client is to run.
    client_rounds: int  # How many rounds of calls the client has answered.
    handed_over: list[ClientCall]  # Set if the turn has ended with such calls.

    told: Told  # Only once the turn has waited.
    is_bare: bool  # The wait's state was stored without its context, which must be read again.

    is_filtered: bool  # A provider's filter has refused this turn's own message or reply.
    filtered: list[Piece]  # Earlier content that probing proved the filter refuses.
    # Content that probing did not clear in time. Only this turn leaves it out.
    doubted: list[Piece]


def new_progress(question_id: str) -> Progress:
    return {
        "question_id": question_id,
        "began_at": time.time(),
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
        "found": [],
        "passages": [],
        "notes": {},
        "filtered_name": None,
        "shown": None,
        "budget_tokens": 0,
        "uncut": None,
        "unseen": [],
        "revision": None,
        "is_filtered": False,
        "filtered": [],
        "doubted": [],
    }


def missing(progress: Progress, kind: Unseen) -> Progress:
    """A copy which records that the model was not shown something of this kind."""
    return {**progress, "unseen": sorted({*progress["unseen"], kind})}


def advanced(progress: Progress, *added: BaseMessage, **changes: Unpack[Progress]) -> Progress:
    """A copy with these changes, which counts the added messages as this turn's."""
    ids = [*progress["message_ids"], *(cast(str, message.id) for message in added)]
    return {**progress, **changes, "message_ids": ids}
