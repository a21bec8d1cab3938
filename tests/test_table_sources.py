"""The table reader: its sources, its splitting of cells, and its dates."""

import csv
import io
import os
import re
import sys
import threading
from datetime import UTC, datetime

import duckdb
import numpy as np
import pandas as pd
import pytest

from mxcy.recommend import _table
from mxcy.recommend._table import Table
from mxcy.recommend._text import InputError

ROWS = [["007", "1.5"], ['a,"b"\nc', ""], ["", ""], ["zoé", "2.0"]]


@pytest.fixture
def table(tmp_path):
    def of(text, sep=None):
        (tmp_path / "rows").write_bytes(text.encode())
        return Table(tmp_path / "rows", sep)

    return of


def cells(table):
    columns = table.read(range(len(table.top.cells)))
    return [list(row) for row in zip(*([column.words[code] for code in column.codes] for column in columns))]


@pytest.mark.parametrize("sep", [",", "\t", "|"])
def test_cells_are_those_of_the_csv_module_wherever_a_block_ends(table, monkeypatch, rng, sep):
    monkeypatch.setattr(_table, "BLOCK_LETTERS", 7)
    rows = [["".join(rng.choice(list('aà,"\n\t| '), rng.integers(6))) for _ in range(3)] for _ in range(300)]
    text = io.StringIO()
    csv.writer(text, delimiter=sep).writerows(rows)
    trimmed = [[cell.strip() for cell in row] for row in rows]
    assert cells(table(text.getvalue(), sep)) == [row for row in trimmed if any(row)]


@pytest.mark.parametrize(
    ("text", "sep"), [("a,b~~c\n", "~~"), ("a,b\tc\n", r"\t"), (" a,b  c \n", " "), ("a,b§c", "§")]
)
def test_a_given_separator_is_used(table, text, sep):
    assert cells(table(text, sep)) == [["a,b", "c"]]


def test_frames_and_parquet_files_keep_every_row_and_their_names(tmp_path):
    frame = pd.DataFrame({"id'); --": ["007", 'a,"b"\nc', None, "zoé"], "7": [1.5, None, None, 2]})
    duckdb.from_df(frame).write_parquet(str(tmp_path / "[a].parquet"))
    for table in Table(frame), Table(tmp_path / "[a].parquet"):
        assert (table.header.cells, cells(table)) == (["id'); --", "7"], ROWS)
        with pytest.raises(InputError, match="row 2: the rating is empty"):
            table.required_numbers(table.read([1])[0], "rating")


def test_a_damaged_parquet_file_is_named(tmp_path):
    (tmp_path / "a.parquet").write_text("a,b\n")
    with pytest.raises(InputError, match=r"a\.parquet: "):
        Table(tmp_path / "a.parquet")


def test_pipes_are_read(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=["a,b\n"]).start()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n")))
    assert cells(Table(tmp_path / "pipe")) == cells(Table("-")) == [["a", "b"]]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M:%S.000",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y %H:%M:%S UTC",
        "%a, %d %b %Y %H:%M:%S +0000",
    ],
)
def test_spellings_of_the_same_times(table, rng, spelling):
    seconds = [0, 43200, *rng.integers(2 * 10**9, size=50).tolist()]
    rows = table("".join(f"a\t{datetime.fromtimestamp(at, UTC):{spelling}}\n" for at in seconds))
    assert rows.times(rows.read([1])[0]).tolist() == seconds


def test_times_honour_their_zone(table):
    stamps = ["2024-03-01 00:10:00.25+05:30", "2024-02-29T23:00-04"]
    rows = table("".join(f"a,{stamp}\n" for stamp in stamps))
    assert rows.times(rows.read([1])[0]).tolist() == [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        ("1/1/2024 1/2/2024", "line 2: '1/2/2024' may have the day or the month first"),
        ("1/2/2024 1/13/2024 13/1/2024", "line 3: the time '13/1/2024' is not a date like those above it"),
        ("2024-02-29 2023-02-29", "line 2: the time '2023-02-29' is not a date"),
        ("1700000000 soon", "line 2: the time 'soon' is not a number"),
    ],
)
def test_doubtful_times_are_refused(table, dates, message):
    rows = table("".join(f"a,{date}\n" for date in dates.split()))
    with pytest.raises(InputError, match=re.escape(message)):
        rows.times(rows.read([1])[0])


@pytest.mark.parametrize(
    ("ids", "expected", "warning"),
    [
        ("7.0 12.0", "7 12", ""),
        ("7 7.0", "7 7.0", "line 2: the user '7.0' is a different id"),
        ("7 1.23457E+11", "7 1.23457E+11", "line 2: the user '1.23457E+11' may be a long id"),
    ],
)
def test_ids_that_went_through_a_spreadsheet(table, caplog, ids, expected, warning):
    rows = table("".join(f"{id},a\n" for id in ids.split()))
    assert rows.ids(rows.read([0])[0], "user").words == expected.split()
    assert warning in caplog.text if warning else not caplog.text


def test_a_point_among_small_whole_numbers_is_pointed_out(table, caplog):
    rows = table("a,999\nb,1.382\n")
    np.testing.assert_array_equal(rows.numbers(rows.read([1])[0]), [999, 1.382])
    assert "line 2: '1.382' is read as a decimal" in caplog.text
