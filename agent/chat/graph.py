"""preprocess ─► generate ─► convert ─► postprocess, with generate ⇄ tools. Any error ends it."""

from collections.abc import Awaitable, Callable
from itertools import pairwise
from typing import Any, Self

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from ..errors import ChatloomError
from ..events import ignore
from ..model.models import Models
from .bot import Bot
from .config import ChatConfig
from .nodes.convert import convert
from .nodes.generate import generate
from .nodes.postprocess import postprocess
from .nodes.preprocess import preprocess
from .nodes.tools import tools
from .run import RunContext
from .state import ChatState

ChatGraph = CompiledStateGraph[ChatState, RunContext, ChatState, ChatState]
Node = Callable[[ChatState, Bot], Awaitable[ChatState]]

NODES: dict[str, Node] = {
    "preprocess": preprocess,
    "generate": generate,
    "convert": convert,
    "postprocess": postprocess,
}
RESULT_KEYS = ["error", "db_image_keys", "text", "data", "response_content"]


class ChatGraphBuilder:
    def __init__(self, config: ChatConfig, models: Models | None = None) -> None:
        self.bot = Bot(config, models)
        self._order = list(NODES)
        self._added: dict[str, Callable[..., Any]] = {}

    def add_node(self, name: str, node: Callable[..., Any], *, after: str = "convert") -> Self:
        """Insert a LangGraph node. It ends the run by returning an `error`."""
        if after not in self._order:
            raise ValueError(f"after: {after!r} is none of {', '.join(self._order)}")
        if name in (*self._order, "tools"):
            raise ValueError(f"name: there is already a node named {name!r}")
        self._order.insert(self._order.index(after) + 1, name)
        self._added[name] = node
        return self

    def build(self, checkpointer: BaseCheckpointSaver[Any] | None = None) -> ChatGraph:
        graph = StateGraph(ChatState, context_schema=RunContext)
        graph.add_edge(START, "preprocess")
        for name, following in [*pairwise([*self._order, END]), ("tools", "generate")]:
            ends = (following, END, "tools") if name == "generate" else (following, END)
            if name in self._added:
                graph.add_node(name, self._added[name])
                graph.add_conditional_edges(name, unless_failed(following), list(ends))
            else:
                graph.add_node(
                    name, self._routed(NODES.get(name, tools), following), destinations=ends
                )

        steps = len(self._order) + 2 * self.bot.config.max_tool_rounds + 2
        return graph.compile(checkpointer, name="chat").with_config(recursion_limit=steps)

    def _routed(self, node: Node, following: str) -> Callable[..., Any]:
        """The node routes itself, since a conditional edge costs as much as a node."""

        async def step(state: ChatState) -> Command[str]:
            try:
                update = await node(state, self.bot)
            except ChatloomError as error:
                return Command(update={"error": error.info()}, goto=END)
            calls_tools = node is generate and "tool_calls" in state["run"].steps[-1]
            return Command(update=update, goto="tools" if calls_tools else following)

        return step


def unless_failed(following: str) -> Callable[[ChatState], str]:
    return lambda state: END if state.get("error") else following


async def run_turn(
    graph: ChatGraph, thread_id: str | None, inputs: ChatState, run: RunContext
) -> ChatState:
    """Run the graph once, writing one checkpoint, at its end. Returns the `RESULT_KEYS`."""
    try:
        output = await graph.ainvoke(
            inputs,
            {"configurable": {"thread_id": thread_id}},
            context=run,
            durability="exit" if graph.checkpointer else None,
            output_keys=RESULT_KEYS,
            version="v2",
        )
    except ChatloomError as error:  # From the checkpointer, or a user's node.
        return {"error": error.info()}
    finally:
        # LangGraph's loop is a cycle, which keeps the context until the collector's next full pass.
        run.emit, run.load_context = ignore, None
    return output.value
