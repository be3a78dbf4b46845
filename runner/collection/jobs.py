"""The work that a collection has before it, in order."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from runner.collection.job import Job
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.study.records import open_trials, records
from runner.study.replay import replay
from runner.study.study import Study
from runner.trial.history import History
from runner.trial.playthrough import Playthrough
from runner.trial.roles import owed_roles


@dataclass(frozen=True)
class Options:
    concurrency: int
    limit: int | None = None
    pilot: bool = False
    ray: str | None = None


def chosen_trials(study: Study, options: Options) -> Iterator[tuple[Protocol, Trial, int | None, History]]:
    trials = open_trials(study)
    if options.pilot:
        end = study.latest.schedule.pilot_trials
        trials = takewhile(lambda found: (found[2] or 0) < end, trials)
    return islice(trials, options.limit)


def trial_jobs(study: Study, options: Options) -> Iterator[Job]:
    for protocol, trial, position, history in chosen_trials(study, options):
        yield Job(Playthrough(protocol, trial, study.solvability(protocol, trial), history), position)


def judging_jobs(study: Study, options: Options) -> Generator[Job]:
    """Roles that an amendment added, over the replies that were stored before it."""
    journal, latest = study.journal, study.latest
    assert journal is not None
    for record in records(study):
        owed = owed_roles(record.protocol, latest, record.cell.condition, record.outcome, record.reason)
        owed = [name for name in owed if name not in record.post_hoc_roles]
        if owed and (record.pilot or not options.pilot):
            play = replay(study, record)
            play.judge_post_hoc(latest, owed, History(journal.at(study.state.open.get(record.trial, ()))))
            earlier = journal.at([*record.events, *record.post_hoc_events])
            yield Job(play, None, attempts_before=sum(event.kind == "reserved" for event in earlier))
