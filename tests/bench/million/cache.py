"""Big logs, built once and kept in the temp folder. A run works on a copy."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import orjson

from chatloom.db import schema, search
from tests.bench import logs, prose
from tests.bench.commands import progress
from tests.bench.commands.transfer import write_export
from tests.bench.load import BenchFailure
from tests.support.postgres import OWNER, postgres_server, query
from tests.support.server import CHATLOOM, clean_environment

CACHE = Path(tempfile.gettempdir(), f"chatloom-bench-{os.getuid()}")
DATABASE = "postgres"


def fingerprint(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def cached(name, version, build):
    """`build` fills a folder. Other versions of it are deleted."""
    CACHE.mkdir(mode=0o700, exist_ok=True)
    if not (folder := CACHE / f"{name}.{version}").exists():
        for stale in CACHE.glob(f"{name}.*"):
            shutil.rmtree(stale)
        progress(f"Building {folder}")
        (unfinished := CACHE / f"{name}.unfinished").mkdir()
        build(unfinished)
        unfinished.rename(folder)
    return folder


def text_version():
    return fingerprint(*(Path(module.__file__).read_text("utf-8") for module in (logs, prose)))


def format_version():
    sample = search.Entry(1, 1, 1, "明天去北京开会, don’t use C++ 哈哈哈哈").values()["terms"]
    migrations = [file.read_text("utf-8") for file in sorted(schema.MIGRATIONS.rglob("*.py"))]
    return fingerprint(text_version(), migrations, sorted(sample.split()))


def messages_of(make, count):
    def build(folder):
        (folder / "messages.json").write_bytes(orjson.dumps(list(map(tuple, make(count)))))

    folder = cached(f"{make.__name__}-{count}-text", text_version(), build)
    return list(map(logs.Message._make, orjson.loads((folder / "messages.json").read_bytes())))


def import_log(messages, data, database_url=None):
    environment = clean_environment(CHATLOOM_DATA_DIR=str(data), CHATLOOM_DATABASE_URL=database_url)
    with tempfile.TemporaryDirectory() as folder:
        write_export(Path(folder, "log"), logs.records(messages))
        command = [CHATLOOM, "import", "log"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise BenchFailure(f"the import failed: {done.stderr[-1000:]}")


@contextmanager
def sqlite_log(name, messages):
    """Gives the variables of a server with this log, and no Postgres."""
    built = cached(f"{name}-sqlite", format_version(), lambda data: import_log(messages, data))
    with tempfile.TemporaryDirectory() as data:
        shutil.copytree(built, data, dirs_exist_ok=True)
        os.sync()  # Or the first commit would wait for the whole copy to reach the disk.
        yield {"CHATLOOM_DATA_DIR": data}, None


@contextmanager
def postgres_log(name, messages):
    def build(folder):
        with postgres_server() as server, tempfile.TemporaryDirectory() as data:
            import_log(messages, data, server.url(DATABASE))
            query(server.url(DATABASE), "VACUUM ANALYZE")  # As autovacuum would, within minutes.
            with stopped(server):
                shutil.copytree(server.folder, folder, dirs_exist_ok=True)

    built = cached(f"{name}-postgres", format_version(), build)
    with postgres_server() as server:
        with stopped(server):
            shutil.rmtree(server.folder)
            shutil.copytree(built, server.folder)
            for path in (server.folder, *server.folder.rglob("*")) if OWNER else ():
                shutil.chown(path, OWNER)
            os.sync()
        yield {"CHATLOOM_DATABASE_URL": server.url(DATABASE)}, server


@contextmanager
def stopped(server):
    server.stop()
    yield
    server.start()
