"""`account`: learns the costs that are unknown, and lays out the ledger."""

from decimal import Decimal, InvalidOperation

from runner.audit.holds import ALL, Hold, choose, open_holds, settle_by_hand
from runner.audit.statement import Account, statement
from runner.client.fields import MOST_USD
from runner.errors import InputError
from runner.journal.writer import Writer
from runner.money import to_nano
from runner.study.study import Study
from runner.study.writing import open_for_writing
from runner.workspace import PathLike

DEFAULT_WAIT_SECONDS = 20


def account(
    name: PathLike,
    *,
    workspace: PathLike = ".",
    offline: bool = False,
    wait: float = DEFAULT_WAIT_SECONDS,
    settle: str | None = None,
    attempt: int | None = None,
    usd: Decimal | str | float | None = None,
    reason: str | None = None,
) -> Account:
    """`offline` asks nobody and only reads, so it works during a collection.

    `wait` is how many seconds to go on asking about costs that the provider does not know yet.
    `settle` names a trial, or `all` that cannot be looked up, to settle by hand at `usd` each, for `reason`.
    """
    if not wait >= 0:
        raise InputError("--wait is a number of seconds, 0 or more.")
    if settle is None and (attempt, usd, reason) != (None, None, None):
        raise InputError("--attempt, --usd and --reason go with --settle TRIAL.")
    by_hand = None if settle is None else _checked(settle, attempt, usd, reason)
    with Study.open(name, workspace) as study:
        if not offline or study.journal_missing:
            study.check_journal()
        if settle is None and (offline or not (study.paths and study.journal)):
            return statement(study)
        if study.paths is None:
            raise InputError("A journal alone is only read. To settle a hold, name its study.")
        if study.phase == "running":
            raise InputError(
                f"'{study.name}' is being collected, so nothing can be settled now."
                f" To read the ledger: runner account {study.name} --offline"
            )
    problems = []
    with open_for_writing(name, workspace) as (study, writer):
        holds = _holds(study, writer)
        if settle is not None and by_hand:
            for hold in choose(holds, settle, attempt, by_hand[0]):
                settle_by_hand(writer, hold, *by_hand)
        else:
            problems = _reconcile(study, writer, holds, wait)
    with Study.open(name, workspace) as study:
        return statement(study, problems)


def _checked(settle: str, attempt: int | None, usd: object, reason: str | None) -> tuple[int, str]:
    if settle == ALL and attempt is not None:
        raise InputError("--attempt goes with one trial, not with --settle all.")
    if not (reason and reason.strip()) or reason.encode(errors="ignore").decode() != reason:
        raise InputError('Settling by hand needs a reason, as text: --reason "how you know the cost".')
    try:
        if 0 <= (amount := Decimal(str(usd))) <= MOST_USD:
            return to_nano(amount), reason.strip()
    except InvalidOperation:
        pass
    raise InputError("Settling by hand needs what the attempt cost, in dollars: --usd 0.02, or --usd 0.")


def _holds(study: Study, writer: Writer) -> list[Hold]:
    """Attempts that a crash cut off have only just been given their results."""
    assert study.journal is not None
    writer.commit()
    study.journal.refresh()
    return open_holds(study)


def _reconcile(study: Study, writer: Writer, holds: list[Hold], wait: float) -> list[str]:
    from runner.api.background import run_in_background
    from runner.audit.lookups import reconcile
    from runner.client.keys import Keys

    assert study.paths is not None
    keys = Keys(study.paths.workspace.root)
    for base_url in {hold.model.base_url for hold in holds if hold.generation_id}:
        try:
            keys.require(base_url)
        except InputError as error:
            raise InputError(f"{error} --offline shows the ledger without it.") from None
    return run_in_background(lambda: reconcile(study, writer, keys, holds, wait))
