"""The compiled graph: LangGraph's own, which also notes where each turn's input begins."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, cast

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from ..context.message import text_of
from ..errors import ChatloomError
from ..model.exchange import JsonObject
from ..model.langchain.messages import from_langchain
from .dependencies import Dependencies
from .result import TurnResult
from .state import ChatState, Given

TRACED = ("user_id", "conversation_id", "room_id")
NO_STREAM: Any = ()
RESULT_KEYS = ["response_content", "text", "data", "error"]


class ChatGraph(CompiledStateGraph[Any, Any, Any, Any]):
    def __init__(self, *, defaults: Dependencies, is_plain: bool, **parts: Any) -> None:
        super().__init__(**parts)
        self.defaults = defaults
        self.is_plain = is_plain  # It has none of a user's nodes.

    @classmethod
    def of(
        cls, graph: CompiledStateGraph[Any, Any, Any, Any], defaults: Dependencies, is_plain: bool
    ) -> Self:
        """Copy a graph as LangGraph does, by passing its attributes to the constructor."""
        return cls(defaults=defaults, is_plain=is_plain, **vars(graph.copy()))

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return super().stream(as_turn(input), labelled(config, input), **options)

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return super().astream(as_turn(input), labelled(config, input), **options)

    @property
    def may_wait(self) -> bool:
        """Only a tool or a user's node can interrupt."""
        return not self.is_plain or bool(self.defaults.bot.toolbox.tools)

    @property
    def own_keys(self) -> list[str]:
        """The state keys that users' nodes have declared."""
        return [key for key in self.builder.channels if key not in ChatState.__annotations__]

    def dependencies(self, **given: Any) -> Dependencies:
        """The dependencies for one run. It may wait only if the caller has given `on_wait`."""
        return replace(self.defaults, may_wait="on_wait" in given, **given)

    async def run_turn(self, thread_id: str | None, inputs: ChatState, **given: Any) -> TurnResult:
        """Run the graph once, writing one checkpoint at its end. `given` are `Dependencies`."""
        return await self.run_once(inputs, {"configurable": {"thread_id": thread_id}}, given)

    async def run_once(
        self, input: Any, config: RunnableConfig, given: Mapping[str, Any]
    ) -> TurnResult:
        results = [TurnResult()]
        deps = self.dependencies(on_result=results.append, may_skip_convert=self.is_plain, **given)
        try:
            await self.ainvoke(
                input,
                config,
                context=deps,
                durability="exit" if self.checkpointer else None,
                output_keys=RESULT_KEYS,  # These keys are the trace's output. No stream is read.
                stream_mode=NO_STREAM,
            )
        except ChatloomError as error:  # From the checkpointer.
            return replace(results[-1], error=error.info(), is_checkpointed=False)
        return results[-1]


def as_turn(input: Any) -> Any:
    """Prepare a turn's input. A `Command` that resumes a turn passes through unchanged.

    Without a prompt, the last message becomes the prompt, if it is a user's. generate adds it to
    `messages`, after earlier nodes have had the chance to change it.
    """
    if not isinstance(input, Mapping):
        return input
    turn, question_id = dict(input), None
    if turn.get("messages") and not (turn.get("prompt") or turn.get("progress")):
        given = turn["messages"]
        *earlier, last = convert_to_messages(given if isinstance(given, list) else [given])
        if last.type == "human":
            turn |= {"messages": earlier, "prompt": text_of(last), "images": picture_urls(last)}
            question_id = last.id
    return {**turn, "given": Given(keys=list(turn), question_id=question_id)}


def picture_urls(message: BaseMessage) -> list[str]:
    content = from_langchain(message)["content"]
    parts = [] if isinstance(content, str) else content
    return [part["image_url"]["url"] for part in parts if part.get("type") == "image_url"]


def labelled(config: RunnableConfig | None, input: Any) -> RunnableConfig:
    """With the turn's user and conversation as metadata, which each span of its trace inherits."""
    config = config or {}
    if not isinstance(input, Mapping):
        return config
    labels: JsonObject = {key: input[key] for key in TRACED if input.get(key)}
    if run_id := input.get("run_id"):
        labels["chatloom_run_id"] = run_id
    return cast(RunnableConfig, {**config, "metadata": {**labels, **config.get("metadata", {})}})
