"""Quotas, counted from the ledger, so that they survive a restart and replays cost nothing."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from ...agent.errors import ChatloomError
from ...db import usage
from ...db.engine import Connection
from ...db.keys import now
from ..requests.times import Clock

MINUTE = 60_000


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    runs_at_once: PositiveInt = 2000
    queue_depth: PositiveInt = 32

    user_runs_per_minute: PositiveInt | None = None
    user_runs_per_day: PositiveInt | None = None
    user_tokens_per_day: PositiveInt | None = None
    room_runs_per_minute: PositiveInt | None = None
    room_runs_per_day: PositiveInt | None = None
    room_tokens_per_day: PositiveInt | None = None


class Quotas:
    def __init__(self, limits: Limits, clock: Clock) -> None:
        self.limits = limits
        self._clock = clock

    def charge(self, connection: Connection, user_key: int | None, room_id: str | None) -> int:
        """Count one run, or refuse it. Returns the ledger entry that its tokens will go to."""
        if user_key is not None:
            self._check(connection, "user", user_key)
        if room_id is not None:
            self._check(connection, "room", room_id)
        return usage.add(connection, user_key, room_id, usage.Spent(), runs=1)

    def _check(
        self, connection: Connection, kind: Literal["user", "room"], spender: int | str
    ) -> None:
        def limit(name: str) -> int | None:
            value: int | None = getattr(self.limits, f"{kind}_{name}")
            return value

        at = now()
        if limit("runs_per_day") or limit("tokens_per_day"):
            day = self._clock.day_of(at)
            total = usage.since(connection, day.start, spender)
            tokens = total.prompt_tokens + total.completion_tokens
            for name, used in (("runs_per_day", total.runs), ("tokens_per_day", tokens)):
                if (most := limit(name)) and used >= most:
                    cause = f"Today's quota is spent: {kind}_{name} is {most}"
                    raise ChatloomError("quota_exceeded", cause, retry_after=(day.end - at) / 1000)
        if most := limit("runs_per_minute"):
            total = usage.since(connection, at - MINUTE, spender)
            if total.runs >= most:
                cause = f"Too many runs: {kind}_runs_per_minute is {most}"
                wait = (total.group + MINUTE - at) / 1000
                raise ChatloomError("rate_limited", cause, retryable=True, retry_after=wait)
