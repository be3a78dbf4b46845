from collections import Counter
from itertools import groupby

from hypothesis import given, settings
from hypothesis import strategies as st

from runner.journal.state import from_ranges, to_ranges
from runner.protocol.items import Item, Row
from runner.protocol.schedule import Schedule, item_order
from runner.protocol.schema.spec import Spec

MODEL = {"model": "a/b", "provider": "p", "max_tokens": 1, "price": {"input": 0, "output": 0}}
IDS = st.lists(st.text("ab/1 ,é", min_size=1, max_size=4), min_size=1, max_size=8, unique=True)


def schedule_of(ids, seed, repeats=1, unit="item", pilot=0):
    spec = Spec.model_validate(
        {
            "items": {"file": "x"},
            "conditions": {"c": {"user": "x"}, "d": {"user": "x"}},
            "factors": {"f": ["x/y", 1, True]},
            "models": {"m": MODEL},
            "schedule": {"seed": seed, "repeats": repeats, "pilot": pilot},
            "scorer": {},
            "stop": {"budget_usd": 0},
            "analysis": {"unit": unit},
        }
    )
    items = sorted((Item(name, Row(group=name[0])) for name in ids), key=lambda item: item_order(spec, item))
    return Schedule(spec, items, len(items))


@settings(max_examples=40)
@given(IDS, st.integers(0, 99), st.integers(1, 3))
def test_each_trial_comes_once_is_found_by_its_id_and_any_prefix_is_balanced(ids, seed, repeats):
    schedule, counts = schedule_of(ids, seed, repeats), Counter()
    assert len({trial.id for trial in schedule}) == len(schedule) == 6 * len(ids) * repeats
    for trial in schedule:
        assert schedule.find(trial.id) == trial
        counts[trial.cell.id] += 1
        assert max(counts.values()) - min(counts[cell.id] for cell in schedule.cells) <= 1


@settings(max_examples=40)
@given(IDS, st.integers(0, 99))
def test_adding_an_item_never_reorders_the_others(ids, seed):
    larger = [trial.id for trial in schedule_of([*ids, "new"], seed) if trial.item.id != "new"]
    assert larger == [trial.id for trial in schedule_of(ids, seed)]


@settings(max_examples=40)
@given(IDS, st.integers(0, 99))
def test_a_cluster_stays_together_and_a_pilot_takes_whole_ones(ids, seed):
    schedule = schedule_of(ids, seed, unit="item.group", pilot=1)
    runs = [(group, {t.pilot for t in trials}) for group, trials in groupby(schedule, lambda t: t.item.id[0])]
    assert len(runs) == len({name[0] for name in ids})
    assert [pilot for _, pilot in runs] == [{True}] + [{False}] * (len(runs) - 1)


@given(st.lists(st.integers(0, 1)))
def test_closed_positions_survive_being_written_as_ranges(flags):
    assert list(from_ranges(len(flags), to_ranges(bytes(flags), 1))) == flags
