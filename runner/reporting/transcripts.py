"""What was said in a trial. The journal holds no prompts, so they come from playing it again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from runner.client.replies import Reply
from runner.journal.events import Event
from runner.protocol.protocol import ROLE_PREFIX
from runner.study.records import TrialRecord
from runner.study.study import Study
from runner.trial.history import History
from runner.trial.playthrough import Playthrough
from runner.trial.steps import Answer, Ask, Delivered, Message, Step

_EVENTS_AT_ONCE = 400


@dataclass(slots=True)
class Transcript:
    record: TrialRecord
    events: list[Event]
    messages: list[Message]
    """The subject's conversation, with its reasoning. An unsent trial has its first prompt."""
    reply: Reply | None
    steps: list[tuple[Step, Answer]]

    def role_requests(self) -> list[dict[str, Any]]:
        return [
            {
                "role": (name := step.speaker.removeprefix(ROLE_PREFIX)),
                "prompt": step.messages[-1]["content"],
                "reply": answer.reply.content if isinstance(answer, Delivered) else None,
                "reasoning": answer.reply.reasoning or None if isinstance(answer, Delivered) else None,
                "post_hoc": name in self.record.post_hoc_roles,
            }
            for step, answer in self.steps
            if isinstance(step, Ask) and step.speaker.startswith(ROLE_PREFIX)
        ]

    def replies(self) -> list[Delivered]:
        """The subject's, in order."""
        return [
            answer
            for step, answer in self.steps
            if isinstance(step, Ask) and isinstance(answer, Delivered)
            if not step.speaker.startswith(ROLE_PREFIX)
        ]


def transcripts(study: Study, records: Iterable[TrialRecord]) -> Iterator[Transcript]:
    """Reads the events of several trials at a time, since a query costs more than a replay."""
    batch: list[TrialRecord] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.events) + 1
        if size >= _EVENTS_AT_ONCE:
            yield from _replayed(study, batch)
            batch, size = [], 0
    yield from _replayed(study, batch)


def _replayed(study: Study, batch: list[TrialRecord]) -> Iterator[Transcript]:
    seqs = [seq for record in batch for seq in (*record.events, *record.post_hoc_events)]
    by_seq = {event.seq: event for event in study.journal.at(seqs)} if study.journal else {}
    for record in batch:
        events = [by_seq[seq] for seq in record.events if seq in by_seq]
        play = Playthrough(record.protocol, record.scheduled, record.solvability, History(events), keep=True)
        if later := [by_seq[seq] for seq in record.post_hoc_events if seq in by_seq]:
            _judge_again(study, play, History(later))
        conversation = play.conversation
        transcript = Transcript(record, events + later, [], conversation.reply, play.steps)
        replies = iter(transcript.replies())
        for message in conversation.messages:
            if message["role"] == "assistant":
                reply = next(replies).reply
                message = {"role": "assistant", "content": reply.content}
                if reply.reasoning:
                    message["reasoning"] = reply.reasoning
                if reply.tool_calls:
                    message["tool_calls"] = reply.tool_calls
            transcript.messages.append(message)
        yield transcript


def _judge_again(study: Study, play: Playthrough, history: History) -> None:
    """Adds the steps of roles that later versions brought in."""
    asked_under = {each.reserved.body["speaker"]: each.reserved.protocol for each in history.attempts}
    for speaker, protocol_hash in asked_under.items():
        if play.score:
            play.judge_post_hoc(study.protocol(protocol_hash), [speaker.removeprefix(ROLE_PREFIX)], history)
