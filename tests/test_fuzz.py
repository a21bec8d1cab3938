import contextlib
import random

import pytest

from fuzz.mutation import changed
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_its_seeds_and_takes_or_refuses_their_halves(name, tmp_path):
    target = TARGETS[name]
    seeds = target.seeds()
    assert seeds
    for seed in seeds:
        target.run(seed, tmp_path)
        with contextlib.suppress(*target.refusals):
            target.run(seed[: len(seed) // 2], tmp_path)


def test_a_change_to_a_manifest_spares_the_binary_part():
    results = {changed(b'{"a": [1, "b"]}\0\0rest', random.Random(seed)) for seed in range(20)}
    assert len(results) > 10 and all(result.endswith(b"}\0\0rest") for result in results)
    assert changed(b"1 2:3", random.Random(0)) is None
