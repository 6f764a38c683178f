"""Made-up logs of a year, and the export that `chatloom import` makes a real one from."""

import random
from collections import Counter
from typing import NamedTuple

from tests.bench.commands.transfer import RUN
from tests.bench.prose import Prose, Zipf

START = 1_735_689_600_000  # 2025, in UTC.
YEAR = 365 * 86_400_000
ROOM = "room:"
ADDRESSEES = ("小爱", "Loom", "客服")


class Message(NamedTuple):
    id: str
    at: int
    conversation: str
    seq: int
    user: str
    role: str
    to_name: str | None
    run_id: str | None
    content: str


def room_name(conversation):
    return f"群 {conversation.removeprefix(ROOM)}"


class Writer:
    """Gives each message its id, its `seq` and a time of its own."""

    def __init__(self, count, seed, prefix=""):
        self.chance = random.Random(seed)
        self.prose = Prose(self.chance)
        self.messages = []
        self._step, self._prefix = YEAR // count, prefix
        self._seqs = Counter()

    def post(self, conversation, user, to_name=None):
        self._add(conversation, user, "user", to_name, None, self.prose.message())

    def turn(self, conversation, user):
        run_id = self._id(len(self.messages) + 1)
        self._add(conversation, user, "user", None, run_id, self.prose.message())
        self._add(conversation, user, "assistant", None, run_id, self.prose.message(30))

    def speak(self, room, user):
        """One in twenty is for the bot."""
        (self.turn if self.chance.random() < 0.05 else self.post)(room, user)

    def _id(self, number):
        return f"{self._prefix}{number:026x}"

    def _add(self, conversation, user, *rest):
        number = len(self.messages)
        at = START + number * self._step + self.chance.randrange(self._step)
        self._seqs[conversation] += 1
        seq = self._seqs[conversation]
        self.messages.append(Message(self._id(number), at, conversation, seq, user, *rest))


def one_room(count, seed=0):
    writer = Writer(count, seed)
    speakers = Zipf((f"u{n}" for n in range(500)), writer.chance, 2)
    while len(writer.messages) < count:
        writer.speak(f"{ROOM}r0", speakers.one())
    return writer.messages


def many_conversations(count, seed=0):
    """A user for each hundred messages. About half is said in rooms."""
    writer = Writer(count, seed)
    chance = writer.chance
    users = Zipf((f"u{n}" for n in range(max(count // 100, 10))), chance)
    rooms = Zipf((f"{ROOM}r{n}" for n in range(max(count // 1000, 3))), chance)
    members = {
        room: Zipf(dict.fromkeys(users.many(chance.randint(5, 300))), chance, 1.5)
        for room in rooms.items
    }
    while len(writer.messages) < count:
        kind, room, user = chance.random(), rooms.one(), users.one()
        fresh = f"c{len(writer.messages)}"
        for _ in range(chance.randint(1, 8)):
            if kind < 0.6:
                writer.speak(room, members[room].one())
            elif kind < 0.75:
                writer.post(f"user:{user}", user, chance.choices(ADDRESSEES, (1000, 100, 1))[0])
            else:
                writer.turn(fresh if kind < 0.95 else f"user:{user}", user)
    return writer.messages


def records(messages):
    for user in dict.fromkeys(message.user for message in messages):
        yield {"type": "user", "id": user, "name": f"Name {user}", "created_at": START}
    for id, last in {message.conversation: message for message in messages}.items():
        about = {"room_name": room_name(id)} if id.startswith(ROOM) else {"user_id": last.user}
        yield {"type": "conversation", "id": id, "updated_at": last.at, **about}
    asked_id = None
    for message in messages:
        spoken = {"user_id": message.user, "timestamp": message.at}
        record = {
            "type": "message",
            "id": message.id,
            "conversation_id": message.conversation,
            "seq": message.seq,
            "role": message.role,
            "to_name": message.to_name,
            "run_id": message.run_id,
            "content": message.content,
            **spoken,
        }
        if message.role == "user":
            asked_id = message.id
            yield record | {"user_name": f"Name {message.user}"}
            continue
        yield record | {"run": RUN | {"cause_id": asked_id}}
        room = message.conversation.partition(ROOM)[2] or None
        yield {"type": "usage", "model": "scripted", "room_id": room, "prompt_tokens": 100} | spoken
