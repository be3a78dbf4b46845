"""The data of the page's trial browser: a line for each trial, and as many transcripts as a page can bear."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import orjson

from runner.analysis.measures import Measures
from runner.analysis.results import Report
from runner.analysis.wording import counted
from runner.reporting.cells import RowFinder
from runner.reporting.explanations import MEANINGS
from runner.reporting.text import inert_json, lines
from runner.reporting.transcripts import transcripts
from runner.reporting.views import readable_call, settlements_by_trial, trial_view
from runner.study.records import TrialRecord, records
from runner.study.study import Study

MOST_LISTED = 200_000
MOST_TRANSCRIPTS = 3_000
TRANSCRIPT_BYTES = 12_000_000
TEXT_CHARACTERS = 20_000

_SHOWN = (
    *("why", "action", "expected", "solvability", "measures", "messages", "roles", "role_failures"),
    *("role_requests", "version", "grade", "verdict", "timeline"),
)
_ATTEMPT = (
    *("attempt", "role", "result", "detail", "provider", "seconds"),
    *("prompt_tokens", "completion_tokens", "billed_usd"),
)


@dataclass
class Browser:
    data: str
    """JSON that is safe inside a script element."""
    omissions: str


def browser(study: Study, report: Report) -> Browser:
    row_of, quota = RowFinder(report), _quota(report)
    taken: Counter[tuple[int, str]] = Counter()
    kinds: dict[tuple[str, str], int] = {}
    trials: list[tuple[int, int, str]] = []
    chosen: list[tuple[int, int, TrialRecord]] = []
    for record in records(study):
        row = row_of(record)
        rank = taken[row, record.outcome]
        taken[row, record.outcome] += 1
        if rank < quota:
            chosen.append((rank, len(trials), record))
        if rank < quota or len(trials) < MOST_LISTED:
            kind = kinds.setdefault((record.outcome, record.reason), len(kinds))
            trials.append((row, kind, record.trial[len(record.cell.id) + 1 :]))
    views = _views(study, sorted(chosen, key=lambda each: each[:2]))
    data = {
        "study": report.name,
        "cells": [{"id": cell.cell, "label": lines(cell.label)} for cell in report.cells],
        "outcomes": [name for name in MEANINGS if report.outcomes[name]],
        "kinds": list(kinds),
        "trials": trials,
        "views": views,
    }
    document = inert_json(orjson.dumps(data, option=orjson.OPT_NON_STR_KEYS))
    omissions = _omissions(report.scheduled, len(trials), len(views))
    return Browser(document.replace(b"<", b"\\u003c").decode(), omissions)


def _quota(report: Report) -> int:
    """The most transcripts of one cell and outcome. Rare outcomes leave their share to the common ones."""
    sizes = sorted(count for cell in report.cells for count in cell.outcomes.values() if count)
    left = MOST_TRANSCRIPTS
    for place, size in enumerate(sizes):
        if size > (share := left // (len(sizes) - place)):
            return max(share, 1)
        left -= size
    return MOST_TRANSCRIPTS


def _views(study: Study, chosen: list[tuple[int, int, TrialRecord]]) -> dict[int, orjson.Fragment]:
    """`chosen` has the first of each kind of trial first, so that a full page loses only later ones."""
    measures, settlements = Measures(study.latest.spec), settlements_by_trial(study)
    views, size = {}, 0
    played = transcripts(study, (record for _, _, record in chosen))
    for (_, place, record), transcript in zip(chosen, played, strict=True):
        view = trial_view(study, transcript, measures, settlements.get(record.trial, ()))
        shown = {key: view[key] for key in _SHOWN if view.get(key) not in (None, {}, [])}
        shown["attempts"] = [{key: attempt[key] for key in _ATTEMPT} for attempt in view["attempts"]]
        for message in view["messages"]:
            if "tool_calls" in message:
                message["tool_calls"] = list(map(readable_call, message["tool_calls"]))
        for entry in shown.get("timeline", ()):
            del entry["output"]  # the conversation has it
        encoded = orjson.dumps(_clipped(shown))
        if (size := size + len(encoded)) > TRANSCRIPT_BYTES:
            break
        views[place] = orjson.Fragment(encoded)
    return views


def _clipped(value: Any) -> Any:
    """Long text keeps both its ends, since the action comes last."""
    if isinstance(value, dict):
        return {key: _clipped(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_clipped, value))
    if not isinstance(value, str):
        return value
    if (excess := len(value) - TEXT_CHARACTERS) > 0:
        half = TEXT_CHARACTERS // 2
        value = f"{value[:half]}\n[… {excess:,} characters left out; runner show has them …]\n{value[-half:]}"
    return lines(value)


def _omissions(scheduled: int, listed: int, in_full: int) -> str:
    if in_full >= scheduled:
        return ""
    unlisted = f" The list stops at {listed:,} trials." * (listed < scheduled)
    return (
        f"To stay quick, this page leaves out the transcripts of {counted(scheduled - in_full, 'trial')}. "
        f"It holds {in_full:,}: the first to end in each cell with each outcome, so rare outcomes are "
        f"over-represented among them.{unlisted} Every figure counts all trials, and runner show opens any."
    )
