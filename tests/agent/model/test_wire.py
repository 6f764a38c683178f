"""Every case of wire.json, as far as it concerns the model client."""

import json

import pytest

from chatloom.agent.errors import ChatloomError
from tests.support.scripts import PLAIN_REPLY, WIRE

TOOL_CASES = [name for name in WIRE if name.startswith("tool-") and name != "tool-cut-arguments"]


@pytest.mark.parametrize("name", [name for name in WIRE if not name.startswith("tool-")])
async def test_a_case_ends_as_expected(name, provider, ask):
    expect, prompt = WIRE[name]["expect"], provider.wire(name)
    seen = {}
    try:
        reply = await ask(prompt)
    except ChatloomError as error:
        seen["error"] = error.code
        if "never_shown" in expect:
            assert expect["never_shown"] not in error.message
    else:
        assert (reply.content, reply.reasoning) == (ask.joined(), ask.joined("reasoning"))
        seen |= {"token_usage": reply.usage, "finish_reason": reply.finish_reason}
    seen |= {"content": ask.joined(), "reasoning": ask.joined("reasoning")}
    seen["requests"] = len(provider.requests(prompt))

    wanted = {"error": None, **expect}
    wanted.pop("never_shown", None)
    assert {key: seen.get(key) for key in wanted} == wanted
    assert len(ask.attempts) == seen["requests"]
    assert (await ask("Hello")).content == PLAIN_REPLY


@pytest.mark.parametrize("name", TOOL_CASES)
async def test_a_tool_case_gives_its_calls_and_gets_them_back(name, provider, ask):
    expect, prompt = WIRE[name]["expect"], provider.wire(name)
    reply = await ask(prompt)
    cities = [json.loads(call["function"]["arguments"])["city"] for call in reply.tool_calls]
    assert (cities, reply.finish_reason) == (expect["cities"], "tool_calls")

    asked = {"tool_calls": reply.tool_calls, "reasoning_content": reply.reasoning}
    messages = [
        {"role": "user", "content": prompt},
        {"role": "assistant", "content": "", **asked},
        *({"role": "tool", "content": "Sun", "tool_call_id": c["id"]} for c in reply.tool_calls),
    ]
    assert (await ask(messages)).content == expect["content"]
    assert expect.get("sent_back", "Sun") in json.dumps(provider.requests(prompt)[-1])


async def test_cut_arguments_are_left_as_they_are(provider, ask):
    reply = await ask(provider.wire("tool-cut-arguments"))
    assert [call["function"]["arguments"] for call in reply.tool_calls] == ['{"city":"Os']
    assert reply.finish_reason == "length"
