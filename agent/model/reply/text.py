"""Text on its way from a provider: made safe to store, and safe to show."""

import re
from collections.abc import Iterable

HIDDEN = "[hidden]"
KEY_LIKE = re.compile(
    r"""
      (?<=://) [^/\s]+ (?=@)                                # a URL's user and password
    | (?<![A-Za-z0-9]) (?:sk-|ak-|gsk_|xai-|hf_|AIza) [\w*.-]{4,}
    | (?<=Bearer\ ) \S+
    | (?:(?<=[Kk]ey=)|(?<=[Tt]oken=)) [^\s&]+
    | (?<![\w.-]) [\w.-]* (?:
          (?=[A-Za-z]*\d) [A-Za-z0-9]{24}                   # a long random run
        | -[0-9a-f]{4}-[0-9a-f]{12}                         # a UUID
        | \*{3}                                             # a masked key
      ) [\w*.-]*
    """,
    re.VERBOSE | re.ASCII,
)


def redact(text: str, secrets: Iterable[str] = (), limit: int = 400) -> str:
    """One short line without the secrets, or anything that looks like one."""
    for secret in sorted(secrets, key=len, reverse=True):
        # A placeholder key such as "x" must not blank that letter in every word.
        pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, HIDDEN, text, flags=re.ASCII)
    line = " ".join(mended(text[: 2 * limit]).split())
    return KEY_LIKE.sub(HIDDEN, line)[:limit]


def mended(text: str) -> str:
    """Without NUL and lone surrogates, which databases refuse. Adjacent halves are joined."""
    return text.replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class SurrogateJoiner:
    """Joins the halves of a character that came in two chunks."""

    def __init__(self) -> None:
        self._half = ""

    def feed(self, text: str) -> str:
        text, self._half = self._half + text, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        return mended(text)


def unfinished_tag(text: str, *tags: str) -> int:
    """Where the text ends in the beginning of a tag, else its length. Tags start with "<"."""
    start = text.rfind("<")
    if start >= 0 and any(tag.startswith(text[start:]) for tag in tags):
        return start
    return len(text)
