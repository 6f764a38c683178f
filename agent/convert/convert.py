import inspect
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from .. import defaults
from ..errors import SetupError
from ..language import Language
from .errors import TemplateName
from .filters import Filters
from .template import Template


@dataclass(frozen=True)
class ConvertInput:
    """One rendering's values, and any templates that take the place of the `Convert`'s own."""

    text_template: str | None = None
    data_template: str | None = None
    extras: Mapping[str, Any] | None = None


Extras = Mapping[str, Any] | ConvertInput


@dataclass(frozen=True)
class ConvertOutput:
    text: str
    data: dict[str, Any]


@dataclass(frozen=True)
class ConvertChunk:
    type: Literal["text", "data"]
    content: str | dict[str, Any]


@dataclass(frozen=True)
class ConvertInfo:
    name: str
    description: str


_INFO = {
    "en": ConvertInfo("Convert", "Formats values as text and as JSON data with Jinja2 templates."),
    "zh": ConvertInfo("模板转换", "用 Jinja2 模板把变量整理成文本和 JSON 数据。"),
}
_NO_TEXT = {"en": "No text template was given.", "zh": "未提供文本模板。"}
_NO_DATA = {"en": "No data template was given.", "zh": "未提供数据模板。"}


class Convert:
    """A text template and a data template, checked when made. A blank one counts as missing."""

    def __init__(
        self,
        text_template: str | None = None,
        data_template: str | None = None,
        *,
        language: Language = "en",
        filters: Filters | None = None,
        timezone: str = defaults.TIMEZONE,
    ) -> None:
        self._language = language
        self._zone = ZoneInfo(timezone)
        self._filters = dict(filters or {})
        for name, function in self._filters.items():
            if inspect.iscoroutinefunction(function):
                raise SetupError(f"The template filter '{name}' must not be async.")
        self._text = self._compile("text_template", text_template)
        self._data = self._compile("data_template", data_template)

    @staticmethod
    def info(language: Language = "en") -> ConvertInfo:
        return _INFO[language]

    def render(self, extras: Extras | None = None) -> ConvertOutput:
        """Render both templates, with a default message for one that is missing."""
        text = self.render_text(extras or {})
        data = self.render_data(extras or {})
        return ConvertOutput(
            _NO_TEXT[self._language] if text is None else text,
            {"message": _NO_DATA[self._language]} if data is None else data,
        )

    async def astream(self, extras: Extras | None = None) -> AsyncIterator[ConvertChunk]:
        output = self.render(extras)
        yield ConvertChunk("text", output.text)
        yield ConvertChunk("data", output.data)

    def render_text(self, variables: Extras) -> str | None:
        given = _as_input(variables)
        template = self._compile("text_template", given.text_template) or self._text
        return template.text(self._with_time(given)) if template else None

    def render_data(self, variables: Extras) -> dict[str, Any] | None:
        given = _as_input(variables)
        template = self._compile("data_template", given.data_template) or self._data
        return template.data(self._with_time(given)) if template else None

    def _with_time(self, given: ConvertInput) -> dict[str, Any]:
        return {"time": f"{datetime.now(self._zone):%Y-%m-%d %H:%M:%S}", **(given.extras or {})}

    def _compile(self, name: TemplateName, source: str | None) -> Template | None:
        if not source or source.isspace():
            return None
        return Template(name, source, self._language, self._filters)


def _as_input(extras: Extras) -> ConvertInput:
    return extras if isinstance(extras, ConvertInput) else ConvertInput(extras=extras)
