"""Every operator, as `bench.operators` calls it."""

import pytest

from bench.operators import MODES, OPERATORS, SIZES, step_of, trial_of

SECONDS = 0.03


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", OPERATORS)
def test_operator(name, size, mode, check_time):
    trial = trial_of(name, size)
    if (step := trial and step_of(trial, mode)) is None:
        pytest.skip("There is no such call.")
    calls = 20 if size == "small" else 1
    check_time(lambda number: [step() for _ in range(calls)], seconds=SECONDS)
