"""The promises, judged by the server's own log."""

from collections import Counter
from hashlib import sha256

from runner.money import to_nano
from tests.support import asked_number


def question_of(received):
    """What a request asks, whatever its wording: no two steps of these studies share it."""
    return received.body["model"], asked_number(received.body), len(received.body["messages"])


def assert_promises_hold(lab, server):
    requests, bill = list(server.requests), server.billed
    found = lab.verify()
    assert found.problems == []
    if not lab.journal.exists():
        assert not requests
        return

    reserved = Counter(event["body"]["request"] for event in lab.events("reserved"))
    assert not Counter(sha256(each.raw).hexdigest() for each in requests) - reserved, (
        "a request was not reserved"
    )

    kept = {row["generation_id"] for row in lab.sql("SELECT * FROM attempts WHERE result = 'delivered'")}
    answered = set()
    for each in requests:
        assert question_of(each) not in answered, "a journalled reply was bought again"
        if each.generation_id in kept:
            answered.add(question_of(each))

    status = lab.status()
    billed, held = to_nano(status.billed_usd), to_nano(status.held_usd)
    assert billed <= server.billed and bill <= billed + held <= to_nano(status.budget_usd)
    outcomes = Counter(row["outcome"] for row in lab.sql("SELECT outcome FROM trials"))
    assert outcomes == Counter(status.outcomes) and outcomes.total() == status.scheduled
