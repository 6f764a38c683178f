"""Estimates for operations that could take too much memory or time in a single step.

Each takes the operation's own arguments, and gives a size to hold against `MAX_SIZE` before
the operation runs. Any other operation is checked by its result.
"""

import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from .allowance import ITEM_SIZE, MAX_SIZE, check_bits, size_of

Cost = Callable[..., float]

_LINE_BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_PERCENT_FIELD = re.compile(r"%%|%(\([^()]*\))?([-+ #\d.*(]*)")
_LONGEST_FLOAT = 320
_SLOW = 20  # for filters that work through text in Python, a word or a tag at a time


def widths(format_spec: str) -> int:
    return sum(int(digits) for digits in re.findall(r"\d+", format_spec))


def _percent(text: Any, values: Any) -> float:
    if not isinstance(text, str):
        return 0
    size = values_size = size_of(values)
    for field in _PERCENT_FIELD.finditer(text):
        name, spec = field.groups("")
        if "(" in spec or size > MAX_SIZE:  # a name with brackets in it would hide its width
            return math.inf
        size += _LONGEST_FLOAT + widths(spec) + (values_size if name else 0)
        if "*" in spec and isinstance(values, tuple):
            size += sum(abs(value) for value in values if isinstance(value, int))
    return size


def _times(left: Any, right: Any) -> float:
    count, repeated = (left, right) if isinstance(left, int) else (right, left)
    if isinstance(count, int) and isinstance(repeated, str | bytes | list | tuple):
        return size_of(repeated) * count
    return 0


def _power(base: Any, exponent: Any) -> float:
    if isinstance(base, int) and isinstance(exponent, int):
        check_bits((base.bit_length() - 1) * exponent)
    return 0


def _padded(text: Any, width: int = 80, fill: str = " ") -> float:
    return width


def _replace(s: Any, old: Any, new: Any, count: int | None = None) -> float:
    found = str(s).count(str(old))
    return len(str(new)) * (found if count is None or count < 0 else min(found, count))


def _lines(text: str, keepends: bool = False) -> float:
    return ITEM_SIZE * sum(map(text.count, _LINE_BREAKS))


def _indent(s: Any, width: int | str = 4, first: bool = False, blank: bool = False) -> float:
    lines = 1 + _lines(str(s)) / ITEM_SIZE
    return lines * (ITEM_SIZE + (len(width) if isinstance(width, str) else max(width, 0)))


def _search(text: Any, chars: str | None = None, *bounds: int) -> float:
    """Stripping and searching backwards may compare each character with each."""
    return len(str(text)) * len(chars or "") / 100


def _split(text: str, sep: str | None = None, maxsplit: int = -1) -> float:
    most = MAX_SIZE // ITEM_SIZE
    return 0 if 0 <= maxsplit < most else ITEM_SIZE * len(text.split(sep, most))


def _rsplit(text: str, sep: str | None = None, maxsplit: int = -1) -> float:
    return max(_search(text, sep), _split(text, sep, maxsplit))


def _slow(value: Any) -> float:
    return _SLOW * size_of(value)


def _wordwrap(
    s: str,
    width: int = 79,
    break_long_words: bool = True,
    wrapstring: str | None = None,
    break_on_hyphens: bool = True,
) -> float:
    lines = 2 * len(s) / max(operator.index(width), 1) + _lines(s) / ITEM_SIZE
    return _slow(s) + lines * (ITEM_SIZE + len(wrapstring or ""))


def _round(value: Any, precision: int = 0, method: str = "common") -> float:
    return _power(10, abs(precision))


def _batch(value: Any, linecount: int, fill_with: Any = None) -> float:
    return 0 if fill_with is None else ITEM_SIZE * linecount


def _sort(
    value: Any, reverse: bool = False, case_sensitive: bool = False, attribute: Any = None
) -> float:
    """Each further attribute makes a lower-case copy of every item."""
    further = str(attribute).count(",")
    return further and further * (_SLOW * ITEM_SIZE + size_of(value))


def _groupby(
    value: Any, attribute: Any, default: Any = None, case_sensitive: bool = False
) -> float:
    return len(value) * size_of(default)


def lipsum(n: int = 5, html: bool = True, min: int = 20, max: int = 100) -> float:
    return _SLOW * n * (1 + abs(min) + abs(max))


OPERATORS: Mapping[str, Cost] = {"*": _times, "**": _power, "%": _percent}

FILTERS: Mapping[str, Cost] = {
    "batch": _batch,
    "center": _padded,
    "format": lambda value, *args, **kwargs: _percent(str(value), kwargs or args),
    "groupby": _groupby,
    "indent": _indent,
    "replace": _replace,
    "round": _round,
    "sort": _sort,
    "trim": _search,
    "wordwrap": _wordwrap,
    **dict.fromkeys(["striptags", "title", "urlencode", "wordcount"], _slow),
}

STRING_METHODS: Mapping[str, Cost] = {
    "join": lambda text, items: len(text) * len(items) + ITEM_SIZE * len(items),
    "replace": _replace,
    "rsplit": _rsplit,
    "split": _split,
    "splitlines": _lines,
    **dict.fromkeys(["center", "ljust", "rjust", "zfill"], _padded),
    **dict.fromkeys(["strip", "lstrip", "rstrip", "rfind", "rindex", "rpartition"], _search),
}
