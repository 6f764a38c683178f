import asyncio
import json
import subprocess
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from chatloom import ToolExecutionError
from chatloom.agent.testing import ScriptedModel, calls
from examples import courier, day_plan
from tests.support import scripts
from tests.support.processes import ROOT
from tests.support.server import Server, clean_environment

PLACE = {"latitude": 39.9, "longitude": 116.4}


def plan(indoors, slots=3):
    slot = {"time": "09:00-11:00", "activity": "A walk", "indoors": indoors, "reason": "Weather"}
    return {"date": "2027-01-03", "rain_likely": True, "slots": [slot] * slots}


@pytest.fixture
async def open_meteo(monkeypatch):
    """Answers in the shape of Open-Meteo's OpenAPI description, with `tomorrow`'s values."""

    async def answer(request):
        if abs(float(request.query["latitude"])) > 90:
            return web.json_response({"error": True, "reason": "Latitude is wrong"}, status=400)
        assert (request.query["timezone"], request.query["forecast_days"]) == ("auto", "2")
        daily = {
            name: [0, fake.tomorrow.get(name, 9)] for name in request.query["daily"].split(",")
        }
        return web.json_response({"daily": {"time": ["2027-01-02", "2027-01-03"], **daily}})

    async with RawTestServer(answer) as fake:
        fake.tomorrow = {"precipitation_probability_max": 80}
        monkeypatch.setattr(day_plan, "FORECAST_URL", str(fake.make_url("/v1/forecast")))
        yield fake


def run_script(provider, *arguments, **variables):
    done = subprocess.run(
        [sys.executable, "-W", "error", *arguments],
        env=clean_environment(LLM_BASE_URL=provider.base_url, LLM_MODEL="m", **variables),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_the_courier_runs_as_a_script(provider):
    answer = {"status": "delivered", "signed": True, "summary": "It came.", "error_message": None}
    look = scripts.calls("lookup", waybill_no="sf1001")
    mark = provider.script(look, scripts.says(json.dumps(answer)))
    assert run_script(provider, "examples/courier.py", mark) == answer
    assert "Signed for" in provider.requests(mark)[-1]["messages"][-1]["content"]


async def test_an_unknown_parcel_is_an_answer_with_an_error_message():
    def explain(messages):
        cause = json.loads(messages[-1].text)["error"]
        return {"status": "unknown", "signed": False, "summary": "Sorry.", "error_message": cause}

    group = courier.CourierAgents(llm=ScriptedModel(calls("lookup", waybill_no="X"), explain))
    result = await group.trace({"waybill_no": "X"}, [courier.lookup])
    assert result.error_message == "No parcel has this waybill number."


async def test_the_planner_runs_as_a_script(provider, open_meteo):
    mark = provider.script(scripts.calls("forecast", **PLACE), scripts.says(json.dumps(plan(True))))
    script, url = ["examples/day_plan.py", "39.9", "-116.4", mark], day_plan.FORECAST_URL
    assert await asyncio.to_thread(run_script, provider, *script, OPEN_METEO_URL=url) == plan(True)
    forecast = json.loads(provider.requests(mark)[-1]["messages"][-1]["content"])
    assert (forecast["time"], forecast["rain_likely"]) == ("2027-01-03", True)


async def test_a_plan_that_is_short_or_out_in_the_rain_is_sent_back(open_meteo):
    model = ScriptedModel(calls("forecast", **PLACE), plan(True, 2), plan(False), plan(True))
    result = await day_plan.PlannerAgents(llm=model).plan(PLACE, [day_plan.forecast])
    assert result.model_dump(mode="json") == plan(True)
    assert "at least 3" in model.requests[2][-1].text
    assert "must be indoors" in model.requests[3][-1].text


@pytest.mark.parametrize(
    ("chance", "amount", "likely"),
    [(49, 5, False), (50, 0, True), (None, 5, True), (None, None, False)],
)
async def test_rain_is_judged_by_its_chance_or_else_its_amount(chance, amount, likely, open_meteo):
    open_meteo.tomorrow = {"precipitation_probability_max": chance, "precipitation_sum": amount}
    assert (await day_plan.forecast(**PLACE))["rain_likely"] is likely


async def test_a_refused_forecast_fails_the_plan_with_its_reason(open_meteo):
    group = day_plan.PlannerAgents(llm=ScriptedModel(calls("forecast", latitude=99, longitude=0)))
    with pytest.raises(ToolExecutionError, match="Latitude is wrong"):
        await group.plan(PLACE, [day_plan.forecast])


def test_the_examples_config_serves_both(provider, tmp_path):
    with Server(tmp_path, provider, CHATLOOM_CONFIG=str(ROOT / "examples/chatloom.toml")) as server:
        served = {agent["name"]: agent["tools"] for agent in server.get("/agents")}
    assert served == {"trace": ["lookup"], "plan": ["forecast"]}


def test_the_moderation_nodes_run_as_a_script(provider):
    done = subprocess.run(
        [sys.executable, "-W", "error", "examples/moderation.py"],
        env=clean_environment(LLM_BASE_URL=provider.base_url, LLM_MODEL="m"),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == (f"{scripts.PLAIN_REPLY}\n", "")
    assert provider.requests("Repeat my card")[0]["messages"][-1]["content"].endswith("[card]")
