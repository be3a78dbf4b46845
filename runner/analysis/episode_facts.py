"""What a report needs of an episode's grade and evidence."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # so that `freeze` does not load the journal's libraries
    from runner.study.records import TrialRecord

FIGURES = (
    *("steps", "repeated_calls", "failed_calls", "garbled_calls"),
    *("context_growth", "files_outside", "check_seconds"),
)


class EpisodeFacts(NamedTuple):
    claim: str
    passed: bool | None  # what the grader found, if it ran
    public: bool | None
    verdict: str | None
    ending: str | None
    phase: str | None
    figures: tuple[float | None, ...]  # in the order of FIGURES


def episode_facts(record: TrialRecord) -> EpisodeFacts:
    grade, evidence = record.grade or {}, record.evidence or {}
    public = grade.get("public")
    return EpisodeFacts(
        claim=evidence.get("claim") or "none",
        passed=grade.get("passed"),
        public=public if isinstance(public, bool) else None,  # a grader may report a key of that name
        verdict=record.verdict,
        ending=evidence.get("ending"),
        phase=evidence.get("phase"),
        figures=tuple(map(evidence.get, FIGURES)),
    )
