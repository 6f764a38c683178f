import asyncio
from random import Random

from chatloom.agent.model.reply.rota import STREAMS_A_PASS, Rota


async def read(rota, reads, name, times):
    for _ in range(times):
        reads.append(name)
        await (rota.next_turn() or asyncio.sleep(0))


async def test_a_few_streams_never_wait():
    rota, sizes = Rota(), range(1, STREAMS_A_PASS + 1)
    for streams in [STREAMS_A_PASS] * 3 + Random(1).choices(sizes, k=200):
        assert [rota.next_turn() for _ in range(streams)] == [None] * streams
        await asyncio.sleep(0)


async def test_many_streams_read_in_turn_and_leave_each_pass_short():
    rota, reads, passes = Rota(), [], []
    streams = asyncio.gather(*(read(rota, reads, name, 5) for name in range(100)))
    while not streams.done():
        before = len(reads)
        await asyncio.sleep(0)
        passes.append(len(reads) - before)
    assert len(reads) == 500
    assert max(passes[1:]) <= 2 * STREAMS_A_PASS
    assert set(reads[100 : 200 + STREAMS_A_PASS]) == set(range(100))


async def test_streams_that_are_cancelled_while_they_wait_hold_nobody_up():
    rota = Rota()
    *others, last = filter(None, [rota.next_turn() for _ in range(100)])
    for turn in others:
        turn.cancel()
    await last
