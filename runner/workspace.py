"""Where a workspace keeps things, and which of its files a draft may name."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from runner.errors import InputError, suggestion
from runner.presence import entries, is_file, is_folder

DRAFT_SUFFIXES = (".yaml", ".yml")
JOURNAL_SUFFIX = ".sqlite"
_NO_STUDIES = "Work in the folder that holds protocols/, name it with --workspace, or give a journal's path."

PathLike = str | os.PathLike[str]


class Workspace:
    def __init__(self, root: PathLike = ".") -> None:
        self.root = Path(root).resolve()
        if not is_folder(self.root):
            raise InputError(f"{root}: the workspace is not a folder. `runner init DIR` makes one.")

    def study(self, name: PathLike) -> StudyPaths:
        """The study that a name, or a draft's path, stands for."""
        given = Path(name)
        if given.suffix.lower() in DRAFT_SUFFIXES:
            places = (self.root / given, given.absolute(), self.root / "protocols" / given)
            paths = StudyPaths(self, given.stem, next(filter(is_file, places), places[0]))
        else:
            drafts = [path for path in self._drafts() if path.stem == str(name)]
            if len(drafts) > 1:
                raise InputError(f"protocols/ has both {drafts[0].name} and {drafts[1].name}. Keep one.")
            default = self.root / "protocols" / f"{given.name}.yaml"
            paths = StudyPaths(self, str(name), drafts[0] if drafts else default)
        if not (is_file(paths.draft) and paths.name == paths.draft.stem) and paths.name not in self.names():
            hint = suggestion(paths.name, self.names()) if self.names() else _NO_STUDIES
            raise InputError(f"No study '{name}' in {self.root}. {hint}")
        return paths

    def journal(self, given: PathLike) -> Path:
        """A journal that is named by its path, from the current folder or from the workspace."""
        path = next(filter(is_file, (Path(given), self.root / given)), None)
        if path is None:
            raise InputError(f"There is no journal {given}.")
        return path

    def names(self) -> list[str]:
        registries = entries(self.root / "protocols" / "frozen")
        # One that is closed is listed too, so that opening it says why.
        frozen = (
            path.name
            for path in registries
            if (path / "1.json").is_file() or (path.is_dir() and not os.access(path, os.X_OK))
        )
        return sorted({*frozen, *(path.stem for path in self._drafts())})

    def _drafts(self) -> list[Path]:
        return [path for path in entries(self.root / "protocols") if path.suffix.lower() in DRAFT_SUFFIXES]

    def source(self, relative: str) -> Path:
        """A path that a draft names. Raises ValueError, with the cause, if no draft may read it."""
        spelt = PurePosixPath(relative.replace("\\", "/"))
        if spelt.is_absolute() or Path(relative).is_absolute():
            raise ValueError(f"{relative} is absolute. Paths are relative to the workspace")
        path = (self.root / spelt).resolve()
        if not path.is_relative_to(self.root):
            raise ValueError(f"{relative} is outside the workspace. Copy it in")
        parts = [part.lower() for part in path.relative_to(self.root).parts]
        if (
            any(part.startswith(".env") or part == ".git" for part in parts)
            or parts[:2] == ["data", "journals"]
            or path.name.lower().endswith((JOURNAL_SUFFIX, f"{JOURNAL_SUFFIX}-wal"))
        ):
            raise ValueError(f"{relative} may hold secrets or results, so it is never frozen or sent")
        return path

    def label(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)


@dataclass(frozen=True)
class StudyPaths:
    workspace: Workspace
    name: str
    draft: Path

    def _data(self, folder: str, suffix: str = "") -> Path:
        return self.workspace.root / "data" / folder / f"{self.name}{suffix}"

    @property
    def registry(self) -> Path:
        return self.workspace.root / "protocols" / "frozen" / self.name

    @property
    def journal(self) -> Path:
        return self._data("journals", JOURNAL_SUFFIX)

    @property
    def lock(self) -> Path:
        return self._data("journals", ".lock")

    @property
    def cache(self) -> Path:
        return self._data("cache", ".json")

    @property
    def episodes(self) -> Path:
        return self._data("episodes")

    @property
    def rehearsal(self) -> Path:
        return self._data("rehearsals")
