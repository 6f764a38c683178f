"""`ChatAgent`: the chat graph as a library, remembering through its checkpointer."""

import asyncio
import logging
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from dataclasses import replace
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Self, Unpack, cast

from langchain_core.runnables import RunnableConfig
from typing_extensions import TypedDict

from ..attachments import FolderStore, Picture
from ..context.message import Context
from ..errors import ChatloomError
from ..events import Emit, LiveEvent, Token
from ..locks import KeyedLocks
from ..model.exchange import JsonObject, TokenUsage
from ..threads import LoopThread
from .checkpoints import SqliteCheckpoints
from .config import ChatConfig
from .graph import ChatGraphBuilder, run_turn
from .run import RunContext
from .state import ChatOptions, ChatState

logger = logging.getLogger(__name__)


class ChatResult(TypedDict):
    success: bool
    content: str
    text: str
    data: JsonObject | None
    db_image_keys: list[str]
    output_images: list[Picture]
    token_usage: TokenUsage | None
    error: str | None


class ChatAgent:
    def __init__(self, config: ChatConfig | ChatGraphBuilder | None = None) -> None:
        """Takes a builder in place of a config where you have added nodes of your own."""
        config = config or ChatConfig()
        builder = ChatGraphBuilder(config) if isinstance(config, ChatConfig) else config
        self._bot = builder.bot
        self._checkpoints = self._open_storage()
        self.graph = builder.build(self._checkpoints)
        self._locks = KeyedLocks()
        self._refused: dict[str, bool] = {}
        self._summaries: dict[str, asyncio.Task[None]] = {}
        self._loop = LoopThread()

    def chat(self, thread_id: str, prompt: str, **options: Unpack[ChatOptions]) -> ChatResult:
        return self._loop.run(self.achat(thread_id, prompt, **options))

    def chat_stream(
        self, thread_id: str, prompt: str, **options: Unpack[ChatOptions]
    ) -> Generator[str, None, None]:
        return self._loop.iterate(self.achat_stream(thread_id, prompt, **options))

    async def achat(
        self, thread_id: str, prompt: str, **options: Unpack[ChatOptions]
    ) -> ChatResult:
        """The whole reply. A failure is reported in the result, with any partial text."""
        tokens: list[str] = []
        run = RunContext(emit=only_tokens(tokens.append))
        state = await self._take_turn(thread_id, prompt, options, run)
        content = state.get("response_content", "".join(tokens))
        text, error = state.get("text"), state.get("error")
        return {
            "success": not error,
            "content": content,
            "text": content if text is None else text,
            "data": state.get("data"),
            "db_image_keys": state.get("db_image_keys", []),
            "output_images": run.output_pictures,
            "token_usage": run.usage,
            "error": error["message"] if error else None,
        }

    async def achat_stream(
        self, thread_id: str, prompt: str, **options: Unpack[ChatOptions]
    ) -> AsyncGenerator[str, None]:
        """The reply's tokens. A failure raises `ChatloomError`; leaving early cancels the turn."""
        tokens: asyncio.Queue[str | None] = asyncio.Queue()
        run = RunContext(emit=only_tokens(tokens.put_nowait))
        turn = asyncio.create_task(self._take_turn(thread_id, prompt, options, run))
        turn.add_done_callback(lambda _: tokens.put_nowait(None))
        try:
            while (token := await tokens.get()) is not None:
                yield token
        finally:
            turn.cancel()
            await asyncio.wait([turn])
        if error := turn.result().get("error"):
            raise ChatloomError(error["code"], error["message"], retryable=error["retryable"])

    async def _take_turn(
        self, thread_id: str, prompt: str, options: ChatOptions, run: RunContext
    ) -> ChatState:
        if unknown := options.keys() - ChatOptions.__annotations__.keys():
            raise TypeError(f"Unknown option: {', '.join(sorted(unknown))}")
        thread_id = str(thread_id)
        inputs = cast(ChatState, {"conversation_id": thread_id, **options, "prompt": prompt})
        async with self._locks.take(thread_id):
            run.follows_refusal = self._refused.pop(thread_id, False)
            state = await run_turn(self.graph, thread_id, inputs, run)
            if run.was_refused:
                self._refused[thread_id] = True
        if not state.get("error") and run.wants_summary and thread_id not in self._summaries:
            summary = asyncio.create_task(self._summarise(thread_id, options, run))
            self._summaries[thread_id] = summary
            summary.add_done_callback(lambda _: self._summaries.pop(thread_id))
        return state

    async def _summarise(self, thread_id: str, options: ChatOptions, run: RunContext) -> None:
        """After the reply, so that nobody waits for it."""
        context = Context(run.context.summary, [*run.left_out, *run.context_after.messages])
        try:
            compaction = await self._bot.compact(context, run.budget, options)
        except ChatloomError as error:
            logger.warning("A summary failed with %s", error.code)
            return
        if compaction is None:
            return
        async with self._locks.take(thread_id):
            config: RunnableConfig = {"configurable": {"thread_id": thread_id}}
            messages = (await self.graph.aget_state(config)).values["messages"]
            # Turns that came meanwhile stay, after the messages that the summary left.
            if (first := compaction.context.messages[0]) in messages:
                kept = messages[messages.index(first) :]
                update = {"summary": compaction.context.summary, "messages": kept}
                await self.graph.aupdate_state(config, update, as_node="postprocess")

    def _open_storage(self) -> SqliteCheckpoints:
        config = self._bot.config
        if config.checkpoint_path:
            path = Path(config.checkpoint_path).expanduser()
            path.parent.mkdir(parents=True, exist_ok=True)
            checkpoints, folder = SqliteCheckpoints(path), Path(f"{path}.images")
        else:
            checkpoints, folder = SqliteCheckpoints(), Path(mkdtemp(prefix="chatloom-"))
            weakref.finalize(self, rmtree, folder, ignore_errors=True)
        self._bot.config = replace(
            config, picture_store=config.picture_store or FolderStore(folder)
        )
        return checkpoints

    async def _settle(self) -> None:
        """Finish this event loop's summaries, and close its connections."""
        loop = asyncio.get_running_loop()
        await asyncio.gather(*(t for t in self._summaries.values() if t.get_loop() is loop))
        await self._bot.models.aclose()

    def close(self) -> None:
        self._loop.close(self._settle)
        self._checkpoints.close()

    async def aclose(self) -> None:
        await self._settle()
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def only_tokens(receive: Callable[[str], None]) -> Emit:
    def emit(event: LiveEvent) -> None:
        if isinstance(event, Token):
            receive(event.text)

    return emit
