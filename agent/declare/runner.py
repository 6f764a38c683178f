"""Running declared agents on one model: for a group, or for the server."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError

from ..chat.bot import Bot
from ..chat.config import ChatConfig
from ..chat.run import RunContext, Tuning
from ..context.message import Context
from ..errors import ChatloomError, describe
from ..model.models import Models
from ..text import storable
from ..tools.reader import ToolReader
from ..tools.tool import ToolLike
from ..tools.toolbox import Toolbox
from .call import Call
from .errors import (
    AgentNotRegisteredError,
    FrameworkError,
    InputSchemaError,
    ToolExecutionError,
)
from .results import Envelope, FinishReason, Meta, Report, attach, new_meta, report_of
from .sessions import Session, Sessions
from .spec import AgentSpec, CompactConfig

Payload = BaseModel | Mapping[str, Any] | bytes  # Bytes are JSON.
Tools = Sequence[ToolLike] | None


@dataclass(kw_only=True)
class Runner:
    specs: Mapping[str, AgentSpec]
    config: ChatConfig
    models: Models
    sessions: Sessions
    namespace: str  # Keeps apart the sessions of groups that share a store.
    compaction: CompactConfig
    max_turns: int
    logger: logging.Logger
    parameters: Mapping[str, Any] = field(default_factory=dict)
    _bots: dict[int, Bot] = field(default_factory=dict, init=False)
    _tools: ToolReader = field(default_factory=ToolReader, init=False)

    def spec(self, name: str) -> AgentSpec:
        if name not in self.specs:
            known = ", ".join(self.specs) or "none"
            raise AgentNotRegisteredError("not_found", f"No such agent: {name!r}. Agents: {known}.")
        return self.specs[name]

    async def envelope(
        self, name: str, payload: Payload, tools: Tools, session_id: str | None
    ) -> Envelope:
        meta = new_meta(name, session_id)
        try:
            result = await self.result(self.spec(name), payload, tools, meta)
        except FrameworkError as error:
            meta["error"] = error.info()
            return {"ok": False, "data": None, "finish_reason": error.finish_reason, "meta": meta}
        reason = report_of(result).finish_reason
        return {"ok": True, "data": result, "finish_reason": reason, "meta": meta}

    async def result(
        self, spec: AgentSpec, payload: Payload, tools: Tools, meta: Meta
    ) -> BaseModel:
        """Fills `meta` in as it goes. Every failure is a `FrameworkError`."""
        try:
            return await self._answer(spec, payload, tools, meta)
        except ChatloomError as error:
            self.logger.info("agent=%s failed with %s", spec.name, error.code)
            if isinstance(error, FrameworkError):
                raise
            raise FrameworkError(
                error.code, error.message, retryable=error.retryable, retry_after=error.retry_after
            ) from None
        except Exception as error:
            self.logger.exception("agent=%s failed unexpectedly", spec.name)
            cause = f"The call failed with {type(error).__name__}; see the log"
            raise FrameworkError("internal_error", cause) from error

    async def _answer(
        self, spec: AgentSpec, payload: Payload, tools: Tools, meta: Meta
    ) -> BaseModel:
        text = checked(payload, spec.input_model)
        compaction = self.compaction.overridden(spec.compact_config)
        bot = self._bot(compaction.max_prompt_tokens)
        run = RunContext(
            system_prompt=spec.system_prompt,
            toolbox=self._toolbox(tools or (), bot),
            stop_on_tool_failure=True,
            tuning=Tuning(parameters=self.parameters, output_schema=spec.output_schema),
        )
        call = Call(spec, bot, run, meta, compaction.enabled, self.max_turns)
        async with (
            nullcontext(Session(Context("", [])))
            if meta["session_id"] in (None, "")
            else self.sessions.open((self.namespace, spec.name, str(meta["session_id"])), spec.ttl)
        ) as session:
            meta["session_reset"] = session.was_reset
            result = await call.answer(text, session)

        if error := call.summary_error:
            self.logger.warning("agent=%s: its summary failed with %s", spec.name, error.code)
        reason: FinishReason = "reset" if session.was_reset else "stop"
        attach(result, Report(True, "compact" if call.ran_out_of_rounds else reason, meta))
        self.logger.info("agent=%s answered, with %d tool calls", spec.name, meta["tool_calls"])
        return result

    def _bot(self, tokens: int) -> Bot:
        if tokens not in self._bots:
            self._bots[tokens] = Bot(replace(self.config, max_prompt_tokens=tokens), self.models)
        return self._bots[tokens]

    def _toolbox(self, tools: Sequence[ToolLike], bot: Bot) -> Toolbox:
        limits = self.config.tool_timeout, self.config.max_tool_output
        try:
            return Toolbox(map(self._tools.read, tools), bot.reader, *limits)
        except (TypeError, ValueError) as error:
            raise ToolExecutionError("invalid_request", f"tools: {error}") from error


def checked(payload: Payload, model: type[BaseModel]) -> str:
    """The valid payload, as JSON."""
    try:
        if isinstance(payload, bytes):
            return model.model_validate_json(payload).model_dump_json()
        return model.model_validate(payload).model_dump_json()
    except ValidationError as error:
        problems = [{**p, "loc": ("payload", *p["loc"])} for p in error.errors()]
        raise InputSchemaError("invalid_request", describe(problems)) from error
    except PydanticSerializationError as error:
        raise InputSchemaError("invalid_request", storable(f"payload: {error}")) from error
