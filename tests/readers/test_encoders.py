"""From the cells of a click log to the ids of their features."""

import pickle

import numpy as np
import pytest

from mxcy.recommend import Source, read_clicks
from mxcy.recommend.data import vocabulary
from mxcy.recommend.data.encoders import Encoder
from mxcy.recommend.data.padding import Padding
from mxcy.recommend.readers.clicks import read_like
from tests.readers.views import joined


def encoded(columns):
    clicks = read_clicks({"label": [1] * len(next(iter(columns.values()))), **columns})
    encoder = Encoder.fitted(clicks).extended(clicks, 1, 10**6)
    return encoder, encoder.encode(joined(clicks))


def groups(values):
    """Return for each value the position of the first that is equal."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts[inverse].tolist()


@pytest.mark.parametrize("in_memory", [1, 10**6])
@pytest.mark.parametrize(("min_count", "most"), [(1, 900), (4, 10**5), (1, 0)])
def test_the_most_frequent_keys_are_found_in_any_order(rng, monkeypatch, in_memory, min_count, most):
    monkeypatch.setattr(vocabulary, "FEWEST_IN_MEMORY", in_memory)
    keys, values = rng.integers(9000, size=30_000).astype(np.uint64), rng.standard_normal(30_000, np.float32)
    kept, overflowed = vocabulary.Vocabulary().extended(zip(np.split(keys, 5), np.split(values, 5)), min_count, most)
    counts, largest = np.bincount(keys.astype(int)), np.zeros(9000, np.float32)
    np.maximum.at(largest, keys, np.abs(values))
    best = np.sort(np.argsort(-counts, kind="stable")[: min(most, (counts >= min_count).sum())])
    assert (kept.keys.tolist(), kept.scales.tolist()) == (best.tolist(), largest[best].tolist())
    assert overflowed == (most < 10**5)


def test_a_number_has_a_rank_and_a_decile(rng):
    numbers = rng.integers(-40, 40, 500) / 4
    _, rows = encoded({"price": numbers})
    percentiles = np.percentile(numbers, np.arange(1, 100), method="lower")
    places = (percentiles < numbers[:, None]).sum(axis=1) + (percentiles <= numbers[:, None]).sum(axis=1)
    np.testing.assert_array_equal(rows.ranks[:, 0], np.float32(2 * places / 99 - 2))
    assert groups(rows.cells[:, 0]) == groups(np.searchsorted(percentiles[9::10], numbers))


def test_a_count_has_its_power_of_two():
    counts = np.array([0, 0, 0, 1, 2, 3, 6, 7, -1, -2, -3, 1000])
    expected = np.sign(counts) * np.floor(np.log2(np.abs(counts) + 1))
    assert groups(encoded({"views": counts})[1].cells[:, 0]) == groups(expected)


def test_a_date_has_its_day_weekday_and_hour(rng):
    times = rng.integers(-2 * 10**6, 2 * 10**6, 300).astype("M8[s]")
    expected = zip(*((each.date(), each.weekday(), each.hour) for each in times.tolist()))
    assert list(map(groups, encoded({"day": times})[1].cells.T)) == list(map(groups, expected))


def test_spellings_of_missing_values_and_of_truths_are_one_feature():
    _, rows = encoded({"a": ["", None, "NULL", "\\N", "True", True, "TRUE", "false", "x"]})
    assert groups(rows.cells[:, 0]) == [0, 0, 0, 0, 4, 4, 4, 7, 8]


def test_an_unknown_feature_is_its_field_also_after_a_round_trip():
    encoder, _ = encoded({"a": ["x", "y"], "n": [1, 2], "z": ["x", "y"]})
    request = joined(read_like(encoder.layout, Source({"a": "x", "n": "many", "z": "new"}), labelled=False))
    for each in encoder, Encoder.stored(encoder.state()), pickle.loads(pickle.dumps(encoder)):
        ((known, *unknown),) = each.encode(request).cells.tolist()
        assert known >= encoder.fields == 4 and unknown == [2, 3]


def test_a_bag_has_the_norm_of_one_category_and_a_long_one_pads_no_other_row():
    bags = [["a", "b"], ["a"], *[["b", "a"]] * 5000, list(map(str, range(1000)))]
    encoder, rows = encoded({"tags": bags})
    pieces = list(Padding(rows, encoder.fields, lambda width: 10**6).pieces())
    assert sum(ids.size for _, ids, _ in pieces) < 3 * sum(map(len, bags))
    for _, _, values in pieces:
        np.testing.assert_allclose((values**2).sum(axis=(1, 2)), 1, rtol=1e-5)
    assert pieces[0][1][1, 0, 0] == pieces[0][1][0, 0, 0] == pieces[0][1][2, 0, 1]
