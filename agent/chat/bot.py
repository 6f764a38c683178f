import asyncio
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from ..attachments import PictureReader
from ..context.budget import Budget
from ..context.message import Context, Message, count_tokens
from ..context.phrases import PHRASES
from ..context.summary import Compaction, compact
from ..errors import ChatloomError
from ..model.models import Models
from ..model.providers.provider import Provider
from ..tools.toolbox import Toolbox
from .config import ChatConfig
from .run import RunContext
from .state import ChatOptions

if TYPE_CHECKING:
    from ..convert import Convert


class Bot:
    """A config made ready for use: the parts that the nodes share."""

    def __init__(self, config: ChatConfig, models: Models | None = None) -> None:
        self.config = config
        self.models = models or config.build_models()
        self.reader = PictureReader()
        self.toolbox = Toolbox(
            config.tools, self.reader, config.tool_timeout, config.max_tool_output
        )
        self.phrases = PHRASES[config.language]
        self.zone = ZoneInfo(config.timezone)
        self.converter({})  # A broken template should stop start-up, not the first turn.

    async def check(self, options: ChatOptions) -> None:
        """Refuse an unknown provider or a broken template, before any model is called."""
        self.models.check(self.config.choices(options.get("provider"), options.get("model"))[0])
        if options.get("text_template") or options.get("data_template"):
            await asyncio.to_thread(self.converter, options)  # A new one is slow to compile.

    def templates(self, options: ChatOptions) -> tuple[str | None, str | None]:
        text = options.get("text_template") or self.config.text_template
        return text, options.get("data_template") or self.config.data_template

    def converter(self, options: ChatOptions) -> "Convert | None":
        text, data = self.templates(options)
        if not text and not data:
            return None
        from ..convert import Convert  # Jinja takes 2 MB, and most bots have no template.

        return Convert(text, data, language=self.config.language, filters=self.config.filters)

    def tools_of(self, run: RunContext) -> Toolbox:
        return run.toolbox or self.toolbox

    def fixed_tokens(self, run: RunContext) -> int:
        """What each request takes before its context."""
        return count_tokens(run.system_prompt) + self.tools_of(run).tokens

    def budget(self, run: RunContext, provider: str | None = None) -> Budget:
        """What is left for the summary and the messages."""
        tokens = min(self.config.max_prompt_tokens, self._context_tokens(provider))
        # Even a system prompt that fills the budget leaves room to remember something.
        tokens = max(tokens - self.fixed_tokens(run), tokens // 4)
        return Budget(tokens, self.config.max_messages, self.config.history_window)

    def require_fit(self, provider: str | None, tokens: int) -> None:
        """Some servers would cut a long prompt without a word."""
        if tokens > (most := self._context_tokens(provider)):
            cause = f"The messages take about {tokens} tokens, and the model reads {most}"
            raise ChatloomError("context_overflow", cause)

    def _context_tokens(self, provider: str | None) -> int:
        server = self.models.providers.get(provider or self.config.default_provider)
        return (isinstance(server, Provider) and server.context_tokens) or sys.maxsize

    async def compact(
        self,
        context: Context,
        budget: Budget,
        options: ChatOptions,
        earlier: Sequence[Message] = (),
    ) -> Compaction | None:
        choices = self.config.choices(options.get("provider"), options.get("model"))
        return await compact(context, budget, self.models, choices, self.phrases, earlier)
