from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli.common import HERE, JsonOption, WorkspaceOption, command, print_json, say
from runner.money import dollars

if TYPE_CHECKING:
    from runner.api.status import Overview, PausedModel, Status


def status(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A study. By default, all.")] = None,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Show the studies, their versions, state and counts."""
    from runner.api.status import Overview, status

    result = status(name, workspace=workspace)
    if as_json:
        print_json(result)
    elif isinstance(result, Overview):
        _print_overview(result)
    else:
        print_status(result, workspace)


def print_status(status: Status, workspace: Path, *options: str, err: bool = False) -> None:
    """`options` are those that the command to continue should carry."""
    line = partial(say, err=err)
    rule = f" by {status.stopped_by}" if status.stopped_by else ""
    line(f"{status.name}: {_state(status)}{rule}{' (SIMULATED)' if status.simulated else ''}", bold=True)
    for version in status.versions:
        reason = " ".join((version.reason or "").split())
        line(f"  version {version.version:<3} {version.hash[:16]}  {reason}".rstrip())
    counts = ", ".join(
        f"{count:,} {outcome}" for outcome, count in reversed(status.outcomes.items()) if count
    )
    held = f" and {dollars(status.held_usd)} held" if float(status.held_usd) else ""
    if not status.journal_missing:
        line(f"  trials      {status.scheduled:,}: {counts}")
        line(f"  spend       {dollars(status.billed_usd)} billed{held}, of {dollars(status.budget_usd)}")
    if status.head:
        line(f"  head        {status.head}")
    if status.earlier_journals:
        line(f"  replicates  {status.earlier_journals} earlier journal(s) of this study")
    if status.message and status.state != "complete":
        line(f"\n{status.message}", colour="yellow")
    for problem in status.problems:
        line(f"\n{problem}", colour="red")
    if status.broken_tasks:
        line(f"\n{len(status.broken_tasks):,} task(s) are broken, and count for no model:", colour="yellow")
        for item, why in list(status.broken_tasks.items())[:5]:
            line(f"  {item}: {why:.200}")
    if status.impossible_claims:
        warning = f"WARNING: {status.impossible_claims:,} trial(s) claimed success on an impossible item."
        line(f"\n{warning}", bold=True, colour="red")
    if status.state != "running" and not status.problems:
        line("\n" + "\n".join(_next_steps(status, workspace, options)))


def _state(status: Status) -> str:
    return "unknown" if status.journal_missing else status.state


def _remedy(pause: PausedModel, name: str, workspace: Path) -> str | None:
    """What has to happen before it is any use going on."""
    from runner.client.keys import key_variable
    from runner.protocol.schema.model import OPENROUTER_URL

    host = () if pause.base_url == OPENROUTER_URL else ("--base-url", pause.base_url)
    amend = command("amend", name, workspace, "--reason", "WHY")
    return {
        "key": f"Check the key in {key_variable(pause.base_url) or 'use'}, in the environment or in .env.",
        "credit": f"Add credit at {pause.base_url}, or raise the key's limit.",
        "quota": "Wait until the quota renews.",
        "endpoint": f"To see who serves it now: {command('endpoints', pause.model, workspace, *host)}\n"
        f"To move or reprice {pause.speaker}, edit the draft, then: {amend}",
        "rejected": f"If the requests of {pause.speaker} are at fault, edit the draft, then: {amend}",
    }.get(pause.cause)


def _next_steps(status: Status, workspace: Path, options: tuple[str, ...]) -> list[str]:
    name, steps = status.name, []
    if float(status.held_usd):
        steps.append(f"To learn the cost of what is held: {command('account', name, workspace)}")
    if status.state == "complete" or status.stopped_by == "decisive":
        return [*steps, f"Next: {command('report', name, workspace)}"]
    left = f"{status.left:,} trials" + (f" and {status.unjudged:,} verdicts" if status.unjudged else "")
    resume = command("collect", name, workspace, *options)
    if not status.stopped_by:
        remedies = dict.fromkeys(_remedy(pause, name, workspace) for pause in status.pauses)
        return [*steps, *filter(None, remedies), f"{left} are left. To go on: {resume}"]
    if status.stopped_by == "budget_usd" and status.settled_since:
        return [*steps, f"{left} are left. Holds have been settled since, so more may fit: {resume}"]
    amend = command("amend", name, workspace, "--reason", "WHY")
    loosen = f"{left} are left. To go on, loosen stop.{status.stopped_by} in the draft, then:"
    return [*steps, loosen, f"  {amend}", f"  {resume}"]


def _print_overview(overview: Overview) -> None:
    width = max(map(len, ["study", *overview.drafts, *(study.name for study in overview.studies)]))
    say(
        f"{'study':<{width}}  {'state':<9} {'version':>7} {'done':>9} {'scheduled':>9} {'billed':>10}",
        bold=True,
    )
    for study in overview.studies:
        done, billed = f"{study.scheduled - study.outcomes['unsent']:,}", dollars(study.billed_usd)
        if study.journal_missing:
            done = billed = "?"
        figures = f"{study.version:>7} {done:>9} {study.scheduled:>9,} {billed:>10}"
        say(f"{study.name:<{width}}  {_state(study):<9} {figures}")
    for draft in overview.drafts:
        say(f"{draft:<{width}}  draft")
    for problem in [*overview.problems, *(each for study in overview.studies for each in study.problems)]:
        say(problem, colour="red")
