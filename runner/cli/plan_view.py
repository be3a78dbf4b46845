"""A plan in the terminal."""

from rich.console import Console
from rich.text import Text

from runner.analysis.forecast import LEAST_PILOT, Projection, Sensitivity
from runner.analysis.wording import counted, figure, percent, span
from runner.api.plan import Plan, SamplePrompt
from runner.cli.report_layout import Page, text
from runner.money import dollars

_SHOWN_PROMPTS = 4
_SHOWN_CHARACTERS = 3_000


def print_plan(plan: Plan, console: Console) -> None:
    page = Page(console)
    page.line(
        Text.assemble(text(plan.name, "bold"), ("  a plan of the draft: nothing is frozen or sent", "dim"))
    )
    if plan.question:
        page.line(plan.question.strip())
    for prompt in plan.prompts[:_SHOWN_PROMPTS]:
        _prompt(page, prompt)
    for role in dict.fromkeys(role for prompt in plan.prompts for role in prompt.roles):
        first = next(prompt for prompt in plan.prompts if role in prompt.roles)
        page.heading(f"Sample prompt of the role {role}", f"{first.trial}, with a stand-in reply")
        _turn(page, "user", first.roles[role])
    if more := len(plan.prompts[_SHOWN_PROMPTS:]):
        page.line(f"--json has {counted(more, 'more sample')}.", "dim")

    page.heading("Size and cost")
    parts = [(plan.cells, "cell"), *[(plan.items, "item")] * bool(plan.items), (plan.repeats, "repeat")]
    pilot = f", of which {plan.pilot:,} are the pilot" if plan.pilot else ""
    page.line(
        f"{' × '.join(counted(*part) for part in parts)} = {counted(plan.scheduled, 'trial')}{pilot}",
        indent=2,
    )
    page.line(
        f"At worst {dollars(plan.worst_case_usd)} without retries; the budget is {dollars(plan.budget_usd)}.",
        indent=2,
    )
    if plan.projection:
        _projection(page, plan.projection)
    page.listing(
        "What each contrast can detect",
        ((each.name, _sensitivity(each)) for each in plan.contrasts),
        "with 80% power",
    )
    page.heading("Findings")
    for finding in plan.findings:
        page.line(
            f"{finding.level}: {finding.message}", "yellow" if finding.level == "warning" else "", indent=2
        )
    if not plan.findings:
        page.line("None.", indent=2)


def _prompt(page: Page, prompt: SamplePrompt) -> None:
    page.heading("Sample prompt", prompt.trial)
    turns = [(message["role"], message["content"]) for message in prompt.messages]
    if prompt.tools:
        turns.append(("tools", ", ".join(tool["function"]["name"] for tool in prompt.tools)))
    turns += [("then user", turn) for turn in prompt.later_turns]
    turns += [("expected", prompt.expected)] * (prompt.expected is not None)
    for speaker, content in turns:
        _turn(page, speaker, content)


def _turn(page: Page, speaker: str, content: str) -> None:
    page.line(speaker, "cyan", indent=2)
    page.line(content[:_SHOWN_CHARACTERS].rstrip("\n"), indent=4)
    if (left := len(content) - _SHOWN_CHARACTERS) > 0:
        page.line(f"and {counted(left, 'more character')}, which --json has", "dim", indent=4)


def _projection(page: Page, projection: Projection) -> None:
    page.heading(
        "Projection",
        f"from {counted(projection.trials, 'trial')}, which cost {dollars(projection.spent_usd)}",
    )
    page.table(
        ("", "trials", "cost each", "cut off", "interval", "most tokens"),
        (
            (
                cell.cell + " (since changed)" * cell.changed,
                f"{cell.trials:,}",
                dollars(cell.cost_per_trial_usd),
                percent(cell.truncated.estimate),
                span(cell.truncated.low, cell.truncated.high),
                f"{cell.most_completion_tokens}/{cell.max_tokens}",
            )
            for cell in projection.cells
        ),
    )
    if projection.projected_usd is None:
        page.line("Some cells have no trial yet, so there is no total.", indent=2)
    else:
        page.line(
            f"The whole schedule should cost about {dollars(projection.projected_usd)}.", "bold", indent=2
        )


def _sensitivity(contrast: Sensitivity) -> str:
    def size(effect: float, *, signed: bool = False) -> str:
        if contrast.scale == "rate":
            return f"{figure(effect, signed=signed)} points"
        return figure(effect, "number", signed=signed)

    effect = "nothing" if contrast.detectable is None else size(contrast.detectable)
    joint = " standard deviations" if contrast.scale == "standard deviations" else ","
    design = "" if contrast.design == "constant" else f" {contrast.design}"
    basis = f"{contrast.units:,}{design} units, alpha {contrast.alpha:.3g}"
    lines = [f"{effect}{joint} {contrast.assumption} ({basis})"]
    if contrast.pilot_difference is not None:
        seen = size(contrast.pilot_difference, signed=True)
        worth = "a rough guide" if contrast.pilot_units >= LEAST_PILOT else f"but a guide takes {LEAST_PILOT}"
        lines.append(f"The pilot's {counted(contrast.pilot_units, 'unit')} gave {seen}, {worth}.")
    if contrast.power is not None:
        needed = f", and 80% takes {contrast.units_needed:,} units" if contrast.units_needed else ""
        lines.append(f"If that is so, power is {percent(contrast.power)}{needed}.")
    return "\n".join(lines)
