"""A profile's `graph` in the server, with examples/moderation.py among the nodes."""

import json
import signal

import pytest

from tests.agent.chat.test_nodes import talks_and_calls
from tests.support.commands import chatloom
from tests.support.pictures import as_base64, picture
from tests.support.processes import ROOT, wait_until
from tests.support.scripts import PLAIN_REPLY, calls, chunk, refuses, says, unique
from tests.support.server import Server, error_of, text_of

CARD = "4111 1111 1111 1111"
CONFIG = f"""
[profiles.moderated]
graph = "{ROOT.as_posix()}/examples/moderation.py:build"
tools = ["search_history", "{ROOT.as_posix()}/tests/support/user_code.py:weather"]
max_messages = 10

[profiles.odd]
graph = "{ROOT.as_posix()}/tests/support/user_nodes.py:build"
node_timeout = "2s"
max_messages = 10

[profiles.personal]
system_template = "Serve {{{{ user_name }}}} of {{{{ room_name }}}}: {{{{ claims.plan }}}}."
"""


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def served(request, provider, tmp_path_factory):
    variables = {}
    if request.param == "postgres":
        variables["CHATLOOM_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with Server(tmp_path_factory.mktemp("nodes"), provider, CONFIG, **variables) as server:
        yield server


def thinks(response):
    return {"stream": [chunk(reasoning_content="Hm."), *response["stream"]]}


def test_what_a_node_redacts_is_in_the_log_and_never_reaches_a_provider(served, provider):
    user, mark = served.user(profile="moderated", room_id=unique()), unique()
    other = served.user(room_id=user.fields["room_id"])
    user.say(f"{mark} paid by {CARD}", client_message_id="m1")
    failed = user.send(f"{mark} failed by {CARD} {provider.script(refuses(401, 'No'))}")
    run_id = user.begin(f"{mark} cut by {CARD} {(slow := provider.script(says('Half', 120)))}")
    wait_until(lambda: provider.open_requests(slow))
    served.post(f"/runs/{run_id}/cancel")
    other.post("Is that yours?", quotes="m1")

    rebuilt = str(other.next_context(provider))  # Under a profile that has no nodes.
    assert failed.status_code == 502
    assert all(f"{mark} {word} by [card]" in rebuilt for word in ("paid", "failed", "cut"))
    script = provider.script(calls("search_history", words="paid"), says("Found."))
    user.say(script)
    assert "paid by [card]" in provider.requests(script)[-1]["messages"][-1]["content"]
    wait_until(lambda: any("Merge the" in str(r) for r in provider.requests(f"{mark} paid")))

    assert CARD not in str(provider.requests(mark))
    assert user.log()[0]["content"] == f"{mark} paid by {CARD}"
    assert not any("checkpoint" in place for place in served.places_holding(f"paid by {CARD}"))


def test_a_prompt_that_never_got_past_the_nodes_reaches_no_provider(served, provider):
    user, mark = served.user(profile="odd"), unique()
    user.begin(f"hang {mark} 1")
    queued = user.begin(f"{mark} 2")
    served.post(f"/runs/{queued}/cancel")
    served.post(f"/conversations/{user.conversation_id}/cancel")
    user.post(f"hang {mark} 3", client_message_id="stored first")
    user.begin(f"hang {mark} 3", client_message_id="stored first")
    user.begin(f"{mark} 4")
    served.restart(signal.SIGKILL)
    assert len(user.next_context(provider)) == 2
    assert provider.requests(mark) == [] and len(user.log()) == 10


def test_a_blocked_reply_is_in_no_stream_row_or_later_request(served, provider):
    user, secret = served.user(profile="moderated"), f"secret-{unique()}"

    def script():
        return provider.script(thinks(talks_and_calls(secret)), says("Fine."))

    events = user.stream(prompt := script())
    assert [event.name for event in events] == ["start", "tool_call", "tool_result", "failed"]
    assert events[-1].data["error"]["code"] == "refused"
    assert error_of(user.send(script())) == (422, "refused")
    for path, body in [
        ("/v1/chat/completions", {"model": "moderated", "stream": True}),
        ("/ai-sdk/chat", {"id": unique(), **user.fields}),
    ]:
        text = script()
        message = {
            "role": "user",
            "content": text,
            "id": "1",
            "parts": [{"type": "text", "text": text}],
        }
        streamed = served.http.post(path, json={**body, "messages": [message]}).text
        assert "refused" in streamed and secret not in streamed and "Hm." not in streamed
    assert served.places_holding(secret) == []
    assert len(user.next_context(provider)) == 2 and prompt == user.log()[0]["content"]


def test_a_reply_that_passes_comes_whole_after_its_reasoning(served, provider):
    script = provider.script(thinks(talks_and_calls("Wait.")), says("Sun", "ny."))
    events = served.user(profile="moderated").stream(script)
    assert (text_of(events, "reasoning"), text_of(events)) == ("Hm.", "Wait.\n\nSunny.")
    assert events[-1].data["content"] == text_of(events)


def test_a_held_reply_that_is_cancelled_is_dropped_but_counted(served, provider):
    user, script = served.user(profile="moderated"), provider.script(says("A secret", 120))
    run_id = user.begin(script)
    wait_until(lambda: provider.open_requests(script))
    assert served.post(f"/runs/{run_id}/cancel")["content"] == ""
    assert "A secret" not in str(user.next_context(provider))
    (spent,) = [
        row for row in served.get("/usage", group_by="user")["items"] if row["key"] == user.id
    ]
    assert spent["prompt_tokens"] > 10


def test_a_node_answers_by_itself_from_its_own_state(served, provider):
    user, mark = served.user(profile="moderated"), unique()
    for _ in range(3):
        assert user.send(provider.script(says("A secret"))).status_code == 422
    events = user.stream(mark)
    assert text_of(events) == events[-1].data["content"] == "This chat is closed."
    assert provider.requests(mark) == []
    user.fields["profile"] = "default"
    assert [m["content"] for m in user.next_context(provider)[1:3]] == [mark, text_of(events)]


def test_a_rewritten_reply_is_the_result_the_row_and_the_memory(served, provider):
    user = served.user(profile="odd")
    events = user.stream(provider.script(thinks(says("Ru", "de"))))
    assert [(e.name, e.data.get("text")) for e in events[1:]] == [
        ("token", "Kind"),
        ("text", "Kind!"),
        ("data", None),
        ("done", "Kind!"),
    ]
    assert (user.log()[1]["content"], user.next_context(provider)[2]["content"]) == ("Kind", "Kind")
    body = {"model": "odd", "messages": [{"role": "user", "content": "Hi"}]}
    completion = served.post("/v1/chat/completions", **body)
    assert completion["choices"][0]["message"]["content"] == f"{PLAIN_REPLY}!"


def test_a_picture_that_a_node_took_out_is_never_shown(served, provider):
    user, mark = served.user(profile="odd"), unique()
    assert user.say(f"blind {mark}", images=[as_base64(picture())])["db_image_keys"]
    user.fields["profile"] = "default"
    user.next_context(provider)
    assert "image" not in str(provider.requests(mark)) and user.log()[0]["images"]


def test_own_state_outlasts_summaries_and_restarts_but_no_reset_or_deletion(served):
    user = served.user(profile="odd")

    def turns():
        return user.say("Hi")["data"]["turns"]

    assert [turns() for _ in range(8)] == list(range(1, 9))
    served.restart()
    assert turns() == 9
    served.http.post(f"/conversations/{user.conversation_id}/reset").raise_for_status()
    assert [turns(), turns()] == [1, 2]
    served.http.delete(f"/messages/{user.log()[0]['id']}").raise_for_status()
    assert turns() == 1


@pytest.mark.parametrize(
    ("prompt", "status", "code", "message"),
    [
        ("raise", 500, "node_error", "Node 'before' raised KeyError; see the log"),
        ("hang", 500, "node_error", "Node 'before' gave nothing for 2 seconds"),
        ("nonsense", 500, "node_error", "Node 'before' returned a str, not a dict or a Command"),
        ("refuse", 422, "off_topic", "Ask about parcels."),
    ],
)
def test_a_failing_node_fails_one_run(prompt, status, code, message, served, provider):
    user = served.user(profile="odd")
    response = user.send(prompt)
    assert (*error_of(response), response.json()["error"]["message"]) == (status, code, message)
    assert len(user.next_context(provider)) == 2
    assert served.http.get("/metrics").status_code == 200
    exported = chatloom(served, "export", "--user", user.id).stdout
    assert code in [
        json.loads(line).get("run", {}).get("error", {}).get("code")
        for line in exported.splitlines()
    ]


def test_claims_come_from_the_service_or_a_token_and_are_kept_nowhere(served, provider):
    plan, room = unique(), unique()
    user = served.user(user_name="小明", room_id=room, room_name="家", claims={"plan": plan})
    facts = {"turns": 1, "claims": {"plan": plan}, "user_id": user.id, "room_id": room}
    user.say(mark := unique(), profile="personal")
    assert provider.requests(mark)[0]["messages"][0]["content"].startswith(
        f"Serve 小明 of 家: {plan}."
    )
    assert served.places_holding(plan) == []
    assert user.say("Hi", profile="odd")["data"] == facts

    token = served.post("/tokens", user_id=user.id, profiles=["odd"], claims={"plan": "free"})
    with served.client(token["token"]) as http:
        assert http.post("/chat", json={"prompt": "Hi"}).json()["data"]["claims"] == {
            "plan": "free"
        }
        forged = {"claims": {"plan": "gold"}}
        assert http.post("/chat", json={"prompt": "Hi", **forged}).status_code == 403
        body = {"messages": [{"role": "user", "content": "Hi"}], **forged}
        assert http.post("/v1/chat/completions", json=body).status_code == 403
    assert error_of(served.user(profile="personal").send("Hi")) == (422, "template_error")


@pytest.mark.parametrize(
    ("settings", "code", "cause"),
    [
        ('graph = "bot.py:build"', "build = 3", "is not a function that takes"),
        ('graph = "bot.py:build"', "build = lambda builder: builder.build()", "and returns it"),
        ('graph = "bot.py:build"', "build = lambda b: b.add_node('a', len, after='x')", "'x'"),
        ('system_template = "{{"', "", "system_template, line 1"),
        ('system_template = "a"\nsystem_prompt = "b"', "", "not both"),
    ],
)
def test_a_mistake_stops_start_up_in_one_line(settings, code, cause, provider, tmp_path):
    server = Server(tmp_path, provider, f"[profiles.default]\n{settings}")
    server.http.close()
    (tmp_path / "bot.py").write_text(code)
    (line,) = chatloom(server, "serve", "--port", "0").stderr.decode().splitlines()
    assert "profiles.default" in line and cause in line
