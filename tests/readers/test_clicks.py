"""Click logs as people save them give the rows of a clean one, or a message with the line and the cause."""

import numpy as np
import pytest
import scipy.sparse

from mxcy.recommend import Source, read_clicks
from mxcy.recommend.data._keys import text_tokens
from mxcy.recommend.readers.clicks import read_like
from tests.readers.views import column, content, joined, refused

CLICKS = "click,site,views,day\n1,news,3,2024-01-31\n0,007,10.5,2024-02-01\n1,7,,2024-02-01\n"


def numbers(clicks):
    return list(map(int, column(clicks, "n")))


@pytest.fixture
def numbered(put, small_blocks):
    """Read rows whose column n has their numbers, in many blocks."""
    path = put("y,n,who,at\n" + "".join(f"{n % 2},{n},u{n % 50},{(n * 7) % 250}\n" for n in range(500)))
    return lambda **options: read_clicks(path, **options)


def test_cells_are_kept_as_numbers_dates_and_distinct_texts(put):
    clicks = read_clicks(put(CLICKS))
    assert content(clicks)[0] == [("day", "dates"), ("site", "categories"), ("views", "numbers")]
    assert column(clicks, "day") == np.array(["2024-01-31", *["2024-02-01"] * 2], "M8[s]").astype(int).tolist()
    np.testing.assert_array_equal(column(clicks, "views"), [3, 10.5, np.nan])
    assert len(set(joined(clicks).cells.view(np.uint64)[:, 1])) == 3 and clicks.labels().tolist() == [1, 0, 1]


@pytest.mark.parametrize("longest", [3, 8, 16, 40])
def test_a_text_has_one_token_whatever_stands_beside_it(put, rng, longest):
    words = ["".join(rng.choice(list("abé"), rng.integers(longest))) for _ in range(300)]
    clicks = read_clicks(put("".join(f"1,{word}\n" for word in words)))
    np.testing.assert_array_equal(joined(clicks).cells.view(np.uint64)[:, 0], text_tokens(words))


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


@pytest.mark.parametrize(
    ("header", "label"),
    [("is_mobile,clicked,y", "clicked"), ("click,purchased,n", "click"), ("a,b,target", "a"), ("a,label,b", "label")],
)
def test_a_column_that_is_named_like_a_label_goes_before_the_first(put, header, label):
    assert read_clicks(put(f"{header}\n0,1,7\n1,0,8\n")).layout.label.name == label


def test_a_matrix_gives_the_rows_of_a_libsvm_file(put):
    matrix = scipy.sparse.coo_array(([1, 2, 0.5, 4], ([0, 0, 0, 2], [7, 0, 7, 1])), shape=(3, 9))
    for rows in map(joined, (read_clicks(matrix, [1, -1, 1]), read_clicks(put("1 0:2 7:1.5\n0\n1 1:4")))):
        parts = [part.tolist() for part in (rows.labels, *rows.entries)]
        assert parts == [[1, 0, 1], [0, 2, 2, 3], [0, 7, 1], [2, 1.5, 4]]


def test_lines_of_vowpal_wabbit(put):
    clicks = read_clicks(put("1 2 'a |user:3 age:0.5 ann |ad ann\n-1 7|ad ann |user ann\n1 | x\n"))
    rows = joined(clicks)
    assert (rows.labels.tolist(), rows.weights.tolist()) == ([1, 0, 1], [2, 1, 1])
    assert clicks.layout.namespaces == ["", "ad", "user"] and (rows.entries.keys >> 36).tolist() == [1, 2, 2, 1, 2, 0]
    assert rows.entries.values.tolist() == [1, 1.5, 3, 1, 1, 1] and len(set(rows.entries.keys)) == 4
    unlabelled = joined(read_like(clicks.layout, Source(put("|ad ann\n")), labelled=False))
    assert unlabelled.entries.keys.tolist() == [rows.entries.keys[0]]


def test_rows_have_weights(put):
    clicks = read_clicks(put("label,n,a\n1,3,x\n0,1,y\n"), weight="n")
    assert (clicks.columns, clicks.mean_label()) == (["a"], 0.75)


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
        ("y,t\n1,5\n0,\n", {"time": "t"}, "line 3: the time is empty"),
        (CLICKS, {"label": "sold"}, "line 1: there is no column 'sold'"),
        (CLICKS, {"ignore": ["click"]}, "column 'click' is the label"),
        (CLICKS, {"ignore": ["site", "views", "day"]}, "there is no column of features"),
        ("1 0:1\n", {"label": "1"}, "no columns to name"),
        ("a,label,click\nx,0,1\n", {}, "both column 'label' and column 'click' may be the label"),
        ("converted,clicked,a\n0,1,x\n", {}, "both column 'converted' and column 'clicked' may be the label"),
        ('1,a\n1,"b\n1,c"\n', {}, "line 2: a quote joins lines"),
        ("1 |a x:1\n1 |a x:one\n", {}, "line 2: the value in 'x:one' is not a finite number"),
        ("1 |a x\n|a x\n", {}, "line 2: the label is missing"),
        ("1 |a x\n1 x\n", {"format": "vw"}, "line 2: a line of Vowpal Wabbit needs a |"),
    ],
)
def test_bad_clicks_are_refused(put, text, options, message):
    with refused(message):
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
    with refused(message):
        read_clicks(scipy.sparse.diags_array(values, dtype=float), labels)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*range(30), "(12)"], "line 31: '(12)' in column 2 is not a plain number, and counts as a category"),
        ([1, 2, "1 382"], "line 3: '1 382' in column 2 is not a plain number, so the whole column counts"),
        ([1, 2, 3, "#DIV/0!"], "line 4: '#DIV/0!' in column 2 is not a plain number, so the whole column counts"),
        (["1/1/2024", "1/2/2024"], "line 2: '1/2/2024' may have the day or the month first"),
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
    clean = read_clicks(put(CLICKS, "clean.csv"))
    np.testing.assert_array_equal(joined(read_like(clean.layout, Source(put(text)), False)).cells, joined(clean).cells)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("click,site,day\n1,news,\n", "line 1: the column 'views' of the training file is missing"),
        ("1,news,3,4,5\n", "line 1: the row has 5 cells, and the training file had 4"),
        ("news,3,4,5\n", "line 1: the label 'news' is not a number"),
        ("page,visits,when\n", "line 1: 'visits' is neither a column of the training file nor the number"),
        ("1 0:1\n", "is a LibSVM file, and the model was trained on a table"),
    ],
)
def test_rows_unlike_the_training_rows_are_refused(put, text, message):
    with refused(message):
        read_like(read_clicks(put(CLICKS, "clean.csv")).layout, Source(put(text)), labelled=False)


def test_a_row_to_predict_is_no_header(put):
    clicks = read_clicks(put("1,news,web\n0,video,app\n", "clean.csv"))
    assert len(read_like(clicks.layout, Source(put("video,app\n")), labelled=False)) == 1


def test_parts_take_every_nth_row(numbered):
    for index in range(3):
        assert numbers(numbered(part=(index, 3))) == numbers(numbered().part(index, 3)) == list(range(index, 500, 3))


@pytest.mark.parametrize(("batch", "buffer"), [(16, 100), (1, 1), (64, 10**6), (1000, 10)])
def test_an_epoch_has_each_row_once(numbered, rng, batch, buffer):
    batches = list(numbered().shuffled(batch, buffer, rng))
    order = [int(number) for rows in batches for number in rows.cells[:, 1]]
    assert sorted(order) == list(range(500)) != order
    assert np.concatenate([rows.labels for rows in batches]).tolist() == [number % 2 for number in order]
    assert all(batch / 2 <= len(rows.labels) <= batch for rows in batches)


@pytest.mark.parametrize(
    ("by", "options", "is_right"),
    [
        ("random", {}, lambda test: abs(len(test) - 100) < 2 and 150 < np.mean(test) < 350),
        ("time", {}, lambda test: test == list(range(400, 500))),
        ("time", {"time": "at"}, lambda test: test == [n for n in range(500) if n * 7 % 250 >= 200]),
        ("user", {"user": "who"}, lambda test: np.bincount(np.array(test) % 50).tolist() == [2] * 50),
        ("last", {"user": "who"}, lambda test: test == list(range(450, 500))),
    ],
)
def test_splits(numbered, by, options, is_right):
    train, test = map(numbers, numbered(**options).split(by=by))
    assert is_right(test)
    assert sorted(train + test) == list(range(500))


@pytest.mark.parametrize("name", ["timestamp", "logged"])
def test_a_split_by_time_goes_by_the_column_of_times(put, rng, name):
    path = put(f"click,n,{name}\n" + "".join(f"{n % 2},{n},{1_700_000_000 + n}\n" for n in rng.permutation(100)))
    for clicks in read_clicks(path, ignore=name), read_like(read_clicks(path).layout, Source(path), True):
        assert sorted(numbers(clicks.split(by="time")[1])) == list(range(80, 100))


@pytest.mark.parametrize("by", ["random", "user", "last"])
def test_copies_of_a_row_stay_on_one_side(put, small_blocks, rng, by):
    path = put("click,n,user\n" + "".join(f"{n % 2},{n},u{n % 50}\n" for n in rng.permutation(1000) % 500))
    train, test = map(numbers, read_clicks(path).split(by=by))
    assert not set(train) & set(test)


@pytest.mark.parametrize("ads", [3, 400])
def test_equal_rows_that_are_separate_events_are_on_both_sides(put, rng, ads):
    rows = (f"{rng.integers(2)},{n},c{n % 100},d{n % 200}\n" for n in rng.integers(ads, size=2000))
    train, test = map(numbers, read_clicks(put("click,n,campaign,design\n" + "".join(rows))).split())
    assert len(set(train) & set(test)) > 0.9 * len(set(test))
