import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from runner import limits
from runner.protocol.items import Row
from runner.protocol.templates import Expression, Template, TemplateError, action_format

CONTEXT = {
    "item": Row(
        question="Is {{ 7 * 7 }} <b>odd</b>?",
        items="socks",
        values=[3, 1, 2],
        choices='["é", "b"]',
        options={"b": "<", "a": 2},
        note=None,
    ),
    "vars": {"tone": "plain"},
    "actions": [None, {"move": "defect"}],
    "_shuffle": "1/a/1",
}


def render(source, **more):
    return Template(source, "p.md").render({**CONTEXT, **more})


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ item.question }}\n", "Is {{ 7 * 7 }} <b>odd</b>?\n"),
        ("{{ item.items }} {{ item['values'] }} {{ item.ITEMS }}", "socks [3, 1, 2] socks"),
        ("{% for key, value in item.options.items() %}{{ key }}={{ value }};{% endfor %}", "b=<;a=2;"),
        ("[{{ item.note }}{{ item.note ~ '' }}{{ 'x' if item.note }}{{ ('x' if item.note) | trim }}]", "[]"),
        (
            "{{ item.hint | default('none') }} {{ item.hint is defined }} {{ item.get('hint', 1) }}",
            "none False 1",
        ),
        ("{{ item.choices | fromjson | last }} {{ item.values | fromjson | first }}", "b 3"),
        ("{{ item.options | tojson + '&' }}", '{"b": "<", "a": 2}&'),
        ("{{ [1] | tojson(indent=2) }}", "[\n  1\n]"),
        (
            "{{ item.values | sort | map('string') | join(', ') }} {{ item.values | reverse }}",
            "1, 2, 3 [2, 1, 3]",
        ),
        (
            "{% for x in 'ab' %}{{ 'AB'[loop.index0] }}{{ loop.length }}{{ loop.cycle(7, 8) }}{% endfor %}",
            "A27B28",
        ),
        ("{{ 'a #### 18'.split('####')[-1].strip() }} {{ 'abc'[1:] }}", "18 bc"),
        ("{{ '%.2f' | format(2.5) }} {{ '%03d' % 7 }} {{ '{:>3}{a}'.format(1, a=2) }}", "2.50 007   12"),
        (
            "{% set n = namespace(a=0) %}{% for x in range(4) %}{% set n.a = n.a + x %}{% endfor %}{{ n.a }}",
            "6",
        ),
        (
            "{% macro twice(x) %}{{ x }}{{ x }}{% endmacro %}{% set y %}{{ twice(1) }}{% endset %}{{ y }}",
            "11",
        ),
        ("{% filter upper %}a{% endfilter %}{% raw %}{{ a }}{% endraw %}{{ 4 is even }}", "A{{ a }}True"),
        ("{% set comma = joiner() %}{% for x in [1, 2] %}{{ comma() }}{{ x }}{% endfor %}", "1, 2"),
        ("{% for x in [[1], 2] recursive %}{{ loop(x) if x is sequence else x }}{% endfor %}", "12"),
        ("{{ ' 7' | int + '2.5' | float + 'n/a' | int(1) + 'a' | int(base=16) }}", "20.5"),
        ('Reply {"a": {"b": 1}}', 'Reply {"a": {"b": 1}}'),
    ],
)
def test_rendering(source, text):
    assert render(source) == text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a\n\n{{ item.questoin }}", "p.md, line 3: there is no 'questoin'. Did you mean 'question'?"),
        ("{{ question }}", "'question' is undefined. Did you mean 'item.question'?"),
        ("{{ var.tone }}", "Did you mean 'vars'?"),
        ("{{ [nothing] }}", "'nothing' is undefined"),
        ("{% if item.hint %}{% endif %}", "there is no 'hint'"),
        ("{{ actions[0].move }}", "'move' is asked of something that has no value"),
        ("a\n{% if true %}", "p.md, line 2: Unexpected end of template"),
        ("{{ 1 | uper }}", "Did you mean 'upper'?"),
        ("{{ '2,5' | float }}", "'2,5' is not a number"),
        ("{{ item.note | int }}", "None is not a number"),
        ("{{ 1 // 0 }}", "by zero"),
        ("{{ item.choices | shuffle }}", "fromjson"),
        ("{{ item.items | fromjson }}", "'socks' is not JSON"),
        ("{% include 'other.md' %}", "a template stands alone"),
        ("{{ '\\ud800' }}", "surrogate"),
        # Nothing that differs between runs or machines.
        ("{{ [1, 2] | random }}", "Use `shuffle`"),
        ("{{ [[1, 2]] | map('random') | list }}", "random"),
        ("{{ lipsum() }}", "'lipsum' is undefined"),
        ("{{ item.question.upper }}", "no attribute 'upper'"),
        ("{{ item.keys }}", "there is no 'keys'"),
        ("{{ '{0.upper}'.format('a') }}", "no attribute 'upper'"),
        ("{{ range }}", "is not text"),
        ("{{ 'a' ~ cycler(1) }}", "is not text"),
        ("{{ '%s' % joiner() }}", "is not text"),
        ("{{ [range] | string }}", "is not text"),
        ("{{ item.keys() - ['a'] }}", "unsupported operand"),
        # Nothing outside the context, and no change to it.
        ("{{ item.question.__class__ }}", "unsafe"),
        ("{{ range.__globals__ }}", "unsafe"),
        ("{{ item.values.append(1) }}", "cannot call 'append'"),
        ("{{ item.pop('items') }}", "cannot call 'pop'"),
        ("{% set item.items = 1 %}", "non-namespace"),
        ("{% set item.items %}1{% endset %}", "one plain name"),
    ],
)
def test_a_fault_is_named_and_the_context_is_left_alone(source, message):
    before = copy.deepcopy(CONTEXT)
    with pytest.raises(TemplateError) as refusal:
        render(source)
    assert message in str(refusal.value)
    assert before == CONTEXT


def test_what_a_template_reads():
    template = Template(
        "{% set a = item.x %}{{ a }}{{ item['y z'] }}{{ item.keys() }}{{ range(vars.n) }}", "p.md"
    )
    assert (template.names, template.columns) == ({"item", "vars"}, {"x", "y z"})


def test_a_shuffle_depends_on_seed_and_length_alone():
    letters = render("{{ 'abcdef' | list | shuffle | join }}")
    assert letters == "dfcabe"  # frozen studies depend on this order
    assert render("{{ range(6) | shuffle | join }}") == "".join(str("abcdef".index(each)) for each in letters)
    orders = {render("{{ range(3) | shuffle | join }}", _shuffle=str(seed)) for seed in range(60)}
    assert len(orders) == 6


def test_the_time_limit_holds_off_the_main_thread(monkeypatch):
    monkeypatch.setattr(limits, "RENDER_SECONDS", 0.05)
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    with ThreadPoolExecutor() as pool, pytest.raises(TemplateError, match="runs for longer than the limit"):
        pool.submit(render, endless).result()


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("actions[-1].move == 'defect'", True),
        ("vars.tone in ['polite']", False),
        ("item.values | sum / 4", 1.5),
        ("item.values | select('odd')", [3, 1]),
        ("actions[0]", None),
        ("actions[0] is not none and actions[0].move == 'defect'", False),
        ("1 +\n2\n", 3),
    ],
)
def test_an_expression_has_a_value(source, value):
    assert Expression(source, "measure").evaluate(CONTEXT) == value


@pytest.mark.parametrize(
    "source",
    [
        *(
            "nothing",
            "item.hint",
            "actions[5]",
            "actions[0].move == 'a'",
            "'a' != item.hint",
            "item.note > 1",
        ),
        *("item.hint in ['a']", "not item.hint", "1 if false", "item.hint | int", "item.hint is none"),
        *("", "a = 1", "{{ a }}", "1 }} {{ 2"),
    ],
)
def test_an_expression_that_cannot_be_computed_is_never_false(source):
    with pytest.raises(TemplateError, match=r"^measure"):
        Expression(source, "measure").evaluate(CONTEXT)


def test_the_instruction_keeps_the_order_of_the_schema():
    schema = {"properties": {"why": {}, "answer": {"enum": ["é"]}}}
    assert action_format(schema, status=False).endswith(
        '{"properties": {"why": {}, "answer": {"enum": ["é"]}}}'
    )
    assert '"gave_up"' in action_format(schema, status=True)
