"""One trial's work within a collection."""

from dataclasses import dataclass

from runner.journal.events import Body, Event
from runner.journal.writer import Writer
from runner.trial.playthrough import Playthrough


@dataclass(slots=True, eq=False)
class Job:
    play: Playthrough
    position: int | None
    """In the latest schedule, if it is on it."""
    attempts_before: int = 0
    """Post hoc judging numbers its attempts on from the trial's own."""
    order: int = 0
    """Earlier jobs go first."""
    earmark: int = 0
    """Budget that is set aside for it, so that later trials cannot spend it."""
    seated: bool = False
    tried: bool = False
    """Its present request has failed in this collection, so it cannot probe an outage."""
    named: bool = False
    """An outage has excused it once."""
    done: bool = False

    def record(self, writer: Writer, kind: str, body: Body, attempt: int | None = None) -> Event:
        event = writer.append(kind, body, self.play.protocol.hash, self.play.trial.id, attempt)
        self.play.history.add(event)
        return event
