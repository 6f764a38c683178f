"""The shop, with Chatloom at /bot under the shop's own login."""

import os
import secrets
from pathlib import Path
from typing import Annotated

from fastapi import Body, FastAPI, Request
from starlette.middleware.sessions import SessionMiddleware

from app import login
from chatloom import Caller, Chatloom
from db.tables import Order
from services import orders


def identify(request: Request) -> Caller | None:
    customer = login.customer_of(request)
    if customer is None:
        return None
    return Caller(user_id=customer.id, claims={"plan": customer.plan})


loom = Chatloom(Path(__file__).parents[1] / "chatloom.toml", identify=identify)

app = FastAPI(title="The tea shop", lifespan=loom.lifespan)
app.add_middleware(SessionMiddleware, secret_key=os.getenv("SHOP_SECRET") or secrets.token_hex())
app.include_router(login.router)
app.mount("/bot", loom.app)


@app.post("/orders")
def place_order(item: Annotated[str, Body(embed=True)], customer: login.SignedIn) -> Order:
    return orders.place(customer.id, item)


@app.post("/suggestion")
async def suggestion(customer: login.SignedIn) -> dict[str, str]:
    """The shop's own code asks the bot, with no HTTP between them."""
    result = await loom.chat(user_id=customer.id, prompt="Suggest one thing to go with my orders.")
    return {"suggestion": result["text"] if result["success"] else "A pot of jasmine tea."}
