"""A LangChain tool as a `Tool`."""

from functools import partial
from typing import Any

import orjson
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ValidationError

from ..errors import describe
from ..model.exchange import JsonObject
from ..threads import in_own_thread
from .tool import Image, InvalidArgumentsError, Tool, ToolContext


def langchain_tool(tool: BaseTool) -> Tool:
    parameters = convert_to_openai_tool(tool)["function"].get("parameters", {"type": "object"})
    schema = tool.tool_call_schema if tool.args_schema else None

    async def call(text: str, context: ToolContext) -> object:
        arguments = json_object(text)
        if missing := set(parameters.get("required", ())) - arguments.keys():
            raise InvalidArgumentsError(f"Missing: {', '.join(sorted(missing))}")
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            # An injected argument is hidden from the model, which must not set it either.
            if unknown := arguments.keys() - parameters.get("properties", {}).keys():
                raise InvalidArgumentsError(f"Unknown: {', '.join(sorted(unknown))}")
            try:
                schema.model_validate(arguments)
            except ValidationError as error:
                raise InvalidArgumentsError(describe(error.errors())) from None
        return await invoke(tool, arguments, context)

    return Tool(tool.name, tool.description, parameters, call, is_langchain=True)


def json_object(text: str) -> JsonObject:
    try:
        arguments = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidArgumentsError(f"Invalid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise InvalidArgumentsError("They must be a JSON object")
    return arguments


async def invoke(tool: BaseTool, arguments: JsonObject, context: ToolContext) -> object:
    call = {"type": "tool_call", "name": tool.name, "args": arguments, "id": context.tool_call_id}
    if is_async(tool):
        message = await tool.ainvoke(call)
    else:  # `ainvoke` would take a thread of the event loop's pool, and hold it if it hung.
        message = await in_own_thread(partial(tool.invoke, call))
    if not isinstance(message, ToolMessage):
        return message
    if message.status == "error":
        raise RuntimeError(message.text)
    return message.content if isinstance(message.content, str) else from_blocks(message.content)


def is_async(tool: BaseTool) -> bool:
    """A subclass becomes async by overriding `_arun`, as LangChain documents."""
    subclasses = type(tool).__mro__[: type(tool).__mro__.index(BaseTool)]
    return bool(getattr(tool, "coroutine", any("_arun" in vars(kind) for kind in subclasses)))


def from_blocks(content: list[Any]) -> str | Image:
    """The texts, with the first picture. Other files are only named: a model can't read base64."""
    texts, picture = [], None
    for block in content:
        if isinstance(block, str):
            texts.append(block)
        elif block.get("type") == "text":
            texts.append(block["text"])
        elif block.get("type") == "image" and block.get("base64") and picture is None:
            picture = block["base64"]
        else:
            texts.append(f"[{block.get('type')}: {block.get('url') or block.get('mime_type')}]")
    return Image(picture, "\n".join(texts)) if picture else "\n".join(texts)
