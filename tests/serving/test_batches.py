import csv
from pathlib import Path

import duckdb
import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

from mxcy import recommend
from mxcy.cli import main
from tests.processes import output_of
from tests.serving.shop import trained

TEXTS = ["007", "7", 'say "a,b"', "two\nlines", "Ünï 😀", "=1+1", "@SUM(1)", "-5", "a\tb"]


def text_model():
    return recommend.Popular().fit(recommend.Interactions(TEXTS, TEXTS))


def rows_of(rankings, kind=str):
    pairs = ((user, enumerate(ranking, 1)) for user, ranking in rankings)
    return [(kind(user), kind(item), rank, score) for user, ranking in pairs for rank, (item, score) in ranking]


def through_parquet(rankings, folder):
    rankings.write(folder / "it's.parquet")
    return pyarrow.parquet.read_table(folder / "it's.parquet").to_pydict()


READERS = {
    "pandas": lambda rankings, _: rankings.to_pandas().to_dict("list"),
    "arrow": lambda rankings, _: pyarrow.table(rankings).to_pydict(),
    "polars": lambda rankings, _: polars.DataFrame(rankings).to_dict(as_series=False),
    "duckdb": lambda rankings, _: duckdb.from_arrow(rankings).df().to_dict("list"),
    "parquet": through_parquet,
}


@pytest.mark.parametrize("reader", READERS)
def test_a_table_has_the_rankings_with_ids_in_their_own_type(reader, tmp_path, monkeypatch):
    monkeypatch.setattr("mxcy.recommend.serving.scores.SCORES_IN_A_BATCH", 1)
    for model, kind, rules in (trained("als"), int, {"items": [5, 6, 10, 11]}), (text_model(), str, {}):
        table = READERS[reader](model.recommend_many(k=3, **rules), tmp_path)
        assert list(table) == ["user", "item", "rank", "score"]
        assert list(zip(*table.values())) == rows_of(model.recommend_many(k=3, **rules), kind)
    table = READERS[reader](trained("als").similar_many(k=2), tmp_path)
    assert list(table)[:2] == ["item", "similar"]
    assert list(zip(*table.values())) == rows_of(trained("als").similar_many(k=2), int)
    table = READERS[reader](trained("als").recommend_many(np.arange(70)[::-1], 2, fallback=True), tmp_path)
    assert list(zip(table["user"], table["fallback"])) == [(user, user >= 40) for user in np.arange(140)[::-1] // 2]
    for empty in text_model().recommend_many([]), text_model().recommend_many(items=[]):
        assert READERS[reader](empty, tmp_path) == {"user": [], "item": [], "rank": [], "score": []}


@pytest.mark.parametrize(("suffix", "gap"), [("csv", ","), ("TSV", "\t")])
def test_text_stays_text_in_csv(suffix, gap, tmp_path, caplog):
    text_model().recommend_many(k=1).write(path := tmp_path / f"top.{suffix}")
    with path.open(newline="", encoding="utf-8") as file:
        assert next(file).replace('"', "") == gap.join(["user", "item", "rank", "score\n"])
        rows = list(csv.reader(file, delimiter=gap, quoting=csv.QUOTE_NONNUMERIC))
    assert [row[0] for row in rows] == [f"'{text}" if text[0] in "=@" else text for text in TEXTS]
    assert rows[0][1:] == ["7", 1, 1] and "2 ids as a formula" in caplog.text


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_write_that_fails_leaves_the_old_file(error, tmp_path):
    rankings = trained("als").recommend_many()

    def failing(batches=rankings.batches):
        yield from batches()
        raise error

    (path := tmp_path / "top.csv").write_text("old")
    rankings.batches = failing
    with pytest.raises(error):
        rankings.write(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_files_need_neither_pandas_nor_pyarrow(tmp_path):
    text_model().save(tmp_path / "model")
    program = """
        sys.modules.update(pandas=None, pyarrow=None, polars=None)
        from mxcy import recommend
        recommend.load("model").recommend_many(k=2).write("top.parquet")
    """
    output_of(program, tmp_path)
    assert pandas.read_parquet(tmp_path / "top.parquet").user.tolist() == np.repeat(TEXTS, 2).tolist()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trained("als").save("model")

    def call(command, status=0):
        assert main(command.split()) == status
        out, err = capsys.readouterr()
        return err if status else [line.split("\t") for line in out.splitlines()]

    return call


def test_the_commands_write_tables_within_the_rules(run):
    Path("users.txt").write_bytes(b"\xef\xbb\xbf3\r\n\r\n99\r\n")
    Path("stock.txt").write_text("\n".join(map(str, range(80))))
    flags = "-k 3 --items-from stock.txt --exclude 8 --where brand=b1 brand=b2 --cap brand=2"
    rules = {"items": range(80), "exclude": [8], "where": {"brand": ["b1", "b2"]}, "cap": {"brand": 2}}
    assert run(f"recommend model --users-from users.txt --fallback --out top.parquet {flags}") == []
    expected = trained("als").recommend_many([3, 99], 3, fallback=True, **rules).to_pandas()
    pandas.testing.assert_frame_equal(pandas.read_parquet("top.parquet"), expected)
    run(f"similar model --out near.csv {flags}")
    expected = trained("als").similar_many(k=3, **rules).to_pandas()
    pandas.testing.assert_frame_equal(pandas.read_csv("near.csv"), expected, check_dtype=False)


def test_the_command_marks_the_fallback(run):
    assert [(row[0], row[3]) for row in run("recommend model --user 3 x -k 1 --fallback")] == [
        ("3", "personal"),
        ("x", "fallback"),
    ]
    assert [run(f"recommend model --history {ids} -k 1 --fallback")[0][2] for ids in ("x 5", "x")] == [
        "personal",
        "fallback",
    ]
    assert len(run("recommend model --user 3 -k 1")[0]) == 3


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("recommend model --users-from ids.csv --out ids.csv", "is an input"),
        ("similar model --items-from ids.csv --out link.csv", "is an input"),
        ("recommend model --out model/model.json", "part of the model"),
        ("recommend model --out nowhere/top.csv", "does not exist"),
        ("recommend model --out top.xlsx", "must end in .parquet"),
        ("recommend model --user 3 x --out ids.csv", "user 'x'"),
        ("recommend model --history 3 --out top.csv", "--out does not apply"),
    ],
)
def test_no_output_replaces_an_input_or_is_left_by_an_error(run, command, cause):
    Path("ids.csv").write_text("3\n")
    Path("link.csv").symlink_to("ids.csv")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert cause in run(command, 1)
    assert before == {path: path.read_bytes() for path in Path().rglob("*.*")}


def test_update_adds_rows_and_features_in_place_or_beside(run):
    Path("new.csv").write_text("user,item,rating,time\n77,5,4,9000000\n77,500,5,9000001\n")
    Path("items.csv").write_text("item,brand\n500,fresh\n")
    run("update model new.csv --item-features items.csv --out next")
    assert "user '77'" in run("recommend model --user 77", 1)
    assert [row[1] for row in run("recommend next --user 3 --where brand=fresh")] == ["500"]
    run("update model new.csv")
    assert {row[1] for row in run("recommend model --user 77 --only-seen")} == {"5", "500"}
    Path("bad.csv").write_text("user,item,rating,time\n78,5,often,9000000\n")
    assert "bad.csv" in run("update model bad.csv", 1) and "78" not in recommend.load("model").users
