import json
import os
import shutil
from pathlib import Path

import pytest

from mxcy import recommend
from tests.processes import output_of
from tests.recommend.test_recommenders import make, tastes
from tests.recommend.toy import weights_of

MODELS = Path(__file__).parents[1] / "models"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(MODELS / "format-2-mf", tmp_path / "model"))


def edit(folder, path, value):
    manifest = part = json.loads((folder / "model.json").read_text())
    *keys, last = path
    for key in keys:
        part = part[key]
    part[last] = value
    (folder / "model.json").write_text(json.dumps(manifest))


def test_a_stored_model_of_format_2_opens(folder):
    model = recommend.load(folder)
    assert model.recommend("cy") == [("7", pytest.approx(3.102072))]
    assert "di" in model.partial_fit(recommend.Interactions(["di"], ["7"], [2])).users


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 1, "version 1, which no release"),
        (["version"], 3, "checksum"),
        (["version"], 4, "Upgrade mxcy"),
        (["model"], "os.system", "needs its class imported"),
        (["model"], [], "damaged"),
        (["arrays"], "../arrays-0000000000000000.bin", "missing"),
        (["options", "dim"], 4096, "does not fit"),
        (["options", "dim"], 10**12, "dim must be"),
        (["options", "shell"], "x", "damaged"),
        (["setting", "learning_rate"], "fast", "learning_rate must be"),
        (["history"], [{"setting": 1}], "damaged"),
        (["state", "users"], ["ann", "ann", "cy"], "distinct"),
        (["state", "users"], ["ann", "bo"], "damaged"),
        (["state", "items"], ["007"], "damaged"),
        (["state", "spread"], 0, "scale"),
        (["state", "columns"], {"source": "x"}, "columns"),
        (["layout", "weights/user_bias_weight", "shape"], [2**40, 2**40], "past the end"),
        (["layout", "weights/user_bias_weight", "shape"], [-1, 1], "no valid"),
        (["layout", "weights/user_bias_weight", "dtype"], "object", "no valid"),
        (["layout", "weights/user_bias_weight", "offset"], -64, "no valid"),
        (["layout", "state/seen_indices", "offset"], 0, "damaged"),
        (["layout", "state/seen_indptr", "offset"], 0, "damaged"),
        (["layout"], {}, "lacks"),
    ],
)
def test_a_damaged_manifest_is_refused(folder, path, value, message, mmap):
    edit(folder, path, value)
    with pytest.raises(recommend.InputError, match=message):
        recommend.load(folder, mmap)


@pytest.mark.parametrize("value", [None, "1", float("nan"), 10**12, [1]])
@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("saved/model-2-deepfm/model", ["state", "spreads", 0, "percentiles", 3]),
        ("saved/model-2-deepfm/model", ["state", "spreads", 0, "exact"]),
    ],
)
def test_a_damaged_spread_of_numbers_is_refused(tmp_path, model, path, value):
    folder = Path(shutil.copytree(MODELS.parent / model, tmp_path / "model"))
    edit(folder, path, value)
    with pytest.raises(recommend.InputError, match="damaged"):
        recommend.load(folder)


@pytest.mark.parametrize("fields", [True, 1.0, 0, 10**9])
def test_a_damaged_count_of_fields_is_refused(tmp_path, fields):
    folder = Path(shutil.copytree(MODELS.parent / "saved/model-2-linear/model", tmp_path / "model"))
    edit(folder, ["state", "fields"], fields)
    with pytest.raises(recommend.InputError, match="fields"):
        recommend.load(folder)


def test_a_manifest_that_was_changed_is_refused_and_one_that_was_indented_is_not(folder):
    (model := recommend.load(folder)).save(folder)
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()), indent=2))
    assert recommend.load(folder).recommend("cy") == model.recommend("cy")
    edit(folder, ["state", "mean"], model.mean + 1)
    with pytest.raises(recommend.InputError, match="manifest does not match its checksum"):
        recommend.load(folder)


def test_damaged_arrays_are_refused(folder):
    (arrays,) = folder.glob("*.bin")
    arrays.write_bytes(b"\xff" + arrays.read_bytes()[1:])
    with pytest.raises(recommend.InputError, match="checksum"):
        recommend.load(folder)
    for size in (100, 0):
        os.truncate(arrays, size)
        with pytest.raises(recommend.InputError, match="damaged"):
            recommend.load(folder, mmap=True)


def test_mapped_weights_are_the_file_and_outlive_its_replacement(folder):
    model, (arrays,) = recommend.load(folder, mmap=True), folder.glob("*.bin")
    place = json.loads((folder / "model.json").read_text())["layout"]["weights/item_factors_weight"]
    with open(arrays, "r+b") as file:
        file.seek(place["offset"])
        file.write(b"\x00\x00\x80\x3f")
    recommend.Popular().fit(tastes()).save(folder)
    assert model.item_embeddings()[0, 0] == 1 and not arrays.exists()


@pytest.mark.parametrize("step", [1, 2])
def test_a_save_that_is_cut_off_leaves_the_old_model(folder, monkeypatch, step):
    old, new, replace, calls = weights_of(recommend.load(folder)), make("popular").fit(tastes()), os.replace, []
    (folder / "notes.txt").write_text("mine")

    def failing(*paths):
        calls.append(None)
        if len(calls) == step:
            raise OSError(28, "No space left on device")
        replace(*paths)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(OSError, match="No space"):
        new.save(folder)
    assert weights_of(recommend.load(folder)) == old
    new.save(folder)
    assert recommend.load(folder).recommend(0) == new.recommend(0)
    assert sorted(path.suffix for path in folder.iterdir()) == [".bin", ".json", ".txt"]


def test_only_a_model_is_replaced(tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(recommend.InputError, match="is not a model"):
        make("popular").fit(tastes(), checkpoint=tmp_path)


def test_a_killed_search_resumes_and_the_old_model_lasts_until_then(folder):
    old, path = weights_of(recommend.load(folder)), folder.parent / "rows.csv"
    path.write_text("".join(f"{row % 31},{row * row % 37}\n" for row in range(400)))
    program = f"""
        import itertools
        from mxcy import recommend
        rows = recommend.read_interactions({str(path)!r})
        validate, calls = recommend.ALS.validate, itertools.count()
        recommend.ALS.validate = lambda *arguments: os._exit(0) if next(calls) == 5 else validate(*arguments)
        recommend.ALS(dim=4, alpha=2).fit(rows, checkpoint={str(folder)!r})
    """
    output_of(program)
    assert (folder / "checkpoint.json").exists() and weights_of(recommend.load(folder)) == old
    resumed = recommend.ALS(dim=4, alpha=2).fit(path, checkpoint=folder, resume=True)
    assert weights_of(resumed) == weights_of(recommend.ALS(dim=4, alpha=2).fit(path))
