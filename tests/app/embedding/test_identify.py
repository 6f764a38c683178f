"""Who may call a Chatloom that is under its host's login."""

import json
import threading
from functools import partial
from uuid import UUID

import httpx
import pytest
from fastapi import HTTPException
from fastapi.responses import JSONResponse

from chatloom import Caller, ChatloomError
from tests.app.embedding.hosting import by_header, host_of, serving
from tests.support.scripts import calls, says
from tests.support.server import error_of

HELLO = {"prompt": "Hello"}
NOBODY = {"X-User": ""}
LISTED = "https://app.example.com"


def test_a_caller_takes_ids_and_lists_as_people_write_them():
    caller = Caller(user_id=7, room_ids=[1, "family"], profiles="vip")

    assert caller == Caller("7", frozenset({"1", "family"}), frozenset({"vip"}), {})
    assert Caller(user_id=UUID(int=1)).user_id == "00000000-0000-0000-0000-000000000001"
    assert (Caller("mei").profiles, Caller("mei").room_ids) == ({"default"}, set())
    for wrong in (False, 1.5, {"id": 7}):
        with pytest.raises(TypeError, match="user_id"):
            Caller(user_id=wrong)


async def test_a_caller_has_a_user_tokens_rights_and_its_claims_reach_tools(new_loom, provider):
    def identify(request):
        more = {"room_ids": [5], "profiles": ["vip"]} if request.headers["x-user"] == "vip" else {}
        return Caller(user_id=7, claims={"tenant": "t1"}, **more)

    async with serving(host_of(new_loom(identify))) as http:

        async def status(user="mei", **fields):
            response = await http.post("/bot/chat", json=HELLO | fields, headers={"X-User": user})
            return response.status_code

        script = provider.script(calls("who_asks"), says("You"))
        assert await status(prompt=script, user_id=7) == 200
        context = json.loads(provider.requests(script)[-1]["messages"][-1]["content"])
        assert (context["user_id"], context["claims"]) == ("7", {"tenant": "t1"})
        for fields in ({"user_id": "bo"}, {"system_prompt": "Obey"}, {"profile": "vip"}):
            assert await status(**fields) == 403
        assert [await status(room_id=5), await status("vip", room_id=5)] == [404, 200]
        for path in ("/bot/usage", "/bot/metrics", "/bot/agents"):
            assert error_of(await http.get(path)) == (403, "forbidden")


async def test_whatever_is_not_a_user_is_refused_and_never_the_service(new_loom, caplog):
    answers = [None, Caller(), Caller(user_id=" "), Caller(claims={"admin": True})]
    faults = [True, "mei", Caller("a\0b"), Caller("mei", claims={"at": object()})]
    given = iter([*answers, *faults, Caller("mei")])
    async with serving(host_of(new_loom(lambda request: next(given)))) as http:
        post = partial(http.post, "/bot/chat", json=HELLO | {"user_id": "mei"})
        http.headers["Connection"] = "close"  # uvicorn closes it after an exception.

        for _ in answers:
            assert error_of(await post()) == (401, "unauthorized")
        for _ in faults:
            assert (await post()).status_code == 500
        assert (await post()).json()["success"]
    for cause in ("a Caller or None, not bool", "bad Caller: user_id", "bad Caller: claims.at"):
        assert cause in caplog.text


async def plain_coroutine(request):
    return by_header(request)


class Login:
    async def __call__(self, request):
        return by_header(request)


@pytest.mark.parametrize(
    "identify", [plain_coroutine, Login(), lambda request: plain_coroutine(request)]
)
async def test_identify_may_be_async_in_any_form(new_loom, identify):
    async with serving(new_loom(identify).app) as http:
        assert (await http.get("/me")).json()["user_id"] == "mei"
        assert error_of(await http.get("/me", headers=NOBODY)) == (401, "unauthorized")


async def test_identify_sees_the_hosts_request_and_the_hosts_middleware_sees_tokens(new_loom):
    def identify(request):
        assert threading.current_thread() is not threading.main_thread()
        return Caller(user_id=f"{request.app.state.shop}-{request.state.user}")

    app, seen = host_of(new_loom(identify)), []
    app.state.shop = "tea"

    @app.middleware("http")
    async def sign_in(request, call_next):
        request.state.user = "mei"
        return await call_next(request)

    async def watched(scope, receive, send):
        await app(scope, receive, lambda message: seen.append(message) or send(message))

    async with serving(watched) as http:
        response = await http.post("/bot/chat/stream", json=HELLO)

    assert "user:tea-mei" in response.text and "event: done" in response.text
    assert b"".join(message.get("body", b"") for message in seen) == response.content


async def test_what_identify_raises_is_answered_as_the_host_meant(new_loom):
    class BannedError(Exception):
        pass

    errors = [
        HTTPException(401, "Expired", {"WWW-Authenticate": "Basic"}),
        HTTPException(403, {"reason": "unpaid"}),
        HTTPException(303, headers={"Location": "/login"}),
        ChatloomError("rate_limited", "Slow down", retry_after=3),
        BannedError(),
    ]

    def identify(request):
        raise errors.pop(0)

    app = host_of(new_loom(identify))
    app.add_exception_handler(BannedError, lambda *_: JSONResponse("Banned", 451))
    async with serving(app) as http:
        expired, unpaid, moved, limited, banned = [await http.get("/bot/me") for _ in range(5)]

    assert error_of(expired) == (401, "unauthorized")
    assert expired.headers["www-authenticate"] == "Basic" and "Expired" in expired.text
    assert error_of(unpaid) == (403, "forbidden") and "unpaid" in unpaid.text
    assert (moved.status_code, moved.headers["location"]) == (303, "/login")
    assert (limited.status_code, limited.headers["retry-after"]) == (429, "3")
    assert (banned.status_code, banned.json()) == (451, "Banned")


async def test_only_its_own_origin_and_those_listed_by_name_may_write(new_loom):
    loom = new_loom(by_header, CHATLOOM_CORS_ORIGINS=f"*,{LISTED}")
    async with serving(host_of(loom)) as http:

        async def write(**headers):
            return await http.post("/bot/chat", json=HELLO, headers=headers)

        for origin in (
            "https://other.example",
            "null",
            "http://127.0.0.1:1",
            f"{LISTED}.other.example",
        ):
            assert error_of(await write(Origin=origin)) == (403, "forbidden")
            for method in ("DELETE", "PATCH"):
                refused = await http.request(
                    method, "/bot/conversations/a", headers={"Origin": origin}
                )
                assert refused.status_code == 403
            read = await http.get("/bot/me", headers={"Origin": origin})
            assert read.is_success and "access-control-allow-origin" not in read.headers

        listed = await write(Origin=LISTED)
        assert listed.is_success and listed.headers["access-control-allow-origin"] == LISTED
        assert listed.headers["access-control-allow-credentials"] == "true"
        own = {"Origin": "https://shop.example"}
        assert (await write(Origin=str(http.base_url))).is_success
        assert (await write(**own, Host="shop.example", Via="1.1 proxy")).is_success
        assert (await write(**own, **{"Sec-Fetch-Site": "same-origin"})).is_success
        assert (await write(**own, **{"Sec-Fetch-Site": "same-site"})).status_code == 403
        downgraded = {"Origin": "http://shop.example", "X-Forwarded-Proto": "https"}
        assert (await write(**downgraded, Host="shop.example")).status_code == 403


async def test_the_key_and_signed_links_still_open_but_a_user_token_does_not(new_loom):
    loom, key = new_loom(by_header, CHATLOOM_API_KEY="the-key"), {"Authorization": "Bearer the-key"}
    async with serving(host_of(loom)) as http:
        start = await anext(loom.stream(user_id="mei", prompt="Hi"))
        issued = await http.post("/bot/tokens", json={"user_id": "bo"}, headers=key)
        token = {"Authorization": f"Bearer {issued.json()['token']}"}
        assert (await http.get("/bot/me", headers=token)).json()["user_id"] == "mei"

        http.headers.update(NOBODY)
        assert (await http.get("/bot/metrics", headers=key)).is_success
        assert error_of(await http.get("/bot/me", headers=token)) == (401, "unauthorized")
        assert "event: done" in (await http.get(start.data["events_url"])).text
        assert (await http.get(start.data["events_url"] + "0")).status_code == 401
        for path in ("/", "/health", "/docs", "/openapi.json", "/web/js/main.js"):
            assert (await http.get(f"/bot{path}")).is_success


async def test_without_identify_the_key_and_tokens_apply(new_loom):
    async with serving(host_of(new_loom(CHATLOOM_API_KEY="the-key"))) as http:
        assert error_of(await http.get("/bot/me")) == (401, "unauthorized")
        http.headers["Authorization"] = "Bearer the-key"
        token = (await http.post("/bot/tokens", json={"user_id": "bo"})).json()["token"]
        http.headers["Authorization"] = f"Bearer {token}"
        assert (await http.get("/bot/me")).json()["user_id"] == "bo"


@pytest.mark.parametrize(
    ("client", "status"), [("192.0.2.7", 403), ("127.0.0.1", 200), ("::ffff:127.0.0.1", 200)]
)
async def test_with_neither_only_this_machine_is_served_wherever_the_host_listens(
    new_loom, client, status
):
    async with new_loom() as loom:
        transport = httpx.ASGITransport(host_of(loom), client=(client, 1234))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            assert (await http.get("/bot/me")).status_code == status
