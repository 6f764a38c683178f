"""examples/own_agent.py, served: LangChain's `create_agent` with our log, streams and channels."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.agent.tools.test_loop import written
from tests.app.channels.fakes.onebot import OneBot
from tests.support.processes import ROOT, wait_until
from tests.support.scripts import PLAIN_REPLY, says, unique
from tests.support.server import Server


@pytest.fixture(scope="module")
def qq():
    with closing(OneBot()) as platform:
        yield platform


@pytest.fixture(scope="module")
def served(provider, qq, tmp_path_factory):
    config = (ROOT / "examples/own_agent.toml").read_text("utf-8")
    config = config.replace("own_agent.py", f"{ROOT.as_posix()}/examples/own_agent.py")
    with Server(
        tmp_path_factory.mktemp("agent"), provider, config + qq.config(profile="default")
    ) as server:
        qq.connect(server)
        yield server


def two_lookups():
    response = written("stock", '{"product": "tea"}', '{"product": "rice"}')
    response["stream"][0]["choices"][0]["delta"]["role"] = "assistant"
    return response


def test_its_calls_and_tokens_are_streamed_logged_and_counted(served, provider):
    user = served.user(user_name="Mei")
    events = user.stream(script := provider.script(two_lookups(), says("Seven ", "each.")))
    names = ["start", *["tool_call"] * 2, *["tool_result"] * 2, "token", "token", "done"]
    assert [event.name for event in events] == names
    assert provider.requests(script)[0]["messages"][0]["content"].startswith("You help Mei in")
    trace = served.get(f"/runs/{events[0].data['run_id']}/trace")
    assert [call["content"] for call in trace["tool_calls"]] == ["tea: 7 left", "rice: 7 left"]
    assert user.say("Thanks")["token_usage"]["total_tokens"] == 18

    remembered = user.next_context(provider)
    user.post("A message that makes the next context come partly from the log")
    served.http.delete(f"/messages/{user.log()[-1]['id']}").raise_for_status()
    assert user.next_context(provider)[: len(remembered)] == remembered
    assert [m["role"] for m in remembered[2:6]] == ["assistant", "tool", "tool", "assistant"]


def test_its_stream_is_resumed_and_cancelled(served, provider):
    user, script = served.user(), provider.script(says("One ", 0.3, "two ", 120))
    run_id = user.begin(script, until="token")
    with served.following(run_id, after="4") as events:
        assert next(events).data == {"text": "two "}
        assert served.post(f"/runs/{run_id}/cancel")["content"] == "One two "
    wait_until(lambda: provider.open_requests(script) == 0)
    assert user.next_context(provider)[2]["content"] == "One two "
    with closing(sqlite3.connect(served.data / "checkpoints.db")) as stored:
        assert stored.execute("SELECT DISTINCT checkpoint_ns FROM checkpoints").fetchall() == [
            ("",)
        ]


def test_the_ai_sdk_gets_a_result_for_each_of_its_parallel_calls(served, provider):
    text = provider.script(two_lookups(), says("Seven."))
    message = {"id": "1", "role": "user", "parts": [{"type": "text", "text": text}]}
    body = {"id": unique(), "user_id": unique(), "message": message}
    lines = served.http.post("/ai-sdk/chat", json=body).text.split("\n\n")[:-2]
    parts = [json.loads(line.removeprefix("data: ")) for line in lines]
    asked = {p["toolCallId"]: p["input"]["product"] for p in parts if "input" in p}
    answered = {p["toolCallId"]: p["output"].split(":")[0] for p in parts if "output" in p}
    assert asked == answered and len(asked) == 2


def test_it_answers_in_a_channel_and_hears_the_room(served, qq, provider):
    room, mark = qq.room(), unique()
    room.note("We are out of tea")
    assert room.ask(mark).text == PLAIN_REPLY
    assert "We are out of tea" in str(provider.requests(mark))
