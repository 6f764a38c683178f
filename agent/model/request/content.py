"""A message's content, which is a text or a list of parts."""

from ..exchange import JsonObject

Content = str | list[JsonObject]


def joined(first: Content, second: Content, between: str = "\n\n") -> Content:
    """A text for as long as both are, since not every server takes parts."""
    if not first or not second:
        return first or second
    if isinstance(first, str) and isinstance(second, str):
        return first + between + second
    return [*_parts(first), *_parts(second)]


def _parts(content: Content) -> list[JsonObject]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
