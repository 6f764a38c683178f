from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..language import Language
from ..text import storable
from .compiler import compile_template
from .errors import CallError, LineError, TemplateName
from .filters import Filters
from .json_output import to_object
from .sandbox import Sandbox


class Template:
    """One checked template. Its errors carry its name."""

    def __init__(
        self, name: TemplateName, source: str, language: Language, filters: Filters
    ) -> None:
        self._name = name
        self._language = language
        self._filters = filters
        with self._naming_errors():
            self._code = compile_template(source, frozenset(filters))

    def text(self, variables: Mapping[str, Any]) -> str:
        with self._naming_errors():
            return storable("".join(Sandbox(self._filters).run(self._code, variables).parts))

    def data(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        with self._naming_errors():
            sandbox = Sandbox(self._filters)
            return to_object(sandbox.run(self._code, variables), sandbox.allowance)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except LineError as error:
            raise CallError(
                self._name, error.line, error.stage, error.cause, self._language
            ) from error.__cause__
