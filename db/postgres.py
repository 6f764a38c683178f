"""The log in PostgreSQL, which any number of processes share. Needs the `postgres` extra."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier
from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from .engine import Database, DatabaseError, Pool
from .signals import Assembler

WRITERS = 4
READERS = 4
RESTART_SECONDS = 15
DEADLOCK = "40P01"
# A host that vanishes is noticed in seconds, not in TCP's quarter of an hour.
DEFAULTS = {
    "application_name": "chatloom",
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
# A process that stalls inside a transaction must not keep its locks.
FOR_WRITERS = "-c idle_in_transaction_session_timeout=10s"
# The best plan for a search or a history query depends on its values.
FOR_READERS = "-c plan_cache_mode=force_custom_plan -c jit=off"


def connection_settings(url: str) -> dict[str, Any]:
    try:
        return {**DEFAULTS, **conninfo_to_dict(url)}
    except psycopg.Error:  # Its words may quote the password.
        raise DatabaseError("the URL is not valid; percent-encode its password") from None


def open_postgres(settings: Mapping[str, Any]) -> Database:
    def pool(name: str, threads: int, options: str) -> Pool:
        arguments = {**settings, "options": f"{options} {settings.get('options', '')}"}
        url = URL.create("postgresql+psycopg")
        return Pool(name, url, threads, patience, connect_args=arguments)

    return Database(pool("writer", WRITERS, FOR_WRITERS), pool("reader", READERS, FOR_READERS))


def patience(error: DBAPIError) -> float:
    """A restart and a deadlock both pass, and both have rolled the transaction back."""
    state = getattr(error.orig, "sqlstate", None)
    could_not_connect = isinstance(error.orig, psycopg.OperationalError) and state is None
    will_pass = error.connection_invalidated or could_not_connect or state == DEADLOCK
    return RESTART_SECONDS if will_pass else 0


async def listen(settings: Mapping[str, Any], channels: Sequence[str]) -> AsyncIterator[str | None]:
    """None once it is listening, then each signal, until the connection breaks."""
    try:
        async with await psycopg.AsyncConnection.connect(autocommit=True, **settings) as connection:
            for channel in channels:
                await connection.execute(SQL("LISTEN {}").format(Identifier(channel)))
            yield None
            assembler = Assembler()
            async for piece in connection.notifies():
                if signal := assembler.add(piece.payload):
                    yield signal
    except psycopg.Error as error:
        raise DatabaseError(str(error).partition("\n")[0]) from None
