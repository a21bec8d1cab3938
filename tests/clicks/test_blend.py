import logging
import pickle

import numpy as np
import pytest
from scipy.special import expit

from mxcy import recommend
from mxcy.recommend.data import crosses
from mxcy.recommend.models import click_blend
from mxcy.recommend.models.click_blend import ClickBlend
from mxcy.recommend.training.blending import Part, blended
from mxcy.recommend.training.run import Run


def table(rng, count, first=0):
    """The label is decided by the slot, and by a coin for each pair of a user and an ad."""
    (users, ads), slots = rng.integers(20, size=(2, count)), rng.integers(4, size=count)
    coins = np.random.default_rng(0).choice([-2.0, 2.0], (20, 20))
    columns = {"viewer": first + users, "ad": ads, "slot": slots}
    labels = rng.random(count) < expit(coins[users, ads] + slots - 1.5)
    return {"label": labels.astype(int)} | {name: [f"v{each}" for each in cells] for name, cells in columns.items()}


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    return ClickBlend(epochs=4, batch_size=128).fit(table(rng, 2500)), table(rng, 500)


@pytest.fixture
def few_members(monkeypatch):
    monkeypatch.setattr(
        click_blend, "MEMBERS", {name: click_blend.MEMBERS[name] for name in ("crosses", "linear", "fm")}
    )


def test_a_blend_remembers_pairs_that_a_linear_model_cannot(fitted):
    model, test = fitted
    assert next(iter(model.members)) == "crosses" and model.evaluate(test)["auc"] > 0.82
    assert {curve.setting["model"] for curve in model.history} == click_blend.MEMBERS.keys() - {"din"}


def test_a_blend_is_saved_and_grows(fitted, rng, tmp_path):
    (model, test), new = fitted, table(rng, 2000, first=20)
    model.save(tmp_path / "model")
    loaded, before = recommend.load(tmp_path / "model", mmap=True), model.predict(test)
    np.testing.assert_array_equal(loaded.predict(test), before)
    grown = model._draft().partial_fit(new)
    np.testing.assert_array_equal(loaded.partial_fit(new).predict(test), grown.predict(test))
    np.testing.assert_array_equal(model.predict(test), before)
    later = table(rng, 500, first=20)
    assert model.evaluate(later)["auc"] < 0.7 and min(grown.evaluate(each)["auc"] for each in (later, test)) > 0.8


def test_a_blend_is_exported(fitted, tmp_path):
    runtime, (model, test) = pytest.importorskip("onnxruntime"), fitted
    model.export_onnx(tmp_path / "model.onnx")
    (inputs,), session = model.inputs(test), runtime.InferenceSession(tmp_path / "model.onnx")
    named = dict(zip(("ids", "values", "statistics"), inputs))
    (scores,) = session.run(None, {each.name: named[each.name] for each in session.get_inputs()})
    np.testing.assert_allclose(scores, model.predict(test), rtol=1e-4)


def test_fifty_rows_get_a_linear_model(rng):
    rows = table(rng, 50)
    model = ClickBlend().fit(rows)
    assert model.members == {"linear": 1.0}
    np.testing.assert_allclose(model.predict(rows), recommend.Linear().fit(rows).predict(rows), rtol=1e-5)


def test_a_long_log_is_sampled_and_what_costs_too_much_is_left_out(rng, monkeypatch, caplog):
    monkeypatch.setitem(click_blend.TRIAL_ROWS, 1, 1500)
    monkeypatch.setitem(click_blend.WORK, 1, 1e3)
    with caplog.at_level(logging.INFO, "mxcy"):
        model = ClickBlend(effort=1, batch_size=256).fit(table(rng, 3500))
    assert {curve.setting["model"] for curve in model.history} == {"crosses", "linear"}
    assert "dcn is left out" in caplog.text and "crosses, with the weight" in caplog.text


def test_a_blend_resumes_with_the_members_that_it_chose(few_members, rng, tmp_path, monkeypatch):
    rows, options = table(rng, 1500), {"epochs": 2, "batch_size": 256}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Run, "finish", lambda *_: 1 / 0)
        ClickBlend(**options).fit(rows, checkpoint=tmp_path / "run")
    whole = ClickBlend(**options).fit(rows)
    monkeypatch.delattr(ClickBlend, "_choose")
    ClickBlend(**options).fit(rows, checkpoint=tmp_path / "run", resume=True)
    np.testing.assert_array_equal(recommend.load(tmp_path / "run").predict(rows), whole.predict(rows))


def test_a_quantized_blend_is_saved(few_members, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(click_blend, "blended", lambda *_: {"fm": Part(0.5, 1.0), "linear": Part(0.5, 1.0)})
    model = ClickBlend(epochs=1).fit(rows := table(rng, 200))
    exact = model.predict(rows)
    model.quantize(4).save(tmp_path / "model")
    assert 0 < np.abs(model.predict(rows) - exact).max() < 0.01
    np.testing.assert_array_equal(recommend.load(tmp_path / "model").predict(rows), model.predict(rows))


def test_a_blend_attends_to_a_bag(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(click_blend, "MEMBERS", {name: click_blend.MEMBERS[name] for name in ("linear", "din")})
    past, labels = rng.integers(100, size=(800, 2)), rng.integers(2, size=800)
    rows = {"label": labels, "item": [f"i{(a + 1 - hit) % 100}" for (a, _), hit in zip(past, labels)]}
    rows["past"] = [f"i{a}|i{b}" for a, b in past]
    ClickBlend(epochs=3, batch_size=32).fit(rows).save(tmp_path / "model")
    model = recommend.load(tmp_path / "model").partial_fit(rows, 1)
    assert next(iter(model.members)) == "din" and model.evaluate(rows)["auc"] > 0.95


def test_stacking_finds_the_weights_and_drops_noise(rng):
    first, second, noise = rng.normal(size=(3, 20_000))
    labels = rng.random(20_000) < expit(first + 0.5 * second - 1)
    parts = blended({"noise": noise - 1, "second": second - 1, "first": first - 1}, labels, np.ones(20_000), -1.0)
    assert {name: part.weight for name, part in parts.items()} == pytest.approx({"first": 1, "second": 0.5}, abs=0.06)


def test_a_gain_that_may_be_luck_adds_no_member(rng):
    truth, first, second = rng.normal(size=(3, 300))
    logits = {"first": truth + first / 4, "second": truth + second / 4}
    (part,) = blended(logits, rng.random(300) < expit(truth), np.ones(300), 0.0).values()
    assert part.weight == 1


def test_a_counted_row_is_described_by_the_other_rows(rng):
    model, rows = recommend.Linear(), table(rng, 300)
    coded = model.prepare(rows)
    counts = pickle.loads(pickle.dumps(crosses.CrossCounts(np.array([[0, 1]])).added(coded, 3)))
    (block,) = coded.blocks()
    equal = (block.cells[:, None, :2] == block.cells[:, :2]).all(axis=2) & ~np.eye(300, dtype=bool)
    positives, total = equal @ rows["label"], equal.sum(axis=1)
    expected = np.log1p(total) / 4, np.log((positives + 1) / (total - positives + 1))
    np.testing.assert_allclose(counts.statistics(block, 3, 0.5, counted=True).T[:2], expected, atol=1e-6)
