"""`show`: one trial in full, or a list to pick one from."""

from dataclasses import dataclass
from itertools import islice
from typing import overload

from runner.analysis.measures import OUTCOMES, Measures
from runner.errors import InputError, suggestion
from runner.reporting.lookup import find_record
from runner.reporting.opening import open_results
from runner.reporting.rows import Row
from runner.reporting.transcripts import transcripts
from runner.reporting.views import settlements_by_trial, trial_view
from runner.study.records import records
from runner.study.study import Study
from runner.workspace import PathLike


@dataclass(frozen=True)
class Listed:
    trial: str
    outcome: str
    reason: str
    detail: str


@dataclass(frozen=True)
class Listing:
    trials: list[Listed]
    more: bool
    """Whether the limit left any out."""
    simulated: bool


@overload
def show(name: PathLike, trial: str, *, workspace: PathLike = ...) -> Row: ...
@overload
def show(
    name: PathLike,
    *,
    outcome: str | None = ...,
    match: str = ...,
    limit: int = ...,
    workspace: PathLike = ...,
) -> Listing: ...
def show(
    name: PathLike,
    trial: str | None = None,
    *,
    outcome: str | None = None,
    match: str = "",
    limit: int = 20,
    workspace: PathLike = ".",
) -> Row | Listing:
    """Its row of `export`, with `why`, `attempts` and `events`, and an episode's `claim` and `timeline`.

    Without `trial`, the first trials that have this `outcome` and whose ids hold `match`.
    """
    if outcome is not None and outcome not in OUTCOMES:
        raise InputError(f"There is no outcome '{outcome}'. {suggestion(outcome, OUTCOMES)}")
    if limit < 1:
        raise InputError("--limit must be at least 1.")
    with open_results(name, workspace) as study:
        if trial is None:
            return _listing(study, outcome, match, limit)
        record = find_record(study, trial)
        settlements = settlements_by_trial(study).get(record.trial, ())
        return trial_view(study, next(transcripts(study, [record])), Measures(study.latest.spec), settlements)


def _listing(study: Study, outcome: str | None, match: str, limit: int) -> Listing:
    matching = (
        Listed(record.trial, record.outcome, record.reason, record.detail)
        for record in records(study)
        if outcome in (None, record.outcome) and match in record.trial
    )
    # The count spares reading on through the journal once the last of a rare outcome is found.
    most = study.state.outcomes()[outcome] if outcome else study.state.scheduled
    found = list(islice(matching, min(limit + 1, most)))
    return Listing(found[:limit], len(found) > limit, study.simulated)
