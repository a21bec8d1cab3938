"""Ranks that each parse a part of a file get what one process gets. Threads stand for the ranks here."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import pytest

import mxcy as mx
from mxcy import recommend
from mxcy.recommend.data import clicks as click_logs
from mxcy.recommend.data import splits, vocabulary
from mxcy.recommend.data.encoders import Encoder
from mxcy.recommend.readers import delimited
from tests.readers.views import cells, listed


class Ranks:
    """Stands for a dist store in as much as reading uses it."""

    def __init__(self, size):
        self.num_workers, self._own = size, threading.local()
        self._sent, self._barrier = [None] * size, threading.Barrier(size, timeout=20)

    @property
    def rank(self):
        return self._own.rank

    def _meet(self, value):
        self._sent[self.rank] = value
        self._barrier.wait()
        everyone = list(self._sent)
        self._barrier.wait()
        return everyone

    def gather(self, value):
        return list(map(json.loads, self._meet(json.dumps(value))))

    def exchange(self, arrays):
        everyone = self._meet(arrays)
        assert len({array.dtype for arrays in everyone for array in arrays}) == 1
        return [arrays[self.rank] for arrays in everyone]

    def run(self, rank, action):
        self._own.rank = rank
        try:
            return action("dist_sync")
        except (recommend.InputError, threading.BrokenBarrierError) as error:
            return str(error)
        except BaseException:
            self._barrier.abort()
            raise


@pytest.fixture
def on_ranks(monkeypatch, small_blocks):
    """Give a function that returns what `action(kvstore)` gives on each rank, or the message of its error."""

    def run(size, action):
        ranks = Ranks(size)
        with monkeypatch.context() as patch, ThreadPoolExecutor(size) as pool:
            patch.setattr(mx.kv, "create", lambda _: ranks)
            return list(pool.map(ranks.run, range(size), [action] * size))

    return run


def rows_of(clicks):
    rows = []
    for labels, table, (indptr, keys, _), *_ in clicks.blocks():
        rows += zip(labels.tolist(), table.view(np.uint64).tolist(), map(list, np.split(keys, indptr[1:-1])))
    return rows


def clicks_table(count, end="\n"):
    rows = (f"{at % 3 % 2},u{at % 7},{at * at % 101},{at},{'é' * (at > count - 3)}" for at in range(count))
    return end.join(["\ufeffclick,user,price,time,late", *rows])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_quotes_and_line_ends_are_read_alike_wherever_a_part_ends(put, on_ranks, rng, name, end):
    texts = ["a", 'b"c', '"d\n1,e"', '"\n\n"', '"f""\n0,""g"', '"é,\n' + "0,h\n" * 30 + '"']
    rows = [f"{at % 2},{texts[each]}\n" + "\n" * (at % 9 == 0) for at, each in enumerate(rng.integers(6, size=16))]
    path = put(("click,text\n" + "".join(rows)).replace("\n", end), name)
    assert len(expected := cells(path, quote='"')) == 17
    for size in (2, 3, 11):
        assert [
            row for part in on_ranks(size, lambda kvstore: cells(path, kvstore, quote='"')) for row in part
        ] == expected


def test_stray_quotes_are_read_alike_wherever_a_part_ends(put, on_ranks, rng):
    rows = [[f"u{at}", rng.choice(['"Unfinished', 'Remix 7"', *["Plain"] * 20]), str(at)] for at in range(200)]
    path = put("".join("\t".join(row) + "\n" for row in [*rows, ["u", '"last', "0"]] + [["u", "x", "0"]] * 99))
    for size in (2, 3, 11):
        assert [row for part in on_ranks(size, lambda kvstore: cells(path, kvstore)) for row in part] == cells(path)


def test_a_rank_parses_only_its_share(put, on_ranks, monkeypatch):
    path, parsed, split = put(clicks_table(4000)), [], delimited.split_plain
    monkeypatch.setattr(delimited, "split_plain", lambda text, *rest: parsed.append(len(text)) or split(text, *rest))
    monkeypatch.setattr(delimited, "TOP_BYTES", 1000)
    assert on_ranks(4, lambda kvstore: len(recommend.read_clicks(path, kvstore=kvstore))) == [4000] * 4
    assert 1 < sum(parsed) / os.path.getsize(path) < 1.5


@pytest.mark.parametrize("kind", ["rows.csv", "rows.parquet", "frame", "rows.svm", "rows.svm.gz"])
def test_a_divided_log_gives_the_features_and_splits_of_one_process(put, on_ranks, monkeypatch, kind):
    monkeypatch.setattr(click_logs, "SAMPLED_KEYS", 32)
    monkeypatch.setattr(vocabulary, "FEWEST_IN_MEMORY", 1)
    source = put(clicks_table(230))
    if "svm" in kind:
        source = put("".join(f"{at % 3 % 2} {at % 7}:1 {7 + at * at % 101}:{at}\n" for at in range(230)), kind)
    elif kind != "rows.csv":
        source = frame = pd.read_csv(source)
        if kind != "frame":
            duckdb.from_df(frame).write_parquet(source := put("", kind))

    def read(kvstore):
        clicks = recommend.read_clicks(source, kvstore=kvstore)
        encoder = Encoder.fitted(clicks).extended(clicks, 2, 12)
        state = {name: np.asarray(value).tolist() for name, value in encoder.state().items()}
        tests = [clicks.split(by=by)[1] for by in (["random", "time"] if "svm" in kind else splits.SPLITS)]
        facts = [repr(clicks), state, clicks.rewritten(encoder.encode).checksum(), list(map(len, tests))]
        return facts, list(map(rows_of, [clicks, *tests]))

    facts, logs = read(None)
    for size in (2, 5):
        found, parts = zip(*on_ranks(size, read))
        assert list(found) == [facts] * size
        assert [[row for part in each for row in part] for each in zip(*parts)] == logs
        assert all(0.7 < len(rows) * size / 230 < 1.3 for rows, *_ in parts)


def test_the_checksum_tells_logs_apart(put):
    texts = [
        "1,2,3\n0,4,5",
        "0,4,5\n1,2,3",
        "1,3,2\n0,5,4",
        "0,2,3\n1,4,5",
        "1 1:1\n0 2:1",
        "1 2:1\n0 1:1",
        "1 1:2\n0 2:1",
    ]
    assert len({recommend.read_clicks(put(text)).checksum() for text in texts}) == len(texts)


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize("text", ["click,a\n1,x\n0,y\n", "1 |a x\n-1 |b y\n", "1 1:1\n0 2:1\n"])
def test_there_may_be_more_ranks_than_rows_or_files(put, on_ranks, text, files):
    paths = [put(text, name) for name in "ab"[:files]]

    def read(kvstore):
        clicks = recommend.read_clicks(paths, kvstore=kvstore)
        return len(clicks), clicks.mean_label(), len(Encoder.fitted(clicks).extended(clicks, 1, 9).vocabulary)

    assert on_ranks(5, read) == [(2 * files, 0.5, 2)] * 5


@pytest.mark.parametrize("time", ["{at}", "2024-01-{day:02}", "01/{day}/2024"])
def test_interactions_are_numbered_as_in_one_process(put, on_ranks, time):
    users = [*(at * at % 31 or "NA" for at in range(50)), *"abcdefghij"]
    lines = [
        f"{user},{at * 7 % 23},{at % 5}.5,{time.format(at=at, day=1 + at // 4)}\n" for at, user in enumerate(users)
    ]
    path, text = put("user,item,rating,time\n" + "".join(lines)), put("".join(lines).replace(",", " "), "text")

    def read(kvstore):
        rows = [recommend.read_interactions(path, kvstore=kvstore)]
        rows += [recommend.read_interactions(text, format=format, kvstore=kvstore) for format in ("lists", "sessions")]
        words = recommend.read_sequences(text, kvstore=kvstore)
        return [(each.user_ids, listed(each)) for each in rows], words.ids, words.codes.tolist(), words.lengths.tolist()

    assert on_ranks(3, read) == [read(None)] * 3


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("clicks.csv", "1,a", "the row has 2 cells"),
        ("clicks.csv", '1,"a,2', "text follows a closing quote"),
        ("clicks.csv", "1,\udcff,2", "this is not UTF-8"),
        ("clicks.csv", "-1,a,2", "the label is -1"),
        ("clicks.csv", '1,a,"2,500"', "'2,500' may have a decimal mark"),
        ("clicks.csv.gz", "7,a,2", "the label is 7"),
        ("ratings.csv", "1,a,x", "the rating 'x' is not a number"),
        ("clicks.svm", "-1 3:1", "the label is -1"),
        ("clicks.svm.gz", "1 3:x", ""),
    ],
)
def test_all_ranks_name_the_first_bad_line(put, on_ranks, name, line, words):
    top, good = ("# rows", "0 1:1") if "svm" in name else ("user,item,rating", '0,"a",1')
    read = recommend.read_interactions if "ratings" in name else recommend.read_clicks
    for before in (20, 31):
        path = put("\r\n".join([top, *[good] * before, "", line, *[good] * 25, line, good]), name)
        for message in on_ranks(3, lambda kvstore, path=path: read(path, kvstore=kvstore)):
            assert f"{path}, line {before + 3}: {words}" in message


def test_a_quote_that_never_closes_is_blamed_on_its_own_line(put, on_ranks):
    path = put("0,a\n" * 210 + '1,"b\n' + "0,a\n" * 500, "rows.csv")
    for message in on_ranks(4, lambda kvstore: recommend.read_clicks(path, kvstore=kvstore)):
        assert "line 211: a quote is not closed" in message


def test_a_late_date_settles_the_order_for_all_ranks(put, on_ranks):
    path = put("click,day\n" + "0,01/02/2024\n" * 40 + "1,01/22/2024\n", "rows.csv")
    layouts = on_ranks(3, lambda kvstore: recommend.read_clicks(path, kvstore=kvstore).layout.fields[0])
    assert [(field.kind, field.month_first) for field in layouts] == [("dates", True)] * 3


def test_ranks_with_different_files_are_refused(put, on_ranks):
    paths = iter([put(f"1,{name}\n0,c\n", name) for name in "ab"])
    for message in on_ranks(2, lambda kvstore: recommend.read_clicks(next(paths), kvstore=kvstore)):
        assert "is not the same on all ranks" in message


def test_ranks_score_their_parts_as_one_process_does(put, on_ranks):
    model = recommend.Linear(epochs=1).fit(path := put("click,a\n1,x\n0,y\n"))
    scores = on_ranks(5, lambda kvstore: dict(model.evaluate(recommend.read_clicks(path, kvstore=kvstore))))
    assert scores == [pytest.approx(dict(model.evaluate(path)))] * 5
