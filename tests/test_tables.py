"""Tables as people save them give the rows of a clean one, or an error with the line and the cause."""

import gzip
import re

import pytest

from mxcy.recommend import InputError, read_interactions

RATINGS = [("zoé", "007", 4.5), ("bo", "7", 3), ("zoé", "7", 1)]


@pytest.fixture
def put(tmp_path):
    def write(text, name="rows.csv"):
        content = text.encode() if isinstance(text, str) else text
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return str(tmp_path / name)

    return write


def triples(path, **options):
    rows = read_interactions(path, **options)
    parts = zip(rows.user_codes, rows.item_codes, rows.ratings)
    return [(rows.user_ids[user], rows.item_ids[item], value) for user, item, value in parts]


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
    assert triples(path, rating=name) == RATINGS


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
        read_interactions(path, rating=True)
