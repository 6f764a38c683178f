"""The router that every route file starts from: bounded JSON bodies, the caller, the services."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from ...services.accounts.access import Caller
from ..server.wiring import Services
from .body import JsonRequest
from .errors import DOCUMENTED
from .gate import CALLER


class JsonRoute(APIRoute):
    """Reads the body first, since FastAPI would turn whatever is wrong with it into a bare 400."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def handler(request: Request) -> Response:
            request = JsonRequest(request.scope, request.receive)
            await request.load()
            return await handle(request)

        return handler


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=JsonRoute, responses=DOCUMENTED)


class GateCaller(HTTPBearer):
    """The caller that the gate has identified. As an `HTTPBearer`, it shows in the API's docs."""

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        caller: Caller = request.scope[CALLER]
        return caller


async def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Calling = Annotated[Caller, Depends(GateCaller(scheme_name="Service key or user token"))]
Serving = Annotated[Services, Depends(services_of)]
