"""What Prometheus scrapes.

A process keeps its counts in one array. Workers that share a port map theirs to files in one
folder, so that whichever is scraped can add them all up.
"""

import logging
import mmap
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, count
from pathlib import Path
from typing import TYPE_CHECKING, get_args
from zlib import crc32

from filelock import BaseFileLock, FileLock, Timeout

from ...agent.errors import ErrorCode
from ...db import runs
from ...db.runs import RunRow, Status
from ..accounts.access import Caller
from ..storage.storage import Storage

if TYPE_CHECKING:
    from prometheus_client import Metric

logger = logging.getLogger(__name__)

OUTCOMES = ("completed", "cancelled", *get_args(ErrorCode))
BUCKETS_MS = (25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, float("inf"))
Name = str | float
NAMES: tuple[Name, ...] = (*OUTCOMES, *BUCKETS_MS, "first_token_ms", "prompt", "completion")
PLACE = {name: place for place, name in enumerate(NAMES)}
SIZE = 8 * len(NAMES)
SUFFIX = f".{crc32(repr(NAMES).encode()):x}"  # A release with other counts reads other files.


class Metrics:
    def __init__(self, storage: Storage, shared_with: Path | None = None) -> None:
        self._storage = storage
        self._folder = shared_with
        self._counts = memoryview(bytearray(SIZE)).cast("q")
        if shared_with:
            self._lock, memory = claim_file(shared_with)  # Held for as long as this lives.
            self._counts = memoryview(memory).cast("q")

    def record(self, run: RunRow) -> None:
        """Count a run that has ended in this process, and log one line about it."""
        counts = self._counts
        counts[PLACE.get(run.error_code or run.status, PLACE["refused"])] += 1
        first_token_ms, total_ms = run.first_token_ms, run.total_ms or 0
        logger.info("run=%s %s in %d ms", run.id, run.status, total_ms)
        if first_token_ms is not None:
            counts[PLACE[BUCKETS_MS[bisect_left(BUCKETS_MS, first_token_ms)]]] += 1
            counts[PLACE["first_token_ms"]] += first_token_ms
        prompt, completion = run.prompt_tokens or 0, run.completion_tokens or 0
        if 0 <= min(prompt, completion) <= max(prompt, completion) < 2**32:  # A provider's word.
            counts[PLACE["prompt"]] += prompt
            counts[PLACE["completion"]] += completion

    async def scrape(self, caller: Caller) -> bytes:
        from prometheus_client import generate_latest

        caller.require_service("Reading the metrics")
        unfinished = await self._storage.read(runs.count_unfinished)
        arrays = read_files(self._folder) if self._folder else [self._counts]
        totals = dict(zip(NAMES, map(sum, zip(*arrays, strict=True)), strict=True))
        return generate_latest(Reading(totals, unfinished))


def claim_file(folder: Path) -> tuple[BaseFileLock, mmap.mmap]:
    """The first that no live worker holds. A successor counts on, so no total ever falls."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count():
        lock = FileLock(folder / f"{number}.lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            continue
        break
    with (folder / f"{number}{SUFFIX}").open("a+b") as file:
        file.write(bytes(SIZE - file.tell()))
        file.flush()
        return lock, mmap.mmap(file.fileno(), SIZE)


def read_files(folder: Path) -> list[memoryview]:
    contents = (file.read_bytes() for file in folder.glob(f"*{SUFFIX}"))
    return [memoryview(data).cast("q") for data in contents if len(data) == SIZE]


@dataclass(frozen=True)
class Reading:
    """A collector, in prometheus-client's terms."""

    totals: Mapping[Name, int]
    unfinished: Mapping[Status, int]

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import (
            CounterMetricFamily,
            GaugeMetricFamily,
            HistogramMetricFamily,
        )

        totals = self.totals
        ended = CounterMetricFamily(
            "chatloom_runs", "Runs that have ended.", labels=["status", "error"]
        )
        for name in OUTCOMES:
            labels = [name, ""] if name in get_args(Status) else ["failed", name]
            ended.add_metric(labels, totals[name])
        yield ended

        bounds = [*(str(ms / 1000) for ms in BUCKETS_MS[:-1]), "+Inf"]
        yield HistogramMetricFamily(
            "chatloom_first_token_seconds",
            "From a message being stored to its reply's first token, with any wait in a queue.",
            buckets=list(zip(bounds, accumulate(totals[ms] for ms in BUCKETS_MS), strict=True)),
            sum_value=totals["first_token_ms"] / 1000,
        )

        tokens = CounterMetricFamily(
            "chatloom_tokens", "Tokens that providers reported for runs.", labels=["kind"]
        )
        for kind in ("prompt", "completion"):
            tokens.add_metric([kind], totals[kind])
        yield tokens

        queued, running = self.unfinished.get("queued", 0), self.unfinished.get("running", 0)
        yield GaugeMetricFamily("chatloom_queue_depth", "Runs that wait for their turn.", queued)
        yield GaugeMetricFamily("chatloom_running_runs", "Runs that are being answered.", running)
