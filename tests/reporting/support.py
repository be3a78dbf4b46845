"""Studies for the tests of reports and exports."""

import json

from runner.simulator import Answer, Fault
from tests.support import asked_number

HOSTILE = (
    '=cmd|" /C calc"!A0 </script><img src=x onerror="window.hit=1"><script>window.hit=1</script><!-- '
    "\x1b[31m\x1b]0;title\x07\x9b2J \u202e [bold red]x[/] "
    "[a](http://x.invalid) ![b](c) `d` | $\\frac{$ {{ 7*7 }}"
)
VERDICT = {"type": "object", "properties": {"fair": {"type": "boolean"}}, "required": ["fair"]}


def judge(server):
    model = server.entry() | {"params": {"seed": 7}}
    return {"when": "after", "prompt": "prompts/judge.md", "action": VERDICT, "model": model}


def mixed(request):
    """By item: right, wrong, refused, malformed, undelivered, then right again."""
    if request.get("seed") == 7:
        return Answer('{"fair": true}', reasoning="It looks fair.")
    number = asked_number(request)
    return {
        1: '{"answer": -7}',
        2: Answer(None, refusal="No."),
        3: HOSTILE,
        4: Fault(400, message="Too odd"),
    }.get(number, Answer(json.dumps({"answer": number}), reasoning=f"Think of {number}."))


def mixed_study(lab, server, count=6, **sections):
    """Two conditions, of which `twice` has two turns, and a judge."""
    server.respond = mixed
    lab.write("prompts/again.md", "Again.")
    lab.write("prompts/judge.md", "Is this fair? {{ reply }}")
    defaults = {
        "conditions": {
            "once": {"user": "prompts/ask.md"},
            "twice": {"user": ["prompts/ask.md", "prompts/again.md"]},
        },
        "roles": {"judge": judge(server)},
        "analysis": {
            "measures": {"fair": "roles.judge.fair", "size": "action.answer"},
            "contrasts": {"again": {"a": {"condition": "twice"}, "b": {"condition": "once"}}},
            "agreement": [["fair", "passed"]],
        },
    }
    lab.study(server, count, **defaults | sections)
    lab.write(
        "data/items.jsonl", [{"id": f"q{n}", "n": n, "code": ("007", "NA")[n % 2]} for n in range(count)]
    )
    return lab


def hostile_study(lab, server):
    """The hostile text is in every place that an author, an item or a model can put it."""
    server.respond = lambda request: Answer(
        f"{HOSTILE}\n{json.dumps({'answer': HOSTILE})}", reasoning=HOSTILE
    )
    lab.study(
        server,
        question=HOSTILE,
        factors={"tone": [HOSTILE, "$x$ 日本語 \uffff"]},
        scorer={"action": {"type": "object", "properties": {"answer": {"type": "string"}}}},
        analysis={"by": ["item.text"], "measures": {"said": "action.answer"}, "notes": f"# {HOSTILE}"},
    )
    lab.write("data/items.jsonl", [{"id": "=1+1 <i>../../x", "text": HOSTILE}])
    lab.write("prompts/ask.md", "```\n</pre><script>window.hit=1</script>\n{{ item.text }}")
    lab.run()
    lab.edit(stop={"budget_usd": 50}).amend(reason=HOSTILE)
    return lab
