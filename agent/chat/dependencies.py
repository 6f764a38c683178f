"""What the nodes are given beside the state. It is the graph's `Runtime.context`."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.types import Interrupt

from ..attachments import Picture
from ..context.message import new_id, user_message
from ..events import Emit, ignore
from ..model.exchange import JsonObject
from ..text import count_tokens
from ..tools.client import ClientTools
from .bot import Bot
from .passages import Passage
from .state import ChatState
from .stop import Stop

if TYPE_CHECKING:
    from .result import TurnResult


@dataclass(frozen=True, slots=True)
class Tuning:
    """What a caller asks of the model beyond a chat turn's options."""

    max_tokens: int | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)  # top_p, stop and the like.
    output_schema: JsonObject | None = None
    client_tools: ClientTools | None = None
    client_context: str = ""  # What the client's page shows, for this turn only.
    strict: bool = False  # Asks the provider to enforce `output_schema`.


UNTUNED = Tuning()


class History:
    """Where a turn's earlier messages come from. This default uses the checkpoint's."""

    is_whole = False  # If so, a context that is too long fails the turn, and nothing is cut.
    tells_time = True  # Whether the model is told the date and the time.
    pictures: Mapping[str, Picture] = MappingProxyType({})  # Pictures that are in no store, by key.
    steps: Sequence[BaseMessage] = ()  # Tool rounds of this turn that earlier runs have made.

    async def load(self, state: ChatState) -> ChatState:
        """The `messages` and `summary` to go on from, if they aren't the state's own."""
        return {}

    async def reload(self, state: ChatState) -> ChatState:
        """During a turn: an update without what has been deleted meanwhile, if anything has."""
        return {}

    def question(self, text: str, pictures: Sequence[str]) -> HumanMessage:
        """The user's message, as the model is shown it."""
        return user_message(text, pictures, at=time.time())


class Retriever:
    """Finds passages for a turn's message from outside its context. This default finds none."""

    @property
    def tokens(self) -> int:
        """The part of `max_prompt_tokens` that is kept for passages."""
        return 0

    def has_files(self, context: Sequence[BaseMessage]) -> bool:
        """Whether the turn's message or its context may bring a file. No room is kept for those."""
        return False

    def after_nodes(self) -> "Retriever | None":
        """A better one, if there is one that must wait until the nodes have passed the prompt."""
        return None

    async def find(
        self,
        text: str,
        context: Sequence[BaseMessage],
        tokens: int,
        *,
        is_cut: bool,
        with_files: int = 0,
    ) -> list[Passage]:
        """Find passages for `text` that fit in `tokens`.

        `context` holds the earlier messages that the model sees, and `is_cut` says that it lacks
        some. `with_files` is the room for all passages, those of sent files included. Zero leaves
        sent files out.
        """
        return []

    async def still_there(self, passages: Sequence[Passage]) -> list[Passage]:
        """During a turn: the passages whose source has not been deleted meanwhile."""
        return list(passages)


@dataclass(frozen=True, slots=True, kw_only=True)
class Dependencies:
    bot: Bot
    emit: Emit = ignore
    stop: Stop = field(default_factory=Stop)
    history: History = field(default_factory=History)
    retriever: Retriever = field(default_factory=Retriever)
    tuning: Tuning = UNTUNED
    on_result: Callable[["TurnResult"], None] | None = None
    on_wait: Callable[[ChatState, tuple[Interrupt, ...]], None] | None = None
    # If given, a tool that fails ends the turn, and its exception is handed over.
    on_tool_failure: Callable[[Exception], None] | None = None

    # These depend on the graph and on how it is run.
    graph_id: str = field(default_factory=new_id)
    holds_reply: bool = False  # A node must pass the reply before any of it is streamed.
    may_skip_convert: bool = False  # Without templates, that saves a step which does nothing.
    may_wait: bool = False  # The caller can resume after `interrupt`.
    is_blocking: bool = False  # The caller used `invoke` or `stream`.

    @property
    def tool_tokens(self) -> int:
        """What the tools' descriptions take of a request, with the context that comes with them."""
        client, context = self.tuning.client_tools, count_tokens(self.tuning.client_context)
        return self.bot.toolbox.tokens + (client["tokens"] if client else 0) + context
