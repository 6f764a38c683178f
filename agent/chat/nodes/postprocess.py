"""Make the turn's result from its messages."""

from ..dependencies import Dependencies
from ..release import release
from ..state import ChatState, reply_text


async def postprocess(state: ChatState, deps: Dependencies) -> ChatState:
    return gathered(state, deps)[0]


def gathered(state: ChatState, deps: Dependencies) -> tuple[ChatState, ChatState]:
    """The update, and the state as it is after that."""
    update, state = release(state, deps)
    result: ChatState = {
        "response_content": reply_text(state),
        "token_usage": state.get("token_usage") or state["progress"]["usage"],
    }
    return update | result, state | result
