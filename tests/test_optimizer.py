import collections

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd

RATE, DECAY, RESCALE, CLIP = 0.1, 0.05, 0.5, 0.4


def clipped(grad):
    return np.clip(grad, -CLIP, CLIP)


# Each takes the weight, the rescaled gradient, two states and the step's number, and returns the first and the states.
def sgd(w, g, a, b, t):
    return w - RATE * (clipped(g) + DECAY * w), a, b


def momentum(w, g, a, b, t):
    a = 0.9 * a - RATE * (clipped(g) + DECAY * w)
    return w + a, a, b


def adam(w, g, a, b, t):
    g = clipped(g + DECAY * w)
    a, b = 0.9 * a + 0.1 * g, 0.9 * b + 0.1 * g**2
    return w - RATE * np.sqrt(1 - 0.9**t) / (1 - 0.9**t) * a / (np.sqrt(b) + 1e-3), a, b


def adamw(w, g, a, b, t):
    a, b = 0.9 * a + 0.1 * clipped(g), 0.9 * b + 0.1 * clipped(g) ** 2
    return w - RATE * (np.sqrt(1 - 0.9**t) / (1 - 0.9**t) * a / (np.sqrt(b) + 1e-3) + DECAY * w), a, b


def adagrad(w, g, a, b, t):
    a = a + clipped(g) ** 2
    return w - RATE * (clipped(g) / np.sqrt(a + 1e-3) + DECAY * w), a, b


def row_adagrad(w, g, a, b, t):
    a = a + np.mean(clipped(g) ** 2, axis=1, keepdims=True)
    return w - RATE * (clipped(g) / np.sqrt(a + 1e-5) + DECAY * w), a, b


def ftrl(w, g, z, n, t):
    g = clipped(g)
    z, n = z + g - (np.sqrt(n + g**2) - np.sqrt(n)) * w / RATE, n + g**2
    return np.where(abs(z) > 0.2, (np.sign(z) * 0.2 - z) / ((1 + np.sqrt(n)) / RATE + DECAY), 0), z, n


RULES = [
    (sgd, "sgd", {}),
    (momentum, "sgd", {"momentum": 0.9}),
    (adam, "adam", {"beta2": 0.9, "epsilon": 1e-3}),
    (adamw, "adamw", {"beta2": 0.9, "epsilon": 1e-3}),
    (adagrad, "adagrad", {"eps": 1e-3}),
    (row_adagrad, "groupadagrad", {}),
    (ftrl, "ftrl", {"lamda1": 0.2}),
]


def make(name, **options):
    return mx.optimizer.create(name, learning_rate=RATE, wd=DECAY, rescale_grad=RESCALE, clip_gradient=CLIP, **options)


@pytest.mark.parametrize(("rule", "name", "options"), RULES, ids=lambda x: getattr(x, "__name__", ""))
@pytest.mark.parametrize("weight_stype", ["default", "row_sparse"])
@pytest.mark.parametrize("grad_kind", ["dense", "lazy", "every row"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-5), ("float16", 2e-2)])
def test_steps_follow_the_formulas(rng, rule, name, options, weight_stype, grad_kind, dtype, tolerance):
    updater = mx.optimizer.get_updater(make(name, lazy_update=grad_kind != "every row", **options))
    shapes = [(9, 1), (9, 19), (900, 40)]
    expected = [np.zeros((3, *shape)) for shape in shapes]
    for values in expected:
        values[0, 2:] = rng.normal(size=values[0, 2:].shape).astype(dtype)
    weights = [nd.array(values[0], dtype=dtype).tostype(weight_stype) for values in expected]
    for step, density in enumerate([0.5, 0, 0.5, 1], 1):
        grads = []
        for values, shape in zip(expected, shapes):
            rows = np.flatnonzero(rng.random(shape[0]) < density)
            grad = np.zeros(shape)
            grad[rows[1:]] = rng.normal(size=grad[rows[1:]].shape).astype(dtype)
            stored = nd.sparse.row_sparse_array((grad[rows], rows), shape=shape, dtype=dtype)
            grads.append(stored.tostype("default") if grad_kind == "dense" else stored)
            rows = rows if grad_kind == "lazy" else slice(None)
            values[:, rows] = rule(values[0, rows], RESCALE * grad[rows], values[1, rows], values[2, rows], step)
        updater([0, 1, 2], grads, weights)
    for weight, values in zip(weights, expected):
        assert weight.stype == weight_stype
        np.testing.assert_allclose(weight.asnumpy(), values[0], tolerance, tolerance)


OPERATORS = [
    (sgd, nd.sgd_update, 0, {}),
    (momentum, nd.sgd_mom_update, 1, {"momentum": 0.9}),
    (adam, nd.adam_update, 2, {"beta2": 0.9, "epsilon": 1e-3, "lr": RATE * 0.1**0.5 / 0.1}),
    (adagrad, nd.sparse.adagrad_update, 1, {"epsilon": 1e-3}),
    (row_adagrad, nd.contrib.group_adagrad_update, 1, {}),
    (ftrl, nd.ftrl_update, 2, {"lamda1": 0.2}),
]


@pytest.mark.parametrize(
    ("rule", "update", "state_count", "options"), OPERATORS, ids=lambda x: getattr(x, "__name__", "")
)
@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("in_place", [False, True])
def test_an_update_operator_changes_the_weight_only_through_out(
    rng, lane, rule, update, state_count, options, stype, in_place
):
    start, grad = rng.normal(size=(2, 5, 3)).astype("float32")
    weight = nd.array(start).tostype(stype)
    states = [nd.zeros((5, 1 if rule is row_adagrad else 3), stype=stype) for _ in range(state_count)]
    settings = {"lr": RATE, "wd": DECAY, "rescale_grad": RESCALE, "clip_gradient": CLIP} | options
    result = update(weight, nd.array(grad).tostype(stype), *states, out=weight if in_place else None, **settings)
    expected = rule(start, RESCALE * grad, 0, 0, 1)
    for found, answer in zip([result, *states], expected):
        np.testing.assert_allclose(found.asnumpy(), answer, 1e-5, 1e-6)
    np.testing.assert_allclose(weight.asnumpy(), expected[0] if in_place else start, 1e-5, 1e-6)


def test_impossible_updates_are_refused():
    weight, grad = nd.ones((3, 2)), nd.ones((3, 2))
    with pytest.raises(mx.MXNetError, match="grad"):
        mx.optimizer.SGD().update(0, weight, nd.ones((2, 2)), None)
    with pytest.raises(mx.MXNetError, match="create_state"):
        mx.optimizer.Adam().update(0, weight, grad, None)
    with pytest.raises(mx.MXNetError, match="floating-point"):
        nd.sgd_update(weight.astype("int32"), grad.astype("int32"), lr=1)
    with pytest.raises(mx.MXNetError, match="out cannot be one of the states"):
        nd.sgd_mom_update(weight, weight, grad, lr=1, out=grad).wait_to_read()


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_the_new_weight_may_be_written_over_the_gradient(stype):
    weight, grad = nd.array([[1, 2], [0, 0], [5, 6]]).tostype(stype), nd.array([[0, 0], [2, 4], [6, 8]]).tostype(stype)
    nd.sgd_update(weight, grad, lr=0.5, out=grad)
    assert grad.asnumpy().tolist() == [[1, 2], [-1, -2], [2, 2]]
    assert weight.asnumpy().tolist() == [[1, 2], [0, 0], [5, 6]]


def test_a_step_in_a_graph_is_not_written_over_a_temporary_state():
    weight, grad, mom = map(mx.sym.var, ("weight", "grad", "mom"))
    doubled = 2 * mx.sym.nag_mom_update(weight, grad, mom * 4, lr=1, momentum=0.5)
    (found,) = doubled.eval(weight=nd.zeros(2), grad=nd.ones(2), mom=nd.ones(2))
    expected = 2 * nd.nag_mom_update(nd.zeros(2), nd.ones(2), nd.full(2, 4), lr=1, momentum=0.5)
    assert found.asnumpy().tolist() == expected.asnumpy().tolist()


def test_a_step_in_a_graph_may_take_a_temporary_gradient():
    weight, x = mx.sym.var("weight"), mx.sym.var("x")
    doubled = 2 * mx.sym.sgd_update(weight, mx.sym.dot(x, x), lr=2)
    assert doubled.eval(weight=nd.ones((2, 2)), x=nd.ones((2, 2)))[0].asnumpy().tolist() == [[-6, -6], [-6, -6]]


def test_a_weight_that_is_listed_several_times_takes_its_steps_in_order():
    weight, grads = nd.ones((400, 500)), [nd.full((400, 500), step) for step in range(16)]
    updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=1, wd=2))
    for _ in range(8):
        updater(list(range(16)), grads, [weight] * 16)
    # Each step is w = -w - g, so each pair of steps takes 1 away.
    np.testing.assert_array_equal(weight.asnumpy(), 1 - 8 * 8)


def test_multipliers_follow_names_and_biases_do_not_decay():
    optimizer = mx.optimizer.SGD(learning_rate=1, wd=0.5, param_idx2name={0: "fc_weight", 1: "fc_bias"})
    optimizer.set_lr_mult({"fc_bias": 0.25})
    weights = [nd.ones(1), nd.ones(1)]
    mx.optimizer.get_updater(optimizer)([0, 1], [nd.ones(1)] * 2, weights)
    assert [weight.asscalar() for weight in weights] == [-0.5, 0.75]


def test_multi_precision_keeps_steps_that_float16_would_lose():
    weight, grad = nd.ones(1, dtype="float16"), nd.ones(1, dtype="float16")
    updater = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=1e-4, multi_precision=True))
    for _ in range(100):
        updater(0, grad, weight)
    assert weight.asscalar() == np.float16(0.99)


def test_a_subclass_gets_one_weight_at_a_time():
    class Doubling(mx.optimizer.SGD):
        def update(self, index, weight, grad, state):
            super().update(index, weight, grad * 2, state)

    weights = [nd.zeros(1), nd.zeros(1)]
    mx.optimizer.get_updater(Doubling(learning_rate=1))([0, 1], [nd.ones(1)] * 2, weights)
    assert [weight.asscalar() for weight in weights] == [-2, -2]


@pytest.mark.parametrize("dump_optimizer", [False, True])
def test_saved_states_resume_exactly_on_another_context(rng, dump_optimizer):
    def scheduled():
        return mx.optimizer.Adam(learning_rate=0.1, lr_scheduler=mx.lr_scheduler.FactorScheduler(2, 0.5))

    grads = [nd.array(rng.normal(size=(3, 2))) for _ in range(6)]
    weight, first = nd.ones((3, 2)), mx.optimizer.get_updater(scheduled())
    for grad in grads[:3]:
        first("w", grad, weight)
    resumed, second = (
        weight.copyto(mx.cpu(1)),
        mx.optimizer.get_updater(mx.optimizer.SGD() if dump_optimizer else scheduled()),
    )
    second.set_states(first.get_states(dump_optimizer))
    for grad in grads[3:]:
        first("w", grad, weight)
        second("w", grad, resumed)
    np.testing.assert_array_equal(resumed.asnumpy(), weight.asnumpy())


def test_saved_states_in_a_dict_follow_their_weight_to_another_context():
    class Summing(mx.optimizer.Optimizer):
        def create_state(self, index, weight):
            return {"total": nd.zeros_like(weight)}

        def update(self, index, weight, grad, state):
            state["total"] += grad

    first, second = (mx.optimizer.get_updater(Summing()) for _ in range(2))
    first(0, nd.ones(2), nd.ones(2))
    second.set_states(first.get_states())
    second(0, nd.ones(2, mx.cpu(1)), nd.ones(2, mx.cpu(1)))
    total = second.states[0]["total"]
    assert (total.context, total.asnumpy().tolist()) == (mx.cpu(1), [2, 2])


def test_other_bytes_are_not_taken_for_states():
    with pytest.raises(mx.MXNetError, match="not optimizer states"):
        mx.optimizer.get_updater(mx.optimizer.SGD()).set_states(b"\x80\x04}\x94.")


def test_a_csr_weight_is_refused_by_a_lazy_step():
    weight, grad = (mx.nd.ones((2, 2)).tostype(stype) for stype in ("csr", "row_sparse"))
    with pytest.raises(mx.MXNetError, match="Convert a CSR one"):
        mx.nd.signsgd_update(weight, grad, lr=1, out=weight)


def test_group_adagrad_takes_a_weight_with_no_axes_as_one_row():
    with mx.np_shape():
        weight, updater = nd.ones(()), mx.optimizer.get_updater(mx.optimizer.create("groupadagrad", learning_rate=0.5))
        for grad in (3, 4):
            updater(0, nd.full((), grad), weight)
        assert weight.asscalar() == pytest.approx(1 - 0.5 * (3 / 3 + 4 / 5), abs=1e-5)


def test_a_named_tuple_of_states_moves_with_its_names_and_loads_by_position():
    updater = mx.optimizer.get_updater(mx.optimizer.SGD())
    state = collections.namedtuple("Moments", "first second")(nd.ones(2), nd.zeros(2))
    updater.states[0] = updater.sync_state_context(state, mx.cpu(1))
    assert updater.states[0].second.context == mx.cpu(1)
    updater.set_states(updater.get_states())
    assert [part.asnumpy().tolist() for part in updater.states[0]] == [[1, 1], [0, 0]]


BUILT_IN = sorted(
    name for name, cls in mx.optimizer.Optimizer.opt_registry.items() if cls.__module__.startswith("mxcy.")
)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("method", ["_get_lr", "_get_lrs", "_get_wd", "_get_wds"])
def test_overridden_rates_and_decays_are_obeyed(name, method):
    def trained(cls, **settings):
        mx.random.seed(1)
        weights, optimizer = [nd.ones((2, 3)), nd.ones(3)], cls(**{"learning_rate": 0.5, "wd": 0.5} | settings)
        updater = mx.optimizer.get_updater(optimizer)
        for step in range(2):
            updater([0, 1], [weight * (step - 0.3) for weight in weights], weights)
        return [weight.asnumpy().tolist() for weight in weights]

    built_in = mx.optimizer.Optimizer.opt_registry[name]
    own = (lambda self, indices: [0.125] * len(indices)) if method.endswith("s") else lambda self, index: 0.125
    setting = "wd" if "wd" in method else "learning_rate"
    assert trained(type("Own", (built_in,), {method: own})) == trained(built_in, **{setting: 0.125})


def test_an_update_that_is_replaced_on_the_object_is_obeyed():
    optimizer, weights = mx.optimizer.SGD(), [nd.zeros(1), nd.zeros(1)]
    optimizer.update = lambda index, weight, grad, state: weight.__iadd__(index + 1)
    mx.optimizer.get_updater(optimizer)([0, 1], [nd.ones(1)] * 2, weights)
    assert [weight.asscalar() for weight in weights] == [1, 2]


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("lazy", [True, False])
def test_a_master_copy_takes_the_steps_of_a_float32_weight(rng, name, lazy):
    start, rows = rng.normal(size=(700, 24)).astype("float16"), np.arange(0, 700, 2)
    values, weights = rng.normal(size=(350, 24)).astype("float16"), []
    for dtype in ("float16", "float32"):
        mx.random.seed(1)
        weights.append(weight := nd.array(start, dtype=dtype))
        updater = mx.optimizer.get_updater(make(name, multi_precision=True, lazy_update=lazy))
        for _ in range(2):
            updater(0, nd.sparse.row_sparse_array((values, rows), shape=start.shape, dtype=dtype), weight)
    np.testing.assert_allclose(weights[0].asnumpy(), weights[1].asnumpy(), 1e-3, 1e-4)
