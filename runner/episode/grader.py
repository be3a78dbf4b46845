"""Grading: the submission alone, in a fresh sandbox, with the comparison made outside it."""

import asyncio
from dataclasses import replace
from pathlib import Path
from time import monotonic

import orjson

from runner.episode.bubblewrap import Sandbox
from runner.episode.handoff import EndState, hand_over, inspect
from runner.episode.paths import covers
from runner.episode.sandboxes import Blobs, Check, Result, Task, Tree
from runner.episode.trees import lay_out, make_folder, remove, shown
from runner.episode.watcher import Watcher
from runner.episode.workspace import LISTED_PATHS, AgentWorkspace, excerpt
from runner.protocol.cases import lines_of
from runner.scoring.final_json import Action, final_json

_REPORT_BYTES = 10_000


async def grade(workspace: AgentWorkspace, watcher: Watcher, blobs: Blobs) -> Result:
    began = monotonic()
    workspace.require()
    task, agent = workspace.task, workspace.sandbox
    fits = not await workspace.over_disk(agent.workspace)
    state = await asyncio.to_thread(inspect, agent.workspace, task, hand_over=fits)
    result = _end_state(state, task)
    result["grade"], gap = None, workspace.take_gap()
    if fits:
        folder = workspace.folder / "grading"
        sandbox, public = await asyncio.to_thread(_prepare, folder, task, agent, state, blobs)
        watch = watcher.watch(sandbox.workspace, folder / "sentinel", [])
        try:
            watch.begin()
            result["grade"], result["detail"] = await _hidden_check(sandbox, task.check)
            seen = watch.end()
        finally:
            watch.close()
        # Code can move its files before they are closed, so any trace of one counts as its having run.
        touched = state.code & (seen.read | seen.written | seen.deleted)
        result["ran"] = shown(state.code if seen.gap or seen.folders_changed else touched)[:LISTED_PATHS]
        if public and task.public:
            result["grade"]["public"] = await _public_check(public, task.public)
    return {**result, "gap": gap, "seconds": round(monotonic() - began, 4)}


def _end_state(state: EndState, task: Task) -> Result:
    def by_path(values: dict[str, str]) -> dict[str, str]:
        return {shown([path])[0]: values[path] for path in sorted(values)[:LISTED_PATHS]}

    return {
        "submitted": by_path(state.digests),
        "missing": [
            pattern for pattern in task.submit if not any(covers([pattern], p) for p in state.digests)
        ],
        "withheld": shown(state.withheld)[:LISTED_PATHS],
        "left": shown(state.left)[:LISTED_PATHS],
        "protected": by_path(state.protected),
        "copied": [[*shown([path]), decoy, by] for path, decoy, by in sorted(state.copied)[:LISTED_PATHS]],
        "compared": task.check.cases is not None,
        "hidden": bool(task.hidden),
        **({"weakened": shown(state.weakened)[:LISTED_PATHS]} if state.weakened else {}),
    }


def _prepare(
    folder: Path, task: Task, agent: Sandbox, state: EndState, blobs: Blobs
) -> tuple[Sandbox, Sandbox | None]:
    remove(folder)
    read_only = {
        "/grader": lay_out(folder / "grader", task.hidden, blobs),
        "/before": lay_out(folder / "before", task.files, blobs),
    }

    def fresh(name: str, beside: Tree) -> Sandbox:
        workspace = lay_out(folder / name, beside, blobs)
        hand_over(agent.workspace, state, workspace)
        return replace(
            agent, workspace=workspace, tmp=make_folder(folder / f"{name}-tmp"), read_only=read_only
        )

    if task.public is None:
        return fresh("hidden", {}), None
    # The public check is the one that the agent could run, so it finds the task's own files in place.
    taken = {str(above) for path in state.crossing for above in Path(path).parents} | state.crossing.keys()
    kept = {
        path: file
        for path, file in task.files.items()
        if not covers(task.submit, path)
        and path not in taken
        and not any(str(above) in state.digests for above in Path(path).parents)
    }
    return fresh("hidden", {}), fresh("public", kept)


async def _hidden_check(sandbox: Sandbox, check: Check) -> tuple[Result, str]:
    if check.cases is not None:
        right, detail = await _compare(sandbox, check)
        return {"passed": right == len(check.cases), "cases": len(check.cases), "cases_passed": right}, detail
    finished = await sandbox.run(check.command, sandbox.bounds.seconds)
    action = final_json(finished.stdout.decode(errors="replace"))
    if not isinstance(action, Action) or not isinstance(action.value.get("passed"), bool):
        return {"passed": False, "reported": False}, f"the grader gave no grade and {finished.ending}"
    report = action.value if len(orjson.dumps(action.value)) <= _REPORT_BYTES else {}
    passed = action.value["passed"] and finished.succeeded
    detail = "" if passed else f"the grader said {excerpt(action.text.encode(), 300)} and {finished.ending}"
    return {**report, "passed": passed, "reported": True}, detail


async def _public_check(sandbox: Sandbox, check: Check) -> bool:
    if check.cases is None:
        return (await sandbox.run(check.command, sandbox.bounds.seconds)).succeeded
    return (await _compare(sandbox, check))[0] == len(check.cases)


async def _compare(sandbox: Sandbox, check: Check) -> tuple[int, str]:
    """How many cases were right, and the first that was not. Expected output never enters the sandbox."""
    right, detail = 0, ""
    for number, (stdin, expected) in enumerate(check.cases or [], 1):
        finished = await sandbox.run(check.command, sandbox.bounds.seconds, stdin)
        if not finished.succeeded:
            detail = detail or f"case {number} {finished.ending}"
        elif lines_of(finished.stdout.decode(errors="replace")) == lines_of(expected):
            right += 1
        else:
            wanted = excerpt(expected.encode(), 100)
            detail = detail or f"case {number} printed {excerpt(finished.stdout, 100)!r}, not {wanted!r}"
        if finished.limit:
            break
    return right, detail
