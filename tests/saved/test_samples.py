import json

import numpy as np
import pytest

from mxcy import recommend
from tests.saved.samples import HERE, SAMPLES


@pytest.mark.parametrize("name", SAMPLES)
def test_a_saved_file_gives_the_values_that_it_was_saved_with(name):
    sample, expected = SAMPLES[name], json.loads((HERE / name / "values.json").read_text())
    tolerance = 2e-3 if getattr(sample, "dtype", None) == "float16" else 2e-5
    for found, values in zip(sample.read(HERE / name), expected, strict=True):
        assert np.shape(found) == np.shape(values)
        np.testing.assert_allclose(np.float64(found), np.float64(values), rtol=tolerance, atol=tolerance / 10)


def test_each_folder_is_read_and_each_model_has_one():
    assert {path.parent.name for path in HERE.glob("*/values.json")} == SAMPLES.keys()
    built_in = {name for name, cls in recommend.models().items() if cls.__module__.startswith("mxcy.")}
    assert built_in == {sample.name for sample in SAMPLES.values() if hasattr(sample, "name")}


@pytest.mark.parametrize("direction", [-np.inf, np.inf])
def test_two_stages_score_alike_where_logarithms_are_rounded_otherwise(direction, monkeypatch):
    def nudged(function):
        return lambda *values, **options: np.nextafter(found := function(*values, **options), direction + 0 * found)

    for name in "log", "log1p":
        monkeypatch.setattr(np, name, nudged(getattr(np, name)))
    test_a_saved_file_gives_the_values_that_it_was_saved_with("model-3-two-stage")
