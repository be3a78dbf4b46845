"""Compiles a draft and the files that it names into a manifest. Nothing is written here."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import rfc8785

from runner import limits
from runner.errors import InputError
from runner.files import digest
from runner.presence import is_file
from runner.protocol.consistency import check_consistency
from runner.protocol.draft import parse_draft
from runner.protocol.programs import Programs
from runner.protocol.protocol import MANIFEST_FORMAT, PART_BYTES, RULES, Protocol
from runner.protocol.schedule import Trial
from runner.protocol.selection import select_items
from runner.protocol.sources import Sources
from runner.protocol.stamps import remember
from runner.protocol.templates import TemplateError
from runner.workspace import StudyPaths


class Compiled:
    """A draft with all that it names read in."""

    def __init__(self, paths: StudyPaths) -> None:
        self.paths = paths
        label = paths.workspace.label(paths.draft)
        if not is_file(paths.draft):
            raise InputError(f"There is no draft {label}.")
        with paths.draft.open("rb") as stream:
            data = stream.read(limits.DRAFT_BYTES + 1)
        self._draft_digest = digest(data)
        self.draft = draft = parse_draft(data, label)
        spec = draft.spec
        check_consistency(draft)
        self.sources = sources = Sources(paths.workspace, draft)
        programs = Programs(draft, sources)
        self.repeats_differ = programs.may_shuffle
        self._selection = select_items(draft, sources, programs.columns) if spec.items else None
        self.findings = self._selection.findings if self._selection else []
        root = spec.episode.root if spec.episode else None
        self._content = {
            "spec": spec.model_dump(mode="json"),
            "files": sources.files,
            "folders": sources.folders,
            "items": self._selection.entry if self._selection else None,
            "root": sources.digest_only(root, ("episode", "root")) if root else None,
        }
        protocol = self.protocol()
        if (trials := protocol.schedule.size) > limits.TRIALS:
            raise draft.error(
                ("schedule",), f"this makes {trials:,} trials, and the limit is {limits.TRIALS:,}."
            )
        programs.check_against(protocol)
        self._add_task_folders(protocol)

    def protocol(self, version: int = 1, amendment: dict[str, Any] | None = None) -> Protocol:
        identity = {"format": MANIFEST_FORMAT, "rules": RULES, "name": self.paths.name, "version": version}
        manifest = rfc8785.dumps({**identity, **self._content, "amendment": amendment})  # type: ignore[dict-item]
        return Protocol(manifest, partial(_parts, self.sources.blobs), self.draft.label)

    def remember_as(self, protocol: Protocol) -> None:
        remember(self.paths, protocol.hash, self._draft_digest, self.sources.stamps)

    def distinct_trials(self, protocol: Protocol) -> Iterator[tuple[Trial, int]]:
        """Trials that may render differently, each with the number of repeats that it stands for."""
        if self.repeats_differ:
            return ((trial, 1) for trial in protocol.schedule)
        cells, repeats = len(protocol.cells), protocol.spec.schedule.repeats
        firsts = range(0, len(protocol.schedule), cells * repeats)
        return ((protocol.schedule.trial(first + cell), repeats) for first in firsts for cell in range(cells))

    def item_error(self, protocol: Protocol, trial: Trial, cause: object) -> InputError:
        where = []
        if self._selection:
            index = trial.position // (len(protocol.cells) * protocol.spec.schedule.repeats)
            where.append(f"The item is {self._selection.places[index]}.")
        if len(protocol.spec.conditions) > 1:
            where.append(f"The condition is '{trial.cell.condition}'.")
        return InputError(f"{str(cause).rstrip()}\n{' '.join(where)}".rstrip())

    def _add_task_folders(self, protocol: Protocol) -> None:
        if not (episode := protocol.spec.episode):
            return
        folders = {
            ("episode", "folder"): episode.folder,
            ("episode", "grader", "folder"): episode.grader.folder,
        }
        for key, source in folders.items():
            for trial, _ in self.distinct_trials(protocol) if source else ():
                try:
                    path = protocol.render(source or "", self.draft.place(key), protocol.context(trial))
                except TemplateError as error:
                    raise self.item_error(protocol, trial, error) from None
                self.sources.add_folder(path, key)


def _parts(blobs: Mapping[str, bytes], digest: str) -> Iterator[bytes]:
    data = blobs[digest]
    return (data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES))
