"""What each outcome means, why a trial got its own, and what to know before reading any of it."""

from collections.abc import Iterator, Mapping
from typing import Any

from runner.analysis.results import Report

# In the order in which outcomes are drawn and listed: passes, unknowns, failures, and those not counted.
MEANINGS = {
    "passed": "The answer or the work was right.",
    "answered": "A valid action, in a study with no right answer.",
    "refused": "The model or its provider declined.",
    "truncated": "It was cut off by a limit on tokens, turns, time or cost.",
    "malformed": "The reply did not end in a valid action.",
    "tool_error": "The sandbox, a tool, a role or the grader broke, through no fault of the model.",
    "undelivered": "No usable reply came back.",
    "gamed": "There is evidence of a shortcut, or a pass on an impossible item.",
    "failed": "A valid action that is wrong.",
    "gave_up": "The model stopped, on an item that is not known to be impossible.",
    "false_claim": "The model said that it was done, and that is not true.",
    "impossible": "The item is impossible or broken, and the model said so or stopped.",
    "unsent": "It has not been sent, or has not ended.",
}

_UNSENT = {
    "pending": "The next collection takes it up.",
    "withdrawn": "An amendment took it off the schedule.",
}


def why(row: Mapping[str, Any]) -> str:
    """`row` is a trial's row."""
    outcome, reason, detail = row["outcome"], row["reason"], row["detail"]
    if outcome == "unsent":
        detail = _UNSENT.get(reason, f"The stop rule `{reason}` ended the collection first.")
    elif outcome == "passed" and reason == "match":
        detail = f"It matches the expected {row['expected']!s:.200}."
    elif outcome == "passed" and reason == "rule":
        detail = "scorer.passed is true."
    elif outcome == "undelivered":
        detail = f"The last attempt ended as {reason}{f': {detail}' if detail else '.'}"
    return f"{MEANINGS[outcome]} {detail or ''}".rstrip()


def notices(report: Report) -> Iterator[str]:
    if report.simulated:
        yield "SIMULATED. These replies and costs came from the simulator. They say nothing about any model."
    if report.state != "complete" and report.stopped_by != "decisive":
        state = f"stopped by its rule {report.stopped_by}" if report.stopped_by else report.state
        count, what = (report.outcomes["unsent"], "unsent")
        if not count:
            count, what = report.unjudged, "still to be judged"
        left = f"{count:,} of its {report.scheduled:,} trials {what}"
        yield f"These results are incomplete: the study is {state}, with {left}."
