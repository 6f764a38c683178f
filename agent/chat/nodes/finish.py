"""Every turn ends here, however it went: settle what is remembered, and clear the turn's inputs."""

import operator
from typing import cast

from langchain_core.messages import BaseMessage

from ...context.budget import SUMMARISE_ABOVE, Budget
from ...context.message import Context, total_tokens, without_reasoning
from ...errors import ErrorInfo
from ..dependencies import Dependencies
from ..prompting import unstreamed_messages
from ..release import with_reply, wordless
from ..result import TurnResult
from ..state import TURN_KEYS, ChatState, cleared, reply_messages, reply_text
from .postprocess import gathered

FINISH = "finish"


async def finish(state: ChatState, deps: Dependencies) -> ChatState:
    update, state = failed(state, deps) if state.get("error") else gathered(state, deps)
    progress, reply = state["progress"], reply_messages(state)
    is_remembered = progress["is_answered"] and not progress["is_refused"]
    memory = memory_after(state, is_remembered)
    if len(memory) != len(state["messages"]) or any(
        map(operator.is_not, memory, state["messages"])
    ):
        update |= unstreamed_messages(memory)

    is_checkpointed = is_remembered and not progress["is_edited"]
    update["last_run_id"] = state.get("run_id") if is_checkpointed else None
    if deps.on_result:
        result = TurnResult(
            error=cast(ErrorInfo | None, state.get("error")),
            content=state["response_content"],
            text=state.get("text"),
            data=state.get("data"),
            token_usage=state.get("token_usage"),
            picture_keys=state.get("db_image_keys") or (),
            output_pictures=[] if is_withheld(state, deps) else progress["output_pictures"],
            reply=reply,
            progress=progress,
            was_filtered=bool(state.get("was_filtered") and progress["attempts"]),
            is_checkpointed=is_checkpointed,
            to_summarise=to_summarise(state, memory, deps),
        )
        deps.on_result(result)
    unwanted = () if is_remembered else ("validated_prompt", "db_image_keys")
    return update | cleared(state, [*TURN_KEYS, *unwanted])


def failed(state: ChatState, deps: Dependencies) -> tuple[ChatState, ChatState]:
    """A failed turn keeps the text that has gone out, unless a node has refused it."""
    progress = state["progress"]
    if is_withheld(state, deps):
        state = with_reply(state, wordless(reply_messages(state)))
    update = cleared(state, ["text", "data"])
    update |= {"response_content": reply_text(state), "token_usage": progress["usage"]}
    return update, state | update


def is_withheld(state: ChatState, deps: Dependencies) -> bool:
    """Whether the reply was refused, or the turn ended before it could be passed on."""
    progress = state["progress"]
    awaits_release = deps.holds_reply or progress["asked"] is None
    return progress["is_refused"] or (awaits_release and not progress["is_answered"])


def memory_after(state: ChatState, is_remembered: bool) -> list[BaseMessage]:
    """A turn's instructions and reasoning end with it, even if the rest is remembered."""
    own = set(state["progress"]["message_ids"])
    memory = []
    for message in state["messages"]:
        if message.id not in own:
            memory.append(message)
        elif is_remembered and message.type != "system":
            memory.append(without_reasoning(message))
    return memory


def to_summarise(
    state: ChatState, memory: list[BaseMessage], deps: Dependencies
) -> tuple[Context, Budget] | None:
    progress, config = state["progress"], deps.bot.config
    if (shown := progress["shown"]) is None:  # No model was called.
        return None
    tokens = shown["tokens"] + total_tokens(reply_messages(state))
    fullness = max(tokens / max(progress["budget_tokens"], 1), len(memory) / config.max_messages)
    if fullness <= SUMMARISE_ABOVE and not progress["left_out"]:
        return None
    budget = Budget(progress["budget_tokens"], config.max_messages, config.history_window)
    return Context(state.get("summary") or "", [*progress["left_out"], *memory]), budget
