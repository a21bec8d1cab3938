"""Click logs as people save them give the rows of a clean one, or a message with the line and the cause."""

import re

import duckdb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from mxcy.recommend import InputError, Linear, _table, read_clicks

CLICKS = "click,site,views,day\n1,news,3,2024-01-31\n0,007,10.5,2024-02-01\n1,7,,2024-02-01\n"


def content(clicks):
    (rows,) = clicks.blocks()
    kinds = [(field.name, field.kind) for field in clicks.layout.fields]
    return kinds, rows.labels.tolist(), rows.features[0].view(np.uint64).tolist()


def numbers(clicks):
    return [int(number) for rows in clicks.blocks() for number in rows.features[0][:, clicks.columns.index("n")]]


@pytest.fixture
def numbered(put, monkeypatch):
    """Read rows whose column n has their numbers, in many blocks."""
    monkeypatch.setattr(_table, "BLOCK_LETTERS", 300)
    path = put("y,n,user,time\n" + "".join(f"{n % 2},{n},u{n % 50},{(n * 7) % 250}\n" for n in range(500)))
    return lambda **options: read_clicks(path, **options)


def test_cells_are_kept_as_numbers_dates_and_distinct_texts(put):
    clicks = read_clicks(put(CLICKS))
    kinds, labels, bits = content(clicks)
    cells = np.array(bits, np.uint64).view(np.float64)
    assert (kinds, labels) == ([("day", "dates"), ("site", "categories"), ("views", "numbers")], [1, 0, 1])
    np.testing.assert_array_equal(cells[:, 0], np.array(["2024-01-31", *["2024-02-01"] * 2], "M8[s]").astype(int))
    np.testing.assert_array_equal(cells[:, 2], [3, 10.5, np.nan])
    assert len({row[1] for row in bits}) == 3


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "Report;;\n\nCLICK;Site ;Views;Day;\r\n+1;news;3,0;31.01.2024;\r\n-1;007;10,5;1.2.24;\r\n1;7;;1.2.24;\r\n",
            {},
        ),
        ("day|views|site|click\n1/31/24|3|news|Yes\n2/1/24|10.5|007|no\n2/1/24||7.0|TRUE\n", {}),
        (
            'id site click views day\na news 1 3 31/1/2024\nb 007 0 10.5 1/2/2024\nc 7 1 "" 1/2/2024',
            {"label": 3, "ignore": "ID", "sep": " "},
        ),
    ],
)
def test_spellings_of_the_same_clicks(put, text, options):
    assert content(read_clicks(put(text, "rows.gz"), **options)) == content(read_clicks(put(CLICKS)))


def test_frames_and_parquet_files_give_the_rows_of_the_text(put, tmp_path):
    frame = pd.read_csv(put(CLICKS), dtype={"site": str, "click": bool}, parse_dates=["day"])
    duckdb.from_df(frame).write_parquet(parquet := str(tmp_path / "rows.parquet"))
    assert content(read_clicks(frame)) == content(read_clicks(parquet)) == content(read_clicks(put(CLICKS)))


def test_a_matrix_gives_the_rows_of_a_libsvm_file(put):
    matrix = scipy.sparse.coo_array(([1, 2, 0.5, 4], ([0, 0, 0, 2], [7, 0, 7, 1])), shape=(3, 9))
    (ours,), (theirs,) = read_clicks(matrix, [1, -1, 1]).blocks(), read_clicks(put("1 0:2 7:1.5\n0\n1 1:4")).blocks()
    for rows in ours, theirs:
        entries = rows.features[0]
        parts = rows.labels, entries.indptr, entries.indices, entries.data
        assert [part.tolist() for part in parts] == [[1, 0, 1], [0, 2, 2, 3], [0, 7, 1], [2, 1.5, 4]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("y,a\n1,x\n\n2,x\n", {}, "line 4: the label is 2, and labels must be 0 and 1, or -1 and 1"),
        ("# note\n1 0:1\n-1 0:1\n-1 1:1\n0 1:1\n", {}, "line 5: the label is 0"),
        ("1 0:0:1\n0 1:2:1\n0 1:2\n", {}, "line 3: '1:2' is not of the form field:index:value"),
        ("n/a,5,x\n1,6,y\n", {}, "line 1: the label 'n/a' is not a number"),
        ("y,a,A\n1,x,z\n", {}, "line 1: two columns are named 'a'"),
        (",a,y\n0,x,1\n", {"label": "y"}, "line 1: column 1 has no name"),
        ("y;a\n1;2\n0;1.382\n", {}, "line 3: '1.382' may have a decimal mark or a thousands separator"),
        ("y,t\n1,1/1/2024\n0,1/2/2024\n", {"time": "t"}, "line 3: '1/2/2024' may have the day or the month first"),
        ("y,t\n1,5\n0,\n", {"time": "t"}, "line 3: the time '' is not like"),
        (CLICKS, {"label": "sold"}, "line 1: there is no column 'sold'"),
        (CLICKS, {"ignore": ["click"]}, "column 'click' is the label"),
        (CLICKS, {"ignore": ["site", "views", "day"]}, "there is no column of features"),
        ("1 0:1\n", {"label": "1"}, "no columns to name"),
    ],
)
def test_bad_clicks_are_refused(put, text, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_clicks(put(text), **options)


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        ([1, np.nan], [0, 1], "row 2: a value is not"),
        ([1, 1], [0, 3], "row 2: the label is 3"),
        ([1, 1], [0], "2 rows"),
    ],
)
def test_a_bad_matrix_is_refused(values, labels, message):
    with pytest.raises(InputError, match=message):
        read_clicks(scipy.sparse.diags_array(values, dtype=float), labels)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*range(30), "(12)"], "line 31: '(12)' in column 2 is not a plain number, and counts as a category"),
        ([1, 2, "1 382"], "line 3: '1 382' in column 2 is not a plain number, so the whole column counts"),
        (["1/1/2024", "1/2/2024"], "line 2: '1/2/2024' may have the day or the month first"),
        (["a", '"b\n1,c"'], "line 2: the row goes on over several lines"),
    ],
)
def test_doubtful_cells_are_pointed_out(put, caplog, cells, message):
    read_clicks(put("".join(f"1,{cell}\n" for cell in cells)))
    assert message in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "views,day,site\n3,31/1/24,news\n10.5,1/2/24,007\nNA,1/2/24,7\n",
        "news,3,2024-01-31\n007,10.5,2024-02-01\n7,,2024-02-01\n",
        CLICKS.partition("\n")[2].replace("1,news", "?,news"),
    ],
)
def test_rows_to_predict_need_no_label(put, text):
    model = Linear(epochs=1).fit(clean := put(CLICKS, "clean.csv"))
    np.testing.assert_array_equal(model.predict(put(text)), model.predict(read_clicks(clean)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("click,site,day\n1,news,\n", "line 1: the column 'views' of the training file is missing"),
        ("1,news,3,4,5\n", "line 1: the row has 5 cells, and the training file had 4"),
        ("news,3,4,5\n", "line 1: the label 'news' is not a number"),
        ("page,visits,when\nnews,3,\n", "line 1: 'visits' is neither a column of the training file nor the number"),
        ("1 0:1\n", "is a LibSVM file, and the model was trained on a table"),
    ],
)
def test_rows_unlike_the_training_rows_are_refused(put, text, message):
    model = Linear(epochs=1).fit(put(CLICKS, "clean.csv"))
    with pytest.raises(InputError, match=re.escape(message)):
        model.predict(put(text))


def test_parts_take_every_nth_row(numbered):
    for index in range(3):
        assert numbers(numbered(part=(index, 3))) == numbers(numbered().part(index, 3)) == list(range(index, 500, 3))


@pytest.mark.parametrize(("batch", "buffer"), [(16, 100), (1, 1), (64, 10**6), (1000, 10)])
def test_an_epoch_has_each_row_once(numbered, rng, batch, buffer):
    batches = list(numbered().shuffled(batch, buffer, rng))
    order = [int(number) for rows in batches for number in rows.features[0][:, 0]]
    assert sorted(order) == list(range(500)) != order
    assert np.concatenate([rows.labels for rows in batches]).tolist() == [number % 2 for number in order]
    assert all(batch / 2 <= len(rows.labels) <= batch for rows in batches)


@pytest.mark.parametrize(
    ("by", "options", "is_right"),
    [
        ("random", {}, lambda test: len(test) == 100 and 150 < np.mean(test) < 350),
        ("time", {}, lambda test: test == list(range(400, 500))),
        ("time", {"time": "time"}, lambda test: test == [n for n in range(500) if n * 7 % 250 >= 200]),
        ("user", {"user": "user"}, lambda test: np.bincount(np.array(test) % 50).tolist() == [2] * 50),
        ("last", {"user": "user"}, lambda test: test == list(range(450, 500))),
    ],
)
def test_splits(numbered, by, options, is_right):
    train, test = map(numbers, numbered(**options).split(by=by))
    assert is_right(test)
    assert sorted(train + test) == list(range(500))
