"""A provider as an ordinary LangChain chat model."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from pydantic import Field, model_validator

from ..events import ignore
from ..threads import Portal
from .connections import Connections
from .endpoint import Endpoint
from .exchange import JsonObject, ModelReply, ModelRequest
from .langchain.callbacks import streamed
from .langchain.messages import from_langchain, reply_to_langchain
from .providers.provider import Provider


class ProviderChatModel(ChatOpenAI):
    """One model of one provider, with its habits, retries and time limits."""

    provider: Provider = Field(exclude=True, repr=False)
    provider_name: str = "default"
    connections: Connections = Field(default_factory=Connections, exclude=True, repr=False)

    if not TYPE_CHECKING:  # ChatOpenAI's own version needs the OpenAI SDK's clients.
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

    @cached_property
    def _portal(self) -> Portal:
        return Portal()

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
        return self._portal.run(partial(self._agenerate, messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        return self._portal.iterate(self._astream(messages, stop, **kwargs))

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **kwargs: Any,
    ) -> AsyncGenerator[ChatGenerationChunk, None]:
        call = partial(self.endpoint.call, self._request(messages, stop, kwargs), attempts=[])
        async with aclosing(streamed(call, self.model_name, None, ignore)) as pieces:
            async for piece in pieces:
                if isinstance(piece, ChatGenerationChunk):
                    yield piece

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
