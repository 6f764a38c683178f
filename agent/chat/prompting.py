"""From the state to what a model is sent. generate uses it, as does an agent in its place."""

import asyncio
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack, cast

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.types import Overwrite

from ..attachments import Picture
from ..context.budget import fit, since_silence
from ..context.left_out import TOLD_TOKENS
from ..context.message import Context
from ..context.request import MOST_PICTURES, recent_pictures
from ..text import count_tokens
from .dependencies import Dependencies
from .passages import Passage, allowed, lacks_part_of_a_file, quoted
from .preface import preface
from .progress import Progress, Uncut, advanced, missing
from .state import ChatState, lacks_summary, reply_messages
from .surroundings import surroundings


@dataclass(frozen=True, slots=True)
class Prompting:
    state: ChatState
    deps: Dependencies
    context: Context  # It ends with the user's message.
    steps: list[BaseMessage]  # What has followed that message.
    progress: Progress
    pictures: Sequence[Picture] = ()  # Those that the model is shown.
    strips: Mapping[str, Sequence[Picture]] = field(default_factory=dict)  # Long ones' parts.

    @classmethod
    def begin(cls, state: ChatState, deps: Dependencies) -> "Prompting":
        """In the first round, add the user's message and fit the context to its budget."""
        messages, summary = state["messages"], state.get("summary") or ""
        if state["progress"]["asked"] is not None:
            steps = reply_messages(state)
            context = Context(summary, messages[: len(messages) - len(steps)])
            return cls(state, deps, context, steps, state["progress"])

        question, progress = ask(state, deps)
        return cls(state, deps, Context(summary, [*messages, question]), [], progress).fitted()

    def fitted(self) -> "Prompting":
        state, deps = self.state, self.deps
        # Always the same room for passages, so that where the context is cut doesn't vary.
        fixed = count_tokens(quoted(self.passages, deps.bot.phrases))
        fixed = max(fixed, room_for_passages(state, deps))
        fixed += count_tokens(
            instructions(state, deps) + preface(state, self.progress, deps.bot.phrases)
        )
        fixed += count_tokens(surroundings(state, deps, self.context.messages))
        if "left_out" in (state.get("loaded") or ()):
            fixed += TOLD_TOKENS
        budget = deps.bot.budget(fixed + deps.tool_tokens, state.get("provider"))
        progress = advanced(self.progress, budget_tokens=budget.tokens)
        if lacks_summary(state):
            progress = missing(progress, "over_budget")
        if lacks_part_of_a_file(self.passages, self.progress["found"]):
            progress = missing(progress, "files")
        if deps.history.is_whole:
            return Prompting(state, deps, self.context, self.steps, progress)
        context = since_silence(self.context, budget)
        return Prompting(state, deps, context, self.steps, progress).narrowed(fit(context, budget))

    async def refreshed(self) -> "Prompting":
        """Without what has been deleted since the turn began."""
        fresh, given = await self._reloaded(), self.state.get("passages") or []
        if given and len(kept := await self.deps.retriever.still_there(given)) < len(given):
            return replace(fresh, state=fresh.state | {"passages": kept})
        return fresh

    async def _reloaded(self) -> "Prompting":
        messages = [*self.context.messages, *self.steps]
        known = self.state | {"messages": messages, "progress": self.progress}
        if not (update := await self.deps.history.reload(known)):
            return self
        fresh = Prompting.begin(known | update, self.deps).noting(uncut=None).fitted()
        return replace(fresh, state=self.state | {"loaded": update["loaded"]})

    @property
    def passages(self) -> list[Passage]:
        refused = [*self.progress["filtered"], *self.progress["doubted"]]
        return allowed(self.state.get("passages") or (), refused)

    def noting(self, **changes: Unpack[Progress]) -> "Prompting":
        return replace(self, progress=advanced(self.progress, **changes))

    def narrowed(self, context: Context) -> "Prompting":
        """Show the model only this ending of the context."""
        if context is self.context:
            return self
        whole = Uncut(summary=self.context.summary, messages=self.context.messages[:-1])
        progress = advanced(self.progress, uncut=self.progress["uncut"] or whole)
        return replace(self, context=context, progress=missing(progress, "over_budget"))

    async def with_pictures(self) -> "Prompting":
        recent = recent_pictures([*self.context.messages, *self.steps], most=None)
        if not recent:
            return self
        own = self.state.get("preprocessed_images") or ()
        found = await load_pictures(recent[:MOST_PICTURES], own, self.deps)
        pictures = list(found.values())
        strips, lost_detail = await asyncio.to_thread(cut_long, pictures)
        lacks_some = len(found) < len(recent) or lost_detail
        progress = missing(self.progress, "pictures") if lacks_some else self.progress
        return replace(self, pictures=pictures, strips=strips, progress=progress)

    def update(self, added: Sequence[BaseMessage], progress: Progress) -> ChatState:
        """The state's update: the user's message if it is new, any cut, and these messages."""
        state, context, loaded = self.state, self.context, self.state.get("loaded")
        seqs = (message.additional_kwargs.get("seq") for message in context.messages)
        progress = advanced(progress, *added)
        progress["shown"] = {
            "first_seq": min(filter(None, seqs), default=None),
            "summary_seq": loaded["summary_seq"] if loaded and context.summary else None,
            "tokens": context.tokens,
        }
        progress["passages"] = self.passages
        update: ChatState = {"progress": progress}
        if context.summary != (state.get("summary") or ""):
            update["summary"] = context.summary
        if loaded and progress["revision"] is not None:
            update["loaded"] = loaded
        if progress.get("was_found_again"):
            update["passages"] = state["passages"]

        known, shown = state["messages"], [*context.messages, *self.steps]
        is_uncut = len(known) <= len(shown) and all(map(operator.is_, known, shown))
        if self.deps.holds_reply or not is_uncut:
            return update | unstreamed_messages([*shown, *added])
        update["messages"] = [*map(as_input, shown[len(known) :]), *added]
        return update


def ask(state: ChatState, deps: Dependencies) -> tuple[HumanMessage, Progress]:
    """The user's message, from what the nodes have made of the input."""
    text, pictures = state.get("validated_prompt") or "", list(state.get("db_image_keys") or ())
    question = deps.history.question(text, pictures)
    question.id = state["progress"]["question_id"]
    return question, advanced(
        state["progress"], question, asked={"text": text, "pictures": pictures}
    )


def as_input(question: BaseMessage) -> Any:
    """As a dict, since LangGraph would echo a message object in `stream_mode="messages"`."""
    facts = question.additional_kwargs
    return {"role": "user", "content": question.content, "id": question.id, **facts}


def unstreamed_messages(messages: list[BaseMessage]) -> ChatState:
    """An update that replaces all messages, and adds none to `stream_mode="messages"`."""
    return {"messages": cast(Any, Overwrite(messages))}


def instructions(state: ChatState, deps: Dependencies) -> str:
    prompt = state.get("system_prompt") or ""
    return f"{prompt}\n\n{deps.bot.phrases.room}".lstrip() if state.get("room_id") else prompt


def room_for_passages(state: ChatState, deps: Dependencies) -> int:
    """It shrinks with the budget, where a provider reads less than `max_prompt_tokens`."""
    whole = deps.bot.budget(0, state.get("provider")).tokens
    return deps.retriever.tokens * whole // deps.bot.config.max_prompt_tokens


def cut_long(pictures: Sequence[Picture]) -> tuple[dict[str, list[Picture]], bool]:
    from ..attachments.strips import cut  # Pillow loads at the first picture.

    return cut(pictures, MOST_PICTURES)


async def load_pictures(
    keys: Sequence[str], at_hand: Sequence[Picture], deps: Dependencies
) -> dict[str, Picture]:
    """Those that can be found, in the order of their keys."""
    found = {**deps.history.pictures, **{picture.key: picture for picture in at_hand}}
    store, missing = deps.bot.config.picture_store, [key for key in keys if key not in found]
    if store and missing:
        stored = await asyncio.to_thread(lambda: {key: store.get(key) for key in missing})
        found |= {key: Picture(key, data) for key, data in stored.items() if data}
    return {key: found[key] for key in keys if key in found}
