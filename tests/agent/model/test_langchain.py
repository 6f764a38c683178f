"""Callbacks, the client as an ordinary LangChain model, and other LangChain models as providers."""

import pytest
from langchain_core.callbacks import AsyncCallbackHandler, get_usage_metadata_callback
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from chatloom.agent.errors import ChatloomError
from chatloom.agent.model.client import ProviderChatModel
from chatloom.agent.model.exchange import ModelChoice
from chatloom.agent.model.providers.provider import Provider
from chatloom.agent.model.reply.markers import CLOSE, OPEN
from tests.support.scripts import PLAIN_REPLY, calls, refuses

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]


class Recorder(AsyncCallbackHandler):
    def __init__(self):
        self.seen = []

    async def on_chat_model_start(self, serialized, messages, **fields):
        self.seen.append({"serialized": serialized, "messages": messages[0], **fields})

    async def on_llm_end(self, response, **fields):
        self.seen.append(response.generations[0][0].message)

    async def on_llm_error(self, error, **fields):
        self.seen.append(error)


class Scripted(BaseChatModel):
    """Streams its chunks, and raises those that are exceptions."""

    chunks: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools):
        return self.bind(tools=tools)

    def _generate(self, *args, **kwargs):
        raise NotImplementedError

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        self.metadata = kwargs
        for item in self.chunks:
            if isinstance(item, Exception):
                raise item
            yield ChatGenerationChunk(message=item)


@pytest.fixture
def model(provider):
    return ProviderChatModel(provider=Provider(base_url=provider.base_url, model="o1"))


async def test_callbacks_see_the_call_its_usage_and_metadata_but_no_key(provider, asker):
    recorder = Recorder()
    ask = asker(callbacks=[recorder], api_key="hunter2", headers={"X-Key": "hunter2"})
    await ask("Hello", metadata={"user_info": {"plan": "free"}}, tools=TOOLS)
    with pytest.raises(ChatloomError):
        await ask(provider.script(refuses(400, "hunter2 is odd")))

    start, end, _, error = recorder.seen
    assert start["messages"] == [HumanMessage("Hello")]
    assert start["metadata"]["user_info"] == {"plan": "free"}
    assert (start["metadata"]["ls_model_name"], start["invocation_params"]["tools"]) == ("m", TOOLS)
    assert (end.content, end.usage_metadata["total_tokens"]) == (PLAIN_REPLY, 18)
    assert error.code == "provider_error"
    assert "hunter2" not in repr(recorder.seen)


@pytest.mark.parametrize("providers", [{}, {"default": Scripted(chunks=[AIMessageChunk("Hi")])}])
async def test_a_call_is_a_child_of_the_run_around_it(providers, asker):
    inherited, own = Recorder(), Recorder()
    ask = asker(providers, [own])

    async def node(prompt):
        return await ask(prompt, metadata={"inner": 1})

    await RunnableLambda(node).ainvoke("Hi", {"callbacks": [inherited], "metadata": {"outer": 1}})
    for recorder in (inherited, own):
        start, _ = recorder.seen
        assert start["parent_run_id"]
        assert {"inner", "outer"} <= set(start["metadata"])


async def test_a_handler_set_by_context_sees_the_call(ask):
    with get_usage_metadata_callback() as usage:
        await ask("Hello")
    assert usage.usage_metadata["m"]["total_tokens"] == 18


async def test_the_client_invokes_and_streams_without_the_openai_sdk(provider, model):
    assert (model.root_client, model.root_async_client) == (None, None)
    assert (await model.ainvoke("Hello")).content == model.invoke("Hello").content == PLAIN_REPLY
    assert "".join(chunk.content for chunk in model.stream("Hello")) == PLAIN_REPLY
    chunks = [chunk async for chunk in model.astream("Hello")]
    assert (len(chunks), "".join(chunk.content for chunk in chunks)) == (9, PLAIN_REPLY)
    assert chunks[-1].usage_metadata["total_tokens"] == 18


async def test_the_client_carries_a_tool_round_with_its_signature(provider, model):
    prompt, bound = provider.wire("tool-signature"), model.bind_tools(TOOLS).bind(max_tokens=7)
    (asked,) = [chunk async for chunk in bound.astream(prompt)]
    assert asked.tool_calls[0]["args"] == {"city": "北京"}
    answer = await bound.ainvoke([prompt, asked, ToolMessage("Sun", tool_call_id="c1")])
    body = provider.requests(prompt)[-1]
    assert (answer.content, body["tools"], body["max_tokens"]) == ("Fine.", TOOLS, 7)
    assert "SIG-1" in str(body)
    assert "temperature" not in body


async def test_the_client_gives_structured_output(provider, model):
    class Place(BaseModel):
        city: str

    prompt = provider.script(calls("Place", city="Oslo"))
    assert await model.with_structured_output(Place).ainvoke(prompt) == Place(city="Oslo")


async def test_another_chat_model_gives_tokens_calls_and_usage(asker):
    usage = {"input_tokens": 2, "output_tokens": 1, "total_tokens": 3}
    first = {"index": 0, "id": "a", "name": "weather", "args": '{"city":'}
    other = Scripted(
        chunks=[
            AIMessageChunk([{"type": "reasoning", "reasoning": "hm"}], usage_metadata=usage),
            AIMessageChunk("Wa\0it\ud83d"),
            AIMessageChunk("\ude00", tool_call_chunks=[first]),
            AIMessageChunk(
                "", tool_call_chunks=[{"index": 0, "args": '"Os'}], usage_metadata=usage
            ),
        ]
    )
    ask = asker({"default": other})
    reply = await ask("Hello", tools=TOOLS, temperature=0)
    assert (reply.content, ask.joined(), reply.reasoning) == ("Wait😀", "Wait😀", "hm")
    assert [call["function"]["arguments"] for call in reply.tool_calls] == ['{"city":"Os']
    assert reply.usage["total_tokens"] == 6
    assert other.metadata == {"tools": TOOLS, "temperature": 0}


async def test_another_chat_model_without_tools_uses_markers(asker):
    text = f'{OPEN}{{"name": "weather", "arguments": {{}}}}{CLOSE}'
    ask = asker({"default": GenericFakeChatModel(messages=iter([AIMessage(text)]))})
    reply = await ask("Hello", tools=TOOLS)
    assert (reply.content, reply.tool_calls[0]["function"]["name"]) == ("", "weather")


@pytest.mark.parametrize(
    ("error", "code", "retryable"),
    [
        (RuntimeError("sk-leak123 broke"), "provider_error", False),
        (ConnectionError(), "provider_error", True),
        (TimeoutError(), "provider_timeout", True),
        (ContextOverflowError("Too much"), "context_overflow", False),
    ],
)
async def test_another_chat_models_errors_become_ours(error, code, retryable, asker):
    ask = asker({"other": Scripted(chunks=[error])})
    with pytest.raises(ChatloomError) as caught:
        await ask("Hello", [ModelChoice("other")])
    assert (caught.value.code, caught.value.retryable) == (code, retryable)
    assert "sk-leak123" not in caught.value.message
    assert [(attempt["model"], attempt["error"]) for attempt in ask.attempts] == [
        ("Scripted", code)
    ]
