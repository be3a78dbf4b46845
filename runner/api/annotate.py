"""`annotate`: journals per-trial labels that were made elsewhere."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.errors import InputError
from runner.files import file_digest
from runner.protocol.schedule import level_text
from runner.protocol.tables import read_table
from runner.study.annotations import changes_of
from runner.study.labels import LONGEST_TEXT, Kind, Label, kind_of, read_sheet
from runner.study.writing import open_for_writing
from runner.workspace import PathLike

_COMMONEST = 10


@dataclass(frozen=True)
class LabelSummary:
    """How one column was read."""

    name: str
    kind: Kind
    trials: int
    commonest: dict[str, int]
    """Empty for a number."""
    least: float | None
    most: float | None


@dataclass(frozen=True)
class Annotated:
    name: str
    sources: list[str]
    trials: int
    """Those that gained or changed a label."""
    added: int
    replaced: int
    unchanged: int
    labels: list[LabelSummary]
    ignored_columns: list[str]
    head: str


def annotate(
    name: PathLike,
    file: PathLike,
    *,
    workspace: PathLike = ".",
    source: str | None = None,
    labels: Sequence[str] = (),
    replace: bool = False,
) -> Annotated:
    """Imports a table with a `trial` column and label columns, whole or not at all.

    `source` says who or what made them, and is by default the file's name. `labels` picks columns.
    `replace` lets these labels take the place of another source's.
    """
    path = next(filter(Path.exists, (Path(file), Path(workspace, file))), Path(file))
    source = (path.name if source is None else source).strip()
    chosen = [labels] if isinstance(labels, str) else labels
    table = read_table(path, str(file), wanted=["trial"])
    if not (0 < len(source) <= LONGEST_TEXT and source.encode(errors="ignore").decode() == source):
        raise InputError(
            f"Give --source a text of 1 to {LONGEST_TEXT} characters: who or what made the labels."
        )
    sheet = read_sheet(table, source, chosen)
    file_hash = file_digest(path)
    with open_for_writing(name, workspace) as (study, writer):
        changes = changes_of(study, sheet, replace=replace)
        for (trial, author), given in changes.new.items():
            body = {"labels": given, "source": author, "file_digest": file_hash}
            writer.append("annotated", body, study.latest.hash, trial)
    return Annotated(
        name=study.name,
        sources=sorted({row.source for row in sheet.rows}),
        trials=len({trial for trial, _ in changes.new}),
        added=changes.added,
        replaced=changes.replaced,
        unchanged=changes.unchanged,
        labels=[_summary(label, values) for label, values in changes.values.items()],
        ignored_columns=sorted(sheet.ignored),
        head=writer.head,
    )


def _summary(name: str, values: list[Label]) -> LabelSummary:
    kind = kind_of(values[0])
    if kind == "number":
        numbers = list(map(float, values))
        return LabelSummary(name, kind, len(values), {}, min(numbers), max(numbers))
    commonest = {level_text(value): count for value, count in Counter(values).most_common(_COMMONEST)}
    return LabelSummary(name, kind, len(values), commonest, None, None)
