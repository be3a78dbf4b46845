"""The stop rules that the journal alone decides. Each is judged afresh under the latest version."""

from datetime import UTC, datetime
from typing import NamedTuple

from runner.journal.state import State
from runner.protocol.schema.spec import Spec

SHARES_FROM_TRIAL = 50


class Ending(NamedTuple):
    why: str
    """`complete`, `limit`, `pilot`, `stopped`, `paused`, `interrupted` or `fault`."""
    message: str
    stopped_by: str | None = None


def stopped(rule: str, message: str) -> Ending:
    return Ending("stopped", message, rule)


def deadline_passed(spec: Spec) -> Ending:
    return stopped("deadline", f"The deadline, {spec.stop.deadline:%Y-%m-%d %H:%M:%S} UTC, has passed.")


def broken_rule(spec: Spec, state: State) -> Ending | None:
    stop = spec.stop
    if stop.deadline and datetime.now(UTC) >= stop.deadline:
        return deadline_passed(spec)
    if (strays := state.ledger.count("off_pin")) >= stop.off_pin:
        return stopped(
            "off_pin", f"{strays} replies came from a model or provider other than the pinned one."
        )
    return next(filter(None, (share_passed(spec, state, model) for model in spec.models)), None)


def share_passed(spec: Spec, state: State, model: str) -> Ending | None:
    counts = state.scored.get(model)
    if counts and (total := counts.total()) >= SHARES_FROM_TRIAL:
        for outcome, share in spec.stop.shares.items():
            if counts[outcome] / total > share:
                found = f"{counts[outcome]} of {model}'s {total} trials are {outcome}"
                return stopped("shares", f"{found}, which is above the limit of {share:.4g}.")
    return None
