import inspect
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal

from ..errors import SetupError
from ..language import Language
from ..text import storable
from .compiler import compile_template
from .errors import CallError, LineError, TemplateName
from .filters import Filters
from .json_output import to_object
from .sandbox import Sandbox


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
    ) -> None:
        self._language = language
        self._filters = dict(filters or {})
        for name, function in self._filters.items():
            if inspect.iscoroutinefunction(function):
                raise SetupError(f"The template filter '{name}' must not be async.")
        self._text = self._compile("text_template", text_template)
        self._data = self._compile("data_template", data_template)

    @staticmethod
    def info(language: Language = "en") -> ConvertInfo:
        return _INFO[language]

    def render(self, extras: Mapping[str, Any] | None = None) -> ConvertOutput:
        """Render both templates, with a default message for one that is missing."""
        text = self.render_text(extras or {})
        data = self.render_data(extras or {})
        return ConvertOutput(
            _NO_TEXT[self._language] if text is None else text,
            {"message": _NO_DATA[self._language]} if data is None else data,
        )

    async def astream(self, extras: Mapping[str, Any] | None = None) -> AsyncIterator[ConvertChunk]:
        output = self.render(extras)
        yield ConvertChunk("text", output.text)
        yield ConvertChunk("data", output.data)

    def render_text(self, variables: Mapping[str, Any]) -> str | None:
        if self._text is None:
            return None
        with self._blaming("text_template"):
            return storable("".join(Sandbox(self._filters).run(self._text, variables).parts))

    def render_data(self, variables: Mapping[str, Any]) -> dict[str, Any] | None:
        if self._data is None:
            return None
        with self._blaming("data_template"):
            sandbox = Sandbox(self._filters)
            return to_object(sandbox.run(self._data, variables), sandbox.allowance)

    def _compile(self, template: TemplateName, source: str | None) -> CodeType | None:
        if not source or source.isspace():
            return None
        with self._blaming(template):
            return compile_template(source, frozenset(self._filters))

    @contextmanager
    def _blaming(self, template: TemplateName) -> Iterator[None]:
        try:
            yield
        except LineError as error:
            raise CallError(
                template, error.line, error.stage, error.cause, self._language
            ) from error.__cause__
