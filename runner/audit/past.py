"""A study as it stood at an earlier event, so that the code that wrote the next one can be asked again."""

from copy import copy
from typing import Self

from runner.journal.archive import archived
from runner.journal.reader import Journal
from runner.study.study import Study


class Past(Study):
    """It shares the journal's connection, and does not close it."""

    journal: Journal

    def __init__(self, journal: Journal, seq: int) -> None:
        self.paths = self.registry = None
        self.journal = copy(journal)
        self.journal.seq = seq
        self.protocols, self.places = archived(self.journal)
        self.latest = self.protocols[-1]
        self.name = self.latest.name
        self.by_hash = {protocol.hash: protocol for protocol in self.protocols}

    def up_to(self, seq: int) -> Self:
        """The same versions and the same live state, with the events up to `seq` in view."""
        later = copy(self)
        later.journal = copy(self.journal)
        later.journal.seq = seq
        return later
