"""The rule by which `pytest --benchmark` passes or fails. Nothing here is timed."""

import pytest

from bench.baseline import MOST_TIME, Figure, add_figures, read_figures, slowdown


def test_drift_of_the_machine_and_a_few_hiccups_cancel():
    reference = [1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3]
    seconds = [5 * each for each in reference]
    seconds[4] *= 10
    assert Figure.of_rounds(seconds, reference) == (5, 0)
    assert Figure.of_rounds([1, 2, 3, 4, 5, 6, 7], [1] * 7) == (4, 1)


def measuring(*values):
    return (Figure(value, 0.5) for value in values).__next__


@pytest.mark.parametrize(
    ("ours", "theirs", "regressed"),
    [
        ([1] * 3, [1] * 3, False),
        ([1.1] * 11, [1] * 11, False),
        ([3, 1, 1, 1, 1], [1] * 5, False),
        ([1.3] * 4, [1] * 4, True),
        ([1.3, 1, 1, 1.3, 1.3, 1.3, 1.3, 1.3], [1] * 8, True),
        ([1.3] * 6, [2, 1, 1, 1, 1, 1], True),
        ([1.6, 0.7, 1], [1.5, 0.7, 1], False),
        ([1.3, 1] * 5 + [1.3], [1] * 11, True),
    ],
    ids=["same", "within noise", "a hiccup", "30% slower", "lucky runs", "their hiccup", "drift", "undecided for long"],
)
def test_only_what_stays_slower_than_the_baseline_fails(ours, theirs, regressed):
    measure = measuring(*ours)
    assert (slowdown(measure(), measure, measuring(*theirs)) > MOST_TIME) == regressed


def test_new_figures_join_the_old(tmp_path):
    add_figures(file := tmp_path / "figures.json", {"time": Figure(2, 0.1), "memory": Figure(100)})
    add_figures(file, {"time": Figure(3, 0)})
    assert read_figures(file) == {"time": (3, 0), "memory": (100, None)}
