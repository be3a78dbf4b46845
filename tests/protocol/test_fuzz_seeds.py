from pathlib import Path

import pytest

from fuzz.targets import TARGETS

SEEDS = sorted(Path(__file__).parents[2].glob("fuzz/seeds/*/*"))


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: f"{seed.parent.name}/{seed.name}")
def test_what_fuzzing_starts_from_and_what_it_found(seed):
    TARGETS[seed.parent.name](seed.read_bytes())
