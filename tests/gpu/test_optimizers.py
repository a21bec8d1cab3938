"""Every optimizer on many tables: its launches, and its results against the CPU's."""

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")
NAMES = sorted(name for name, cls in mx.optimizer.Optimizer.opt_registry.items() if cls.__module__.startswith("mxcy."))
STORAGE = {"float32": {}, "float16": {"dtype": "float16"}, "master": {"dtype": "float16", "multi_precision": True}}
# Those with norms find them first, and row-wise AdaGrad its history.
LAUNCHES = {"lamb": 3, "lars": 3, "groupadagrad": 2}


def tables(ctx, name, count, dtype="float32", stype="default", **settings):
    """Return a step on tables of different lengths, widths and rates, and those tables."""
    rng, indices = np.random.default_rng(0), list(range(count))
    shapes = [(9 + at, 4 + at % 2 * 4) for at in indices]
    weights = [nd.array(rng.uniform(-1, 1, shape), ctx, dtype).tostype(stype) for shape in shapes]
    parts = [(rng.uniform(-1, 1, (2, shape[1])), [1, 8]) for shape in shapes]
    grads = [nd.sparse.row_sparse_array(each, shape, ctx, dtype) for each, shape in zip(parts, shapes)]
    update = mx.optimizer.get_updater(mx.optimizer.create(name, **{"learning_rate": 0.05, "wd": 0.1, **settings}))
    update.optimizer.set_lr_mult({at: 1 / (1 + at % 3) for at in indices})
    return lambda: update(indices, grads, weights), weights


def after(steps, *arguments, **settings):
    step, weights = tables(*arguments, **settings)
    for _ in range(steps):
        step()
    return np.concatenate([weight.asnumpy().ravel() for weight in weights]).astype(float)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("name", NAMES)
def test_many_tables_share_a_launch_and_never_wait(counts, name, storage):
    step, _ = tables(mx.gpu(), name, 3, **STORAGE[storage])
    step()
    counts.clear()
    step()
    assert (counts["launches"], counts["waits"]) == (LAUNCHES.get(name, 1), 0)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("name", [name for name in NAMES if name != "sgld"])
def test_many_tables_agree_with_the_cpu(name, storage):
    found, expected = (after(2, ctx, name, 2, **STORAGE[storage]) for ctx in (mx.gpu(), mx.cpu()))
    np.testing.assert_allclose(found, expected, 0, {"float32": 1e-5, "float16": 8e-3, "master": 1e-3}[storage])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("lamb", {"count": 26, "lower_bound": 0.1, "upper_bound": 1.5, "clip_gradient": 0.5}),
        ("lars", {"lazy_update": False, "momentum": 0.9, "eta": 0.5, "dtype": "float64"}),
        ("lbsgd", {"batch_scale": 2, "warmup_strategy": "lars", "momentum": 0.5, **STORAGE["master"]}),
        ("rmsprop", {"centered": True, "clip_weights": 0.9, "stype": "row_sparse", **STORAGE["master"]}),
        ("adam", {"lazy_update": False, "stype": "row_sparse", **STORAGE["master"]}),
    ],
    ids=str,
)
def test_other_settings_agree_with_the_cpu(warp_order, name, settings):
    found, expected = (after(2, ctx, name, **{"count": 2, **settings}) for ctx in (mx.gpu(), mx.cpu()))
    np.testing.assert_allclose(found, expected, 0, 1e-3 if "multi_precision" in settings else 1e-5)


def moved(name, dtype, size, steps, **settings):
    """Return how far two tables of ones go along a constant gradient."""
    weights, grad = [nd.ones((10, 100), dtype=dtype) for _ in range(2)], nd.full((10, 100), size, dtype=dtype)
    update = mx.optimizer.get_updater(mx.optimizer.create(name, **settings))
    for _ in range(steps):
        update([0, 1], [grad.tostype("row_sparse")] * 2, weights)
    return np.array([weight.asnumpy().ravel() for weight in weights], float) - 1


@pytest.mark.parametrize("name", ["adagrad", "groupadagrad", "rmsprop"])
def test_rounding_at_random_keeps_tiny_steps_on_average(gpu, name):
    """The steps are below the spacing of float16, and the squares of the gradients are beyond its range."""
    narrow, wide = (moved(name, dtype, 1000, 4, learning_rate=5e-5) for dtype in ("float16", "float32"))
    assert narrow.mean() == pytest.approx(wide.mean(), rel=0.15) and (narrow[0] != narrow[1]).any()
    assert not moved(name, "float16", 1, 1, learning_rate=5e-5, stochastic_rounding=False).any()


def test_group_adagrad_takes_a_weight_with_no_axes(gpu):
    with mx.np_shape():
        weight, optimizer = nd.ones((), gpu), mx.optimizer.create("groupadagrad", learning_rate=0.25)
        mx.optimizer.get_updater(optimizer)(0, nd.full((), 3, gpu), weight)
        assert weight.asscalar() == pytest.approx(0.75, abs=1e-5)


def test_langevin_noise_has_the_rate_as_its_variance_and_follows_the_seed(gpu):
    def run(seed):
        mx.random.seed(seed)
        return moved("sgld", "float32", 2, 2, learning_rate=0.125)

    steps = run(1)
    assert (steps.mean(), steps.var(), np.corrcoef(steps)[0, 1]) == pytest.approx((-0.25, 0.25, 0), abs=0.06)
    assert (run(1) == steps).all() and (run(2) != steps).all()


@pytest.mark.parametrize("name", ["sgd", "nag"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_master_follows_a_gradient_of_any_real_type(gpu, name, dtype):
    weight = nd.ones(4, dtype="float16")
    update = mx.optimizer.get_updater(mx.optimizer.create(name, learning_rate=0.25, multi_precision=True))
    update(0, nd.ones(4, dtype=dtype), weight)
    assert weight.asnumpy().tolist() == update.states[0][0].asnumpy().tolist() == [0.75] * 4


@pytest.mark.parametrize("name", ["adam", "rmsprop"])
@pytest.mark.parametrize("fault", ["shape", "dtype", "count", "device"])
def test_states_that_do_not_fit_are_refused(gpu, name, fault):
    optimizer, weight = mx.optimizer.create(name, multi_precision=True), nd.ones((3, 2), dtype="float16")
    master, (first, *others) = optimizer.create_state_multi_precision(0, weight)
    wrong = {"shape": [first[:2]], "dtype": [first.astype("float16")], "count": [], "device": [first.copyto(mx.cpu())]}
    with pytest.raises(mx.MXNetError):
        optimizer.update_multi_precision(0, weight, weight.copy(), (master, (*wrong[fault], *others)))
    assert (weight.asnumpy() == 1).all()
