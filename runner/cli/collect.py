from typing import Annotated

import typer

from runner.cli.common import HERE, JsonOption, Name, WorkspaceOption, print_json
from runner.cli.status import print_status


def collect(
    name: Name,
    concurrency: Annotated[int, typer.Option(metavar="N", help="Requests in flight, in all.")] = 32,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Pause after N more trials.")] = None,
    pilot: Annotated[bool, typer.Option("--pilot", help="Collect only the pilot's units.")] = False,
    replicate: Annotated[
        bool, typer.Option("--replicate", help="Begin a new journal openly. Reports count the earlier ones.")
    ] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Place sandboxes on this Ray cluster.")
    ] = None,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Start or resume collecting a frozen study."""
    from runner.api.collect import DEFAULT_CONCURRENCY, Interrupted, collect
    from runner.cli.progress import progress_display

    try:
        with progress_display() as on_progress:
            status = collect(
                name,
                workspace=workspace,
                concurrency=concurrency,
                limit=limit,
                pilot=pilot,
                replicate=replicate,
                ray=ray,
                on_progress=on_progress,
            )
        unfinished = status.ended in ("stopped", "paused") and status.stopped_by != "decisive"
        code = 3 if unfinished else 0
    except Interrupted as interrupted:
        status, code = interrupted.status, 130
    options = [
        *(("--concurrency", str(concurrency)) if concurrency != DEFAULT_CONCURRENCY else ()),
        *(("--pilot",) if pilot and code else ()),
        *(("--ray", ray) if ray else ()),
    ]
    if as_json:
        print_json(status)
    if not as_json or code or status.impossible_claims:
        print_status(status, workspace, *options, err=as_json)
    raise typer.Exit(code)
