"""Running the application under uvicorn, and stopping it without losing anything."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from types import FrameType

import uvicorn
from uvicorn.loops.auto import auto_loop_factory

from ..channels.channels import Channels
from ..settings.schema import Settings
from .api import create_app
from .startup import Resources, cannot_listen, open_resources, storage_of
from .wiring import Services, open_services
from .workers import supervise

LAST_WRITES_SECONDS = 1


class Server(uvicorn.Server):
    def __init__(self, services: Services, on_ready: Callable[["Server"], None]) -> None:
        self._services = services
        self._on_ready = on_ready
        self._supervisor = multiprocessing.parent_process()
        self._channels = Channels(services)
        self._drain_seconds = services.settings.drain_time.total_seconds()
        config = uvicorn.Config(
            create_app(services, self._channels),
            lifespan="off",
            root_path=services.settings.root_path,
            log_config=None,
            access_log=False,  # URLs hold signatures, searches and channels' secrets.
            server_header=False,
            timeout_keep_alive=75,  # Longer than proxies keep an idle connection.
            timeout_graceful_shutdown=LAST_WRITES_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        except OSError as error:
            raise cannot_listen(self._services.settings, error) from None
        await self._channels.start()
        # What start-up made lives for good, so the collector need never walk it again.
        gc.collect()
        gc.freeze()
        gc.set_threshold(4000, 4, 9)  # A full pass walks every live run, and stalls them all.
        # The loop needs the GIL many times a token, and a busy thread keeps it this long each time.
        sys.setswitchinterval(0.001)
        self._on_ready(self)

    async def on_tick(self, counter: int) -> bool:
        is_orphan = self._supervisor is not None and self._supervisor.pid != os.getppid()
        return await super().on_tick(counter) or is_orphan

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn's own would raise the signal again on its way out, before storage has closed."""
        if self.should_exit and sig == signal.SIGINT:
            loop = asyncio.get_running_loop()
            loop.call_soon_threadsafe(self._services.running.interrupt)
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """The runs end first, since uvicorn would wait for their streams or cut them off."""
        for listener in self.servers:
            listener.close()
        await self._channels.stop()
        seconds = self._drain_seconds
        await asyncio.gather(self._services.running.drain(seconds), self._channels.drain(seconds))
        await super().shutdown(sockets)


async def run_server(resources: Resources, on_ready: Callable[[Server], None]) -> None:
    settings = resources.settings
    with nullcontext(resources.storage) if resources.storage else storage_of(settings) as storage:
        async with open_services(settings, storage, resources.providers) as services:
            await Server(services, on_ready).serve([resources.listener])


def allow_open_files(wanted: int) -> None:
    """A stream takes two sockets, and the usual limit of 1,024 files would be hit first."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError):  # macOS has a lower limit than the one it states.
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


def serve(settings: Settings) -> None:
    allow_open_files(4 * settings.limits.runs_at_once + 1024)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("chatloom").setLevel(logging.INFO)

    def work(on_ready: Callable[[], None]) -> None:
        with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
            runner.run(run_server(resources, lambda _: on_ready()))

    with open_resources(settings) as resources:
        announce = partial(print, resources.banner(), flush=True)
        if settings.workers == 1:
            work(announce)
        else:
            supervise(settings.workers, work, announce)
