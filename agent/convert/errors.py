from typing import Literal

from ..errors import ChatloomError
from ..language import Language
from ..text import storable

TemplateName = Literal["text_template", "data_template", "system_template"]
Stage = Literal["syntax", "rendering", "json"]

_MESSAGES = {
    "en": "{template}, line {line}: {stage} error: {cause}",
    "zh": "{template} 第 {line} 行：{stage}错误：{cause}",
}
_STAGES = {
    "en": {"syntax": "syntax", "rendering": "rendering", "json": "JSON"},
    "zh": {"syntax": "语法", "rendering": "渲染", "json": "JSON "},
}
_LONGEST_CAUSE = 300  # a cause may quote a value of any size


class CallError(ChatloomError):
    """A template that failed: which one, on which of its lines, and at which stage."""

    def __init__(
        self, template: TemplateName, line: int, stage: Stage, cause: str, language: Language = "en"
    ) -> None:
        message = _MESSAGES[language].format(
            template=template,
            line=line,
            stage=_STAGES[language][stage],
            cause=storable(cause[:_LONGEST_CAUSE]),
        )
        super().__init__("template_error", message)
        self.template = template
        self.line = line
        self.stage = stage


class LineError(Exception):
    """A failure that doesn't know yet which template it belongs to."""

    def __init__(self, line: int, stage: Stage, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.stage = stage
        self.cause = cause
