"""The rule by which `pytest --benchmark` passes or fails. Nothing here is timed."""

import json

import pytest

from bench.baseline import Baseline, Figure, limit


@pytest.fixture
def file(tmp_path):
    file = tmp_path / "baseline.json"
    Baseline(file, 1).renew({"steady": Figure(2, 0.02), "noisy": Figure(2, 0.2), "memory": Figure(100)})
    return file


def test_drift_of_the_machine_and_a_few_hiccups_cancel():
    reference = [1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3]
    seconds = [5 * each for each in reference]
    seconds[4] *= 10
    assert Figure.of_rounds(seconds, reference) == (5, 0)
    assert Figure.of_rounds([1, 2, 3, 4, 5, 6, 7], [1] * 7) == (4, 1)


@pytest.mark.parametrize(
    ("name", "measured", "passes"),
    [
        ("steady", Figure(1, 0.02), True),
        ("steady", Figure(2.2, 0.02), True),
        ("steady", Figure(2.5, 0.02), False),
        ("steady", Figure(2.5, 0.2), True),
        ("noisy", Figure(2.5, 0.02), True),
        ("noisy", Figure(3.1, 9), False),
        ("memory", Figure(104), True),
        ("memory", Figure(110), False),
    ],
)
def test_only_what_is_worse_beyond_the_noise_fails(file, name, measured, passes):
    complaint = Baseline(file, 1).complaint(name, measured)
    assert complaint is None if passes else f"{name} has regressed" in complaint


def test_a_figure_with_nothing_to_compare_with_does_not_pass(file, tmp_path):
    for baseline, name in (
        (Baseline(file, 1), "new"),
        (Baseline(file, 0.1), "steady"),
        (Baseline(tmp_path / "x", 1), "a"),
    ):
        assert "--benchmark-renew" in baseline.complaint(name, Figure(1, 0))


def test_renewing_some_figures_keeps_the_others(file):
    Baseline(file, 1).renew({"steady": Figure(3, 0)})
    assert Baseline(file, 1).figures == {"steady": (3, 0), "noisy": (2, 0.2), "memory": (100, None)}


def test_another_processors_figures_get_more_room_and_are_not_mixed_with_ours(file):
    file.write_text(json.dumps(json.loads(file.read_text()) | {"processor": "another"}))
    baseline, slower = Baseline(file, 1), Figure(3, 0.02)
    assert limit(baseline.figures["steady"], slower) < 3 and baseline.complaint("steady", slower) is None
    assert baseline.complaint("steady", Figure(4, 0.02)) and baseline.complaint("memory", Figure(110))
    baseline.renew({"steady": slower})
    assert list(Baseline(file, 1).figures) == ["steady"]
