"""What a chain cannot show by itself: that the file is sound, and is the one that others have a record of."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise

from sqlalchemy import NullPool, create_engine, select, text

from runner.audit.findings import describe
from runner.audit.versions import check_files, check_manifest
from runner.errors import InputError
from runner.journal.database import create_schema, events
from runner.journal.reader import Journal
from runner.presence import exists
from runner.protocol.registry import Registry
from runner.study.study import Study
from runner.workspace import StudyPaths

_SCHEMA = text("SELECT name, type, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite!_%' ESCAPE '!'")


def schema_problems(journal: Journal) -> Iterator[str]:
    """A changed view would lie to whoever brings their own SQL. Added views and indexes are fine."""
    with create_engine("sqlite://", poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as fresh:
        create_schema(fresh)
        due = {row.name: (row.type, row.sql.split()) for row in fresh.execute(_SCHEMA)}
    found = {row.name: (row.type, row.sql.split()) for row in journal.execute(_SCHEMA)}
    for name, (kind, _) in {**found, **due}.items():
        if name not in due:
            if kind == "trigger":
                yield f"{journal.label} has a trigger that `runner` did not make, '{name}'."
        elif found.get(name) != due[name]:
            fate = "changed" if name in found else "dropped"
            yield f"{journal.label}: its {kind} '{name}' has been {fate}."
    # Readers find events through the index, and this is what shows that it leaves none out.
    for (verdict,) in journal.execute(text("PRAGMA integrity_check(1)")):
        if verdict != "ok":
            yield f"{journal.label} is a damaged SQLite file: {' '.join(verdict.split())}"


def seq_of_head(journal: Journal, head: str) -> int | None:
    """`head` may be the start of a hash."""
    query = select(events.c.seq).where(events.c.seq <= journal.seq, events.c.hash.startswith(head))
    return next((row.seq for row in journal.execute(query.order_by(events.c.seq.desc()).limit(1))), None)


def registry_problems(paths: StudyPaths) -> Iterator[str]:
    registry, label = Registry(paths), paths.workspace.label
    place = label(paths.registry)
    try:
        protocols = registry.protocols()
        for parent, protocol in pairwise([None, *protocols]):
            assert protocol is not None
            place = label(registry.manifest_path(protocols.index(protocol) + 1))
            check_manifest(protocol, parent)
            if exists(paths.journal):  # its copy gets the remaining checks
                for digest in protocol.blob_digests:
                    deque(protocol.parts(digest), maxlen=0)
            else:
                check_files(protocol, {})
    except InputError:
        raise
    except Exception as error:
        yield describe(error) if place in describe(error) else f"{place}: {describe(error)}"
        return
    if len(list(paths.registry.glob("[0-9]*.json"))) > len(protocols):
        yield f"{label(registry.manifest_path(len(protocols) + 1))} is missing, and a later version is there."


def pairing_problems(study: Study) -> Iterator[str]:
    """Whether the registry and the journal are records of the same thing."""
    assert study.paths and study.registry
    if problems := study.problems():
        yield from problems
        return
    entries, journal = study.registry.journals(), study.journal
    if not (journal and entries and entries[-1]["id"] == journal.id):
        return
    label = study.paths.workspace.label
    if journal.earlier_journals != len(entries) - 1:
        counts = f"{len(entries) - 1} earlier journals, and {journal.label} counts {journal.earlier_journals}"
        yield f"{label(study.paths.registry)}/journals.json lists {counts}."
    # A crash can leave the registry a version behind, but only along with its head.
    for version, event in enumerate(journal.of_kind("protocol"), 1):
        if event.seq <= entries[-1]["seq"] and not exists(path := study.registry.manifest_path(version)):
            yield f"{label(path)} is missing. `runner freeze {study.name}` restores it from the journal."
