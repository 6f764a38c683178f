"""A run's record is its reply's row."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select, update

from . import leases, messages, signals
from .messages import MessageRow, Status, m
from .prepared import Prepared
from .tables import messages as table


class UnfinishedRun(NamedTuple):
    id: str
    seq: int
    user_key: int
    status: Status


IS_UNFINISHED = m.process_id.is_not(None)
UNFINISHED = Prepared(
    select(m.id, m.seq, m.user_key, m.status)
    .where(m.conversation_key == bindparam("conversation_key"), IS_UNFINISHED)
    .order_by(m.seq)
)
# A process whose run another has already ended can no longer write it.
CHANGE = Prepared(update(table).where(m.id == bindparam("of_id"), IS_UNFINISHED))
FILLED_IN = ("status", "content", "images", "outcome", "quoted_id")
AMEND = update(table).where(m.id == bindparam("of_id"))


def unfinished(connection: Connection, conversation_key: int) -> list[UnfinishedRun]:
    rows = UNFINISHED.run(connection, {"conversation_key": conversation_key}).fetchall()
    return [UnfinishedRun(*row) for row in rows]


def all_unfinished(connection: Connection) -> list[MessageRow]:
    return messages.read(connection, messages.ALL.where(IS_UNFINISHED))


def count_unfinished(connection: Connection) -> dict[Status, int]:
    query = select(m.status, func.count()).where(IS_UNFINISHED).group_by(m.status)
    return dict(connection.execute(query).all())


def of_process(connection: Connection, process_id: str) -> set[str]:
    return set(connection.scalars(select(m.id).where(IS_UNFINISHED, m.process_id == process_id)))


def abandoned(connection: Connection) -> list[str]:
    """The runs of processes whose lease has run out."""
    query = select(m.id).where(IS_UNFINISHED, m.process_id.not_in(leases.HELD))
    return list(connection.scalars(query))


def link(connection: Connection, message_id: str, run_id: str | None) -> None:
    connection.execute(AMEND, {"of_id": message_id, "run_id": run_id})


def drop_rendered(connection: Connection, reply: MessageRow) -> None:
    outcome = {name: value for name, value in reply.outcome.items() if name not in ("text", "data")}
    connection.execute(AMEND, {"of_id": reply.id, "outcome": outcome, "quoted_id": None})


def mark_running(connection: Connection, run_id: str) -> None:
    CHANGE.run(connection, {"of_id": run_id, "status": "running"})


def finish(connection: Connection, reply: MessageRow) -> bool:
    """Fill the reply in, with its conversation locked. False if the run had already ended."""
    values = {name: getattr(reply, name) for name in FILLED_IN}
    if not CHANGE.run(connection, {**values, "of_id": reply.id, "process_id": None}).rowcount:
        return False
    messages.index(connection, reply)
    signals.wake_next(connection, reply.conversation_key)
    return True
