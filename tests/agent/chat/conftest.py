import asyncio

import pytest

from chatloom import ChatConfig


@pytest.fixture
def config(provider):
    return ChatConfig(base_url=provider.base_url, api_key="sk-test-key", default_model="scripted")


@pytest.fixture(params=["blocking", "async"])
def run(request):
    """Gives all that `stream` or `astream` yields."""

    async def gather(events):
        return [event async for event in events]

    def run(graph, given, stream_mode="values", **options):
        thread = {"configurable": {"thread_id": "t"}}
        if request.param == "blocking":
            return list(graph.stream(given, thread, stream_mode=stream_mode, **options))
        return asyncio.run(gather(graph.astream(given, thread, stream_mode=stream_mode, **options)))

    return run
