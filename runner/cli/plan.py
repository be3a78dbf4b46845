"""`runner plan`."""

from runner.cli.common import HERE, JsonOption, Name, WorkspaceOption, console, print_json


def plan(name: Name, as_json: JsonOption = False, workspace: WorkspaceOption = HERE) -> None:
    """Show what a draft would send, cost and be able to detect."""
    from runner.api.plan import plan

    result = plan(name, workspace=workspace)
    if as_json:
        print_json(result)
    else:
        from runner.cli.plan_view import print_plan

        print_plan(result, console())
