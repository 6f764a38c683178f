"""`chatloom serve --workers`."""

import os
import signal

import psutil
import pytest

from tests.support.commands import chatloom
from tests.support.metrics import samples_in
from tests.support.processes import listening, wait_until
from tests.support.scripts import says, unique
from tests.support.server import Server

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOOL_CONFIG = '[profiles.default]\ntools = ["tools.py:wave"]'
TOOL = "def wave() -> str:\n    return 'Hello'"


@pytest.fixture
def two_workers(tmp_path, provider, postgres):
    def two_workers(config="", provider=provider, **variables):
        (tmp_path / "tools.py").write_text(TOOL)
        variables |= {"CHATLOOM_DATABASE_URL": postgres.new_database(), "CHATLOOM_WORKERS": "2"}
        return Server(tmp_path, provider, config, **variables)

    return two_workers


def ready_workers(server):
    wait_until(lambda: "is listening" in server.process.output(), 120)
    return server.workers()


def ask(server, method, path, **options):
    """On a new connection, which any worker may take."""
    with server.client() as client:
        return client.request(method, path, **options).raise_for_status()


def completed_runs(server):
    return samples_in(ask(server, "GET", "/metrics").text)["runs_total  completed"]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_they_share_a_port_are_replaced_and_stop_together(two_workers, provider):
    with two_workers('drain_time = "2s"') as server:
        first, second = ready_workers(server)

        first.kill()

        wait_until(lambda: set(server.workers()) - {first, second})
        server.user().next_context(provider)
        workers = server.workers()
        with server.user().streaming(provider.script(says("Half", 120))) as events:
            next(events), next(events)
            server.process.terminate()
            end = list(events)[-1].data
        assert (end["content"], end["error"]["code"]) == ("Half", "interrupted")
        assert server.process.wait(60) == 0
        assert not listening(server.port) and all(map(has_ended, workers))
        output = server.stop()
        assert output.count("is listening") == 1 and "Traceback" not in output


def test_any_reports_the_runs_of_all_even_of_a_dead_one(two_workers):
    with two_workers() as server:
        workers = ready_workers(server)
        assert len(workers) == 2
        for done, other in enumerate(workers, 1):
            other.suspend()  # So that the remaining one must answer.
            ask(server, "POST", "/chat", json={"user_id": unique(), "prompt": "Hi"})
            assert completed_runs(server) == done
            other.resume()

        for worker in workers:
            worker.kill()
        wait_until(lambda: all(map(has_ended, workers)))
        assert completed_runs(server) == 2


def test_they_share_one_embedded_model_and_one_passing_key(two_workers):
    with two_workers(
        "[profiles.default]\nmax_tokens = 4", None, CHATLOOM_EMBEDDED_MODEL=SMALL_MODEL
    ) as server:
        workers = ready_workers(server)
        token = ask(server, "POST", "/tokens", json={"user_id": "mei"}).json()["token"]
        for other in workers:
            other.suspend()
            headers = {"Authorization": f"Bearer {token}"}
            assert ask(server, "POST", "/chat", json={"prompt": "Hi"}, headers=headers).json()[
                "content"
            ]
            other.resume()

        family = psutil.Process(server.process.pid).children(recursive=True)
        (model,) = [child for child in family if "embedded.child" in " ".join(child.cmdline())]
        assert "SmolLM2" in server.stop() and has_ended(model)


def test_a_wrong_setting_gets_one_line_from_all_of_them(two_workers):
    server = two_workers(TOOL_CONFIG.replace("wave", "absent"))
    server.http.close()

    result = chatloom(server, "serve", "--port", "0")

    assert (result.returncode, result.stdout) == (1, b"")
    assert result.stderr == b"chatloom: profiles.default.tools: tools.py has no absent\n"


def test_a_replacement_that_cannot_start_is_tried_again_while_the_rest_serve(two_workers, provider):
    with two_workers(TOOL_CONFIG) as server:
        first, second = ready_workers(server)
        (server.folder / "tools.py").unlink()
        (server.folder / "chatloom.toml").write_text("A replacement has the settings of the start.")

        first.kill()

        wait_until(lambda: "there is no file" in server.process.output(), 60)
        server.user().next_context(provider)
        (server.folder / "tools.py").write_text(TOOL)
        second.kill()
        wait_until(lambda: has_ended(second))
        ask(server, "POST", "/chat", json={"user_id": unique(), "prompt": "Hi"})
        assert "Traceback" not in server.stop()


def test_they_end_when_their_parent_is_killed(two_workers):
    with two_workers() as server:
        workers = ready_workers(server)

        server.process.kill()

        wait_until(lambda: all(map(has_ended, workers)))
        assert not listening(server.port)


def test_a_second_ctrl_c_ends_their_runs_at_once(two_workers, provider):
    with two_workers('drain_time = "10m"') as server:
        ready_workers(server)
        with server.user().streaming(provider.script(says("Half", 1, " more", 600))) as events:
            next(events), next(events)
            os.killpg(server.process.pid, signal.SIGINT)
            assert next(events).data["text"] == " more"
            os.killpg(server.process.pid, signal.SIGINT)
            assert list(events)[-1].data["error"]["code"] == "interrupted"

        assert server.process.wait(30) == 0 and "Traceback" not in server.stop()
