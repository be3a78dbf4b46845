"""The ledger on a terminal. Amounts are exact, so that they can be held against an invoice."""

from collections import Counter
from pathlib import Path

from runner.audit.statement import Account, Line
from runner.cli.common import command, console, say
from runner.cli.report_layout import Page

_HOLDS_SHOWN = 10


def _usd(amount: str) -> str:
    return f"-${amount[1:]}" if amount.startswith("-") else f"${amount}"


def _if_any(amount: str, words: str = "") -> str:
    return f"{_usd(amount)} {words}".rstrip() if float(amount) else ""


def _speaker(line: Line) -> str:
    return f"{line.model} (role)" if line.role else line.model


def print_account(account: Account, workspace: Path) -> None:
    page = Page(console())
    page.line(f"{account.name}{' (SIMULATED)' if account.simulated else ''}", "bold")
    _print_totals(page, account)
    if account.ledger:
        _print_ledger(page, account.ledger)
    for key in account.keys:
        page.heading("Key", key.base_url)
        if key.ledger_usd and key.during_usd and key.between_usd and key.difference_usd:
            amounts = (key.ledger_usd, key.during_usd, key.between_usd, key.difference_usd)
            page.table(
                ("ledger", "key, collecting", "key, afterwards", "difference"), [[*map(_usd, amounts)]]
            )
        page.line(key.message, "yellow" if key.verdict in ("more", "less") else "", indent=2)
    reasons = Counter(each.reason for each in account.settled_by_hand)
    page.listing("Settled by hand", ((f"{count:,} attempt(s)", why) for why, count in reasons.items()))
    if account.holds:
        _print_holds(page, account, workspace)


def _print_totals(page: Page, account: Account) -> None:
    trials = account.trials
    why = ", ".join(f"{count:,} {reason}" for reason, count in trials.unsent_reasons.items())
    unsent = f"{trials.unsent:,} unsent" + (f" ({why})" if why else "")
    unknown = f" for {account.unresolved_attempts:,} attempt(s) of unknown cost" if account.holds else ""
    rows = [
        ("budget", _usd(account.budget_usd)),
        ("billed", _usd(account.billed_usd)),
        ("", _if_any(account.roles_usd, f"on roles, and {_usd(account.subjects_usd)} on subjects")),
        ("", _if_any(account.wasted_usd, "on attempts that gave no usable reply")),
        ("", _if_any(account.own_key_usd, "to your own key at the provider")),
        ("", _if_any(account.overrun_usd, "beyond what was reserved")),
        ("held", _usd(account.held_usd) + unknown),
        ("left", _usd(account.left_usd)),
        ("trials", f"{trials.scheduled:,} scheduled, {trials.sent:,} sent, {unsent}"),
    ]
    page.table(("", ""), [row for row in rows if row[1]], prose=True)


def _print_ledger(page: Page, lines: list[Line]) -> None:
    page.heading("Attempts")
    page.table(
        ("model", "result", "attempts", "billed", "held", "overruns"),
        (
            (
                *(_speaker(line), line.result, f"{line.attempts:,}"),
                "assumed $0" if line.assumed_free == line.attempts else _usd(line.billed_usd),
                *(_if_any(line.held_usd), f"{line.overruns or ''}"),
            )
            for line in lines
        ),
    )
    if not (counted := [line for line in lines if line.prompt_tokens or line.completion_tokens]):
        return
    page.heading("Tokens", "cached is a part of prompt, and reasoning of completion")
    kinds = ("prompt", "cached", "completion", "reasoning")
    page.table(
        ("model", "result", *kinds),
        (
            (_speaker(line), line.result, *(f"{getattr(line, f'{kind}_tokens'):,}" for kind in kinds))
            for line in counted
        ),
    )


def _print_holds(page: Page, account: Account, workspace: Path) -> None:
    holds = account.holds
    page.heading("Holds", f"the first {_HOLDS_SHOWN}; --json lists all" if holds[_HOLDS_SHOWN:] else "")
    page.table(
        ("trial", "attempt", "result", "held", "look-up"),
        (
            (
                *(str(hold.trial), str(hold.attempt), hold.result, _usd(hold.held_usd)),
                "not yet" if hold.generation_id else "none",
            )
            for hold in holds[:_HOLDS_SHOWN]
        ),
    )
    say()
    if any(hold.generation_id or hold.result == "in_flight" for hold in holds):
        say(f"To ask the provider: {command('account', account.name, workspace)}")
    if any(not hold.generation_id and hold.result != "in_flight" for hold in holds):
        by_hand = ("--settle", "TRIAL", "--usd", "AMOUNT", "--reason", "WHY")
        say(f"To settle one that has no look-up: {command('account', account.name, workspace, *by_hand)}")
