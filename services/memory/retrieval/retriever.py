"""What a turn is shown beside its message: older messages and passages of documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from langchain_core.messages import BaseMessage

from ....agent.chat.passages import Passage, tokens_of
from ....db.conversations import ConversationRow
from ....db.engine import Connection
from ....db.lines import Lines
from ....db.messages import MessageRow
from ...files.finding import FoundFiles
from ..vectors.questions import Asked
from .documents import LEANS_ON, document_passages, query_after
from .knowledge import KnowledgeRetriever
from .meaning import gist_of
from .passages import message_passages
from .question import Question
from .ranking import Ranking
from .readable import Readable, readable_from
from .shown import seqs_in, shown_in
from .sources import still_there


@dataclass(frozen=True)
class LogRetriever(KnowledgeRetriever):
    conversation: ConversationRow
    message: MessageRow  # The one that is being answered.

    @property
    def tokens(self) -> int:
        return self.settings.tokens

    async def find(
        self,
        text: str,
        context: Sequence[BaseMessage],
        tokens: int,
        *,
        is_cut: bool,
        with_files: int = 0,
    ) -> list[Passage]:
        reads_log = tokens > 0 and (is_cut or self._spans_user or not self._has_start(context))
        is_searching = reads_log or (tokens > 0 and self.settings.roots)
        asking = partial(self._to_compare, text=text, reads_log=reads_log)
        nearness = await self._nearness(asking) if is_searching else None
        known = await self._in_knowledge(text, context, nearness) if tokens > 0 else []
        if not (reads_log or self.has_files(context)):
            return document_passages(known, tokens)

        # Recent files get the room that retrieval may not need.
        for_files = max(with_files - tokens, with_files // 2) if reads_log or known else with_files

        def read(connection: Connection) -> list[Passage]:
            readable, room = self._readable(connection), tokens
            recent, older = self._in_files(connection, readable, text, context, for_files)
            if recent:
                room = min(room, with_files - sum(map(tokens_of, recent)))
            found, said = sorted([*known, *older], key=lambda one: -one.score), []
            if reads_log:
                shown = shown_in(context, self.message)
                # Scores can't be compared. So each kind may have half, and what the other leaves.
                left = room - sum(map(tokens_of, document_passages(found, room // 2)))
                lines, question = self._asked(connection, readable, text, shown.prompts)
                ranked = Ranking(lines, question, shown, nearness).best()
                said = message_passages(
                    connection, ranked, question.query, self.settings.clock, left
                )
            return [*document_passages(found, room - sum(map(tokens_of, said))), *said, *recent]

        return await self.storage.read(read)

    def _in_files(
        self,
        connection: Connection,
        readable: Readable,
        text: str,
        context: Sequence[BaseMessage],
        tokens: int,
    ) -> FoundFiles:
        finder, message, extents = self.settings.files, self.message, readable.extents
        if not (finder and tokens and finder.may_find(connection, message, extents)):
            return FoundFiles()
        return finder.find(connection, message, query_after(text, context), extents, tokens)

    def has_files(self, context: Sequence[BaseMessage]) -> bool:
        if self.message.files or self.message.quoted_id:
            return True
        return any("has_files" in message.additional_kwargs for message in context)

    async def still_there(self, passages: Sequence[Passage]) -> list[Passage]:
        return await self.storage.read(still_there, passages)

    def _has_start(self, context: Sequence[BaseMessage]) -> bool:
        """Whether the model sees the conversation's first message."""
        start = self.conversation.reset_seq + 1
        return self.message.seq <= start or any(seq <= start for seq in seqs_in(context))

    @property
    def _spans_user(self) -> bool:
        return self.settings.spans_user and self.conversation.room_id is None

    def _to_compare(self, connection: Connection, text: str, reads_log: bool) -> Asked:
        lines, question = self._asked(connection, self._readable(connection), text)
        return Asked(gist_of(question), lines.wanted if reads_log else None, self.settings.roots)

    def _readable(self, connection: Connection) -> Readable:
        window = self.settings.window
        return readable_from(connection, self.conversation, self.message, window, self._spans_user)

    def _asked(
        self, connection: Connection, readable: Readable, text: str, prompts: Sequence[str] = ()
    ) -> tuple[Lines, Question]:
        message, clock = self.message, self.settings.clock
        lines = Lines.of(connection, readable.wanted, readable.size)

        def before() -> list[str]:
            return [line.text for line in lines.before(message, LEANS_ON)]

        now = clock.local(message.at)
        if message.in_room:  # There, a context's lines are JSON, and from many people.
            return lines, Question.of(text, now, lines.members(), before)
        return lines, Question.of(text, now, (), before, prompts)
