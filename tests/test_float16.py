"""Training in float16: conversions, tables, rounding at random, and loss scaling."""

import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, gluon, nd, recommend
from mxcy.contrib import amp


def test_conversions_agree_with_numpy_on_every_value_and_every_tie():
    halves = np.arange(2**16 - 3, dtype=np.uint16).view(np.float16)
    wide = nd.array(halves, dtype="float16").astype("float32").asnumpy()
    np.testing.assert_array_equal(wide, halves.astype(np.float32))
    ordered = np.append(wide[:0x7C00], np.float64(2**16)).astype(np.float32)
    ties = (ordered[1:] + ordered[:-1]) / 2
    values = np.concatenate([wide, ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    with np.errstate(over="ignore", invalid="ignore"):
        np.testing.assert_array_equal(nd.array(values).astype("float16").asnumpy(), values.astype(np.float16))


def test_a_step_on_a_float16_table_never_copies_it():
    net = gluon.nn.EmbeddingBag(100_000, 16, sparse_grad=True)
    net.cast("float16")
    net.initialize()
    trainer, ids = gluon.Trainer(net.collect_params(), "adagrad"), nd.array([[1, 99_999]])
    batch = nd.sparse.csr_matrix(([1], [5], [0, 1]), shape=(1, 100_000), dtype="float16")
    for _ in range(2):
        nd.waitall()
        before = mx.engine.memory_stats(reset_peak=True).used_bytes
        with autograd.record():
            table = net.weight.data()
            loss = net(ids) + nd.dot(batch, table) + nd.Embedding(ids, table, *table.shape, sparse_grad=True).sum(1)
        loss.backward()
        trainer.step(1)
        nd.waitall()
    assert mx.engine.memory_stats().peak_bytes - before < 100_000
    assert trainer._updaters[0].states[0].dtype == np.float16


def train(name, dtype, size, steps=200, start=1.0, shape=(40, 500), **options):
    weight = nd.full(shape, start, dtype=dtype)
    grad = nd.full(shape, size, dtype="float16").astype(dtype).tostype("row_sparse")
    update = mx.optimizer.get_updater(mx.optimizer.create(name, **options))
    for _ in range(steps):
        update(0, grad, weight)
    return weight.asnumpy().astype(float)


# The steps are far below the spacing of float16, and the squares of the gradients are outside its range.
@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("sgd", 1, {"learning_rate": 2e-5}),
        ("sgd", 1, {"learning_rate": 1e-9, "start": 0}),
        ("adam", 1e-4, {"learning_rate": 2e-5}),
        ("adagrad", 1000, {"learning_rate": 1e-4}),
        ("groupadagrad", 1000, {"learning_rate": 1e-4}),
        ("nag", 1, {"learning_rate": 1e-9, "start": 0}),
        ("rmsprop", 1000, {"learning_rate": 2e-5}),
    ],
)
def test_rounding_at_random_keeps_tiny_steps_on_average(name, size, options):
    start = options.get("start", 1)
    moved, exact = (train(name, dtype, size, 100, **options).mean() - start for dtype in ("float16", "float64"))
    assert moved == pytest.approx(exact, rel=0.03)
    assert (train(name, "float16", size, 3, stochastic_rounding=False, **options) == start).all()


@pytest.mark.parametrize("name", ["adam", "rmsprop"])
def test_rounding_follows_the_seed_and_not_the_threads(name):
    def run(seed, count):
        previous = mx.engine.set_num_threads(count)
        try:
            mx.random.seed(seed)
            return train(name, "float16", 1, 2, shape=(3000, 37))
        finally:
            mx.engine.set_num_threads(previous)

    assert (run(1, 1) == run(1, 3)).all()
    assert (run(1, 1) != run(2, 1)).any()


def test_float16_factors_lose_little_on_movielens(shared_data):
    train_rows, test_rows = recommend.read_interactions(shared_data / "ml-latest-small" / "ratings.csv").split(test=0.2)
    models = [recommend.MF(epochs=12, dtype=dtype).fit(train_rows) for dtype in ("float32", "float16")]
    wide, narrow = (model.evaluate(test_rows)["rmse"] for model in models)
    assert wide < 0.89
    assert abs(narrow - wide) < 0.005
    assert models[1].network.collect_params()["item_factors_weight"].data().dtype == np.float16


@pytest.mark.parametrize("unscaled", [False, True])
@pytest.mark.parametrize("contexts", [[mx.cpu()], [mx.cpu(0), mx.cpu(1)]])
def test_loss_scaling_skips_overflows_and_keeps_tiny_gradients(tmp_path, monkeypatch, unscaled, contexts):
    monkeypatch.setattr(amp._scaling, "_PATIENCE", 2)
    net = gluon.nn.Embedding(5, 1, "float16", "zeros", sparse_grad=True)
    net.initialize(ctx=contexts)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 2.0**20, "multi_precision": True})
    amp.init_trainer(trainer)

    def step(slope):
        with autograd.record():
            losses = [net(nd.array([3], ctx)).astype("float32") * slope for ctx in contexts]
        with amp.scale_loss(losses, trainer) as scaled:
            autograd.backward(scaled)
        if unscaled:
            amp.unscale(trainer)
        trainer.step(len(contexts))
        return net.weight.data(contexts[-1])[3].asscalar(), amp.loss_scale(trainer)

    assert step(4) == (0, 2**15)
    assert step(2**-20) == (-1, 2**15)
    # Brought back to its true size, this gradient is below float16's range again.
    assert step(2**-28) == (-1 if unscaled else -1 - 2**-8, 2**16)
    trainer.save_states(tmp_path / "states")
    step(4)
    trainer.load_states(tmp_path / "states")
    assert amp.loss_scale(trainer) == 2**16


def test_loss_scaling_needs_its_trainer():
    with pytest.raises(ValueError, match="init_trainer"):
        amp.unscale(gluon.Trainer([], "sgd"))


@pytest.mark.parametrize("stype", ["default", "row_sparse", "csr"])
@pytest.mark.parametrize(("value", "verdict"), [(1e300, 1), (np.inf, 0), (np.nan, 0)])
def test_all_finite(stype, value, verdict):
    array = nd.array([[0, 0], [value, -value]], dtype="float64").tostype(stype)
    assert nd.all_finite(array).asscalar() == verdict
    assert nd.all_finite(array, init_output=False, out=nd.array([5])).asscalar() == 5 * verdict
    both = mx.sym.multi_all_finite(mx.sym.var("a"), mx.sym.var("b"), num_arrays=2)
    assert mx.sym.load_json(both.tojson()).eval(a=nd.ones(2, dtype="int8"), b=array)[0].asscalar() == verdict


def test_amp_casts_leave_integers_and_can_be_left_out_of_json():
    arrays = [nd.ones(1, dtype=dtype) for dtype in ("float16", "float32", "int32")]
    assert [nd.amp_cast(each, "float16").dtype for each in arrays] == [np.float16, np.float16, np.int32]
    assert [each.dtype for each in nd.amp_multicast(*arrays, num_outputs=3)] == [np.float32, np.float32, np.int32]
    arrays[1].attach_grad()
    with autograd.record():
        narrow = nd.amp_multicast(*arrays[:2], num_outputs=2, cast_narrow=True)[1] * 3
    narrow.backward()
    assert (narrow.dtype, arrays[1].grad.asscalar()) == (np.float16, 3)
    both = mx.sym.amp_multicast(mx.sym.amp_cast(mx.sym.var("a"), "float16"), mx.sym.var("b"), num_outputs=2)
    total = both[0] + both[1]
    assert "amp_" not in total.tojson()
    assert mx.sym.load_json(total.tojson(False)).eval(a=nd.array([2049]), b=nd.array([1]))[0].asscalar() == 2049
    assert "num_args" not in total.tojson(False)
