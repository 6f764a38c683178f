"""From the log, which is the truth, to the context that a model is shown."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace

from ...agent.chat.bot import Bot
from ...agent.chat.run import RunContext
from ...agent.context.message import (
    Context,
    Message,
    reply_message,
    text_message,
    tool_message,
    user_message,
)
from ...agent.context.speakers import quoting, spoken
from ...agent.model.exchange import ModelReply, WireToolCall
from ...agent.text import json_line
from ...db import messages, summaries
from ...db.conversations import ConversationRow
from ...db.engine import Connection
from ...db.messages import MessageRow
from ...db.parts import ToolCall, ToolStepPart, answer_in, tool_steps_in
from ..requests.times import Clock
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


@dataclass(slots=True)
class ContextLoader:
    """Gives a run its checkpoint's context and what the log has gained, or rebuilds all of it."""

    storage: Storage
    bot: Bot
    conversation: ConversationRow
    message: MessageRow
    summary_seq: int | None = field(
        default=None, init=False
    )  # Where the summary that it gave ends.

    async def __call__(
        self, run: RunContext, checkpoint: Context, last_run_id: str | None
    ) -> Context:
        conversation, seq = self.conversation, self.message.seq
        self.summary_seq = conversation.summary_seq
        if (
            last_run_id is not None
            and last_run_id == conversation.checkpoint_run_id
            and conversation.summary_seq < conversation.checkpoint_seq < seq
        ):
            known, after = checkpoint, conversation.checkpoint_seq
        else:
            known, after = await self._summary()

        stretch = Stretch([], {}, is_whole=True)
        if after != seq - 1 or self.message.quoted_id:
            stretch = await self.storage.read(
                read_stretch, conversation.key, after, seq + 1, self.bot
            )
        # The run's own message is its input, whatever an earlier run made of it.
        own = replace(self.message, rewrite=None, is_withheld=False)
        stretch = replace(stretch, rows=[*(row for row in stretch.rows if row.seq < seq), own])
        earlier_runs = [row.run for row in stretch.rows if row.run]
        run.follows_refusal = any(earlier.was_refused for earlier in earlier_runs[-1:])
        earlier = known.messages if stretch.is_whole else []
        summary = "" if stretch.follows_silence else known.summary
        return Context(summary, [*earlier, *context_messages(stretch, self.bot)])

    async def _summary(self) -> tuple[Context, int]:
        """What a rebuilt context starts with, and the `seq` after which the log follows."""
        conversation, seq = self.conversation, self.message.seq
        has_summary = conversation.summary_seq > conversation.reset_seq
        rows = await self.storage.read(summaries.of, conversation.key) if has_summary else []
        self.summary_seq = summaries.end_of(rows, conversation.reset_seq)
        if self.summary_seq < seq:
            return Context(summaries.text_of(rows), []), self.summary_seq
        # A late answer to a message that the summary has passed.
        return Context("", []), min(conversation.reset_seq, seq - 1)


def context_messages(stretch: Stretch, bot: Bot) -> list[Message]:
    """Rewrites stand in for their messages, and what is withheld is left out."""
    context: list[Message] = []
    seqs = {row.id: row.seq for row in stretch.rows}
    for row in stretch.rows:
        if row.run and row.run.was_refused:
            while context and context[-1]["role"] == "user":  # Any of them may be the cause.
                context.pop()
        elif row.run and row.run.error_code == "context_overflow":
            if context and context[-1].get("seq") == seqs.get(row.run.message_id or ""):
                context.pop()
        elif row.is_withheld:
            continue
        elif row.role == "assistant":
            context += answered(row, bot)
        elif row.text_for_models.strip() or row.pictures:  # A rewrite may have left nothing.
            context.append(said(row, stretch.quoted.get(row.quoted_id or ""), bot))
    return context


def said(row: MessageRow, quoted: MessageRow | None, bot: Bot) -> Message:
    text, pictures = row.text_for_models, row.pictures
    quote = {}
    if quoted and not quoted.is_withheld:
        author = quoted.user_id if quoted.role == "user" else "assistant"
        quote = quoting(author, quoted.text_for_models)
        pictures = [*quoted.pictures, *pictures]
    if row.in_room:
        text = spoken(row.user_id, row.user_name, Clock(bot.zone).local(row.at), text, **quote)
    elif quote:
        text = f"{json_line(quote).decode()}\n{text}"
    message = user_message(text, row.at / 1000, pictures)
    message["seq"] = row.seq
    return message


def answered(row: MessageRow, bot: Bot) -> list[Message]:
    if row.rewrite is None:
        steps, text = tool_steps_in(row.parts), answer_in(row.parts, row.content)
    else:  # It stands for all of the reply.
        steps, text = [], row.rewrite
    if not text.strip():
        text = bot.phrases.picture if row.pictures else bot.phrases.no_reply
    answer = text_message("assistant", text)
    ended_at = row.at + ((row.run.total_ms or 0) if row.run else 0)
    answer["at"], answer["seq"] = ended_at / 1000, row.seq
    return [*(message for step in steps for message in tool_round(step)), answer]


def tool_round(step: ToolStepPart) -> list[Message]:
    """A cancel can leave calls without results, which providers refuse."""
    calls = [wire_call(call) for call in step["calls"]]
    results = [
        tool_message(call["id"], call["result"]["content"] if "result" in call else NO_RESULT)
        for call in step["calls"]
    ]
    return [reply_message(ModelReply(step["text"], "", calls, "tool_calls", None)), *results]


def wire_call(call: ToolCall) -> WireToolCall:
    wire: WireToolCall = {
        "id": call["id"],
        "type": "function",
        "function": {"name": call["name"], "arguments": call["arguments"]},
    }
    if "extra_content" in call:
        wire["extra_content"] = call["extra_content"]
    return wire
