"""`@agent_def`: a method's signature and docstring, read as an agent."""

import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from itertools import islice
from traceback import walk_stack
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar, cast, get_type_hints

from pydantic import BaseModel, ConfigDict, JsonValue, PositiveInt

from ..model.exchange import JsonObject
from ..tools.tool import ToolLike
from .errors import AgentNotRegisteredError
from .results import add_report_attributes

In = TypeVar("In", bound=BaseModel, contravariant=True)
Out = TypeVar("Out", bound=BaseModel, covariant=True)

LONGEST_TTL = 100 * 365 * 86400


class CompactConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    enabled: bool = True
    max_prompt_tokens: PositiveInt = 8000

    def overridden(self, changes: "CompactConfig") -> "CompactConfig":
        return self.model_copy(update=changes.model_dump(exclude_unset=True))


@dataclass(frozen=True, eq=False)
class AgentSpec:
    name: str
    system_prompt: str
    input_model: type[BaseModel]
    output_model: type[BaseModel]
    output_schema: JsonObject
    ttl: int
    compact_config: CompactConfig


class BoundAgent(Protocol[In, Out]):
    def __call__(
        self,
        payload: In | Mapping[str, Any],
        tools: Sequence[ToolLike] | None = None,
        session_id: str | None = None,
        *,
        user_id: str | None = None,
        claims: Mapping[str, JsonValue] | None = None,
    ) -> Coroutine[Any, Any, Out]: ...


class AgentMethod(Protocol[In, Out]):
    """A declared method, as a type checker should see it."""

    def __get__(self, group: object, owner: type | None = None) -> BoundAgent[In, Out]: ...


def agent_def(
    *, ttl: int = 86400, compact_config: Mapping[str, Any] | None = None
) -> Callable[[Callable[[Any, In, Any], Coroutine[Any, Any, Out]]], AgentMethod[In, Out]]:
    """Declare an agent. The method's docstring is the system prompt, and its body never runs."""
    if type(ttl) is not int or ttl <= 0:
        raise ValueError(f"ttl: a positive whole number of seconds, not {ttl!r}")
    compaction = CompactConfig.model_validate(compact_config or {})
    # Annotations that are strings may name models of the class, or of the function around it.
    frames = [frame for frame, _ in islice(walk_stack(inspect.currentframe()), 1, 3)]
    names = {name: value for frame in reversed(frames) for name, value in frame.f_locals.items()}

    def declare(method: Callable[..., Any]) -> AgentMethod[In, Out]:
        spec = read_spec(method, names, min(ttl, LONGEST_TTL), compaction)

        @wraps(method)
        async def call(
            self: Any,
            payload: object,
            tools: object = None,
            session_id: object = None,
            *,
            user_id: object = None,
            claims: object = None,
        ) -> object:
            return await self._result_of(spec, payload, tools, session_id, user_id, claims)

        vars(call)["agent_spec"] = spec
        return cast(AgentMethod[In, Out], call)

    return declare


def read_spec(
    method: Callable[..., Any], names: dict[str, Any], ttl: int, compaction: CompactConfig
) -> AgentSpec:
    name = method.__name__
    if not inspect.iscoroutinefunction(method):
        raise TypeError(f"Agent {name}: declare it with `async def`")
    if list(inspect.signature(method).parameters) != ["self", "payload", "tools"]:
        raise TypeError(f"Agent {name}: its parameters must be (self, payload, tools)")
    if not (prompt := inspect.cleandoc(method.__doc__ or "").strip()):
        raise TypeError(f"Agent {name}: it needs a docstring, which is its system prompt")
    takes, gives = (model_of(method, part, names) for part in ("payload", "return"))
    add_report_attributes(gives)
    return AgentSpec(name, prompt, takes, gives, gives.model_json_schema(), ttl, compaction)


def model_of(method: Callable[..., Any], part: str, names: dict[str, Any]) -> type[BaseModel]:
    # One annotation at a time: that of `tools` may be imported only for the type checker.
    alone = SimpleNamespace(__annotations__={part: method.__annotations__.get(part)})
    try:
        model = get_type_hints(alone, inspect.unwrap(method).__globals__, names)[part]
    except NameError as error:
        raise TypeError(f"Agent {method.__name__}: {error}; define it before the group") from None
    if not (isinstance(model, type) and issubclass(model, BaseModel)) or model is BaseModel:
        raise TypeError(f"Agent {method.__name__}: annotate its {part} with a Pydantic model")
    return model


def specs_of(group: type) -> dict[str, AgentSpec]:
    """A class's agents by name, the inherited ones first."""
    members = {name: member for base in group.__mro__[::-1] for name, member in vars(base).items()}
    specs = (getattr(member, "agent_spec", None) for member in members.values())
    return {spec.name: spec for spec in specs if isinstance(spec, AgentSpec)}


def spec_named(specs: Mapping[str, AgentSpec], name: str) -> AgentSpec:
    if name not in specs:
        known = ", ".join(specs) or "none"
        raise AgentNotRegisteredError("not_found", f"No such agent: {name!r}. Agents: {known}.")
    return specs[name]
