"""One pass through the graph: what its caller hands in, and what has happened so far."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from pydantic import JsonValue

from ..attachments import Picture
from ..context.budget import SUMMARISE_ABOVE, Budget
from ..context.message import Context, Message
from ..events import Emit, ignore
from ..model.exchange import Attempt, JsonObject, TokenUsage, WireToolCall
from ..tools.toolbox import Toolbox, ToolOutcome

LoadContext = Callable[["RunContext", Context, str | None], Awaitable[Context]]


@dataclass(frozen=True, slots=True)
class Tuning:
    """What a caller asks of the model beyond a chat turn's options."""

    max_tokens: int | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)  # top_p, stop and the like.
    output_schema: JsonObject | None = None


UNTUNED = Tuning()


@dataclass(frozen=True, slots=True)
class ToolUse:
    call: WireToolCall
    outcome: ToolOutcome
    duration_ms: int


@dataclass(slots=True, kw_only=True)
class RunContext:
    """The graph's runtime context. It is never checkpointed, and a cancel leaves it readable."""

    run_id: str = field(default_factory=lambda: uuid4().hex)
    emit: Emit = ignore
    room_id: str | None = None
    claims: Mapping[str, JsonValue] = field(default_factory=dict, repr=False)
    # From the checkpoint's context and its run's id to the context that ends with this run's
    # message. Given by a caller whose log is the truth; without it the checkpoint is.
    load_context: LoadContext | None = None
    seq: int | None = None  # The reply's place in that log.
    is_whole: bool = False  # The caller keeps the context: if it is too long, fail and cut nothing.
    follows_refusal: bool = False  # A provider refused the run before this one for its content.
    toolbox: Toolbox | None = None  # In place of the configured tools.
    stop_on_tool_failure: bool = False
    tuning: Tuning = UNTUNED

    # Filled in by the nodes.
    system_prompt: str = ""
    budget: Budget = field(default=Budget(0, 0))
    context: Context = field(default_factory=lambda: Context("", []))
    left_out: list[Message] = field(default_factory=list)  # Older messages that did not fit.
    began_afresh: bool = False  # The context was given up, since it was what got refused.
    pictures: dict[str, Picture] = field(default_factory=dict)  # The prompt's, where not stored.
    steps: list[Message] = field(default_factory=list)  # The reply: tool rounds, then the answer.
    tool_uses: list[ToolUse] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    usage: TokenUsage | None = None
    finish_reason: str | None = None
    was_refused: bool = False  # The model failed, perhaps for what it was shown.
    quotes_context: bool = False  # The rendered templates may hold earlier messages.

    @property
    def content(self) -> str:
        return "".join(step["content"] for step in self.steps if step["role"] == "assistant")

    @property
    def tool_rounds(self) -> int:
        return sum("tool_calls" in step for step in self.steps)

    @property
    def output_pictures(self) -> list[Picture]:
        pictures = (use.outcome.picture for use in self.tool_uses)
        return list({picture.key: picture for picture in pictures if picture}.values())

    @property
    def context_after(self) -> Context:
        return Context(self.context.summary, [*self.context.messages, *self.steps])

    @property
    def wants_summary(self) -> bool:
        nearly_full = not self.budget.share(SUMMARISE_ABOVE).holds(self.context_after)
        return nearly_full or bool(self.left_out)

    def narrow(self, context: Context) -> None:
        """Show the model only this ending of the context."""
        self.left_out += self.context.messages[: -len(context.messages)]
        self.context = context
