"""Time the migration of a made-up log that release 0.1.0 has stored."""

import argparse
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.bench.commands import positive
from tests.bench.commands.transfer import HEADING, made_up_records, measure, write_export
from tests.support.postgres import postgres_server, query
from tests.support.server import clean_environment

OUTCOME = {
    "profile": "default",
    "attempts": [["default", "scripted", None, 900]],
    "timings": [0, 300, 900],
    "context": [1, 0, 100],
    "usage": [100, 50, 150],
}


def in_version_1(record):
    return record | {"outcome": OUTCOME} if record.pop("run", None) else record


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench migrate", description=__doc__)
    parser.add_argument("old", type=Path, help="release 0.1.0's `chatloom` command")
    parser.add_argument("--messages", type=positive, default=1_000_000)
    parser.add_argument("--conversations", type=positive, default=10_000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args(arguments)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(postgres_server()).new_database() if options.postgres else None
        environment = clean_environment(CHATLOOM_DATA_DIR="data", CHATLOOM_DATABASE_URL=url)
        records = made_up_records(options.messages // 2, options.conversations)
        write_export(folder / "old", map(in_version_1, records), version=1)
        command = [options.old.absolute(), "import", "old"]
        subprocess.run(command, cwd=folder, env=environment, check=True)
        if url:
            query(url, "VACUUM ANALYZE")  # As autovacuum would, within minutes.

        before = megabytes(folder, url)
        write_export(folder / "empty", [])
        print(HEADING)
        measure("migrate", ["import", "empty"], folder, environment)  # As a server's start would.
        print(f"\nThe log grew from {before} MB to {megabytes(folder, url)} MB.")


def megabytes(folder, url):
    if url:
        return query(url, "SELECT pg_database_size(current_database())")[0][0] >> 20
    return (folder / "data/log.db").stat().st_size >> 20
