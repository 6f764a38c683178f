"""Jinja2 templates that turn a run's values into text to show and a JSON object."""

from .convert import Convert, ConvertChunk, ConvertInfo, ConvertInput, ConvertOutput
from .errors import CallError
from .filters import Filters

__all__ = [
    "CallError",
    "Convert",
    "ConvertChunk",
    "ConvertInfo",
    "ConvertInput",
    "ConvertOutput",
    "Filters",
]
