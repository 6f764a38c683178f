"""The `ChatOpenAI` subclass: LangChain once a call, not once a token."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult, LLMResult
from langchain_openai import ChatOpenAI
from pydantic import Field, model_validator

from ..events import Emit, LiveEvent, Token, ignore
from .connections import Connections
from .endpoint import Endpoint
from .exchange import Attempt, JsonObject, ModelReply, ModelRequest
from .langchain.messages import from_langchain, reply_to_langchain, to_langchain
from .providers.provider import Provider


class ProviderChatModel(ChatOpenAI):
    """One model of one provider. `complete` is the fast way in; `ainvoke` and the rest work too."""

    provider: Provider = Field(exclude=True, repr=False)
    provider_name: str = "default"
    connections: Connections = Field(default_factory=Connections, exclude=True, repr=False)

    if not TYPE_CHECKING:  # ChatOpenAI's own versions of these need the OpenAI SDK's clients.
        _stream = BaseChatModel._stream
        with_structured_output = BaseChatModel.with_structured_output

    @model_validator(mode="before")
    @classmethod
    def validate_temperature(cls, values: JsonObject) -> JsonObject:
        """Replaces ChatOpenAI's, which sets a temperature that nobody asked for."""
        if not (values.get("model") or values.get("model_name")):
            if not (default := getattr(values.get("provider"), "model", None)):
                raise ValueError("model: name one here or in the provider")
            return {**values, "model": default}
        return values

    @model_validator(mode="after")
    def validate_environment(self) -> Self:
        """Replaces ChatOpenAI's, which builds two SDK clients."""
        return self

    @classmethod
    def is_lc_serializable(cls) -> bool:
        return False

    @cached_property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.provider_name, self.provider, self.model_name, self.connections)

    @classmethod
    def around(cls, endpoint: Endpoint) -> Self:
        """Shares what the endpoint has learned about its model."""
        model = cls(provider=endpoint.provider, model=endpoint.model)
        model.__dict__["endpoint"] = endpoint
        return model

    async def complete(
        self,
        request: ModelRequest,
        emit: Emit,
        attempts: list[Attempt],
        manager: AsyncCallbackManager,
    ) -> ModelReply:
        """One call, shown to the manager's callbacks."""
        shown = {"temperature": request.temperature, "max_tokens": request.max_tokens}
        shown = {name: value for name, value in shown.items() if value is not None}
        manager.add_metadata(dict(self._get_ls_params(None, **shown)))
        (run,) = await manager.on_chat_model_start(
            {"name": self.get_name(), "id": self.lc_id()},
            [[to_langchain(message) for message in request.messages]],
            invocation_params=self._get_invocation_params(
                **{**request.parameters, **shown, "tools": list(request.tools)}
            ),
        )
        try:
            reply = await self.endpoint.call(request, emit, attempts)
        except BaseException as error:
            await run.on_llm_error(error)
            raise
        result = self._result(reply)
        await run.on_llm_end(
            LLMResult(generations=[list(result.generations)], llm_output=result.llm_output)
        )
        return reply

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> ChatResult:
        request = self._request(messages, stop, kwargs)
        return self._result(await self.endpoint.call(request, ignore, []))

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> ChatResult:
        with ThreadPoolExecutor(1) as thread:  # This thread may have a running loop.
            return thread.submit(asyncio.run, self._agenerate(messages, stop, **kwargs)).result()

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        events: asyncio.Queue[LiveEvent | None] = asyncio.Queue()
        request = self._request(messages, stop, kwargs)
        call = asyncio.create_task(self.endpoint.call(request, events.put_nowait, []))
        call.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                if isinstance(event, Token):
                    yield ChatGenerationChunk(message=AIMessageChunk(content=event.text))
            whole = reply_to_langchain(await call, self.model_name)
        finally:
            call.cancel()
        rest = whole.model_dump(exclude={"type", "content"})
        yield ChatGenerationChunk(message=AIMessageChunk(content="", chunk_position="last", **rest))

    def _request(
        self, messages: list[BaseMessage], stop: list[str] | None, kwargs: JsonObject
    ) -> ModelRequest:
        parameters = {**self._default_params, **kwargs, **({"stop": stop} if stop else {})}
        parameters |= parameters.pop("extra_body", {})
        cap = parameters.pop("max_completion_tokens", None)
        return ModelRequest(
            [from_langchain(message) for message in messages],
            tools=parameters.pop("tools", ()),
            max_tokens=parameters.pop("max_tokens", cap),
            parameters=parameters,
        )

    def _result(self, reply: ModelReply) -> ChatResult:
        return ChatResult(
            generations=[ChatGeneration(message=reply_to_langchain(reply, self.model_name))],
            llm_output={"token_usage": reply.usage, "model_name": self.model_name},
        )
