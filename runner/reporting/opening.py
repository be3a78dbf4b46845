"""Opens a study for reading its results."""

from contextlib import ExitStack

from runner.study.study import Study
from runner.workspace import PathLike


def open_results(name: PathLike, workspace: PathLike, *, can_warn: bool = False) -> Study:
    """Refuses a journal that is missing, since every trial would read as unsent.

    One that is foreign, cut short or edited is refused too, unless the output has a place to say so.
    """
    with ExitStack() as refused:
        study = refused.enter_context(Study.open(name, workspace))
        if study.journal_missing or not can_warn:
            study.check_journal()
        refused.pop_all()
    return study
