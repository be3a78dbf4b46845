"""Plays a trial again from the journal, which gives back its prompts and replies. Nothing is sent."""

from runner.study.records import TrialRecord
from runner.study.study import Study
from runner.trial.history import History
from runner.trial.playthrough import Playthrough


def replay(study: Study, record: TrialRecord) -> Playthrough:
    """Its `conversation` holds the messages and the last reply, and `steps` all that was asked and done."""
    history = History(study.journal.at(record.events) if study.journal and record.events else ())
    return Playthrough(record.protocol, record.scheduled, record.solvability, history, keep=True)
