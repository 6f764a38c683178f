"""The ids of deleted and replaced messages, so that a redelivery doesn't bring one back."""

from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, select, text

from .messages import MessageRow
from .prepared import Prepared
from .tables import conversations, tombstones

t = tombstones.c
ADD = text("""
    INSERT INTO tombstones (message_id, conversation_key, user_key, client_message_id)
    VALUES (:id, :conversation_key, :user_key, :client_message_id) ON CONFLICT DO NOTHING
""")
SENDERS = Prepared(
    select(t.user_key).where(
        t.conversation_key == bindparam("conversation_key"),
        t.client_message_id == bindparam("client_message_id"),
    )
)


def add(connection: Connection, rows: Iterable[MessageRow]) -> None:
    names = ("id", "conversation_key", "user_key", "client_message_id")
    if values := [{n: getattr(row, n) for n in names} for row in rows if not row.run]:
        connection.execute(ADD, values)


def has(
    connection: Connection, conversation_key: int, user_key: int | None, client_id: str
) -> bool:
    """Without `user_key`, from any sender."""
    values = {"conversation_key": conversation_key, "client_message_id": client_id}
    return any(user_key in (None, key) for (key,) in SENDERS.run(connection, values).fetchall())


def conversation_of(connection: Connection, message_id: str, user_key: int) -> str | None:
    query = select(conversations.c.id).where(
        t.message_id == message_id,
        t.user_key == user_key,
        conversations.c.key == t.conversation_key,
    )
    id: str | None = connection.scalar(query)
    return id
