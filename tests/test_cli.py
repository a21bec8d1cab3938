import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

import mxcy as mx
from mxcy.cli import main
from mxcy.recommend._metrics import auc

SAVED = Path(__file__).parent / "models"
RATINGS = "user,item,rating\nann,007,5\nann,7,4\nbo,007,2\nbo,7,1\ncy,007,4\n"
CLICKS = "click,site,views\n1,news,30\n0,shop,1\n1,news,20\n0,shop,2\n0,news,1\n"
LIBSVM = "+1 1:1 9000000000:4\n-1 2:1\n+1 1:2\n-1 2:1 9000000000:1\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Write the given files, run a command line, and return the printed numbers and the messages."""
    monkeypatch.chdir(tmp_path)

    def call(command, status=0, **files):
        for name, text in files.items():
            Path(name).write_text(text)
        actual = main(command.split())
        out, err = capsys.readouterr()
        assert actual == status, err
        return np.array(out.split(), float), err

    return call


def figure(name, messages):
    return float(re.search(rf"Test.*?{name} ([\d.]+)", messages)[1])


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def saved(folder):
    manifest = json.loads(Path(folder, "model.json").read_text())
    arrays = mx.nd.load(Path(folder, manifest["arrays"]))
    return manifest["settings"], {name: array.asnumpy() for name, array in arrays.items()}


def test_mf_predicts_by_its_formula_and_falls_back_for_unknown_ids(run):
    run("train ratings --model mf --out model --dim 3", ratings=RATINGS)
    predictions, messages = run("predict model pairs", pairs="item;user\n7;cy\n\n7;new\n07;bo\n07;new\n")
    settings, weights = saved("model")
    users, items = weights["user_bias_weight"].ravel(), weights["item_bias_weight"].ravel()
    product = weights["user_factors_weight"][2] @ weights["item_factors_weight"][1]
    expected = 3.2 + settings["spread"] * np.array([users[2] + items[1] + product, items[1], users[1], 0])
    np.testing.assert_allclose(predictions, expected, rtol=1e-5)
    assert "Of 4 rows, 2 have a user and 2 an item that training never saw" in messages


def test_fm_predicts_by_its_formula(run):
    run("train rows --model fm --out model --dim 2", rows=LIBSVM)
    predictions, messages = run("predict model new", new="1:4 2:1 3:7 9000000000:2\n")
    weights, values = saved("model")[1], np.array([4 / 2, 1, 2 / 4])
    pairs = np.triu(np.outer(values, values) * (weights["factors"] @ weights["factors"].T), 1).sum()
    logit = weights["bias"] + values @ weights["weight"] + pairs
    np.testing.assert_allclose(predictions, 1 / (1 + np.exp(-logit)), rtol=1e-5)
    assert "never saw 1 of 4 features" in messages


def test_fm_learns_a_pair_that_linear_cannot(run, rng):
    sides = rng.integers(6, size=(500, 2))
    rows = [f"{(user + ad) % 2},u{user},a{ad}\n" for user, ad in sides]
    files = {"train": "".join(rows[:400]), "test": "".join(rows[400:])}
    assert figure("AUC", run("train train --model linear --out model --test test --epochs 3", **files)[1]) < 0.65
    assert figure("AUC", run("train train --model fm --out model --test test")[1]) > 0.99


@pytest.mark.parametrize(("model", "text"), [("mf", RATINGS), ("fm", CLICKS), ("linear", LIBSVM)])
def test_the_seed_decides_the_model_and_the_test_file_does_not(run, model, text):
    text += text.partition("\n")[2] * 5
    for folder, options in {"a": "", "b": "--seed 0 --test rows", "c": "--seed 1"}.items():
        run(f"train rows --model {model} --out {folder} --epochs 2 {options}", rows=text)
    assert contents("a") == contents("b") != contents("c")


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("mf", "ann,007\nbo,7\n", [4.207564, 2.017366]),
        ("fm", "site,views,price\nnews,25,2\nshop,1,\n", [0.5982644, 0.1784058]),
    ],
)
def test_models_of_format_1_open(run, name, rows, expected):
    shutil.copytree(SAVED / f"format-1-{name}", "model")
    np.testing.assert_allclose(run("predict model rows", rows=rows)[0], expected, rtol=1e-5)


def test_a_model_replaces_a_model_and_keeps_other_files(run):
    run("train rows --model mf --out a/b --epochs 1", rows=RATINGS)
    Path("a/b/notes.txt").write_text("mine")
    run("train rows --model linear --out a/b --epochs 1", rows=CLICKS)
    assert (len(contents("a/b")), contents("a/b")["notes.txt"], saved("a/b")[0]["model"]) == (3, b"mine", "linear")


@pytest.mark.parametrize("failing", [".params", ".json"])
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
        ("*.json", b'"version": 1', b'"version": 2', "has format version 2"),
        ("*.json", b'"dim": 2', b'"dim": 2000000000', "is damaged"),
        ("*.json", b'"spread"', b'"other"', "is damaged"),
        ("*.json", b'"arrays-', b'"../arrays-', "is damaged"),
        ("*.params", b"bias", b"bais", "checksum"),
    ],
)
def test_a_damaged_or_later_model_is_refused(run, pattern, old, new, message):
    (path,) = Path(shutil.copytree(SAVED / "format-1-mf", "model")).glob(pattern)
    path.write_bytes(path.read_bytes().replace(old, new))
    assert message in run("predict model rows", status=1, rows=RATINGS)[1]


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("train rows --model mf --out model", RATINGS + "cy,7,n/a\n", "rows, line 7: the rating 'n/a' is not a number"),
        ("train rows --model fm --out model", LIBSVM + "1 2:\n", "rows, line 5: the value in '2:'"),
        ("train rows --model mf --out model", LIBSVM, "Use fm or linear"),
        ("train rows --model fm --out model", "1,a\n1,b\n", "every row has the same label"),
        ("train rows --model mf --out model", "", "rows is empty"),
        ("train rows --model mf --out model --test absent", RATINGS, "absent: No such file"),
        ("train rows --model mf --out model --ignore time", RATINGS, "--ignore does not apply to mf"),
        ("train rows --model linear --out model --dim 4", CLICKS, "--dim does not apply to linear"),
        ("train rows --model mf --out rows/model", RATINGS, "rows is a file"),
        ("train . --model mf --out model", "", "not a regular file"),
        ("predict model rows", RATINGS, "model is not a model"),
    ],
)
def test_an_error_is_one_line_and_saves_nothing(run, command, text, message):
    (line,) = run(command, status=1, rows=text)[1].splitlines()
    assert message in line
    assert os.listdir() == ["rows"]


def test_the_demo_says_that_it_is_generated_and_beats_the_mean(run):
    messages = run("demo")[1]
    assert "generated ratings" in messages
    assert figure("RMSE", messages) < 0.7 * figure("gives", messages)


def test_the_package_runs_as_a_program():
    result = subprocess.run([sys.executable, "-m", "mxcy", "--version"], capture_output=True, text=True, check=True)
    assert result.stdout == f"mxcy {mx.__version__}\n"


def test_auc_is_the_mann_whitney_statistic(rng):
    labels, scores = rng.integers(2, size=200), rng.integers(9, size=200)
    positives, negatives = scores[labels == 1], scores[labels == 0]
    expected = mannwhitneyu(positives, negatives).statistic / (len(positives) * len(negatives))
    assert auc(labels, scores) == pytest.approx(expected)


def test_quality_on_movielens(run, shared_data):
    header, *rows = (shared_data / "ml-latest-small" / "ratings.csv").read_text().splitlines(keepends=True)
    test = rows[4::5]
    del rows[4::5]
    files = {"train": "".join([header, *rows]), "test": "".join([header, *test])}
    messages = run("train train --model mf --out model --test test", **files)[1]
    error = np.sqrt(np.mean((run("predict model test")[0] - [float(row.split(",")[2]) for row in test]) ** 2))
    assert figure("RMSE", messages) == pytest.approx(error, abs=1e-4)
    assert error <= 0.865


@pytest.mark.parametrize("model", ["fm", "linear"])
def test_quality_on_criteo(run, shared_data, model):
    rows = (shared_data / "criteo" / "train-10k.txt").read_text().splitlines(keepends=True)
    files = {"train": "".join(rows[:8000]), "test": "".join(rows[8000:])}
    score = figure("AUC", run(f"train train --model {model} --out model --test test", **files)[1])
    assert score >= 0.745


@pytest.mark.parametrize("model", ["fm", "linear"])
def test_quality_on_a9a(run, shared_data, model):
    files = {name: (shared_data / "libsvm" / file).read_text() for name, file in (("train", "a9a"), ("test", "a9a.t"))}
    assert figure("AUC", run(f"train train --model {model} --out model --test test", **files)[1]) >= 0.90
