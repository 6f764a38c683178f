from fastapi import Response

from ...agent.attachments import media_type
from ..http.routing import Calling, Serving, new_router

router = new_router("Pictures")

HEADERS = {"Cache-Control": "private, max-age=3600", "X-Content-Type-Options": "nosniff"}


@router.get("/images/{key}", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def get_picture(key: str, caller: Calling, services: Serving) -> Response:
    data = await services.pictures.get(caller, key)
    return Response(data, media_type=media_type(key), headers=HEADERS)
