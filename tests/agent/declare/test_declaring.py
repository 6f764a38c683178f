import subprocess
import sys
from typing import Literal

import pytest
from pydantic import BaseModel

from chatloom import AgentNotRegisteredError, BaseAgentGroup, agent_def
from chatloom.agent.model.embedded import embedded_model
from tests.agent.declare.parcels import ANSWER, Courier, TraceIn, TraceOut
from tests.support.processes import ROOT
from tests.support.scripts import calls, says
from tests.support.server import clean_environment

TWICE = """
import asyncio, sys
from tests.agent.declare.parcels import Courier, lookup

group = Courier()
for mark in sys.argv[1:]:
    print(asyncio.run(group.trace({"waybill_no": mark}, [lookup], session_id="s")).status)
"""
TYPED = """
from typing import assert_type

from chatloom import FrameworkError, report_of
from examples.courier import CourierAgents, TraceIn, TraceOut, lookup

async def main(group: CourierAgents) -> None:
    result = await group.trace({"waybill_no": "1"}, [{"name": "a", "func": lookup}], session_id="s")
    assert_type(result, TraceOut)
    assert_type(await group.trace(TraceIn(waybill_no="1"), [lookup]), TraceOut)
    assert_type(report_of(result).ok, bool)
    assert_type(report_of(result).meta["tool_calls"], int)
    assert_type((await group.run_envelope("trace", {}))["meta"]["session_reset"], bool)
    result.singed  # type: ignore[attr-defined]
    await group.trace(result)  # type: ignore[arg-type]
"""


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("def f(self, payload: TraceIn, tools=None) -> TraceOut: 'Do.'", "async def"),
        ("async def f(self, payload: TraceIn) -> TraceOut: 'Do.'", "self, payload, tools"),
        ("async def f(self, data: TraceIn, tools) -> TraceOut: 'Do.'", "self, payload, tools"),
        ("async def f(self, payload: dict, tools) -> TraceOut: 'Do.'", "payload with a Pydantic"),
        ("async def f(self, payload: TraceIn, tools): 'Do.'", "return with a Pydantic"),
        ("async def f(self, payload: TraceIn, tools) -> 'Later': 'Do.'", "Later"),
        ("async def f(self, payload: TraceIn, tools) -> TraceOut: ...", "docstring"),
        ("async def run(self, payload: TraceIn, tools) -> TraceOut: 'Do.'", "own method"),
    ],
)
def test_a_wrong_declaration_fails_when_the_class_is_defined(method, cause):
    with pytest.raises(TypeError, match=cause):
        exec(f"class Group(BaseAgentGroup):\n @agent_def()\n {method}", dict(globals()))


@pytest.mark.parametrize("ttl", [0, -1, 1.5, "60", True, None])
def test_a_ttl_is_a_positive_integer(ttl):
    with pytest.raises(ValueError, match="ttl"):
        agent_def(ttl=ttl)


def test_a_misspelled_or_senseless_limit_is_refused():
    with pytest.raises(ValueError, match="max_tokens"):
        agent_def(compact_config={"max_tokens": 5})
    with pytest.raises(ValueError, match="max_turns"):
        Courier(max_turns=0)


def test_a_group_lists_its_own_and_its_inherited_agents():
    class More(Courier):
        brief = None

        @agent_def(ttl=5)
        async def echo(self, payload: TraceOut, tools=None) -> TraceIn:
            """First line.

            Second line."""

    group = More()
    assert group.agent_names() == ["trace", "echo"]
    spec = group.get_agent_spec("echo")
    assert (spec.input_model, spec.output_model, spec.ttl) == (TraceOut, TraceIn, 5)
    assert spec.system_prompt == "First line.\n\nSecond line."
    with pytest.raises(AgentNotRegisteredError):
        group.get_agent_spec("brief")


def test_a_type_checker_sees_the_output_model(tmp_path):
    (script := tmp_path / "typed.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_script_runs_two_event_loops_and_exits_cleanly(provider):
    script = calls("lookup", waybill_no="SF1"), says(TraceOut(**ANSWER).model_dump_json())
    marks = [provider.script(*script) for _ in range(2)]
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", TWICE, *marks],
        env=clean_environment(LLM_BASE_URL=provider.base_url, LLM_MODEL="m"),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "delivered\ndelivered\n", "")
    assert marks[0] in provider.requests(marks[1])[0]["messages"][1]["content"]


async def test_the_real_embedded_model_gives_a_typed_answer():
    class Review(BaseModel):
        text: str

    class Verdict(BaseModel):
        mood: Literal["happy", "angry"]
        recommends: bool

    class Reviews(BaseAgentGroup):
        @agent_def()
        async def judge(self, payload: Review, tools=None) -> Verdict:
            """Judge the review."""

    with embedded_model("HuggingFaceTB/SmolLM2-135M-Instruct") as model:
        options = {"base_url": model.base_url, "max_tokens": 100}
        group = Reviews(model.name, model.api_key, model_kwargs=options, temperature=0)
        verdict = await group.judge({"text": "I love it. It makes me so happy!"})
    assert (type(verdict), verdict.mood) == (Verdict, "happy")
    assert verdict.meta["token_usage"]["completion_tokens"] > 0
