"""Backups, `chatloom check`, metrics and logs."""

import json
import os
import re
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from zoneinfo import ZoneInfo

import pytest

from chatloom.agent.attachments import FolderStore
from chatloom.agent.errors import ChatloomError, SetupError
from chatloom.app.commands.check import check, try_pictures
from chatloom.app.settings.schema import Settings
from chatloom.services.requests.times import Clock
from chatloom.services.storage.database import open_log, open_pictures
from chatloom.services.transfer.backup import Backup
from tests.support.bucket import seaweed_bucket
from tests.support.commands import chatloom
from tests.support.metrics import samples_in
from tests.support.pictures import as_base64, picture
from tests.support.processes import free_port, wait_until
from tests.support.scripts import DONE, PLAIN_REPLY, chunk, refuses, says, unique
from tests.support.server import Server, User, error_of

KEY = "the-service-key-0123456789"
PROVIDER_KEY = "sk-provider-0123456789"
PROMPT = "chatloom.app.commands.check.PROMPT"
CONFIG = """
[profiles.backed-up]
fallbacks = [{ provider = "default", model = "second-choice" }]

[agents]
groups = ["notes.py:Notes"]
"""
AGENTS = '''
from pydantic import BaseModel
from chatloom import BaseAgentGroup, agent_def

class Note(BaseModel):
    text: str

class Notes(BaseAgentGroup):
    @agent_def(ttl=3600)
    async def note(self, payload: Note, tools=None) -> Note:
        """Take a note."""
'''


def server_in(folder, provider, **variables):
    folder.mkdir(exist_ok=True)
    (folder / "notes.py").write_text(AGENTS)
    keys = {"CHATLOOM_API_KEY": KEY, "LLM_API_KEY": PROVIDER_KEY}
    return Server(folder, provider, CONFIG, **keys | variables)


@pytest.fixture(scope="module")
def served(provider, tmp_path_factory):
    with server_in(tmp_path_factory.mktemp("operations"), provider) as server:
        yield server


def take_note(server, provider, text):
    payload = {"text": text + provider.script(says('{"text": "Noted"}'))}
    assert server.post("/agents/note/run", payload=payload, session_id="one")["ok"]


@contextmanager
def chatting(user):
    """Yields the ids of the runs that have ended so far. Each message has a new picture."""
    ended, is_over = [], threading.Event()

    def chat():
        for number in count():
            image = as_base64(picture((number % 256, number // 256, 0)))
            ended.append(user.say(f"Message {number}", images=[image])["run_id"])
            if is_over.wait(0.02):
                return

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(chat)
        try:
            wait_until(lambda: len(ended) > 3 or load.done())
            yield ended
        finally:
            is_over.set()
        load.result()


def test_a_backup_taken_under_load_restores_and_chats_on(provider, new_database, tmp_path):
    backup, first, second = tmp_path / "backup", unique(), unique()
    with server_in(tmp_path / "live", provider, **new_database()) as live:
        take_note(live, provider, first)
        with chatting(user := live.user()) as ended:
            acknowledged = list(ended)
            taken = chatloom(live, "backup", backup)
            assert len(ended) > len(acknowledged)
        assert taken.returncode == 0, taken.stderr
    for path in [backup, *backup.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path

    restored = server_in(tmp_path / "restored", provider, **new_database())
    if on_sqlite := "CHATLOOM_DATABASE_URL" not in restored.environment:
        assert b"Message 0" not in (backup / "checkpoints.db").read_bytes()
        backup.rename(restored.data)
    else:
        assert chatloom(restored, "import", backup / "export.jsonl").returncode == 0
    with restored:
        user = User(restored, user.fields)
        log = user.log()
        assert [message["id"] for message in log[1::2]] == ended[: len(log) // 2]
        assert len(log) >= 2 * len(acknowledged)
        for question in log[::2]:
            restored.http.get(question["images"][0]["url"]).raise_for_status()
        assert log[-2]["content"] in str(user.next_context(provider))
        take_note(restored, provider, second)
        assert (first in str(provider.requests(second))) == on_sqlite


def backup_of(server, destination, on_get):
    """In this process, with something happening whenever a picture is about to be copied."""

    class Watched(FolderStore):
        def get(self, key):
            on_get()
            return super().get(key)

    url = server.environment.get("CHATLOOM_DATABASE_URL")
    with open_log(server.data, url, read_only=True) as database:
        return Backup(
            database=database,
            store=Watched(server.data / "images"),
            is_postgres=url is not None,
            data_dir=server.data,
            clock=Clock(ZoneInfo("UTC")),
        ).take(destination)


def test_a_deletion_during_a_backup_leaves_no_message_without_its_picture(each_server, tmp_path):
    mark = unique()
    image = as_base64(picture(f"#{mark[:6]}"))
    doomed = each_server.user().post(mark, images=[image])

    lost = backup_of(
        each_server, tmp_path / "b", lambda: each_server.http.delete(f"/messages/{doomed['id']}")
    )
    assert doomed["images"][0]["key"] not in lost
    files = [file for file in (tmp_path / "b").rglob("*") if file.is_file()]
    assert files and not any(mark.encode() in file.read_bytes() for file in files)


def test_a_backup_holds_nothing_from_after_it_began(each_server, tmp_path):
    user, late = each_server.user(), unique()
    early = user.post(unique(), images=[as_base64(picture())])["content"]
    backup_of(each_server, tmp_path / "b", lambda: each_server.user(user_id=late).say("Hello"))
    copied = b"".join(file.read_bytes() for file in (tmp_path / "b").glob("*.*"))
    assert early.encode() in copied and late.encode() not in copied


def test_a_backup_overwrites_nothing_and_leaves_nothing_when_it_fails(served, tmp_path):
    def fail():
        raise ChatloomError("storage_error", "The disk has gone")

    served.user().post("Look", images=[as_base64(picture())])
    with pytest.raises(ChatloomError, match="The disk has gone"):
        backup_of(served, tmp_path / "new", fail)
    with pytest.raises(SetupError, match="never overwritten"):
        backup_of(served, tmp_path, fail)
    with pytest.raises(SetupError, match="inside the data folder"):
        backup_of(served, served.data / "copy", fail)
    assert list(tmp_path.iterdir()) == []


def test_check_passes_beside_a_running_server_and_changes_nothing(served, provider):
    served.user().say("Hello")
    before = chatloom(served, "export").stdout.splitlines()[1:]
    checked = chatloom(served, "check")
    assert checked.returncode == 0, checked
    parts = re.findall(r"^ok +([^:]+):", checked.stdout.decode(), re.MULTILINE)
    assert parts == ["settings", "database", "pictures", "provider default", "provider default"]
    assert {request["model"] for request in provider.requests("Say OK")} >= {"second-choice"}
    assert chatloom(served, "export").stdout.splitlines()[1:] == before


@pytest.fixture
def checking(provider, tmp_path, monkeypatch, capsys):
    """Runs the check in this process. Returns whether it passed, and its lines."""
    monkeypatch.chdir(tmp_path)

    def run(config="", **variables):
        server = Server(tmp_path, provider, config, **variables)
        server.http.close()
        monkeypatch.setattr(os, "environ", server.environment)
        return check(None), capsys.readouterr().out.splitlines()

    return run


def test_check_passes_before_the_first_start_and_makes_no_data(checking, new_database, tmp_path):
    passed, lines = checking(**new_database())
    assert passed and "empty until the first start" in lines[1]
    assert not (tmp_path / "data").exists()


def test_check_names_each_failure_and_no_secret(checking, provider, monkeypatch):
    monkeypatch.setattr(PROMPT, provider.script(refuses(400, f"Bad key {PROVIDER_KEY}")))
    passed, lines = checking(
        '[profiles.default]\ntext_template = "{{ reply"\n',
        CHATLOOM_DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/chat",
        LLM_API_KEY=PROVIDER_KEY,
    )
    assert not passed
    assert [line.split()[0] for line in lines] == ["FAILED", "FAILED", "ok", "FAILED"]
    assert "profiles.default" in lines[0] and "Bad key" in lines[3]
    assert PROVIDER_KEY not in str(lines) and "hunter2" not in str(lines)


def test_check_fails_a_channel_that_would_stop_the_server(checking):
    channel = f'[channels.wechat]\nsecret = "{"s" * 16}"\naliases = ["Mum"]\n'
    assert checking(channel)[0]
    passed, lines = checking(channel + 'profile = "nobody"')
    assert not passed and "channels.wechat.profile" in lines[0]


def test_check_passes_a_model_that_is_still_thinking(checking, provider, monkeypatch):
    thinking = {"stream": [chunk(reasoning_content="Hm"), chunk("length"), DONE]}
    monkeypatch.setattr(PROMPT, provider.script(thinking))
    assert checking()[0]


def test_check_tries_the_bucket_and_leaves_nothing_in_it(tmp_path, monkeypatch):
    with seaweed_bucket(tmp_path) as bucket:
        bucket.use(monkeypatch)
        settings = Settings(images_url=bucket.url)
        assert "stores, returns and deletes" in try_pictures(settings)
        assert list(open_pictures(tmp_path, bucket.url).keys()) == []
        bucket.use(monkeypatch, AWS_SECRET_ACCESS_KEY="wrong")
        with pytest.raises(ChatloomError, match="Could not store"):
            try_pictures(settings)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('host = "0.0.0.0"', "Set CHATLOOM_API_KEY"),
        ('[profiles.default]\ntools = ["absent.py:tool"]', "absent.py"),
        ("prot = 1", "did you mean port"),
    ],
)
def test_check_fails_on_settings_that_would_stop_a_server(checking, config, cause):
    passed, lines = checking(config)
    assert not passed and lines[0].startswith("FAILED") and cause in lines[0]


def test_a_failed_check_exits_with_1(served):
    assert chatloom(served, "check", CHATLOOM_PORT="none").returncode == 1


def test_help_loads_no_heavy_library():
    code = "import sys, chatloom.app.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "sqlalchemy", "fastapi", "langchain_core"} & set(loaded)


def scrape(server):
    return samples_in(server.http.get("/metrics").raise_for_status().text)


def test_metrics_count_runs_tokens_and_the_queue(served, provider):
    before, user = scrape(served), served.user()
    user.say("[[tokens=5]]")
    user.say(provider.script(says(1.1, "Slow")))
    user.send(provider.script(refuses(401, "No")))
    user.begin(provider.script(says("Stuck", 60)), until="token")
    user.begin("One behind")
    user.begin("Two behind")
    assert [scrape(served)[name] for name in ("queue_depth", "running_runs")] == [2, 1]
    served.post(f"/conversations/{user.conversation_id}/cancel")

    grown = {name: value - before[name] for name, value in scrape(served).items()}
    counted = {name: n for name, n in grown.items() if n and not name.startswith("first_token")}
    assert counted == {
        "runs_total  completed": 2,
        "runs_total  cancelled": 3,
        "runs_total provider_auth failed": 1,
        "tokens_total prompt": 10,
        "tokens_total completion": 5,
    }
    assert grown["first_token_seconds_count"] == grown["first_token_seconds_bucket +Inf"] == 3
    assert grown["first_token_seconds_bucket 1.0"] < 3 and grown["first_token_seconds_sum"] >= 1.1


def test_metrics_are_for_the_service_alone(served):
    token = served.post("/tokens", user_id=unique())["token"]
    with served.client(token) as user, served.client() as stranger:
        assert error_of(user.get("/metrics")) == (403, "forbidden")
        assert error_of(stranger.get("/metrics")) == (401, "unauthorized")


def test_logs_carry_the_run_id_and_no_prompt_reply_or_secret(served, provider):
    user, prompt, reply = served.user(), unique(), unique()
    token = served.post("/tokens", user_id=user.id)["token"]
    echo = refuses(400, f"Bad input {prompt} with {PROVIDER_KEY}")
    scripts = [
        [says(reply)],
        [echo],
        [refuses(500, f"{prompt} {PROVIDER_KEY}")],
        [{"stream": [chunk(content=reply)], "drop": True}],
        [{"stream": [f"data: {json.dumps({'choices': reply})}\n\n"]}],
    ]
    results = [
        user.send(prompt + provider.script(*script), profile=profile).json()
        for script in scripts
        for profile in ("default", "backed-up")
    ]
    assert [result["success"] for result in results] == [True] * 2 + [False] * 8
    with served.client(token) as own:
        own.get("/messages/search", params={"q": prompt}).raise_for_status()
        assert own.post("/chat", json={"prompt": [prompt]}).status_code == 422
    last = user.say("[[tokens=8]]")
    assert last["content"] == PLAIN_REPLY

    wait_until(lambda: last["run_id"] in served.process.output())
    output = served.process.output()
    for result in results:
        assert f"run={result['run_id']} {result['status']}" in output
    assert not [text for text in (prompt, reply, KEY, PROVIDER_KEY, token) if text in output]
