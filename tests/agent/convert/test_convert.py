from datetime import UTC, datetime, timedelta

import pytest

from chatloom import ConvertInput
from chatloom.agent.convert import CallError, Convert, ConvertChunk, ConvertOutput
from chatloom.agent.convert.compiler import CACHED_TEMPLATES, compile_template
from chatloom.agent.errors import SetupError

VARIABLES = {
    "question": "什么是欧拉助手?",
    "time": "2023-01-01 12:00:00",
    "history": {"generate": {"content": "Hi"}, "items": {"content": "tea"}},
}


def text(template, **variables):
    return Convert(template).render_text({**VARIABLES, **variables})


def test_both_templates_render():
    output = Convert(
        "用户的问题是：{{ question }}\n当前时间：{{ time }}\n历史步骤数：{{ history | length }}",
        '{"question": "{{ question }}", "timestamp": "{{ time }}", '
        '"history_count": {{ history | length }} }',
    ).render(VARIABLES)
    assert output == ConvertOutput(
        "用户的问题是：什么是欧拉助手?\n当前时间：2023-01-01 12:00:00\n历史步骤数：2",
        {"question": "什么是欧拉助手?", "timestamp": "2023-01-01 12:00:00", "history_count": 2},
    )
    assert type(output.text) is str


async def test_the_stream_is_text_then_data():
    chunks = [chunk async for chunk in Convert("{{ n }}", '{"n": {{ n }}}').astream({"n": 1})]
    assert chunks == [ConvertChunk("text", "1"), ConvertChunk("data", {"n": 1})]


def test_a_missing_template_gives_a_message_alone_and_none_to_the_graph():
    assert Convert().render({}).text == "No text template was given."
    assert Convert(language="zh").render({}).data == {"message": "未提供数据模板。"}
    assert (Convert("").render_text({}), Convert("x", " \n").render_data({})) == (None, None)
    assert Convert("{{ '' }}").render({}).text == ""


def test_info_speaks_both_languages():
    assert (Convert.info("zh").name, Convert.info("en").name) == ("模板转换", "Convert")


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("\ufeffa\r\nb\r\n", "a\nb"),
        ("{{ typo | default('-') }}{{ typo is defined }}", "-False"),
        ("{{ history.weather.content | default('-') }}{% if history.weather %}x{% endif %}", "-"),
        ("{{ history.items.content }} {{ history.items() | length }}", "tea 2"),
        (
            "{% for n in range(3) %}{{ n }}/{{ loop.length }}{{ ' ' if n < 2 }}{% endfor %}",
            "0/3 1/3 2/3",
        ),
        ("{% for n in [[1], 2] recursive %}{{ n if n is number else loop(n) }}{% endfor %}", "12"),
        ("{% set ns = namespace(n=1) %}{% set ns.n = ns.n * 2 ** 3 %}{{ ns.n }}", "8"),
        ("{% macro m() %}<{{ caller() }}>{% endmacro %}{% call m() %}{{ 1 }}{% endcall %}", "<1>"),
        ("{% set a | upper %}x{{ 'y' }}{% endset %}{{ a ~ a | length }} {{ a[:1] }}", "XY2 X"),
        ("{{ '%s %05.1f' % ('a', 2) }} {{ '{:>3}{b}'.format(1, b=2) }}", "a 002.0   12"),
        ("{{ history.values() | join('+', attribute='content') }}", "Hi+tea"),
        ("{{ history | map('upper') | reject('eq', 'ITEMS') | first }}", "GENERATE"),
        ("{{ '-'.join('b a'.split() | sort) }} {{ [1, 2, 3] | batch(2, 0) | last }}", "a-b [3, 0]"),
        ("{{ '<' }}{{ '<' | e }}{{ '<中' | tojson }}", '<&lt;"<中"'),
        ("{{ 'a b' | wordwrap(1) | indent(1) }}{{ 2.55 | round(0) }}", "a\n b3.0"),
    ],
)
def test_jinja_works_as_its_users_expect(template, expected):
    assert text(template) == expected


def test_a_value_is_never_a_template_and_never_unstorable():
    assert text("{{ question }}", question="{{ 1 + 1 }}\0\ud800") == "{{ 1 + 1 }}\ufffd\ufffd"


@pytest.mark.parametrize(
    ("source", "stage", "cause"),
    [
        ("{{ question ", "syntax", "end of template"),
        ("{% if time %}{{ time | shout }}{% endif %}", "syntax", "no filter named 'shout'"),
        ("{% if time is loud %}{% endif %}", "syntax", "no test named 'loud'"),
        ("{% include 'other' %}", "syntax", "'include' is not supported"),
        ("{{ questoin }}", "rendering", "'questoin' is undefined"),
        ("{% if questoin %}{% endif %}", "rendering", "'questoin' is undefined"),
        ("{{ [questoin] }}", "rendering", "'questoin' is undefined"),
        ("{{ questoin | tojson }}", "rendering", "'questoin' is undefined"),
        ("{{ history.wether.content }}", "rendering", "'wether'"),
        ("{{ 1 / 0 }}", "rendering", "division by zero"),
        ("{{ question.__class__ }}", "rendering", "unsafe"),
        ("{{ '{0.__class__}'.format(question) }}", "rendering", "unsafe"),
        ("{{ history.clear() }}", "rendering", "unsafe"),
        ("{{ [].append(1) }}", "rendering", "unsafe"),
    ],
)
@pytest.mark.parametrize("template", ["text_template", "data_template"])
def test_a_failure_names_template_line_stage_and_cause(template, source, stage, cause):
    with pytest.raises(CallError) as caught:
        convert = Convert(**{template: "{{ time }}\n\n" + source})
        assert stage != "syntax"
        convert.render(VARIABLES)
    error = caught.value
    assert (error.code, error.template, error.line) == ("template_error", template, 3)
    assert error.stage == stage
    assert error.message.startswith(f"{template}, line 3: {stage} error: ")
    assert cause in error.message


def test_a_failure_is_told_in_chinese_too():
    with pytest.raises(CallError, match=r"^text_template 第 2 行：语法错误："):
        Convert("\n{% if %}", language="zh")


def test_filters_of_one_name_share_compiled_code_but_not_behaviour():
    loud = Convert("{{ 'Hi' | mine(2) }}", filters={"mine": lambda s, n: s.upper() * n})
    compiled = compile_template.cache_info().misses
    soft = Convert("{{ 'Hi' | mine(2) }}", filters={"mine": lambda s, n: s.lower() * n})
    assert (loud.render_text({}), soft.render_text({})) == ("HIHI", "hihi")
    assert compile_template.cache_info().misses == compiled
    with pytest.raises(CallError, match="no filter named 'mine'"):
        Convert("{{ 'Hi' | mine(2) }}")


def test_the_cache_is_bounded():
    for number in range(CACHED_TEMPLATES + 1):
        Convert(str(number))
    assert compile_template.cache_info().currsize == CACHED_TEMPLATES


def test_an_async_filter_is_refused_by_name():
    async def later(value): ...

    with pytest.raises(SetupError, match="'later'"):
        Convert("x", filters={"later": later})


async def test_an_input_brings_its_own_templates_and_values():
    given = ConvertInput("Hi {{ name }}", '{"name": {{ name }} }', {"name": "Mei"})
    assert Convert().render(given) == ConvertOutput("Hi Mei", {"name": "Mei"})
    assert (await anext(Convert("Own").astream(given))).content == "Hi Mei"
    assert Convert("Own {{ a }}").render(ConvertInput(extras={"a": 1})).text == "Own 1"


def test_time_is_now_in_the_zone_unless_it_is_given():
    convert = Convert("{{ time }}", timezone="UTC")
    shown = datetime.fromisoformat(convert.render().text).replace(tzinfo=UTC)
    assert abs(datetime.now(UTC) - shown) < timedelta(minutes=5)
    assert convert.render({"time": "noon"}).text == "noon"
