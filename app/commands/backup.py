"""`chatloom backup`."""

import sys
from pathlib import Path

from app.settings.schema import Settings
from services.backup import EXPORT_FILE, Backup
from services.opening_log import open_images, open_log


def back_up(settings: Settings, destination: Path) -> None:
    with open_log(settings.data_dir, settings.postgres_url, read_only=True) as database:
        lost = Backup(
            database=database,
            images=open_images(settings.data_dir, settings.images_url),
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
