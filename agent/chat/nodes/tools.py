"""Run the model's tool calls, one at a time. A failure goes back to the model as the result."""

import time

from ...context.message import tool_message
from ...errors import ChatloomError
from ...events import ToolCall, ToolResult
from ...tools.tool import ToolContext
from ...tools.toolbox import ToolOutcome, arguments_of
from ..bot import Bot
from ..run import ToolUse
from ..state import ChatState

MOST_CALLS = 50  # In one round. A model that is stuck can repeat a call thousands of times.
TOO_MANY = ToolOutcome(f"Not run: at most {MOST_CALLS} calls at a time.", is_error=True)


async def tools(state: ChatState, bot: Bot) -> ChatState:
    run = state["run"]
    toolbox = bot.tools_of(run)
    for index, call in enumerate(run.steps[-1]["tool_calls"]):
        name = call["function"]["name"]
        run.emit(ToolCall(call["id"], name, arguments_of(call["function"])))
        context = ToolContext(
            user_id=state.get("user_id"),
            room_id=run.room_id,
            conversation_id=state.get("conversation_id"),
            run_id=run.run_id,
            tool_call_id=call["id"],
            claims=run.claims,
        )
        started = time.monotonic()
        outcome = await toolbox.run(call["function"], context) if index < MOST_CALLS else TOO_MANY
        run.tool_uses.append(ToolUse(call, outcome, round((time.monotonic() - started) * 1000)))
        run.steps.append(tool_message(call["id"], outcome.content))
        run.emit(ToolResult(call["id"], name, outcome.content, outcome.is_error))
        if outcome.failure and run.stop_on_tool_failure:
            raise ChatloomError("tool_error", outcome.content)
    return {}
