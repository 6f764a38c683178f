"""The messages that are already in the context, which retrieval passes over."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from ....agent.context.message import CUT_MARK, text_of
from ....db.keys import Span
from ....db.lines import Line
from ....db.messages import MessageRow


class Shown(NamedTuple):
    conversation_key: int
    seqs: Collection[int]
    first_key: int
    asking_key: int  # Of the message that is being answered.
    prompts: Sequence[str]  # The users' messages, as the model reads them.

    def has(self, line: Line) -> bool:
        return line.conversation_key == self.conversation_key and line.seq in self.seqs


def shown_in(context: Sequence[BaseMessage], asking: MessageRow) -> Shown:
    said = [m for m in context if m.type == "human" and "seq" in m.additional_kwargs]
    first_at = said[0].additional_kwargs["at"] if said else 0
    first_key = Span(round(first_at * 1000)).first_key
    prompts = list(map(text_of, said))
    return Shown(asking.conversation_key, set(seqs_in(context)), first_key, asking.key, prompts)


def seqs_in(context: Sequence[BaseMessage]) -> Iterator[int]:
    """A message that has lost its middle counts as not shown."""
    asked = 0
    for message in context:
        # A new reply has no `seq` yet. It lies right after its message.
        seq = message.additional_kwargs.get("seq")
        if seq is not None and message.type == "human":
            asked = seq
        if CUT_MARK not in text_of(message):
            yield asked + 1 if seq is None else seq
