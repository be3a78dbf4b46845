"""Rates, shares and means, for cells or for the groups of a breakdown."""

from collections import Counter
from collections.abc import Iterator, Sequence

from runner.analysis.results import Distribution, MeasureDefinition, MeasureResult, Report, Summary
from runner.analysis.wording import UNDEFINED, confidence, figure, percent, span
from runner.money import dollars
from runner.reporting.blocks import MOST_SERIES, Block, Paragraph, Range, Ranges, Stacks, table

OTHERS = "all others"


def rates(summaries: Sequence[Summary], report: Report, noun: str = "Cell") -> Iterator[Block]:
    level = confidence(report.alpha)
    legend = {
        "interval": f"Pass rate, with its {level} interval",
        "bounds": "Capability: the unknown trials all failing, to all passing",
        "limits": f"Its {level} limits",
    }
    ranges = [
        Range(
            each.label,
            percent(each.pass_rate.estimate),
            each.pass_rate.estimate,
            (each.pass_rate.low, each.pass_rate.high),
            (each.capability.floor, each.capability.ceiling),
            (each.capability.low, each.capability.high),
        )
        for each in summaries
    ]
    yield Ranges("Pass rate, and how far the doubt reaches", "Trials passed", ranges, "percent", legend)
    yield from table(
        "Rate and capability",
        [noun, "Passed", "Rate, %", f"{level} interval", "Capability, %", f"{level} limits", "Cost per pass"],
        (
            [
                *(each.label, f"{each.capability.passed:,}/{each.pass_rate.trials:,}"),
                *(figure(drawn.estimate), span(*drawn.interval), span(*drawn.bounds), span(*drawn.limits)),
                dollars(each.usage.cost_per_pass_usd),
            ]
            for each, drawn in zip(summaries, ranges, strict=True)
        ),
        note="The rate is of scored trials. Capability also counts those that were lost on the way.",
    )


def reliability(summaries: Sequence[Summary]) -> Iterator[Block]:
    ks = sorted({entry.k for summary in summaries for entry in summary.reliability} - {1})
    ks = ks if len(ks) <= 4 else [ks[0], ks[1], ks[len(ks) // 2], ks[-1]]

    def row(summary: Summary) -> list[str]:
        found = list(map({entry.k: entry for entry in summary.reliability}.get, ks))
        shares = [e.pass_at_k if e else None for e in found] + [e.pass_all_k if e else None for e in found]
        return [summary.label, *map(figure, shares)]

    yield from table(
        "Repeats, %",
        ["Cell", *(f"pass{sign}{k}" for sign in "@^" for k in ks)],
        map(row, summaries if ks else ()),
        note="pass@k: any of k trials of an item passes. pass^k: all k do.",
    )


def actions(summaries: Sequence[Summary], report: Report, noun: str = "Cell") -> Iterator[Block]:
    for field in dict.fromkeys(field for summary in summaries for field in summary.actions):
        found = [(summary.label, summary.actions[field]) for summary in summaries if field in summary.actions]
        yield from _shares(f"Actions: {field}", found, report, noun)


def _shares(title: str, found: list[tuple[str, Distribution]], report: Report, noun: str) -> Iterator[Block]:
    totals: Counter[str] = Counter()
    for _, distribution in found:
        totals.update({share.value: share.count for share in distribution.shares})
    series = sorted(value for value, _ in totals.most_common(MOST_SERIES) if value != OTHERS)
    bars = []
    for label, distribution in found:
        counts = {share.value: share.count for share in distribution.shares if share.value in series}
        bars.append((label, counts | {OTHERS: distribution.trials - sum(counts.values())}))
    if totals:
        yield Stacks(title, bars, series + [OTHERS] * any(counts[OTHERS] for _, counts in bars))

    def rows() -> Iterator[list[str]]:
        for label, distribution in found:
            for share in distribution.shares:
                yield [
                    label,
                    share.value,
                    f"{share.count:,}",
                    figure(share.estimate),
                    span(share.low, share.high),
                ]
            if distribution.other:
                yield [label, OTHERS, f"{distribution.other:,}", UNDEFINED, UNDEFINED]

    headers = [noun, "Value", "Trials", "Share, %", f"{confidence(report.alpha)} interval"]
    yield from table(title, headers, rows(), names=2)


def measures(summaries: Sequence[Summary], report: Report, noun: str = "Cell") -> Iterator[Block]:
    for measure in report.measures:
        results = [(summary.label, summary.measures[measure.name]) for summary in summaries]
        title = f"{'Label' if measure.value is None else 'Measure'}: {measure.name}"
        title += " (post hoc)" * measure.post_hoc
        if not (results := [(label, each) for label, each in results if each.trials or each.unknown]):
            yield Paragraph("It applies to no trial.", lead=f"{title}.")
        elif results[0][1].kind != "category":
            yield from _means(title, measure, results, report, noun)
        else:
            known = [(label, each.distribution) for label, each in results if each.distribution]
            yield from _shares(title, known, report, noun)
            if unknown := sum(each.unknown for _, each in results):
                yield Paragraph(f"{measure.name} is unknown on {unknown:,} of its trials.", "note")


def _means(
    title: str,
    measure: MeasureDefinition,
    results: list[tuple[str, MeasureResult]],
    report: Report,
    noun: str,
) -> Iterator[Block]:
    kind, level = results[0][1].kind, confidence(report.alpha)
    legend = {
        "interval": f"Estimate, with its {level} interval",
        "bounds": "What the unknown trials alone allow",
    }
    ranges = [
        Range(
            label,
            percent(each.estimate) if kind == "rate" else figure(each.estimate, kind),
            each.estimate,
            (each.low, each.high),
            (each.floor, each.ceiling) if each.unknown else (None, None),
        )
        for label, each in results
    ]
    axis = "Share of trials" if kind == "rate" else "Mean"
    yield Ranges(title, axis, ranges, "percent" if kind == "rate" else "number", legend)

    def row(label: str, each: MeasureResult) -> list[str]:
        bounds = "unbounded" if each.floor is None else span(each.floor, each.ceiling, kind)
        known = (f"{each.trials:,}", figure(each.estimate, kind), span(each.low, each.high, kind))
        return [label, *known, f"{each.unknown:,}", bounds if each.unknown else UNDEFINED]

    among = f", among trials where {measure.among}" if measure.among else ""
    yield from table(
        title,
        [noun, "Known", "Share, %" if kind == "rate" else "Mean", f"{level} interval", "Unknown", "Bounds"],
        (row(*result) for result in results),
        note=f"Defined as {measure.value}{among}." if measure.value else "Imported after the replies came.",
    )
