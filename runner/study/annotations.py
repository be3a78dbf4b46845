"""Labels that were made elsewhere, set against the trials and the labels that a journal holds."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache

from runner.errors import InputError
from runner.protocol.schedule import level_text
from runner.study.labels import Label, Sheet, read_column
from runner.study.records import closed_records
from runner.study.study import Study


@dataclass
class Known:
    """What earlier imports left in the journal."""

    labels: dict[tuple[str, str], tuple[Label, str]] = field(default_factory=dict)
    """By trial and name, the latest value and its source."""
    values: dict[str, set[Label]] = field(default_factory=dict)
    """By name. A set will do, since a name keeps its kind."""


@dataclass
class Changes:
    new: dict[tuple[str, str], dict[str, Label]] = field(default_factory=dict)
    """By trial and source, the labels to journal."""
    values: dict[str, list[Label]] = field(default_factory=dict)
    """By name, all that the file gives, one to a trial."""
    added: int = 0
    replaced: int = 0
    unchanged: int = 0


def known_labels(study: Study, names: Collection[str]) -> Known:
    known = Known()
    for event in study.journal.of_kind("annotated") if study.journal else ():
        for name, value in event.body["labels"].items():
            if name in names:
                known.labels[event.trial or "", name] = value, event.body["source"]
                known.values.setdefault(name, set()).add(value)
    return known


def changes_of(study: Study, sheet: Sheet, *, replace: bool) -> Changes:
    """A source may correct its own labels. Another's give way only with `replace`."""
    _check_trials(study, sheet)
    known, changes = known_labels(study, sheet.columns), Changes()
    for name in sheet.columns:
        values = _one_to_a_trial(sheet, name, read_column(sheet, name, known.values.get(name, set())))
        for index, value in values.items():
            _, trial, source = sheet.rows[index]
            before, author = known.labels.get((trial, name), (None, source))
            if before == value:
                changes.unchanged += 1
                continue
            if author != source and not replace:
                raise sheet.error(
                    index,
                    f"this trial's '{name}' is already {level_text(before)}, from {author}."
                    " To keep both, rename the column. To put the new one in its place, add --replace.",
                )
            changes.added += before is None
            changes.replaced += before is not None
            changes.new.setdefault((trial, source), {})[name] = value
        if values:
            changes.values[name] = list(values.values())
    if not changes.values:
        raise InputError(f"{sheet.table.label}: every label in it is missing.")
    return changes


def _one_to_a_trial(sheet: Sheet, name: str, values: dict[int, Label]) -> dict[int, Label]:
    firsts: dict[str, int] = {}
    for index, value in values.items():
        first = firsts.setdefault(sheet.rows[index].trial, index)
        if values[first] != value:
            raise sheet.error(
                index,
                f"{sheet.table.unit} {sheet.rows[first].line} gives this trial another '{name}'."
                " Keep one row, or give each source a column of its own.",
            )
    return {index: values[index] for index in firsts.values()}


def _check_trials(study: Study, sheet: Sheet) -> None:
    @cache
    def off_schedule() -> dict[str, bool]:
        return {
            each.trial: each.outcome != "unsent" for each in closed_records(study) if each.position is None
        }

    schedule, closed = study.latest.schedule, study.state.closed
    labelled = set[int]().union(*sheet.columns.values())
    # By item and repeat, so that each block's cells are shuffled once.
    by_block = sorted({row.trial for row in sheet.rows}, key=lambda trial: trial.split("/", 2)[-1])
    on_schedule = {trial: closed[found.position] for trial in by_block if (found := schedule.find(trial))}
    for index, (_, trial, _) in enumerate(sheet.rows):
        ended = on_schedule[trial] if trial in on_schedule else off_schedule().get(trial)
        if ended is None:
            raise sheet.error(
                index,
                f"'{study.name}' has no trial {trial[:200]!r}. An id looks like {schedule.trial(0).id},"
                f" and `runner export {study.name} trials` lists them.",
            )
        if not ended and index in labelled:
            raise sheet.error(index, f"{trial} is unsent, so there is nothing to label.")
