"""Who may call. It stands before routing, so that a new route is closed until it is listed here."""

from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from ...agent.errors import ChatloomError
from ...services.accounts.access import SERVICE, Caller
from ..server.wiring import Services
from .errors import error_response, route_path

# These hold no data, or check a secret of their own.
OPEN_PATHS = {"/", "/health", "/docs", "/openapi.json"}
OPEN_PREFIXES = ("/web/", "/channels/")
FORWARDING = ("forwarded", "x-forwarded-", "x-real-ip", "via", "cf-connecting-ip", "true-client-ip")
TOKEN_START = "eyJ"  # Of every JWT.
SET_A_KEY = "Set CHATLOOM_API_KEY to serve other machines."


class Gate:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        self._has_key = bool(services.settings.api_key)
        # With no key, `*` would hand the user's chats to every page that they visit.
        self._origins = set(services.settings.cors_origins) - {"*"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            scope["caller"] = await self._identify(scope)
        except ChatloomError as error:
            await error_response(error, scope)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _identify(self, scope: Scope) -> Caller | None:
        headers = Headers(scope=scope)
        if not self._has_key:
            self._require_this_machine(headers)
        path = route_path(scope)
        if "\0" in path:  # No id has one, and Postgres would refuse to look.
            raise ChatloomError("not_found", "Not Found")
        if path in OPEN_PATHS or path.startswith(OPEN_PREFIXES):
            return None
        if self._is_signed(scope, path):
            return SERVICE
        scheme, _, credential = headers.get("authorization", "").partition(" ")
        credential = credential.strip() if scheme.lower() == "bearer" else ""
        if not self._has_key and not credential.startswith(TOKEN_START):
            return SERVICE  # SDKs insist on sending some key.
        if not credential:
            cause = "Send `Authorization: Bearer` with the service key or a user token"
            raise ChatloomError("unauthorized", cause)
        return await self._services.tokens.identify(credential)

    def _is_signed(self, scope: Scope, path: str) -> bool:
        if scope.get("method") != "GET" or b"signature=" not in scope["query_string"]:
            return False
        query = QueryParams(scope["query_string"])
        return self._services.links.opens(
            path, query.get("expires", ""), query.get("signature", "")
        )

    def _require_this_machine(self, headers: Headers) -> None:
        """Loopback alone is not enough: a web page or a proxy can reach it for a stranger."""
        host, origin = headers.get("host", ""), headers.get("origin")
        if not names_this_machine(host):
            raise ChatloomError("forbidden", f"Host: not this machine. {SET_A_KEY}")
        if origin is not None and origin != f"http://{host}" and origin not in self._origins:
            raise ChatloomError("forbidden", "Origin: not listed in CHATLOOM_CORS_ORIGINS")
        if any(name.startswith(FORWARDING) for name in headers):
            raise ChatloomError("forbidden", f"The request came through a proxy. {SET_A_KEY}")


@lru_cache(maxsize=16)
def names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def is_loopback(name: str) -> bool:
    try:
        return name.lower() == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
