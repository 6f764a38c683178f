from typing import Annotated, Literal

from fastapi import Query, Request
from fastapi.responses import PlainTextResponse
from typing_extensions import TypedDict

from ...services.accounts.usage_service import UsageRow
from ...services.conversations.views import Page
from ...services.requests.history import UsageQuery
from ..http.routing import Calling, Serving, new_router

router = new_router("Operations")


class Health(TypedDict):
    status: Literal["ok"]
    version: str


@router.get("/health")
async def health(request: Request) -> Health:
    return {"status": "ok", "version": request.app.version}


@router.get("/usage")
async def usage(
    query: Annotated[UsageQuery, Query()], caller: Calling, services: Serving
) -> Page[UsageRow]:
    """Runs and tokens, summaries and cancelled runs included."""
    return await services.usage.report(caller, query)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(caller: Calling, services: Serving) -> PlainTextResponse:
    """For Prometheus: runs by outcome, time to first token, tokens and queue depth."""
    text = await services.metrics.scrape(caller)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
