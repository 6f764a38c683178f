"""Time `chatloom import`, `export` and `backup` on a made-up log."""

import argparse
import os
import random
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import orjson

from tests.bench.commands import positive
from tests.bench.load import BenchFailure
from tests.support.postgres import postgres_server
from tests.support.server import CHATLOOM, clean_environment

START = 1_700_000_000_000
HEADING = "| Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|"
RUN = {
    "cause": "message",
    "profile": "default",
    "finish_reason": "stop",
    "prompt_tokens": 100,
    "completion_tokens": 50,
    "total_tokens": 150,
    "queued_ms": 0,
    "first_token_ms": 300,
    "total_ms": 900,
    "attempts": [{"provider": "default", "model": "scripted", "duration_ms": 900}],
}


def made_up_records(turns, conversations):
    """A turn a second, each in a private conversation picked at random, in both languages."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=6)) for _ in range(5000)]
    words += [chr(0x4E00 + chance.randrange(3000)) + chr(0x4E00 + n % 3000) for n in range(5000)]
    for n in range(conversations):
        yield {"type": "user", "id": f"u{n}", "created_at": START}
        yield {"type": "conversation", "id": f"c{n}", "user_id": f"u{n}", "updated_at": START}
    last_seqs = [0] * conversations
    for turn in range(turns):
        n, at = chance.randrange(conversations), START + turn * 1000
        last_seqs[n] += 2
        run_id, spoken = f"{at:011x}{1:015x}", {"user_id": f"u{n}", "timestamp": at}
        shared = {"type": "message", "conversation_id": f"c{n}", "run_id": run_id, **spoken}
        prompt, reply = (" ".join(chance.choices(words, k=length)) for length in (10, 40))
        question = {"id": f"{at:011x}{0:015x}", "role": "user", "content": prompt}
        run = RUN | {"cause_id": question["id"]}
        answer = {"id": run_id, "role": "assistant", "content": reply, "run": run}
        yield shared | question | {"seq": last_seqs[n] - 1}
        yield shared | answer | {"seq": last_seqs[n]}
        yield {"type": "usage", "model": "scripted", "prompt_tokens": 100, **spoken}


def write_export(path, records, version=2):
    with path.open("wb") as file:
        file.write(b'{"type": "header", "format": "chatloom-export", "version": %d}\n' % version)
        count = sum(bool(file.write(orjson.dumps(record) + b"\n")) for record in records)
        file.write(b'{"type": "end", "records": %d}\n' % count)


def measure(name, arguments, folder, environment):
    started = time.monotonic()
    process = subprocess.Popen([CHATLOOM, *arguments], cwd=folder, env=environment, stdout=2)
    _, process.returncode, used = os.wait4(process.pid, 0)
    if process.returncode:
        raise BenchFailure(f"{name} failed")
    seconds, cpu = time.monotonic() - started, used.ru_utime + used.ru_stime
    print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {used.ru_maxrss >> 10} |", flush=True)


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench transfer", description=__doc__)
    parser.add_argument("--messages", type=positive, default=100_000)
    parser.add_argument("--conversations", type=positive, default=1000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args(arguments)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(postgres_server()).new_database() if options.postgres else None
        environment = clean_environment(CHATLOOM_DATA_DIR="data", CHATLOOM_DATABASE_URL=url)
        write_export(folder / "in", made_up_records(options.messages // 2, options.conversations))
        print(HEADING)
        measure("import", ["import", "in"], folder, environment)
        measure("import again", ["import", "in"], folder, environment)
        measure("export", ["export", "out"], folder, environment)
        measure("backup", ["backup", "copy"], folder, environment)
