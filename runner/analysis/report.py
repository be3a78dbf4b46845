"""From a study's records to its report."""

import gc
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

from runner.analysis.agreement import agreement
from runner.analysis.bounds import could_change_sign
from runner.analysis.cautions import alarms, cautions
from runner.analysis.contrasts import contrasts
from runner.analysis.lineage import Era, Lineage
from runner.analysis.measures import LABEL_PREFIX, OUTCOMES, Measures, is_graded
from runner.analysis.observations import Observation, Observer, kind_of, mark_reached
from runner.analysis.results import (
    Agreement,
    Breakdown,
    CellResult,
    Group,
    MeasureDefinition,
    MeasureKind,
    OpenRanking,
    Report,
    Spend,
    Summary,
)
from runner.analysis.selectors import cell_levels, is_column, name_level
from runner.analysis.summaries import Summariser
from runner.errors import InputError, suggestion
from runner.money import to_nano, to_usd
from runner.protocol.protocol import Protocol
from runner.study.records import TrialRecord

_RARELY = (20_000, 1_000_000, 1_000_000)
_TELLING = re.compile(r"(?!(?:true|false|yes|off|none)$)[^\W\d][\w-]{2,}", re.IGNORECASE)


@dataclass(frozen=True)
class Circumstances:
    """What a report says of a study that its records do not."""

    head: str | None = None
    state: str = "frozen"
    stopped_by: str | None = None
    simulated: bool = False
    earlier_journals: int = 0


@contextmanager
def _without_full_collections() -> Iterator[None]:
    """The garbage collector would walk every observation again and again, for a third of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(*_RARELY)
    try:
        yield
    finally:
        if thresholds != _RARELY:  # else they are another thread's to restore
            gc.set_threshold(*thresholds)


def observe(lineage: Lineage, records: Iterable[TrialRecord]) -> tuple[Observer, list[Observation]]:
    observer = Observer(lineage)
    trials = list(map(observer.observe, records))
    mark_reached(trials)
    return observer, trials


@_without_full_collections()
def analyse(
    protocols: Sequence[Protocol],
    records: Iterable[TrialRecord],
    circumstances: Circumstances,
    agree: Sequence[tuple[str, str]] = (),
) -> Report:
    lineage = Lineage(protocols)
    protocol, spec = lineage.latest, lineage.latest.spec
    observer, trials = observe(lineage, records)
    kinds = _kinds(observer.measures, trials)
    summariser = Summariser(lineage, kinds)
    cells = _cells(protocol, summariser, trials)
    tested, p_withheld = contrasts(lineage, observer, trials)
    cost, role_cost, held = (
        sum(to_nano(getattr(cell.usage, key)) for cell in cells)
        for key in ("cost_usd", "role_cost_usd", "held_usd")
    )
    definitions = [
        MeasureDefinition(name, measure.value, measure.among, name in lineage.post_hoc_measures)
        if (measure := spec.analysis.measures.get(name))
        else MeasureDefinition(name, None, None, post_hoc=True)
        for name in kinds
    ]
    report = Report(
        name=protocol.name,
        question=spec.question,
        version=protocol.version,
        hash=protocol.hash,
        **vars(circumstances),
        graded=is_graded(spec),
        alpha=spec.analysis.alpha,
        unit=list(spec.analysis.unit),
        scheduled=len(trials),
        scored=sum(cell.scored for cell in cells),
        pilot=sum(trial.pilot for trial in trials),
        unjudged=sum(bool(trial.unjudged) for trial in trials),
        outcomes={outcome: sum(cell.outcomes[outcome] for cell in cells) for outcome in OUTCOMES},
        cells=cells,
        contrasts=tested,
        p_withheld=p_withheld,
        open_rankings=_open_rankings(cells),
        measures=definitions,
        breakdowns=_breakdowns(spec.analysis.by, summariser, trials),
        agreements=_agreements(lineage, observer.measures, definitions, trials, agree),
        spend=Spend(*map(to_usd, (to_nano(spec.stop.budget_usd), cost + role_cost, role_cost, held))),
        amendments=lineage.amendments(),
        alarms=[],
        cautions=[],
        notes=spec.analysis.notes,
    )
    report.alarms, report.cautions = list(alarms(report)), list(cautions(report, lineage))
    return report


def _kinds(measures: Measures, trials: Sequence[Observation]) -> dict[str, MeasureKind]:
    """The declared measures, and then the imported labels."""
    labels = {name for trial in trials for name in trial.measures}.difference(measures.names)
    return {
        name: kind_of([trial.measures.get(name) for trial in trials])
        for name in [*measures.names, *sorted(labels)]
    }


def _plain_keys(keys: Sequence[str], levels: Sequence[Mapping[str, str]]) -> set[str]:
    """The keys whose levels are words that no other key has, and so need no key beside them."""
    words = {key: {own[key] for own in levels if key in own} for key in keys}
    uses = Counter(word for own in words.values() for word in own)
    return {key for key in keys if all(uses[word] == 1 and _TELLING.fullmatch(word) for word in words[key])}


def _label(summaries: Sequence[Summary], levels: Sequence[Mapping[str, str]], *, all_keys: bool) -> None:
    """Names each summary by what sets it apart, and by its versions where its levels do not."""
    keys = list(dict.fromkeys(key for own in levels for key in own))
    if not all_keys:
        keys = [key for key in keys if len({own.get(key) for own in levels}) > 1] or keys[:1]
    bare = _plain_keys(keys, levels) if len(keys) > 1 else set()
    alike: dict[str, list[Summary]] = defaultdict(list)
    for summary, own in zip(summaries, levels, strict=True):
        parts = (own[key] if key in bare else name_level(key, own[key]) for key in keys if key in own)
        summary.label = " ".join(parts) or own["model"]
        alike[summary.label].append(summary)
    for same in alike.values():
        for summary in same if len(same) > 1 else ():
            summary.label += f" (v{','.join(map(str, summary.versions))})"


def _cells(protocol: Protocol, summariser: Summariser, trials: Sequence[Observation]) -> list[CellResult]:
    rows: dict[tuple[str, Era], list[Observation]] = defaultdict(list)
    for trial in trials:
        rows[trial.cell.id, trial.era].append(trial)
    places = {cell.id: place for place, cell in enumerate(protocol.cells)}
    ordered = [rows[key] for key in sorted(rows, key=lambda key: (places.get(key[0], len(places)), key))]
    results = [
        CellResult(
            label="",
            cell=(cell := row[0].cell).id,
            model=cell.model,
            condition=cell.condition,
            factors=cell.factors,
            **summariser.fields(row),
        )
        for row in ordered
    ]
    _label(results, [cell_levels(row[0].cell) for row in ordered], all_keys=False)
    return results


def _natural(level: str) -> tuple[int, int, str]:
    return (0, int(level), "") if level.isdecimal() and len(level) < 19 else (1, 0, level)


def _breakdown(by: list[str], summariser: Summariser, trials: Sequence[Observation]) -> Breakdown:
    own_levels = {cell: cell_levels(cell) for cell in {trial.cell for trial in trials}}
    columns = [(key, is_column(key)) for key in by]
    groups: dict[tuple[tuple[str, ...], Era], list[Observation]] = defaultdict(list)
    for trial in trials:
        own = own_levels[trial.cell]
        levels = tuple([trial.columns[key] if column else own.get(key, "") for key, column in columns])
        groups[levels, trial.era].append(trial)
    results = [
        Group(label="", levels=dict(zip(by, levels, strict=True)), **summariser.fields(groups[levels, era]))
        for levels, era in sorted(groups, key=lambda key: (list(map(_natural, key[0])), key[1]))
    ]
    _label(results, [group.levels for group in results], all_keys=True)
    return Breakdown(by, results)


def _breakdowns(keys: list[str], summariser: Summariser, trials: Sequence[Observation]) -> list[Breakdown]:
    keys = list(dict.fromkeys(keys))
    crossed = [keys] if len(keys) > 1 else []
    return [_breakdown(by, summariser, trials) for by in [*([key] for key in keys), *crossed]]


def _open_rankings(cells: Sequence[CellResult]) -> list[OpenRanking]:
    """Ranks the models on each prompt, or the prompts if there is one model.

    Where any two ranges overlap, so do two neighbours between them, so neighbours are enough.
    """
    one_model = len({cell.model for cell in cells}) == 1
    tables: dict[str, list[CellResult]] = defaultdict(list)
    for cell in cells:
        if cell.capability.trials:
            tables["" if one_model else cell.cell.partition("/")[2]].append(cell)
    found = []
    for table in tables.values():
        for ahead, behind in pairwise(sorted(table, key=lambda cell: -(cell.pass_rate.estimate or 0))):
            floor = (ahead.capability.floor or 0) - (behind.capability.ceiling or 0)
            ceiling = (ahead.capability.ceiling or 0) - (behind.capability.floor or 0)
            if could_change_sign(floor, ceiling):
                found.append(OpenRanking(ahead.label, behind.label, floor, ceiling))
    return found


def _agreements(
    lineage: Lineage,
    measures: Measures,
    definitions: Sequence[MeasureDefinition],
    trials: Sequence[Observation],
    asked: Sequence[tuple[str, str]],
) -> list[Agreement]:
    def resolved(pair: Sequence[str]) -> tuple[str, ...]:
        labels = (name.removeprefix(LABEL_PREFIX) for name in pair)
        return tuple(
            n if n == label else measures.label_name(label) for n, label in zip(pair, labels, strict=True)
        )

    post_hoc = {measure.name: measure.post_hoc for measure in definitions}
    for name in (name for pair in asked for name in resolved(pair)):
        if name not in post_hoc and name not in OUTCOMES:
            raise InputError(
                f"There is no measure or label '{name}'. {suggestion(name, [*post_hoc, *OUTCOMES])}"
            )
    registered = set(map(resolved, lineage.registered.spec.analysis.agreement))
    return [
        agreement(
            a,
            b,
            trials,
            measures.names,
            post_hoc=(a, b) not in registered
            or any(post_hoc.get(name, name not in OUTCOMES) for name in (a, b)),
        )
        for a, b in dict.fromkeys(map(resolved, [*lineage.latest.spec.analysis.agreement, *asked]))
    ]
