"""Deleting, so that the text is in no file and in no later request."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby
from operator import attrgetter

from ...agent.errors import ChatloomError
from ...db import conversations, history, messages, purges, runs, tombstones, users
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.keys import now
from ...db.messages import MessageRow
from ..accounts.access import SERVICE, Caller, not_found
from ..conversations import log
from ..memory.summaries import Summaries
from ..requests.history import RecallQuery
from ..runs.registry import InTheWayError, Runs
from ..storage.storage import Storage
from .purging import Purging

BATCH = 100  # Messages a transaction, so that a large deletion holds up no turn for long.
CONVERSATIONS = 10  # The same, since each costs as much as ten messages.
STATELESS_RUNS = 1000
OTHERS_SECONDS = 30
RETRY_SECONDS = 0.05
Step = Callable[[Connection], "Deleted"]


@dataclass(frozen=True, slots=True)
class Deleted:
    conversation_keys: list[int]
    is_done: bool = True


@dataclass(frozen=True, kw_only=True)
class DeletionService:
    storage: Storage
    running: Runs
    summaries: Summaries
    purging: Purging

    async def delete_message(self, caller: Caller, id: str) -> None:
        def step(connection: Connection) -> Deleted:
            row = messages.get(connection, id)
            if row is None or not caller.may_read(row):
                raise not_found("message", id)
            caller.require_self(row.user_id, "Deleting this message")
            tombstones.add(connection, [row])
            return Deleted(delete_messages(connection, [row]))

        await self._delete(caller, step)

    async def recall(self, caller: Caller, query: RecallQuery) -> None:
        """Delete a message that was recalled on its platform."""
        caller.require_self(query.user_id)
        sender, client_message_id = query.user_id or caller.user_id, query.client_message_id
        id = log.named(query.room_id, query.conversation_id)
        if id is None and sender is None:
            raise ChatloomError("invalid_request", "room_id or user_id: required")

        def step(connection: Connection) -> Deleted:
            key = log.readable(connection, caller, id or log.standing(sender or "")).key
            rows = messages.by_client_id(connection, key, client_message_id, sender)
            if not rows:
                raise not_found("message with client_message_id", client_message_id)
            if len(rows) > 1:
                raise ChatloomError("conflict", "user_id: required, as two senders used this id")
            tombstones.add(connection, rows)
            return Deleted(delete_messages(connection, rows))

        await self._delete(caller, step)

    async def delete_conversation(self, caller: Caller, id: str) -> None:
        def step(connection: Connection) -> Deleted:
            conversation = log.readable(connection, caller, id, lock=True)
            if conversation.room_id is not None:
                caller.require_service("Deleting a room")
            return delete_conversations(connection, [conversation])

        await self._delete(caller, step)

    async def delete_user(self, caller: Caller, id: str) -> None:
        caller.require_self(id)

        def step(connection: Connection) -> Deleted:
            user = users.get(connection, id, lock=True)
            if user is None:
                raise not_found("user", id)
            if owned := conversations.owned_by(connection, user.key, CONVERSATIONS):
                return replace(delete_conversations(connection, owned), is_done=False)
            if rows := history.of_user_in_one_conversation(connection, user.key, BATCH):
                return Deleted(delete_messages(connection, rows), is_done=False)
            if runs.remove_stateless_of(connection, user.key, STATELESS_RUNS):
                return Deleted([], is_done=False)
            users.remove(connection, user.key)
            purges.add_scrub(connection)
            return Deleted([])

        await self._delete(caller, step)

    async def expire(self, retention: timedelta) -> None:
        """Delete what is older than this. A busy conversation is left for the next time."""
        end, last_key = now() - int(retention.total_seconds() * 1000), -1

        def step(connection: Connection) -> Deleted:
            nonlocal last_key
            rows = history.older_than(connection, end, last_key, BATCH)
            keys = delete_messages(connection, rows, skip_busy=True)
            for key in keys:
                conversation = conversations.lock(connection, key)
                if conversation and conversation.room_id is None and is_empty(connection, key):
                    delete_conversations(connection, [conversation])
            last_key = rows[-1].key if rows else last_key
            stateless = runs.remove_stateless_until(connection, end, STATELESS_RUNS)
            return Deleted(keys, is_done=not (rows or stateless))

        await self._delete(SERVICE, step)

    async def after_edit(self, conversation_key: int) -> None:
        await self.summaries.cancel([conversation_key])
        with suppress(ChatloomError):  # It stays recorded, and housekeeping finishes it.
            await self.purging.finish()

    async def _delete(self, caller: Caller, step: Step) -> None:
        """A deletion takes its turn: the runs that are in its way end first."""
        is_done, give_up_at = False, time.monotonic() + OTHERS_SECONDS
        while not is_done:
            try:
                deleted = await self.storage.write(step)
            except ChatloomError as error:
                if error.code == "not_found":  # Perhaps a second try, after a purge that failed.
                    await self.purging.finish()
                raise
            except InTheWayError as blocked:
                await self._make_way(caller, blocked.run_ids, give_up_at)
            else:
                is_done = deleted.is_done
                await self.summaries.cancel(deleted.conversation_keys)
        await self.purging.finish()

    async def _make_way(self, caller: Caller, run_ids: list[str], give_up_at: float) -> None:
        """Cancel what the caller may cancel, and wait a little for other members' runs."""
        found = [await self.storage.read(runs.get, run_id) for run_id in run_ids]
        own = [run.id for run in found if run and caller.user_id in (None, run.user_id)]
        await self.running.cancel(own)
        if not own:
            if time.monotonic() > give_up_at:
                raise ChatloomError("busy", "Other members' runs are in progress", retryable=True)
            await asyncio.sleep(RETRY_SECONDS)


def delete_messages(
    connection: Connection, rows: list[MessageRow], skip_busy: bool = False
) -> list[int]:
    """Returns the keys of the conversations that changed."""
    changed = []
    by_conversation = attrgetter("conversation_key")
    for key, group in groupby(sorted(rows, key=by_conversation), by_conversation):
        conversation = conversations.lock(connection, key)
        unfinished = runs.unfinished(connection, key)
        if unfinished and not skip_busy:
            raise InTheWayError(unfinished)
        # Read again under the lock: another process may have changed them meanwhile.
        if conversation and not unfinished and (current := messages.reread(connection, group)):
            log.delete(connection, conversation, current)
            changed.append(key)
    return changed


def delete_conversations(connection: Connection, doomed: list[ConversationRow]) -> Deleted:
    """One after the other, as far as a batch of messages reaches."""
    keys, left = [], BATCH
    for conversation in sorted(doomed, key=attrgetter("key")):
        keys.append(conversation.key)
        rows = list(messages.between(connection, conversation.key, limit=left))
        delete_messages(connection, rows)
        if (left := left - len(rows)) == 0:
            return Deleted(keys, is_done=False)
        purges.add(connection, [conversation.thread_id], ())
        conversations.remove(connection, conversation.key)
    return Deleted(keys)


def is_empty(connection: Connection, conversation_key: int) -> bool:
    return not list(messages.between(connection, conversation_key, limit=1))
