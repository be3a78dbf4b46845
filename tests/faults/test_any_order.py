"""Whatever order collections, crashes, amendments and accounts come in, the promises hold."""

import os
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from runner import InputError
from runner.money import to_nano
from runner.simulator import Answer, Fault, Simulator
from tests.faults.dying import killed_at, needs_posix
from tests.faults.promises import assert_promises_hold
from tests.support import NUMBER_ACTION, Lab, asked_number, right_answer

EXAMPLES = int(os.environ.get("RUNNER_TEST_EXAMPLES", 6))
TROUBLES = {
    "none": lambda request: right_answer(request),
    "wrong": lambda request: '{"answer": -1}',
    "no usage": lambda request: Answer(right_answer(request), usage=False),
    "off pin": lambda request: Answer(right_answer(request), provider="Elsewhere"),
    "dropped": lambda request: Fault.drop(),
    "rejected": lambda request: Fault(400),
    "no credit": lambda request: Fault(402) if len(request["messages"]) > 1 else right_answer(request),
}
CHANGES = ("budget", "items", "wording", "retries", "role", "pin", "seed")


class Study(RuleBasedStateMachine):
    def __init__(self, root):
        super().__init__()
        self.server = Simulator(right_answer).__enter__()
        self.lab = lab = Lab(root)
        lab.write("prompts/again.md", "Again.")
        lab.write("prompts/rate.md", "Rate {{ item.n }}. {{ reply }}")
        lab.study(
            self.server,
            8,
            conditions={"twice": {"user": ["prompts/ask.md", "prompts/again.md"]}},
            retries={"provider_error": 0},
            stop={"budget_usd": 0.0008, "off_pin": 100},
        ).freeze()
        self.edits = count(1)
        self.hashes, self.scores = [], set()

    def teardown(self):
        self.server.__exit__()

    @rule(
        limit=st.integers(1, 5), trouble=st.sampled_from(list(TROUBLES)), write=st.none() | st.integers(4, 18)
    )
    def collect(self, limit, trouble, write):
        self.server.respond = lambda request: TROUBLES[trouble if asked_number(request) % 2 else "none"](
            request
        )
        if write is None:
            self.lab.collect(limit=limit)
        else:
            killed_at(write, self.lab, "collect", limit=limit)

    @rule(change=st.sampled_from(CHANGES), write=st.none() | st.integers(1, 12))
    def amend(self, change, write):
        lab, edit, version = self.lab, next(self.edits), self.lab.status().version
        if change == "items":
            numbers = [n for n in range(8 + edit) if (n + edit) % 3]
            lab.write("data/items.jsonl", [{"id": f"q{n}", "n": n} for n in numbers])
        elif change == "wording":
            lab.write("prompts/ask.md", "Say {{ item.n }}. " + "Please. " * edit)
        else:
            model = self.server.entry(f"simulated/judge{edit}")
            role = {"when": "after", "prompt": "prompts/rate.md", "action": NUMBER_ACTION, "model": model}
            sections = {
                "budget": {"stop": {"budget_usd": edit / 1000, "off_pin": 100}},
                "retries": {"retries": {"provider_error": 1, "timeout": edit}},
                "role": {"roles": {f"judge{edit}": role}},
                "pin": {"models": {"m": self.server.entry(f"simulated/model{edit}")}},
                "seed": {"schedule": {"seed": 1 + edit}},
            }
            lab.edit(**sections[change])
        try:
            lab.amend(reason=change, dry_run=True)
        except InputError as error:
            assert "Edit it first" in str(error)
            return
        if write is not None:
            killed_at(write, lab, "amend", reason=change)
        if lab.status().version == version:
            lab.amend(reason=change)

    @rule(write=st.none() | st.integers(1, 5))
    def account(self, write):
        if write is not None:
            killed_at(write, self.lab, "account")
        account = self.lab.account()
        assert self.lab.account() == account
        assert not any(hold.generation_id for hold in account.holds)
        assert account.holds or to_nano(account.billed_usd) == self.server.billed

    @invariant()
    def promises_hold(self):
        assert_promises_hold(self.lab, self.server)
        if not self.lab.journal.exists():
            return
        hashes = self.lab.sql("SELECT hash FROM events ORDER BY seq")
        replied = self.lab.sql("SELECT * FROM trials WHERE outcome NOT IN ('unsent', 'undelivered')")
        scores = {tuple(row.values()) for row in replied}
        assert hashes[: len(self.hashes)] == self.hashes and scores >= self.scores
        self.hashes, self.scores = hashes, scores


@needs_posix
def test_the_promises_hold_in_any_order_of_events(tmp_path_factory):
    run_state_machine_as_test(
        lambda: Study(tmp_path_factory.mktemp("study")),
        settings=settings(max_examples=EXAMPLES, stateful_step_count=12, phases=[Phase.generate]),
    )
