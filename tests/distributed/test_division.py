"""Ranks that each parse a part of a file get what one process gets. Threads stand for the ranks here."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import pytest

import mxcy as mx
from mxcy import recommend
from mxcy.recommend import _cells, _division, _table
from mxcy.recommend._clicks import log, vocabulary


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
def on_ranks(monkeypatch):
    """Give a function that returns what `action(kvstore)` gives on each rank, or the message of its error."""
    monkeypatch.setattr(_table, "BLOCK_LETTERS", 200)
    monkeypatch.setattr(_division, "_SCANNED_LETTERS", 50)

    def run(size, action):
        ranks = Ranks(size)
        with monkeypatch.context() as patch, ThreadPoolExecutor(size) as pool:
            patch.setattr(mx.kv, "create", lambda _: ranks)
            return list(pool.map(ranks.run, range(size), [action] * size))

    return run


def written(folder, name, text):
    content = text.encode(errors="surrogateescape")
    (path := folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return path


def alone(action):
    try:
        return action(None)
    except recommend.InputError as error:
        return str(error)


def rows_of(clicks):
    rows = []
    for labels, (cells,) in clicks.blocks():
        if isinstance(cells, np.ndarray):
            rows += zip(labels.tolist(), cells.view(np.uint64).tolist())
        else:
            rows += zip(labels.tolist(), (each.tolist() for each in np.split(cells.indices, cells.indptr[1:-1])))
    return rows


def clicks_table(count, end="\n"):
    rows = (f"{at % 3 % 2},u{at % 7},{at * at % 101},{at},{'é' * (at > count - 3)}" for at in range(count))
    return end.join(["\ufeffclick,user,price,time,late", *rows])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_quotes_and_line_ends_are_read_alike_wherever_a_part_ends(tmp_path, on_ranks, rng, name, end):
    cells = ["a", 'b"c', '"d\n1,e"', '"\n\n"', '"f""\n0,""g"', '"é,\n' + "0,h\n" * 30 + '"']
    rows = [f"{at % 2},{cells[each]}\n" + "\n" * (at % 9 == 0) for at, each in enumerate(rng.integers(6, size=16))]
    path = written(tmp_path, name, ("click,text\n" + "".join(rows)).replace("\n", end))

    def read(kvstore):
        table = _table.Table(_table.Source(path, recommend._team.Team(kvstore)), ",")
        return [block.record(row) for block in table.blocks() for row in range(len(block.lines))]

    assert len(expected := alone(read)) == 17
    for size in (2, 3, 11):
        assert [record for part in on_ranks(size, read) for record in part] == expected


def test_a_rank_parses_only_its_share(tmp_path, on_ranks, monkeypatch):
    path, parsed, split = written(tmp_path, "rows.csv", clicks_table(40_000)), {}, _cells.split

    def counting(text, *others):
        parsed[threading.get_ident()] = parsed.get(threading.get_ident(), 0) + len(text)
        return split(text, *others)

    monkeypatch.setattr(_table, "BLOCK_LETTERS", 1 << 16)
    monkeypatch.setattr(_division, "_SCANNED_LETTERS", 1 << 16)
    monkeypatch.setattr(_cells, "split", counting)
    for read in (
        recommend.read_clicks,
        lambda path, **store: recommend.read_interactions(path, item=3, time=False, **store),
    ):
        parsed.clear()
        assert on_ranks(4, lambda kvstore, read=read: len(read(path, kvstore=kvstore))) == [40_000] * 4
        assert len(parsed) == 4 and max(parsed.values()) < 0.4 * path.stat().st_size


@pytest.mark.parametrize("kind", ["rows.csv", "rows.parquet", "frame", "rows.svm", "rows.svm.gz"])
def test_a_divided_log_gives_the_features_and_splits_of_one_process(tmp_path, on_ranks, monkeypatch, kind):
    monkeypatch.setattr(log, "SPLIT_ROWS", 32)
    monkeypatch.setattr(vocabulary, "FEWEST_IN_MEMORY", 1)
    source, roles = written(tmp_path, "rows.csv", clicks_table(230)), {"user": "user", "time": "time"}
    if "svm" in kind:
        lines = (f"{at % 3 % 2} {at % 7}:1 {7 + at * at % 101}:{at}\n" for at in range(230))
        source, roles = written(tmp_path, kind, "".join(lines)), {}
    elif kind != "rows.csv":
        source = frame = pd.read_csv(source)
        if kind != "frame":
            duckdb.from_df(frame).write_parquet(str(source := tmp_path / kind))

    def read(kvstore):
        clicks = recommend.read_clicks(source, kvstore=kvstore, **roles)
        model = recommend.Linear(max_features=12, min_count=2, kvstore=kvstore)
        examples = model.prepare(clicks)
        state = {name: np.asarray(value).tolist() for name, value in model.state().items()}
        tests = [clicks.split(by=by)[1] for by in (log.SPLITS if roles else ["random", "time"])]
        facts = [repr(clicks), state, list(model.fingerprint(examples)), list(map(len, tests))]
        return facts, list(map(rows_of, [clicks, *tests]))

    facts, logs = alone(read)
    for size in (2, 5):
        found, parts = zip(*on_ranks(size, read))
        assert list(found) == [facts] * size
        assert [[row for part in each for row in part] for each in zip(*parts)] == logs
        assert all(0.7 < len(rows) * size / 230 < 1.3 for rows, *_ in parts)


def test_the_checksum_tells_logs_apart(tmp_path):
    texts = [
        "1,2,3\n0,4,5",
        "0,4,5\n1,2,3",
        "1,3,2\n0,5,4",
        "0,2,3\n1,4,5",
        "1 1:1\n0 2:1",
        "1 2:1\n0 1:1",
        "1 1:2\n0 2:1",
    ]
    assert len({recommend.read_clicks(written(tmp_path, "rows", text))._checksum() for text in texts}) == len(texts)


def test_the_most_frequent_keys_are_found_in_any_order(rng, monkeypatch):
    monkeypatch.setattr(vocabulary, "FEWEST_IN_MEMORY", 1)
    keys = rng.integers(300, size=3000).astype(np.uint64)
    kept, _ = vocabulary.Vocabulary().extended(((each, np.ones(30, np.float32)) for each in np.split(keys, 100)), 1, 9)
    assert kept.keys.tolist() == sorted(np.argsort(-np.bincount(keys.astype(int)), kind="stable")[:9])


def test_more_ranks_than_rows_prepare_and_score(tmp_path, on_ranks):
    path = written(tmp_path, "rows.csv", "click,a\n1,x\n0,y\n")
    model = recommend.Linear(epochs=1).fit(path)
    for size in (3, 9):
        assert on_ranks(size, lambda kvstore: len(recommend.Linear(kvstore=kvstore).prepare(path))) == [2] * size
    scores = on_ranks(5, lambda kvstore: dict(model.evaluate(recommend.read_clicks(path, kvstore=kvstore))))
    assert scores == [pytest.approx(dict(model.evaluate(path)))] * 5


@pytest.mark.parametrize("time", ["{at}", "2024-01-{day:02}", "01/{day}/2024"])
def test_interactions_are_numbered_as_in_one_process(tmp_path, on_ranks, time):
    lines = (f"u{at * at % 31},{at * 7 % 23},{at % 5}.5,{time.format(at=at, day=1 + at // 4)}\n" for at in range(60))
    path = written(tmp_path, "rows.csv", "user,item,rating,time\n" + "".join(lines))
    text = written(tmp_path, "text", path.read_text().replace(",", " "))

    def read(kvstore):
        rows = recommend.read_interactions(path, kvstore=kvstore)
        words = recommend.read_sequences(text, kvstore=kvstore)
        arrays = rows.user_codes, rows.item_codes, rows.ratings, rows.times, words.codes, words.lengths
        return rows.user_ids, rows.item_ids, words.ids, [each.tolist() for each in arrays]

    assert on_ranks(3, read) == [alone(read)] * 3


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
        ("ratings.csv", ",a,2", "the user is empty"),
        ("clicks.svm", "-1 3:1", "the label is -1"),
        ("clicks.svm.gz", "1 3:x", ""),
    ],
)
def test_all_ranks_name_the_first_bad_line(tmp_path, on_ranks, name, line, words):
    top, good = ("# rows", "0 1:1") if "svm" in name else ("user,item,rating", '0,"a",1')
    read = recommend.read_interactions if "ratings" in name else recommend.read_clicks
    for before in (20, 31):
        path = written(tmp_path, name, "\r\n".join([top, *[good] * before, "", line, *[good] * 25, line, good]))
        for message in on_ranks(3, lambda kvstore, path=path: read(path, kvstore=kvstore)):
            assert f"{path}, line {before + 3}: {words}" in message


def test_a_quote_that_never_closes_is_blamed_on_its_own_line(tmp_path, on_ranks):
    path = written(tmp_path, "rows.csv", "0,a\n" * 210 + '1,"b\n' + "0,a\n" * 500)
    for message in on_ranks(4, lambda kvstore: recommend.read_clicks(path, kvstore=kvstore)):
        assert "line 211: a quote is not closed" in message


def test_a_late_date_settles_the_order_for_all_ranks(tmp_path, on_ranks):
    path = written(tmp_path, "rows.csv", "click,day\n" + "0,01/02/2024\n" * 40 + "1,01/22/2024\n")
    layouts = on_ranks(3, lambda kvstore: recommend.read_clicks(path, kvstore=kvstore).layout.fields[0])
    assert [(field.kind, field.month_first) for field in layouts] == [("dates", True)] * 3


def test_ranks_with_different_files_are_refused(tmp_path, on_ranks):
    paths = iter([written(tmp_path, name, f"1,{name}\n0,c\n") for name in "ab"])
    for message in on_ranks(2, lambda kvstore: recommend.read_clicks(next(paths), kvstore=kvstore)):
        assert "is not the same on all ranks" in message


@pytest.mark.parametrize("kind", [recommend.MF, recommend.TwoTower, recommend.SkipGram])
def test_a_rank_makes_only_its_own_batches(kind, monkeypatch):
    model, made = kind(batch_size=32, **({"subsample": 0} if kind is recommend.SkipGram else {})), []
    examples = model.prepare(recommend.Interactions(np.arange(96) // 8, np.arange(96), np.arange(96)))
    batches = model.batches
    monkeypatch.setattr(model, "batches", lambda *given: (made.append(batch) or batch for batch in batches(*given)))
    own = [batch for rank in range(3) for batch in model.own_batches(examples, np.random.default_rng(0), rank, 3)]
    assert len(own) == len(made)
    if kind is recommend.MF:
        assert sorted(np.concatenate([items for _, items, _ in own])) == list(range(96))
