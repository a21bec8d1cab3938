import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from mxcy import recommend
from mxcy.recommend import Interactions, read_interactions


@pytest.fixture
def put(tmp_path):
    def write(text):
        (tmp_path / "rows.csv").write_text(text)
        return tmp_path / "rows.csv"

    return write


def listed(rows):
    ids = [rows.user_ids[code] for code in rows.user_codes], [rows.item_ids[code] for code in rows.item_codes]
    return list(zip(*ids, *(each.tolist() for each in (rows.ratings, rows.times) if each is not None)))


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


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,01\nb,1\n", {}, []),
        ("item;user\n01;a\n1;b\n", {}, []),
        ("a::01::4::7\nb::1::5::9\n", {}, [(4, 5), (7, 9)]),
        ("a,01,?,7\nb,1,,9\n", {"rating": False}, [(7, 9)]),
        ("a,01,1970-01-02\nb,1,1970-01-01\n", {}, [(86400, 0)]),
        ("a,01,7\nb,1,9\n", {"time": 3}, [(7, 9)]),
        ("Plays\nn,what,who\n4,01,a\n5,1,b\n", {"user": "Who", "item": "what", "rating": "n"}, [(4, 5)]),
        ("n,what,who\n4,01,a\n5,1,b\n", {"user": 3, "item": 2, "rating": 1}, [(4, 5)]),
        ("user,item,score\na,x,01\nb,x,1\n", {"item": "score"}, []),
        ("a#01#4\nb#1#5\n", {"sep": "#"}, [(4, 5)]),
    ],
)
def test_columns_are_found_or_named(put, text, options, expected):
    assert listed(read_interactions(put(text), **options)) == list(zip("ab", ["01", "1"], *expected))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,item\na,b\n", {"rating": True}, "line 1: the header has no rating column"),
        ("user,item\na,b\n", {"time": "when"}, "line 1: there is no column 'when'"),
        ("user,item\na,b\n", {"user": 1, "item": "user"}, "cannot be both the item and the user"),
        ("a,b\n", {"rating": True}, "line 1: the row has 2 cells"),
        ("who,what\n1,2\n", {}, "'who' is neither a known column name nor like the rows"),
        ("user,item,time\na,b,1\na,c,soon\n", {"time": True}, "line 3: the time 'soon' is not a number"),
    ],
)
def test_columns_that_cannot_be_told_are_refused(put, text, options, message):
    with pytest.raises(recommend.InputError, match=re.escape(message)):
        read_interactions(put(text), **options)


def test_bad_times_matter_only_to_what_needs_them(put):
    rows = read_interactions(put("user,item,date\na,b,01/02/2024\na,c,02/01/2024\n"))
    assert len(rows.split(0.5)[0]) == 1
    for by in ("time", "last"):
        with pytest.raises(recommend.InputError, match="line 2: '01/02/2024' may have the day or the month first"):
            rows.split(by=by)


def test_a_data_frame_and_a_matrix():
    frame = pd.DataFrame({"item": ["007", "7"], "user": [2**60 + 1, 1], "date": pd.to_datetime([5, 6], unit="s")})
    assert listed(read_interactions(frame)) == [(str(2**60 + 1), "007", 5), ("1", "7", 6)]
    matrix = sp.coo_array(([1.0, 2.0, 0.0, 5.0], ([3, 3, 0, 1], [2, 2, 0, 4])), shape=(9, 9))
    rows = read_interactions(matrix)
    assert listed(rows) == [("1", "4", 5), ("3", "2", 3)] and matrix.nnz == 4
    assert rows.to_matrix().toarray().tolist() == [[5, 0], [0, 3]]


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


@pytest.mark.parametrize("options", [{"test": 1}, {"test": 1e-9}, {"test": 0.2, "by": "last"}, {"by": "item"}])
def test_an_impossible_split_is_refused(rows, options):
    with pytest.raises(recommend.InputError):
        rows.split(**options)


def test_features_are_categories_and_deciles(put):
    text = "Films\nid;Genres;year;Stars\n" + "".join(f"0{n};a|b{n};{1900 + n};{n % 2},0\n" for n in range(20))
    features = recommend.read_features(put(text))
    assert features["019"] == ["genres=a", "genres=b19", "year=decile 10", "stars=1"]
    assert recommend.read_features(put(text), columns=["year"])["00"] == ["year=decile 1"]
    assert recommend.read_features(put("genre,Movie ID\nwar,007\n")) == {"007": ["genre=war"]}
    with pytest.raises(recommend.InputError, match="needs a header"):
        recommend.read_features(put("1,a\n2,b\n"))
