"""A context as a provider gets it: one system message, alternating roles, nothing empty."""

from collections.abc import Mapping, Sequence
from typing import cast

from langchain_core.messages import BaseMessage, ToolMessage

from ..model.exchange import JsonObject, WireMessage
from ..model.langchain.messages import calls_of, from_langchain
from ..model.request.content import Content, joined
from .message import KEPT_REASONING, pictures_of, text_of
from .phrases import Phrases
from .rounds import BETWEEN_ROUNDS
from .speakers import STICKER_START

# A picture costs as much as pages of text, on every request that holds it.
PICTURE_TURNS = 3
MOST_PICTURES = 10
MOST_STICKERS = 3  # Limited, so that many stickers in a row don't push a photo out.

Urls = Mapping[str, Sequence[str]]


def recent_pictures(messages: Sequence[BaseMessage], most: int | None = MOST_PICTURES) -> list[str]:
    """The keys of the pictures that the model sees: the newest, from the last few turns."""
    keys: list[str] = []
    stickers: list[str] = []
    replies = 0
    for message in reversed(messages):
        replies += message.type == "ai" and not calls_of(message)
        if replies >= PICTURE_TURNS:
            break
        if own := pictures_of(message):
            (stickers if STICKER_START in text_of(message) else keys).extend(reversed(own))
    newest_stickers = list(dict.fromkeys(stickers))[:MOST_STICKERS]
    return list(dict.fromkeys([*keys, *newest_stickers]))[:most]


def wire_messages(
    system: str, messages: Sequence[BaseMessage], pictures: Urls, phrases: Phrases
) -> list[WireMessage]:
    """Make a valid request, whatever a node or a cancel has left in `messages`.

    `pictures` has a data URL for each key to show, or one for each part of a long picture. The
    others become a placeholder.
    """
    request = RequestMessages(system, phrases)
    # A sticker that was posted forty times is shown once, where it was posted last.
    last_posted = {key: m for m in messages for key in pictures_of(m)} if pictures else {}
    for message in messages:
        if message.type == "ai":
            request.add_reply(message)
        elif message.type == "tool":
            request.add_result(cast(ToolMessage, message).tool_call_id, text_of(message))
        elif message.type == "system":
            request.add_instructions(text_of(message))
        else:
            own = {key: urls for key, urls in pictures.items() if last_posted.get(key) is message}
            request.add_question(user_content(message, own, phrases))
    request.close_calls()
    return request.messages


class RequestMessages:
    """Takes messages in any order, and keeps the list valid."""

    def __init__(self, system: str, phrases: Phrases) -> None:
        self.messages: list[WireMessage] = [{"role": "system", "content": system}]
        self._phrases = phrases
        self._open_calls: list[str] = []
        self._calls: list[str] = []  # The ids of the last round's calls, answered or not.

    def add_instructions(self, text: str) -> None:
        self.messages[0]["content"] = joined(self.messages[0]["content"], text)

    def add_question(self, content: Content) -> None:
        self.close_calls()
        if self.messages[-1]["role"] == "tool":
            self.messages.append({"role": "assistant", "content": self._phrases.no_reply})
        self._add({"role": "user", "content": content or self._phrases.no_text})

    def add_reply(self, message: BaseMessage) -> None:
        self.close_calls()
        if len(self.messages) == 1:
            self.messages.append({"role": "user", "content": self._phrases.opening})
        item: WireMessage = {"role": "assistant", "content": text_of(message)}
        facts = message.additional_kwargs
        if KEPT_REASONING in facts:
            item["reasoning_content"] = facts[KEPT_REASONING]
        if calls := calls_of(message):
            item["tool_calls"], self._open_calls = calls, [call["id"] for call in calls]
            self._calls = list(self._open_calls)
            if reasoning := facts.get("reasoning_content"):
                item["reasoning_content"] = reasoning
            if signed := facts.get("signed"):
                item["signed"] = signed
        elif not item["content"]:
            item["content"] = self._phrases.no_reply
        self._add(item)

    def add_result(self, call_id: str, text: str) -> None:
        """Put a result in its call's order, which some chat templates rely on. Drop a stray."""
        if call_id in self._open_calls:
            self._open_calls.remove(call_id)
            later = set(self._calls[self._calls.index(call_id) + 1 :]) - {call_id}
            place = len(self.messages)
            while self.messages[place - 1].get("tool_call_id") in later:
                place -= 1
            result: WireMessage = {"role": "tool", "content": text or '""', "tool_call_id": call_id}
            self.messages.insert(place, result)

    def close_calls(self) -> None:
        while self._open_calls:
            self.add_result(self._open_calls[0], self._phrases.no_result)

    def _add(self, item: WireMessage) -> None:
        if item["role"] == self.messages[-1]["role"]:
            between = BETWEEN_ROUNDS if item["role"] == "assistant" else "\n"
            item["content"] = joined(self.messages.pop()["content"], item["content"], between)
        self.messages.append(item)


def user_content(message: BaseMessage, pictures: Urls, phrases: Phrases) -> Content:
    if not (keys := pictures_of(message)):
        is_text = isinstance(message.content, str)
        return text_of(message) if is_text else from_langchain(message)["content"]
    hidden = [phrases.picture for key in keys if key not in pictures]
    own = [pictures[key] for key in dict.fromkeys(keys) if key in pictures]
    cut = [phrases.long_picture.format(count=len(urls)) for urls in own if len(urls) > 1]
    shown: list[JsonObject] = [
        {"type": "image_url", "image_url": {"url": url}} for urls in own for url in urls
    ]
    return joined(" ".join([text_of(message), *hidden, *cut]).strip(), shown)
