"""Short turns a second at saturation, and what each costs the server and its database.

Each turn is in a new conversation, with a new user. The client and the provider share the cores.
"""

import argparse
import time
from contextlib import ExitStack

import psutil
import uvloop

from tests.bench.commands import positive, progress
from tests.bench.commands.soak import AT_ONCE, REPLY, take_turns
from tests.bench.load import require
from tests.bench.meters import cpu_seconds, disk_bytes, hardware
from tests.bench.page import markdown, number
from tests.bench.servers import SERVERS, started
from tests.bench.workloads import SETTLE_SECONDS
from tests.support.postgres import postgres_server, query
from tests.support.processes import wait_until

WARM_UP = 200
SETUPS = {"SQLite": None, "Postgres, one process": 1, "Postgres, two processes": 2}
# Each is a total so far, and is reported for a turn.
COSTS = {
    "server": "Server's CPU ms",
    "postgres": "Postgres's CPU ms",
    "load": "Client's and provider's CPU ms",
    "commits": "Commits that write",
    "wal": "WAL KB",
    "growth": "Growth KB",
}
TOTALS = """
    SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
        (pg_current_wal_insert_lsn() - '0/0')::bigint, pg_database_size(current_database())
"""
STORED = "SELECT count(*) FROM runs WHERE status = 'completed'"


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench postgres", description=__doc__)
    parser.add_argument("--turns", type=positive, default=3000, help="(default: %(default)s)")
    options = parser.parse_args(arguments)
    rows = [[name, *measure(workers, options.turns)] for name, workers in SETUPS.items()]
    print(markdown(["Database", "Turns a second", *COSTS.values()], rows))
    print(
        f"\nCosts are for one turn, over {options.turns:,} turns of {REPLY.tokens} tokens in new "
        f"conversations, {AT_ONCE} at once, on {hardware()}."
    )


def measure(workers, turns):
    with ExitStack() as stack:
        postgres = stack.enter_context(postgres_server()) if workers else None
        url = postgres and postgres.new_database()
        variables = {"CHATLOOM_DATABASE_URL": url} if url else {}
        server = started(SERVERS["chatloom"], "--workers", str(workers or 1), **variables)
        target = stack.enter_context(server)
        wait_until(lambda: "listening" in target.child.output())  # Said once every worker does.
        uvloop.run(take_turns(target, WARM_UP))

        before, started_at = totals(target, postgres, url), time.monotonic()
        uvloop.run(take_turns(target, turns))
        seconds = time.monotonic() - started_at - SETTLE_SECONDS
        after = totals(target, postgres, url)
        if url:
            require(query(url, STORED), [(WARM_UP + turns,)], "stored replies")
    costs = [
        number((after[name] - before[name]) / turns) if name in after else "" for name in COSTS
    ]
    progress(f"{turns / seconds:.0f} turns a second")
    return [number(turns / seconds), *costs]


def totals(target, postgres, url):
    found = {
        "server": cpu_seconds(target.process) * 1000,
        "load": (time.process_time() + cpu_seconds(target.provider)) * 1000,
    }
    if not postgres:
        return found | {"growth": disk_bytes(target.data) / 1024}
    # Only a transaction that writes takes an id, and only such a one waits for the disk.
    ((commits, wal, size),) = query(url, TOTALS)
    cpu = cpu_seconds(psutil.Process(postgres.pid)) * 1000
    return found | {"postgres": cpu, "commits": commits, "wal": wal / 1024, "growth": size / 1024}
