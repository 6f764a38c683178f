import os
import subprocess
import sys

import pytest
from aiohttp import web

from chatloom.agent.model.connections import Connections, ProxyRouter
from tests.support.processes import ROOT

TWO_LOOPS = """
import asyncio, gc, sys
from chatloom.agent.model.connections import Connections

async def fetch(connections):
    async with (await connections.get()).get(sys.argv[1]) as response:
        print(await response.json())
    del connections
    gc.collect()

shared = Connections()
asyncio.run(fetch(shared))
asyncio.run(fetch(shared))
asyncio.run(fetch(Connections()))
"""


@pytest.fixture
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_a_script_can_run_several_loops_and_close_nothing(provider):
    url = str(provider.http.base_url.join("/open?having=never-sent"))
    command = [sys.executable, "-X", "dev", "-W", "error", "-c", TWO_LOOPS, url]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert (done.stdout.split(), done.stderr) == (["0"] * 3, "")


async def test_a_loop_shares_one_session_until_it_is_closed():
    connections = Connections()
    first = await connections.get()
    assert await connections.get() is first
    await connections.aclose()
    assert first.closed
    assert not (await connections.get()).closed
    await connections.aclose()


async def test_a_proxy_carries_all_but_loopback(serve, monkeypatch, no_proxies):
    async def as_proxy(request):
        return web.Response(text=f"{request.host} {request.headers['Proxy-Authorization']}")

    async def direct(request):
        return web.Response(text="direct")

    proxy = (await serve(as_proxy)).removesuffix("/v1").replace("://", "://me:pw@")
    monkeypatch.setenv("HTTP_PROXY", proxy)
    connections = Connections()
    session = await connections.get()
    async with session.get("http://model.invalid/") as response:
        assert await response.text() == "model.invalid Basic bWU6cHc="
    async with session.get(await serve(direct)) as response:
        assert await response.text() == "direct"
    await connections.aclose()


def test_no_proxy_is_honoured_and_socks_is_refused_by_name(monkeypatch, no_proxies):
    monkeypatch.setenv("NO_PROXY", ".inside.invalid")
    router = ProxyRouter({"https": "proxy.invalid:3128", "all": "socks5://proxy.invalid"})
    assert str(router.proxy_for("https", "model.invalid", 443)) == "http://proxy.invalid:3128"
    for host in ("a.inside.invalid", "localhost", "::1"):
        assert router.proxy_for("https", host, 443) is None
    with pytest.raises(ValueError, match="HTTP_PROXY"):
        router.proxy_for("http", "model.invalid", 80)
