"""The AI SDK's UI messages and their stream, for `useChat`."""

from .routes import router

__all__ = ["router"]
