"""The tools of an MCP server, over one session that is opened again if the server dies.

It needs the `mcp` extra.
"""

import asyncio
import re
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from jsonschema.exceptions import best_match  # type: ignore[import-untyped]
from jsonschema.validators import validator_for  # type: ignore[import-untyped]
from langchain_core.tools import BaseTool
from langchain_mcp_adapters.sessions import Connection, create_session
from langchain_mcp_adapters.tools import load_mcp_tools
from mcp import ClientSession, McpError
from mcp.types import METHOD_NOT_FOUND
from referencing import Registry

from ..model.exchange import JsonObject
from ..model.reply.text import redact
from .langchain import invoke, json_object
from .tool import InvalidArgumentsError, Tool, ToolContext

T = TypeVar("T")

START_SECONDS = 60  # `npx` and `uvx` may download the server first.
PING_SECONDS = 2  # During a call.


@dataclass(frozen=True)
class Link:
    session: ClientSession
    tools: dict[str, BaseTool]
    keeper: asyncio.Task[None]

    async def is_alive(self) -> bool:
        try:
            await unless_lost(self.session.send_ping(), self.keeper)
        except Exception as error:
            return isinstance(error, McpError) and error.error.code == METHOD_NOT_FOUND
        return True

    async def call(self, name: str, arguments: JsonObject, context: ToolContext) -> object:
        if name not in self.tools:
            raise LookupError("its server no longer has it")
        watch = asyncio.create_task(self._until_dead())
        try:
            return await unless_lost(invoke(self.tools[name], arguments, context), watch)
        finally:
            watch.cancel()

    async def _until_dead(self) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            if not await self.is_alive():
                return


async def unless_lost(work: Coroutine[Any, Any, T], loss: asyncio.Task[None]) -> T:
    """The SDK leaves a request waiting for ever when its transport fails."""
    task = asyncio.create_task(work)
    try:
        await asyncio.wait([task, loss], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ConnectionError("the connection to its server was lost")
        return task.result()
    finally:
        task.cancel()


class McpServer:
    def __init__(self, name: str, connection: Connection, secrets: Sequence[str] = ()) -> None:
        self._name = name
        self._connection = connection
        self._secrets = secrets
        self._link: Link | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()
        self._connecting = asyncio.Lock()

    async def tools(self) -> dict[str, Tool]:
        """By the server's own names for them. Raises `ConnectionError`."""
        link = await self._live_link()
        return {name: self._tool(tool) for name, tool in link.tools.items()}

    async def aclose(self) -> None:
        keeper, link, self._link = self._keeper, self._link, None
        if keeper is not None:
            self._closing.set()
            if link is None:  # It is still waiting for the server's greeting.
                keeper.cancel()
            await asyncio.wait([keeper])

    def _tool(self, listed: BaseTool) -> Tool:
        assert isinstance(listed.args_schema, dict)
        schema = {"properties": {}, **listed.args_schema}  # OpenAI refuses an object without.
        # With a registry of its own, a `$ref` to a URL is not fetched.
        validator = validator_for(schema)(schema, registry=Registry())

        async def call(text: str, context: ToolContext) -> object:
            arguments = json_object(text)
            if problem := best_match(validator.iter_errors(arguments)):
                raise InvalidArgumentsError(f"{problem.json_path}: {problem.message}")
            link = await self._live_link()
            try:
                return await link.call(listed.name, arguments, context)
            except Exception as error:
                raise RuntimeError(self._cause(error)) from None

        # Two servers may use one name, and MCP allows dots, which providers don't.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{self._name}_{listed.name}")[-64:]
        return Tool(name, listed.description, schema, call, is_langchain=True)

    async def _live_link(self) -> Link:
        """Asking first, since a call that fails may have taken effect, and can't be sent again."""
        link = self._link
        if link and await link.is_alive():
            return link
        async with self._connecting:
            if self._link is None or self._link is link:
                await self.aclose()
                self._link = await self._connect()
            return self._link

    async def _connect(self) -> Link:
        ready: asyncio.Future[Link] = asyncio.get_running_loop().create_future()
        self._closing = closing = asyncio.Event()

        async def keep() -> None:
            """The SDK's sessions must be opened and closed by one task."""
            try:
                async with create_session(self._connection) as session:
                    await session.initialize()
                    tools = {tool.name: tool for tool in await load_mcp_tools(session)}
                    ready.set_result(Link(session, tools, keeper))
                    await closing.wait()
            except Exception as error:
                if not ready.done():
                    ready.set_exception(ConnectionError(self._cause(error)))

        self._keeper = keeper = asyncio.create_task(keep())
        await asyncio.wait([ready], timeout=START_SECONDS)
        if not ready.done():
            await self.aclose()
            raise ConnectionError(f"it did not answer within {START_SECONDS} seconds")
        return ready.result()

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return redact(str(error), self._secrets, limit=2000) or type(error).__name__
