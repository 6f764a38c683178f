"""The HTTP connections that every call to a provider shares."""

import asyncio
from collections.abc import AsyncGenerator
from functools import lru_cache
from ipaddress import ip_address
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

CONNECT_SECONDS = 15
KEEP_ALIVE_SECONDS = 30
TEN_YEARS = 10 * 365 * 86400

Keeper = AsyncGenerator[aiohttp.ClientSession, None]


class Connections:
    """One session for each running event loop, closed by `aclose` or when its loop ends."""

    def __init__(self) -> None:
        self._open: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, Keeper]] = {}

    async def get(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if loop not in self._open:
            keeper = self._keep(loop)
            self._open[loop] = (await anext(keeper), keeper)
        return self._open[loop][0]

    async def aclose(self) -> None:
        """Close the running loop's session. A later `get` opens a new one."""
        if entry := self._open.get(asyncio.get_running_loop()):
            await entry[1].aclose()

    async def _keep(self, loop: asyncio.AbstractEventLoop) -> Keeper:
        """A generator, because a loop finalises those that are still open when it ends."""
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            middlewares=[ProxyRouter(proxies)] if (proxies := getproxies()) else [],
        )
        # The loop holds generators weakly. This timer keeps the session from being collected open.
        anchor = loop.call_later(TEN_YEARS, lambda: self)
        try:
            yield session
        finally:
            anchor.cancel()
            del self._open[loop]
            await session.close()


class ProxyRouter:
    """Applies the proxy variables. aiohttp's `trust_env` would cost two thread hops a request."""

    def __init__(self, proxies: dict[str, str]) -> None:
        self._proxies = proxies
        self.proxy_for = lru_cache(maxsize=256)(self._resolve)

    async def __call__(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        url = request.url
        if not request.proxy and (proxy := self.proxy_for(url.scheme, url.host or "", url.port)):
            request.update_proxy(proxy, None, None)
        return await send(request)

    def _resolve(self, scheme: str, host: str, port: int | None) -> URL | None:
        address = self._proxies.get(scheme) or self._proxies.get("all")
        if not address or _is_loopback(host) or proxy_bypass(f"{host}:{port}"):
            return None
        if "://" not in address:
            address = f"http://{address}"
        if not address.lower().startswith(("http://", "https://")):
            raise ValueError(f"only HTTP proxies work: set {scheme.upper()}_PROXY to one")
        return URL(address)


def _is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified
