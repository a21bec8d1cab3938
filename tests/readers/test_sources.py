"""Every kind of source gives the same rows, and has the same checks."""

import io
import json
import os
import sys
import threading
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

from mxcy.recommend import Source, read_clicks, read_features, read_interactions, read_sequences
from mxcy.recommend.readers import frames
from tests.processes import output_of
from tests.readers.views import content, listed, refused


def records(columns):
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def as_text(value):
    return "|".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def to_csv(columns, put):
    return put("".join(",".join(map(as_text, row)) + "\n" for row in [columns, *zip(*columns.values())]))


def to_parquet(columns, put):
    pq.write_table(pa.table(columns), path := put("", "[a]'.parquet"))
    return path


def to_categories(columns, put):
    frame = pd.DataFrame(columns, dtype=object)
    plain = [name for name in columns if not any(isinstance(value, list) for value in columns[name])]
    return frame.astype(dict.fromkeys(plain, "category"))


def to_nullable(columns, put):
    has_lists = {name: any(isinstance(value, list) for value in columns[name]) for name in columns}
    return pd.DataFrame({name: values if has_lists[name] else pd.array(values) for name, values in columns.items()})


SOURCES = {
    "csv": to_csv,
    "parquet": to_parquet,
    "json lines": lambda columns, put: put("\n".join(json.dumps(r, default=str) for r in records(columns)), "a.jsonl"),
    "json": lambda columns, put: put("\ufeff" + json.dumps(records(columns), default=str, indent=1), "rows"),
    "pandas": to_nullable,
    "objects": lambda columns, put: pd.DataFrame(columns, dtype=object),
    "categories": to_categories,
    "pandas on arrow": lambda columns, put: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda columns, put: pl.DataFrame(columns),
    "lazy polars": lambda columns, put: pl.LazyFrame(columns),
    "arrow": lambda columns, put: pa.table(columns),
    "arrow stream": lambda columns, put: pa.table(columns).to_reader(),
    "duckdb": lambda columns, put: duckdb.from_arrow(pa.table(columns)),
    "dict": lambda columns, put: columns,
    "records": lambda columns, put: records(columns),
}


@pytest.fixture(params=[*SOURCES, "long polars"])
def source(request, put, monkeypatch):
    """Give a function that makes a source of one kind from a dict of lists."""
    if request.param == "long polars":
        monkeypatch.setattr(frames, "MOST_REQUEST_ROWS", 0)
    return lambda columns: SOURCES[request.param.removeprefix("long ")](columns, put)


def test_interactions(source, caplog):
    columns = {
        "note'); --": ["a", None, "c", "d", "e"],
        "item": ["007", "7", " zoe\u0301", "NA", "7"],
        "user": [2**60 + 1, 2**60, 1, 1, None],
        "rating": [0.1, -2.0, 4.5, None, None],
        "seen": [datetime(2024, 1, day, 6) for day in range(1, 6)],
    }
    times = [each.replace(tzinfo=UTC).timestamp() for each in columns["seen"]]
    expected = zip([str(2**60 + 1), str(2**60), "1"], ["007", "7", "zoé"], [0.1, -2, 4.5], times)
    assert listed(read_interactions(source(columns))) == list(expected)
    assert "left out 1 row without a user and 1 row without an item" in caplog.text


def test_clicks(source, put):
    columns = {
        "site": ["news", "007", None],
        "click": [True, False, True],
        "views": [3.0, 10.5, None],
        "adid": [2**60 + 1, None, 7],
        "tags": [["a", "b"], [], ["c"]],
        "history": [[1, 2], [3], None],
        "day": [datetime(2024, 1, 31), None, datetime(2024, 2, 1, 12)],
    }
    kinds, bits = content(read_clicks(source(columns)))
    assert [kind for _, kind in kinds] == ["categories", "dates", "bags", "categories", "bags", "numbers"]
    assert (kinds, bits) == content(read_clicks(to_csv(columns, put)))


def test_features(source):
    columns = {"genres": [["a", "b"], [], None], "item_id": [1, 2, 3], "new": [True, False, None], "n": [1, None, 2]}
    expected = {"1": ["genres=a", "genres=b", "new=true", "n=1"], "2": ["new=false"], "3": ["n=2"]}
    assert read_features(source(columns)) == expected


@pytest.mark.parametrize(("read", "name"), [(read_interactions, "user"), (read_features, "id"), (read_clicks, "ad_id")])
def test_ids_that_were_rounded_as_floats_are_refused(source, read, name):
    with refused("ids may have been rounded"):
        read(source({name: [1.0, float(2**60 + 1)], "item": ["a", "b"], "label": [0, 1]}))


def test_lists_are_no_items(source):
    with refused("Give each a row of its own"):
        read_interactions(source({"user": [1, 2], "items": [[1, 2], [3, 4, 5]]}))


@pytest.mark.parametrize("kind", ["parquet", "json lines", "polars", "records"])
def test_nested_objects_are_columns(put, kind):
    columns = {"user": [{"id": 7, "o'\"k": {"a": 1}}], "item": [{"id": "x"}]}
    assert listed(read_interactions(SOURCES[kind](columns, put), rating="user.o'\"k.a")) == [("7", "x", 1)]


def test_json_keeps_text_as_it_is_written(put):
    rows = [{"user": str(UUID(int=2**127 + 10)).upper(), "item": "12:30", "date": "01/02/2024"}]
    read = read_interactions(put(json.dumps(rows), "rows.json.gz"))
    assert listed(read) == [(rows[0]["user"], "12:30")] and "day or the month" in read.fault_in_times
    mixed = '{"user": 1, "item": 18446744073709551615}\n{"user": "a", "item": 1}\n'
    assert listed(read_interactions(put(mixed, "rows.jsonl"))) == [("1", str(2**64 - 1)), ("a", "1")]


def test_json_cannot_round_long_ids(put):
    with refused("ids may have been rounded"):
        read_interactions(put('{"user": 9007199254740993, "item": 1}\n{"user": 1.0, "item": 1}\n', "rows.jsonl"))


@pytest.mark.parametrize("kind", ["parquet", "dict"])
def test_rarer_types(put, kind):
    columns = {
        "user": [UUID(int=5)] if kind == "dict" else pa.array([UUID(int=5).bytes], pa.uuid()),
        "item": ["zoé".encode()],
        "rating": np.array([4.1], np.float32),
        "time": [datetime.fromisoformat("2024-01-01T05:30+05:30")],
        "weight": [Decimal("2.50")],
    }
    rows = read_interactions(SOURCES[kind](columns, put), weight=True)
    assert listed(rows) == [(str(UUID(int=5)), "zoé", 4.1, 1704067200, 2.5)]


@pytest.mark.parametrize("dtype", ["str", "string[python]", "category", object])
def test_a_long_frame_is_read_in_blocks(small_blocks, rng, dtype):
    frame = pd.DataFrame({"user": rng.integers(2**64, size=900, dtype=np.uint64), "item": rng.choice(["a", "é"], 900)})
    frame.loc[:400, "user"] = 5
    frame = pd.concat([frame.astype({"item": dtype})] * 2)[3:]
    assert listed(read_interactions(frame)) == list(zip(map(str, frame.user), frame["item"]))


def test_frames_with_an_index_or_without_names():
    frame = pd.DataFrame([[5, 6, 7], [8, 9, 10]])
    assert listed(read_interactions(frame)) == listed(read_interactions(frame.to_numpy()))
    assert listed(read_interactions(frame, user=1, item=2)) == [("6", "7"), ("9", "10")]
    frame.columns = ["user", "item", "rating"]
    assert listed(read_interactions(frame.set_index(["user", "item"]))) == [("5", "6", 7), ("8", "9", 10)]
    assert listed(read_interactions(list(frame.itertuples(index=False)))) == [("5", "6", 7), ("8", "9", 10)]


def test_folders_globs_and_lists_of_files(put, tmp_path):
    texts = {2: "user,item\na,x\n", 9: "", 10: "Item;User;more\ny;b;1\n"}
    paths = [put(text, f"log/day-{day}.csv") for day, text in texts.items()]
    put("", "log/_SUCCESS"), put("junk", "log/.day-2.csv.crc")
    for source in tmp_path / "log", f"{tmp_path}/log/*.csv", paths, tuple(map(Path, paths)):
        assert listed(read_interactions(source)) == [("a", "x"), ("b", "y")]
    with refused("day-11.csv, line 1: column 'item' of"):
        read_interactions([*paths, put("user,what\nc,z\n", "log/day-11.csv")])
    with pytest.raises(FileNotFoundError):
        read_interactions(f"{tmp_path}/*.tsv")


@pytest.mark.parametrize("kind", ["parquet", "json lines"])
def test_the_folders_of_a_partitioned_table_are_a_column(put, tmp_path, kind):
    part = Path(SOURCES[kind]({"item": [5]}, put))
    for user in "007", "7":
        put(part.read_bytes(), f"log/user={user}/{part.name}")
    assert listed(read_interactions(tmp_path / "log")) == [("007", "5"), ("7", "5")]


@pytest.mark.parametrize("name", ["a.bz2", "a.csv.xz", "a.csv.gz"])
def test_compressed_files(put, name):
    path = put("a,b\n", name)
    assert listed(read_interactions(path)) == [("a", "b")]
    Path(path).write_bytes(Path(path).read_bytes()[:-5])
    with refused("the compressed data is damaged"):
        read_interactions(path)


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_a_damaged_file_is_named(put, name):
    with refused(f"{name}: "):
        read_interactions(put("a,b\n", name))


@pytest.mark.parametrize("kind", ["csv", "parquet", "json lines"])
def test_pipes_and_streams(put, tmp_path, monkeypatch, kind):
    data = Path(SOURCES[kind]({"user": ["a"], "item": ["b"]}, put)).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[data]).start()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    twice = Source(io.BytesIO(data))
    for source in pipe, "-", twice, twice, io.StringIO("a,b"):
        assert listed(read_interactions(source)) == [("a", "b")]


def test_matrices(tmp_path):
    matrix = scipy.sparse.coo_array(([1.0, 2.0, 0.0, 5.0], ([3, 3, 0, 1], [2, 2, 0, 4])), shape=(2**40, 9))
    scipy.io.mmwrite(path := tmp_path / "rows.mtx", matrix)
    for rows in map(read_interactions, (matrix, path)):
        assert listed(rows) == [("1", "4", 5), ("3", "2", 3)] and matrix.nnz == 4
        assert rows.to_matrix().toarray().tolist() == [[5, 0], [0, 3]]
    with refused("time does not apply"):
        read_interactions(matrix, time=True)


@pytest.mark.parametrize("field", ["real", "pattern"])
def test_a_symmetric_matrix_is_read_as_scipy_reads_it(tmp_path, small_blocks, rng, field):
    half = scipy.sparse.random_array((30, 30), density=0.1, random_state=rng)
    scipy.io.mmwrite(path := tmp_path / "rows.mtx", half + half.T, "a note", field, symmetry="symmetric")
    assert listed(read_interactions(path)) == listed(read_interactions(scipy.io.mmread(path)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("array real general\n1 1\n1", "line 1: MatrixMarket is read as coordinates"),
        ("coordinate real general\n2 2 2\n1 1 1", "line 2: these are not the sizes"),
        ("coordinate real general\n2 2 1\n1 3 1", "line 3: the entry is outside the matrix"),
        ("coordinate real general\n2 2 1\n1 1", "line 3: the line has 2 numbers"),
        ("coordinate real general\n2 2 1\n1 1 x", "line 3: 'x' is not a number"),
    ],
)
def test_a_bad_matrix_market_file_is_refused(put, text, message):
    with refused(message):
        read_interactions(put(f"%%MatrixMarket matrix {text}"))


def test_lines_of_a_user_and_their_items(put, small_blocks):
    lines = [[f"u{user}", *map(str, range(user % 5))] for user in range(100)]
    rows = read_interactions(put("".join(" ".join(line) + "\n" for line in lines)))
    assert listed(rows) == [(user, item) for user, *items in lines for item in items]


def test_sessions_are_not_taken_for_users_and_their_items(put):
    path = put("1 2\n3 4 5\n1 3 5 7\n", "train.txt")
    with refused("'lists' or 'sessions'"):
        read_interactions(path)
    assert list(read_interactions(path, format="lists").user_ids) == ["1", "3"]
    sessions = read_interactions(path, format="sessions")
    assert listed(sessions)[1:3] == [(f"{path}, line 1", "2"), (f"{path}, line 2", "3")] and len(sessions) == 9


def test_sequences(put):
    rows = {"user": [1, 2, 1, 1], "item": ["b", "c", "a", "x"], "rating": [1, 1, 1, 0], "time": [2, 1, 1, 3]}
    texts = put("a\u2003b\n\n", "texts/1"), put("c", "texts/2")
    for source in (
        [["a", "b"], ["c"]],
        texts,
        io.StringIO("a b\nc"),
        records(rows),
        pl.LazyFrame(rows),
        to_csv(rows, put),
    ):
        read = read_sequences(source)
        assert (read.ids.texts(read.codes), read.lengths.tolist()) == (["a", "b", "c"], [2, 1])
    with pytest.raises(TypeError, match="not the single value"):
        read_sequences(["a b", "c"])


def test_no_reader_needs_a_library_of_frames(put, tmp_path):
    columns = {"user": ["a"], "item": ["b"]}
    program = f"""
        sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow"]))
        for source in {[SOURCES[kind](columns, put) for kind in ("csv", "parquet", "json lines", "records")]!r}:
            print(len(mx.recommend.read_interactions(source)), end="")
    """
    assert output_of(program, tmp_path) == ["1111"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ml-latest-small/ratings.csv", "100,836 ratings from 0.5 to 5, by 610 users of 9,724 items"),
        ("movietweetings/ratings.dat", "100,000 ratings from 0 to 10, by 16,554 users of 10,506 items"),
        ("gowalla/train.txt.gz", "810,128 interactions of 29,858 users with 40,981 items"),
        ("groceries/transactions.parquet", "1,469,307 interactions of 2,469 users with 68,509 items"),
    ],
)
def test_public_files(shared_data, name, expected):
    assert repr(read_interactions(shared_data / name)) == expected
