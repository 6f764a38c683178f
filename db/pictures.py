"""Which messages use which pictures. The pictures themselves are not in the database."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, delete, exists, insert, select

from .conversations import visible_to
from .tables import conversations, image_uses, messages

uses = image_uses.c


def add_uses(connection: Connection, message_key: int, image_keys: Sequence[str]) -> None:
    rows = [{"image_key": key, "message_key": message_key} for key in set(image_keys)]
    connection.execute(insert(image_uses), rows)


def remove_uses(connection: Connection, pairs: Sequence[tuple[str, int]]) -> None:
    if pairs:
        one = (uses.image_key == bindparam("image"), uses.message_key == bindparam("message"))
        rows = [{"image": image, "message": message} for image, message in pairs]
        connection.execute(delete(image_uses).where(*one), rows)


def is_used(connection: Connection, key: str) -> bool:
    return bool(connection.scalar(select(exists().where(uses.image_key == key))))


def is_visible(connection: Connection, key: str, user_id: str, room_ids: Collection[str]) -> bool:
    seen = exists().where(
        uses.image_key == key,
        messages.c.key == uses.message_key,
        conversations.c.key == messages.c.conversation_key,
        visible_to(user_id, room_ids),
    )
    return bool(connection.scalar(select(seen)))
