from ..errors import ChatloomError
from .results import FinishReason


class FrameworkError(ChatloomError):
    """A declared agent's call failed. Its own `code` is the provider's, where that failed."""

    finish_reason: FinishReason = "error"


class AgentNotRegisteredError(FrameworkError):
    finish_reason = "not_registered"


class InputSchemaError(FrameworkError):
    finish_reason = "input_schema_invalid"


class OutputSchemaError(FrameworkError):
    finish_reason = "output_schema_invalid"


class ToolExecutionError(FrameworkError):
    finish_reason: FinishReason = "tool_error"
