import json
import pickle
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic import BaseModel, ConfigDict, TypeAdapter

from chatloom import (
    AgentNotRegisteredError,
    BaseAgentGroup,
    ChatAgent,
    ChatConfig,
    FrameworkError,
    InputSchemaError,
    OutputSchemaError,
    ToolContext,
    ToolExecutionError,
    agent_def,
    report_of,
)
from chatloom.agent.testing import ScriptedModel, calls
from tests.agent.declare.parcels import ANSWER, PARCEL, Courier, TraceIn, TraceOut, lookup, scripted
from tests.support import scripts
from tests.support.scripts import refuses, says
from tests.support.server import assert_well_formed

LOOK = calls("lookup", waybill_no="SF1")
SAYS_ANSWER = says(json.dumps(ANSWER))


def served(provider, **model_kwargs):
    return Courier("m", "sk-key", model_kwargs={"base_url": provider.base_url, **model_kwargs})


def crash():
    raise RuntimeError("the disk is on fire")


async def test_the_three_ways_to_call_give_the_same_answer():
    group, model = scripted(*[LOOK, ANSWER] * 3)
    by_method = await group.trace(PARCEL, [{"name": "lookup", "func": lookup}])
    by_name = await group.run("trace", TraceIn(**PARCEL), tools=[lookup])
    envelope = await group.run_envelope("trace", PARCEL, tools=[lookup])

    assert by_method == by_name == envelope["data"] == TraceOut(**ANSWER)
    assert [request[-1].text for request in model.requests[1::2]] == ['{"SF1":"Beijing"}'] * 3
    size = envelope["meta"]["token_original"]
    assert size > 0
    assert envelope == {
        "ok": True,
        "data": by_name,
        "finish_reason": "stop",
        "meta": {
            "agent_name": "trace",
            "session_id": None,
            "session_reset": False,
            "token_original": size,
            "token_compacted": size,
            "compactions": 0,
            "iterations": 2,
            "tool_calls": 1,
            "model": "ScriptedModel",
            "token_usage": None,
        },
    }


async def test_the_result_is_the_output_model_and_its_report_is_in_no_dump():
    result = await scripted(ANSWER)[0].trace(PARCEL)
    assert type(result) is TraceOut
    assert (result.ok, result.finish_reason, result.error) == (True, "stop", None)
    assert result.meta == report_of(result).meta
    assert result.model_dump() == dict(result) == json.loads(result.model_dump_json()) == ANSWER
    assert TypeAdapter(TraceIn | TraceOut).dump_python(result) == ANSWER
    assert repr(result) == repr(TraceOut(**ANSWER))
    assert pickle.loads(pickle.dumps(result)).ok
    with pytest.raises(ValueError, match="not the result"):
        report_of(TraceOut(**ANSWER))


async def test_the_report_leaves_other_uses_of_the_output_model_as_they_were():
    class Open(BaseModel, extra="allow"):
        status: str

    class Group(BaseAgentGroup):
        @agent_def()
        async def open(self, payload: TraceIn, tools=None) -> Open:
            """Answer."""

    class Child(Open):
        error: str

    result = await Group(llm=ScriptedModel({"status": "lost", "error": "mine"})).open(PARCEL)
    assert (result.ok, result.error) == (True, "mine")
    assert not hasattr(Open(status="new"), "ok")
    assert Open(status="new", ok=3).ok == 3
    assert Child.model_fields["error"].is_required()
    assert Child(status="new", error="own").error == "own"


@pytest.mark.parametrize("extra", ["allow", "forbid"])
async def test_an_output_model_keeps_its_own_error_and_meta(extra):
    class Own(BaseModel):
        model_config = ConfigDict(frozen=True, extra=extra)
        error: str | None = None
        meta: int

    class Group(BaseAgentGroup):
        @agent_def()
        async def own(self, payload: "TraceIn", tools=None) -> "Own":
            """Answer."""

    result = await Group(llm=ScriptedModel({"error": "lost", "meta": 7})).own(PARCEL)
    assert (result.error, result.meta, result.ok) == ("lost", 7, True)
    assert result.model_dump() == {"error": "lost", "meta": 7}
    assert (report_of(result).error, report_of(result).meta["agent_name"]) == (None, "own")


@pytest.mark.parametrize(
    ("name", "payload", "replies", "kind", "reason", "cause"),
    [
        ("track", PARCEL, [], AgentNotRegisteredError, "not_registered", "trace, brief"),
        ("trace", {}, [], InputSchemaError, "input_schema_invalid", "payload.waybill_no"),
        ("trace", None, [], InputSchemaError, "input_schema_invalid", "payload"),
        (
            "trace",
            PARCEL,
            [{"status": "?"}] * 3,
            OutputSchemaError,
            "output_schema_invalid",
            "signed",
        ),
        ("trace", PARCEL, [calls("crash")], ToolExecutionError, "tool_error", "on fire"),
        ("trace", PARCEL, [ValueError("no luck")], FrameworkError, "error", "no luck"),
    ],
)
async def test_a_failure_is_raised_or_reported(name, payload, replies, kind, reason, cause):
    group, model = scripted(*replies, *replies, ANSWER)
    with pytest.raises(kind, match=cause):
        await group.run(name, payload, [crash], session_id="s")
    envelope = await group.run_envelope(name, payload, [crash], session_id="s")
    assert (envelope["ok"], envelope["data"], envelope["finish_reason"]) == (False, None, reason)
    assert cause in envelope["meta"]["error"]["message"]

    assert (await group.trace(PARCEL, session_id="s")).finish_reason == "stop"
    assert len(model.requests[-1]) == 2


async def test_a_tools_own_exception_is_the_cause():
    with pytest.raises(ToolExecutionError) as caught:
        await scripted(calls("crash"))[0].trace(PARCEL, [crash])
    assert isinstance(caught.value.__cause__, RuntimeError)


@pytest.mark.parametrize(
    "tools",
    [[{"name": "lookup"}], ["lookup"], [lookup, {"name": "lookup", "func": crash}], [lambda: 1]],
)
async def test_a_badly_given_tool_is_refused_before_any_request(tools):
    group, model = scripted()
    envelope = await group.run_envelope("trace", PARCEL, tools)
    assert (envelope["finish_reason"], model.requests) == ("tool_error", [])
    assert envelope["meta"]["error"]["message"].startswith("tools: ")


async def test_the_models_own_mistakes_in_calling_go_back_to_it():
    group, model = scripted(calls("lookup"), calls("look"), ANSWER)
    assert (await group.trace(PARCEL, [lookup])).meta["tool_calls"] == 2
    assert "waybill_no: Field required" in model.requests[1][-1].text
    assert "No such tool" in model.requests[2][-1].text


@pytest.mark.parametrize(("last", "ok"), [(ANSWER, True), (LOOK, False)])
async def test_rounds_that_run_out_end_as_compact(last, ok):
    group, _ = scripted(LOOK, LOOK, last, max_tool_iterations=2)
    envelope = await group.run_envelope("trace", PARCEL, [lookup])
    assert (envelope["ok"], envelope["finish_reason"]) == (ok, "compact")
    assert envelope["meta"]["tool_calls"] == 2


async def test_a_repair_names_the_fault_enforces_the_schema_and_is_not_remembered(provider):
    group = served(provider)
    mark = provider.script(scripts.calls("lookup", **PARCEL), says('{"status": "x"}'), SAYS_ANSWER)
    result = await group.trace({"waybill_no": mark}, [lookup], session_id="s")
    assert (result.signed, result.meta["iterations"], result.meta["tool_calls"]) == (True, 3, 1)
    first, _, repair = provider.requests(mark)
    assert "response_format" not in first
    assert repair["response_format"]["json_schema"]["schema"] == TraceOut.model_json_schema()
    assert repair["tool_choice"] == "none"
    assert "signed: Field required" in repair["messages"][-1]["content"]
    assert_well_formed(repair["messages"])

    await group.trace({"waybill_no": provider.script(SAYS_ANSWER)}, session_id="s")
    later = provider.requests(mark)[-1]["messages"]
    assert [m["role"] for m in later[1:]] == ["user", "assistant", "tool", "assistant", "user"]
    assert json.loads(later[-2]["content"]) == ANSWER


async def test_the_docstring_leads_and_the_date_goes_with_the_message(provider):
    mark = provider.script(SAYS_ANSWER)
    await served(provider, top_p=0.5, max_tokens=99, max_retries=0).trace({"waybill_no": mark})
    (request,) = provider.requests(mark)
    system, user = (message["content"] for message in request["messages"])
    today = str(datetime.now(ZoneInfo("Asia/Shanghai")).date())
    assert system.startswith("You track parcels.\n")
    assert (today in system, today in user) == (False, True)
    assert (request["top_p"], request["max_tokens"], request["model"]) == (0.5, 99, "m")
    assert not {"temperature", "base_url", "max_retries"} & request.keys()


async def test_a_provider_without_formats_gets_the_schema_in_the_prompt(provider):
    refusal = refuses(400, "response_format is not supported")
    mark = provider.script(refusal, refusal, says("Here:\n```json\n", json.dumps(ANSWER), "\n```"))
    assert await served(provider).trace({"waybill_no": mark}) == TraceOut(**ANSWER)
    requests = provider.requests(mark)
    formats = [request.get("response_format", {}).get("type") for request in requests]
    assert formats == ["json_schema", "json_object", None]
    assert '"signed"' in requests[-1]["messages"][0]["content"]


async def test_a_model_without_function_calling_uses_markers(provider):
    call = json.dumps({"name": "lookup", "arguments": PARCEL})
    mark = provider.script(says("<|tool_", f"call|>{call}<|end_tool_call|>"), SAYS_ANSWER)
    result = await served(provider, function_calling=False).trace({"waybill_no": mark}, [lookup])
    assert result.meta["tool_calls"] == 1
    assert "Beijing" in provider.requests(mark)[-1]["messages"][-1]["content"]


async def test_set_llm_changes_the_model_and_keeps_the_sessions(provider):
    group, _ = scripted(ANSWER)
    await group.trace(PARCEL, session_id="s")
    group.set_llm({"model": "one", "model_kwargs": {"base_url": provider.base_url}})
    group.set_llm({"model": "two", "temperature": 0, "model_kwargs": {"top_p": 1}})
    mark = provider.script(SAYS_ANSWER)
    await group.trace({"waybill_no": mark}, session_id="s")
    (request,) = provider.requests(mark)
    assert (request["model"], request["temperature"], len(request["messages"])) == ("two", 0, 4)
    with pytest.raises(TypeError, match="modle"):
        group.set_llm({"modle": "three"})


async def test_set_llm_replaces_a_key_that_was_given_in_model_kwargs():
    keys = []

    async def refuse(request):
        keys.append(request.headers["Authorization"])
        return web.json_response({}, status=401)

    async with RawTestServer(refuse) as server:
        group = Courier("m", model_kwargs={"base_url": str(server.make_url("/v1")), "api_key": "a"})
        group.set_llm({"api_key": "b"})
        await group.run_envelope("trace", PARCEL)
    assert keys == ["Bearer b"]


async def test_a_key_does_not_follow_to_another_server():
    keys = []

    async def refuse(request):
        keys.append(request.headers.get("Authorization"))
        return web.Response(status=401)

    async with RawTestServer(refuse) as first, RawTestServer(refuse) as second:
        group = Courier("m", "sk-first", model_kwargs={"base_url": str(first.make_url("/v1"))})
        await group.run_envelope("trace", PARCEL)
        group.set_llm({"base_url": str(second.make_url("/v1"))})
        envelope = await group.run_envelope("trace", PARCEL)
    assert keys == ["Bearer sk-first", None]
    assert envelope["meta"]["error"]["code"] == "provider_auth"


async def test_a_group_without_a_model_says_so_when_called(monkeypatch):
    for name in ("LLM_BASE_URL", "LLM_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(FrameworkError, match="LLM_BASE_URL"):
        await Courier().trace(PARCEL)


async def test_max_turns_bounds_the_model_calls_of_one_agent_call():
    group, model = scripted(LOOK, ANSWER, max_turns=2)
    assert (await group.trace(PARCEL, [lookup])).finish_reason == "compact"

    for replies, reason in [([LOOK] * 5, "compact"), (["No JSON"] * 5, "output_schema_invalid")]:
        group, model = scripted(*replies, max_turns=2)
        envelope = await group.run_envelope("trace", PARCEL, [lookup])
        assert (envelope["ok"], envelope["finish_reason"], len(model.requests)) == (
            False,
            reason,
            2,
        )

    group, model = scripted(ANSWER, max_turns=1)
    assert (await group.trace(PARCEL)).finish_reason == "stop"


async def test_a_calls_user_and_claims_reach_its_tools():
    def who(context: ToolContext):
        return f"{context.user_id} {context.claims['plan']}"

    group, model = scripted(*[calls("who"), ANSWER] * 3)
    caller = {"user_id": "mei", "claims": {"plan": "gold"}}
    await group.trace(PARCEL, [who], **caller)
    await group.run("trace", PARCEL, [who], **caller)
    await group.run_envelope("trace", PARCEL, [who], **caller)
    assert [request[-1].text for request in model.requests[1::2]] == ["mei gold"] * 3


def test_the_class_itself_describes_its_agents():
    assert Courier.agent_names() == ["trace", "brief"]
    assert Courier.get_agent_spec("trace").output_model is TraceOut
    with pytest.raises(AgentNotRegisteredError, match="trace, brief"):
        Courier.get_agent_spec("none")


async def test_an_agent_is_called_from_inside_a_chats_tool():
    async def track():
        return await scripted(LOOK, ANSWER)[0].trace(PARCEL, [lookup])

    model = ScriptedModel(calls("track"), lambda messages: messages[-1].text)
    async with ChatAgent(ChatConfig(llm=model, tools=[track])) as bot:
        assert json.loads("".join([token async for token in bot.achat_stream("t", "Hi")])) == ANSWER
