"""Finding a trial by its id, or by what someone remembers of it."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from runner.errors import InputError
from runner.protocol.protocol import Protocol
from runner.study.records import TrialRecord, records
from runner.study.study import Study

_MOST_OFFERED = 8


def find_record(study: Study, given: str) -> TrialRecord:
    """`given` is a trial's id, the same less a repeat of 1, or the id of an item that has one trial."""
    if record := _record(study, given):
        return record
    meant = list(islice(_meant(study.latest, given), _MOST_OFFERED + 1))
    if len(meant) == 1 and (record := _record(study, meant[0])):
        return record
    listing = f"`runner show {study.name}` lists trials."
    if meant:
        lines = [*meant[:_MOST_OFFERED], *["..."] * (len(meant) > _MOST_OFFERED)]
        raise InputError("\n  ".join([f"'{given}' could be any of several trials. Name one:", *lines]))
    raise InputError(
        f"There is no trial '{given}'. Did you mean '{_nearest(study.latest, given)}'? {listing}"
    )


def _record(study: Study, trial: str) -> TrialRecord | None:
    scheduled = any(protocol.schedule.find(trial) for protocol in reversed(study.protocols))
    return next(records(study, only=trial), None) if scheduled else None


def _meant(protocol: Protocol, given: str) -> Iterator[str]:
    """The trials whose ids are `given` with the cell, the repeat or both left off."""
    repeats = range(1, protocol.spec.schedule.repeats + 1)
    for stem in (given, *(f"{cell.id}/{given}" for cell in protocol.cells)):
        if protocol.schedule.find(f"{stem}/1"):
            yield from (f"{stem}/{repeat}" for repeat in repeats)
        elif protocol.schedule.find(stem):
            yield stem


def _nearest(protocol: Protocol, given: str) -> str:
    """Mends the cell, the item and the repeat one by one, since there may be millions of whole ids."""
    parts = given[:1000].split("/")
    cell, rest = ("/".join(parts[:2]), parts[2:]) if len(parts) > 2 else ("/".join(parts), parts)
    repeat = 1
    if rest[-1].isdecimal() and (len(rest) > 1 or not protocol.items):
        repeat = min(max(int(rest.pop()[:18]), 1), protocol.spec.schedule.repeats)
    cell = _closest(cell, [each.id for each in protocol.cells])
    item = [_closest("/".join(rest), [each.id for each in protocol.items])] if protocol.items else []
    return "/".join([cell, *item, str(repeat)])


def _closest(name: str, choices: list[str]) -> str:
    if name in choices:
        return name
    # A high cutoff lets difflib pass over most choices cheaply.
    found = (match for cutoff in (0.85, 0.5) for match in get_close_matches(name, choices, 1, cutoff))
    return next(found, choices[0])
