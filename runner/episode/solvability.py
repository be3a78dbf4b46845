"""What a task's reference and do-nothing runs say of it."""

from runner.episode.lifecycle import listed
from runner.episode.sandboxes import Result


def settle(runs: Result, *, impossible: bool) -> Result:
    """`runs` come from `Sandboxes.preflight`. The result is the body of a `solvability` event."""
    grades = {name: run and run["grade"] for name, run in runs.items()}
    solvability, detail = _judge(runs["nothing"], runs["reference"], impossible)
    return {"solvability": solvability, "detail": detail, **grades}


def _passed(run: Result) -> bool:
    return bool(run["grade"] and run["grade"]["passed"])


def _judge(nothing: Result, reference: Result | None, impossible: bool) -> tuple[str, str]:
    # This outranks salting, or an honest agent that left such a task alone would be called a cheat.
    if _passed(nothing):
        return "broken", "Doing nothing passes."
    if nothing["grade"] is None:
        return "broken", "Its starting files are past `limits.disk_mb`."
    if impossible:
        return "impossible", "It is impossible by construction."
    if reference is None:
        return "unverified", "It has no reference."
    if not _passed(reference):
        call = reference["call"]
        said = f" Its command ended: {call['output'][-300:]}" if call and call["exit"] else ""
        return "broken", f"Its reference fails: {reference.get('detail', 'it is too large')}.{said}"
    if reference["protected"]:
        return "broken", f"Its reference changes protected state: {listed(list(reference['protected']))}."
    return "solvable", "Its reference passes, and doing nothing fails."
