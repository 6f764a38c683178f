"""A context as a provider gets it: one system message, alternating roles, nothing empty."""

from collections.abc import Mapping, Sequence

from ..model.exchange import JsonObject, WireMessage
from ..model.request.content import Content, joined
from .message import Message
from .phrases import Phrases

# A picture costs as much as pages of text, on every request that holds it.
PICTURE_TURNS = 3
MOST_PICTURES = 10


def recent_pictures(messages: Sequence[Message]) -> list[str]:
    """The keys of the pictures that the model sees: the newest, from the last few turns."""
    keys: list[str] = []
    replies = 0
    for message in reversed(messages):
        replies += message["role"] == "assistant" and "tool_calls" not in message
        if replies >= PICTURE_TURNS:
            break
        keys += reversed(message.get("images", ()))
    return list(dict.fromkeys(keys))[:MOST_PICTURES]


def wire_messages(
    system: str, messages: Sequence[Message], pictures: Mapping[str, str], phrases: Phrases
) -> list[WireMessage]:
    """`pictures` has a data URL for each key to show. The others become a placeholder."""
    wire: list[WireMessage] = [{"role": "system", "content": system}]
    if messages[0]["role"] != "user":
        wire.append({"role": "user", "content": phrases.opening})
    # A sticker that was posted forty times is shown once, where it was posted last.
    last_posted = {key: m for m in messages for key in m.get("images", ())} if pictures else {}
    for message in messages:
        item: WireMessage = {"role": message["role"], "content": message["content"]}
        if "images" in message:
            own = {key: url for key, url in pictures.items() if last_posted[key] is message}
            item["content"] = with_pictures(message, own, phrases)
        elif "tool_call_id" in message:
            item["tool_call_id"] = message["tool_call_id"]
        elif "tool_calls" in message:
            item["tool_calls"] = message["tool_calls"]
            if "reasoning_content" in message:
                item["reasoning_content"] = message["reasoning_content"]
        if item["role"] == wire[-1]["role"] != "tool":
            item["content"] = joined(wire.pop()["content"], item["content"], "\n")
        wire.append(item)
    return wire


def with_pictures(message: Message, pictures: Mapping[str, str], phrases: Phrases) -> Content:
    hidden = [phrases.picture for key in message["images"] if key not in pictures]
    text = " ".join([message["content"], *hidden]).strip()
    shown: list[JsonObject] = [
        {"type": "image_url", "image_url": {"url": pictures[key]}}
        for key in dict.fromkeys(message["images"])
        if key in pictures
    ]
    return joined(text, shown)
