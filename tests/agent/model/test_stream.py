"""Reading a response: framing, odd text, caps, stalls and connections."""

import asyncio
import json
from contextlib import suppress

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from chatloom.agent.errors import ChatloomError
from chatloom.agent.model.providers.failures import Failure
from chatloom.agent.model.reply.builder import ReplyBuilder
from chatloom.agent.model.reply.stream import StreamParser
from tests.support.processes import wait_until
from tests.support.scripts import DONE, PLAIN_REPLY, chunk, says, unique

PING = ": ping\n\n"


def frames(*chunks, end="\n", ascii=False):
    lines = [f"data: {json.dumps(item, ensure_ascii=ascii)}" for item in chunks]
    return "".join(line + end * 2 for line in [*lines, "data: [DONE]"]).encode()


def parse(data, step=None):
    reply = ReplyBuilder(lambda event: None)
    parser, step = StreamParser(reply), step or len(data)
    for start in range(0, len(data), step):
        parser.feed(data[start : start + step])
    parser.close()
    return reply.finish()


def piece(index=0, id=None, name=None, arguments=None):
    call = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return chunk(tool_calls=[call])


@given(st.lists(st.text()), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 90))
def test_text_survives_any_line_ending_and_any_split(texts, end, step):
    data = frames(*(chunk(content=text) for text in ["a", *texts]), end=end)
    assert parse(data, step).content == "a" + "".join(texts).replace("\0", "")


@given(st.lists(st.text("a\0\ud83d\ude00", max_size=3), max_size=6))
def test_nothing_comes_out_that_a_database_refuses(texts):
    chunks = [chunk(content=text, reasoning_content=text) for text in ["a", *texts]]
    chunks += [piece(id=text, name=text, arguments=text) for text in texts]
    reply = parse(frames(*chunks, ascii=True))
    calls = [c["id"] + "".join(c["function"].values()) for c in reply.tool_calls]
    assert b"\0" not in "".join([reply.content, reply.reasoning, *calls]).encode()


@given(st.integers(1, 30))
def test_think_tags_are_found_however_they_are_split(size):
    text = "\n<think>a < b</think>\n\n  code</think>"
    reply = parse(frames(*(chunk(content=text[i : i + size]) for i in range(0, len(text), size))))
    assert (reply.reasoning, reply.content) == ("a < b", "  code</think>")


@pytest.mark.parametrize("text", ["<", "<th", "\n  indented", "<thing>"])
def test_an_opening_that_is_no_think_tag_is_kept(text):
    assert parse(frames(*(chunk(content=letter) for letter in text))).content == text


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + frames(chunk(content="Hi")),
        b"event: message\nid: 1\nretry: 5\ndata: ping\n\ndata:\n\n" + frames(chunk(content="Hi")),
        b'data: {"choices":\ndata: [{"delta": {"content": "Hi"}}]}\n\ndata: [DONE]',
        frames(chunk(content=[{"type": "text", "text": "Hi"}])),
        frames(chunk(refusal="Hi")),
        frames(chunk(content="Hi")) + frames(chunk(content=" again")),
    ],
)
def test_unusual_framing_gives_the_same_reply(data):
    assert parse(data).content == "Hi"


def test_an_unreadable_chunk_fails_rather_than_leaving_a_hole():
    with pytest.raises(Failure, match="not JSON"):
        parse(b'data: {"choices": [{"del\n\n' + frames(chunk(content="rest")))


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([(0, "a", "f", '{"x"'), (1, "b", "g", "{}"), (0, None, None, ":1}")], ['f{"x":1}', "g{}"]),
        ([(0, "a", "f", "{}"), (1, "a", "f", "{}")], ["f{}", "f{}"]),
        ([(None, "", "f", "{}"), (None, "", "f", '{"x":1}')], ["f{}", 'f{"x":1}']),
        ([(0, "a", "f", '{"x":'), (0, "a", "f", "{}}")], ['f{"x":{}}']),
        ([(0, "a", "f", "{"), (0, "b", None, "}")], ["f{}"]),
        ([(0, "a", "get_"), (0, None, "time")], ["get_time{}"]),
        ([(0, "a", "f", {"x": 1})], ['f{"x": 1}']),
    ],
)
def test_tool_calls_are_assembled_with_ids_of_their_own(pieces, expected):
    calls = parse(frames(*(piece(*fields) for fields in pieces))).tool_calls
    assert [call["function"]["name"] + call["function"]["arguments"] for call in calls] == expected
    assert len({call["id"] for call in calls} - {""}) == len(expected)


def test_a_call_cut_before_its_arguments_gets_none_made_up():
    (call,) = parse(frames(piece(0, "a", "f"), chunk("length"))).tool_calls
    assert call["function"]["arguments"] == ""


@pytest.mark.parametrize("indent", [None, 2])
async def test_a_plain_json_answer_is_read_whatever_its_content_type(indent, asker, serve):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    message = {"content": "你好", "reasoning_content": "hm", "tool_calls": [call, call]}
    body = {
        "choices": [{"message": message}],
        "usage": {"prompt_tokens": 2, "completion_tokens": 1},
    }

    async def answer(request):
        return web.Response(text="\n\n" + json.dumps(body, indent=indent))

    ask = asker(base_url=await serve(answer))
    reply = await ask("Hello")
    assert (ask.joined(), reply.reasoning, len(reply.tool_calls)) == ("你好", "hm", 2)
    assert reply.usage["total_tokens"] == 3


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (b"data: " + b"x" * 500_000, "a chunk of over"),
        (frames(chunk(content="x" * 100_000)).removesuffix(DONE.encode()), "characters"),
        (frames(chunk(reasoning="x" * 100_000)).removesuffix(DONE.encode()), "characters"),
    ],
    ids=["line", "text", "reasoning"],
)
async def test_an_endless_response_is_cut_off(block, cause, asker, serve):
    async def pour(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            while True:
                await response.write(block)
        return response

    ask = asker(base_url=await serve(pour))
    with pytest.raises(ChatloomError, match=cause):
        await ask("Hello")
    assert len(ask.attempts) == 1


@pytest.mark.parametrize("odd", ["data: 5\n\n", {"choices": [7]}, chunk(content=7)])
async def test_a_chunk_of_the_wrong_shape_is_a_provider_error(odd, provider, ask):
    with pytest.raises(ChatloomError, match="unknown shape"):
        await ask(provider.script({"stream": [odd, DONE]}))


async def test_keep_alives_do_not_hide_a_stall(provider, asker):
    prompt = provider.script({"stream": [PING, chunk(content=""), 0.03] * 300})
    with pytest.raises(ChatloomError, match="sent nothing") as caught:
        await asker(stall_timeout=0.2, retries=0)(prompt)
    assert (caught.value.code, caught.value.retryable) == ("provider_timeout", True)


async def test_a_slow_but_steady_reply_is_no_stall(asker):
    reply = await asker(stall_timeout=1)("[[tokens=32 pace=50]]")
    assert reply.content == PLAIN_REPLY * 4


async def test_the_whole_call_has_a_time_limit(asker):
    with pytest.raises(ChatloomError, match="within its timeout"):
        await asker(timeout=0.3)("[[tokens=1000 pace=20]]")


@pytest.mark.parametrize("ending", [{"stream": [30]}, {"stream": [0.1], "drop": True}])
async def test_a_finished_reply_survives_what_the_connection_does_next(ending, provider, asker):
    response = {**ending, "stream": [chunk(content="Hi"), chunk("stop"), *ending["stream"]]}
    assert (await asker(stall_timeout=1)(provider.script(response))).content == "Hi"


async def test_cancelling_closes_the_connection_and_keeps_the_attempt(provider, ask):
    prompt = provider.script(says("Half", 60))
    call = asyncio.create_task(ask(prompt))
    await asyncio.to_thread(wait_until, lambda: provider.open_requests(prompt) and ask.events)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await asyncio.to_thread(wait_until, lambda: not provider.open_requests(prompt), 5)
    assert [(a["provider"], a["model"], a["error"]) for a in ask.attempts] == [
        ("default", "m", None)
    ]


async def test_a_connection_is_reused_and_replaced_when_stale(asker, serve):
    connections = []

    async def answer_twice(request):
        connections.append(request.transport)
        if connections.count(request.transport) == 3:
            request.transport.abort()
        return web.Response(body=frames(chunk(content="Hi")))

    ask = asker(base_url=await serve(answer_twice), retries=0)
    assert [(await ask("Hello")).content for _ in range(3)] == ["Hi"] * 3
    assert (len(connections), len(set(connections))) == (4, 2)


async def test_a_large_request_with_a_broken_character_is_sent(provider, ask):
    mark = unique()
    assert (await ask(f"{mark} \ud83d " + "x" * 2_000_000)).content == PLAIN_REPLY
    assert provider.requests(mark)[0]["messages"][0]["content"].startswith(f"{mark} \ufffd x")
