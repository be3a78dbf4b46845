"""`freeze`: turns a draft into version 1 of its study."""

from dataclasses import dataclass
from typing import Any

from runner.analysis.checks import check_analysis
from runner.errors import InputError
from runner.money import to_nano, to_usd
from runner.presence import exists
from runner.protocol.manifest import Compiled
from runner.protocol.protocol import Protocol
from runner.protocol.registry import Registry
from runner.study.drift import refuse_drift
from runner.study.lock import locked
from runner.study.rendering import render_all
from runner.workspace import PathLike, StudyPaths, Workspace


@dataclass(frozen=True)
class Frozen:
    name: str
    version: int
    hash: str
    manifest: str
    scheduled: int
    worst_case_usd: str
    budget_usd: str
    findings: list[str]
    new: bool
    """False when this very draft was frozen already."""


def freeze(name: PathLike, *, workspace: PathLike = ".") -> Frozen:
    """Uses no network. An unchanged draft gives the same hash again, and a changed one is refused."""
    paths = Workspace(workspace).study(name)
    compiled = Compiled(paths)
    protocol = compiled.protocol()
    worst_case, findings = check_draft(compiled, protocol)
    registry, new = Registry(paths), False
    if not registry.protocols():
        with locked(paths):
            if exists(paths.journal) and not registry.protocols():
                raise InputError(
                    f"'{paths.name}' has a journal, but {paths.workspace.label(paths.registry)} is gone."
                    " Restore it from version control, or give the study a new name."
                )
            if new := not registry.protocols():
                registry.add(protocol)
    if not new:
        protocol = _latest(paths)
        refuse_drift(compiled, protocol)
    compiled.remember_as(protocol)
    return Frozen(**frozen_fields(paths, protocol, worst_case, findings), new=new)


def _latest(paths: StudyPaths) -> Protocol:
    if exists(paths.journal):
        from runner.study.study import Study

        with Study.of(paths) as study:
            ahead = study.latest.version > len(Registry(paths).protocols())
        if ahead:
            from runner.study.writing import mend_registry

            with locked(paths), Study.of(paths) as study:
                mend_registry(study)
    return Registry(paths).protocols()[-1]


def check_draft(compiled: Compiled, protocol: Protocol) -> tuple[int, list[str]]:
    """Raises for any mistake that can be found without a request. Returns the worst case and findings."""
    worst_case = render_all(compiled, protocol)
    check_analysis(protocol, compiled.draft)
    if not protocol.spec.episode:
        return worst_case, compiled.findings
    from runner.episode.checks import check_episode

    return worst_case, [*compiled.findings, *map(str, check_episode(protocol, compiled.draft))]


def frozen_fields(
    paths: StudyPaths, protocol: Protocol, worst_case: int, findings: list[str]
) -> dict[str, Any]:
    return {
        "name": protocol.name,
        "version": protocol.version,
        "hash": protocol.hash,
        "manifest": paths.workspace.label(Registry(paths).manifest_path(protocol.version)),
        "scheduled": len(protocol.schedule),
        "worst_case_usd": to_usd(worst_case),
        "budget_usd": to_usd(to_nano(protocol.spec.stop.budget_usd)),
        "findings": findings,
    }
