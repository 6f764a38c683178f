"""The chat graph, and `ChatAgent`, which runs it without a server."""

from .agent import ChatAgent, ChatResult
from .config import ChatConfig
from .graph import ChatGraphBuilder
from .state import ChatState, reply_text

__all__ = ["ChatAgent", "ChatConfig", "ChatGraphBuilder", "ChatResult", "ChatState", "reply_text"]
