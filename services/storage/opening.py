"""Opening all that a server stores: the log, the pictures and the checkpoints."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ...agent.attachments import PictureStore
from ...agent.chat.recent_checkpoints import RecentCheckpoints
from ...agent.errors import missing_extra
from ...db.engine import Database, DatabaseError
from ...db.sqlite import private
from .database import open_log, open_pictures, opening_errors
from .storage import Storage


@contextmanager
def open_storage(
    folder: Path,
    database_url: str | None = None,
    images_url: str | None = None,
    *,
    read_only: bool = False,
) -> Iterator[Storage]:
    pictures = open_pictures(folder, images_url)
    with open_log(folder, database_url, read_only=read_only) as database, ExitStack() as stack:
        with opening_errors(folder, database_url):
            if database_url:
                storage = with_postgres_checkpoints(
                    stack, database_url, database, pictures, read_only
                )
            else:
                storage = with_sqlite_checkpoints(stack, folder, database, pictures)
        storage.checkpoints.is_rebuildable = True
        yield storage


def with_sqlite_checkpoints(
    stack: ExitStack, folder: Path, database: Database, pictures: PictureStore
) -> Storage:
    try:
        checkpoints = RecentCheckpoints(private(folder / "checkpoints.db"))
    except sqlite3.DatabaseError as error:
        advice = "deleting it loses only declared agents' sessions"
        raise DatabaseError(f"checkpoints.db: {error}; {advice}") from None
    stack.callback(checkpoints.close)
    return Storage(database, checkpoints, pictures)


def with_postgres_checkpoints(
    stack: ExitStack, url: str, database: Database, pictures: PictureStore, read_only: bool
) -> Storage:
    try:
        from ...agent.chat.postgres_checkpoints import PostgresCheckpoints
        from ...db.postgres import connection_settings
    except ImportError:
        raise missing_extra("CHATLOOM_DATABASE_URL", "postgres") from None

    settings = connection_settings(url)
    try:
        checkpoints = stack.enter_context(closing(PostgresCheckpoints(settings)))
        if not read_only:
            checkpoints.prepare()
    except PostgresCheckpoints.faults as error:
        raise DatabaseError(str(error)) from None
    return Storage(database, checkpoints, pictures, settings)
