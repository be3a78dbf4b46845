"""`verify`: recomputes a study from its journal, with no key and no network."""

import re
import sys
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import func, select

from runner.audit.anchors import pairing_problems, registry_problems, schema_problems, seq_of_head
from runner.audit.findings import describe
from runner.audit.workers import first_wrong_event
from runner.errors import InputError, IntegrityError
from runner.journal.archive import archived
from runner.journal.database import events
from runner.journal.reader import Journal
from runner.money import to_usd
from runner.presence import exists
from runner.protocol.registry import Registry
from runner.study.study import Study
from runner.workspace import JOURNAL_SUFFIX, PathLike, StudyPaths, Workspace


@dataclass
class Verification:
    name: str
    ok: bool = False
    problems: list[str] = field(default_factory=list)
    first_wrong_event: int | None = None
    notes: list[str] = field(default_factory=list)
    """What passing does not show, for this journal."""
    head: str | None = None
    anchored_events: int = 0
    """How many events a head from outside the journal vouches for."""
    events: int = 0
    simulated: bool = False
    # The totals are given only once they have been recomputed.
    protocols: list[str] = field(default_factory=list)
    attempts: int | None = None
    outcomes: dict[str, int] | None = None
    billed_usd: str | None = None
    held_usd: str | None = None


def verify(
    name: PathLike, *, workspace: PathLike = ".", head: str | None = None, processes: int | None = None
) -> Verification:
    """A study is checked with its registry, and a journal's path alone. A failed check is no error.

    `head` is a hash that was published, or 16 digits or more of it. The journal must have had it.
    `processes` is how many may share the work. By default a long journal gets one for each core.
    """
    if head is not None and not re.fullmatch("[0-9a-f]{16,64}", head := head.strip().lower()):
        raise InputError("--head is a journal's head as `runner status` prints it: 16 to 64 hex digits.")
    if processes is not None and processes < 1:
        raise InputError("--processes must be at least 1.")
    space = Workspace(workspace)
    if Path(name).suffix == JOURNAL_SUFFIX:
        found, path, label = Verification(str(name)), space.journal(name), str(name)
    else:
        paths = space.study(name)
        found, path, label = Verification(paths.name), paths.journal, space.label(paths.journal)
        _check_registry(found, paths)
    if exists(path):
        _check_file(found, path, label, head, processes)
    elif head:
        found.problems.append(f"There is no journal, so none that has the head {head}.")
    elif not found.problems:
        found.notes.append("Nothing has been collected yet, so only the registry was checked.")
    found.problems = list(dict.fromkeys(found.problems))
    found.ok = not found.problems
    return found


def _check_registry(found: Verification, paths: StudyPaths) -> None:
    registry = Registry(paths)
    if not exists(registry.manifest_path(1)):
        if not (exists(paths.journal) or any(paths.registry.glob("*.json"))):
            raise InputError(f"'{paths.name}' is not frozen yet. Run: runner freeze {paths.name}")
        found.problems.append(f"{paths.workspace.label(registry.manifest_path(1))} is missing.")
        return
    found.problems += registry_problems(paths)
    try:
        entries = registry.journals()
        with Study.of(paths) as study:
            found.problems += pairing_problems(study)
            found.protocols = [protocol.hash for protocol in study.protocols]
            if study.journal and entries and entries[-1]["id"] == study.journal.id and not found.problems:
                found.anchored_events = entries[-1]["seq"]
    except Exception as error:
        if not found.problems:
            found.problems.append(f"It cannot be held against its registry: {describe(error)}")


def _check_file(found: Verification, path: Path, label: str, head: str | None, processes: int | None) -> None:
    try:
        journal = Journal(path, label)
    except IntegrityError as error:
        found.first_wrong_event = 1
        others = (problem for problem in found.problems if str(error) not in problem)
        found.problems = [f"Event 1 cannot be read: {describe(error)}", *others]
        return
    with closing(journal):
        try:
            _check_journal(found, journal, head, processes)
        except IntegrityError as error:
            found.problems.append(describe(error))


def _check_journal(found: Verification, journal: Journal, head: str | None, processes: int | None) -> None:
    found.head, found.events, found.simulated = str(journal.head), journal.seq, bool(journal.simulated)
    if finding := first_wrong_event(journal, processes):
        found.first_wrong_event = finding.seq
        found.problems[:0] = [finding.message, *_other_pythons(journal, finding.seq)]
    found.problems += schema_problems(journal)
    if head and (seq := seq_of_head(journal, head)):
        found.anchored_events = max(found.anchored_events, seq)
        if seq < journal.seq:
            found.notes.append(f"The head that you gave is event {seq:,}. The journal has grown since.")
    elif head and any(str(event.protocol).startswith(head) for event in journal.of_kind("protocol")):
        found.problems.append(
            f"{head} is the hash of a protocol in {journal.label}, and --head takes a journal's head."
        )
    elif head:
        found.problems.append(f"{journal.label} never had the head {head}: it is cut, rewritten or another.")
    if not found.problems:
        _add_totals(found, journal)


def _other_pythons(journal: Journal, wrong: int) -> list[str]:
    """Each Python has its own Unicode tables, which decide how case is folded and how a list is printed."""
    here = ".".join(map(str, sys.version_info[:2]))
    named = func.json_extract(events.c.body, "$.software.python")
    query = select(named).where(
        events.c.kind == "started", events.c.seq < wrong, func.json_valid(events.c.body)
    )
    versions = {match[0] for (text,) in journal.execute(query) if (match := re.match(r"3\.\d\d", str(text)))}
    return [
        f"It says that it was collected on Python {other}, and this is {here}. If a prompt or a score "
        f"differs only over a character that is new to Unicode, verify it on {other}."
        for other in sorted(versions - {here})
    ]


def _add_totals(found: Verification, journal: Journal) -> None:
    state = journal.state()
    ledger, rows = state.ledger, (row for rows in state.ledger.rows.values() for row in rows.values())
    found.protocols = [protocol.hash for protocol in archived(journal)[0]]
    found.attempts = len(ledger.flying) + sum(row.attempts for row in rows)
    found.outcomes = state.outcomes()
    found.billed_usd, found.held_usd = to_usd(ledger.billed), to_usd(ledger.held)
    by_hand = sum(event.body["source"] == "hand" for event in journal.of_kind("settled"))
    loose = journal.seq - found.anchored_events
    for applies, note in (
        (
            not found.anchored_events,
            "No recorded head was checked, so a cut tail or a journal rewritten whole would not show."
            " Pass a head that was published with --head, or verify the study in its workspace.",
        ),
        (found.anchored_events and loose > 0, f"No recorded head vouches for the last {loose:,} events."),
        (state.collecting, "The last collection has recorded no end: it is running, crashed or was cut off."),
        (
            journal.earlier_journals,
            f"{journal.earlier_journals} earlier journal(s) were begun for this study.",
        ),
        (by_hand, f"{by_hand:,} cost(s) were settled by hand. `runner account` gives the reasons."),
    ):
        if applies:
            found.notes.append(note)
