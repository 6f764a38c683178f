from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from langgraph.channels import UntrackedValue
from typing_extensions import TypedDict

from ..attachments import Picture
from ..context.message import Message
from ..errors import ErrorInfo
from ..model.exchange import JsonObject, TokenUsage
from .run import RunContext


class ChatOptions(TypedDict, total=False):
    """What a caller may set for one turn."""

    model: Annotated[str | None, UntrackedValue]
    provider: Annotated[str | None, UntrackedValue]
    images: Annotated[Sequence[str | bytes] | None, UntrackedValue]
    system_prompt: Annotated[str | None, UntrackedValue]
    temperature: Annotated[float | None, UntrackedValue]
    user_id: Annotated[str | None, UntrackedValue]
    conversation_id: Annotated[str | None, UntrackedValue]
    user_info: Annotated[Mapping[str, Any] | None, UntrackedValue]
    text_template: Annotated[str | None, UntrackedValue]
    data_template: Annotated[str | None, UntrackedValue]


class ChatState(ChatOptions, total=False):
    """An untracked field lasts one turn. Only the last three reach the checkpoint."""

    prompt: Annotated[str, UntrackedValue]
    error: Annotated[ErrorInfo | None, UntrackedValue]

    # From preprocess.
    run: Annotated[RunContext, UntrackedValue]
    validated_prompt: Annotated[str, UntrackedValue]
    preprocessed_images: Annotated[list[Picture], UntrackedValue]
    db_image_keys: Annotated[list[str], UntrackedValue]

    # From convert.
    text: Annotated[str | None, UntrackedValue]
    data: Annotated[JsonObject | None, UntrackedValue]

    # From postprocess.
    response_content: Annotated[str, UntrackedValue]
    token_usage: Annotated[TokenUsage | None, UntrackedValue]

    # From generate, together and only once the model has answered: a run that fails or is
    # cancelled leaves them as they were.
    messages: list[Message]
    summary: str
    last_run_id: str
