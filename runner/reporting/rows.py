"""Trials, attempts and events as rows of JSON values. Every export and view is made from these."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from runner.analysis.measures import USAGE_COUNTS, Measures
from runner.journal.events import Body, Event
from runner.money import to_usd
from runner.protocol.protocol import ROLE_PREFIX
from runner.reporting.transcripts import Transcript, transcripts
from runner.study.records import records
from runner.study.study import Study

Row = dict[str, Any]

TOKEN_KINDS = ("prompt_tokens", "completion_tokens", "reasoning_tokens", "cached_tokens")
ATTEMPT_KINDS = ("reserved", "generation", "result")


def trial_rows(study: Study) -> Iterator[Row]:
    measures = Measures(study.latest.spec)
    return (trial_row(study, transcript, measures) for transcript in transcripts(study, records(study)))


def trial_row(study: Study, transcript: Transcript, measures: Measures) -> Row:
    record, reply = transcript.record, transcript.reply
    cell, item, usage = record.cell, record.item, record.usage
    row = {
        "trial": record.trial,
        "model": cell.model,
        "condition": cell.condition,
        "factors": cell.factors,
        "item": item and item.id,
        "repeat": record.repeat,
        "outcome": record.outcome,
        "reason": record.reason,
        "detail": record.detail or None,
        "action": record.action,
        "expected": record.expected,
        "solvability": record.solvability,
        "measures": dict.fromkeys(measures.names) | measures.of(record),
        "labels": record.labels,
        "label_sources": record.label_sources,
        "item_columns": item.row if item else {},
        "usage": {
            "cost_usd": to_usd(usage["cost"]),
            "role_cost_usd": to_usd(usage["role_cost"]),
            "held_usd": to_usd(usage["held"]),
            **{name: usage[name] for name in USAGE_COUNTS},
            "seconds": round(float(usage["seconds"]), 4),
        },
        "reply": reply and reply.content,
        "reasoning": (reply and reply.reasoning) or None,
        "messages": transcript.messages,
        "actions": record.actions,
        "roles": record.roles,
        "role_failures": record.role_failures,
        "role_requests": transcript.role_requests(),
        "cell": cell.id,
        "position": record.position,
        "pilot": record.pilot,
        "version": record.protocol.version,
        "protocol": record.protocol.hash,
        "simulated": study.simulated,
    }
    if record.protocol.spec.episode:
        row.update(verdict=record.verdict, grade=record.grade, evidence=record.evidence)
    return row


def attempt_rows(study: Study) -> Iterator[Row]:
    if journal := study.journal:
        with journal.damage_reported():
            yield from attempts_in(study, journal.of_kind(*ATTEMPT_KINDS), journal.of_kind("settled"))


def attempts_in(study: Study, events: Iterable[Event], settlements: Iterable[Event]) -> Iterator[Row]:
    """In the order in which they ended, then those that have not."""
    settled = {(event.trial, event.attempt): event.body for event in settlements}
    flying: dict[tuple[str | None, int | None], tuple[Event, Body]] = {}
    for event in events:
        key = (event.trial, event.attempt)
        if event.kind == "reserved":
            flying[key] = (event, dict(event.body))
        elif event.kind in ATTEMPT_KINDS:
            flying[key][1].update(event.body)
            if event.kind == "result":
                yield _attempt_row(study, *flying.pop(key), settled.get(key))
    unended = {"result": "in_flight" if flying and study.phase == "running" else "interrupted"}
    for reserved, body in flying.values():
        yield _attempt_row(study, reserved, body | unended, None)


def _attempt_row(study: Study, reserved: Event, body: Body, settlement: Body | None) -> Row:
    if settlement:
        body = body | {name: value for name, value in settlement.items() if value is not None}
    speaker, billed = body["speaker"], body.get("billed")
    is_role = speaker.startswith(ROLE_PREFIX)
    return {
        "trial": reserved.trial,
        "attempt": reserved.attempt,
        "model": None if is_role else speaker,
        "role": speaker.removeprefix(ROLE_PREFIX) if is_role else None,
        "at": reserved.at,
        "result": body["result"],
        "detail": body.get("detail"),
        "http_status": body.get("exchange", {}).get("status"),
        "generation_id": body.get("generation_id"),
        "provider": body.get("provider"),
        "served_model": body.get("model"),
        "reserved_usd": to_usd(body["reserved"]),
        "billed_usd": None if billed is None else to_usd(billed),
        "own_key_usd": None if billed is None else to_usd(body.get("own_key", 0)),
        "assumed": body.get("assumed", False),
        "settled_later": settlement is not None,
        **dict(zip(TOKEN_KINDS, body.get("tokens") or (None,) * len(TOKEN_KINDS), strict=True)),
        "seconds": body.get("seconds"),
        "request_digest": body["request"],
        "protocol": reserved.protocol,
        "simulated": study.simulated,
    }


def event_rows(study: Study) -> Iterator[Row]:
    """`body` stays the stored text, since that is what `hash` covers."""
    rows = study.journal.rows() if study.journal else ()
    return (dict(zip(Event._fields, row, strict=True)) for row in rows)


class Rows(NamedTuple):
    of: Callable[[Study], Iterator[Row]]
    columns: dict[str, type]
    """Those known before any row is, so that a table without rows or values keeps its names and types."""


_ATTEMPT_COLUMNS: dict[str, type] = {
    "trial": str,
    "attempt": int,
    **dict.fromkeys(("model", "role", "at", "result", "detail"), str),
    "http_status": int,
    **dict.fromkeys(("generation_id", "provider", "served_model"), str),
    **dict.fromkeys(("reserved_usd", "billed_usd", "own_key_usd"), str),
    **dict.fromkeys(("assumed", "settled_later"), bool),
    **dict.fromkeys(TOKEN_KINDS, int),
    "seconds": float,
    **dict.fromkeys(("request_digest", "protocol"), str),
    "simulated": bool,
}

ROWS = {
    "trials": Rows(trial_rows, {}),  # a study always has some
    "attempts": Rows(attempt_rows, _ATTEMPT_COLUMNS),
    "events": Rows(event_rows, dict.fromkeys(Event._fields, str) | {"seq": int, "attempt": int}),
}
