import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mxcy as mx
from mxcy import recommend
from mxcy.cli import main
from mxcy.recommend.models import base
from tests.recommend.every_model import KINDS

SAVED = Path(__file__).parent / "models"
RATINGS = "user,item,rating\nann,007,5\nann,7,4\nbo,007,2\nbo,7,1\ncy,007,4\n"
CLICKS = "click,site,views\n1,news,30\n0,shop,1\n1,news,20\n0,shop,2\n0,news,1\n"
LIBSVM = "+1 1:1 9000000000:4\n-1 2:1\n+1 1:2\n-1 2:1 9000000000:1\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Write the given files, run a command line, and return the output, as numbers for predict, and the messages."""
    monkeypatch.chdir(tmp_path)

    def call(command, status=0, **files):
        for name, text in files.items():
            Path(name).write_text(text)
        actual = main(command.split())
        out, err = capsys.readouterr()
        assert actual == status, err
        return np.array(out.split(), float) if command.startswith("predict") else out, err

    return call


def figure(name, messages):
    return float(re.search(rf"Test.*?{name} ([\d.]+)", messages)[1])


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(("model", "text"), [("mf", RATINGS), ("fm", CLICKS), ("linear", LIBSVM)])
def test_the_seed_decides_the_model_and_the_test_file_does_not(run, model, text):
    text += text.partition("\n")[2] * 5
    for folder, options in {"a": "", "b": "--seed 0 --test rows", "c": "--seed 1"}.items():
        run(f"train rows --model {model} --out {folder} --epochs 2 {options}", rows=text)
    assert contents("a") == contents("b") != contents("c")


def test_a_model_replaces_a_model_and_keeps_other_files(run):
    run("train rows --model mf --out a/b --epochs 1", rows=RATINGS)
    Path("a/b/notes.txt").write_text("mine")
    run("train rows --model linear --out a/b --epochs 1", rows=CLICKS)
    assert (len(contents("a/b")), contents("a/b")["notes.txt"], recommend.load("a/b").name) == (3, b"mine", "linear")


@pytest.mark.parametrize("failing", [".bin", "model.json"])
def test_a_save_that_fails_leaves_the_old_model(run, monkeypatch, failing):
    def replace(source, target, real=os.replace):
        if target.endswith(failing):
            raise OSError(28, "No space left on device")
        real(source, target)

    run("train rows --model mf --out model --epochs 1", rows=RATINGS)
    before = run("predict model rows")[0]
    monkeypatch.setattr(os, "replace", replace)
    assert "No space left" in run("train rows --model mf --out model --epochs 2", status=1)[1]
    np.testing.assert_array_equal(run("predict model rows")[0], before)


def test_a_folder_that_is_not_a_model_is_left_alone(run):
    Path("site").mkdir()
    Path("site/model.json").write_text('{"format": "layers-model"}')
    assert "is not a model" in run("train rows --model mf --out site", status=1, rows=RATINGS)[1]
    assert contents("site") == {"model.json": b'{"format": "layers-model"}'}


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("*.json", b'"version": 2', b'"version": 99', "has format version 99"),
        ("*.json", b'"dim": 2', b'"dim": 2000000000', "is damaged"),
        ("*.json", b'"spread"', b'"other"', "is damaged"),
        ("*.json", b'"arrays-', b'"../arrays-', "is damaged"),
        ("*.bin", b"\0\0", b"\0\1", "checksum"),
    ],
)
def test_a_damaged_or_later_model_is_refused(run, pattern, old, new, message):
    (path,) = Path(shutil.copytree(SAVED / "format-2-mf", "model")).glob(pattern)
    path.write_bytes(path.read_bytes().replace(old, new))
    assert message in run("predict model rows", status=1, rows=RATINGS)[1]


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("train rows --model mf --out model", RATINGS + "cy,7,n/a\n", "rows, line 7: the rating 'n/a' is not a number"),
        ("train rows --model fm --out model", LIBSVM + "1 2:\n", "rows, line 5: the value in '2:'"),
        ("train rows --model mf --out model", LIBSVM, "Use a click model"),
        ("train rows --model fm --out model", "1,a\n1,b\n", "every row has the same label"),
        ("train rows --model mf --out model", "", "rows is empty"),
        ("train rows --model mf --out model --test absent", RATINGS, "absent: No such file"),
        ("train rows --model mf --out model --ignore time", RATINGS, "--ignore does not apply to mf"),
        ("train rows --model linear --out model --dim 4", CLICKS, "--dim does not apply to linear"),
        ("train rows --model mf --out rows/model", RATINGS, "rows is a file"),
        ("train . --model mf --out model", "", "rows is empty"),
        ("predict model rows", RATINGS, "model is not a model"),
        ("train rows --model als --out model --learning-rate 1", RATINGS, "--learning-rate does not apply to als"),
        ("train rows --model mf --out model --regularization nan", RATINGS, "regularization must be a number"),
        ("train rows --model fm --out model --item site", CLICKS, "--item does not apply to fm"),
        ("train rows --model mf --out model -k 3", RATINGS, "-k does not apply to training without"),
        ("train rows --model mf --out model --plot a.txt", RATINGS, "must end in .png"),
        ("train rows --model mf --out model --plot no/a.png", RATINGS, "cannot be written"),
        ("train rows --model mf --out model --sep tab", RATINGS, "Check the separator"),
        ("train rows --model mf --out model --split time", RATINGS, "--time"),
        ("train rows --model mf --out model --time when", RATINGS, "there is no column 'when'"),
    ],
)
def test_an_error_is_one_line_and_saves_nothing(run, command, text, message):
    *roles, line = run(command, status=1, rows=text)[1].splitlines()
    assert message in line and all(each.startswith("rows: ") for each in roles)
    assert os.listdir() == ["rows"]


@pytest.mark.parametrize("model", KINDS)
def test_every_model_trains_evaluates_and_predicts(run, rng, model):
    rows = "who~what~y~at\n" + "".join(
        f"u{n % 9}~i{rng.integers(30)}~{n % 2}~2024-01-{n // 9 + 1}\n" for n in range(90)
    )
    clicks = issubclass(recommend.models()[model], recommend.ClickModel)
    columns = "--sep ~ --user who --rating y --time at" + " --item what" * (not clicks)
    report = json.loads(
        run(f"train rows --model {model} --out m --epochs 1 --json --test rows {columns}", rows=rows)[0]
    )
    columns = "--sep ~" if clicks or model == "skipgram" else ""
    evaluation = json.loads(run(f"evaluate m rows --json {columns}")[0])
    assert evaluation == {name: report[name] for name in ("model", "metrics", "errors", "baseline", "baselines")}
    assert (report["options"]["epochs"], report["metrics"].keys()) == (1, report["baseline"].keys())
    assert len(run(f"predict m rows {columns}")[0]) == (9 if model == "skipgram" else 90)


def test_recommendations_are_the_librarys_and_ids_stay_in_their_cells(run):
    model = recommend.ALS(epochs=2).fit(recommend.Interactions(["a\tb", "a\tb", "7", "c"], ["x", "y\nz", "x", "w\\"]))
    model.save("model")
    escaped = {"a\tb": r"a\tb", "y\nz": r"y\nz", "w\\": r"w\\"}

    def lines(*rows):
        return ["\t".join([*(escaped.get(id, id) for id in ids), f"{score:.7g}"]) for *ids, score in rows]

    expected = lines(*((user, *best) for user, ranking in model.recommend_many() for best in ranking))
    assert run("recommend model")[0].splitlines() == expected
    assert len(expected) == 5
    assert run("recommend model --user c 7 -k 1")[0].splitlines() == [expected[3], expected[1]]
    assert run("similar model --item x")[0].splitlines() == lines(*model.similar("x"))
    assert run("recommend model --user 7 07", status=1) == ("", "mxcy: Training never saw the user '07'.\n")


def test_a_split_is_tested_and_the_curves_are_drawn(run, rng):
    rows = "".join(f"{n % 2},a{n % 4},{n}\n" for n in range(400))
    messages = run(
        "train rows --model linear --out m --time 3 --split time --batch-size 200 --plot m/c.svg", rows=rows
    )[1]
    assert ("320 rows" in messages, figure("AUC", messages)) == (True, 1)
    assert "validation log loss" in Path("m/c.svg").read_text()


def test_text_gives_word_vectors(run):
    run("train text --model skipgram --out m --epochs 1 --dim 2 --word2vec words.txt", text="a b c\nb c d\n")
    assert Path("words.txt").read_text().startswith("4 2\n")
    assert "has no users" in run("recommend m", status=1)[1]


def test_resume_goes_on_from_the_checkpoint(run, monkeypatch):
    def interrupted(model, *arguments, train=recommend.MF.train_epoch):
        if model.history[0].loss:
            raise KeyboardInterrupt
        return train(model, *arguments)

    run("train rows --model mf --out whole --epochs 3", rows=RATINGS)
    with monkeypatch.context() as patch:
        patch.setattr(recommend.MF, "train_epoch", interrupted)
        run("train rows --model mf --out cut --epochs 3", status=130)
    assert "Resuming after 1 epoch" in run("train rows --model mf --out cut --epochs 3 --resume")[1]
    assert contents("cut") == contents("whole")


def test_a_run_that_was_cut_off_is_not_overwritten_by_mistake(run, monkeypatch):
    def interrupted(model):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(recommend.MF, "_check", interrupted)
        run("train rows --model mf --out cut --epochs 3", status=130, rows=RATINGS)
    before = contents("cut")
    assert "--overwrite" in run("train rows --model popular --out cut", status=1)[1] and contents("cut") == before
    run("train rows --model popular --out cut --overwrite")
    assert "checkpoint.json" not in contents("cut")


@pytest.mark.parametrize("name", KINDS)
def test_every_option_of_a_model_is_a_flag(name, capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    flags = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    assert {f"--{each.name.replace('_', '-')}" for each in KINDS[name].declared()} <= flags


def test_a_model_of_the_programs_own_gets_flags_too(run, monkeypatch):
    monkeypatch.setattr(base, "_CLASSES", dict(base._CLASSES))

    class Damped(recommend.Popular, name="damped"):
        power: float = recommend.option(1.0, 0.0, help="damps the counts")

        def learn(self, examples):
            return {"counts": examples.popularity**self.power}

    run("train rows --model damped --power 2 --out model", rows=RATINGS)
    assert run("recommend model --user cy")[0] == "cy\t7\t4\n"


@pytest.mark.parametrize(
    "outputs",
    ["text.svg", "./text.svg", "symbolic.svg", "hard.svg", "m/model.json", "a.svg --plot a.svg", "a --plot hard.svg"],
)
@pytest.mark.parametrize("source", ["text.svg", "text.*", "symbolic.svg"])
def test_no_output_replaces_an_input_by_any_name(run, source, outputs):
    Path("text.svg").write_text("a b c\n")
    os.symlink("text.svg", "symbolic.svg")
    os.link("text.svg", "hard.svg")
    assert "Choose another name" in run(f"train {source} --model skipgram --out m --word2vec {outputs}", status=1)[1]
    assert Path("text.svg").read_text() == "a b c\n" and len(os.listdir()) == 3


def test_no_output_replaces_standard_input(tmp_path):
    (tmp_path / "text").write_text("a b c\n")
    command = f"-m mxcy train - --model skipgram --out {tmp_path}/m --word2vec {tmp_path}/text"
    with open(tmp_path / "text") as text:
        done = subprocess.run([sys.executable, *command.split()], stdin=text, capture_output=True, text=True)
    assert "is an input" in done.stderr and (tmp_path / "text").read_text() == "a b c\n"


def test_compare_prints_the_table_of_the_library_and_draws_it(run):
    rows = "user,item\n" + "".join(f"{n % 13},{n * n % 31}\n" for n in range(150))
    line = "compare rows --models popular ease --regularization 2 --folds 2 -k 3"
    found = json.loads(run(f"{line} --json --plot c.svg", rows=rows)[0])["models"]
    expected = recommend.compare("rows", ["popular", recommend.EASE(regularization=2)], folds=2, k=3).rows()
    assert [each | {"seconds": 0} for each in found] == [each | {"seconds": 0} for each in expected]
    assert f"{found[1]['ndcg@3']:.4f}" in run(line)[0] and "NDCG@3" in Path("c.svg").read_text()


def test_the_trials_of_a_model_without_epochs_are_drawn(run):
    rows = "user,item\n" + "".join(f"{n % 23},{n * n % 61}\n" for n in range(400))
    run("train rows --model ease --out m --plot c.svg", rows=rows)
    assert "regularization 200.0" in Path("c.svg").read_text()


def test_rows_come_from_a_pipe_and_a_closed_pipe_is_quiet(run):
    run("train rows --model linear --out model --epochs 1", rows=CLICKS)
    command = [sys.executable, "-m", "mxcy", "predict", "model", "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env={**os.environ, "PYTHONPATH": str(SAVED.parents[1])}, **pipes) as process:
        process.stdin.write(b"news,30\n" * 50_000)
        process.stdin.close()
        assert float(process.stdout.readline()) == pytest.approx(run("predict model rows")[0][0])
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_the_demo_says_that_it_is_generated_and_beats_the_baselines(run):
    out, messages = run("demo --plot demo.svg")
    assert [line.split("\t")[0] for line in out.splitlines()[-6:]] == ["c1"] * 3 + ["c2"] * 3
    assert "generated shop" in messages and "seconds to fit" in Path("demo.svg").read_text()
    ndcg = {name.strip(): float(value) for name, value in re.findall(r"^(\D+?) +(0\.\d+)", out, re.MULTILINE)}
    assert ndcg["auto"] > max(value for name, value in ndcg.items() if name.startswith("("))


def test_the_package_runs_as_a_program():
    result = subprocess.run([sys.executable, "-m", "mxcy", "--version"], capture_output=True, text=True, check=True)
    assert result.stdout == f"mxcy {mx.__version__}\n"


def test_quality_on_movielens(run, shared_data):
    header, *rows = (shared_data / "ml-latest-small" / "ratings.csv").read_text().splitlines(keepends=True)
    test = rows[4::5]
    del rows[4::5]
    files = {"train": "".join([header, *rows]), "test": "".join([header, *test])}
    messages = run("train train --model mf --out model --test test", **files)[1]
    error = np.sqrt(np.mean((run("predict model test")[0] - [float(row.split(",")[2]) for row in test]) ** 2))
    assert figure("RMSE", messages) == pytest.approx(error, abs=1e-4)
    assert error <= 0.865


@pytest.mark.parametrize(("model", "floor"), [("linear", 0.735), ("dlrm", 0.73)])
def test_quality_on_criteo_does_not_slip(run, shared_data, model, floor):
    rows = (shared_data / "criteo" / "train-10k.txt").read_text().splitlines(keepends=True)
    files = {"train": "".join(rows[:8000]), "test": "".join(rows[8000:])}
    score = figure("AUC", run(f"train train --model {model} --out model --test test", **files)[1])
    assert score >= floor


def test_quality_on_a9a(run, shared_data):
    files = {name: (shared_data / "libsvm" / file).read_text() for name, file in (("train", "a9a"), ("test", "a9a.t"))}
    assert figure("AUC", run("train train --model fm --out model --epochs 2 --test test", **files)[1]) >= 0.90


def test_a_test_that_skipgram_cannot_pass_is_refused_before_training(run):
    assert "--split time" in run("train rows.csv --model skipgram --out m --split last", status=1)[1]


def test_an_error_tells_what_is_remembered_of_the_training_file(run):
    run("train rows --model popular --out m --sep ;", rows=RATINGS.replace(",", ";"))
    assert "like the training file, with sep=';'" in run("predict m commas", status=1, commas=RATINGS)[1]


@pytest.mark.parametrize(
    ("command", "hint"),
    [("", "Train a model on a file"), ("recommend model 42", "[--user ID"), ("--verbose", "arguments: --verbose")],
)
def test_a_wrong_command_line_shows_the_right_one(command, hint, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert hint in capsys.readouterr().err
