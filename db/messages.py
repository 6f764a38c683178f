"""The log: writing rows, and reading them by id or in order."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from sqlalchemy import Connection, Select, bindparam, delete, select, update

from . import pictures, search
from .conversations import room_id_of
from .keys import COUNTER_BITS, Span
from .prepared import Prepared
from .tables import Json, conversations, messages, users

Role = Literal["user", "assistant"]
Status = Literal["queued", "running", "completed", "cancelled", "failed"]
m = messages.c


@dataclass(slots=True)
class MessageRow:
    """The table's columns in order, then what its conversation and its user add."""

    key: int
    id: str
    conversation_key: int
    seq: int
    in_room: bool
    role: Role
    user_key: int
    user_name: str | None
    to_name: str | None
    client_message_id: str | None
    quoted_id: str | None
    status: Status
    run_id: str | None
    process_id: str | None
    images: list[str] | None
    content: str
    outcome: Any
    conversation_id: str
    room_name: str | None
    user_id: str

    @property
    def at(self) -> int:
        return self.key >> COUNTER_BITS

    @property
    def room_id(self) -> str | None:
        return room_id_of(self.conversation_id)

    @property
    def is_run(self) -> bool:
        return self.run_id == self.id


# Subqueries, where a join would give the planner a wrong table to start from.
OF_CONVERSATION = conversations.c.key == m.conversation_key
ALL = select(
    messages,
    select(conversations.c.id).where(OF_CONVERSATION).scalar_subquery(),
    select(conversations.c.room_name).where(OF_CONVERSATION).scalar_subquery(),
    select(users.c.id).where(users.c.key == m.user_key).scalar_subquery(),
)
IN_CONVERSATION = ALL.where(m.conversation_key == bindparam("conversation_key"))
BY_ID = ALL.where(m.id == bindparam("id"))
BY_SEQ = IN_CONVERSATION.where(m.seq == bindparam("seq"))
IDS_BY_CLIENT_ID = Prepared(
    select(m.id).where(
        m.conversation_key == bindparam("conversation_key"),
        m.client_message_id == bindparam("client_message_id"),
    )
)
BETWEEN = IN_CONVERSATION.where(m.seq > bindparam("after"), m.seq < bindparam("before"))
OLDEST_FIRST = BETWEEN.order_by(m.seq).limit(bindparam("limit"))
NEWEST_FIRST = BETWEEN.order_by(m.seq.desc()).limit(bindparam("limit"))

VALUES = [column.name for column in messages.columns if column.name != "key"]
INSERT = Prepared.sql(
    f"""
    INSERT INTO messages (key, {", ".join(VALUES)})
    VALUES (
        (SELECT coalesce(max(key) + 1, :first) FROM messages WHERE key BETWEEN :first AND :last),
        {", ".join(f":{name}" for name in VALUES)}
    )
    ON CONFLICT (key) DO NOTHING RETURNING key
    """,
    images=Json,
    outcome=Json,
)

END_OF_LOG = 2**62
QUOTES_CONTEXT = "context"  # The `quoted_id` of a reply whose rendered templates may hold others.


def read(
    connection: Connection, query: Select[*tuple[Any, ...]], **values: object
) -> list[MessageRow]:
    return [MessageRow(*row) for row in connection.execute(query, values).all()]


def get(connection: Connection, id: str) -> MessageRow | None:
    return next(iter(read(connection, BY_ID, id=id)), None)


def reread(connection: Connection, rows: Iterable[MessageRow]) -> list[MessageRow]:
    return read(connection, ALL.where(m.id.in_([row.id for row in rows])))


def quoting(connection: Connection, conversation_key: int, ids: Iterable[str]) -> list[MessageRow]:
    quoted = IN_CONVERSATION.where(m.quoted_id.in_(list(ids)))
    return read(connection, quoted, conversation_key=conversation_key)


def at_seq(connection: Connection, conversation_key: int, seq: int) -> MessageRow | None:
    return next(iter(read(connection, BY_SEQ, conversation_key=conversation_key, seq=seq)), None)


def by_client_id(
    connection: Connection, conversation_key: int, client_message_id: str, user_id: str | None
) -> list[MessageRow]:
    """Two senders may use one id, so without `user_id` there may be several."""
    values = {"conversation_key": conversation_key, "client_message_id": client_message_id}
    rows = (get(connection, id) for (id,) in IDS_BY_CLIENT_ID.run(connection, values).fetchall())
    return [row for row in rows if row and user_id in (None, row.user_id)]


def between(
    connection: Connection,
    conversation_key: int,
    after: int = 0,
    before: int = END_OF_LOG,
    *,
    limit: int,
    newest_first: bool = False,
) -> Generator[MessageRow, None, None]:
    """Rows are fetched as they are taken, so that a caller can stop at a size."""
    values = {"conversation_key": conversation_key, "after": after, "before": before}
    query = NEWEST_FIRST if newest_first else OLDEST_FIRST
    with connection.execute(query, {**values, "limit": limit}) as rows:
        for row in rows:
            yield MessageRow(*row)


def add(connection: Connection, row: MessageRow, at: int) -> None:
    """Store the row, index it, and give it its key."""
    values = {name: getattr(row, name) for name in VALUES}
    # Another process may take the key first. A millisecond with no key left spills into the next.
    for attempt in count():
        span = Span(at + attempt // 16, at + attempt // 16)
        values["first"], values["last"] = span.first_key, span.last_key
        if inserted := INSERT.run(connection, values).fetchall():
            row.key = inserted[0][0]
            break
    index(connection, row)


def index(connection: Connection, row: MessageRow) -> None:
    if row.content:
        search.add(connection, entry_of(row))
    if row.images:
        pictures.add_uses(connection, row.key, row.images)


def remove(connection: Connection, rows: Sequence[MessageRow]) -> None:
    search.remove(connection, [entry_of(row) for row in rows if row.content])
    pictures.remove_uses(connection, [(key, row.key) for row in rows for key in row.images or ()])
    by_key = delete(messages).where(m.key == bindparam("of_key"))
    connection.execute(by_key, [{"of_key": row.key} for row in rows])


def clear_client_id(connection: Connection, id: str) -> None:
    connection.execute(update(messages).where(m.id == id).values(client_message_id=None))


def entry_of(row: MessageRow) -> search.Entry:
    return search.Entry(row.key, row.conversation_key, row.user_key, row.content)
