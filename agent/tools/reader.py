import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from .function import function_tool
from .tool import Tool, ToolDef, ToolLike

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

REMEMBERED_FUNCTIONS = 128


class ToolReader:
    """Makes a `Tool` of each form. It remembers functions, whose signatures are slow to read."""

    def __init__(self) -> None:
        self._remembered = lru_cache(REMEMBERED_FUNCTIONS)(function_tool)

    def read(self, tool: ToolLike) -> Tool:
        if isinstance(tool, Tool):
            return tool
        if isinstance(tool, Mapping):
            if not callable(tool.get("func")) or tool.keys() - ToolDef.__annotations__.keys():
                raise TypeError("A tool's dict holds `name`, a function `func` and `description`")
            return self._function(tool["func"], tool.get("name"), tool.get("description"))
        if hasattr(tool, "tool_call_schema"):
            from .langchain import langchain_tool

            return langchain_tool(cast("BaseTool", tool))
        if not callable(tool):
            raise TypeError(f"A tool is a function, not a {type(tool).__name__}")
        return self._function(tool, None, None)

    def _function(
        self, function: Callable[..., Any], name: str | None, description: str | None
    ) -> Tool:
        # Other callables may be unhashable, or equal without being the same.
        read = self._remembered if inspect.isroutine(function) else function_tool
        return read(function, name, description)
