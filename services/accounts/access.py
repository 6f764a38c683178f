"""Who is calling, and what they may do. Every service call takes a `Caller`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from ...agent.errors import ChatloomError
from ...db.conversations import ConversationRow
from ...db.history import Viewer
from ...db.messages import MessageRow


@dataclass(frozen=True, slots=True)
class Caller:
    user_id: str | None = None  # None for the service, which may do anything as any user.
    room_ids: frozenset[str] = frozenset()
    profiles: frozenset[str] = frozenset()
    claims: Mapping[str, JsonValue] = field(default_factory=dict)

    @property
    def is_service(self) -> bool:
        return self.user_id is None

    @property
    def viewer(self) -> Viewer | None:
        return None if self.user_id is None else Viewer(self.user_id, self.room_ids)

    def require_service(self, what: str) -> None:
        if not self.is_service:
            raise ChatloomError("forbidden", f"{what} needs the service key")

    def require_self(self, user_id: str | None, what: str = "user_id") -> None:
        if self.user_id is not None and user_id not in (None, self.user_id):
            raise ChatloomError("forbidden", f"{what}: this token is another user's")

    def may_use(self, profile: str) -> bool:
        return self.is_service or profile in self.profiles

    def may_enter(self, room_id: str) -> bool:
        return self.is_service or room_id in self.room_ids

    def may_read(self, row: ConversationRow | MessageRow) -> bool:
        if row.room_id is not None:
            return self.may_enter(row.room_id)
        owner = row.owner_id if isinstance(row, ConversationRow) else row.user_id
        return self.user_id in (None, owner)


SERVICE = Caller()


def not_found(what: str, id: str) -> ChatloomError:
    """The same for what is missing and for what is somebody else's."""
    return ChatloomError("not_found", f"No such {what}: {id[:200]}")
