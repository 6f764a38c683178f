"""A plain function as a tool: its signature is the schema, its docstring the description."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, Union, get_args, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PydanticUserError,
    ValidationError,
    create_model,
)
from typing_extensions import TypedDict

from agent.errors import describe
from agent.model.exchange import JsonObject
from agent.threads import in_own_thread

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # OpenAI's rule.


@dataclass(frozen=True, slots=True)
class ToolContext:
    """Who asks. A parameter with this annotation is hidden from the model."""

    user_id: str | None = None
    room_id: str | None = None
    conversation_id: str | None = None
    run_id: str | None = None
    tool_call_id: str = ""
    claims: Mapping[str, JsonValue] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Image:
    """Returned by a tool, it joins the reply. The model is told only the description."""

    source: bytes | str  # The file's bytes, base64, a data URL or a public URL.
    description: str = ""


class ToolDef(TypedDict):
    name: str
    description: NotRequired[str]
    func: Callable[..., Any]


class InvalidArgumentsError(ValueError):
    """The model's fault, not the tool's: the tool has not run."""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: JsonObject
    call: Callable[[str, ToolContext], Awaitable[object]]  # Takes the arguments as JSON text.
    timeout: float | None = None  # Seconds, where the toolbox's limit doesn't suit.
    keep_result: bool = True  # False keeps a result that quotes other messages out of the log.

    def __post_init__(self) -> None:
        if not TOOL_NAME.fullmatch(self.name):
            rule = "A tool's name is 1 to 64 ASCII letters, digits, _ or -"
            raise ValueError(f"{rule}, not {self.name!r}")

    @property
    def schema(self) -> JsonObject:
        function = {"name": self.name, "description": self.description}
        return {"type": "function", "function": {**function, "parameters": self.parameters}}


ToolLike = Union[Tool, ToolDef, Callable[..., Any], "BaseTool"]


def function_tool(
    function: Callable[..., Any], name: str | None = None, description: str | None = None
) -> Tool:
    inner = function.func if isinstance(function, partial) else function
    name = name or str(getattr(inner, "__name__", ""))
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ValueError(f"Tool {name}: it must return its result, not yield it")
    try:
        arguments, context_names = read_signature(function, inner, name)
        parameters = arguments.model_json_schema()
    except (NameError, PydanticUserError) as error:
        cause = str(error).partition(". ")[0].partition("\n")[0]
        raise ValueError(f"Tool {name}: its annotations give no JSON Schema: {cause}") from None
    del parameters["title"]
    is_async = inspect.iscoroutinefunction(function)

    async def call(text: str, context: ToolContext) -> object:
        values = parse_arguments(arguments, text) | dict.fromkeys(context_names, context)
        result = (
            function(**values) if is_async else await in_own_thread(partial(function, **values))
        )
        return await result if inspect.isawaitable(result) else result

    return Tool(name, description or inspect.getdoc(inner) or "", parameters, call)


def read_signature(
    function: Callable[..., Any], inner: Callable[..., Any], name: str
) -> tuple[type[BaseModel], list[str]]:
    """A model of the arguments that the model gives, and the parameters that take the context."""
    bound = function.keywords if isinstance(function, partial) else {}
    fields: dict[str, Any] = {}
    context_names = []
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise ValueError(f"Tool {name}: parameter {parameter.name} can't be passed by name")
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.name in bound:
            continue
        if names_context(hint := hint_of(parameter, inner)):
            context_names.append(parameter.name)
        else:
            default = ... if parameter.default is parameter.empty else parameter.default
            # Aliased, since a parameter may be named `json`, `schema` or `_id`.
            aliased = Annotated[hint, Field(alias=parameter.name)]  # type: ignore[valid-type]
            fields[f"field_{index}"] = (aliased, default)
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields), context_names


def hint_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """One at a time: a result's or a bound keyword's type may be known only to a type checker."""
    if parameter.annotation is parameter.empty:
        return Any
    source = inspect.unwrap(function)
    if not inspect.isroutine(source):
        method = source.__init__ if inspect.isclass(source) else type(source).__call__
        source = inspect.unwrap(method)
    alone = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    return get_type_hints(alone, getattr(source, "__globals__", {}), include_extras=True)["hint"]


def names_context(hint: object) -> bool:
    """However it is wrapped: as an argument, it would let the model say who asks."""
    return hint is ToolContext or any(map(names_context, get_args(hint)))


def parse_arguments(arguments: type[BaseModel], text: str) -> dict[str, Any]:
    """No text at all is invalid too: it means that the reply was cut before the arguments."""
    try:
        parsed = arguments.model_validate_json(text)
    except ValidationError as error:
        raise InvalidArgumentsError(describe(error.errors())) from None
    return {str(info.alias): getattr(parsed, key) for key, info in arguments.model_fields.items()}
