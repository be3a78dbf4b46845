"""Opens a study's journal for writing, once it is shown to be the one that the registry knows."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from secrets import token_hex

from runner.errors import InputError
from runner.files import move_durably
from runner.journal.archive import Places, Standing, archive
from runner.journal.events import JOURNAL_FORMAT
from runner.journal.state import State
from runner.journal.writer import Writer
from runner.presence import exists
from runner.protocol.registry import Registry
from runner.study.lock import locked
from runner.study.study import Study
from runner.workspace import JOURNAL_SUFFIX, PathLike, StudyPaths, Workspace


def mend_registry(study: Study) -> None:
    """An amendment reaches the journal first, so a crash can leave the registry a version behind."""
    assert study.registry
    for protocol in study.protocols:
        if not exists(study.registry.manifest_path(protocol.version)):
            study.registry.add(protocol)


def begin_journal(paths: StudyPaths, *, simulated: bool = False) -> None:
    """Makes a journal that holds every frozen version. One that is already there is set aside, whole."""
    registry = Registry(paths)
    partial = paths.journal.with_suffix(".partial")
    for leftover in _with_sidecars(partial):
        leftover.unlink(missing_ok=True)
    entries, places = registry.journals(), Places()
    with closing(Writer(partial, paths.workspace.label(paths.journal), State())) as writer:
        opening = {"format": JOURNAL_FORMAT, "id": token_hex(16), "study": paths.name, "simulated": simulated}
        writer.append("journal", {**opening, "earlier_journals": len(entries)})
        for protocol in registry.protocols():
            archive(writer, protocol, places, Standing())
        writer.checkpoint()
        writer.commit()
        writer.gather()
    aside = paths.journal.with_name(f"{paths.name}.{len(entries)}-{token_hex(3)}{JOURNAL_SUFFIX}")
    for old, new in zip(_with_sidecars(paths.journal), _with_sidecars(aside), strict=True):
        if exists(old):
            move_durably(old, new)
    move_durably(partial, paths.journal)


def _with_sidecars(path: Path) -> list[Path]:
    return [Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm")]


@contextmanager
def open_for_writing(name: PathLike, workspace: PathLike) -> Iterator[tuple[Study, Writer]]:
    """For commands that add to a journal that has been begun."""
    paths = Workspace(workspace).study(name)
    with locked(paths), Study.of(paths) as study:
        study.check_journal()
        if study.journal is None:
            raise InputError(f"Nothing has been collected for '{paths.name}' yet.")
        with writing(study) as writer:
            yield study, writer


@contextmanager
def writing(study: Study) -> Iterator[Writer]:
    """The caller holds the lock, and has opened the study since taking it."""
    journal = study.journal
    assert journal is not None
    study.check_journal()
    mend_registry(study)
    study.record_head()
    writer = Writer(journal.path, journal.label, study.state, journal.seq, journal.head)
    try:
        close_interrupted(writer)
        writer.commit()  # open trials are read back from the file
        yield writer
        writer.checkpoint()
        writer.commit()
    finally:
        writer.close()
        if not writer.failure:
            study.record_head()


def close_interrupted(writer: Writer) -> None:
    """Gives each attempt that was cut off its result. It keeps its reservation, and uses up no retry."""
    for trial, flight in list(writer.state.ledger.flying.items()):
        body = {
            "speaker": flight["speaker"],
            "reserved": flight["reserved"],
            "worst_case": flight.get("worst_case", flight["reserved"]),
            "result": "interrupted",
            "billed": None,
            "counted": False,
            "generation_id": flight.get("generation_id"),
        }
        writer.append("result", body, flight["protocol"], trial, flight["attempt"])
