"""The tool loop, through `ChatAgent`."""

import asyncio
import json
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Annotated, Literal

import pytest
from langchain_core.tools import InjectedToolArg, ToolException, tool
from langchain_core.tools import Tool as TextTool
from pydantic import BaseModel, Field

from chatloom import ChatAgent, ChatConfig, Provider, ToolContext
from tests.support.scripts import DONE, PLAIN_REPLY, WIRE, calls, chunk, says
from tests.support.server import assert_well_formed
from tests.support.user_code import draw, weather


@pytest.fixture
def turn(provider):
    """One turn with these tools and responses. The next plain message must then be answered."""

    async def take(tools, *responses, prompt=None, function_calling=True, **settings):
        server = Provider(base_url=provider.base_url, model="m", function_calling=function_calling)
        config = replace(ChatConfig(providers={"default": server}, tools=tools), **settings)
        prompt = prompt or provider.script(*responses, says("Fine."))
        async with ChatAgent(config) as bot:
            result = await bot.achat("thread", prompt, user_id="mei")
            requests = provider.requests(prompt)
            assert (await bot.achat("thread", "[[tokens=8]]"))["content"] == PLAIN_REPLY
        for request in provider.requests(prompt):
            assert_well_formed(request["messages"])
        outputs = [m["content"] for m in requests[-1]["messages"] if m["role"] == "tool"]
        return result | {"requests": requests, "outputs": outputs}

    return take


def written(name, *arguments, finish="tool_calls"):
    functions = [{"name": name, "arguments": text} for text in arguments]
    pieces = [{"index": i, "id": f"c{i}", "function": f} for i, f in enumerate(functions)]
    return {"stream": [chunk(tool_calls=pieces), chunk(finish), DONE]}


@pytest.mark.parametrize("name", [name for name in WIRE if name.startswith("tool-")])
async def test_a_wire_case_runs_the_right_calls(name, provider, turn):
    expect, cities = WIRE[name]["expect"], []

    def weather(city: str):
        cities.append(city)

    result = await turn([weather], prompt=provider.wire(name))
    assert cities == expect["cities"]
    assert result["content"] == expect.get("content", result["content"])
    assert expect.get("sent_back", "") in json.dumps(result["requests"][-1])


async def test_the_signature_is_the_schema_and_arguments_arrive_typed(turn):
    class Seat(BaseModel):
        row: int

    def book(
        account: str,
        day: date,
        seat: Seat,
        context: ToolContext,
        json: Annotated[Literal["a", "b"], Field(description="The class.")] = "a",
    ):
        """Book a seat."""
        return [account, day.year, seat.row, json, context.user_id, context.conversation_id]

    result = await turn(
        [partial(book, account="ours")], calls("book", day="2027-01-02", seat={"row": 3})
    )
    assert result["outputs"] == ['["ours",2027,3,"a","mei","thread"]']
    function = result["requests"][0]["tools"][0]["function"]
    schema = function["parameters"]
    assert function["description"] == "Book a seat."
    assert (list(schema["properties"]), schema["required"]) == (
        ["day", "seat", "json"],
        ["day", "seat"],
    )
    assert schema["properties"]["json"]["description"] == "The class."


@pytest.mark.parametrize("adapt", [lambda function: function, tool])
@pytest.mark.parametrize("text", ["", '{"days": 3', '{"days": "x"}', '{"day": 3}', "[3]", "null"])
async def test_cut_or_invalid_arguments_are_never_run(text, adapt, turn):
    ran = []

    def purge(days: int = 0):
        """Delete what is older."""
        ran.append(days)

    result = await turn([adapt(purge)], written("purge", text, finish="length"))
    assert (ran, result["content"]) == ([], "Fine.")
    assert result["outputs"][0].startswith("Not run: invalid arguments.")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "error",
    [KeyError(), SystemExit(1), asyncio.CancelledError(), StopIteration(), TimeoutError("mine")],
    ids=repr,
)
async def test_whatever_a_tool_raises_goes_back_to_the_model(error, is_async, turn):
    def fail():
        raise error

    async def fail_later():
        fail()

    given = {"name": "fail", "func": fail_later if is_async else fail}
    result = await turn([given], calls("fail"), tool_timeout=3)
    assert result["content"] == "Fine."
    assert result["outputs"][0].startswith("fail failed: ")


async def test_a_key_in_a_tools_error_is_hidden(turn):
    def fetch():
        raise OSError("403 for https://maps.example/v1?key=abc123&city=Oslo")

    (output,) = (await turn([fetch], calls("fetch")))["outputs"]
    assert output == "fetch failed: 403 for https://maps.example/v1?key=[hidden]&city=Oslo"


@pytest.mark.parametrize("kind", ["blocking", "langchain", "stubborn"])
async def test_a_tool_that_hangs_is_given_up(kind, turn):
    released = threading.Event()

    def block():
        """Hang."""
        released.wait()

    async def ignore_cancel():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(60)

    tools = {
        "blocking": block,
        "langchain": tool(block),
        "stubborn": {"name": "block", "func": ignore_cancel},
    }
    result = await turn([tools[kind]], calls("block"), tool_timeout=0.1)
    released.set()
    assert result["outputs"] == ["block took more than 0.1 seconds"]


async def test_output_is_capped_and_never_empty_or_unstorable(turn):
    def echo(kind: int):
        return ["x" * 30, " ", None, "a\0\ud800"][kind]

    script = written("echo", *(f'{{"kind": {kind}}}' for kind in range(4)))
    assert (await turn([echo], script, max_tool_output=10))["outputs"] == [
        "xxxxxxxxxx\n[20 more characters were left out]",
        '""',
        "null",
        "a\ufffd\ufffd",
    ]


async def test_rounds_and_the_calls_in_one_are_bounded(turn, provider):
    call = calls("weather", city="Oslo")
    answered = await turn([weather], call, call, max_tool_rounds=2)
    assert (answered["content"], answered["requests"][-1]["tool_choice"]) == ("Fine.", "none")
    endless = await turn([weather], prompt=provider.script(call), max_tool_rounds=2)
    assert (endless["success"], len(endless["outputs"])) == (False, 2)

    flood = await turn([weather], written("weather", *['{"city": "Oslo"}'] * 60))
    assert (len(flood["outputs"]), flood["outputs"].count("Sunny in Oslo")) == (60, 50)


async def test_markers_split_across_chunks_call_the_tool_and_are_not_shown(turn):
    text = 'Wait. <|tool_call|>{"name": "weather", "arguments": {"city": "北京"}}<|end_tool_call|>'
    pieces = [text[i : i + 5] for i in range(0, len(text), 5)]
    result = await turn([weather], says(*pieces), function_calling=False)
    assert result["content"] == "Wait. \n\nFine."
    assert "Sunny in 北京" in result["requests"][-1]["messages"][-1]["content"]


async def test_a_picture_joins_the_reply_and_the_model_gets_its_description(turn):
    result = await turn([draw], calls("draw", colour="red"))
    assert len(result["output_images"]) == 1
    assert result["outputs"][0].endswith("A red square")


async def test_langchain_tools_work_as_they_are(turn):
    @tool
    async def add(a: int, b: int, account: Annotated[str, InjectedToolArg] = "ours"):
        """Add."""
        return {account: a + b}

    @tool
    def refuse():
        """Refuse."""
        raise ToolException("not today")

    refuse.handle_tool_error = True
    upper = TextTool("upper", str.upper, "Shout.")
    script = [calls("add", a=1, b=2), calls("add", a=1, b=2, account="theirs"), calls("refuse")]
    result = await turn([add, refuse, upper], *script, written("upper", '{"__arg1": "hi"}'))
    assert result["outputs"] == [
        '{"ours": 3}',
        "Not run: invalid arguments. Unknown: account",
        "refuse failed: not today",
        "HI",
    ]


def test_a_function_that_can_be_no_tool_is_refused_by_name():
    def connect(lock: threading.Thread): ...

    def 查询(): ...

    for function, cause in [(connect, "Tool connect"), (查询, "查询"), (sys.exit, "exit")]:
        with pytest.raises(ValueError, match=cause):
            ChatAgent(ChatConfig(base_url="http://localhost", tools=[function]))


@pytest.mark.parametrize("field", ["extra_content", "arguments"])
async def test_a_call_nested_too_deep_breaks_no_later_turn(field, turn):
    deep, response = json.loads('{"a":' * 300 + "1" + "}" * 300), calls("weather")
    (call,) = response["stream"][0]["choices"][0]["delta"]["tool_calls"]
    (call["function"] if field == "arguments" else call)[field] = deep
    result = await turn([weather], response)
    assert "nested" in result["error"] if field == "extra_content" else result["success"]
