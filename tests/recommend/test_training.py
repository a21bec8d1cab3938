import numpy as np
import pytest

import mxcy as mx
from mxcy import recommend
from tests.recommend.toy import Toy, toy_data, weights_of


def test_fit_chooses_on_held_out_rows_and_then_trains_on_all():
    model = Toy().fit(toy_data())
    strong, weak, final = model.history
    assert min(weak.validation) < min(strong.validation) and not final.validation
    assert model.setting == {**weak.setting, "epochs": int(np.argmin(weak.validation)) + 1}
    figures = model.evaluate(toy_data(seed=1))
    assert figures["rmse"] < 0.3 * figures.baseline["rmse"]
    assert str(figures) == f"RMSE {figures['rmse']:.4f} (zero gives {figures.baseline['rmse']:.4f})"
    assert weights_of(Toy(**model.setting).fit(toy_data())) == weights_of(model)


def test_what_is_given_is_not_searched():
    assert [curve.setting["regularization"] for curve in Toy(regularization=1).fit(toy_data()).history] == [1, 1]
    (curve,) = Toy(epochs=2).fit(toy_data()).history
    assert len(curve.loss) == 2 and curve.loss[1] < curve.loss[0] and not curve.validation


@pytest.mark.parametrize("cut", [1, 2, 4, 5, 9, 10])
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch, cut):
    whole, train_epoch, calls = Toy().fit(toy_data()), Toy.train_epoch, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == cut + 1:
            raise KeyboardInterrupt
        return train_epoch(*arguments)

    monkeypatch.setattr(Toy, "train_epoch", interrupted)
    monkeypatch.setattr("mxcy.recommend.training.run.WORK_PER_CHECKPOINT", 0)
    with pytest.raises(KeyboardInterrupt):
        Toy().fit(toy_data(), checkpoint=tmp_path)
    for model, data in (Toy(seed=1), toy_data()), (Toy(), toy_data(seed=1)):
        with pytest.raises(ValueError, match="other data or options"):
            model.fit(data, checkpoint=tmp_path, resume=True)
    resumed = Toy().fit(toy_data(), checkpoint=tmp_path, resume=True)
    assert len(calls) == 1 + sum(len(curve.loss) for curve in whole.history)
    assert weights_of(resumed) == weights_of(whole) == weights_of(recommend.load(tmp_path))
    assert resumed.history == whole.history and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("mmap", [False, True])
def test_a_loaded_model_trains_on_as_if_it_had_never_been_saved(tmp_path, mmap):
    model = Toy(epochs=2).fit(toy_data())
    model.save(tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    loaded = recommend.load(tmp_path, mmap=mmap)
    for ids in (20, 30):
        assert weights_of(loaded.partial_fit(toy_data(ids), 8)) == weights_of(model.partial_fit(toy_data(ids), 8))
    assert loaded.evaluate(toy_data(30, seed=1))["rmse"] < 0.2
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_the_context_holds_the_parameters(tmp_path):
    Toy(epochs=1, ctx=mx.cpu(1), kvstore=mx.kv.create("local")).fit(toy_data(), checkpoint=tmp_path)
    for ctx in (mx.cpu(), mx.cpu(2)):
        assert recommend.load(tmp_path, ctx=ctx).network.collect_params().list_ctx() == [ctx]


@pytest.mark.parametrize("options", [{"epochs": 0}, {"dim": 2.5}, {"dim": None}, {"learning_rate": float("nan")}])
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        Toy(**options)


def test_a_model_that_diverged_cannot_be_saved(tmp_path):
    model = Toy(epochs=3, learning_rate=1e30)
    with pytest.raises(ValueError, match="diverged"):
        model.fit(toy_data())
    with pytest.raises(ValueError, match="not trained"):
        model.save(tmp_path)


def test_climbing_follows_each_ladder_downhill():
    errors = {}

    def trial(setting):
        return errors.setdefault((setting["a"], setting["b"]), abs(setting["a"] - 4) + abs(setting["b"] - 1))

    recommend.climb(trial, {"a": 2, "b": 3}, {"a": range(9), "b": range(9)})
    assert list(errors) == [(2, 3), (3, 3), (4, 3), (5, 3), (4, 4), (4, 2), (4, 1), (4, 0)]
