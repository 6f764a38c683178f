"""What happened in the installation that the fixtures hold: some of all that can be stored."""

import signal

from tests.app.channels.fakes.platform import LISTED, Chat
from tests.support.pictures import as_base64, picture
from tests.support.processes import wait_until
from tests.support.scripts import DONE, calls, chunk, refuses, says
from tests.support.server import User
from tests.upgrade.installation import DELETED, MOVED_TO, UNPURGED, tell_agent


def live(server, provider, telegram):
    def mei(conversation_id, **fields):
        return User(server, {"user_id": "mei", "conversation_id": conversation_id, **fields})

    server.post("/users/", uid="mei", name="Mei", alias="小梅")
    crash(mei("killed"), provider)
    talk(User(server, {"user_id": "mei"}), provider)
    use_tools(mei("tools", profile="tools"), provider)
    fail(mei("failures"), provider)
    render(mei("templates"))
    gather(server)
    summarise(server, provider, "kim")
    first = summarise(server, provider, "lee")
    server.http.delete(f"/messages/{first['id']}").raise_for_status()
    move(telegram)
    tell_agent(server, provider)
    stateless = [{"role": "user", "content": "Keep nothing"}]
    server.post("/v1/chat/completions", model="default", user="mei", messages=stateless)
    User(server, {"user_id": "eve"}).say(UNPURGED)


def crash(user, provider):
    user.begin(provider.script(says("Half", 120)), until="token")
    user.server.restart(signal.SIGKILL)
    wait_until(lambda: user.log()[-1]["status"] == "failed")


def talk(user, provider):
    user.say("Before the reset")
    user.server.http.post(f"/conversations/{user.conversation_id}/reset").raise_for_status()
    user.say("明天去北京开会", client_message_id="c1", images=[as_base64(picture("red"))])
    user.say("Edited", replace_message_id=user.say("A typo")["message_id"])
    user.say(provider.script({"stream": [chunk(content="Cut sho"), chunk("length"), DONE]}))
    user.post("Still unanswered", client_message_id="c2", to_name="Bot")
    user.post("Posted as the bot", role="assistant")


def use_tools(user, provider):
    def saying(text, *responses):
        """One round with some text and these calls."""
        made = [r["stream"][0]["choices"][0]["delta"]["tool_calls"][0] for r in responses]
        signed = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}
        numbered = [call | signed | {"index": index} for index, call in enumerate(made)]
        return {
            "stream": [chunk(content=text), chunk(tool_calls=numbered), chunk("tool_calls"), DONE]
        }

    first = saying("Let me see. ", calls("weather", city="北京"), calls("crash"))
    second = saying("Now a picture. ", calls("draw", colour="blue"))
    user.say(provider.script(first, second, says("Sunny, as drawn.")))
    cut_off = saying("", calls("weather", city="Oslo"), calls("nap", seconds=5))
    run_id = user.begin(provider.script(cut_off), until="tool_result")
    user.server.post(f"/runs/{run_id}/cancel")


def fail(user, provider):
    user.say(provider.script(refuses(503, "Busy"), says("At the second try.")))
    user.send(provider.script(refuses(401, "No such key")))
    user.send(provider.wire("input-filtered"))
    user.send(provider.script(refuses(400, "too long", code="context_length_exceeded")))
    run_id = user.begin(provider.script(says("Half", 120)), until="token")
    user.server.post(f"/runs/{run_id}/cancel")
    user.server.http.delete(f"/messages/{user.say('Its reply is deleted')['reply_id']}")


def render(user):
    user.say("My address is 7 Lantern Lane")
    user.say("What did I say?", text_template="{{ background }}")
    user.say("As data", data_template='{"reply": {{ reply | tojson }}}')
    user.server.http.patch("/conversations/templates", json={"title": "Renamed"})


def gather(server):
    room = {"room_id": "family", "room_name": "Family"}
    mei, bob = (
        User(server, {"user_id": n.lower(), "user_name": n, **room}) for n in ("Mei", "Bob")
    )
    bob.post("Dinner at seven", client_message_id="b1", images=[as_base64(picture("tan"))])
    mei.post("Is that right?", quotes="b1", timestamp=1_700_000_000)
    bob.post("", images=[as_base64(picture("red"))])
    server.http.delete(f"/messages/{server.post('/messages/room/', **DELETED)['id']}")
    mei.say("When is dinner?")
    bob.say("And where?")


def summarise(server, provider, user_id):
    """Returns the first message that the summary covers."""
    user, summary = (
        User(server, {"user_id": user_id, "profile": "few"}),
        f"In short: {user_id} counts",
    )
    first = user.post(f"One {provider.script(says(summary))}")
    for text in ("two", "three", "four", "five", "six", "seven"):
        user.post(text)
    user.say("Hello [[tokens=8]]")
    wait_until(lambda: summary in server.http.get(f"/users/{user_id}/export").text)
    user.say("With the summary [[tokens=8]]")
    return first


def move(telegram):
    old, new = Chat(telegram, LISTED[0], LISTED[1]), Chat(telegram, LISTED[0], MOVED_TO)
    old.note("We leave at nine")
    telegram.push(telegram.written(new.say()) | {"migrate_from_chat_id": old.room})
    wait_until(lambda: len(new.log()) == 2)


def leave_runs_unfinished(server, provider):
    user = User(server, {"user_id": "bob", "conversation_id": "unfinished"})
    user.begin(provider.script(says("Half", 120)), until="token")
    user.begin("Queued behind it")
