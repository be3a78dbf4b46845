"""`report`: outcomes, bounds and contrasts."""

from collections.abc import Sequence
from pathlib import Path

from runner.analysis.report import Circumstances, analyse
from runner.analysis.results import Report
from runner.errors import InputError
from runner.reporting.opening import open_results
from runner.study.records import records
from runner.study.study import Study
from runner.workspace import PathLike

Pairs = Sequence[tuple[str, str]]


def report(
    name: PathLike,
    *,
    workspace: PathLike = ".",
    agree: Pairs = (),
    html: PathLike | None = None,
    markdown: PathLike | None = None,
) -> Report:
    """`agree` names further pairs of measures to give kappa for. `html` and `markdown` are files to write."""
    with open_results(name, workspace, can_warn=True) as study:
        page_file, paper_file = _destination(study, html), _destination(study, markdown)
        if page_file and paper_file and page_file.resolve() == paper_file.resolve():
            raise InputError(f"The page and the paper would both be written to {page_file}. Name two files.")
        result = _with_page(study, agree, page_file)
        if paper_file:
            from runner.reporting.destination import replacing

            with replacing(paper_file) as stream:
                stream.write(_paper(study, result).encode())
        return result


def report_markdown(
    name: PathLike, *, workspace: PathLike = ".", agree: Pairs = (), html: PathLike | None = None
) -> str:
    """The methods and results for a paper."""
    with open_results(name, workspace, can_warn=True) as study:
        return _paper(study, _with_page(study, agree, _destination(study, html)))


def report_of(study: Study, agree: Pairs = ()) -> Report:
    circumstances = Circumstances(
        head=study.journal.head if study.journal else None,
        state=study.phase,
        stopped_by=study.state.stopped_by,
        simulated=study.simulated,
        earlier_journals=study.earlier_journals,
    )
    result = analyse(study.protocols, records(study), circumstances, agree)
    result.alarms[:0] = study.problems()
    return result


def _destination(study: Study, given: PathLike | None) -> Path | None:
    if given is None:
        return None
    from runner.reporting.destination import destination

    return destination(study, given)


def _with_page(study: Study, agree: Pairs, path: Path | None) -> Report:
    result = report_of(study, agree)
    if path:
        from runner.reporting.page import write_page

        write_page(study, result, path)
    return result


def _paper(study: Study, result: Report) -> str:
    from runner.reporting.paper import paper

    return paper(study, result)
