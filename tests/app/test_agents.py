"""Declared agents at /agents."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import pytest

from chatloom.agent.errors import SetupError
from chatloom.agent.model.models import Models
from chatloom.app.server.agents import open_agents
from chatloom.app.settings.schema import Settings
from chatloom.services.storage.opening import open_storage
from tests.support.processes import ROOT, wait_until
from tests.support.scripts import calls, refuses, says, unique
from tests.support.server import Server, error_of

CODE = f"{ROOT.as_posix()}/tests/support/user_code.py"
GROUP = f"{CODE}:Notes"
CONFIG = f"""
[agents]
groups = ["{GROUP}"]
tools = {{ keep = ["{CODE}:weather", "{CODE}:crash"] }}
model = "for-agents"
"""
NOTE = {"text": "Noted.", "day": "2027-01-02"}
SAYS_NOTE = says(json.dumps(NOTE))


@pytest.fixture(scope="module")
def own(provider, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("agents"), provider, CONFIG) as running:
        yield running
        assert "Traceback" not in running.stop()


def run(server, text, name="keep", **fields):
    body = {"payload": {"text": text, "day": "2027-01-01"}, **fields}
    return server.http.post(f"/agents/{name}/run", json=body)


def history_length(server, provider, session_id, name="keep"):
    mark = provider.script(says(0.2, json.dumps(NOTE)))
    run(server, mark, name, session_id=session_id).raise_for_status()
    return len(provider.requests(mark)[0]["messages"]) - 2


def test_agents_are_listed_with_their_schemas(own):
    keep, glance = own.get("/agents")
    assert (keep["name"], keep["tools"], glance["ttl"]) == ("keep", ["weather", "crash"], 1)
    assert keep["input_schema"]["required"] == keep["output_schema"]["required"] == ["text", "day"]


def test_a_call_uses_its_tools_and_model_and_is_counted(own, provider):
    mark = provider.script(calls("weather", city="Oslo"), SAYS_NOTE)
    envelope = run(own, mark, session_id=7).raise_for_status().json()
    assert (envelope["ok"], envelope["data"], envelope["finish_reason"]) == (True, NOTE, "stop")
    assert (envelope["meta"]["session_id"], envelope["meta"]["tool_calls"]) == ("7", 1)
    last = provider.requests(mark)[-1]
    assert (last["model"], last["messages"][-1]["content"]) == ("for-agents", "Sunny in Oslo")
    assert "for-agents" in str(own.get("/usage", group_by="model"))


@pytest.mark.parametrize(
    ("response", "fields", "status", "reason"),
    [
        (SAYS_NOTE, {"name": "lose"}, 404, "not_registered"),
        (SAYS_NOTE, {"payload": {"text": 1}}, 422, "input_schema_invalid"),
        (says("No."), {}, 502, "output_schema_invalid"),
        (calls("crash"), {}, 502, "tool_error"),
        (refuses(401, "Bad key"), {}, 502, "error"),
    ],
)
def test_a_failure_is_an_envelope_with_a_status(response, fields, status, reason, own, provider):
    session = unique()
    answer = run(own, provider.script(response), session_id=session, **fields)
    envelope = answer.json()
    assert (answer.status_code, envelope["ok"], envelope["finish_reason"]) == (
        status,
        False,
        reason,
    )
    assert history_length(own, provider, session) == 0


def test_a_malformed_or_huge_request_is_refused(own):
    assert error_of(run(own, "Hi", session="s")) == (422, "invalid_request")
    assert error_of(run(own, "x" * 2**20)) == (413, "too_large")


def test_a_user_token_may_not_use_agents(own):
    with own.client(own.post("/tokens", user_id=unique())["token"]) as http:
        assert error_of(http.get("/agents")) == (403, "forbidden")
        assert error_of(http.post("/agents/keep/run", json={"payload": NOTE})) == (403, "forbidden")


def test_sessions_outlast_a_crash_and_are_freed_unasked(provider, new_database, tmp_path):
    with Server(tmp_path, provider, CONFIG, **new_database()) as server:
        kept, fleeting = (provider.script(SAYS_NOTE) for _ in range(2))
        run(server, kept, session_id="s").raise_for_status()
        run(server, fleeting, "glance", session_id="s").raise_for_status()
        server.restart(signal.SIGKILL)
        wait_until(lambda: not server.places_holding(fleeting))
        assert server.places_holding(kept)
        assert history_length(server, provider, "s") == 2
        again = run(server, provider.script(SAYS_NOTE), "glance", session_id="s")
        assert again.json()["finish_reason"] == "reset"


def test_calls_on_one_session_take_turns_across_processes(provider, postgres, tmp_path):
    url = postgres.new_database()
    with (
        Server(tmp_path / "one", provider, CONFIG, CHATLOOM_DATABASE_URL=url) as one,
        Server(tmp_path / "two", provider, CONFIG, CHATLOOM_DATABASE_URL=url) as two,
        ThreadPoolExecutor(4) as threads,
    ):
        lengths = threads.map(lambda server: history_length(server, provider, "s"), [one, two] * 2)
        assert sorted(lengths) == [0, 2, 4, 6]


@pytest.mark.parametrize(
    ("agents", "cause"),
    [
        ({"groups": [f"{CODE}:weather"]}, "agents.groups: .* not a subclass"),
        ({"groups": [GROUP], "provider": "other"}, "agents: provider: 'other'"),
        ({"groups": [GROUP], "tools": {"kepe": []}}, "agents.tools.kepe: no such agent"),
        ({"groups": [GROUP], "tools": {"keep": [f"{CODE}:time"]}}, "agents.tools.keep: A tool"),
    ],
)
async def test_a_wrong_setting_stops_start_up_by_name(agents, cause, provider, tmp_path):
    default = {"base_url": provider.base_url, "model": "m"}
    settings = Settings(agents=agents, providers={"default": default})
    with open_storage(tmp_path) as storage, pytest.raises(SetupError, match=cause):
        await open_agents(settings, storage, Models(settings.providers), AsyncExitStack())
