"""The compiled graph, run as any LangGraph graph is."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from chatloom import ChatConfig, ChatGraphBuilder, ToolContext
from chatloom.agent.testing import ScriptedModel
from tests.agent.tools.test_loop import written
from tests.support.pictures import picture
from tests.support.provider import reply_tokens
from tests.support.scripts import PLAIN_REPLY, says, unique

THREAD = {"configurable": {"thread_id": "t"}}


def texts(messages):
    return [message.content for message in messages]


def words(events):
    return [message.content for message, _ in events if message.content]


def ask(state):
    return {"validated_prompt": f"{state['prompt']} {interrupt('Sure?')} {state['claims']}"}


def test_invoke_gives_the_result_and_the_state_keeps_no_input(config):
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        graph = ChatGraphBuilder(config).build(SqliteSaver(connection))
        failed = graph.invoke({"prompt": "", "model": "stale"}, THREAD)
        state = graph.invoke({"prompt": "Hi", "images": [picture()], "claims": {"a": 1}}, THREAD)
        kept = graph.get_state(THREAD)
    assert (failed["error"]["code"], state["error"]) == ("invalid_request", None)
    assert (state["response_content"], state["token_usage"]["total_tokens"]) == (PLAIN_REPLY, 18)
    assert [type(message) for message in state["messages"]] == [HumanMessage, AIMessage]
    assert (texts(kept.values["messages"]), kept.next) == (["Hi", PLAIN_REPLY], ())
    inputs = ("prompt", "model", "images", "preprocessed_images", "claims", "system_prompt")
    assert not any(kept.values.get(key) for key in inputs)


def test_messages_stream_token_by_token_and_updates_name_each_node(config, run):
    graph = ChatGraphBuilder(config).build(InMemorySaver())
    for _ in range(2):
        events = run(graph, {"prompt": "Hi"}, "messages")
        assert words(events) == reply_tokens(8)
        assert {metadata["langgraph_node"] for _, metadata in events} == {"generate"}
    steps = [next(iter(update)) for update in run(graph, {"prompt": "Hi"}, "updates")]
    assert steps == ["preprocess", "generate", "convert", "postprocess"]


def test_another_chat_models_reply_is_streamed_once(run):
    graph = ChatGraphBuilder(ChatConfig(llm=ScriptedModel("Hello"))).build()
    assert words(run(graph, {"prompt": "Hi"}, "messages")) == ["Hello"]


def test_a_guard_holds_the_stream_of_messages_back(config, provider, run):
    def guard(state):
        last = state["messages"][-1]
        if last.text == "Rude.":
            return {"messages": [AIMessage("Kind.", id=last.id)]}
        return {"error": "No."} if last.text == "Secret." else {}

    graph = ChatGraphBuilder(config).add_node("guard", guard, after="generate").build()
    for reply, streamed in [("Secret.", []), ("Rude.", ["Kind."]), ("Fine.", ["Fine."])]:
        assert words(run(graph, {"prompt": provider.script(says(reply))}, "messages")) == streamed


@pytest.mark.parametrize("durability", ["exit", "async"])
def test_a_node_interrupts_and_is_resumed_by_another_graph(durability, config, provider, run):
    def build():
        return ChatGraphBuilder(config).add_node("ask", ask, after="preprocess").build(saver)

    saver, mark = InMemorySaver(), unique()
    run(build(), {"prompt": mark, "claims": {"a": 1}, "model": "other"}, durability=durability)
    waiting = build().get_state(THREAD)
    assert (waiting.next, waiting.interrupts[0].value) == (("ask",), "Sure?")
    assert provider.requests(mark) == []

    state = run(build(), Command(resume="yes"), durability=durability)[-1]
    assert texts(state["messages"]) == [f"{mark} yes {{'a': 1}}", PLAIN_REPLY]
    assert provider.requests(mark)[0]["model"] == "other"


def test_a_tool_interrupts_and_no_finished_call_repeats(config, provider, run):
    ran = []

    def pay(amount: int, context: ToolContext):
        ran.append((amount, amount > 9 and interrupt("Sure?"), context.user_id))

    graph = ChatGraphBuilder(replace(config, tools=[pay])).build(InMemorySaver())
    script = provider.script(written("pay", '{"amount": 1}', '{"amount": 50}'), says("Paid."))
    run(graph, {"prompt": script, "user_id": "mei"})
    assert run(graph, Command(resume="yes"))[-1]["response_content"] == "Paid."
    assert ran == [(1, False, "mei"), (50, "yes", "mei")]
    assert len(provider.requests(script)) == 2


def test_an_abandoned_turn_leaves_nothing_to_the_next(config, provider, run):
    def wait(state):
        return interrupt("Sure?") if state["claims"] else None

    graph = ChatGraphBuilder(config).add_node("wait", wait, after="generate").build(InMemorySaver())
    run(graph, {"prompt": "Old", "claims": {"a": 1}, "system_prompt": "Old", "images": [picture()]})
    mark = unique()
    assert run(graph, {"prompt": mark})[-1]["response_content"] == PLAIN_REPLY
    sent = [message["content"] for message in provider.requests(mark)[0]["messages"]]
    assert sent == ["You are a helpful assistant.", mark]


def test_it_is_a_subgraph_over_messages(config, provider, run):
    def redact(state):
        return {"validated_prompt": state["validated_prompt"].replace("4111", "[card]")}

    chat = ChatGraphBuilder(config).add_node("redact", redact, after="preprocess").build()
    parent = StateGraph(MessagesState).add_node("chat", chat).add_edge(START, "chat")
    graph, mark = parent.compile(InMemorySaver()), unique()
    run(graph, {"messages": [("user", "4111")]})
    events = run(graph, {"messages": [("user", mark)]}, "messages", subgraphs=True)
    said = ["[card]", PLAIN_REPLY, mark, PLAIN_REPLY]
    assert texts(graph.get_state(THREAD).values["messages"]) == said
    assert [m["content"] for m in provider.requests(mark)[0]["messages"][1:]] == said[:3]
    assert words(event for _, event in events) == reply_tokens(8)


def test_as_a_subgraph_it_is_resumed_and_leaves_the_parents_prompt(config, run):
    class Parent(MessagesState):
        prompt: str
        response_content: str

    chat = ChatGraphBuilder(config).add_node("ask", ask, after="preprocess").build()
    graph = (
        StateGraph(Parent).add_node("chat", chat).add_edge(START, "chat").compile(InMemorySaver())
    )
    run(graph, {"prompt": "Hi"})
    state = run(graph, Command(resume="yes"))[-1]
    assert (state["prompt"], state["response_content"]) == ("Hi", PLAIN_REPLY)
    assert texts(state["messages"]) == ["Hi yes {}", PLAIN_REPLY]
