"""Merging exports into real databases, and refusing files that are not right."""

import io
import json
import tempfile
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatloom.agent.attachments import Picture
from chatloom.agent.errors import ChatloomError
from chatloom.db import export
from chatloom.services.requests.times import Clock
from chatloom.services.storage.database import open_log, open_pictures
from chatloom.services.transfer import reader
from chatloom.services.transfer.exporter import begin_export
from chatloom.services.transfer.importer import import_file
from tests.support.pictures import picture

CLOCK = Clock(ZoneInfo("UTC"))
NOON = "2027-01-02T12:00:00+00:00"
ROOM = "room:family"
RED = Picture.of(picture(), "png")
FAILED = {"error": {"code": "provider_error", "message": "Down", "retryable": True}}


class Installation:
    def __init__(self, database, images):
        self.database, self.images = database, images

    def load(self, data):
        """Returns how many messages were new."""
        return list(import_file(self.database, self.images, CLOCK, io.BytesIO(data)))[
            -1
        ].new_messages

    def export(self, user_id=None):
        return b"".join(begin_export(self.database, self.images, CLOCK, user_id).chunks())

    def lines(self, type):
        lines = map(json.loads, self.export().splitlines())
        return [line for line in lines if line["type"] == type]

    def log(self):
        return [(line["seq"], line["id"]) for line in self.lines("message")]


@contextmanager
def installation(url=None):
    with tempfile.TemporaryDirectory() as folder, open_log(Path(folder), url) as database:
        made = Installation(database, open_pictures(Path(folder), None))
        made.load(file_of(*map(person, ("mei", "bob", "eve"))))
        yield made


@pytest.fixture
def here(new_database):
    with installation(new_database().get("CHATLOOM_DATABASE_URL")) as empty:
        yield empty


def file_of(*records, **header):
    header = {"type": "header", "format": "chatloom-export", "version": 2, **header}
    lines = [header, *records, {"type": "end", "records": len(records)}]
    return b"".join(json.dumps(line).encode() + b"\n" for line in lines)


def person(id):
    return {"type": "user", "id": id, "created_at": NOON}


def conversation(id=ROOM, **fields):
    return {"type": "conversation", "id": id, "updated_at": NOON, **fields}


def said(id, seq, user="mei", **fields):
    message = {"type": "message", "id": id, "conversation_id": ROOM, "seq": seq, "role": "user"}
    return message | {"user_id": user, "timestamp": NOON, "content": f"Text of {id}", **fields}


def reply(id, seq, user="mei", **fields):
    return said(id, seq, user, role="assistant", run_id=id, **fields)


def turn(id, seq, user="mei", run=None, details=None, **fields):
    run, details = run or f"re-{id}", {"cause": "message", "cause_id": id, **(details or {})}
    return said(id, seq, user, run_id=run), reply(run, seq + 1, user, run=details, **fields)


def old_file_of(*records):
    return file_of(conversation(), *records, version=1)


def old_turn(**fields):
    return said("a", 1, run_id="re-a"), reply("re-a", 2, **fields)


def image(key=RED.key):
    return {"type": "image", "key": key, "data": b64encode(RED.data).decode()}


def stateless(id="s", **fields):
    return {"type": "run", "id": id, "timestamp": NOON, "status": "completed", **fields}


def spent(**fields):
    return {"type": "usage", "timestamp": NOON, "user_id": "mei", **fields}


def test_members_exports_of_a_room_merge_in_order(here):
    with installation() as source:
        messages = [*turn("a", 1), said("b", 3, "bob", client_message_id="1"), said("c", 5)]
        source.load(file_of(conversation(), *messages, *turn("d", 6, "bob"), said("e", 8)))
        assert here.load(source.export("bob")) == 3
        here.load(file_of(conversation(), said("meanwhile", 7, "eve", timestamp=1_900_000_000)))
        assert here.load(source.export("mei")) == 4
        assert here.log() == [*source.log(), (9, "meanwhile")]
        ticks = [[line.get("tick") for line in side.lines("message")] for side in (here, source)]
        assert ticks[0][:-1] == ticks[1] != [None] * 7
        assert {line["user_id"] for line in here.lines("member")} == {"mei", "bob", "eve"}


def test_another_history_goes_after_the_one_that_is_here(here):
    here.load(file_of(conversation(), *turn("a", 1), said("b", 3, client_message_id="1")))
    summarised = conversation(summary="Theirs", summary_seq=4, last_seq=4)
    other = file_of(summarised, said("x", 4), *turn("y", 5), said("z", 9))
    assert (here.load(other), here.load(other)) == (4, 0)
    assert here.log() == [
        (1, "a"),
        (2, "re-a"),
        (3, "b"),
        (5, "x"),
        (6, "y"),
        (7, "re-y"),
        (10, "z"),
    ]
    assert "summary" not in here.lines("conversation")[0]


def test_a_later_export_adds_what_is_new_and_ends_what_was_unfinished(here):
    running = turn("b", 3, status="running", content="")
    failed = turn("a", 1, status="failed", details=FAILED)
    earlier = file_of(conversation(last_seq=4), *failed, *running, spent())
    here.load(earlier)
    assert here.lines("message")[-1]["run"]["error"]["code"] == "interrupted"

    reset = conversation(last_seq=6, reset_seq=2, summary_seq=2, title="Renamed")
    turns = [*turn("a", 1, run="retried"), *turn("b", 3), *turn("c", 5)]
    assert here.load(file_of(reset, *turns, spent(model="m", prompt_tokens=7))) == 4
    assert here.load(earlier) == 0
    messages = here.lines("message")
    assert [(m["id"], m["run_id"]) for m in messages] == [(t["id"], t["run_id"]) for t in turns]
    assert {message["status"] for message in messages} == {"completed"}
    assert here.lines("conversation")[0].items() >= {"reset_seq": 2, "title": "Renamed"}.items()
    assert [entry["prompt_tokens"] for entry in here.lines("usage")] == [7]


def test_what_a_run_made_of_its_message_comes_with_its_reply(here):
    message, answer = turn("a", 1)
    during = file_of(
        conversation(), message | {"is_withheld": True}, answer | {"status": "running"}
    )
    for file in (during, file_of(conversation(), message | {"rewrite": "[card]"}, answer), during):
        here.load(file)
    stored = here.lines("message")[0]
    assert (stored["rewrite"], "is_withheld" in stored) == ("[card]", False)


def test_a_message_that_both_installations_were_sent_is_stored_once(here):
    first, second = ({"client_message_id": id, "content": "Hello"} for id in "12")
    here.load(file_of(conversation(), said("a", 1, **first), said("b", 3, **second)))
    message, answer = turn("x", 7)
    edited = said("y", 9, client_message_id="2", content="Edited")
    assert here.load(file_of(conversation(), message | first, answer, edited)) == 2
    assert here.log() == [(1, "a"), (2, "re-x"), (3, "b"), (5, "y")]
    assert here.lines("message")[0]["run_id"] == "re-x"


def test_a_reply_finds_a_message_that_both_were_sent_in_a_later_batch(here, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_RECORDS", 1)
    sent = {"client_message_id": "1", "content": "Hello"}
    here.load(file_of(conversation(), said("a", 1, **sent)))
    message, answer = turn("x", 7)
    here.load(file_of(conversation(), message | sent, answer, said("y", 9, quoted_id="x")))
    _, answer, quoting = here.lines("message")
    assert (answer["run"]["cause_id"], quoting["quoted_id"]) == ("a", "a")


def test_all_that_a_line_can_hold_comes_out_as_it_went_in(here):
    result = {"content": "Sunny", "is_error": False, "duration_ms": 3}
    call = {"id": "1", "name": "weather", "arguments": "{", "extra_content": {"google": {"a": 1}}}
    parts = [
        {"type": "tool_step", "text": "Wait.", "calls": [call | {"result": result}, call]},
        {"type": "text", "text": "Sunny."},
        {"type": "rendered", "text": "", "data": {"sunny": False, "rain": None}},
    ]
    numbers = "prompt_tokens completion_tokens total_tokens cached_tokens queued_ms total_ms"
    details = {name: number for number, name in enumerate(numbers.split())} | {
        "profile": "p",
        "finish_reason": "length",
        "was_refused": True,
        "first_token_ms": 9,
        "context_first_seq": 5,
        "context_summary_seq": 4,
        "context_tokens": 70,
        "attempts": [{"provider": "a", "model": "m", "duration_ms": 0, "error": "provider_auth"}],
    }
    summaries = [
        STRETCH,
        {"first_seq": 5, "last_seq": 5},
        STRETCH | {"first_seq": 6, "last_seq": 6},
    ]
    room = conversation(last_seq=9, moved_from="kin", summaries=summaries)
    messages = [
        said("a", 1, rewrite="", images=[RED.key]),
        said("b", 2, rewrite="Redacted", is_withheld=True),
        *turn("c", 5, details=details, parts=parts, quotes_context=True, images=[RED.key]),
        reply("unasked", 7, run={"cause": "schedule", "cause_id": "every-evening"}),
    ]
    runs = [stateless(user_id="mei", **details), stateless("t", status="failed", **FAILED)]
    file = file_of(room, image(), *messages, *runs, spent(cached_tokens=4))

    assert (here.load(file), here.load(file)) == (5, 0)

    for line, written in zip(here.lines("message"), messages, strict=True):
        assert line | {"tick": 0} == written | {"status": "completed", "tick": 0}
    assert here.lines("run") == runs
    as_one = {"summary": "So far\n\nSo far", "summary_seq": 6}
    assert here.lines("conversation")[0].items() >= (room | as_one).items()
    assert here.lines("usage")[0]["cached_tokens"] == 4


def test_a_reply_with_no_message_moves_with_its_history_and_ends_later(here):
    here.load(file_of(conversation(), said("a", 1)))
    unasked = reply("unasked", 1, run={"cause": "schedule"})
    here.load(file_of(conversation(), unasked | {"status": "running", "content": ""}))
    assert here.load(file_of(conversation(), unasked)) == 1
    assert here.log() == [(1, "a"), (2, "unasked")]
    assert here.lines("message")[1].items() >= (unasked | {"seq": 2, "status": "completed"}).items()


def test_a_stateless_run_cannot_pass_for_somebody_elses_message(here):
    here.load(file_of(conversation(), said("a", 1, "bob")))
    here.load(file_of(stateless("a", user_id="mei", status="failed", **FAILED), user_id="mei"))
    assert here.lines("message")[0]["status"] == "completed"


def test_entries_of_usage_that_look_alike_all_count_once(here, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_RECORDS", 2)
    for _ in range(2):
        here.load(file_of(*[spent(model="m")] * 5))
    assert len(here.lines("usage")) == 5


def test_a_user_who_is_here_keeps_their_name_and_their_tokens(here):
    user = person("may")
    here.load(file_of(user | {"name": "Mei", "token_salt": "ours"}))
    here.load(file_of(user | {"name": "May", "alias": "梅", "token_salt": "theirs"}))
    assert here.lines("user")[-1] == user | {"name": "Mei", "alias": "梅", "token_salt": "ours"}


def test_somebody_elses_conversation_is_refused_by_name(here):
    here.load(file_of(conversation("notes", user_id="bob")))
    for record in (conversation("notes", user_id="mei"), said("a", 1, conversation_id="notes")):
        with pytest.raises(ChatloomError, match=r"line 3: .*notes belongs to bob, not to mei"):
            here.load(file_of(image(), record))
    assert (here.log(), list(here.images.keys())) == ([], [])


def test_an_export_leaves_out_a_picture_that_is_lost_and_can_still_be_read(here):
    with installation() as source:
        source.load(file_of(conversation(), image(), said("a", 1, images=[RED.key])))
        source.images.delete(RED.key)
        assert here.load(source.export()) == 1
    assert "images" not in here.lines("message")[0]


def test_an_export_holds_no_read_open_and_takes_in_somebody_who_joins_meanwhile(here):
    with installation() as source:
        source.load(file_of(conversation(), said("long", 1, content="x" * 100_000)))
        chunks = begin_export(source.database, source.images, CLOCK, None).chunks()
        first = next(chunks)
        assert source.database.reader.engine.pool.checkedout() == 0
        joined = person("ann") | {"name": "Ann"}, conversation("new", user_id="ann")
        source.load(file_of(*joined, said("late", 1, "ann", conversation_id="new")))
        assert here.load(first + b"".join(chunks)) == 2
    assert here.lines("user")[-1]["name"] == "Ann"


STRETCH = {"first_seq": 1, "last_seq": 4, "text": "So far"}
GOOD = file_of(conversation(), said("a", 1), said("b", 2, content="北京"))
PRIVATE = conversation("notes", user_id="bob"), said("s", 1, "bob", conversation_id="notes")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\n", "The file is empty"),
        (b"id,text\n1,hello", "line 1: an export starts with a header"),
        (GOOD.decode().encode("utf-16"), "line 1: the file is in UTF-16"),
        (file_of(version=3, novelty=1), "line 1: version: the export's is 3"),
        (GOOD[:-50], "line 4: .* cut off"),
        (GOOD[: GOOD.rindex(b"{")], "line 4: the file is cut off"),
        (GOOD[: GOOD.rindex(b"{")] + GOOD, "line 5: the export before this header is cut off"),
        (GOOD.replace(b'"records": 3', b'"records": 4'), "line 5: records: it says 4, but 3"),
        (GOOD.replace(b"Text of", b"\xff"), "line 3: it is not JSON in UTF-8"),
        (file_of({"type": "poem"}), "line 2: type: "),
        (GOOD.replace(b'"message"', b'"Message"'), "line 3: type: .* message, .* in lower case"),
        (b"[" + b",".join(GOOD.splitlines()) + b"]", "line 1: .* one JSON object a line"),
        (file_of([]), "line 2: "),
        (file_of(conversation(), said("a", "first")), "line 3: seq: "),
        (file_of(conversation(), said("a", 2**63)), "line 3: seq: "),
        (file_of(conversation(), said("a\0", 1)), "line 3: id: "),
        (file_of(conversation(), said("a", 1, contents="")), "line 3: contents: "),
        (file_of(conversation(), said("a", 1, timestamp="1/2/27")), "line 3: timestamp: "),
        (old_file_of(*old_turn(outcome={"usage": 3})), "line 4: outcome.usage: "),
        (old_file_of(*old_turn(outcome={"usage": [1, 1, -2]})), "line 4: run.total_tokens: "),
        (old_file_of(*old_turn(status="failed")), "line 4: outcome.error: "),
        (old_file_of(old_turn()[1]), "line 3: seq: a run's reply comes right after"),
        (old_file_of(*turn("a", 1)), "line 4: run: "),
        (file_of(conversation(), *old_turn()), "line 4: run: "),
        (file_of(conversation(), *turn("a", 1, details={"tokens": 3})), "line 4: run.tokens: "),
        (file_of(conversation(), *turn("a", 1, status="failed")), "line 4: run.error: "),
        (file_of(conversation(), turn("a", 1)[1]), "line 3: run.cause_id: no line before"),
        (file_of(conversation(), said("a", 1, "bob"), turn("a", 1)[1]), "line 4: run.cause_id: "),
        (file_of(conversation(), reply("a", 1, run={"cause": "message"})), "line 3: run: cause_id"),
        (file_of(conversation(), said("a", 1, parts=[{"type": "poem"}])), "line 3: parts.0: "),
        (file_of(conversation(), said("a", 1, parts=[{"type": "text"}])), "line 3: parts.0.text"),
        (file_of(conversation(last_seq=9, summaries=[STRETCH] * 2)), "line 2: summaries: "),
        (file_of(conversation(summaries=[STRETCH])), "line 2: last_seq: "),
        (file_of(stateless(status="failed")), "line 2: error: required"),
        (file_of(stateless(user_id="bob"), user_id="mei"), "line 2: user_id: "),
        (file_of(conversation(), said("a", 1, "MEI")), "line 3: user_id: no line before"),
        (file_of(said("a", 1)), "line 2: conversation_id: no line before"),
        (file_of(conversation("user:bob", user_id="mei")), "line 2: user_id: "),
        (file_of(conversation(), said("a", 1, "bob"), user_id="mei"), "line 3: user_id: "),
        (file_of(*PRIVATE, conversation(), said("s", 1)), "line 5: id: a message in notes"),
        (file_of(*PRIVATE, conversation(), said("a", 1, quoted_id="s")), "line 5: quoted_id: "),
        (file_of(image("0" * 40 + ".png")), "line 2: key: it is not the hash of data"),
        (file_of(image() | {"data": "?"}), "line 2: data: "),
        (file_of(conversation(), said("a", 1, images=[RED.key])), "line 3: images: "),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_line_and_field(data, cause):
    with installation() as here:
        with pytest.raises(ChatloomError, match=f"^{cause}"):
            here.load(data)
        assert here.lines("conversation") == []


def test_a_file_as_windows_saves_it_reads_the_same():
    with installation() as clean, installation() as saved:
        clean.load(GOOD)
        saved.load(b"\xef\xbb\xbf" + GOOD.replace(b"\n", b"\r\n\r\n").rstrip())
        assert saved.lines("message") == clean.lines("message") != []


def history(name, kinds):
    lines, seq = [], 1
    for index, (kind, user) in enumerate(kinds):
        id = f"{name}{index}"
        if kind == "turn":
            lines += turn(id, seq, user)
        elif kind != "deleted":
            lines.append(said(id, seq, user, client_message_id=id if kind == "open" else None))
        seq += 2 if kind in ("turn", "open") else 1
    return lines


KINDS = st.sampled_from(["turn", "open", "plain", "deleted"])
HISTORIES = st.lists(st.tuples(KINDS, st.sampled_from(["mei", "bob"])), max_size=8)


@settings(max_examples=60)
@given(HISTORIES, HISTORIES, st.integers(1, 5), st.floats(0.2, 1))
def test_any_two_histories_merge_whole_however_the_import_is_cut(ours, theirs, batch, share):
    ours, theirs = history("a", ours), history("b", theirs)
    file = file_of(conversation(), *theirs)
    with installation() as here, pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BATCH_RECORDS", batch)
        patch.setattr(export, "PAGE", batch)
        here.load(file_of(conversation(), *ours))
        with pytest.raises(ChatloomError):
            here.load(file[: int((len(file) - 2) * share)])
        here.load(file)
        assert here.load(file) == 0

        log = {line["seq"]: line for line in here.lines("message")}
        assert [log[line["seq"]]["id"] for line in ours] == [line["id"] for line in ours]
        assert [m["id"] for m in log.values() if "b" in m["id"]] == [m["id"] for m in theirs]
        last_seq = here.lines("conversation")[0]["last_seq"]
        for seq, line in log.items():
            if line["role"] == "user" and "run_id" in line:
                assert log[seq + 1]["id"] == line["run_id"]
            if "client_message_id" in line:
                assert seq + 1 not in log and seq < last_seq
        for user in {line["user_id"] for line in log.values()}:
            own = [json.loads(line) for line in here.export(user).splitlines()]
            assert [line for line in own if line["type"] == "message"] == [
                line for line in log.values() if line["user_id"] == user
            ]
