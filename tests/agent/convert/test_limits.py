import tracemalloc

import pytest

from chatloom.agent.convert import CallError, Convert

BIG = "{% set s = '字' * 900000 %}"
HUGE = 10**9


def doubling(first, step):
    return f"{{% set a = {first} %}}" + f"{{% set a = {step} %}}" * 60 + "{{ a }}"


EXPRESSIONS = f"""
'a' * {HUGE}
{HUGE} * [1]
['a' * 9999] * 9999
9 ** (9 ** 9)
range(2 ** 4000, 2 ** 4000 + 60000) | list
range({HUGE}) | list
lipsum({HUGE})
lipsum(1, max={HUGE})
'a' | center({HUGE})
'a'.center({HUGE})
'a'.ljust({HUGE})
'a'['rjust']({HUGE})
('a' | attr('zfill'))({HUGE})
['a'] | map('center', width={HUGE}) | list
range(9999) | map('center', 99999) | list
'a' | indent({HUGE})
('\\n' * 9999) | indent('a' * 99999, blank=true)
'%{HUGE}s' % 1
'%.{HUGE}f' | format(1)
'%*s' % ({HUGE}, 1)
'%((a)){HUGE}s' % {{'(a)': 1}}
('%(a)s' * 999) % {{'a': s}}
'{{:{HUGE}}}'.format(1)
'{{:{{}}}}'.format(1, {HUGE})
('{{0}}' * 9999).format(s)
('{{a}}' * 9999).format_map({{'a': s}})
range(9999) | join(s)
s.join(['a'] * 9999)
'a'.join(s)
s | replace('', s)
s.replace('字', s)
[1] | batch({HUGE}, 0) | list
[1] | slice({HUGE}) | list
[[1]] | tojson(indent={HUGE})
1 | round(-{HUGE})
s | list
s | sort
s | wordwrap(1)
s[:9999] | wordwrap(1, wrapstring=s)
s | striptags
s.split('字')
s.strip('a' * 99999 ~ '字')
s.rfind('a' ~ s[:99999])
cycler(*s)
[s] | sort(attribute='0,' * 9999)
[] | sort(attribute='0,' * 400000)
range(9999) | groupby('a', default=s)
('[' ~ '[],' * 300000 ~ '0]') | fromjson
('f' * 99999) | int(base=16)
""".strip().splitlines()

HOSTILE = [
    *(f"{BIG}{{{{ {expression} }}}}" for expression in EXPRESSIONS),
    doubling("'ab'", "a ~ a"),
    doubling("'ab'", "a + a"),
    doubling("[1]", "a + a"),
    doubling("1", "[a, a]"),
    doubling("1", "(a, a)"),
    doubling("1", "{1: a, 2: a}"),
    doubling("1", "dict(x=a, y=a)"),
    doubling("1", "cycler(a, a).items"),
    doubling("3", "a * a"),
    doubling("'\"'", "a | tojson"),
    "{% set a %}ab{% endset %}" + "{% set a %}{{ a }}{{ a }}{% endset %}" * 60,
    "{% set a %}{% endset %}" + "{% set a %}{{ a }}{{ a }}{% endset %}" * 40 + "{{ a }}",
    "{% for a in range(999) %}" * 4 + "{% endfor %}" * 4,
    BIG + "{% for a in s %}{% for b in s if false %}{% endfor %}{% endfor %}",
    BIG + "{% for a in [1] recursive %}{{ loop(s) if a == 1 else loop.length }}{% endfor %}",
    "{% for a in [1] recursive %}{{ loop([1, 1]) }}{% endfor %}",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(40) }}",
    "{% macro m() %}{{ m(varargs, varargs) }}{% endmacro %}{{ m(1) }}",
    BIG + "{% for a in range(9999) %}{{ s }}{% endfor %}",
    BIG + "{% set b %}{% for a in range(9999) %}{{ s }}{% endfor %}{% endset %}",
    BIG + "".join(f"{{% set a{n} = s[1:] %}}" for n in range(200)),
    BIG + "".join(f"{{% set a{n} = s.partition('字') %}}" for n in range(200)),
    BIG + "{% for a in range(9999) %}{{ '字a字' in s }}{% endfor %}",
    '{"a": ' + "[" * 100 + "]" * 100 + "}",
    "a" * 20_001,
    "{{ a }}" * 2000 + "{{a}}" * 1100,
    "{{ " + "(" * 5000 + " }}",
    "{{ a" + " | upper" * 1000 + " }}",
    "{% if a %}" * 60 + "{% endif %}" * 60,
    "{% for a in b %}" * 25 + "{% endfor %}" * 25,
]


@pytest.mark.parametrize("template", HOSTILE, ids=lambda text: text.removeprefix(BIG)[:50])
def test_a_greedy_template_meets_a_limit_in_little_memory(template):
    tracemalloc.start()
    try:
        with pytest.raises(CallError, match=r"too (large|long|many|much|deeply)"):
            Convert(data_template=template).render({})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25_000_000


@pytest.mark.parametrize(
    "call",
    [
        "'\t'.expandtabs(9)",
        "'a'.encode()",
        "'a'.translate({})",
        "(1).to_bytes(9)",
        "{}.fromkeys([])",
    ],
)
def test_methods_without_an_estimate_are_not_offered(call):
    with pytest.raises(CallError, match="unsafe"):
        Convert(f"{{{{ {call} }}}}").render({})


def test_a_namespace_cannot_hide_a_large_value():
    template = "{% set ns = namespace() %}{% set all = [ns] * 999 %}{% set ns.a = s %}{{ all }}"
    assert len(Convert(BIG + template).render_text({})) < 20_000


def test_a_long_conversation_fits():
    messages = [{"role": "user", "content": "你好" * 100}] * 1000
    output = Convert(
        "{% for m in messages %}{{ loop.index }}/{{ messages | length }} {{ m.content | trim }}\n"
        "{% endfor %}",
        '{"all": {{ messages }}, "said": {{ messages | map(attribute="content") | tojson }} }',
    ).render({"messages": messages})
    assert len(output.text.splitlines()) == 1000
    assert output.data == {"all": messages, "said": ["你好" * 100] * 1000}


def test_a_value_too_large_to_print_can_be_cut_down():
    template = "{% for name, step in history.items() %}{{ step.content | truncate(5, leeway=0) }}"
    history = {"tool": {"content": "a" * 3_000_000}}
    assert Convert(template + "{% endfor %}").render_text({"history": history}) == "aa..."
