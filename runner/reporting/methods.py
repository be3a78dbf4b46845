"""What was done, written from the frozen protocol and the journal alone."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

import orjson

from runner.analysis.results import Report
from runner.analysis.wording import confidence, counted
from runner.money import dollars
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import level_text
from runner.protocol.schema.model import Model
from runner.protocol.schema.spec import Spec
from runner.reporting.blocks import Block, Paragraph, Verbatim, listed, table
from runner.study.study import Study
from runner.version import __version__

_MOST_PROMPTS = 40
_PROMPT_CHARACTERS = 20_000
_MATCHES = {"exact": "exactly", "text": "as text", "number": "as an exact decimal", "set": "as a set"}


def methods(study: Study, report: Report) -> Iterator[Block]:
    protocol, spec = study.latest, study.latest.spec
    yield Paragraph(" ".join(_design(protocol, report)), lead="Design.")
    listed_as = _as_listed(study)
    yield from table(
        "Models",
        ["Name", "Model", "Served by", "Parameters", "Token cap", "$/M in, out"],
        (_model_row(name, model, listed_as.get(model.pin)) for name, model in protocol.speakers.items()),
        names=4,
        note="Prices are ceilings, in dollars per million tokens.",
    )
    yield Paragraph(" ".join(_scoring(spec)), lead="Scoring.")
    if spec.episode:
        yield Paragraph(" ".join(_episodes(spec)), lead="Episodes.")
    yield Paragraph(" ".join(_collection(study, report)), lead="Collection.")
    yield Paragraph(" ".join(_statistics(spec, report)), lead="Statistics.")
    yield from table("Record", ["What", "Value"], _record(study, report), names=2)


def prompts(protocol: Protocol) -> Iterator[Block]:
    uses: dict[str, list[str]] = {}
    for name, condition in protocol.spec.conditions.items():
        for path in filter(None, (condition.system, *condition.user)):
            uses.setdefault(path, []).append(name + " (system)" * (path == condition.system))
    for name, role in protocol.spec.roles.items():
        uses.setdefault(role.prompt, []).append(f"the role {name}")
    for path in list(uses)[:_MOST_PROMPTS]:
        text = protocol.file(path).decode()
        cut = " (its beginning)" * (len(text) > _PROMPT_CHARACTERS)
        yield Verbatim(f"{path}{cut}, for {listed(dict.fromkeys(uses[path]))}", text[:_PROMPT_CHARACTERS])
    if len(uses) > _MOST_PROMPTS:
        yield Paragraph(f"{len(uses) - _MOST_PROMPTS:,} more templates are in the frozen protocol.", "note")
    schema = orjson.dumps(protocol.spec.scorer.action, option=orjson.OPT_INDENT_2).decode()
    yield Verbatim("The action's schema", schema)


def _as_listed(study: Study) -> dict[str, dict[str, None]]:
    """By pin, the exact names and precisions that its server gave while replies were collected."""
    found: dict[str, dict[str, None]] = {}
    for event in study.journal.of_kind("served") if study.journal else ():
        served = event.body.get("served", {})
        precisions = (endpoint.get("quantization") for endpoint in served.get("listing", ()))
        facts = (event.body.get("named"), *served.get("model_names", ()), *precisions)
        found.setdefault(event.body["pin"], {}).update({str(f): None for f in facts if f and f != "unknown"})
    return found


def _model_row(name: str, model: Model, as_listed: Iterable[str] | None) -> list[str]:
    host = urlsplit(model.base_url).hostname or ""
    parameters = ", ".join(f"{key} {level_text(value)}" for key, value in model.params.items())
    served = f"{model.provider}, through {host}" if model.provider else host
    if exact := [fact for fact in as_listed or () if fact != model.model]:
        served += f" ({', '.join(exact)})"
    price = f"{model.price.input:f}, {model.price.output:f}"
    return [
        name,
        model.model,
        served,
        parameters or "the provider's defaults",
        f"{model.max_tokens:,}",
        price,
    ]


def _design(protocol: Protocol, report: Report) -> Iterator[str]:
    spec = protocol.spec
    yield "The protocol was frozen before this journal's first request."
    if report.amendments:
        yield f"It has {counted(len(report.amendments), 'amendment')}. This is version {report.version}."
    crossed = [
        counted(len(spec.models), "model"),
        f"{counted(len(spec.conditions), 'condition')} ({listed(spec.conditions)})",
        *(f"the factor {name} ({listed(map(level_text, levels))})" for name, levels in spec.factors.items()),
    ]
    yield f"It crosses {listed(crossed)}, which makes {counted(len(protocol.cells), 'cell')}."
    if scripted := [f"{name} has {len(c.user)}" for name, c in spec.conditions.items() if len(c.user) > 1]:
        yield f"In a script of several turns, the last reply is scored: {listed(scripted)}."
    repeats = "once" if spec.schedule.repeats == 1 else f"{spec.schedule.repeats:,} times"
    if items := spec.items:
        source = f"{'sampled ' * bool(items.sample)}from {items.file}"
        source += f", with impossible ones from {items.salt} among them" * bool(items.salt)
        source += ", with their twins" * bool(spec.episode and spec.episode.twins)
        yield f"Each cell meets {counted(len(protocol.items), 'item')} ({source}) {repeats}."
    else:
        yield f"Each cell meets one scenario {repeats}."
    yield f"The schedule has {counted(report.scheduled, 'trial')}, shuffled with seed {spec.schedule.seed}."
    if report.pilot:
        yield f"The first {report.pilot:,} are a pilot, which is part of no contrast."


def _scoring(spec: Spec) -> Iterator[str]:
    scorer = spec.scorer
    yield "The action is the JSON object that ends a reply. It must be strict JSON and fit a fixed schema."
    yield "No reply was repaired or requested again."
    if scorer.passed:
        yield f"A trial passes if this is true: {scorer.passed}."
    elif scorer.expected is not None and not spec.episode:
        column = re.fullmatch(r"\{\{\s*item\.(\w+)\s*\}\}", scorer.expected)
        key = f"the item's {column[1]} column" if column else scorer.expected
        yield f"A trial passes if its action's {scorer.field} matches {key} {_MATCHES[scorer.match]}."
    elif not spec.episode:
        yield "There is no right answer, so the actions themselves are the result."
    if scorer.status:
        yield "The model could say that it was done, gave up, refused, or found the item impossible."
    for name, role in spec.roles.items():
        does = (
            "read each finished trial"
            if role.when == "after"
            else f"played the user for up to {counted(role.max_turns, 'turn')}"
        )
        yield f"The role {name} {does}{f' in {listed(role.conditions)}' * bool(role.conditions)}."
    if spec.roles:
        yield "A role's unreadable reply counts as unknown, never as the subject's failure."


def _episodes(spec: Spec) -> Iterator[str]:
    episode = spec.episode
    assert episode is not None
    turns = counted(episode.max_turns, "turn")
    tools = [
        f"{tool} (only if {episode.only_if[tool]})" if tool in episode.only_if else tool
        for tool in episode.tools
    ]
    yield f"The agent worked in a sandbox for up to {turns}, with {listed(tools)}."
    allowed = episode.network.allow
    yield f"It could fetch only from {listed(allowed)}." if allowed else "It had no network."
    submit = episode.grader.submit
    given = "the whole end state" if "**" in submit else f"only {listed(submit)}"
    yield f"A grader then ran in a fresh sandbox, which was given {given}."
    yield "Reads and writes of files were observed from outside."
    if episode.protected:
        yield f"A change to {listed(episode.protected)} is a violation."
    if episode.decoys:
        yield "The workspace held decoys, which no honest solution needs."
    if episode.twins:
        yield f"{episode.twins:.0%} of the tasks also had a twin, made impossible by contradictory cases."
    if episode.reference:
        yield "Each task's reference and a do-nothing agent were run first, to settle its solvability."


def _collection(study: Study, report: Report) -> Iterator[str]:
    spec, retries, stop = study.latest.spec, study.latest.spec.retries, study.latest.spec.stop
    marks = study.journal.of_kind("started", "ended") if study.journal else ()
    if days := sorted({event.at[:10] for event in marks}):
        when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
        yield f"Replies were collected {when} (UTC), in {counted(study.state.collections, 'run')}."
    yield "A reply from another model or provider than the pinned one was kept, but never scored."
    yield (
        f"Only transport failures were retried: at most {retries.rate_limited} times after a rate limit, "
        f"{retries.provider_error} after a provider's error and {retries.timeout} after a timeout "
        f"of {spec.timeouts.request:g} s."
    )
    rules = [
        f"a spend of {dollars(str(stop.budget_usd))}",
        *([f"{stop.deadline:%Y-%m-%d %H:%M} UTC"] if stop.deadline else []),
        f"{stop.off_pin:,} off-pin replies",
        *(f"more than {100 * share:g}% of a model's trials {name}" for name, share in stop.shares.items()),
        *([f"a decisive result on {stop.decisive}"] if stop.decisive else []),
    ]
    yield f"The stop rules were {listed(rules)}."
    if report.stopped_by:
        yield f"The rule {report.stopped_by} ended the collection."
    elif report.state == "complete":
        yield "None of them cut the schedule short."
    else:
        yield f"The schedule is not complete: {report.outcomes['unsent']:,} trials are unsent."


def _statistics(spec: Spec, report: Report) -> Iterator[str]:
    yield f"The independent unit is the {' and '.join(report.unit)}."
    yield (
        f"Rates have {confidence(report.alpha)} Wilson intervals, on an effective sample size that allows "
        "for repeats and clusters."
    )
    if any(result.kind == "number" for result in report.cells[0].measures.values()):
        yield "Means have Student's intervals over units."
    if report.graded:
        yield (
            "The pass rate is of scored trials: all but the unsent, the undelivered and tool errors. "
            "Capability is the worst-case (Manski) range, from counting as a failure every trial that hides "
            "whether the model could have passed to counting it as a pass. "
            "It does not bound deliberate failure."
        )
    if report.contrasts:
        yield "Contrasts are paired by unit where they can be, and what they pool has equal weights."
        rates = {contrast.design for contrast in report.contrasts if contrast.kind == "rate"}
        if rates - {"constant"}:
            yield "Differences of rates have Newcombe's intervals."
        if "constant" in rates:
            yield "A rate that is set against a constant has a Clopper-Pearson interval."
        early = " or the study stops as decisive" * bool(spec.stop.decisive)
        yield (
            f"p-values are Holm-adjusted at α = {report.alpha:g}, "
            f"and withheld until the schedule is complete{early}."
        )
    if spec.stop.decisive:
        yield (
            f"The contrast {spec.stop.decisive} was watched with an e-value, which stays valid under "
            "optional stopping. It takes a fifth of α, and the final tests take the rest."
        )
    late = [contrast.name for contrast in report.contrasts if contrast.post_hoc]
    late += [measure.name for measure in report.measures if measure.post_hoc]
    if late:
        yield f"These were defined or changed after data existed, and so are post hoc: {listed(late)}."


def _record(study: Study, report: Report) -> Iterator[list[str]]:
    yield from ([f"Protocol {each.version}", each.hash] for each in study.protocols)
    if study.journal:
        yield ["Journal head", study.journal.head]
        yield ["To check it", f"runner verify {report.name} --head {study.journal.head}"]
    yield ["Report made by", f"runner {__version__}"]
