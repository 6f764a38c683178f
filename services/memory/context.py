"""From the log, which is the truth, to the context that a model is shown."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass

from ...agent.chat.bot import Bot
from ...agent.chat.run import RunContext
from ...agent.context.message import Context, Message, text_message, tool_message, user_message
from ...agent.context.speakers import quoting, spoken
from ...agent.text import json_line
from ...db import messages
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.messages import MessageRow
from ..requests.times import Clock
from ..runs.result import outcome_of
from ..storage.storage import Storage

NO_RESULT = "The run ended before this call did. It may or may not have taken effect."


@dataclass(frozen=True, slots=True)
class Stretch:
    """The newest rows between two points of the log, oldest first."""

    rows: list[MessageRow]
    quoted: Mapping[str, MessageRow]
    is_whole: bool
    follows_silence: bool = False  # Whether the part left unread is longer than the window.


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
            if (characters := characters + min(len(row.content), tokens)) > 8 * tokens:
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


@dataclass(frozen=True, slots=True)
class ContextLoader:
    """Gives a run its checkpoint's context and what the log has gained, or rebuilds all of it."""

    storage: Storage
    bot: Bot
    conversation: ConversationRow
    message: MessageRow

    async def __call__(
        self, run: RunContext, checkpoint: Context, last_run_id: str | None
    ) -> Context:
        conversation, seq = self.conversation, self.message.seq
        if (
            last_run_id is not None
            and last_run_id == conversation.checkpoint_run_id
            and conversation.summary_seq < conversation.checkpoint_seq < seq
        ):
            known, after = checkpoint, conversation.checkpoint_seq
        elif conversation.summary_seq < seq:
            known, after = Context(conversation.summary, []), conversation.summary_seq
        else:  # A late answer to a message that the summary has passed.
            known, after = Context("", []), min(conversation.reset_seq, seq - 1)

        if after == seq - 1 and self.message.quoted_id is None:
            stretch = Stretch([self.message], {}, is_whole=True)
        else:
            stretch = await self.storage.read(
                read_stretch, conversation.key, after, seq + 1, self.bot
            )
        earlier_runs = [row for row in stretch.rows if row.is_run]
        run.follows_refusal = any("refused" in outcome_of(row) for row in earlier_runs[-1:])
        earlier = known.messages if stretch.is_whole else []
        summary = "" if stretch.follows_silence else known.summary
        return Context(summary, [*earlier, *context_messages(stretch, self.bot)])


def context_messages(stretch: Stretch, bot: Bot) -> list[Message]:
    context: list[Message] = []
    for row in stretch.rows:
        if row.role == "user":
            context.append(said(row, stretch.quoted.get(row.quoted_id or ""), bot))
        elif outcome_of(row).get("refused"):
            while context and context[-1]["role"] == "user":  # Any of them may be the cause.
                context.pop()
        elif "error" in outcome_of(row) and outcome_of(row)["error"]["code"] == "context_overflow":
            if context and context[-1].get("seq") == row.seq - 1:
                context.pop()
        else:
            context += answered(row, bot)
    return context


def said(row: MessageRow, quoted: MessageRow | None, bot: Bot) -> Message:
    text, images = row.content, row.images or []
    quote = {}
    if quoted:
        quote = quoting(quoted.user_id if quoted.role == "user" else "assistant", quoted.content)
        images = [*(quoted.images or ()), *images]
    if row.in_room:
        text = spoken(row.user_id, row.user_name, Clock(bot.zone).local(row.at), text, **quote)
    elif quote:
        text = f"{json_line(quote).decode()}\n{text}"
    message = user_message(text, row.at / 1000, images)
    message["seq"] = row.seq
    return message


def answered(row: MessageRow, bot: Bot) -> list[Message]:
    steps = with_every_result(outcome_of(row).get("steps", ()))
    spoken_in_steps = sum(len(step["content"]) for step in steps if step["role"] == "assistant")
    text = row.content[spoken_in_steps:]
    if not text.strip():
        text = bot.phrases.picture if row.images else bot.phrases.no_reply
    answer = text_message("assistant", text)
    outcome_ms = outcome_of(row).get("timings", (0, 0, 0))[2]
    answer["at"], answer["seq"] = (row.at + outcome_ms) / 1000, row.seq
    return [*steps, answer]


def with_every_result(stored: Iterable[Message]) -> list[Message]:
    """A cancel can leave the last round's calls without results, which providers refuse."""
    steps = list(stored)
    open_calls: list[str] = []
    for step in steps:
        open_calls = [call["id"] for call in step.get("tool_calls", ())] or open_calls[1:]
    return [*steps, *(tool_message(call_id, NO_RESULT) for call_id in open_calls)]
