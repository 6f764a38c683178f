"""Finding, following, cancelling and explaining runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...db import messages, runs
from ...db.engine import Connection
from ...db.messages import MessageRow
from ..accounts.access import Caller, not_found
from ..conversations import log
from ..profiles import Profiles
from ..storage.storage import Storage
from .registry import Runs
from .result import RunResult
from .run import Run
from .trace import Trace, read_trace


@dataclass(frozen=True, kw_only=True)
class RunService:
    storage: Storage
    running: Runs
    profiles: Profiles

    async def get(self, caller: Caller, run_id: str) -> Run:
        run = await self.find(caller, run_id)
        if run is None:
            raise not_found("run", run_id)
        return run

    async def find(self, caller: Caller, run_id: str) -> Run | None:
        """The live run, or a finished one made ready to replay."""
        run = await self.running.find(run_id)
        if run:
            return run if caller.may_read(run.reply) else None
        rows = await self.storage.read(stored_run, run_id)
        return await self.running.follow(*rows) if rows and caller.may_read(rows[1]) else None

    async def cancel(self, caller: Caller, run_id: str) -> RunResult:
        run = await self.get(caller, run_id)
        caller.require_self(run.reply.user_id, "Cancelling this run")
        await self.running.cancel([run_id])
        return await run.wait()

    async def cancel_conversation(self, caller: Caller, id: str) -> RunResult | None:
        """Stops all the caller's runs there. Returns the first of them, else their latest run."""
        run_ids, latest = await self.storage.read(runs_of, caller, id)
        await self.running.cancel(run_ids)
        shown = run_ids[0] if run_ids else latest
        return (await self.get(caller, shown)).result() if shown else None

    async def trace(self, caller: Caller, run_id: str) -> Trace:
        caller.require_service("A trace")
        run = await self.get(caller, run_id)
        return await self.storage.read(read_trace, run.reply, self.profiles)


def stored_run(connection: Connection, run_id: str) -> tuple[MessageRow, MessageRow] | None:
    reply = messages.get(connection, run_id)
    if reply is None or not reply.is_run:
        return None
    message = messages.at_seq(connection, reply.conversation_key, reply.seq - 1)
    return (message, reply) if message else None


def runs_of(connection: Connection, caller: Caller, id: str) -> tuple[list[str], str | None]:
    key = log.readable(connection, caller, id).key
    unfinished = (messages.get(connection, run.id) for run in runs.unfinished(connection, key))
    recent = list(messages.between(connection, key, limit=50, newest_first=True))

    def own(rows: Iterable[MessageRow | None]) -> list[str]:
        return [r.id for r in rows if r and r.is_run and caller.user_id in (None, r.user_id)]

    return own(unfinished), next(iter(own(recent)), None)
