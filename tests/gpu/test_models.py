"""The recommenders and the benchmarks' own logic, with nothing computed on the host."""

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from bench import gpu as benchmark
from mxcy import initializer, recommend
from mxcy.cli import main

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")


def test_the_benchmarks_give_every_figure():
    figures = list(benchmark.figures(scale=1e-5, calls=1, rounds=1))
    assert len(figures) == 13 and [figure.name for figure in figures[-4:]] == ["mf", "fm", "bags", "dlrm"]
    assert all(figure.seconds > 0 and figure.name in str(figure) for figure in figures)


def data_for(cls):
    rng = np.random.default_rng(0)
    matrix = scipy.sparse.random(60, 12, 0.3, "csr", random_state=0, data_rvs=lambda n: rng.integers(1, 6, n))
    if issubclass(cls, recommend.ClickModel):
        return recommend.read_clicks(matrix, rng.integers(0, 2, 60))
    if cls is recommend.SkipGram:
        return recommend.read_sequences(rng.integers(0, 12, (20, 8)).tolist())
    return recommend.read_interactions(matrix)


MODELS = {name: cls for name, cls in recommend.models().items() if cls.__module__.startswith("mxcy.")}


def _draw_alike(array, distribution, scale):
    """Each device has its own random values, so the first weights come from NumPy."""
    values = np.random.default_rng(array.size).uniform(-scale, scale, array.shape)
    initializer._writing.write(array, lambda out: mx.nd.array(values, out.context, out.dtype).copyto(out))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_and_predicts_on_the_gpu_as_on_the_cpu(name, tmp_path, monkeypatch):
    monkeypatch.setattr(initializer._rules, "draw", _draw_alike)
    monkeypatch.setattr(mx.sym, "Dropout", lambda data, *_, **__: data)
    cls = MODELS[name]
    small = {key: value for key, value in {"dim": 4, "epochs": 1}.items() if key in cls().options}
    data = data_for(cls)
    model = cls(ctx=mx.gpu(), **small).fit(data)
    if cls.has_epochs:
        assert all(each.list_ctx() == [mx.gpu()] for each in model.network.collect_params().values())
    model.save(tmp_path / "model")

    def results(model):
        if isinstance(model, recommend.ClickModel):
            return model.predict(data)
        ranking = model.similar(3, 2) if cls is recommend.SkipGram else model.recommend(3, 2)
        return [score for _, score in ranking]

    np.testing.assert_allclose(results(model), results(recommend.load(tmp_path / "model")), 1e-3, 1e-5)
    np.testing.assert_allclose(results(model), results(cls(**small).fit(data)), 1e-3, 1e-4)


@pytest.mark.parametrize("name", [name for name, cls in MODELS.items() if cls.has_epochs])
def test_a_model_waits_only_at_the_end_of_an_epoch(counts, name, monkeypatch):
    cls, waits = MODELS[name], []
    small = {key: value for key, value in {"dim": 4, "epochs": 1, "batch_size": 8}.items() if key in cls().options}
    train_epoch = cls.train_epoch

    def counted(*arguments):
        counts.clear()
        loss = train_epoch(*arguments)
        waits.append(counts["waits"])
        return loss

    monkeypatch.setattr(cls, "train_epoch", counted)
    cls(ctx=mx.gpu(), **small).fit(data_for(cls))
    # Reading the epoch's loss takes one wait for the error word, and one for the value.
    assert waits and max(waits) <= 2


def test_the_command_line_trains_on_the_gpu(counts, tmp_path):
    rows = "".join(f"{user},{user * 7 % 5 + item},{item + 1}\n" for user in range(20) for item in range(4))
    (tmp_path / "ratings.csv").write_text("user,item,rating\n" + rows)
    arguments = ["--model", "mf", "--out", str(tmp_path / "model"), "--epochs", "1", "--dim", "4", "--ctx", "gpu"]
    assert not main(["train", str(tmp_path / "ratings.csv"), *arguments])
    assert counts["launches"] and recommend.load(tmp_path / "model").name == "mf"
