"""`amend`: freezes the next version of a study, with its reason and what its author could have seen."""

from dataclasses import dataclass
from typing import Any

from runner.analysis.lineage import Lineage
from runner.api.freeze import Frozen, check_draft, frozen_fields
from runner.errors import InputError
from runner.journal.archive import archive
from runner.money import to_nano, to_usd
from runner.protocol.differences import differences
from runner.protocol.manifest import Compiled
from runner.protocol.protocol import Protocol
from runner.study.amending import Effect, effect_of
from runner.study.lock import locked
from runner.study.rendering import example_action
from runner.study.study import Study
from runner.study.writing import begin_journal, mend_registry, writing
from runner.trial.conversation import Conversation
from runner.trial.worst_case import walk_through
from runner.workspace import PathLike, Workspace


@dataclass(frozen=True)
class Amended(Frozen):
    """`new` is False after a dry run, whose `hash` is not yet that of any version."""

    reason: str
    parent: str
    changes: list[str]
    governs: int
    """Trials that have no reply yet, and will run under this version."""
    governed_worst_case_usd: str
    left_usd: str
    """The new budget, less what is billed and held."""
    kept: int
    withdrawn: int
    reopened: int
    unjudged: int
    """Verdicts that added roles will give on stored replies."""
    unjudged_worst_case_usd: str
    post_hoc_contrasts: list[str]


def amend(name: PathLike, *, reason: str, workspace: PathLike = ".", dry_run: bool = False) -> Amended:
    if not reason.strip():
        raise InputError('An amendment needs a reason: --reason "why the plan changes".')
    if reason.encode(errors="ignore").decode() != reason:
        raise InputError("--reason is not valid text.")
    paths = Workspace(workspace).study(name)
    with locked(paths):
        with Study.of(paths) as study:
            study.check_journal()
            if not dry_run:
                mend_registry(study)
            compiled = Compiled(paths)
            amended, protocol, effect = _work_out(study, compiled, reason.strip(), dry_run)
            has_journal = study.journal is not None
        if dry_run:
            return amended
        if not has_journal:
            begin_journal(paths)
        with Study.of(paths) as study, writing(study) as writer:
            archive(writer, protocol, study.places, effect.standing)
            writer.commit()
            assert study.registry is not None
            study.registry.add(protocol)
        compiled.remember_as(protocol)
    return amended


def _work_out(
    study: Study, compiled: Compiled, reason: str, dry_run: bool
) -> tuple[Amended, Protocol, Effect]:
    parent, proposal = study.latest, compiled.protocol()
    if parent.name != proposal.name:
        raise InputError(
            f"'{proposal.name}' was frozen as '{parent.name}', and its name is a part of its hash."
            " Give its draft, registry folder and journal that name again."
        )
    if not (changes := differences(parent, proposal)):
        raise InputError(f"{compiled.draft.label} says what version {parent.version} says. Edit it first.")
    worst_case, findings = check_draft(compiled, proposal)
    effect = effect_of(study, proposal)
    # Data in an earlier journal could have been seen too.
    seen = effect.beyond_pilot or study.earlier_journals > 0
    amendment: dict[str, Any] = {
        "parent": parent.hash,
        "reason": reason,
        "head": study.journal.head if study.journal else None,
        "outcomes": study.state.outcomes(),
        "beyond_pilot": seen,
    }
    protocol = compiled.protocol(parent.version + 1, amendment)
    post_hoc = sorted(Lineage([*study.protocols, protocol]).post_hoc_contrasts)
    if (decisive := protocol.spec.stop.decisive) in post_hoc:
        cause = f"with data beyond the pilot, this makes '{decisive}' post hoc, so `decisive` must go."
        raise compiled.draft.error(("stop", "decisive"), cause)
    moves = effect.standing.moves
    moves[:] = [move._replace(protocol=protocol.hash) if move.kind == "reopened" else move for move in moves]
    fields = frozen_fields(compiled.paths, protocol, worst_case, findings)
    ledger = study.state.ledger
    amended = Amended(
        **{**fields, "scheduled": len(protocol.schedule) + effect.standing.off_schedule},
        new=not dry_run,
        reason=reason,
        parent=parent.hash,
        changes=changes,
        governs=effect.ungoverned.count(0),
        governed_worst_case_usd=to_usd(_governed_cost(protocol, effect, worst_case)),
        left_usd=to_usd(to_nano(protocol.spec.stop.budget_usd) - ledger.billed - ledger.held),
        kept=effect.kept,
        withdrawn=sum(move.kind == "withdrawn" for move in moves),
        reopened=sum(move.kind == "reopened" for move in moves),
        unjudged=effect.standing.unjudged,
        unjudged_worst_case_usd=to_usd(effect.judging_cost),
        post_hoc_contrasts=post_hoc,
    )
    return amended, protocol, effect


def _governed_cost(protocol: Protocol, effect: Effect, whole: int) -> int:
    """Renders whichever part of the schedule is the smaller."""
    flags, example = effect.ungoverned, example_action(protocol)
    side = int(flags.count(1) * 2 < len(flags))
    trials = (protocol.schedule.trial(position) for position, flag in enumerate(flags) if flag == side)
    cost = sum(walk_through(Conversation(protocol, trial), example) for trial in trials)
    return whole - cost if side else cost
