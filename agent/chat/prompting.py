"""From the state to what a model is sent. generate uses it, as does an agent in its place."""

import asyncio
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.types import Overwrite

from ..attachments import Picture, data_url
from ..context.budget import fit, since_silence
from ..context.message import Context, count_tokens, text_of
from ..context.request import recent_pictures, wire_messages
from ..model.exchange import WireMessage
from ..text import json_line
from .dependencies import Dependencies
from .progress import Progress, advanced
from .state import ChatState, reply_messages


@dataclass(frozen=True, slots=True)
class Prompting:
    state: ChatState
    deps: Dependencies
    context: Context  # It ends with the user's message.
    steps: list[BaseMessage]  # What has followed that message.
    progress: Progress

    @classmethod
    def begin(cls, state: ChatState, deps: Dependencies) -> "Prompting":
        """In the first round, add the user's message and fit the context to its budget."""
        messages, summary = state["messages"], state.get("summary") or ""
        if state["progress"]["asked"] is not None:
            steps = reply_messages(state)
            context = Context(summary, messages[: len(messages) - len(steps)])
            return cls(state, deps, context, steps, state["progress"])

        question, progress = ask(state, deps)
        context = Context(summary, [*messages, question])
        fixed = count_tokens(instructions(state, deps) + passages(state, deps))
        budget = deps.bot.budget(fixed + deps.bot.toolbox.tokens, state.get("provider"))
        progress["budget_tokens"] = budget.tokens
        if deps.history.is_whole:
            return cls(state, deps, context, [], progress)
        context = since_silence(context, budget)
        return cls(state, deps, context, [], progress).narrowed(fit(context, budget))

    def narrowed(self, context: Context) -> "Prompting":
        """Show the model only this ending of the context."""
        if context is self.context:
            return self
        left_out = [*self.progress["left_out"], *self.context.messages[: -len(context.messages)]]
        return replace(self, context=context, progress=advanced(self.progress, left_out=left_out))

    async def wire_messages(self) -> list[WireMessage]:
        state, deps, summary = self.state, self.deps, self.context.summary
        system = instructions(state, deps)
        if summary:
            system = f"{system}\n\n{deps.bot.phrases.summary_heading}\n{summary}".lstrip()
        messages = list(self.context.messages)
        # On the newest message and for this turn only, so that earlier messages stay cached.
        if messages and (quoted := passages(state, deps)):
            text = f"{quoted}\n\n{text_of(messages[-1])}"
            messages[-1] = messages[-1].model_copy(update={"content": text})
        messages += self.steps
        own = state.get("preprocessed_images") or ()
        pictures = await load_pictures(recent_pictures(messages), own, deps)
        urls = {key: data_url(key, picture.data) for key, picture in pictures.items()}
        return wire_messages(system, messages, urls, deps.bot.phrases)

    def update(self, added: Sequence[BaseMessage], progress: Progress) -> ChatState:
        """The state's update: the user's message if it is new, any cut, and these messages."""
        state, context, loaded = self.state, self.context, self.state.get("loaded")
        seqs = (message.additional_kwargs.get("seq") for message in context.messages)
        progress = advanced(progress, *added)
        progress["shown"] = {
            "first_seq": next(filter(None, seqs), None),
            "summary_seq": loaded["summary_seq"] if loaded and context.summary else None,
            "tokens": context.tokens,
        }
        update: ChatState = {"progress": progress}
        if context.summary != (state.get("summary") or ""):
            update["summary"] = context.summary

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


def passages(state: ChatState, deps: Dependencies) -> str:
    """One line of JSON each, so that no passage can pass for the user's words."""
    lines = [json_line(passage).decode() for passage in state.get("passages") or ()]
    return "\n".join([deps.bot.phrases.passages, *lines]) if lines else ""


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
