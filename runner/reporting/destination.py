"""Where an export or a report may be written, and writing it whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from runner.errors import InputError, RunnerError
from runner.files import move_durably
from runner.protocol.draft import parse_draft
from runner.protocol.registry import Registry
from runner.protocol.schema.spec import Spec
from runner.study.study import Study
from runner.workspace import DRAFT_SUFFIXES, JOURNAL_SUFFIX, PathLike, Workspace


def destination(study: Study, given: PathLike, *, folder: bool = False) -> Path:
    """Refuses a path that is, or could be, part of any study."""
    path = Path(given)
    if path.is_dir() and not folder:
        raise InputError(f"{path} is a folder. Name a file in it.")
    if folder and path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and a folder is needed.")
    if what := _protected(study, path.resolve()):
        raise InputError(f"{path} is {what}, so nothing is written there. Choose another place.")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream that becomes the file once the block ends well."""
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
        move_durably(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _protected(study: Study, path: Path) -> str | None:
    name, folders = path.name.lower(), [part.lower() for part in path.parts]
    pairs = set(pairwise(folders))
    journal = study.journal and path.exists() and path.samefile(study.journal.path)
    if journal or ("data", "journals") in pairs or name.rsplit("-", 1)[0].endswith(JOURNAL_SUFFIX):
        return "a place for journals"
    if name.endswith(JOURNAL_SUFFIX):
        return "named like a journal"
    if ("protocols", "frozen") in pairs:
        return "in the registry of frozen versions"
    if name.endswith(DRAFT_SUFFIXES) or name.startswith(".env") or ".git" in folders:
        return "named like a draft or a file of settings"
    # A journal that is read alone may still lie in a workspace.
    roots = {folder for folder in path.parents if (folder / "protocols").is_dir()}
    for root in roots | ({study.paths.workspace.root} if study.paths else set()):
        for owner, source in _sources(Workspace(root)):
            if path.is_relative_to((root / source).resolve()):
                return f"a source of the study '{owner}'"
    return None


def _sources(workspace: Workspace) -> Iterator[tuple[str, str]]:
    """The files and folders that each study's draft or frozen versions name."""
    try:
        names = workspace.names()
    except OSError:  # someone else's workspace, further up
        return
    for name in names:
        try:
            paths = workspace.study(name)
            for protocol in Registry(paths).protocols():
                yield from ((name, path) for path in (*_files(protocol.spec), *protocol.manifest["folders"]))
            yield from ((name, path) for path in _files(parse_draft(paths.draft.read_bytes(), name).spec))
        except RunnerError, OSError:  # another study's broken draft is no reason to refuse
            continue


def _files(spec: Spec) -> Iterator[str]:
    items = (spec.items.file, spec.items.salt) if spec.items else ()
    prompts = (path for each in spec.conditions.values() for path in (each.system, *each.user))
    roles = (role.prompt for role in spec.roles.values())
    return filter(None, (*items, *prompts, *roles, spec.episode.root if spec.episode else None))
