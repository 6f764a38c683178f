import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, RootModel

from chatloom.agent.declare.answer import InvalidAnswerError, read_answer


class Note(BaseModel):
    """No field is required, so that a wrong reading would pass unnoticed."""

    text: str = ""
    sent_by: str = Field(default="", alias="from")
    reply: "Note | None" = None


WRAPPINGS = [
    "@",
    "\ufeff@\r\n",
    "```json\n@\n```",
    'Here is "it" [1], with {braces}:\n@\nUse {} if [unsure].',
    'Like {"text": "a draft"}, but better: @',
    '{"answer": @}',
    '```\n{ "a: b" : @ }\n```',
]


@given(st.text(), st.sampled_from(WRAPPINGS), st.booleans())
def test_any_text_survives_any_wrapping(text, wrapping, ascii):
    written = wrapping.replace("@", json.dumps({"text": text}, ensure_ascii=ascii))
    assert read_answer(written, Note) == Note(text=text)


@given(st.text('{}[]"\\:, text'))
def test_any_text_is_read_or_refused(text):
    with suppress(InvalidAnswerError):
        assert isinstance(read_answer(text, Note), Note)


@pytest.mark.parametrize(
    "text",
    [
        "I don't know.",
        '{"reply": {"text": "only a part"}, "text": "cut of',
        '[{"text": "one"}, {"text": "two"}]',
        '{"type": "object", "properties": {"text": {"type": "string"}}}',
        '{"text": 5} or {}',
        "[" * 100_000,
        '{"' * 100_000,
    ],
    ids=range(7),
)
def test_what_is_not_the_answer_is_refused(text):
    with pytest.raises(InvalidAnswerError):
        read_answer(text, Note)


def test_fields_aliases_and_lists_are_not_taken_for_wrappers():
    assert read_answer('{"reply": {"text": "hi"}}', Note) == Note(reply=Note(text="hi"))
    assert read_answer('{"from": "Mei"}', Note).sent_by == "Mei"
    assert read_answer("```json\n[1, 2]\n```", RootModel[list[int]]).root == [1, 2]
    assert read_answer("{}", Note) == Note()
