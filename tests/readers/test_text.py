"""Tables as people save them give the rows of a clean one, or an error with the line and the cause."""

import csv
import io

import pytest

from mxcy.recommend import read_clicks, read_interactions
from mxcy.recommend.readers import delimited, files
from tests.readers.views import cells, listed, refused

RATINGS = [("zoé", "007", 4.5), ("bo", "7", 3), ("zoé", "7", 1)]
CLEAN = "user,item,rating\nzoé,007,4.5\nbo,7,3\nzoé,7,1\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "zoé::007::4.5::100\nbo::7::3::101\nzoé::7::1::102",
        "zoé\t007\t45e-1\rbo\t7\t3\rzoe\u0301\t7\t1\r",
        "zoé  007 4.5\nbo 7 3\nzoé 7 1\n",
        "zoé;007;4,5\nbo;7;3,0\nzoé;7;1,0\n",
        "zoé | 007 | 4.5\nbo | 7 | 3\nzoé | 7 | 1\n",
        "\ufeffRating;Movie ID ;USER_ID;\r\n4,5;007;zoé;\n\r\n  \r\n3;7;bo;\r\n1;7;zoé;\r\n;;;\r\n",
        'Ratings of May,,\nexported,today\n\nuserId,movieId,rating\n"zoé", "007", 4.5\nbo , 7 ,3\nzoé,7,"1"\n',
        'user,note,item,rating\nzoé,"a, ""b""\nc",007,4.5\nbo,5" tall,7,3\nzoé,,7,1\n',
        'user,note,item,rating\nzoé,"a \\"b\\", c",007,4.5\nbo,"5\\"",7,3\nzoé,"C:\\",7,1\n',
        'user\tnote\titem\trating\nzoé\t"Weird" Al\t007\t4.5\nbo\t"open\t7\t3\nzoé\tclosed"\t7\t1\n',
        'note,user,item,rating\n"Well, yes, and, no\nat last",zoé,007,4.5\n,bo,7,3\n,zoé,7,1\n',
        "sep=;\nuser;item;rating\nzoé\xa0;007;4,5\n\ufeffbo;7;3\nzoé;7;1",
    ],
)
def test_spellings_of_the_same_ratings(put, text):
    assert listed(read_interactions(put(text), time=False)) == RATINGS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.gz"])
def test_an_encoding_is_an_option(put, encoding, name):
    assert listed(read_interactions(put(CLEAN.encode(encoding), name), encoding=encoding)) == RATINGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,rating\n\na,b,1\na,c,n/a\n", "line 4: the rating 'n/a' is not a number"),
        ('note,user,item,rating\n"a\nb",a,b,1\n,a,c,1e999\n', "line 4: the rating '1e999' is not a number"),
        ("a,b,\na,c,1\n", "line 1: the rating is empty"),
        ("user,item,rating\na,b,1\na,b\n", "line 3: the row has 2 cells, and line 1 has 3"),
        ("user,item,rating\na,b,1\na,b,4,5\na,b\n", "line 3: the row has 4 cells, and line 1 has 3"),
        ('user,item,rating\na,b,1\na,"b,1\na,c,2\n', "line 3: a quote is not closed"),
        ('user,rating,item\na,1,b\na,1,"b', "line 3: a quote is not closed"),
        ('user,item,rating\na,"b,1\na,c",2\n', "line 2: a quote joins lines that look like rows"),
        ('user, item, rating\na, "b, 1\na, x, 1\na, c", 2\n', "line 2: a quote joins lines that look like rows"),
        ("user,item,rating\na,b,1\nuser,item,rating\n", "line 3: the header appears again"),
        ("user;item;rating\na;b;2\na;c;1.234\n", "line 3: '1.234' may have a decimal mark or a thousands separator"),
        ("user,item,rating\n", "line 1: there are no data rows"),
        ("user,item,rating\na,b,1e16\n", "line 2: the rating '1e16' is not between"),
        (b"user,item,rating\nzo\xe9,b,1\n", "line 2: this is not UTF-8 text. Name the file's encoding"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        ("1," * 10_000 + "1\n", "line 1: there are more than 10,000 columns"),
    ],
    ids=lambda value: ascii(value[:50]),
)
def test_bad_ratings_are_refused_with_the_line(put, text, message):
    with refused(f"{(path := put(text))}, {message}"):
        read_interactions(path, rating=True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (" \n\n", {}, "is empty"),
        ("", {"format": "json"}, "is empty"),
        (b"PK\x03\x04\x14\x00", {}, "is a workbook or is packed"),
        (CLEAN, {"encoding": "klingon"}, "There is no encoding 'klingon'"),
        (CLEAN, {"encoding": "ascii"}, "is not text in the encoding ascii"),
        (CLEAN, {"sep": '"'}, "cannot separate cells"),
        (CLEAN, {"quote": ","}, "cannot enclose cells"),
        (CLEAN, {"format": "xml"}, "format must be"),
        (CLEAN, {"format": "json", "sep": ","}, "sep does not apply"),
    ],
)
def test_bad_files_and_options_are_refused(put, text, options, message):
    with refused(message):
        read_interactions(put(text), **options)


@pytest.mark.parametrize("size", [7, 500])
@pytest.mark.parametrize("letters", ['aà,"\n\t| ', "aà "])
@pytest.mark.parametrize("sep", [",", "\t", "|"])
def test_cells_are_those_of_the_csv_module_wherever_a_block_ends(put, monkeypatch, rng, sep, letters, size):
    monkeypatch.setattr(files, "BLOCK_BYTES", size)
    rows = [["".join(rng.choice(list(letters), rng.integers(6))) for _ in range(3)] for _ in range(200)]
    csv.writer(text := io.StringIO(), delimiter=sep).writerows(rows)
    trimmed = [[cell.strip() for cell in row] for row in rows]
    assert cells(put(text.getvalue()), sep=sep, quote='"') == [row for row in trimmed if any(row)]


def test_no_row_is_lost_to_stray_quotes(put, small_blocks, rng):
    titles = ['"Unfinished', 'Remix 7"', '"A" side', *["Plain"] * 20]
    rows = [[f"u{at}", rng.choice(titles), str(at)] for at in range(500)]
    assert cells(put("".join("\t".join(row) + "\n" for row in rows))) == rows


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b~~c\n", {"sep": "~~"}),
        ("a,b\tc\n", {"sep": r"\t"}),
        (" a,b  c \n", {"sep": " "}),
        ("a,b§c", {"sep": "§"}),
        ("'a,b',c\n", {"quote": "'"}),
    ],
)
def test_a_given_dialect_is_used(put, text, options):
    assert cells(put(text), **options) == [["a,b", "c"]]


def test_quotes_can_be_plain_text(put):
    assert cells(put('a,"b\nc,d"\n'), quote="") == [["a", '"b'], ["c", 'd"']]


def test_the_limits_of_lines_and_quotes_are_exact(put, monkeypatch, small_blocks):
    monkeypatch.setattr(files, "LONGEST_LINE", 1 << 20)
    monkeypatch.setattr(delimited, "LONGEST_QUOTE", 1000)
    assert len(read_interactions(put(f"a,b\na,{'b' * (2**20 - 2)}\n"))) == 2
    with refused("a line is longer than 1 MiB"):
        read_interactions(put(f"a,b\na,{'b' * (2**20 - 1)}\n"))
    with refused("line 2: a quote is not closed"):
        read_interactions(put('a,b\na,"b\n' + "c\n" * 50_000 + '"\n'), sep=",")


def test_names_of_files_and_columns_stay_text(put):
    put("user,item,rating\nx,y,1\n", "a.csv.gz")
    name = "'); DROP TABLE cells; --"
    assert listed(read_interactions(put(CLEAN.replace("rating", name), "[a]*'.csv.gz"), rating=name)) == RATINGS


def test_a_point_among_small_whole_numbers_is_pointed_out(put, caplog):
    assert read_interactions(put("a,b,999\nb,c,1.382\n")).ratings.tolist() == [999, 1.382]
    assert "line 2: '1.382' is read as a decimal" in caplog.text


@pytest.mark.parametrize(
    ("text", "options", "count"),
    [
        ("who,what\nann,tea\n", {"header": True, "user": 1, "item": 2}, 1),
        ("user,item\nann,tea\n", {"header": False}, 2),
        ("ann,tea\nbo,book\n" + "reader,book\n" * 2, {}, 4),
        ("My,export\nuser,item\nann,tea\n", {}, 1),
    ],
)
def test_only_a_header_and_its_title_are_no_rows(put, text, options, count):
    assert len(read_interactions(put(text), **options)) == count


def test_a_row_of_words_that_could_be_names_is_no_header(put):
    assert len(read_clicks(put("yes,text,web\nno,video,app\nno,news,tv\n"))) == 3
