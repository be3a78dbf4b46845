"""Works out what an amendment does to the trials of the versions before it."""

from dataclasses import dataclass

from runner.errors import InputError
from runner.journal.archive import Move, Standing
from runner.journal.state import to_ranges
from runner.protocol.differences import changed_item_ids
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.study.records import TrialRecord, records
from runner.study.replay import replay
from runner.study.study import Study
from runner.trial.conversation import Conversation
from runner.trial.history import History
from runner.trial.roles import owed_roles
from runner.trial.worst_case import judging_cost


@dataclass
class Effect:
    standing: Standing
    ungoverned: bytearray
    """By position in the new schedule, 1 for a trial that keeps its earlier protocol."""
    kept: int = 0
    judging_cost: int = 0
    beyond_pilot: bool = False
    """Whether any reply outside the pilot could have been seen."""


def effect_of(study: Study, new: Protocol) -> Effect:
    """Raises InputError for an amendment that would rewrite history."""
    closed = bytearray(len(new.schedule))
    effect = Effect(standing := Standing(), bytearray(len(closed)))
    attempted_under: dict[Protocol, set[str]] = {}
    edited_folders = {old: _edited_folders(old, new) for old in study.protocols}
    for record in records(study):
        trial = new.schedule.find(record.trial)
        history = _history(study, record)
        replied = record.outcome not in ("unsent", "undelivered") or history.first_reply is not None
        effect.beyond_pilot |= replied and not record.pilot
        if replied or history.attempts:
            if record.item:
                attempted_under.setdefault(record.protocol, set()).add(record.item.id)
            _refuse_edited_folders(record, edited_folders[record.protocol])

        if move := _move(study, record, history, new, trial):
            standing.moves.append(move)
        is_open = move.kind == "reopened" if move else record.seq is None
        keeps_protocol = replied or not is_open
        effect.kept += (
            keeps_protocol and record.reason != "withdrawn" and not (move and move.kind == "withdrawn")
        )
        if trial is None:
            standing.off_schedule += 1
        else:
            closed[trial.position], effect.ungoverned[trial.position] = not is_open, keeps_protocol
        owed = owed_roles(record.protocol, new, record.cell.condition, record.outcome, record.reason)
        if owed := [name for name in owed if name not in record.post_hoc_roles]:
            standing.unjudged += len(owed)
            played = replay(study, record)
            assert played.score is not None
            effect.judging_cost += judging_cost(new, owed, played.conversation, played.score)
    standing.closed = to_ranges(closed, 1)
    standing.remodelled = sorted(
        name for name, model in study.latest.speakers.items() if new.speakers.get(name) != model
    )
    _refuse_edited_items(attempted_under, new)
    return effect


def _history(study: Study, record: TrialRecord) -> History:
    """Read only for the trials whose standing may change."""
    wanted = study.journal and record.events and record.outcome in ("unsent", "undelivered")
    return History(study.journal.at(record.events) if study.journal and wanted else ())


def _move(
    study: Study, record: TrialRecord, history: History, new: Protocol, trial: Trial | None
) -> Move | None:
    body = {"model": record.cell.model, "events": record.events}
    withdrawn = (record.outcome, record.reason) == ("unsent", "withdrawn")
    if trial is None:
        if record.outcome != "unsent" or withdrawn or history.first_reply:
            return None
        return Move(
            "withdrawn", {**body, "position": record.scheduled.position}, record.protocol.hash, record.trial
        )
    if withdrawn or (
        record.outcome == "undelivered" and _deserves_another_try(study, record, history, new, trial)
    ):
        return Move(
            "reopened", {**body, "was": "withdrawn" if withdrawn else "undelivered"}, new.hash, record.trial
        )
    return None


def _deserves_another_try(
    study: Study, record: TrialRecord, history: History, new: Protocol, trial: Trial
) -> bool:
    last = history.attempts[-1].reserved.body if history.attempts else {}
    if record.reason == "rejected":
        return not history.first_reply and _first_request(new, trial) != last["request"]
    if record.reason not in type(new.spec.retries).model_fields:
        return False
    used = sum(each.counted and each.result == record.reason for each in history.by_step[last["step"]])
    limit: int = getattr(new.spec.retries, record.reason)
    return limit > getattr(study.latest.spec.retries, record.reason) and limit >= used


def _first_request(protocol: Protocol, trial: Trial) -> str:
    tools = None
    if protocol.spec.episode:
        from runner.episode.tools import offered_tools, tool_definitions

        tools = tool_definitions(offered_tools(protocol, protocol.context(trial))) or None
    return Conversation(protocol, trial).request(tools).digest


def _edited_folders(old: Protocol, new: Protocol) -> set[str]:
    folders = new.manifest["folders"]
    return {path for path, files in old.manifest["folders"].items() if folders.get(path, files) != files}


def _refuse_edited_folders(record: TrialRecord, edited: set[str]) -> None:
    """A folder that a template picks is a part of its item. One that all share is a part of the episode."""
    protocol = record.protocol
    if not (edited and (episode := protocol.spec.episode)):
        return
    for source in filter(None, (episode.folder, episode.grader.folder)):
        path = protocol.render(source, "episode", protocol.context(record.scheduled))
        if path != source and path in edited:
            raise InputError(
                f"{path} has been attempted, in {record.trial}, and then changed. An attempted task cannot"
                " change under its name: undo the edit, or put the new files under a new id or path."
            )


def _refuse_edited_items(attempted_under: dict[Protocol, set[str]], new: Protocol) -> None:
    for protocol, attempted in attempted_under.items():
        if protocol.manifest["items"] == new.manifest["items"]:
            continue
        if edited := sorted(attempted.intersection(changed_item_ids(protocol, new)[2])):
            source = new.spec.items.file if new.spec.items else "items"
            more = f", and so have {len(edited) - 1} more" if edited[1:] else ""
            raise InputError(
                f"{source}: item '{edited[0]}' has been attempted and then changed{more}."
                " An attempted item cannot change under its id: undo the edit, or give it a new id."
            )
