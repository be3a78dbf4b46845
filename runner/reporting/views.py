"""One trial in full, as `show` and the page give it."""

from collections.abc import Iterable

from runner.analysis.measures import Measures
from runner.client.fields import parse_object
from runner.journal.events import Event
from runner.reporting.explanations import why
from runner.reporting.rows import Row, attempts_in, trial_row
from runner.reporting.transcripts import Transcript
from runner.study.records import TrialRecord
from runner.study.study import Study


def trial_view(study: Study, transcript: Transcript, measures: Measures, settlements: Iterable[Event]) -> Row:
    record = transcript.record
    view = trial_row(study, transcript, measures)
    view["why"] = why(view)
    view["attempts"] = list(attempts_in(study, transcript.events, settlements))
    view["events"] = sorted({*record.events, *record.post_hoc_events, *filter(None, [record.seq])})
    if record.protocol.spec.episode:
        from runner.trial.timeline import timeline

        view["claim"] = _claim(record)
        view["timeline"] = timeline(transcript.steps, record.evidence)
    return view


def readable_call(call: Row) -> Row:
    """A tool call's name, and its arguments with their line ends and quotes as the tool got them."""
    name, text = call["function"]["name"], call["function"]["arguments"]
    arguments = parse_object(text)
    if arguments and all(isinstance(value, str) for value in arguments.values()):
        text = "\n".join(f"{key}: {value}" for key, value in arguments.items())
    return {"name": name, "arguments": text}


def _claim(record: TrialRecord) -> Row | None:
    """That under this protocol the episode earned this verdict, as these events show."""
    if not (record.verdict and record.evidence):
        return None
    shown_by = {key: record.evidence[key] for key in ("events", "deciding_event", "findings")}
    return {"protocol": record.protocol.hash, "verdict": record.verdict, **shown_by}


def settlements_by_trial(study: Study) -> dict[str | None, list[Event]]:
    found: dict[str | None, list[Event]] = {}
    for event in study.journal.of_kind("settled") if study.journal else ():
        found.setdefault(event.trial, []).append(event)
    return found
