"""Tables as people save them give the rows of a clean one, or an error with the line and the cause."""

import gzip
import re

import numpy as np
import pytest

from mxcy.recommend._clicks import read_clicks, read_training_clicks
from mxcy.recommend._features import feature_key
from mxcy.recommend._ratings import read_ratings
from mxcy.recommend._text import InputError

RATINGS = [("zoé", "007", 4.5), ("bo", "7", 3), ("zoé", "7", 1)]
CLICKS = "click,site,views\n1,news,3\n0,shop,10.5\n1,news,\n"


@pytest.fixture
def put(tmp_path):
    def write(text, name="rows.csv"):
        content = text.encode() if isinstance(text, str) else text
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return str(tmp_path / name)

    return write


def triples(path, **options):
    users, items, values = read_ratings(path, **options)
    return [
        (users.words[user], items.words[item], value) for user, item, value in zip(users.codes, items.codes, values)
    ]


def features(clicks):
    return [dict(row) for row in np.split(np.array([clicks.keys, clicks.values], object).T, clicks.indptr[1:-1])]


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rating\nzoé,007,4.5\nbo,7,3\nzoé,7,1\n",
        "zoé::007::4.5::100\nbo::7::3::101\nzoé::7::1::102",
        "zoé\t007\t45e-1\rbo\t7\t3\rzoe\u0301\t7\t1\r",
        "zoé  007 4.5\nbo 7 3\nzoé 7 1\n",
        "zoé;007;4,5\nbo;7;3,0\nzoé;7;1,0\n",
        "\ufeffRating;Movie ID ;USER_ID;\r\n4,5;007;zoé;\n\r\n  \r\n3;7;bo;\r\n1;7;zoé;\r\n;;;\r\n",
        'Ratings of May,,\nexported,today\n\nuserId,movieId,rating\n"zoé", "007", 4.5\nbo , 7 ,3\nzoé,7,"1"\n',
        'user,note,item,rating\nzoé,"a, ""b""\nc",007,4.5\nbo,5" tall,7,3\nzoé,,7,1\n',
    ],
)
def test_spellings_of_the_same_ratings(put, text):
    assert triples(put(text)) == RATINGS


def test_names_of_files_and_columns_stay_text(put):
    put("user,item,rating\nx,y,1\n", "a.csv.gz")
    name = "'); DROP TABLE cells; --"
    path = put(f"user,item,{name}\nzoé,007,4.5\nbo,7,3\nzoé,7,1\n", "[a]*'.csv.gz")
    assert triples(path, label=name) == RATINGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,rating\n\na,b,1\na,c,n/a\n", "line 4: the rating 'n/a' is not a number"),
        ('note,user,item,rating\n"a\nb",a,b,1\n,a,c,1e999\n', "line 4: the rating '1e999' is not a number"),
        ("a,b,\na,c,1\n", "line 1: the rating is empty"),
        ("user,item,rating\na,b,1\nTotal,,1\n", "line 3: the item is empty"),
        ("user,item,rating\na,b,1\na,b\n", "line 3: the row has 2 cells, and line 1 has 3"),
        ("user,item,rating\na,b,1\na,b,4,5\n", "line 3: the row has 4 cells, and line 1 has 3"),
        ('user,item,rating\na,b,1\na,"b,1\na,c,2\n', "line 3: a quote is not closed"),
        ('user,rating,item\na,1,b\na,1,"b\na,2,c\n', "line 3: a quote is not closed"),
        ("user,item,rating\na,b,1\nuser,item,rating\n", "line 3: the header appears again"),
        ("user;item;rating\na;b;2\na;c;1.234\n", "line 3: '1.234' may have a decimal mark or a thousands separator"),
        ('user,item,rating\na,"b,1\na,c",2\n', "line 2: the item goes on over several lines"),
        ('user,rating,item\na,1,b\na,1,"b', "line 3: a quote is not closed"),
        ("user,item,time\na,b,1\n", "line 1: the header has no rating column"),
        ("user,movie,book,rating\na,b,c,1\n", "line 1: both column 'movie' and column 'book' may be the item"),
        ("who,what,mark\na,b,1\n", "line 1: 'mark' is neither a known column name nor like the rows"),
        ("1,2,3,4,5\n", "line 1: the row has 5 cells"),
        ("user,item,rating\n", "line 1: there are no data rows"),
        (b"user,item,rating\nzo\xe9,b,1\n", "line 2: this is not UTF-8"),
        ("user,item,rating\na,b,1\n".encode("utf-16"), "line 1: this is not UTF-8"),
    ],
)
def test_bad_ratings_are_refused_with_the_line(put, text, message):
    path = put(text)
    with pytest.raises(InputError, match=re.escape(f"{path}, {message}")):
        read_ratings(path)


def test_the_hash_is_the_documented_one():
    # From: printf 'site\0=news' | b2sum --length 64
    assert feature_key("site", "=news") == int.from_bytes(bytes.fromhex("020d323515868bcc"), "little") >> 1


def test_cells_become_the_documented_tokens(put):
    clicks, schema = read_training_clicks(put(CLICKS), None, [])
    assert [field.deciles for field in schema.fields] == [None, [3] * 9]
    rows = [
        {("site", "=news"): 1, ("views", "<0"): 1},
        {("site", "=shop"): 1, ("views", "<9"): 1, ("views", "rank"): 1},
        {("site", "=news"): 1, ("views", "="): 1},
    ]
    assert features(clicks) == [{feature_key(*name): value for name, value in row.items()} for row in rows]
    assert clicks.labels.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("text", "label", "ignore"),
    [
        ("Report;;\n\nCLICK;Site ;Views;\r\n+1;news;3,0;\r\n-1;shop;10,5;\r\n1;news;NA;\r\n", None, []),
        ("id\tviews\tsite\tclick\na\t3\tnews\t1\nb\t10.5\tshop\t0\nc\t\tnews\t1\n", "Click", ["1"]),
        ("views,site,click\n3,news,1\n10.5,shop,0\n,news,1\n", "3", []),
    ],
)
def test_spellings_of_the_same_clicks(put, text, label, ignore):
    clean, schema = read_training_clicks(put(CLICKS, "clean.csv"), None, [])
    for clicks in (read_training_clicks(put(text), label, ignore)[0], read_clicks(put(text), schema, True)):
        assert (features(clicks), clicks.labels.tolist()) == (features(clean), [1, 0, 1])


@pytest.mark.parametrize(
    "text", ["views,site\n3,news\n10.5,shop\n,news\n", "news,3\nshop,10.5\nnews,\n", "?,news,3\n,shop,10.5\n1,news,\n"]
)
def test_rows_to_predict_need_no_label(put, text):
    clean, schema = read_training_clicks(put(CLICKS, "clean.csv"), None, [])
    assert features(read_clicks(put(text), schema, False)) == features(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("click,site\n1,news\n", "line 1: the column 'views' of the training file is missing"),
        ("1,news,3,4\n", "line 1: the row has 4 cells, and the training file had 3"),
        ("news,3,4\n", "line 1: the label 'news' is not a number"),
        ("page,visits\nnews,3\n", "line 1: 'visits' is neither a column of the training file nor the number"),
        ("1 0:1\n", "is a LibSVM file, and the model was trained on a table"),
    ],
)
def test_rows_unlike_the_training_rows_are_refused(put, text, message):
    _, schema = read_training_clicks(put(CLICKS, "clean.csv"), None, [])
    with pytest.raises(InputError, match=re.escape(message)):
        read_clicks(put(text), schema, False)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("y,a\n1,x\n\n2,x\n", {}, "line 4: the label is 2, and labels must be 0 and 1, or -1 and 1"),
        ("# note\n1 0:1\n-1 0:1\n-1 1:1\n0 1:1\n", {}, "line 5: the label is 0"),
        ("n/a,5,x\n1,6,y\n", {}, "line 1: the label 'n/a' is not a number"),
        ("y,a,A\n1,x,z\n", {}, "line 1: two columns are named 'a'"),
        (",a,y\n0,x,1\n", {"label": "y"}, "line 1: column 1 has no name"),
        (CLICKS, {"label": "sold"}, "line 1: there is no column 'sold'"),
        (CLICKS, {"ignore": ["click"]}, "column 'click' is the label"),
        (CLICKS, {"ignore": ["site", "views"]}, "there is no column of features"),
        ("1 0:1\n", {"label": "1"}, "no columns for --label or --ignore"),
    ],
)
def test_bad_clicks_are_refused(put, text, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_training_clicks(put(text), **{"label": None, "ignore": [], **options})


def test_counts_have_logarithmic_buckets(put):
    counts = [-2, 0, 1, 2, 3, 4, 1000]
    clicks, _ = read_training_clicks(put("".join(f"{count % 2},{count}\n" for count in counts)), None, [])
    assert [next(iter(row)) for row in features(clicks)] == [feature_key("2", f"<{n}") for n in (-2, 0, 1, 2, 3, 3, 49)]


def test_numbers_that_act_as_ids_also_stay_exact(put, rng):
    ids, counts = (100 ** rng.random((2, 2000)) ** 2).astype(int)
    labels = rng.random(2000) < 0.1 + 0.5 * (ids % 2) + counts / 300
    text = "".join(f"{label:d},{id},{count},{id:03}\n" for label, id, count in zip(labels.tolist(), ids, counts))
    fields = read_training_clicks(put(text), None, [])[1].fields
    assert [(field.deciles is not None, field.exact) for field in fields] == [
        (True, True),
        (True, False),
        (False, False),
    ]


@pytest.mark.parametrize(("rows", "outcome"), [(30, "and counts as a category"), (2, "so the whole column counts")])
def test_a_formatted_number_is_pointed_out(put, caplog, rows, outcome):
    read_training_clicks(put("".join(f"1,{row}\n" for row in range(rows)) + "0,(12)\n"), None, [])
    assert f"line {rows + 1}: '(12)' in column 2 is not a plain number, {outcome}" in caplog.text
