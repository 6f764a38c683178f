import asyncio
import gc
import weakref
import zlib
from contextlib import closing
from contextvars import ContextVar

import pytest
from aiohttp import web

from chatloom.agent.errors import ChatloomError
from tests.support.provider import delta

WORDS = ["One ", "然后", "three"]
END = delta("stop") + b"data: [DONE]\n\n"


def gzipped(pieces):
    packer = zlib.compressobj(wbits=31)
    packed = [packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces]
    return [*packed, packer.flush()]


@pytest.mark.parametrize("framing", ["chunks", "length", "gzip"])
async def test_each_token_is_passed_on_before_the_next_is_sent(framing, asker, serve):
    pieces = [*(delta(content=word) for word in WORDS), END]
    headers = {"length": {"Content-Length": str(sum(map(len, pieces)))}}.get(framing, {})
    if framing == "gzip":
        pieces, headers = gzipped(pieces), {"Content-Encoding": "gzip"}

    async def handler(request):
        await (response := web.StreamResponse(headers=headers)).prepare(request)
        for sent, piece in enumerate(pieces, 1):
            await response.write(piece)
            while len(ask.events) < min(sent, len(WORDS)):
                await asyncio.sleep(0.001)
        return response

    ask = asker(base_url=await serve(handler), stall_timeout=5, retries=0)
    assert (await ask("Hi")).content == "".join(WORDS)
    assert ask.events == WORDS


@pytest.mark.parametrize("last", [END, b'data: {"error": {"message": "broken"}}\n\n'])
async def test_nothing_counts_after_the_end_or_an_error_even_in_the_same_packet(last, asker, serve):
    async def handler(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write(delta(content="kept"))
        while not ask.events:
            await asyncio.sleep(0.001)
        chunks = (b"%x\r\n%b\r\n" % (len(data), data) for data in (last, delta(content="late")))
        request.transport.write(b"".join(chunks))
        await asyncio.Event().wait()

    ask = asker(base_url=await serve(handler), stall_timeout=5)
    if last == END:
        assert (await ask("Hi")).content == "kept"
    else:
        with pytest.raises(ChatloomError, match="broken"):
            await ask("Hi")
    assert ask.joined() == "kept"


async def test_an_error_is_seen_when_the_chunk_before_it_ends_late(asker):
    first, error = delta(content="kept"), b'data: {"error": {"message": "broken"}}\n\n'
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

    async def answer(reader, writer):
        with closing(writer):
            writer.write(b"%b%x\r\n%b" % (head, len(first), first))
            while not ask.events:
                await asyncio.sleep(0.001)
            writer.write(b"\r\n%x\r\n%b\r\n" % (len(error), error))
            await reader.read()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        ask = asker(base_url=f"http://127.0.0.1:{port}/v1", stall_timeout=5)
        with pytest.raises(ChatloomError, match="broken"):
            await ask("Hi")


async def test_a_kept_connection_holds_nothing_of_the_call_that_opened_it(ask):
    class RunState:
        pass

    async def call():
        ContextVar("run").set(state := RunState())
        await ask("[[tokens=3 pace=5]]")
        return weakref.ref(state)

    await ask.models.connections.get()
    state = await asyncio.create_task(call())
    await asyncio.sleep(0)
    gc.collect()
    assert state() is None
