"""OpenAI's chat completions, with a profile as the model."""

from .routes import router

__all__ = ["router"]
