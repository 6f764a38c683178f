"""A cookie login. It knows nothing of Chatloom."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from db.tables import Customer
from services import customers

router = APIRouter()

FORM = """<!doctype html><title>The tea shop</title>
<form method="post" action="login">
  <label>Name <input name="name"></label>
  <label>Password <input name="password" type="password"></label>
  <button>Sign in</button>
</form>"""


def customer_of(request: Request) -> Customer | None:
    return customers.find(request.session.get("customer_id", 0))


def require_customer(request: Request) -> Customer:
    if customer := customer_of(request):
        return customer
    raise HTTPException(401, "Sign in first")


SignedIn = Annotated[Customer, Depends(require_customer)]


@router.get("/")
def form() -> HTMLResponse:
    return HTMLResponse(FORM)


@router.post("/login")
def login(
    name: Annotated[str, Form()], password: Annotated[str, Form()], request: Request
) -> RedirectResponse:
    customer = customers.with_password(name, password)
    if customer is None:
        raise HTTPException(401, "Wrong name or password")
    request.session["customer_id"] = customer.id
    return RedirectResponse("bot/", 303)


@router.post("/logout", status_code=204)
def logout(request: Request) -> None:
    request.session.clear()
