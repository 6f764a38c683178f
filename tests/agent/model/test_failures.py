"""Refusals: their codes, retries, fallbacks, and what their messages give away."""

import asyncio
import json
import time
import traceback
from email.utils import formatdate

import pytest
from aiohttp import web

from chatloom.agent.errors import ChatloomError
from chatloom.agent.model.exchange import ModelChoice
from chatloom.agent.model.providers.provider import Provider, Unavailable
from tests.support.scripts import DONE, PLAIN_REPLY, chunk, refuses, says

CHOICES = [ModelChoice(), ModelChoice(model="spare")]
PAGE = "<html><head><title>502 Bad Gateway</title><style>p{}</style></head><body>x</body></html>"


def nested(message, **fields):
    return {"error": {"message": message, **fields}}


REFUSALS = [
    (400, nested("Range of input length should be [1, 30720]"), "context_overflow"),
    (400, nested("Your request exceeded model token limit : 8192"), "context_overflow"),
    (400, nested("Input token length too long"), "context_overflow"),
    (413, nested("Request too large for model", code="rate_limit_exceeded"), "context_overflow"),
    (400, {"object": "error", "message": "maximum context length is 4096"}, "context_overflow"),
    (400, [nested("The count exceeds the maximum number of tokens allowed")], "context_overflow"),
    (400, nested("request (9 tokens) exceeds the available context size"), "context_overflow"),
    (400, nested("Provider error", metadata={"raw": "prompt is too long"}), "context_overflow"),
    (400, nested("不安全", code="1301"), "content_filtered"),
    (400, nested("No", code="data_inspection_failed"), "content_filtered"),
    (400, nested("No", type="content_filter"), "content_filtered"),
    (403, nested("This model requires moderation; your input was flagged"), "content_filtered"),
    (429, nested("请充值", code="1113"), "provider_quota"),
    (402, nested("Insufficient Balance"), "provider_quota"),
    (400, {"code": "Arrearage", "message": "Access denied"}, "provider_quota"),
    (429, nested("Suspended", type="exceeded_current_quota_error"), "provider_quota"),
    (429, nested("Allocated quota exceeded", code="insufficient_quota"), "provider_rate_limited"),
    (400, [nested("API key not valid.", status="INVALID_ARGUMENT")], "provider_auth"),
    (403, "Forbidden", "provider_auth"),
    (504, PAGE, "provider_timeout"),
    (502, PAGE, "provider_error"),
    (404, {"error": "model 'm' not found"}, "provider_error"),
    (422, {"detail": [{"msg": "bad", "input": "content filter"}]}, "provider_error"),
    (200, {"code": 1113, "msg": "余额不足"}, "provider_quota"),
    (200, nested("Slow down", code=429), "provider_rate_limited"),
    (200, [nested("No", code=401)], "provider_auth"),
    (200, 'event: error\ndata: {"message": "Content Exists Risk"}\n\n', "content_filtered"),
    (200, 'error: {"message": "Context size has been exceeded."}\n\n', "context_overflow"),
    (200, PAGE, "provider_error"),
]


async def failure_of(call):
    with pytest.raises(ChatloomError) as caught:
        await call
    return caught.value


@pytest.mark.parametrize(("status", "body", "code"), REFUSALS)
async def test_a_refusal_gets_its_code_and_is_retried_only_if_that_may_help(
    status, body, code, asker, serve
):
    async def refuse(request):
        return web.Response(status=status, text=body if isinstance(body, str) else json.dumps(body))

    ask = asker(base_url=await serve(refuse))
    error = await failure_of(ask("Hello"))
    retryable = status >= 500 or code == "provider_rate_limited"
    assert (error.code, error.retryable) == (code, retryable)
    assert [attempt["error"] for attempt in ask.attempts] == [code] * (3 if retryable else 1)
    assert "<" not in error.message


async def test_a_provider_that_is_not_listening_can_be_retried(asker):
    server = await asyncio.start_server(lambda reader, writer: None, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    server.close()
    error = await failure_of(asker(base_url=f"http://me:hunter2@127.0.0.1:{port}/v1")("Hello"))
    assert (error.code, error.retryable) == ("provider_error", True)
    assert "can't be reached" in error.message
    assert "hunter2" not in error.message


@pytest.mark.parametrize("form", ["seconds", "date", "milliseconds"])
async def test_a_long_retry_after_is_passed_on(form, provider, ask):
    headers = {
        "seconds": {"Retry-After": "600"},
        "date": {"Retry-After": formatdate(time.time() + 600, usegmt=True)},
        "milliseconds": {"retry-after-ms": "600000"},
    }[form]
    error = await failure_of(ask(provider.script({**refuses(429, "No"), "headers": headers})))
    assert (error.retry_after, len(ask.attempts)) == (pytest.approx(600, abs=30), 1)


async def test_a_short_retry_after_is_waited_for(provider, ask):
    started = time.monotonic()
    await ask(
        provider.script({**refuses(429, "No"), "headers": {"Retry-After": "0.3"}}, says("Hi"))
    )
    assert time.monotonic() - started >= 0.3


async def test_a_reply_cut_during_its_reasoning_is_retried(provider, ask):
    reply = await ask(provider.script({"stream": [chunk(reasoning="hm")]}, says("Hi")))
    assert (reply.content, reply.reasoning) == ("Hi", "")


async def test_reasoning_that_uses_up_max_tokens_is_named(provider, ask):
    prompt = provider.script({"stream": [chunk(reasoning="hm"), chunk("length"), DONE]})
    assert "max_tokens" in (await failure_of(ask(prompt))).message


@pytest.mark.parametrize(
    "secret",
    [
        "own-key",
        "own-header-value",
        "own-query-value",
        "sk-proj-abc123",
        "gsk_abcdef",
        "AIzaSyA-abc",
        "0123456789abcdef0123456789abcdef.ABCDEFGHIJKLMNOP",
        "3f2a1b4c-1111-2222-3333-0123456789ab",
        "abcd****wxyz",
    ],
)
async def test_no_key_reaches_a_message_a_traceback_or_the_log(secret, provider, asker, caplog):
    ask = asker(
        base_url=f"{provider.base_url}?code=own-query-value",
        api_key="own-key",
        headers={"X-Auth": "Token own-header-value"},
    )
    prompt = provider.script(refuses(400, f"密钥{secret} at https://me:hunter2@a.example is odd"))
    error = await failure_of(ask(prompt, CHOICES))
    shown = "".join(traceback.format_exception(error)) + caplog.text
    assert "is odd" in error.message
    assert "provider_error" in caplog.text and "is odd" not in caplog.text
    assert secret[-6:] not in shown
    assert "hunter2" not in shown


async def test_a_redirect_is_not_followed(asker, serve):
    paths = []

    async def redirect(request):
        paths.append(request.path)
        return web.Response(status=307, headers={"Location": "/elsewhere"})

    error = await failure_of(asker(base_url=await serve(redirect), api_key="secret")("Hello"))
    assert "redirects" in error.message
    assert paths == ["/v1/chat/completions"]


async def test_a_fallback_answers_after_the_retries(provider, asker):
    ask = asker(retries=1)
    reply = await ask(provider.script(*[refuses(500, "Down")] * 2, says("Hi")), CHOICES)
    assert reply.content == "Hi"
    failed = ("m", "provider_error")
    assert [(a["model"], a["error"]) for a in ask.attempts] == [failed, failed, ("spare", None)]


@pytest.mark.parametrize(
    "first", [{"stream": [chunk(content="Half")]}, refuses(400, "maximum context length")]
)
async def test_nothing_falls_back_after_text_or_an_overflow(first, provider, ask):
    await failure_of(ask(provider.script(first, says("Hi")), CHOICES))
    assert len(ask.attempts) == 1


async def test_when_every_choice_fails_the_error_is_the_first_ones(provider, ask):
    prompt = provider.script(refuses(402, "Pay"), refuses(401, "Who?"))
    assert (await failure_of(ask(prompt, CHOICES))).code == "provider_quota"


async def test_an_unavailable_provider_gives_its_reason_or_falls_back(asker):
    ask = asker({"local": Unavailable("No model could be downloaded.")})
    error = await failure_of(ask("Hello", [ModelChoice("local")]))
    assert (error.code, error.message) == ("provider_error", "No model could be downloaded.")
    assert (await ask("Hello", [ModelChoice("local"), ModelChoice()])).content == PLAIN_REPLY


@pytest.mark.parametrize(("name", "field"), [("nobody", "provider"), ("bare", "model")])
async def test_a_bad_choice_is_refused_by_field_without_a_request(name, field, provider, asker):
    ask = asker({"bare": Provider(base_url=provider.base_url)})
    with pytest.raises(ChatloomError, match=f"^{field}: "):
        ask.models.check(ModelChoice(name))
    assert (await failure_of(ask("Hello", [ModelChoice(name)]))).code == "invalid_request"
    assert ask.attempts == []
