"""Logs in the format of Inspect (inspect.aisi.org.uk), written without it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, BinaryIO
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZipFile

import orjson

from runner.analysis.measures import Measures
from runner.analysis.results import CellResult, Report
from runner.errors import InputError
from runner.files import digest
from runner.reporting.cells import RowFinder
from runner.reporting.destination import destination, replacing
from runner.reporting.inspect_samples import Json, add_usage, sample, summary
from runner.reporting.rows import trial_row
from runner.reporting.text import inert_json
from runner.reporting.transcripts import transcripts
from runner.study.records import records
from runner.study.study import Study
from runner.version import __version__

_LOG_FORMAT = 2
_FILE_SUFFIXES = (".eval", ".json")
_NAME_CHARACTERS = 100


@dataclass
class Log:
    cells: Sequence[CellResult]
    places: list[int] = field(default_factory=list)
    """Where each of its samples waits in the temporary file."""
    ids: dict[str, None] = field(default_factory=dict)
    usage: Json = field(default_factory=dict)
    started: str = ""
    completed: str = ""

    def add(self, built: Json, place: int) -> None:
        self.places.append(place)
        self.ids[built["id"]] = None
        add_usage(self.usage, built["model_usage"])
        if "started_at" in built:
            self.started = min(self.started or built["started_at"], built["started_at"])
            self.completed = max(self.completed, built["completed_at"])

    def samples(self, spool: IO[bytes]) -> Iterator[bytes]:
        for place in self.places:
            spool.seek(place)
            yield spool.readline()


def write_logs(study: Study, report: Report, target: Path | BinaryIO) -> tuple[int, list[Path]]:
    """A folder gets a log for each cell, as Inspect would make. A file or a stream gets one log of all."""
    if not study.journal:
        raise InputError(f"'{study.name}' has no replies to log yet. Run: runner collect {study.name}")
    folder = None
    if isinstance(target, Path):
        folder = target if target.is_dir() or target.suffix.lower() not in _FILE_SUFFIXES else None
        destination(study, target, folder=bool(folder))
    logs = [Log([cell]) for cell in report.cells] if folder else [Log(report.cells)]
    files = []
    with TemporaryFile() as spool:
        _spool_samples(study, report, logs, spool)
        for log in logs:
            header = _header(study, report, log)
            if not isinstance(target, Path):
                _write_json(header, log.samples(spool), target)
                continue
            files.append(path := folder / _file_name(header, log) if folder else target)
            with replacing(path) as stream:
                (_write_json if path.suffix.lower() == ".json" else _write_zip)(
                    header, log.samples(spool), stream
                )
    return report.scheduled, files


def _spool_samples(study: Study, report: Report, logs: list[Log], spool: IO[bytes]) -> None:
    measures, row_of = Measures(study.latest.spec), RowFinder(report)
    for transcript in transcripts(study, records(study)):
        record = transcript.record
        log = logs[row_of(record) if len(logs) > 1 else 0]
        # An id names a file inside the archive, so it holds no slash.
        name = quote(record.item.id, safe=" ") if record.item else "scenario"
        if len(log.cells) > 1:
            name = f"{record.cell.id.replace('/', ' ')} {name}"
        built = sample(name, trial_row(study, transcript, measures), transcript, graded=report.graded)
        log.add(built, spool.tell())
        spool.write(orjson.dumps(built, option=orjson.OPT_APPEND_NEWLINE))


def _file_name(header: Json, log: Log) -> str:
    readable = "".join(c if c.isascii() and c.isalnum() else "-" for c in log.cells[0].cell)
    return f"{readable[:_NAME_CHARACTERS]}_{header['eval']['task_id']}.eval"


def _header(study: Study, report: Report, log: Log) -> Json:
    assert study.journal is not None
    cells, journal = log.cells, study.journal
    specs = [(study.protocols[cell.versions[-1] - 1].spec, cell) for cell in cells]
    models = dict.fromkeys(spec.models[cell.model].model for spec, cell in specs)
    identity = digest(orjson.dumps([journal.id, [(cell.cell, cell.versions[0]) for cell in cells]]))[:22]
    created = log.started or next(journal.at([1])).at
    task = report.name if len(cells) > 1 else f"{report.name}/{cells[0].cell.partition('/')[2]}"
    items = study.latest.spec.items
    ended = not any(cell.outcomes["unsent"] for cell in cells) or report.state == "complete"
    return {
        "version": _LOG_FORMAT,
        "status": "success" if ended or report.stopped_by == "decisive" else "cancelled",
        "eval": {
            "eval_id": identity,
            "run_id": journal.id,
            "task_id": identity,
            "created": created,
            "task": task + " (simulated)" * report.simulated,
            "task_version": report.version,
            "task_args": {} if len(cells) > 1 else {"condition": cells[0].condition, **cells[0].factors},
            "dataset": {"name": items and items.file, "samples": len(log.ids), "sample_ids": list(log.ids)},
            "model": ", ".join(models),
            "config": {"epochs": max(spec.schedule.repeats for spec, _ in specs)},
            "packages": {"protocol-runner": __version__},
            "metadata": {
                **{key: getattr(report, key) for key in ("question", "head", "state", "simulated")},
                "protocol": report.hash,
                "outcomes": {cell.label: cell.outcomes for cell in cells},
            },
        },
        "plan": {"name": "runner"},
        "results": {
            "total_samples": sum(cell.scheduled for cell in cells),
            "completed_samples": sum(cell.scored for cell in cells),
            "scores": [_results(cell, alone=len(cells) == 1) for cell in cells if cell.pass_rate.trials],
        },
        "stats": {"started_at": created, "completed_at": log.completed or created, "model_usage": log.usage},
    }


def _results(cell: CellResult, *, alone: bool) -> Json:
    rate, capability = cell.pass_rate, cell.capability
    figures = {"accuracy": rate.estimate, "low": rate.low, "high": rate.high}
    figures |= {"capability_low": capability.low, "capability_high": capability.high}
    return {
        "name": "passed" if alone else cell.label,
        "scorer": "passed",
        "scored_samples": rate.trials,
        "unscored_samples": cell.scheduled - rate.trials,
        "metrics": {name: {"name": name, "value": n} for name, n in figures.items() if n is not None},
    }


def _write_json(header: Json, samples: Iterator[bytes], stream: BinaryIO) -> None:
    stream.write(inert_json(orjson.dumps(header))[:-1] + b',"samples":[\n')
    for number, line in enumerate(samples):
        stream.write(b"," * bool(number) + inert_json(line))
    stream.write(b"]}\n")


def _write_zip(header: Json, samples: Iterator[bytes], stream: BinaryIO) -> None:
    with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive, TemporaryFile() as summaries:
        start = {key: header[key] for key in ("version", "eval", "plan")}
        archive.writestr("_journal/start.json", orjson.dumps(start))
        for number, line in enumerate(samples):
            built = orjson.loads(line)
            archive.writestr(f"samples/{built['id']}_epoch_{built['epoch']}.json", line)
            summaries.write(b"," * bool(number) + orjson.dumps(summary(built)))
        summaries.seek(0)
        with archive.open("summaries.json", "w") as entry:
            entry.write(b"[")
            copyfileobj(summaries, entry)
            entry.write(b"]")
        archive.writestr("header.json", orjson.dumps(header))
