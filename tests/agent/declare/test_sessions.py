import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from chatloom.agent.testing import ScriptedModel, calls
from tests.agent.declare.parcels import ANSWER, PARCEL, Courier, scripted, text_of


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0)
    clock.time = clock.monotonic = lambda: time.time() + clock.ahead
    for module in ("sessions", "group"):
        monkeypatch.setattr(f"chatloom.agent.declare.{module}.time", clock)
    return clock


@pytest.fixture(params=["default", "memory", "blocking", "async"])
async def store(request):
    with SqliteSaver.from_conn_string(":memory:") as blocking:
        async with AsyncSqliteSaver.from_conn_string(":memory:") as asynchronous:
            stores = {"memory": InMemorySaver(), "blocking": blocking, "async": asynchronous}
            yield stores.get(request.param)


def summarising(summary):
    return lambda messages: summary if "Merge the earlier" in messages[0].text else ANSWER


async def test_history_belongs_to_one_session_of_one_agent_of_one_group():
    class Other(Courier):
        pass

    store = InMemorySaver()
    group, model = scripted(*[ANSWER] * 7, session_store=store)
    await group.trace(PARCEL)
    await group.trace(PARCEL)
    await group.trace(PARCEL, session_id="1")
    await group.trace(PARCEL, session_id="2")
    await group.brief(PARCEL, session_id="1")
    await Other(llm=model, session_store=store).trace(PARCEL, session_id="1")
    await Courier(llm=model, session_store=store).trace(PARCEL, session_id=1)
    assert [len(request) for request in model.requests] == [2, 2, 2, 2, 2, 2, 4]


async def test_history_lasts_its_ttl_past_its_last_use(store, clock):
    group, model = scripted(*[ANSWER] * 5, session_store=store)
    reasons = []
    for clock.ahead in (0, 50, 100, 161, 162):
        result = await group.trace(PARCEL, session_id="s")
        reasons.append(result.finish_reason)
        assert result.meta["session_reset"] == (result.finish_reason == "reset")
    assert reasons == ["stop", "stop", "stop", "reset", "stop"]
    assert [len(request) for request in model.requests] == [2, 4, 6, 2, 4]


async def test_a_failed_call_is_a_use_and_adds_nothing(clock):
    group, model = scripted(ANSWER, ValueError("down"), ANSWER)
    for clock.ahead in (0, 50, 100):
        await group.run_envelope("trace", PARCEL, session_id="s")
    assert [len(request) for request in model.requests] == [2, 4, 4]


async def test_any_call_frees_expired_sessions_and_in_time_their_last_trace(clock, monkeypatch):
    monkeypatch.setattr("chatloom.agent.declare.sessions.SWEEP_BATCH", 2)
    store = InMemorySaver()
    group, _ = scripted(*[ANSWER] * 20, session_store=store)
    for session in "aabbccddee":
        await group.trace(PARCEL, session_id=session)
    await group.brief({"waybill_no": "lasts a day"}, session_id="a")
    assert len(list(store.list(None))) == 6

    clock.ahead = 61
    await group.trace(PARCEL)
    assert ("SF1" in str(store.blobs), "lasts a day" in str(store.blobs)) == (False, True)
    for clock.ahead in (2 * 86400, 10 * 86400):
        await group.trace(PARCEL)
    assert not list(store.list(None))


async def test_a_freed_session_still_reports_its_reset(store, clock):
    group, _ = scripted(ANSWER, ANSWER, session_store=store)
    await group.trace(PARCEL, session_id="s")
    assert await group.free_expired_sessions() == 0
    clock.ahead = 61
    assert [await group.free_expired_sessions() for _ in range(2)] == [1, 0]
    assert (await group.trace(PARCEL, session_id="s")).finish_reason == "reset"


async def test_a_session_that_expires_during_its_call_is_kept(clock):
    group, model = scripted(ANSWER, calls("slow"), ANSWER, ANSWER)

    async def slow():
        clock.ahead = 100
        return await group.free_expired_sessions()

    for _ in range(3):
        await group.trace(PARCEL, [slow], session_id="s")
    assert len(model.requests[-1]) == 8


async def test_calls_on_one_session_take_turns_in_order():
    group, model = scripted(*[ANSWER] * 6)
    await group.trace(PARCEL)
    await asyncio.gather(*(group.trace({"waybill_no": f"n{n}"}, session_id="s") for n in range(5)))
    assert [message.text[-4:-2] for message in model.requests[-1][1::2]] == [
        f"n{n}" for n in range(5)
    ]


def test_calls_from_several_threads_take_turns_too():
    group, model = scripted(*[ANSWER] * 4)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(asyncio.run, [group.trace(PARCEL, session_id="s") for _ in range(4)]))
    assert [len(request) for request in model.requests] == [2, 4, 6, 8]


async def test_a_cancelled_call_leaves_its_session_as_it_was():
    group, model = scripted(ANSWER, calls("hang"), ANSWER)

    async def hang():
        call.cancel()
        await asyncio.sleep(60)

    await group.trace(PARCEL, session_id="s")
    call = asyncio.create_task(group.trace(PARCEL, [hang], session_id="s"))
    await asyncio.wait([call])
    assert call.cancelled()
    await group.trace(PARCEL, session_id="s")
    assert len(model.requests[-1]) == 4


@pytest.mark.parametrize(("name", "options"), [("brief", {}), ("trace", {"keep_turns": 3})])
async def test_a_long_session_is_summarised_in_blocks(name, options):
    group, model = scripted(*[summarising("All arrived.")] * 40, **options)
    metas = [(await group.run(name, PARCEL, session_id="s")).meta for _ in range(20)]
    assert 2 <= sum(meta["compactions"] for meta in metas) <= 7
    assert all(m["compactions"] == (m["token_compacted"] < m["token_original"]) for m in metas)
    assert max(meta["token_compacted"] for meta in metas) <= 300
    assert "All arrived." in model.requests[-1][0].text


async def test_a_failed_summary_fails_no_call_and_is_made_up_for(caplog):
    model = ScriptedModel(*[ANSWER] * 3, ValueError("down"), ANSWER, "All arrived.", ANSWER)
    group = Courier(llm=model, keep_turns=2)
    results = [await group.trace({"waybill_no": f"n{n}"}, session_id="s") for n in range(5)]
    assert ["compact_error" in result.meta for result in results] == [0, 0, 0, 1, 0]
    assert "down" in results[3].meta["compact_error"]
    assert "summary failed with provider_error" in caplog.text and "down" not in caplog.text
    assert ("n0" in text_of(model.requests[4]), "n0" in text_of(model.requests[5])) == (False, True)


async def test_without_compaction_older_turns_are_dropped():
    group, model = scripted(*[ANSWER] * 20, compact_config={"enabled": False}, keep_turns=3)
    for _ in range(20):
        await group.brief(PARCEL, session_id="s")
    assert max(map(len, model.requests)) == 8
