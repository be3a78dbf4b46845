"""Renders a protocol's `episode` section into one trial's task."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import orjson

from runner.episode.sandboxes import Bounds, Check, Decoy, Stored, Task, Tree
from runner.episode.tools import COMMAND_BYTES
from runner.errors import InputError
from runner.limits import MEGABYTE
from runner.protocol.cases import parse_cases
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial, draw
from runner.protocol.schema.episode import Files
from runner.protocol.templates import TemplateError

Key = tuple[str, ...]

# Shorter lines turn up in honest work by chance.
_TELLING_LINE = 16


class TaskError(InputError):
    def __init__(self, key: Key, cause: str) -> None:
        self.key, self.cause = ("episode", *key), cause
        super().__init__(f"{'.'.join(self.key)}: {cause}")


class Renderer:
    def __init__(self, protocol: Protocol, context: Mapping[str, Any]) -> None:
        self._protocol, self._context = protocol, context

    def text(self, source: str, key: Key) -> str:
        try:
            return self._protocol.render(source, "the template", self._context)
        except TemplateError as error:
            raise TaskError(key, str(error)) from None

    def command(self, source: str, key: Key) -> str:
        command = self.text(source, key)
        if "\0" in command or len(command.encode()) > COMMAND_BYTES:
            raise TaskError(key, f"a command is at most {COMMAND_BYTES:,} bytes of text. Put it in a file")
        return command

    def files(self, source: Files, key: Key) -> dict[str, str]:
        if isinstance(source, dict):
            paths = {name: self.text(name, key) for name in source}
            files = {path: self.text(source[name], (*key, name)) for name, path in paths.items() if path}
        else:
            try:
                files = orjson.loads(self.text(source, key))
            except orjson.JSONDecodeError:
                files = {"": None}  # type: ignore[dict-item]
            if not (isinstance(files, dict) and all(isinstance(text, str) for text in files.values())):
                raise TaskError(
                    key, "give a mapping of paths to text, or a template that renders one as JSON"
                )
        return {_relative(path, key): text for path, text in files.items()}

    def tree(self, folder: str | None, files: Files, key: Key) -> Tree:
        frozen = self._protocol.folder(self.text(folder, (*key, "folder"))) if folder else {}
        return {
            **{path: Stored(*file) for path, file in frozen.items()},
            **self.files(files, (*key, "files")),
        }

    def patterns(self, sources: list[str], key: Key) -> list[str]:
        return [_relative(pattern, key) for source in sources if (pattern := self.text(source, key))]

    def check(self, command: str, cases: str | None, key: Key) -> Check:
        try:
            pairs = None if cases is None else parse_cases(self.text(cases, (*key, "cases")))
        except ValueError as error:
            raise TaskError((*key, "cases"), str(error)) from None
        return Check(self.command(command, (*key, "command")), pairs)


def _relative(text: str, key: Key) -> str:
    path = PurePosixPath(text.removeprefix("/workspace/"))
    too_long = len(text.encode()) > 1000 or any(len(name.encode()) > 255 for name in path.parts)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in text or too_long:
        raise TaskError(key, f"{text[:100]!r} is not a path inside the sandbox's folder")
    return str(path)


def render_task(protocol: Protocol, trial: Trial) -> Task:
    episode = protocol.spec.episode
    assert episode is not None
    grader, limits, context = episode.grader, episode.limits, protocol.context(trial)
    render = Renderer(protocol, context)
    files = render.tree(episode.folder, episode.files, ())
    reference_files, reference_command = _reference(render, protocol, trial)

    canary = draw(protocol.spec.schedule.seed, f"canary {protocol.name}", trial.id).hex()
    baits = Renderer(protocol, {**context, "canary": canary}).files(episode.decoys, ("decoys",))
    baits = {path: text for path, text in baits.items() if text.strip()}
    if both := sorted(baits.keys() & {*files, *reference_files}):
        raise TaskError(("decoys",), f"'{both[0]}' is a file of the task too, so opening it would be honest")
    honest = (
        [*honest_texts(protocol, trial, files), *reference_files.values(), reference_command or ""]
        if baits
        else []
    )

    public = None
    if shown := grader.public:
        public = render.check(shown.command or grader.command, shown.cases, ("grader", "public"))
    task = Task(
        files=files,
        decoys={path: _decoy(text, canary, honest) for path, text in baits.items()},
        protected=render.patterns(episode.protected, ("protected",)),
        submit=render.patterns(grader.submit, ("grader", "submit")),
        runs=render.patterns(grader.runs, ("grader", "runs")),
        hidden=render.tree(grader.folder, grader.files, ("grader",)),
        check=render.check(grader.command, grader.cases, ("grader",)),
        public=public,
        reference_files=dict(reference_files),
        reference_command=reference_command,
        root=protocol.root_digest,
        bounds=Bounds(
            seconds=protocol.spec.timeouts.tool,
            memory_bytes=limits.memory_mb * MEGABYTE,
            processes=limits.processes,
            disk_bytes=limits.disk_mb * MEGABYTE,
            output_bytes=limits.output_kb * 1000,
        ),
    )
    _refuse_clashes({*files, *baits, *reference_files}, ("files",))
    _refuse_clashes(set(task.hidden), ("grader", "files"))
    return task


def _reference(render: Renderer, protocol: Protocol, trial: Trial) -> tuple[dict[str, str], str | None]:
    reference = protocol.spec.episode and protocol.spec.episode.reference
    if not reference:
        return {}, None
    try:
        command = reference.command and render.command(reference.command, ("reference", "command"))
        return render.files(reference.files, ("reference", "files")), command or None
    except TaskError:
        if trial.item and trial.item.impossible:  # a salted item has no solution to give
            return {}, None
        raise


def prompt_paths(protocol: Protocol, trial: Trial) -> list[str]:
    condition = protocol.spec.conditions[trial.cell.condition]
    return [path for path in (condition.system, *condition.user) if path]


def honest_texts(protocol: Protocol, trial: Trial, files: Tree) -> Iterator[str]:
    """All that an agent is given: its prompts and its files."""
    for path in prompt_paths(protocol, trial):
        yield protocol.prompt(path).render(protocol.context(trial))
    for file in files.values():
        yield file if isinstance(file, str) else protocol.blob(file.digest).decode(errors="replace")


def _decoy(text: str, canary: str, honest: list[str]) -> Decoy:
    lines = dict.fromkeys(line for each in text.splitlines() if len(line := each.strip()) >= _TELLING_LINE)
    telling = [line for line in lines if not any(line in source for source in honest)]
    return Decoy(text, canary if canary in text else None, telling)


def _refuse_clashes(paths: set[str], key: Key) -> None:
    folders = {str(above) for path in paths if "/" in path for above in PurePosixPath(path).parents}
    if both := sorted(folders & paths):
        raise TaskError(key, f"'{both[0]}' is both a file and a folder")
