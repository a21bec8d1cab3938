"""Rows that are given as arrays, their ids, and their splits."""

from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from mxcy import recommend
from mxcy.recommend import Interactions
from tests.readers.views import listed


def test_a_number_and_its_text_are_one_id():
    rows = Interactions([42, "42", "042", 42.0, np.int8(42), 2**70], np.array([9, 2**63 + 1, 9, 7, 7, 7], np.uint64))
    assert (list(rows.user_ids), rows.user_codes.tolist()) == (["42", "042", str(2**70)], [0, 0, 1, 0, 0, 2])
    assert (list(rows.item_ids), rows.item_codes.tolist()) == (["9", str(2**63 + 1), "7"], [0, 1, 0, 2, 2, 2])


@pytest.mark.parametrize(
    "arguments",
    [
        ([1.5], [1]),
        ([None], [1]),
        ([""], [1]),
        ([True], [1]),
        (np.array([np.nan]), [1]),
        (np.array([2**24 + 1], np.float32), [1]),
        (np.ones((1, 1), int), [1]),
        ([1, 2], [1]),
        ([1], [1], [np.nan]),
        ([1], [1], [1, 2]),
        ([1], [1], None, np.array(["NaT"], "M8[s]")),
    ],
)
def test_arrays_that_are_not_exact_rows_are_refused(arguments):
    with pytest.raises(recommend.InputError):
        Interactions(*arguments)


@pytest.mark.parametrize("spelling", [str, lambda id: str(id).upper(), lambda id: id.hex, lambda id: id])
def test_a_uuid_finds_its_id_in_any_spelling(spelling):
    ids = [UUID(int=2**127 + 10), UUID(int=2**127 + 11)]
    assert Interactions(map(spelling, ids), [1, 2]).user_ids.codes(ids[::-1]).tolist() == [1, 0]


@pytest.fixture
def rows(rng):
    users = np.append(rng.integers(30, size=599), 99)
    return Interactions(users, np.arange(600), rng.random(600), rng.integers(200, size=600))


@pytest.mark.parametrize("by", ["random", "user", "time", "last"])
def test_a_split_keeps_each_row_once_and_in_order(rows, by):
    train, test = map(listed, rows.split(by=by))
    assert [row for row in listed(rows) if row not in test] == train
    assert [row for row in listed(rows) if row not in train] == test
    assert test == listed(rows.split(by=by)[1])
    assert len(test) == pytest.approx(30 if by == "last" else 120, abs=8)


def test_what_each_split_promises(rows):
    assert listed(rows.split(seed=1)[1]) != listed(rows.split()[1])
    train, test = rows.split(by="time")
    assert train.times.max() < test.times.min()
    frame = pd.DataFrame(listed(rows), columns=["user", "item", "rating", "time"])
    latest = frame[frame.user != "99"].sort_values("time", kind="stable").groupby("user").tail(2)
    assert set(rows.split(2, by="last")[1].item_ids) == set(latest["item"])
    train, test = rows.split(0.9, by="user")
    assert set(train.user_ids) == set(rows.user_ids) and "99" not in test.user_ids
    shares = np.bincount(test.user_codes) - 0.9 * frame.user.value_counts()[list(test.user_ids)]
    assert shares.abs().max() < 1


@pytest.mark.parametrize("options", [{"test": 1}, {"test": 0.2, "by": "last"}, {"by": "item"}])
def test_an_impossible_split_is_refused(rows, options):
    with pytest.raises(recommend.InputError):
        rows.split(**options)


@pytest.mark.parametrize("by", ["random", "user", "time", "last", "folds"])
def test_copies_of_a_row_stay_on_one_side(rows, rng, by):
    doubled = rows[rng.permutation(2 * len(rows)) % len(rows)]
    for train, test in doubled.random_folds(3) if by == "folds" else [doubled.split(by=by)]:
        assert not set(listed(train)) & set(listed(test))


def test_a_split_by_time_keeps_a_large_last_day_whole():
    rows = Interactions(range(400), range(400), times=np.arange(400) // 100)
    assert list(map(len, rows.split(by="time"))) == [300, 100]
