"""The ledger of runs and tokens."""

from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from .keys import Span, now
from .prepared import Prepared
from .tables import usage, users

Grouping = Literal["user", "room", "model", "day"]
QUARTER_HOUR = 900_000  # Every zone's midnight falls on one.
u = usage.c


class Spent(NamedTuple):
    model: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0  # Those of the prompt's that the provider had cached.


class Total(NamedTuple):
    group: Any
    runs: int
    prompt_tokens: int
    completion_tokens: int


ADD = Prepared(insert(usage).returning(u.key))
SETTLE = Prepared(update(usage).where(u.key == bindparam("of_key")))
SUMS = [func.coalesce(func.sum(c), 0) for c in (u.runs, u.prompt_tokens, u.completion_tokens)]
SINCE = select(func.min(u.at), *SUMS).where(u.at >= bindparam("start"))
OF_USER = SINCE.where(u.user_key == bindparam("of"))
OF_ROOM = SINCE.where(u.room_id == bindparam("of"))


def add(
    connection: Connection,
    user_key: int | None,
    room_id: str | None,
    spent: Spent,
    *,
    runs: int,
) -> int:
    values = {"at": now(), "user_key": user_key, "room_id": room_id, "runs": runs}
    key: int = ADD.run(connection, {**values, **spent._asdict()}).fetchall()[0][0]
    return key


def settle(connection: Connection, key: int, spent: Spent) -> None:
    SETTLE.run(connection, {"of_key": key, **spent._asdict()})


def since(connection: Connection, start: int, spender: int | str) -> Total:
    """For a user's key or a room's id. The group is the time of the oldest entry."""
    query = OF_USER if isinstance(spender, int) else OF_ROOM
    oldest, *sums = connection.execute(query, {"start": start, "of": spender}).one()
    return Total(oldest, *map(int, sums))


def totals(connection: Connection, by: Grouping, span: Span) -> list[Total]:
    """By `day`, a group is the start of a quarter of an hour: the caller knows the zone."""
    groups: dict[Grouping, ColumnElement[Any]] = {
        "user": users.c.id,
        "room": u.room_id,
        "model": u.model,
        "day": u.at - u.at % QUARTER_HOUR,
    }
    group = groups[by].label("grouped")
    query = select(group, *SUMS).where(u.at.between(span.start, span.end)).group_by("grouped")
    if by == "user":
        query = query.select_from(usage.outerjoin(users, users.c.key == u.user_key))
    return [Total(name, *map(int, sums)) for name, *sums in connection.execute(query)]


def move_room(connection: Connection, old_id: str, new_id: str) -> None:
    connection.execute(update(usage).where(u.room_id == old_id).values(room_id=new_id))
