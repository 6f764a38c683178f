from chatloom.app.server.wiring import open_services
from chatloom.app.settings.schema import Settings
from chatloom.services.requests.chat import ChatRequest
from chatloom.services.storage.opening import open_storage
from tests.support.scripts import PLAIN_REPLY


async def test_the_service_yields_a_runs_events_with_no_http(tmp_path, provider):
    default = {"base_url": provider.base_url, "model": "scripted"}
    settings = Settings.model_validate({"providers": {"default": default}})

    with open_storage(tmp_path) as storage:
        async with open_services(settings, storage, settings.providers) as services:
            request = ChatRequest(user_id="mei", prompt="Hello")
            events = [event async for event in services.chat.iterate_chunks(request)]

    assert [event.event for event in events] == ["start", *["token"] * 8, "done"]
    assert events[-1].data["content"] == PLAIN_REPLY
