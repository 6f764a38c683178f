"""A local model in a child process, for when no provider is set.

`parent` is all that the server imports. `child`, `files`, `to_gguf` and `llama` run in the child.
"""

from .parent import EmbeddedModel, embedded_model

__all__ = ["EmbeddedModel", "embedded_model"]
