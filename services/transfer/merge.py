"""Finding each imported message its place in a conversation's log.

A message keeps its `seq` if that is free. If not, it and the file's later messages move to the end
of the log together, so their order holds and nothing that was here moves.
"""

from dataclasses import dataclass, field

from ...agent.errors import ChatloomError
from ...db import importing, messages, purges, runs
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.messages import MessageRow
from ..conversations import log


@dataclass(slots=True)
class Shift:
    """How far a conversation's messages have moved, and the furthest `seq` that one has."""

    by: int = 0
    reached: int = 0


def last_seq_held(row: MessageRow) -> int:
    """A message that may be answered keeps the next `seq` free for its reply."""
    return row.seq + (row.role == "user" and bool(row.run_id or row.client_message_id))


@dataclass
class Merge:
    """One conversation, for the length of one transaction."""

    connection: Connection
    conversation: ConversationRow
    last_stored: MessageRow | None
    shift: Shift | None
    new: dict[int, MessageRow] = field(default_factory=dict)  # By `seq`, and not yet stored.
    _by_client_id: dict[tuple[int, str | None], MessageRow] = field(default_factory=dict)
    _end_of_new: int = 0

    def expect(self, client_ids: list[str]) -> None:
        if self.last_stored and client_ids:
            found = importing.with_client_ids(self.connection, self.conversation.key, client_ids)
            self._by_client_id = {(row.user_key, row.client_message_id): row for row in found}

    def add(self, row: MessageRow, same_id: MessageRow | None) -> bool:
        """False if the log has it already."""
        if same_id and (same_id.conversation_key, same_id.user_key, same_id.is_run) != (
            row.conversation_key,
            row.user_key,
            row.is_run,
        ):
            raise ChatloomError("conflict", f"id: a message in {same_id.conversation_id} has it")
        if row.is_run:
            return self._add_reply(row, same_id)
        if stored := same_id or self._delivered_twice(row):
            self._follow(row.seq, stored.seq)
            return False

        wanted = row.seq
        row.seq += self.shift.by if self.shift else 0
        if not self._is_free(row):
            row.seq = self._end() + 1
        self._follow(wanted, row.seq)
        self._keep(row)
        return True

    def _add_reply(self, reply: MessageRow, same_id: MessageRow | None) -> bool:
        """It goes right after its message. Of two replies to that, a failed one gives way."""
        reply.seq = same_id.seq if same_id else reply.seq + (self.shift.by if self.shift else 0)
        rival = same_id or self._at(reply.seq)
        if rival and rival.is_run and (rival.status != "failed" or reply.status == "failed"):
            return False
        message = self._at(reply.seq - 1)
        if message is None or (message.role, message.user_key) != ("user", reply.user_key):
            raise ChatloomError(
                "invalid_request", "seq: a run's reply comes right after its message"
            )
        if rival and (not rival.is_run or reply.seq in self.new):
            raise ChatloomError("conflict", "seq: another message has this reply's place")
        if rival:
            messages.remove(self.connection, [rival])
            purges.add(self.connection, (), rival.images or ())
        if message.run_id != reply.id:
            message.run_id = reply.id
            runs.link(self.connection, message.id, reply.id)
        self._keep(reply)
        return True

    def _delivered_twice(self, row: MessageRow) -> MessageRow | None:
        """The message that both installations were sent. An edit is another, and loses the id."""
        twin = self._by_client_id.get((row.user_key, row.client_message_id))
        if twin and (twin.role, twin.content, twin.images) != (row.role, row.content, row.images):
            row.client_message_id = None
            return None
        return twin

    def _is_free(self, row: MessageRow) -> bool:
        if self.shift and row.seq <= self.shift.reached:
            return False
        before = self._at(row.seq - 1)
        if before and last_seq_held(before) == row.seq:
            return False
        return not (self._at(row.seq) or self._at(last_seq_held(row)))

    def _at(self, seq: int) -> MessageRow | None:
        last = self.last_stored
        if seq in self.new or last is None or seq > last.seq:
            return self.new.get(seq)
        if seq == last.seq:
            return last
        return messages.at_seq(self.connection, self.conversation.key, seq)

    def _end(self) -> int:
        return max(self.conversation.last_seq, self._end_of_new)

    def _follow(self, seq_in_file: int, seq: int) -> None:
        if self.shift or seq != seq_in_file:
            self.shift = Shift(seq - seq_in_file, max(seq, self.shift.reached if self.shift else 0))

    def _keep(self, row: MessageRow) -> None:
        self.new[row.seq] = row
        self._end_of_new = max(self._end_of_new, last_seq_held(row))
        if row.client_message_id:
            self._by_client_id[row.user_key, row.client_message_id] = row

    def merged(self) -> ConversationRow:
        """The conversation with its new messages."""
        conversation = self.conversation._replace(last_seq=self._end())
        if conversation.title is None:
            title = log.title_from(self.new.values())
            return conversation._replace(title=title["title"], title_seq=title["title_seq"])
        return conversation
