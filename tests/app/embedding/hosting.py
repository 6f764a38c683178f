"""A host application on a real socket, in the test's own event loop."""

import asyncio
import socket
from contextlib import asynccontextmanager

import httpx
import uvicorn
from fastapi import FastAPI

from chatloom import Caller


def by_header(request):
    name = request.headers.get("x-user")
    return Caller(user_id=name) if name else None


def host_of(loom, **options):
    app = FastAPI(lifespan=loom.lifespan, **options)
    app.mount("/bot", loom.app)
    return app


@asynccontextmanager
async def serving(app, **options):
    """Yields a client that `by_header` takes for Mei."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        task = asyncio.create_task(server.serve([listener]))
        try:
            while not (server.started or task.done()):
                await asyncio.sleep(0.01)
            headers = {"X-User": "mei"}
            async with httpx.AsyncClient(base_url=url, headers=headers, verify=False) as http:
                yield http
        finally:
            server.should_exit = True
            await task
