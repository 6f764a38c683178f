"""One call of a declared agent, on chat's own nodes and compaction.

    compact ─► generate ⇄ tools ─► read the answer ⇄ repair

The nodes are called directly: a graph would add nothing here but most of the CPU time.
"""

import time
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import BaseModel

from ..chat.bot import Bot
from ..chat.nodes.generate import call_model, generate
from ..chat.nodes.tools import tools
from ..chat.run import RunContext
from ..chat.state import ChatState
from ..context.budget import Budget, fit
from ..context.message import Context, text_message, user_message
from ..errors import ChatloomError
from ..language import Language
from ..model.exchange import add_usage
from .answer import InvalidAnswerError, read_answer
from .errors import OutputSchemaError, ToolExecutionError
from .results import Meta
from .sessions import Session
from .spec import AgentSpec

MOST_REPAIRS = 2
TODAY: dict[Language, str] = {
    "en": "Today is {:%A, %Y-%m-%d}. The input:",
    "zh": "今天是 {:%Y-%m-%d（%A）}。输入：",
}
REPAIR: dict[Language, str] = {
    "en": "That answer does not fit the JSON Schema: {}\nWrite all of it again, as JSON alone.",
    "zh": "该回答不符合 JSON Schema：{}\n请重新写出完整的回答，只输出 JSON。",
}


@dataclass(slots=True)
class Call:
    spec: AgentSpec
    bot: Bot
    run: RunContext
    meta: Meta
    summarises: bool
    max_turns: int
    summary_error: ChatloomError | None = None

    @property
    def ran_out_of_rounds(self) -> bool:
        return self.run.tool_rounds >= self.bot.config.max_tool_rounds

    async def answer(self, payload: str, session: Session) -> BaseModel:
        """The session gains this turn only if it ends in a valid answer."""
        run = self.run
        state: ChatState = {"run": run, "conversation_id": self.meta["session_id"]}
        # The date goes with the message, so that the prompt's beginning stays the same.
        today = TODAY[self.bot.config.language].format(datetime.now(self.bot.zone))
        message = user_message(f"{today}\n{payload}", time.time())
        whole = Context(session.context.summary, [*session.context.messages, message])
        try:
            await self._settle_context(whole)
            await self._use_tools(state)
            result = await self._valid_answer(state)
        finally:
            self.meta["tool_calls"], self.meta["token_usage"] = len(run.tool_uses), run.usage
            self.meta["model"] = run.attempts[-1].model if run.attempts else None
        # What a failed summary left out is kept, within bounds, for the next call to summarise.
        kept = fit(whole, run.budget.share(2)) if self.summary_error else run.context
        session.context = Context(kept.summary, [*kept.messages, *run.steps])
        return result

    async def _settle_context(self, context: Context) -> None:
        run, meta = self.run, self.meta
        run.budget = self._budget(context)
        fixed = self.bot.fixed_tokens(run)
        meta["token_original"] = fixed + context.tokens
        if self.summarises and not run.budget.holds(context):
            try:
                compaction = await self.bot.compact(context, run.budget, {})
            except ChatloomError as error:
                self.summary_error, meta["compact_error"] = error, error.message
            else:
                if compaction:
                    context, meta["compactions"] = compaction.context, 1
                    prompt, completion = compaction.tokens
                    run.usage = {
                        "prompt_tokens": prompt,
                        "completion_tokens": completion,
                        "total_tokens": prompt + completion,
                    }
        run.context = fit(context, run.budget)
        meta["token_compacted"] = fixed + run.context.tokens

    def _budget(self, context: Context) -> Budget:
        """Its count of messages is that of this turn and of `max_turns` before it."""
        budget, messages = self.bot.budget(self.run), context.messages
        starts = [index for index, message in enumerate(messages) if message["role"] == "user"]
        return replace(budget, messages=len(messages) - starts[-self.max_turns - 1 :][0])

    async def _use_tools(self, state: ChatState) -> None:
        run = self.run
        try:
            while True:
                await generate(state, self.bot)
                self.meta["iterations"] += 1
                if "tool_calls" not in run.steps[-1]:
                    return
                await tools(state, self.bot)
        except ChatloomError as error:
            if error.code != "tool_error":
                raise
            failure = ToolExecutionError("tool_error", error.message)
            cause = run.tool_uses[-1].outcome.failure if run.tool_uses else None
            if cause is None:  # No tool failed: the model would not stop calling them.
                failure.finish_reason = "compact"
            raise failure from cause

    async def _valid_answer(self, state: ChatState) -> BaseModel:
        run, repairs = self.run, 0
        first = len(run.steps) - 1
        while True:
            try:
                result = read_answer(run.steps[-1]["content"], self.spec.output_model)
            except InvalidAnswerError as error:
                if (repairs := repairs + 1) > MOST_REPAIRS:
                    cut = ", and was cut off at max_tokens" if run.finish_reason == "length" else ""
                    name = self.spec.output_model.__name__
                    cause = f"The answer is no valid {name}{cut}: {error}"
                    raise OutputSchemaError("provider_error", cause) from None
                await self._repair(state, str(error))
            else:
                del run.steps[first:-1]  # Wrong answers would be a bad example to later calls.
                return result

    async def _repair(self, state: ChatState, problem: str) -> None:
        """Without tools, so that none runs again and the provider can enforce the schema."""
        run, phrases = self.run, self.bot.phrases
        run.steps.append(text_message("user", REPAIR[self.bot.config.language].format(problem)))
        reply = await call_model(state, self.bot, may_call_tools=False)
        run.steps.append(text_message("assistant", reply.content.strip() or phrases.no_reply))
        run.usage, run.finish_reason = add_usage(run.usage, reply.usage), reply.finish_reason
        self.meta["iterations"] += 1
