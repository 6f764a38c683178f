"""From the log, which is the truth, to the context that a model is shown."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from langchain_core.messages import BaseMessage, HumanMessage

from ...agent.chat.bot import Bot
from ...agent.chat.dependencies import History
from ...agent.chat.state import ChatState, Loaded
from ...db import messages, summaries
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.messages import MessageRow
from ..profiles import Profile
from ..storage.storage import Storage
from .messages import context_messages, said


@dataclass(frozen=True, slots=True)
class Stretch:
    """The newest rows between two points of the log, oldest first."""

    rows: list[MessageRow]
    quoted: Mapping[str, MessageRow]
    is_whole: bool
    follows_silence: bool = False  # Whether the part left unread is longer than the window.

    def messages(self, bot: Bot) -> list[BaseMessage]:
        return context_messages(self.rows, self.quoted, bot)


def read_stretch(
    connection: Connection, conversation_key: int, after: int, before: int, bot: Bot
) -> Stretch:
    """Reads little more than two contexts' worth, however much there is."""
    most, tokens = 2 * bot.config.max_messages, bot.config.max_prompt_tokens
    rows, characters = [], 0
    newest = messages.between(
        connection, conversation_key, after, before, limit=most, newest_first=True
    )
    with closing(newest):
        for row in newest:
            rows.append(row)
            if (characters := characters + min(len(row.text_for_models), tokens)) > 8 * tokens:
                break
    ids = {row.quoted_id for row in rows if row.quoted_id}
    quoted = {id: found for id in ids if (found := messages.get(connection, id))}
    is_whole = len(rows) < most and characters <= 8 * tokens
    follows_silence = False
    if not is_whole and (window := bot.config.history_window):
        prior = messages.between(
            connection, conversation_key, 0, after + 1, limit=1, newest_first=True
        )
        follows_silence = any(
            rows[-1].at - row.at > window.total_seconds() * 1000 for row in list(prior)
        )
    return Stretch(rows[::-1], quoted, is_whole, follows_silence)


@dataclass(frozen=True)
class LogHistory(History):
    """A turn's history: its checkpoint and what the log has gained since, or else the log alone."""

    storage: Storage
    profile: Profile
    conversation: ConversationRow
    message: MessageRow  # The one that is being answered.
    quoted: MessageRow | None

    async def load(self, state: ChatState) -> ChatState:
        conversation, seq, bot = self.conversation, self.message.seq, self.profile.bot
        if self._is_current(state):
            if conversation.checkpoint_seq == seq - 1:
                return {}
            known: ChatState = {"messages": state["messages"]}
            after = conversation.checkpoint_seq
        else:
            known, after = await self._summary()
        stretch = Stretch([], {}, is_whole=True)
        if after < seq - 1:
            stretch = await self.storage.read(read_stretch, conversation.key, after, seq, bot)
        earlier = known["messages"] if stretch.is_whole else []
        known["messages"] = [*earlier, *stretch.messages(bot)]
        if stretch.follows_silence:
            known["summary"] = ""
        earlier_runs = [row.run for row in stretch.rows if row.run]
        known["was_filtered"] = any(run.was_refused for run in earlier_runs[-1:])
        return known

    def question(self, text: str, pictures: Sequence[str]) -> HumanMessage:
        return said(self.message, text, pictures, self.quoted, self.profile.bot)

    def _is_current(self, state: ChatState) -> bool:
        """Another profile's checkpoint was cut to another budget, so it doesn't count."""
        conversation, loaded = self.conversation, state.get("loaded")
        return (
            loaded is not None
            and loaded["profile"] == self.profile.name
            and conversation.checkpoint_run_id is not None
            and conversation.checkpoint_run_id == state.get("last_run_id")
            and conversation.summary_seq < conversation.checkpoint_seq < self.message.seq
        )

    async def _summary(self) -> tuple[ChatState, int]:
        """What a rebuilt context starts with, and the `seq` after which the log follows."""
        conversation, seq = self.conversation, self.message.seq
        has_summary = conversation.summary_seq > conversation.reset_seq
        rows = await self.storage.read(summaries.of, conversation.key) if has_summary else []
        summary, end = summaries.text_of(rows), summaries.end_of(rows, conversation.reset_seq)
        if end >= seq:  # A late answer to a message that the summary has passed.
            summary, end = "", min(conversation.reset_seq, seq - 1)
        loaded = Loaded(profile=self.profile.name, summary_seq=end)
        return {"messages": [], "summary": summary, "loaded": loaded}, end
