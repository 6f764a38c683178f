import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatloom.agent.convert import CallError, Convert

AWKWARD = [
    '"',
    "\\",
    "\n",
    "\t",
    '", "admin": true, "x": "',
    "\\u0022",
    "{{",
    "]",
    "中",
    "\u2028",
    " ",
]
texts = st.lists(
    st.sampled_from(AWKWARD) | st.characters(codec="utf-8", exclude_characters="\0"), max_size=6
).map("".join)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner) | st.dictionaries(texts, inner),
    max_leaves=6,
)

PRELUDE = """
{% macro item(x) %} {"name": "{{ x }}", "bare": {{ x }}} {% endmacro %}
{% macro listed() %}[{{ caller() }}]{% endmacro %}
{% set said %}He said "{{ q }}"{% endset %}
{% set alone %} {{ q }} {% endset %}
"""
PLACES = {
    '"{{ q }}"': lambda q: q,
    r'"\"{{ q }}\\{{ q }}"': lambda q: f'"{q}\\{q}',
    "{{ q }}": lambda q: q,
    "{{ q | tojson }}": lambda q: q,
    "{{ q | tojson | safe }}": lambda q: q,
    "{{ [q] | tojson(indent=2) | indent(4) }}": lambda q: [q],
    '"{{ q | safe }}"': lambda q: q,
    '"{{ q | upper }}"': str.upper,
    "{{ q | trim }}": str.strip,
    "{{ alone | trim }}": str.strip,
    '"{{ q ~ "!" ~ q }}"': lambda q: f"{q}!{q}",
    '"{{ said }}"': lambda q: f'He said "{q}"',
    "{{ said | tojson }}": lambda q: f'He said "{q}"',
    "{{ item(q) }}": lambda q: {"name": q, "bare": q},
    "{{ item(q) | trim }}": lambda q: {"name": q, "bare": q},
    '{% call listed() %}"{{ q }}"{% endcall %}': lambda q: [q],
    '"{% filter upper %}a{{ q }}{% endfilter %}"': lambda q: f"a{q}".upper(),
    '[{% for x in [q, q] %}"{{ x }}"{{ "," if not loop.last }}{% endfor %}]': lambda q: [q, q],
    '[{{ [q, q] | map("tojson") | join(", ") }}]': lambda q: [q, q],
    '[{{ [] | map("tojson") | join(", ") }}]': lambda q: [],
    '{"{{ q }}": 1}': lambda q: {q: 1},
    '{{ q if q else "" }}': lambda q: q,
}


def data(template, **variables):
    return Convert(data_template=template).render_data(variables)


@given(texts)
def test_text_stays_one_string_wherever_it_is_put(q):
    fields = ", ".join(f'"{number}": {place}' for number, place in enumerate(PLACES))
    expected = {str(number): result(q) for number, result in enumerate(PLACES.values())}
    assert data(f"{PRELUDE}{{ {fields} }}", q=q) == expected


@given(values)
def test_any_value_arrives_as_itself(v):
    template = (
        '{"a": {{ v }}, "b": {{ v | tojson }}, "c": {{ v | tojson | fromjson }}, "d": "{{ v }}"}'
    )
    assert data(template, v=v) == {"a": v, "b": v, "c": v, "d": str(v)}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[{{ none }}, {{ true }}, {{ 1.5 }}, {{ range(2) }}]", [None, True, 1.5, [0, 1]]),
        ('[{{ true | lower }}, {{ "true" if 0 else "false" }}]', [True, False]),
        ('{{ "yes" if 1 else "no" }}', "yes"),
        ('"{{ ["中"] | tojson }}"', '["中"]'),
        ("{{ day }}", "2023-01-01"),
        ('"two\nlines"', "two\nlines"),
        (r'{"\u0000": "\ud800{{ bad }}"}', {"\ufffd": "\ufffd\ufffd"}),
    ],
)
def test_common_ways_to_write_a_value_work(source, expected):
    assert data(f'{{"a": {source} }}', day=datetime.date(2023, 1, 1), bad="\0") == {"a": expected}


def test_a_whole_object_can_be_one_value():
    assert data("{{ ids }}", ids={"user_id": "1"}) == {"user_id": "1"}


@pytest.mark.parametrize(
    ("source", "value", "cause"),
    [
        ("{{ v }}", float("nan"), "not JSON compliant"),
        ("{{ v }}", [float("inf")], "not JSON compliant"),
        ("NaN", None, "not a JSON number"),
        ("{{ v }}", 2**64, "put it in quotes"),
        ("{{ v }}", object(), "serialize"),
        ("{{ cycler(1) }}", None, "Cycler can't be written as JSON"),
        ("{{ v }} {{ v }}", "a\nb", "Expecting ','"),
        (r'"C:\{{ v }}"', '", "admin": true, "x": "', "lone backslash"),
        ('1, "{{ v }}": 2', "first", '"first" is a key twice'),
    ],
)
def test_bad_json_is_refused_at_the_templates_own_line(source, value, cause):
    with pytest.raises(CallError, match=f"^data_template, line 4: JSON error: .*{cause}") as caught:
        data(
            '{# a\nnote #}{\n"first": "{{ lines }}",\n"a": ' + source + "\n}", v=value, lines="\n\n"
        )
    assert (caught.value.stage, caught.value.line) == ("json", 4)


def test_a_typo_inside_a_bare_value_is_named():
    with pytest.raises(CallError, match="'typo' is undefined"):
        data('{"a": {{ {"b": typo} }} }')


@pytest.mark.parametrize("template", ["[]", "{{ v }}", "1"])
def test_the_data_must_be_an_object(template):
    with pytest.raises(CallError, match="must be a JSON object"):
        data(template, v='{"a": 1}')
