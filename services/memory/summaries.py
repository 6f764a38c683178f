"""Summaries are made from the log after a reply, so that nobody waits for one."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass

from ...agent.chat.bot import Bot
from ...agent.chat.state import ChatOptions
from ...agent.context.budget import (
    SUMMARISE_ABOVE,
    Budget,
    newest_start,
    since_silence,
    split_for_summary,
)
from ...agent.context.message import Context, Message, total_tokens
from ...agent.context.summary import Compaction
from ...agent.errors import ChatloomError
from ...db import conversations, messages, summaries, usage
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.messages import MessageRow
from ...db.summaries import SummaryRow
from ..storage.storage import Storage
from .context import context_messages, read_stretch

logger = logging.getLogger(__name__)

REMADE_FROM = 8  # Budgets of older messages, for a summary that a deletion has dropped.


class Summaries:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def begin(self, reply: MessageRow, bot: Bot, budget: Budget, options: ChatOptions) -> None:
        key = reply.conversation_key
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._summarise(reply, bot, budget, options))
            self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key))

    async def cancel(self, conversation_keys: Iterable[int] | None = None) -> None:
        keys = self._tasks if conversation_keys is None else conversation_keys
        tasks = [self._tasks[key] for key in keys if key in self._tasks]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    async def _summarise(
        self, reply: MessageRow, bot: Bot, budget: Budget, options: ChatOptions
    ) -> None:
        try:
            found = await self._storage.read(unsummarised, reply, bot, budget)
            if found and (made := await bot.compact(found.context, budget, options, found.earlier)):
                await self._storage.write(store, found, made, reply.user_key)
        except ChatloomError as error:
            logger.warning("run=%s: the summary after it failed with %s", reply.id, error.code)


@dataclass(frozen=True, slots=True)
class Unsummarised:
    conversation: ConversationRow
    context: Context
    earlier: list[Message]  # What is too old for one call, but must not be lost.
    first_seq: int  # The oldest message that the new summary draws on.


def unsummarised(
    connection: Connection, reply: MessageRow, bot: Bot, budget: Budget
) -> Unsummarised | None:
    conversation = conversations.get(connection, reply.conversation_id)
    if conversation is None or conversation.key != reply.conversation_key:
        return None
    key, stored = conversation.key, summaries.of(connection, conversation.key)
    after = summaries.end_of(stored, conversation.reset_seq)
    stretch = read_stretch(connection, key, after, reply.seq + 1, bot)
    summary = "" if stretch.follows_silence else summaries.text_of(stored)
    whole = Context(summary, context_messages(stretch, bot))
    context = since_silence(whole, budget)
    older, _ = split_for_summary(context, budget)
    if not older:
        return None
    earlier: list[Message] = []
    if context is whole and not stretch.follows_silence:
        before = next(message["seq"] for message in older if "seq" in message)
        for row in stored:
            if row.text is None:
                end = before if row is stored[-1] else row.last_seq + 1
                earlier += dropped(connection, key, row.first_seq - 1, end, bot, budget)
        if not stored or stored[-1].text is not None:
            earlier += passed_over(connection, key, after, before, bot, budget)
    seqs = [message["seq"] for message in [*earlier, *older] if "seq" in message]
    if context.summary:
        seqs.append(stored[0].first_seq)
    return Unsummarised(conversation, context, earlier, min(seqs))


def dropped(
    connection: Connection, key: int, after: int, before: int, bot: Bot, budget: Budget
) -> list[Message]:
    """The newest part of a stretch whose summary a deletion has dropped."""
    found: list[Message] = []
    most = REMADE_FROM * budget.tokens
    while (
        total_tokens(found) < most
        and (stretch := read_stretch(connection, key, after, before, bot)).rows
    ):
        found, before = [*context_messages(stretch, bot), *found], stretch.rows[0].seq
    found = since_silence(Context("", found), budget).messages
    return found[newest_start(found, most, len(found)) :]


def passed_over(
    connection: Connection, key: int, after: int, before: int, bot: Bot, budget: Budget
) -> list[Message]:
    """What one call can't take. A flood of chatter is let go, but not the turns before it."""
    first_rows = list(messages.between(connection, key, after, before, limit=budget.messages))
    if not (answered := [row.seq for row in first_rows if row.run]):
        return []
    found = context_messages(read_stretch(connection, key, after, answered[-1] + 1, bot), bot)
    return found[newest_start(found, budget.share(SUMMARISE_ABOVE).tokens, len(found)) :]


def store(
    connection: Connection, source: Unsummarised, compaction: Compaction, user_key: int
) -> None:
    """It takes the place of all earlier ones, unless the log was edited while it was being made."""
    conversation, made = source.conversation, compaction.context
    if conversations.change(
        connection,
        conversation.key,
        at_revision=conversation.revision,
        checkpoint_run_id=None,
        revision=conversation.revision + 1,
    ):
        row = SummaryRow(source.first_seq, made.messages[0]["seq"] - 1, made.summary)
        summaries.replace(connection, conversation.key, [row])
    spent = usage.Spent(compaction.model, *compaction.tokens)
    usage.add(connection, user_key, conversation.room_id, spent, runs=0)
