"""`chatloom backup`."""

import sys
from pathlib import Path

from ...services.storage.database import open_log, open_pictures
from ...services.transfer.backup import EXPORT_FILE, Backup
from ..settings.schema import Settings


def back_up(settings: Settings, destination: Path) -> None:
    url = settings.postgres_url
    # SQLite's files are copied as they are, whatever their format. Postgres is exported.
    with open_log(settings.data_dir, url, read_only=True, may_be_older=url is None) as database:
        lost = Backup(
            database=database,
            store=open_pictures(settings.data_dir, settings.images_url),
            is_postgres=settings.database_url is not None,
            data_dir=settings.data_dir,
            clock=settings.clock,
        ).take(destination)
    if lost:
        print(f"Pictures that messages name but the store lacks: {len(lost)}", file=sys.stderr)
    if settings.database_url:
        restore = f"run `chatloom import {destination / EXPORT_FILE}`"
    else:
        restore = "stop the server and put a copy of it in the data folder's place"
    print(f"Backed up to {destination}. To restore it, {restore}.")
