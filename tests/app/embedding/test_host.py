"""A Chatloom in a process that is not its own."""

import os
import subprocess
import sys
from functools import partial

import pytest

from chatloom import Chatloom, SetupError
from tests.app.channels.fakes.bot import running_bot
from tests.support.metrics import samples_in
from tests.support.processes import wait_until
from tests.support.scripts import PLAIN_REPLY, calls, says
from tests.support.server import Host, clean_environment

HOST = """
from fastapi import FastAPI
from chatloom import Chatloom

loom = Chatloom("chatloom.toml", identify=lambda request: None)
app = FastAPI(lifespan=loom.lifespan)
app.mount("/bot", loom.app)
"""
UNTOUCHED = """
import asyncio, gc, logging, os, resource, signal, sys
import prometheus_client

def state():
    return {
        "gc": (gc.get_threshold(), gc.get_freeze_count()),
        "switch": sys.getswitchinterval(),
        "handlers": logging.root.handlers[:],
        "levels": (logging.root.level, logging.getLogger("chatloom").level),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "files": resource.getrlimit(resource.RLIMIT_NOFILE),
        "environment": dict(os.environ),
        "metrics": [family.name for family in prometheus_client.REGISTRY.collect()],
        "httpx": sys.modules.get("httpx._main", "") is None,
    }

async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    before = state()
    from chatloom import Chatloom
    async with Chatloom() as loom:
        print((await loom.chat(user_id="mei", prompt="Hi"))["content"])
        assert state() == before, [name for name in before if before[name] != state()[name]]

asyncio.run(main())
"""
COUNTING = """
import asyncio, os, httpx, prometheus_client
from chatloom import Chatloom

prometheus_client.Counter("shop_orders", "The host's own.").inc()

async def main():
    looms = [Chatloom(environment={**os.environ, "CHATLOOM_DATA_DIR": name}) for name in "ab"]
    async with looms[0] as first, looms[1] as second:
        for loom in (first, second, first):
            await loom.chat(user_id="mei", prompt="Hi")
        for loom in looms:
            async with httpx.AsyncClient(transport=httpx.ASGITransport(loom.app)) as http:
                print((await http.get("http://localhost/metrics")).text, end="\\f")

asyncio.run(main())
"""


def run(script, folder, **variables):
    command, environment = [sys.executable, "-c", script], clean_environment(**variables)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_it_reads_dotenv_and_changes_nothing_in_the_process(tmp_path, provider):
    (tmp_path / ".env").write_text("LLM_MODEL=scripted\nBOT_KEY=sk-1\nCHATLOOM_DATA_DIR=data")
    config = f'[providers.default]\nbase_url = "{provider.base_url}"\napi_key_env = "BOT_KEY"'
    (tmp_path / "chatloom.toml").write_text(config)

    assert run(UNTOUCHED, tmp_path) == f"{PLAIN_REPLY}\n"
    assert (tmp_path / "data/log.db").exists()


async def test_with_an_environment_it_ignores_the_hosts_variables(new_loom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("A line for another parser")
    hosts = {"LLM_MODEL": "the-hosts", "CHATLOOM_SHOP": "1", "BOT_KEY": "sk-1"}
    monkeypatch.setattr(os, "environ", clean_environment(**hosts))

    async with new_loom() as loom:
        assert loom.model.startswith("scripted at ")
    with pytest.raises(SetupError, match="BOT_KEY is not set"):
        new_loom(config='[providers.a]\nbase_url = "http://localhost"\napi_key_env = "BOT_KEY"')
    with pytest.raises(SetupError, match=r"\.env: line 1"):
        Chatloom()


def test_two_count_apart_in_a_host_whose_prometheus_is_in_multiprocess_mode(tmp_path, provider):
    variables = {"LLM_BASE_URL": provider.base_url, "LLM_MODEL": "scripted"}

    output = run(COUNTING, tmp_path, PROMETHEUS_MULTIPROC_DIR=str(tmp_path), **variables)

    first, second, _ = map(samples_in, output.split("\f"))
    assert (first["runs_total  completed"], second["runs_total  completed"]) == (2, 1)
    assert "shop_orders" not in output


def test_its_app_runs_alone_under_uvicorn_and_drains(tmp_path, provider):
    (tmp_path / "bot.py").write_text("from chatloom import Chatloom\nloom = Chatloom()")
    with Host(tmp_path, provider, 'drain_time = "2s"', app="bot:loom.app", mount="") as host:
        scripts = [says("Nearly ", 1, "done."), says("Half", 120)]
        runs = [host.user().begin(provider.script(script), until="token") for script in scripts]

        assert "Traceback" not in host.stop()
        host.start()
        results = [host.get(f"/runs/{id}") for id in runs]
        assert [(result["status"], result["content"]) for result in results] == [
            ("completed", "Nearly done."),
            ("failed", "Half"),
        ]


def test_channels_answer_under_a_mount_and_a_login_and_are_drained(tmp_path, provider):
    (tmp_path / "host.py").write_text(HOST)
    host, variables = partial(Host, app="host:app"), {"CHATLOOM_API_KEY": "key"}
    with running_bot(tmp_path, provider, variables, make_server=host) as platforms:
        for platform in platforms.values():
            chat = platform.private()
            chat.say(provider.script(calls("draw", colour="red"), says("Here")))
            text, drawn = chat.wait_for(2)
            assert text.text == "Here" and drawn.pictures

        chats = [platforms[name].private() for name in ("wechat", "telegram")]
        scripts = [provider.script(says("Nearly ", pause, "done.")) for pause in (2, 4)]
        for chat, script in zip(chats, scripts, strict=True):
            chat.say(script)
        wait_until(lambda: all(map(provider.requests, scripts)))
        server = platforms["wechat"].server
        assert "Traceback" not in server.stop()
        assert [chat.wait_for(1)[0].text for chat in chats] == ["Nearly done."] * 2
        server.start()
