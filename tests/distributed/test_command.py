"""`mxcy train --kvstore` under mpiexec."""

import copy
import json
import os
import shutil

import numpy as np
import pytest

from mxcy import recommend
from mxcy.cli import main
from tests.distributed.jobs import launch, run


@pytest.fixture
def folder(tmp_path, monkeypatch, rng):
    """A click log and ratings, in numbers of rows that the ranks cannot divide evenly."""
    monkeypatch.chdir(tmp_path)
    users, items = rng.integers(0, 12, (2, 301))
    clicks = rng.random(301) < np.where(users % 2 == items % 2, 0.8, 0.2)
    (tmp_path / "clicks").write_text("click,user,item\n" + "".join(map("{:d},u{},i{}\n".format, clicks, users, items)))
    (tmp_path / "ratings").write_text("user,item,rating\n" + "".join(map("{},{},{}\n".format, users, items, users % 5)))
    return tmp_path


def succeed(ranks, folder, *lines):
    done = run(ranks, "command", -1, *lines, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done


def test_a_killed_run_resumes_to_the_model_of_one_process(folder):
    # With all the rows in one batch, it does not matter which rank has which.
    line = "train clicks --model wide-deep --epochs 4 --batch-size 400 --max-features 20 --split random --out"
    assert main(f"{line} alone".split()) == 0
    assert run(2, "command", 2, f"{line} job --kvstore dist_sync", cwd=folder).returncode != 0
    shutil.copytree("job", "copy")
    assert main(f"{line} copy --resume".split()) == 0

    (folder / "liked").write_text("user,item\n" + "".join(f"{at // 12},{at % 12}\n" for at in range(144)))
    others = [
        "train clicks --model linear --batch-size 400 --out searched --kvstore dist_sync",
        "train ratings --model mf --epochs 2 --batch-size 100 --out mf --kvstore dist_async --test ratings",
        "train ratings --model two-tower --epochs 1 --out towers --kvstore dist_sync --test liked --json",
    ]
    done = succeed(3, folder, f"{line} job --kvstore dist_sync --resume --json", *others)
    assert done.stderr.count("Resuming after 2 epochs") == 1 and done.stderr.count("Test ") == 3
    assert done.stderr.count("Validation log loss") == 2
    expected = recommend.load("alone")
    resumed, towers = map(json.loads, done.stdout.splitlines())
    assert towers["metrics"] == pytest.approx(dict(recommend.load("towers").evaluate("liked")))
    held_out = recommend.read_clicks("clicks").split()[1]
    assert resumed["metrics"] == pytest.approx(dict(recommend.load("job").evaluate(held_out)))
    assert resumed["history"][0]["loss"] == pytest.approx(expected.history[0].loss, rel=1e-5)
    assert len(os.listdir("job")) == len(os.listdir("alone")), "the shards go once the model is saved"
    # The last bias starts with a gradient that is only rounding, and Adam makes a visible step of that.
    for name in ("job", "copy"):
        np.testing.assert_allclose(recommend.load(name).predict("clicks"), expected.predict("clicks"), atol=1e-3)
    later = [recommend.load(name).partial_fit("clicks", 2).predict("clicks") for name in ("job", "alone")]
    np.testing.assert_allclose(*later, atol=1e-3)


def test_bad_input_ends_the_job_with_its_message(folder):
    line = "train missing --model linear --out model --kvstore dist_sync"
    done = launch(2, "-m", "mxcy", *line.split(), cwd=folder, patience=40)
    assert done.returncode != 0 and "missing" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("line", "words"), [("ratings --model ease", "--kvstore"), ("- --model linear", "standard input")]
)
def test_what_ranks_cannot_share_is_refused(folder, capsys, line, words):
    assert main(f"train {line} --out model --kvstore dist_sync".split()) == 1
    assert words in capsys.readouterr().err


def test_als_searches_and_resumes_on_ranks_to_the_model_of_one_process(folder, rng):
    (folder / "liked").write_text("user,item\n" + "".join(map("{},{}\n".format, *rng.integers(40, size=(2, 500)))))
    line = "train liked --model als --dim 4 --alpha 2 --split random --out"
    assert main(f"{line} alone".split()) == 0
    assert run(2, "command", 2, f"{line} job --kvstore dist_sync", cwd=folder).returncode != 0
    assert "Resuming after 2 epochs" in succeed(3, folder, f"{line} job --kvstore dist_sync --resume").stderr
    job, alone = map(recommend.load, ("job", "alone"))
    assert job.setting == alone.setting and job.history[-1].loss == pytest.approx(alone.history[-1].loss, rel=1e-4)
    np.testing.assert_allclose(job.predict("liked"), alone.predict("liked"), atol=1e-4)


def test_quality_on_criteo(folder, shared_data, capsys):
    rows = (shared_data / "criteo" / "train-10k.txt").read_text().splitlines(keepends=True)
    (folder / "train").write_text("".join(rows[:8000]))
    (folder / "test").write_text("".join(rows[8000:]))
    line = "train train --model linear --epochs 7 --learning-rate 0.025 --test test --json --out"
    assert main(f"{line} alone".split()) == 0
    alone = json.loads(capsys.readouterr().out)
    done = succeed(2, folder, *(f"{line} {store} --kvstore {store}" for store in ("dist_sync", "dist_async")))
    synchronous, asynchronous = map(json.loads, done.stdout.splitlines())
    for report in (synchronous, asynchronous):
        assert report["metrics"]["auc"] >= alone["metrics"]["auc"] - 0.003 > 0.73
        assert report["metrics"]["log_loss"] <= alone["metrics"]["log_loss"] + 0.003


def of_two_ranks(model, examples, rng, *_):
    """Yield as one batch the single batch that each of two ranks makes of its own rows."""
    parts = [next(recommend.GradientModel.own_batches(model, examples, copy.deepcopy(rng), at, 2)) for at in (0, 1)]
    assert [len(users) for users, *_ in parts] == [32, 32], "30 rows each, and the filling"
    yield type(parts[0])(map(np.concatenate, zip(*parts)))


def test_no_model_gathers_a_table_and_hard_negatives_train_as_in_one_process(folder, monkeypatch):
    (folder / "liked").write_text("user,item\n" + "".join(f"{at % 23},{at % 17}\n" for at in range(60)))
    (folder / "genres").write_text("item,genre\n" + "".join(f"{at},g{at % 3}\n" for at in range(17)))
    (folder / "text").write_text("a b c d\nb d e\n" * 10)
    line = "train liked --model bpr --epochs 3 --batch-size 200 --out"
    others = {
        "two-tower": "liked --item-features genres",
        "skipgram": "text",
        **dict.fromkeys(["fm", "deepfm", "dlrm"], "clicks"),
    }
    lines = [f"{line} job", *(f"train {rows} --model {name} --epochs 1 --out {name}" for name, rows in others.items())]
    succeed(2, folder, *(f"{each} --kvstore dist_sync" for each in lines))
    monkeypatch.setattr(recommend.BPR, "own_batches", of_two_ranks)
    assert main(f"{line} alone".split()) == 0
    np.testing.assert_allclose(*(recommend.load(name).item_embeddings() for name in ("job", "alone")), atol=1e-5)


def test_sasrec_trains_on_ranks_and_auto_says_what_to_use(folder):
    walks = (f"{user},{(user + step) % 20},{step}\n" for user in range(101) for step in range(5))
    (folder / "walks").write_text("user,item,time\n" + "".join(walks))
    options = "--epochs 10 --dim 16 --dropout 0.1 --learning-rate 0.02 --batch-size 128"
    succeed(2, folder, f"train walks --model sasrec {options} --out job --kvstore dist_sync")
    assert recommend.load("job").recommend_for([3, 4], 1)[0][0] == "5"
    refused = run(2, "command", -1, "train walks --out blend --kvstore dist_sync", cwd=folder)
    assert refused.returncode != 0 and "use als, two-tower or sasrec" in refused.stderr
