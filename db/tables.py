"""The schema. A `key` is internal; an `id` is what callers know. Times are epoch milliseconds."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

Key = BigInteger().with_variant(Integer, "sqlite")  # Only INTEGER is SQLite's rowid.
Json = JSON(none_as_null=True)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    condition = text(where)
    return Index(name, *columns, unique=unique, sqlite_where=condition, postgresql_where=condition)


users = Table(
    "users",
    metadata,
    Column("key", Key, primary_key=True),
    Column("id", Text, nullable=False),
    Column("name", Text),
    Column("alias", Text),
    Column("token_salt", Text, nullable=False),  # In each token, so that none outlives its user.
    Column("created_at", BigInteger, nullable=False),
    Index("users_by_id", "id", unique=True),
    sqlite_autoincrement=True,
)

conversations = Table(
    "conversations",
    metadata,
    Column("key", Key, primary_key=True),
    Column("id", Text, nullable=False),
    Column("owner_key", BigInteger),  # None in a room.
    Column("room_name", Text),
    Column("title", Text),
    Column("title_seq", BigInteger),  # The message that the title quotes; None if it was set.
    Column("updated_at", BigInteger, nullable=False),
    Column("last_seq", BigInteger, nullable=False),
    Column("thread_id", Text, nullable=False),
    Column("reset_seq", BigInteger, nullable=False),  # The model sees nothing up to here.
    Column("summary", Text, nullable=False),
    Column("summary_seq", BigInteger, nullable=False),  # The summary covers the log up to here,
    # and draws on nothing before here. Set with no summary, it says that one must be made again.
    Column("summary_from_seq", BigInteger),
    # The checkpoint is good if this run wrote it, and then holds the log up to `checkpoint_seq`.
    Column("checkpoint_run_id", Text),
    Column("checkpoint_seq", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),  # Counts rewrites of the context.
    Index("conversations_by_id", "id", unique=True),
    Index("conversations_by_activity", "updated_at", "key"),
    Index("conversations_of_owner", "owner_key", "updated_at", "key"),
    partial_index("rooms_by_name", "room_name", where="room_name IS NOT NULL"),
    sqlite_autoincrement=True,
)

# Who has spoken in which room, for a user's list of conversations.
members = Table(
    "members",
    metadata,
    Column("user_key", BigInteger, primary_key=True),
    Column("conversation_key", BigInteger, primary_key=True),
    Index("members_of_room", "conversation_key"),
    sqlite_with_rowid=False,
)

messages = Table(
    "messages",
    metadata,
    # The message's time, then a counter: see `db.keys`.
    Column("key", Key, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("conversation_key", BigInteger, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("in_room", Boolean, nullable=False),
    Column("role", Text, nullable=False),
    Column("user_key", BigInteger, nullable=False),  # On a reply, the user that it answers.
    Column("user_name", Text),
    Column("to_name", Text),
    Column("client_message_id", Text),
    Column("quoted_id", Text),
    Column("status", Text, nullable=False),
    # A run's record is its reply, which has the run's id and the `seq` after its message.
    Column("run_id", Text),
    Column("process_id", Text),  # Set while the run is unfinished.
    Column("images", Json),
    Column("content", Text, nullable=False),
    Column("outcome", Json),
    Index("messages_by_id", "id", unique=True),
    Index("log_in_order", "conversation_key", "seq", unique=True),
    Index("history", "in_room", "key"),
    Index("history_of_user", "user_key", "in_room", "key"),
    Index("history_of_conversation", "conversation_key", "key"),
    partial_index("history_of_member", "conversation_key", "user_key", "key", where="in_room"),
    partial_index(
        "messages_by_client_id",
        *("conversation_key", "client_message_id", "user_key"),
        where="client_message_id IS NOT NULL",
        unique=True,
    ),
    partial_index("quotes", "conversation_key", "quoted_id", where="quoted_id IS NOT NULL"),
    partial_index("unfinished_runs", "conversation_key", "seq", where="process_id IS NOT NULL"),
)

tombstones = Table(
    "tombstones",
    metadata,
    Column("message_id", Text, primary_key=True),
    Column("conversation_key", BigInteger, nullable=False),
    Column("user_key", BigInteger, nullable=False),
    Column("client_message_id", Text),
    Index("tombstones_by_client_id", "conversation_key", "client_message_id", "user_key"),
    Index("tombstones_of_user", "user_key"),
)

# Which messages show a picture: who may read it, and whether anybody still needs it.
image_uses = Table(
    "image_uses",
    metadata,
    Column("image_key", Text, primary_key=True),
    Column("message_key", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# Apart from the log, so that deleting a conversation refunds no quota.
usage = Table(
    "usage",
    metadata,
    Column("key", Key, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("user_key", BigInteger),
    Column("room_id", Text),
    Column("model", Text),
    Column("runs", Integer, nullable=False),  # 0 for a summary.
    Column("prompt_tokens", BigInteger, nullable=False),
    Column("completion_tokens", BigInteger, nullable=False),
    Index("usage_by_time", "at"),
    Index("usage_of_user", "user_key", "at"),
    partial_index("usage_of_room", "room_id", "at", where="room_id IS NOT NULL"),
)

# Postgres only: see `db.leases`.
leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

# What a deletion has yet to remove outside this database. It survives a crash.
purges = Table(
    "purges",
    metadata,
    Column("key", Key, primary_key=True),
    Column("thread_id", Text),
    Column("image_key", Text),
    sqlite_autoincrement=True,
)
