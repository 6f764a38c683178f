"""`ChatAgent` and the graph as a library: no server and no log."""

import asyncio
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel

from chatloom import ChatAgent, ChatConfig, ChatGraphBuilder, ChatloomError
from tests.support.pictures import picture
from tests.support.processes import wait_until
from tests.support.scripts import PLAIN_REPLY, says, unique
from tests.support.server import assert_well_formed, clean_environment


def next_context(bot, provider, thread_id="t"):
    mark = unique()
    assert bot.chat(thread_id, f"{mark} [[tokens=8]]")["content"] == PLAIN_REPLY
    messages = provider.requests(mark)[0]["messages"]
    assert_well_formed(messages)
    return [message["content"] for message in messages]


def test_it_chats_streams_and_remembers_each_thread_apart(config, provider):
    with ChatAgent(replace(config, default_system_prompt="Keep {braces}.")) as bot:
        result = bot.chat("t", "My name is Mei.")
        tokens = list(bot.chat_stream("t", "Who am I?"))

        assert result.items() >= {"success": True, "content": PLAIN_REPLY, "error": None}.items()
        assert (result["db_image_keys"], result["token_usage"]["total_tokens"]) == ([], 18)
        assert (len(tokens), "".join(tokens)) == (8, PLAIN_REPLY)
        remembered = ["Keep {braces}.", "My name is Mei.", PLAIN_REPLY, "Who am I?", PLAIN_REPLY]
        assert next_context(bot, provider)[:-1] == remembered
        assert len(next_context(bot, provider, "other")) == 2


async def test_async_calls_on_one_thread_take_turns(config, provider):
    async with ChatAgent(config) as bot:
        await asyncio.gather(*(bot.achat("t", f"{n} [[pace=5]]") for n in range(3)))
        assert "".join([token async for token in bot.achat_stream("t", "3")]) == PLAIN_REPLY

        assert [text[0] for text in next_context(bot, provider)[1:-1:2]] == list("0123")


def test_blocking_calls_from_several_threads_take_turns(config, provider):
    with ChatAgent(config) as bot, ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: bot.chat("t", str(n)), range(5)))

        assert sorted(next_context(bot, provider)[1:-1:2]) == list("01234")


def test_threads_and_pictures_outlast_the_agent_and_secrets_are_not_kept(
    config, provider, tmp_path
):
    config = replace(config, checkpoint_path=tmp_path / "new/threads.db")
    with ChatAgent(config) as bot:
        (key,) = bot.chat("t", "Look", images=[picture()], user_info={"plan": "gold"})[
            "db_image_keys"
        ]

    with ChatAgent(config) as bot:
        assert "data:image/" in str(next_context(bot, provider)[1])
    kept = config.checkpoint_path.read_bytes()
    assert key.encode() in kept
    assert not any(text in kept for text in (b"sk-test-key", b"gold", b"base64"))


@pytest.mark.parametrize(
    ("prompt", "options", "named"),
    [
        (" ", {}, "prompt"),
        ("Hi", {"text_template": "{{"}, "text_template"),
        ("Hi", {"provider": "nobody"}, "provider"),
        ("Hi", {"images": ["nonsense"]}, "images.0"),
        ("[[wire=bad-key id=1 ]]", {}, "401"),
        ("[[wire=dropped id=1 ]]", {}, "default"),
    ],
)
def test_a_failure_is_reported_and_reaches_no_later_turn(config, provider, prompt, options, named):
    with ChatAgent(config) as bot:
        result = bot.chat("t", prompt, **options)
        assert not result["success"] and named in result["error"]
        with pytest.raises(ChatloomError, match=named):
            list(bot.chat_stream("t", prompt, **options))

        assert len(next_context(bot, provider)) == 2


def test_leaving_a_stream_early_closes_the_provider(config, provider):
    script = provider.script(says("Half", 120))
    with ChatAgent(config) as bot:
        for _ in bot.chat_stream("t", script):
            break

        wait_until(lambda: provider.open_requests(script) == 0, seconds=5)
        next_context(bot, provider)


def test_a_long_thread_is_summarised_after_the_reply(config, provider, tmp_path):
    config = replace(config, max_messages=10, checkpoint_path=tmp_path / "threads.db")
    for n in range(6):
        with ChatAgent(config) as bot:
            bot.chat("t", f"turn {n}")

    with ChatAgent(config) as bot:
        system, *messages = next_context(bot, provider)
    assert system.endswith(PLAIN_REPLY)
    assert messages[:-1:2] == ["turn 3", "turn 4", "turn 5"]


def test_callbacks_see_each_call_and_user_info(config):
    class Seen(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, *, metadata, **_):
            self.prompt, self.metadata = messages[0][-1].content, metadata

        def on_llm_end(self, response, **_):
            self.reply = response.generations[0][0].message

    with ChatAgent(replace(config, callbacks=[seen := Seen()])) as bot:
        bot.chat("t", "Hello", user_id="mei", user_info={"plan": "gold"})

    assert (seen.prompt, seen.reply.content) == ("Hello", PLAIN_REPLY)
    assert (seen.metadata["user_id"], seen.metadata["user_info"]) == ("mei", {"plan": "gold"})


def test_any_langchain_model_will_do():
    with ChatAgent(ChatConfig(llm=FakeListChatModel(responses=["Hello"]))) as bot:
        assert bot.chat("t", "Hi", text_template="{{ reply }}!")["text"] == "Hello!"


def test_options_go_by_position_too(config, provider):
    mark = unique()
    with ChatAgent(config) as bot:
        assert bot.chat("t", mark, "other", [picture()], "Be brief.", 0.5)["success"]
        assert list(bot.chat_stream("u", mark, "other", [picture()], "Be brief.", 0.5))
    first, second = provider.requests(mark)
    assert first == second and "data:image/" in str(first["messages"][1])
    assert (first["model"], first["temperature"]) == ("other", 0.5)
    assert first["messages"][0]["content"] == "Be brief."


def test_two_agents_from_one_builder_have_a_picture_folder_each(config, tmp_path):
    builder = ChatGraphBuilder(config)
    with ChatAgent(builder) as first, ChatAgent(builder) as second:
        (key,) = first.chat("t", "Look", images=[picture()])["db_image_keys"]
        stores = [bot.graph.defaults.bot.config.picture_store for bot in (first, second)]
        assert [bool(store.get(key)) for store in stores] == [True, False]


def test_a_system_template_has_the_callers_name_and_claims(config, provider):
    template = "Serve {{ user_name }}, on the plan {{ claims.plan }}, on {{ date | length }}."
    with ChatAgent(replace(config, system_template=template)) as bot:
        bot.chat("t", mark := unique(), user_id="{{ mei }}", claims={"plan": "gold"})
        assert "system_template" in bot.chat("t", "No claims")["error"]
    system = provider.requests(mark)[0]["messages"][0]["content"]
    assert system == "Serve {{ mei }}, on the plan gold, on 10."


def test_threads_stored_by_version_0_1_are_remembered(config, provider, tmp_path):
    path = shutil.copy(Path(__file__).with_name("threads-0.1.db"), tmp_path)
    with ChatAgent(replace(config, checkpoint_path=path)) as bot:
        for _ in range(2):
            context = next_context(bot, provider)
            assert context[1:5] == ["My name is Mei.", "", "Sunny in Oslo", "Hello, Mei."]
            assert context[5:7] == ["Again", ""] and context[7].startswith("Not run")


def test_a_script_that_never_closes_it_exits_cleanly_without_loading_the_server(provider):
    script = """
import asyncio, sys
from chatloom import ChatAgent
bot = ChatAgent()
for _ in range(2):
    assert asyncio.run(bot.achat("t", "Hi"))["success"]
assert bot.chat("t", "Hi")["success"]
of_the_server = {"chatloom.db", "chatloom.services", "chatloom.app", "sqlalchemy", "fastapi"}
assert not of_the_server & sys.modules.keys()
"""
    environment = clean_environment(LLM_BASE_URL=provider.base_url, LLM_MODEL="scripted")
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)

    assert (result.returncode, result.stderr) == (0, b"")


def test_a_key_from_the_environment_goes_to_no_server_that_it_was_not_given(monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", "sk-for-another")
    monkeypatch.delenv("LLM_BASE_URL", raising=False)

    with pytest.raises(ValueError, match="LLM_BASE_URL"):
        ChatAgent()
