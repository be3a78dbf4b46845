"""Which row of a report a trial counts in."""

from runner.analysis.results import Report
from runner.study.records import TrialRecord


class RowFinder:
    def __init__(self, report: Report) -> None:
        self._rows = {
            (cell.cell, version): row for row, cell in enumerate(report.cells) for version in cell.versions
        }

    def __call__(self, record: TrialRecord) -> int:
        """An index into the report's `cells`."""
        return self._rows[record.cell.id, record.protocol.version]
