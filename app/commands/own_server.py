"""The server that `chatloom chat` runs in a thread when no other is running."""

import asyncio
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from ..server.serving import Server, run_server
from ..server.startup import open_resources
from ..settings.channels import ChannelsSettings
from ..settings.schema import Settings


@contextmanager
def own_server(settings: Settings) -> Iterator[str]:
    """Yields its URL."""
    private = {"host": "127.0.0.1", "port": 0, "workers": 1, "channels": ChannelsSettings()}
    with open_resources(settings.model_copy(update=private)) as resources:
        ready: Future[Server] = Future()

        def work() -> None:
            try:
                asyncio.run(run_server(resources, ready.set_result))
            except Exception as error:
                ready.set_exception(error)

        thread = threading.Thread(target=work)
        thread.start()
        server = ready.result()
        print(f"Model: {resources.model}", file=sys.stderr)
        try:
            yield resources.url
        finally:
            server.should_exit = True
            thread.join()
