"""`frame`: an export as a pandas data frame."""

from typing import TYPE_CHECKING

from runner.api.export import rows_named
from runner.reporting.opening import open_results
from runner.reporting.tables import data_frame
from runner.workspace import PathLike

if TYPE_CHECKING:  # Its annotation is quoted, so that `inspect.signature` works without it.
    import pandas


def frame(name: PathLike, what: str = "trials", *, workspace: PathLike = ".") -> "pandas.DataFrame":  # noqa: UP037
    """`what` is `trials`, which come in schedule order, `attempts` or `events`. Dollars are floats here."""
    rows = rows_named(what)
    with open_results(name, workspace) as study:
        table = data_frame(study, rows)
    return table.sort_values("position", ignore_index=True) if what == "trials" else table
