"""Several processes on one Postgres keep every rule that one keeps."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import psycopg
import pytest

from tests.support.bucket import seaweed_bucket
from tests.support.pictures import as_base64, picture
from tests.support.postgres import postgres_server, query
from tests.support.processes import wait_until
from tests.support.scripts import PLAIN_REPLY, chunk, says, unique
from tests.support.server import Server, text_of


@contextmanager
def started_together(folder, provider, url, count=2, config="", **variables):
    servers = [
        Server(folder / str(n), provider, config, CHATLOOM_DATABASE_URL=url, **variables)
        for n in range(count)
    ]
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        yield list(pool.map(stack.enter_context, servers))


@pytest.fixture(scope="module")
def pair(tmp_path_factory, provider, postgres):
    folder, config = tmp_path_factory.mktemp("pair"), "[limits]\nroom_runs_per_day = 5"
    with started_together(folder, provider, postgres.new_database(), config=config) as servers:
        yield servers
        assert not any("Traceback" in server.stop() for server in servers)


def on_each(servers, **fields):
    """One user, as each process meets them."""
    user = servers[0].user(**fields)
    return [replace(user, server=server) for server in servers]


def test_runs_take_turns_across_processes(pair, provider):
    mei, mark = on_each(pair), unique()
    prompts = [f"{mark} {n} [[tokens=8 pace=20]]" for n in range(6)]
    last = [mei[n % 2].begin(prompt) for n, prompt in enumerate(prompts)][-1]
    pair[0].events(last)

    log = [text for prompt in prompts for text in (prompt, PLAIN_REPLY)]
    sent = [[m["content"] for m in request["messages"][1:]] for request in provider.requests(mark)]
    assert sent == [log[: 2 * n + 1] for n in range(6)]


def test_a_live_run_is_resumed_and_cancelled_from_another_process(pair, provider):
    here, there = on_each(pair)
    long = "长" * 9000
    script = provider.script(says("a", chunk(reasoning_content="hm"), long, 1, "b", 120))
    with here.streaming(script) as events:
        seen = [next(events), next(events)]
    run_id = seen[0].data["run_id"]

    with there.server.following(run_id, after=seen[-1].id) as events:
        while not text_of(seen).endswith("b"):
            seen.append(next(events))
        assert there.server.get(f"/runs/{run_id}")["content"] == f"a{long}b"
        result = there.server.post(f"/runs/{run_id}/cancel")
        seen += events

    assert (text_of(seen), text_of(seen, "reasoning")) == (f"a{long}b", "hm")
    assert seen[-1].data == result and result["status"] == "cancelled"
    wait_until(lambda: provider.open_requests(script) == 0, seconds=5)
    there.next_context(provider)


def test_no_token_goes_through_postgres_unless_another_process_reads_it(pair):
    url = pair[0].environment["CHATLOOM_DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as listener:
        for (process_id,) in query(url, "SELECT name FROM leases"):
            listener.execute(f'LISTEN "chatloom_{process_id}"')
        mei = pair[0].user()
        mei.stream("[[tokens=20 pace=5]]")
        assert list(listener.notifies(timeout=0.2)) == []

        pair[1].events(mei.begin("[[tokens=50 pace=20]]"))
        assert "river" in "".join(notice.payload for notice in listener.notifies(timeout=0.2))


def test_no_connection_is_held_for_each_run(pair, provider):
    users, endless = [pair[0].user() for _ in range(40)], provider.script(says("Half", 120))
    runs = [user.begin(endless, until="token") for user in users]

    url = pair[0].environment["CHATLOOM_DATABASE_URL"]
    ((connections,),) = query(
        url, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    )
    assert connections <= 2 * 10 + 1
    assert {pair[1].post(f"/runs/{id}/cancel")["status"] for id in runs} == {"cancelled"}


def test_redeliveries_and_quotas_hold_across_processes(pair, provider):
    mei, room, prompt = on_each(pair) * 3, unique(), f"{unique()} [[tokens=8 pace=50]]"
    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(lambda user: user.say(prompt, client_message_id="1"), mei))
        members = [server.user(room_id=room) for server in pair * 5]
        statuses = list(pool.map(lambda user: user.send("Hi").status_code, members))

    assert all(result == results[0] for result in results)
    assert len(provider.requests(prompt)) == 1
    assert sorted(statuses) == [200] * 5 + [429] * 5


def test_a_deletion_ends_a_run_in_another_process(pair, provider):
    (here, there), secret = on_each(pair), unique()
    here.say(secret)
    with here.streaming(provider.script(says("Half", 120))) as events:
        next(events), next(events)
        assert there.server.http.delete(f"/users/{here.id}").status_code == 204
        assert list(events)[-1].data["status"] == "cancelled"

    assert there.server.places_holding(secret) == []
    assert secret not in str(here.next_context(provider))


def test_a_deletion_stops_a_summary_in_another_process(pair, provider):
    (here, there), script = on_each(pair), provider.script(says(120))
    first = here.post(script)
    for _ in range(5):
        here.post("长" * 1500)
    here.say("Hello [[tokens=8]]")
    here.say("Hello [[tokens=8]]")
    wait_until(lambda: provider.open_requests(script))

    there.server.http.delete(f"/messages/{first['id']}").raise_for_status()

    wait_until(lambda: not provider.open_requests(script), seconds=5)


def test_a_dead_or_stalled_process_loses_its_runs_and_overwrites_nothing(
    tmp_path, provider, postgres
):
    with started_together(tmp_path, provider, postgres.new_database(), count=3) as servers:
        dead, stalled, alive = servers
        orphan, late, steady = on_each([dead, alive]), on_each([stalled, alive]), alive.user()
        steady_run = steady.begin(provider.script(says("Half", 150)), until="token")
        orphan_run = orphan[0].begin(provider.script(says("Half", 120)), until="token")
        with late[0].streaming(provider.script(says("Too ", 3, "late."))) as events:
            next(events), next(events)
            stalled.process.send_signal(signal.SIGSTOP)
            dead.restart(signal.SIGKILL)

            assert alive.events(orphan_run)[-1].data["error"]["code"] == "interrupted"
            orphan[1].next_context(provider)
            successor = late[1].next_context(provider)
            stalled.process.send_signal(signal.SIGCONT)
            assert list(events)[-1].data["error"]["code"] == "interrupted"

        assert late[0].next_context(provider)[: len(successor)] == successor
        assert [message["status"] for message in late[1].log()[1::2]] == [
            "failed",
            *["completed"] * 2,
        ]
        assert dead.get(f"/runs/{steady_run}")["status"] == "running"


def test_a_restart_of_postgres_is_survived(tmp_path, provider):
    with postgres_server() as own, started_together(tmp_path, provider, own.new_database()) as pair:
        here, there = on_each(pair)
        here.say("Before")
        run_id = here.begin(provider.script(says("During ", 1, "the restart.")), until="token")
        long_run = pair[1].user().begin(provider.script(says("Half", 120)), until="token")
        own.stop("immediate")
        wait_until(lambda: provider.open_requests("Before") == 0)
        own.start()

        assert pair[1].events(run_id)[-1].data["status"] == "completed"
        assert there.next_context(provider)[4]["content"] == "During the restart."
        assert pair[0].post(f"/runs/{long_run}/cancel")["content"] == "Half"


def test_pictures_in_a_bucket_are_seen_and_deleted_by_every_process(tmp_path, provider, postgres):
    (tmp_path / "bucket").mkdir()
    with seaweed_bucket(tmp_path / "bucket") as bucket:
        variables = {**bucket.env, "CHATLOOM_IMAGES_URL": bucket.url}
        with started_together(tmp_path, provider, postgres.new_database(), **variables) as pair:
            here, there = on_each(pair)
            (key,) = here.say("Look", images=[as_base64(picture())])["db_image_keys"]

            assert "data:image/" in str(there.next_context(provider))
            assert there.server.http.get(f"/images/{key}").status_code == 200
            assert not any(list(server.data.rglob(key)) for server in pair)
            there.server.http.delete(f"/users/{here.id}").raise_for_status()
            assert here.server.http.get(f"/images/{key}").status_code == 404
