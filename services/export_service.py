"""A user's own data, for them to take away."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from services.access import Caller
from services.exporting import begin_export
from services.storage import Storage
from services.times import Clock


@dataclass(frozen=True, kw_only=True)
class ExportService:
    storage: Storage
    clock: Clock

    async def of_user(self, caller: Caller, user_id: str) -> Iterator[bytes]:
        """Refuses before anything is streamed. Taking a chunk blocks, so do that in a thread."""
        caller.require_self(user_id)
        database, images = self.storage.database, self.storage.images
        export = await asyncio.to_thread(begin_export, database, images, self.clock, user_id)
        return export.chunks()
