"""The built-in tool `generate_image`, over an OpenAI-compatible images API."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import aiohttp
import orjson
from pydantic import Field, JsonValue
from yarl import URL

from ..model.connections import Connections
from ..model.providers.failures import Failure, refusal
from ..model.providers.provider import Provider
from .function import function_tool
from .tool import Image, Tool

LARGEST_ANSWER = 32 << 20  # A 20 MB picture in base64.


@dataclass(frozen=True, kw_only=True)
class PictureGenerator:
    provider_name: str
    provider: Provider
    connections: Connections
    parameters: Mapping[str, JsonValue]  # `model`, `size` and the like.
    timeout: float

    def tool(self) -> Tool:
        return replace(function_tool(self.generate_image), timeout=self.timeout)

    async def generate_image(self, prompt: Annotated[str, Field(min_length=1)]) -> Image:
        """Draw a picture, which the user is shown. Describe all of it in the prompt: to change
        an earlier picture, repeat its prompt with the change."""
        try:
            return Image(await self._draw(prompt), "Don't add a link to it.")
        except Failure as caught:
            failure = caught
        except aiohttp.ClientError as error:
            failure = Failure("provider_error", "can't be reached", type(error).__name__)
        raise failure.public(self.provider_name, self.provider.secrets(), after_text=False)

    async def _draw(self, prompt: str) -> str | bytes:
        # No `response_format`: GPT image models refuse it. No retry: each picture is paid for.
        url, headers = self.provider.endpoint("images/generations")
        body = await self._request("POST", url, headers, {**self.parameters, "prompt": prompt})
        try:
            item = orjson.loads(body)["data"][0]
            if encoded := item.get("b64_json"):
                return str(encoded)
            link = str(item["url"])
            is_own = URL(link).absolute and URL(link).origin() == URL(url).origin()
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Failure("provider_error", "sent no picture", refusal(None, body).said) from None
        # The provider's own address may be a private one. Any other is read only if it is public.
        return await self._request("GET", link, headers) if is_own else link

    async def _request(
        self, method: str, url: str, headers: dict[str, str], body: object = None
    ) -> bytes:
        session = await self.connections.get()
        request = session.request(method, url, headers=headers, json=body, allow_redirects=False)
        async with request as response:
            data = bytearray()
            async for piece in response.content.iter_any():
                data += piece
                if len(data) > LARGEST_ANSWER:
                    raise Failure("provider_error", f"sent over {LARGEST_ANSWER >> 20} MB")
        if response.status >= 300:
            raise refusal(response.status, bytes(data))
        return bytes(data)
