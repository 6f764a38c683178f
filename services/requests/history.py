"""What the routes for history, conversations and usage take."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .chat import Images
from .fields import Id, Label, Maybe, Request, Text, Time

MOST_ROWS = 1000


class UserPost(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"uid": "u1", "name": "小明"}]})

    uid: Id
    name: Maybe[Label] = None
    alias: Maybe[Label] = None


class MessagePost(Request):
    uid: Id
    uname: Maybe[Label] = None
    content: Text = ""
    timestamp: Maybe[Time] = None
    role: Literal["user", "assistant"] = "user"
    images: Images = []
    client_message_id: Maybe[Id] = None
    quotes: Maybe[Id] = Field(None, description="The client_message_id of a message it quotes.")

    @model_validator(mode="after")
    def has_something(self) -> Self:
        if not (self.content.strip() or self.images):
            raise ValueError("content: required and not blank, unless there are images")
        return self


class RoomPost(MessagePost):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"uid": "u1", "uname": "小明", "room_name": "家", "content": "周六爬山"}]
        }
    )

    room_id: Maybe[Id] = None
    room_name: Maybe[Label] = None

    @model_validator(mode="after")
    def has_room(self) -> Self:
        if not (self.room_id or self.room_name):
            raise ValueError("room_name or room_id: required")
        return self


class PrivatePost(MessagePost):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"uid": "u1", "to_name": "小爱", "content": "我住在北京"}]}
    )

    to_name: Maybe[Label] = None


class Query(BaseModel):
    """An empty filter is unset. An unknown one is refused: ignored, it would widen the answer."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def empty_is_unset(cls, fields: Any) -> Any:
        return {name: value for name, value in fields.items() if str(value).strip()}


Limit = Annotated[int, Field(ge=1, le=MOST_ROWS)]
Seq = Annotated[int, Field(ge=0, lt=2**62)]


class TimeQuery(Query):
    start_time: Label | None = None
    end_time: Label | None = None


class HistoryQuery(TimeQuery):
    uid: Id | None = None
    limit: Limit = 6


class RoomQuery(HistoryQuery):
    room_id: Id | None = None
    room_name: Label | None = None


class PrivateQuery(HistoryQuery):
    to_name: Label | None = None


class SearchQuery(TimeQuery):
    q: Annotated[Text, Field(max_length=1000)] = Field("", description="All these words occur.")
    conversation_id: Id | None = None
    room_id: Id | None = None
    user_id: Id | None = None
    limit: Limit = 20


class RecallQuery(Query):
    client_message_id: Id
    room_id: Id | None = None
    user_id: Id | None = None
    conversation_id: Id | None = None


class PageQuery(Query):
    limit: Limit = 50
    before: Seq | None = None
    after: Seq | None = None


class ConversationsQuery(Query):
    user_id: Id | None = None
    limit: Limit = 50
    before: Label | None = Field(None, description="The last item's id, or a time.")


class UsageQuery(TimeQuery):
    group_by: Literal["user", "room", "model", "day"] = "day"


class ConversationPatch(Request):
    title: Maybe[Label] = None
    room_name: Maybe[Label] = None
    room_id: Maybe[Id] = Field(None, description="Moves a room, with all it holds, to a new id.")
