"""Runs that answer no stored message: stateless ones, and those whose reply stands alone."""

import signal
import time

import pytest

from chatloom.db import users
from chatloom.db.keys import new_id, now
from chatloom.db.runs import RunRow
from chatloom.services.conversations import log
from tests.support.processes import wait_until
from tests.support.scripts import PLAIN_REPLY, refuses, says, unique
from tests.support.server import Server, error_of, text_of
from tests.support.stored import exported, rows, transaction


def completion_of(prompt, **fields):
    return {"model": "default", "messages": [{"role": "user", "content": prompt}], **fields}


def ask_stateless(server, prompt, **fields):
    """Returns the run's id."""
    completion = server.post("/v1/chat/completions", **completion_of(prompt, **fields))
    return completion["id"].removeprefix("chatcmpl-")


def speak_first(user, content):
    """Store a reply that a schedule caused. Returns its id."""
    with transaction(user.server) as connection:
        row = users.save(connection, user.id)
        conversation = log.enter(connection, row, user.conversation_id)
        reply = log.draft(conversation, row, "assistant", content, ())
        place = conversation.key, reply.seq, row.key
        reply.run_id = reply.id
        reply.run = RunRow(
            conversation.id,
            row.id,
            reply.id,
            "schedule",
            new_id(),
            *place,
            now(),
            None,
            "completed",
        )
        log.append(connection, conversation, reply, now())
    return reply.id


def test_a_stateless_run_leaves_a_trace_and_no_text(each_server, provider):
    mei, secret = each_server.user(), unique()
    run_id = ask_stateless(each_server, provider.script(says(secret)), user=mei.id)
    refused = completion_of(provider.script(refuses(400, f"Bad: {secret}")), user=mei.id)
    assert secret in each_server.http.post("/v1/chat/completions", json=refused).text

    trace = each_server.get(f"/runs/{run_id}/trace")
    assert (trace["status"], trace["model"], trace["context"]) == ("completed", "scripted", None)
    assert error_of(each_server.http.get(f"/runs/{run_id}")) == (404, "not_found")
    lines = exported(each_server, "run", "--user", mei.id)
    assert [line["status"] for line in lines] == ["completed", "failed"]
    assert each_server.places_holding(secret) == []
    assert each_server.get("/conversations", user_id=mei.id)["items"] == []


def test_deleting_a_user_deletes_their_stateless_runs_alone(each_server):
    mei, bo = each_server.user(), each_server.user()
    hers, his = (ask_stateless(each_server, "Hi", user=user.id) for user in (mei, bo))

    each_server.http.delete(f"/users/{mei.id}").raise_for_status()

    assert each_server.places_holding(hers) == each_server.places_holding(mei.id) == []
    assert each_server.get(f"/runs/{his}/trace")["status"] == "completed"


def test_retention_deletes_stateless_runs_by_age(tmp_path, provider, new_database):
    with Server(tmp_path, provider, 'retention = "90d"', **new_database()) as server:
        old, recent = ask_stateless(server, "Hi"), ask_stateless(server, "Hi")
        with transaction(server) as connection:
            at = int((time.time() - 91 * 86400) * 1000)
            connection.exec_driver_sql(f"UPDATE runs SET started_at = {at} WHERE id = '{old}'")
        server.restart()

        wait_until(lambda: rows(server, "SELECT id FROM runs") == [(recent,)])


def test_a_stateless_run_that_died_with_its_process_is_ended(tmp_path, provider, new_database):
    with Server(tmp_path, provider, **new_database()) as server:
        body = completion_of(provider.script(says("Half", 120)), stream=True)
        with server.http.stream("POST", "/v1/chat/completions", json=body):
            assert rows(server, "SELECT status FROM runs") == [("running",)]
            assert "chatloom_running_runs 0" in server.http.get("/metrics").text
            server.restart(signal.SIGKILL)

        wait_until(lambda: rows(server, "SELECT status FROM runs") == [("failed",)])
        assert exported(server, "run")[0]["error"]["code"] == "interrupted"
        assert server.user().say("Hello")["content"] == PLAIN_REPLY


def test_a_reply_with_no_message_is_shown_replayed_and_remembered(each_server, provider):
    mei = each_server.user()
    id = speak_first(mei, "Time to leave!")

    assert [(row["seq"], row["run_id"], row["status"]) for row in mei.log()] == [
        (1, id, "completed")
    ]
    result = each_server.get(f"/runs/{id}")
    assert (result["content"], result["message_id"]) == ("Time to leave!", None)
    assert text_of(each_server.events(id)) == "Time to leave!"
    assert each_server.get(f"/runs/{id}/trace")["status"] == "completed"
    assert mei.next_context(provider)[2] == {"role": "assistant", "content": "Time to leave!"}


@pytest.mark.parametrize("doomed", ["the reply", "the message before it"])
def test_a_reply_with_no_message_has_no_tie_to_its_neighbour(each_server, provider, doomed):
    mei, secret = each_server.user(), unique()
    ids = {"the message before it": mei.post("Hello")["id"], "the reply": speak_first(mei, secret)}
    assert [row["seq"] for row in mei.log()] == [1, 2]

    each_server.http.delete(f"/messages/{ids.pop(doomed)}").raise_for_status()

    assert [row["id"] for row in mei.log()] == list(ids.values())
    assert bool(each_server.places_holding(secret)) == (doomed != "the reply")
    mei.next_context(provider)
