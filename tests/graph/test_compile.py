import concurrent.futures

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy._core.array import shares_memory
from tests.cases import as_list
from tests.graph.compiled import assert_same_as_eager, compile_function

# Each keeps the shape (6, 6).
STEPS = [
    lambda F, a, b: a + b,
    lambda F, a, b: F.tanh(a * b),
    lambda F, a, b: F.sigmoid(a) - b,
    lambda F, a, b: 1.0 - a * 0.5,
    lambda F, a, b: F.relu(a),
    lambda F, a, b: F.identity(a),
    lambda F, a, b: F.stop_gradient(a) * b,
    lambda F, a, b: F.ones_like(a),
    lambda F, a, b: F.where(a > 0.1, a, b),
    lambda F, a, b: F.add_n(a, b, a) / 3,
    lambda F, a, b: F.dot(F.tanh(a), b, transpose_b=True) / 3,
    lambda F, a, b: F.transpose(a),
    lambda F, a, b: F.reshape(F.sin(F.reshape(a, (4, 9))), (6, 6)),
    lambda F, a, b: F.broadcast_mul(a, F.mean(b, axis=0, keepdims=True)),
    lambda F, a, b: F.broadcast_sub(a, F.sum(F.cos(a) * b, axis=1, keepdims=True) / 6),
    lambda F, a, b: F.concat(F.slice_axis(a, 0, 2, 6), F.slice_axis(b, 0, 0, 2), dim=0),
    lambda F, a, b: F.concat(*reversed(list(F.split(a, 2, axis=1))), dim=1),
    lambda F, a, b: F.relu(F.FullyConnected(F.tanh(a), b, F.sum(a, axis=0), num_hidden=6)) / 4,
    lambda F, a, b: a + F.reshape(F.arange(36, dtype="float64"), (6, 6)) / 36,
    lambda F, a, b: F.cast_storage(F.cast_storage(F.relu(a), "csr") * 2, "default"),
    lambda F, a, b: F.dot(F.cast_storage(F.stop_gradient(F.relu(a)), "csr"), F.tanh(b)) / 3,
]


def doubles(rng, *shape):
    return nd.array(rng.normal(size=shape), dtype="float64")


@pytest.mark.filterwarnings("ignore::mxcy.base.StorageFallbackWarning")
@pytest.mark.parametrize("seed", range(120))
def test_random_graphs_give_what_eager_code_does(seed):
    def function(F, *inputs):
        choices = np.random.default_rng(seed)
        values = list(inputs)
        kinds = STEPS[: 10 if seed % 3 == 0 else None]
        for _ in range(choices.integers(1, 40)):
            a, b = (values[-min(len(values), back)] for back in choices.geometric(0.4, 2))
            values.append(kinds[choices.integers(len(kinds))](F, a, b))
        return [values[-1], *(values[at] for at in choices.integers(len(values), size=seed % 4))]

    rng = np.random.default_rng(seed)
    options = {
        "static_alloc": seed % 2 == 0,
        "forward_bulk_size": seed % 5 or None,
        "backward_bulk_size": seed % 7 or None,
    }
    assert_same_as_eager(function, [doubles(rng, 6, 6) for _ in range(3)], **options)


def plan_of(function, *arrays, **options):
    return compile_function(function, arrays, wanted=(), training=False, **options)[0].describe()


def test_equal_and_unused_work_is_left_out(rng):
    def function(F, x):
        F.max(x)
        return F.dot(F.dot(x, x), F.dot(x, x))

    plan = plan_of(function, doubles(rng, 3, 3))
    assert plan.count("= dot") == 2
    assert "max" not in plan


def test_equal_random_operators_stay_apart_and_follow_the_seed(rng):
    def function(F, x):
        return x + F.random.uniform(shape=(50,), dtype="float64") - F.random.uniform(shape=(50,), dtype="float64")

    assert assert_same_as_eager(function, [doubles(rng, 50)]).count("uniform(") == 2


def test_constants_are_computed_once_at_compile_time(rng):
    plan = assert_same_as_eager(lambda F, x: x * F.sqrt(F.arange(5, dtype="float64") + 1), [doubles(rng, 5)])
    assert "constant0" in plan
    assert "sqrt" not in plan


def test_a_chain_is_one_step_and_may_outgrow_the_kernel(rng):
    def long_chain(F, *inputs):
        total = inputs[0]
        for each in inputs:
            total = F.sigmoid(total * each + 1)
        return total

    assert plan_of(long_chain, doubles(rng, 9), doubles(rng, 9)).count(" = ") == 1
    assert_same_as_eager(long_chain, [doubles(rng, 2000) for _ in range(40)])


def test_an_elementwise_step_overwrites_its_dying_input(rng):
    def function(F, x):
        return F.dot(F.exp(F.dot(x, x)), x)

    x = doubles(rng, 8, 8)
    assert compile_function(function, [x], wanted=())[0].activation_bytes == 8 * 8 * 8


def mlp(F, x, *weights):
    for weight in weights:
        x = F.relu(F.FullyConnected(x, weight, num_hidden=32, no_bias=True))
    return x


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(("training", "share"), [(False, 0.25), (True, 0.6)])
def test_a_deep_mlp_reuses_its_activation_memory(rng, fuse, training, share):
    arrays = [doubles(rng, 64, 32), *(doubles(rng, 32, 32) for _ in range(12))]
    wanted = [False] + [training] * 12
    shared, separate = (
        compile_function(mlp, arrays, wanted, training, fuse=fuse, reuse=reuse)[0] for reuse in (True, False)
    )
    assert shared.activation_bytes <= share * separate.activation_bytes
    assert f"{shared.activation_bytes} bytes" in shared.describe()


@pytest.mark.parametrize(
    ("settings", "training", "tasks"),
    [
        ({}, False, [1]),
        ({"INFERENCE": "0"}, False, [6]),
        ({"TRAIN": "0"}, False, [1]),
        ({"INFERENCE": "0"}, True, [1, 1]),
        ({"TRAIN": "0"}, True, [6, 12]),
        ({"MAX_NODE_TRAIN": "3"}, True, [2, 4]),
        ({"MAX_NODE_TRAIN": "3", "MAX_NODE_TRAIN_FWD": "2"}, True, [3, 4]),
        ({"MAX_NODE_TRAIN_BWD": "6"}, True, [1, 2]),
    ],
)
def test_bulk_settings_cut_the_passes_into_tasks(rng, monkeypatch, settings, training, tasks):
    def function(F, x, *weights):
        for weight in weights:
            x = F.dot(x, weight)
        return x

    for name, value in settings.items():
        monkeypatch.setenv(f"MXNET_EXEC_BULK_EXEC_{name}", value)
    program, _ = compile_function(function, [doubles(rng, 3, 3) for _ in range(7)], [training] * 7, training)
    assert [part.count("task") for part in program.describe().split("backward: arena")] == tasks


def cached(function, count=1, **flags):
    return nd.CachedOp(function(*(mx.sym.var(f"x{at}") for at in range(count))), flags)


@pytest.mark.parametrize("flags", [{}, {"static_alloc": True, "static_shape": True}])
def test_a_cached_op_serves_ragged_shapes_and_keeps_its_outputs_apart(rng, flags):
    function = cached(lambda x: mx.sym.Group([x, mx.sym.square(x).sum(axis=1), x]), **flags)
    for length in [*range(1, 80), 70, 70]:
        x = doubles(rng, length, 2)
        x.attach_grad()
        with mx.autograd.record():
            first, squares, second = function(x)
        squares.backward()
        np.testing.assert_allclose(x.grad.asnumpy(), 2 * x.asnumpy())
        assert not shares_memory(first, x)
        assert not shares_memory(first, second)


def test_each_recorded_call_owns_its_activations(rng, lane):
    tower = cached(lambda x, w: mx.sym.dot(mx.sym.tanh(mx.sym.dot(x, w)), w), 2, static_alloc=True)
    left, right, weight = (doubles(rng, 4, 4) for _ in range(3))
    weight.attach_grad()
    grads = []
    for function in (tower, lambda x, w: nd.dot(nd.tanh(nd.dot(x, w)), w)):
        with mx.autograd.record():
            score = function(left, weight) * function(right, weight)
        score.backward()
        grads.append(weight.grad.asnumpy())
    np.testing.assert_allclose(*grads)


def test_overwriting_what_a_cached_op_saved_is_an_error(rng):
    x = doubles(rng, 3)
    x.attach_grad()
    with mx.autograd.record():
        y = cached(mx.sym.square)(x)
    x[:] = 0
    with pytest.raises(mx.MXNetError, match="overwritten"):
        y.backward()


def test_threads_share_a_cached_op_and_not_their_errors(lane):
    function = cached(
        lambda ids, table: mx.sym.exp(mx.sym.Embedding(ids, table, 50, 1)).sum(),
        2,
        static_alloc=True,
        forward_bulk_size=1,
    )
    table = nd.arange(50).reshape((50, 1)) / 50

    def look_up(position):
        try:
            return function(nd.array([position]), table).asscalar()
        except mx.MXNetError:
            return np.nan

    positions = np.arange(600) % 55
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = list(pool.map(look_up, positions))
    np.testing.assert_allclose(found, np.where(positions < 50, np.exp(positions / 50), np.nan), 1e-5)


def test_a_cached_op_infers_the_open_length_of_a_constant():
    function = cached(lambda x: x + mx.sym.ones((0, 2)))
    for rows in range(1, 8):
        np.testing.assert_array_equal(function(nd.ones((rows, 2))).asnumpy(), np.full((rows, 2), 2))


def step(F, weight, grad, momentum):
    return F.sgd_mom_update(weight, grad, momentum, lr=0.1, momentum=0.9)


@pytest.mark.parametrize(
    "function",
    [
        lambda F, w, g, m: [m * 2, step(F, w, g, m), m * 2],
        lambda F, w, g, m: m * 2 + step(F, w, g, m),
        lambda F, w, g, m: [step(F, w, doubled := g * 2, m), doubled + m],
        lambda F, w, g, m: step(F, w, g, F.identity(m)),
        lambda F, w, g, m: step(F, w, g, F.ones((3,), dtype="float64") * 2) + m,
        lambda F, w, g, m: F.sgd_update(w, g * 2, lr=0.1) + m,
        lambda F, w, g, m: F.adam_update(w, g, F.zeros_like(m), F.zeros_like(m), lr=0.1),
    ],
)
def test_steps_around_a_changed_state_keep_their_order(function):
    eager = [doubles(np.random.default_rng(seed), 3) for seed in range(3)]
    arrays = [array.copy() for array in eager]
    program, _ = compile_function(function, arrays, wanted=())
    for _ in range(2):
        expected = as_list(function(nd, *eager)) + eager
        for found, answer in zip(program.forward(arrays)[0] + arrays, expected, strict=True):
            np.testing.assert_allclose(found.asnumpy(), answer.asnumpy(), equal_nan=False)


def test_the_gradient_of_a_csr_batch_sees_rows_that_the_batch_does_not_touch():
    batch, table = nd.array([[0, 2, 0]]).tostype("csr"), nd.array([[1], [2], [3]])
    program, _ = compile_function(lambda F, x, v: F.dot(x, F.square(v)), [batch, table], wanted=[True, True])
    grads = program.backward(program.forward([batch, table])[1], [None])
    np.testing.assert_array_equal(grads[0].asnumpy(), [[1, 4, 9]])
