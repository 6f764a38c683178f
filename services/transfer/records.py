"""The lines of an export. Each is one JSON object, and its `type` says which of these it is."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import AfterValidator, ConfigDict, Field, StrictInt, TypeAdapter, model_validator
from pydantic.dataclasses import dataclass

from ...agent.text import storable
from ...db.conversations import ROOM_PREFIX
from ...db.keys import COUNTER_BITS
from ...db.messages import Role, Status
from ..conversations.log import STANDING_PREFIX
from ..requests.fields import as_id
from ..runs.result import Outcome

OUTCOME = TypeAdapter(Outcome)
# A misspelled field is refused: ignored, it would lose data.
STRICT = ConfigDict(extra="forbid")


def checked_outcome(outcome: dict[str, Any]) -> dict[str, Any]:
    OUTCOME.validate_python(outcome)
    try:
        orjson.dumps(outcome)
    except TypeError as error:
        raise ValueError(str(error)) from None
    return outcome


Id = Annotated[Annotated[str, Field(max_length=300)], AfterValidator(as_id)]
Text = Annotated[str, AfterValidator(storable)]
Time = StrictInt | str  # Read by `Clock`.
Count = Annotated[int, Field(ge=0, lt=2**53)]


@dataclass(config=STRICT, kw_only=True, slots=True)
class Header:
    type: Literal["header"]
    format: str
    version: int
    exported_at: Time | None = None
    user_id: Id | None = None  # None for a whole installation.


@dataclass(config=STRICT, kw_only=True, slots=True)
class User:
    type: Literal["user"]
    id: Id
    name: Text | None = None
    alias: Text | None = None
    created_at: Time
    token_salt: Id | None = None


@dataclass(config=STRICT, kw_only=True, slots=True)
class Conversation:
    type: Literal["conversation"]
    id: Id
    user_id: Id | None = None  # Its owner. None in a room.
    room_name: Text | None = None
    title: Text | None = None
    title_seq: Count | None = None
    updated_at: Time
    last_seq: Count = 0
    reset_seq: Count = 0
    summary: Text = ""
    summary_seq: Count = 0

    @model_validator(mode="after")
    def _check_owner(self) -> Self:
        if self.id.startswith(ROOM_PREFIX) != (self.user_id is None):
            raise ValueError("user_id: a private conversation has an owner, and a room has none")
        if self.id.startswith(STANDING_PREFIX) and self.id != f"{STANDING_PREFIX}{self.user_id}":
            raise ValueError(f"user_id: {self.id} is another user's standing conversation")
        if not self.reset_seq <= self.summary_seq <= self.last_seq:
            raise ValueError("summary_seq: it lies between reset_seq and last_seq")
        return self


@dataclass(config=STRICT, kw_only=True, slots=True)
class Member:
    type: Literal["member"]
    conversation_id: Annotated[Id, Field(pattern=f"^{ROOM_PREFIX}")]
    user_id: Id


@dataclass(config=ConfigDict(extra="forbid", val_json_bytes="base64"), kw_only=True, slots=True)
class Image:
    type: Literal["image"]
    key: Id
    data: bytes


@dataclass(config=STRICT, kw_only=True, slots=True)
class Message:
    type: Literal["message"]
    id: Id
    conversation_id: Id
    seq: Annotated[Count, Field(gt=0)]
    timestamp: Time
    tick: Annotated[int, Field(ge=0, lt=1 << COUNTER_BITS)] = 0  # Its order in that millisecond.
    role: Role
    user_id: Id
    user_name: Text | None = None
    to_name: Text | None = None
    content: Text
    images: list[Id] | None = None
    status: Status = "completed"
    client_message_id: Id | None = None
    quoted_id: Id | None = None
    run_id: Id | None = None
    outcome: Annotated[dict[str, Any], AfterValidator(checked_outcome)] | None = None

    @model_validator(mode="after")
    def _check_run(self) -> Self:
        if self.run_id and (self.run_id == self.id) != (self.role == "assistant"):
            raise ValueError("run_id: a reply's is its own id, and a message's is its reply's")
        if self.status != "completed" and self.run_id != self.id:
            raise ValueError("status: only a run's reply can be other than completed")
        if self.status == "failed" and "error" not in (self.outcome or ()):
            raise ValueError("outcome.error: required, since the run failed")
        return self


@dataclass(config=STRICT, kw_only=True, slots=True)
class Usage:
    type: Literal["usage"]
    timestamp: Time
    user_id: Id | None = None
    room_id: Id | None = None
    model: Text | None = None
    runs: Annotated[int, Field(ge=0, lt=2**31)] = 1
    prompt_tokens: Count = 0
    completion_tokens: Count = 0


@dataclass(config=STRICT, kw_only=True, slots=True)
class End:
    type: Literal["end"]
    records: Count  # How many lie between the header and this.


Record = User | Conversation | Member | Image | Message | Usage
Line = Annotated[Header | Record | End, Field(discriminator="type")]
