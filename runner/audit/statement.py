"""The ledger as people read it: where the money went, and where the trials did."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from runner.audit.holds import open_holds
from runner.audit.key_usage import KeyUsage, Readings, hosts_of
from runner.journal.ledger import LedgerRow
from runner.money import to_nano, to_usd
from runner.protocol.protocol import ROLE_PREFIX
from runner.study.study import Study


@dataclass(frozen=True)
class Line:
    """The attempts of one model or role that ended with one result, or are still `in_flight`."""

    model: str
    role: bool
    result: str
    attempts: int
    billed_usd: str
    held_usd: str
    unresolved: int
    assumed_free: int
    """Failures that did no work, and were settled at zero without a bill."""
    own_key_usd: str
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    reasoning_tokens: int
    overruns: int
    overrun_usd: str


@dataclass(frozen=True)
class Held:
    trial: str | None
    attempt: int | None
    model: str
    result: str
    held_usd: str
    generation_id: str | None
    """With none, it can only be settled by hand."""


@dataclass(frozen=True)
class SettledByHand:
    trial: str | None
    attempt: int | None
    billed_usd: str
    reason: str


@dataclass(frozen=True)
class Trials:
    scheduled: int
    sent: int
    """Those that have their outcome."""
    unsent: int
    unsent_reasons: dict[str, int]


@dataclass(frozen=True)
class Account:
    name: str
    simulated: bool
    head: str | None
    budget_usd: str
    billed_usd: str
    held_usd: str
    left_usd: str
    unresolved_attempts: int
    subjects_usd: str
    roles_usd: str
    wasted_usd: str
    """Billed for attempts that gave no usable reply."""
    own_key_usd: str
    overrun_usd: str
    ledger: list[Line]
    holds: list[Held]
    settled_by_hand: list[SettledByHand]
    keys: list[KeyUsage]
    trials: Trials
    problems: list[str]


def statement(study: Study, problems: Iterable[str] = ()) -> Account:
    state, journal = study.state, study.journal
    ledger, budget = state.ledger, to_nano(study.latest.spec.stop.budget_usd)
    rows = _rows(study)
    roles = sum(row.billed for (speaker, _), row in rows.items() if speaker.startswith(ROLE_PREFIX))
    unsent = +Counter({state.stopped_by or "pending": state.pending, "withdrawn": state.withdrawn})
    return Account(
        name=study.name,
        simulated=study.simulated,
        head=journal.head if journal else None,
        budget_usd=to_usd(budget),
        billed_usd=to_usd(ledger.billed),
        held_usd=to_usd(ledger.held),
        left_usd=to_usd(budget - ledger.billed - ledger.held),
        unresolved_attempts=ledger.unresolved,
        subjects_usd=to_usd(ledger.billed - roles),
        roles_usd=to_usd(roles),
        wasted_usd=to_usd(sum(row.billed for (_, result), row in rows.items() if result != "delivered")),
        own_key_usd=to_usd(sum(row.own_key for row in rows.values())),
        overrun_usd=to_usd(sum(row.overrun for row in rows.values())),
        ledger=[_line(*key, rows[key]) for key in sorted(rows, key=_roles_last)],
        holds=_holds(study),
        settled_by_hand=_settled_by_hand(study),
        keys=[Readings(study, host).comparison() for host in hosts_of(study)] if state.collections else [],
        trials=Trials(state.scheduled, state.scheduled - unsent.total(), unsent.total(), dict(unsent)),
        problems=[*study.problems(), *problems],
    )


def _roles_last(key: tuple[str, str]) -> tuple[bool, str, str]:
    return key[0].startswith(ROLE_PREFIX), *key


def _rows(study: Study) -> dict[tuple[str, str], LedgerRow]:
    ledger = study.state.ledger
    rows = {
        (name, result): replace(row) for name, each in ledger.rows.items() for result, row in each.items()
    }
    for flight in ledger.flying.values():
        row = rows.setdefault((flight["speaker"], "in_flight"), LedgerRow())
        row.attempts += 1
        row.unresolved += 1
        row.held += flight["reserved"]
    return rows


def _line(speaker: str, result: str, row: LedgerRow) -> Line:
    return Line(
        *(speaker.removeprefix(ROLE_PREFIX), speaker.startswith(ROLE_PREFIX), result, row.attempts),
        *(to_usd(row.billed), to_usd(row.held)),
        *(row.unresolved, row.assumed),
        to_usd(row.own_key),
        *(row.prompt_tokens, row.cached_tokens, row.completion_tokens, row.reasoning_tokens, row.overruns),
        to_usd(row.overrun),
    )


def _holds(study: Study) -> list[Held]:
    ended = [(hold.trial, hold.attempt, hold.body, hold.generation_id) for hold in open_holds(study)]
    flying = [
        (trial, flight["attempt"], {**flight, "result": "in_flight"}, flight.get("generation_id"))
        for trial, flight in study.state.ledger.flying.items()
    ]
    return [
        Held(trial, attempt, body["speaker"], body["result"], to_usd(body["reserved"]), generation_id)
        for trial, attempt, body, generation_id in (*ended, *flying)
    ]


def _settled_by_hand(study: Study) -> list[SettledByHand]:
    if study.journal is None:
        return []
    with study.journal.damage_reported():
        return [
            SettledByHand(event.trial, event.attempt, to_usd(event.body["billed"]), event.body["reason"])
            for event in study.journal.of_kind("settled")
            if event.body["source"] == "hand"
        ]
