"""A small study to which a little of everything happens."""

from collections import Counter

from runner.simulator import Answer, Fault
from tests.support import NUMBER_ACTION, asked_number, right_answer


def eventful_study(lab, server):
    """It has a retry, a timeout, an overrun, a role, two amendments, post hoc verdicts and settlements."""
    seen = Counter()

    def respond(request):
        if request["model"] != "simulated/model":
            return '{"answer": 5}'
        seen[number := asked_number(request)] += 1
        at_first = {0: Fault(503), 8: Fault.drip(), 2: Fault(504)}
        always = {
            3: '{"answer": 99}',
            4: "Four.",
            5: Answer(right_answer(request), cost="0.001"),
            6: Answer(right_answer(request), usage=False),
            7: Answer(right_answer(request), provider="Elsewhere"),
        }
        return (seen[number] == 1 and at_first.get(number)) or always.get(number) or right_answer(request)

    def role(name):
        model = server.entry(f"simulated/{name}")
        return {name: {"when": "after", "prompt": "prompts/rate.md", "action": NUMBER_ACTION, "model": model}}

    server.respond = respond
    lab.write("prompts/rate.md", "Rate this reply: {{ reply }}")
    lab.study(server, 10, roles=role("judge"), timeouts={"request": 2}).run(limit=9, simulated=True)
    unsent = {f"q{n}" for n in range(10)} - {f"q{n}" for n in seen}
    kept = [{"id": f"q{n}", "n": n} for n in range(11) if f"q{n}" not in unsent]
    lab.write("data/items.jsonl", kept)
    lab.edit(retries={"timeout": 1}).amend(reason="Swap an item, and try the timeout again.")
    lab.collect()
    lab.edit(roles=role("judge") | role("monitor")).amend(reason="Add a monitor.")
    lab.collect()
    lab.account()
    lab.account(settle="all", usd=0, reason="The gateway timed out before any provider was reached.")
    lab.write("data/labels.csv", "trial,tidy\nm/plain/q10/1,true\n")
    lab.annotate(lab.root / "data/labels.csv")
    return lab
