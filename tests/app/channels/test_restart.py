from chatloom.app.channels.text.notices import NOTICES
from tests.app.channels.fakes.bot import running_bot
from tests.app.channels.fakes.platform import LISTED, Chat
from tests.support.processes import wait_until
from tests.support.scripts import PLAIN_REPLY


def test_shutdown_answers_waiting_bursts_and_a_restart_repeats_no_answer(provider, tmp_path):
    variables = {"CHATLOOM_API_KEY": "key", "CHATLOOM_DRAIN_TIME": "2s", "CHATLOOM_LANGUAGE": "zh"}
    with running_bot(tmp_path, provider, variables, burst_gap="1h", profile="signed") as platforms:
        server, telegram = platforms["wechat"].server, platforms["telegram"]
        quick = [platform.private() for platform in platforms.values()]
        endless = [platform.private() for platform in platforms.values()]
        messages = [chat.note("Hello [[tokens=8 pace=100]]") for chat in quick]
        for chat in endless:
            chat.note("Go on [[tokens=2000 pace=50]]")
        moved = Chat(telegram, LISTED[0], -100123)
        telegram.push(telegram.written(moved.say()) | {"migrate_from_chat_id": LISTED[-2]})
        wait_until(lambda: "room:telegram:-100123" in str(server.get("/conversations")))

        assert "Traceback" not in server.stop()
        for chat in quick:
            assert [reply.text for reply in chat.wait_for(1)] == [f"{PLAIN_REPLY} (signed)"]
        for chat in endless:
            assert [reply.text for reply in chat.wait_for(1)] == [NOTICES["zh"]["restarting"]]
        # A draft would have shown what the template replaces.
        assert "SendMessageDraft" not in {type(call).__name__ for call in telegram.calls}

        config = tmp_path / "chatloom.toml"
        config.write_text(config.read_text("utf-8").replace("'1h'", "'0.1s'"), "utf-8")
        server.start()
        platforms["onebot"].connect(server)
        for chat, message in zip(quick[1:], messages[1:], strict=True):  # WeChat has no ids.
            chat.platform.deliver(message)
            chat.platform.private().ask("Is it up?")
            assert len(chat.settled()) == len(chat.said()) == 1
        assert moved.ask("Still listed?").text == f"{PLAIN_REPLY} (signed)"
