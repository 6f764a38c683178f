"""Make the fixtures by running release 0.1.0: `python -m tests.upgrade.make_fixtures CHATLOOM`.

CHATLOOM is that release's command, installed with its `postgres` and `telegram` extras. Each
database gets an archive. It holds the data as a `kill -9` left it, a backup and two exports from
just before that, and `answers.json`: what the same release answered once it was started again.
"""

import hmac
import json
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import jwt
import psycopg

from tests.app.channels.fakes.telegram import Telegram
from tests.support.postgres import postgres_server, programs_folder
from tests.support.processes import wait_until
from tests.support.scripts import scripted_provider
from tests.upgrade import installation, story

YEAR_2200 = 7_258_118_400


def make(command, provider, url, archive):
    with tempfile.TemporaryDirectory() as temporary, closing(Telegram()) as telegram:
        home, kept = Path(temporary, "home"), Path(temporary, "kept")
        kept.mkdir()
        server = installation.server_for(
            home, provider, telegram, command=command, CHATLOOM_DATABASE_URL=url
        )
        code = home / installation.CODE.name
        code.write_text(code.read_text("utf-8").replace("from chatloom", "from agent"), "utf-8")
        with server:
            story.live(server, provider, telegram)
            token = lasting(server.post("/tokens", user_id="mei", room_ids=["family"])["token"])
            story.leave_runs_unfinished(server, provider)
            with checkpoints_locked(server, url):
                with suppress(httpx.ReadTimeout):
                    server.http.delete("/users/eve", timeout=2)
                run(server, "backup", kept / "backup")
                run(server, "export", kept / "everybody.jsonl")
                run(server, "export", "--user", "mei", kept / "mei.jsonl")
                server.stop(signal.SIGKILL)
                if url:  # With the lock still held, or the purge's statement would go through.
                    (kept / "dump.sql").write_text(dump_of(url), "utf-8")
            shutil.copytree(server.data, kept / "data", ignore=shutil.ignore_patterns("lock"))
            server.start()
            answers = json.dumps(ask(server, provider, token), ensure_ascii=False, indent=1)
        (kept / "answers.json").write_text(answers, "utf-8")
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(kept, ".", filter=ownerless)


def ownerless(item):
    return item.replace(uid=0, gid=0, uname="", gname="", deep=False)


def lasting(token):
    """The same token with a far expiry, since the server gives none that outlasts a year."""
    secret = hmac.digest(installation.KEY.encode(), b"user tokens", "sha256")
    return jwt.encode(jwt.decode(token, secret, ["HS256"]) | {"exp": YEAR_2200}, secret, "HS256")


@contextmanager
def checkpoints_locked(server, url):
    """So that a deletion's purge stays pending."""
    if url:
        with psycopg.connect(url) as connection:
            connection.execute("LOCK checkpoints IN EXCLUSIVE MODE")
            yield
    else:
        with closing(sqlite3.connect(server.data / "checkpoints.db")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


def run(server, *arguments):
    subprocess.run(
        [server.command, *arguments], cwd=server.folder, env=server.environment, check=True
    )


def dump_of(url):
    """As plain statements, which any client can run."""
    command = [programs_folder() / "pg_dump", "--inserts", "--no-owner", url]
    dump = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    return re.sub(r"(?m)^\\(un)?restrict .*$", "", dump)


def ask(server, provider, token):
    wait_until(lambda: server.get("/conversations/unfinished")["active_run_id"] is None)
    stored = installation.stored_answers(server)
    return {
        "stored": stored,
        "token": token,
        "seen_with_token": installation.seen_with_token(server, token),
        "redelivery_status": installation.redelivery_status(server),
        "agent_memory": installation.tell_agent(server, provider),
        "next_contexts": installation.next_contexts(server, provider, stored["conversations"]),
    }


if __name__ == "__main__":
    (old_command,) = sys.argv[1:]
    installation.FIXTURES.mkdir(exist_ok=True)
    with scripted_provider() as scripted, postgres_server() as postgres:
        for name, database_url in (("sqlite", None), ("postgres", postgres.new_database())):
            make(old_command, scripted, database_url, installation.FIXTURES / f"{name}.tar.xz")
