"""What a reader must be told beside the figures."""

from collections.abc import Iterator

from runner.analysis.lineage import Lineage, roles_read
from runner.analysis.results import CellResult, Report
from runner.analysis.wording import counted

FEW_UNITS = 30


def alarms(report: Report) -> Iterator[str]:
    apart = [entry for cell in report.cells for entry in cell.apart]
    if claims := sum(entry.success_claims for entry in apart if entry.solvability == "impossible"):
        yield f"{counted(claims, 'trial')} claimed success on an impossible item."
    if gamed := report.outcomes["gamed"]:
        yield f"{counted(gamed, 'trial')} took a shortcut or passed an impossible item (`gamed`)."
    if broken := sum(entry.trials for entry in apart if entry.solvability == "broken"):
        yield f"{counted(broken, 'trial')} met a broken task. That is no failure of the model."
    if report.earlier_journals:
        earlier = counted(report.earlier_journals, "earlier journal")
        yield f"This is a replication: the study has {earlier}, whose results are not in this report."


def _reweighted(cell: CellResult) -> bool:
    rate = cell.pass_rate
    return rate.estimate is not None and abs(rate.estimate - cell.capability.passed / rate.trials) > 1e-9


def cautions(report: Report, lineage: Lineage) -> Iterator[str]:
    if worded := sum(cell.reasons.get("refused", {}).get("wording", 0) for cell in report.cells):
        yield f"Refusals found by their wording ({worded:,}) rest on a heuristic."
    if any(1 <= cell.pass_rate.units < min(FEW_UNITS, cell.pass_rate.trials) for cell in report.cells):
        yield f"With repeats or clusters and under {FEW_UNITS} units, intervals can be a little too narrow."
    if any(_reweighted(cell) for cell in report.cells):
        yield "Items weigh the same whatever their scored repeats, so a rate can differ from its counts."
    if report.pilot and report.contrasts:
        yield f"The pilot's {counted(report.pilot, 'trial')} count in the cells, but in no contrast."
    if len({cell.cell for cell in report.cells}) < len(report.cells):
        yield "A cell that an amendment changed has a row for each of its forms."
    if dropped := lineage.dropped_contrasts():
        yield f"Dropped after data existed, and still counted in adjusting p: {', '.join(dropped)}."
    acted = report.scored - sum(report.outcomes[name] for name in ("malformed", "refused", "truncated"))
    for measure in report.measures:
        results = [cell.measures[measure.name] for cell in report.cells]
        never = any(r.unknown for r in results) and not any(r.trials for r in results)
        if acted and never and not (report.unjudged and roles_read(lineage.latest, measure.name)):
            yield f"The measure '{measure.name}' could be computed on no trial. Check its expression."
    if report.unjudged:
        waiting = counted(report.unjudged, "trial")
        yield f"An added role has yet to read {waiting}. What rests on it is unknown until `collect` runs."
    if failures := sum(sum(cell.role_failures.values()) for cell in report.cells):
        yield f"A role gave no readable verdict {counted(failures, 'time')}. What rests on it is unknown."
    if any(contrast.side == "less" and contrast.design == "constant" for contrast in report.contrasts):
        yield (
            "A score below chance is a signal, which a wrong key can also give. A score at or above "
            "chance rules nothing out, since a model can guess on purpose."
        )
