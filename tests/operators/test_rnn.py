import numpy as np
import pytest
from scipy.special import expit

import mxcy as mx
from mxcy import autograd, nd, sym
from tests.cases import Case, dense, given, table

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


def step(mode, given, recalled, state, cell, clip):
    if mode == "lstm":
        let_in, forget, candidate, let_out = np.split(given + recalled, 4)
        cell = np.clip(expit(forget) * cell + expit(let_in) * np.tanh(candidate), *clip)
        return expit(let_out) * np.tanh(cell), cell
    if mode == "gru":
        reset, update, _ = np.split(expit(given + recalled), 3)
        return update * state + (1 - update) * np.tanh(np.split(given, 3)[2] + reset * np.split(recalled, 3)[2]), cell
    return np.tanh(given + recalled) if mode == "rnn_tanh" else np.maximum(given + recalled, 0), cell


def reference(data, parameters, state, *others, mode, state_size, **options):
    """One sequence at a time."""
    directions, sums, width = 1 + options.get("bidirectional", False), GATES[mode] * state_size, state.shape[2]
    state, cell = state.copy(), (others[0] if mode == "lstm" else state).copy()
    lengths = others[-1] if options.get("use_sequence_length") else [len(data)] * data.shape[1]
    clip = options.get("lstm_state_clip_min", -np.inf), options.get("lstm_state_clip_max", np.inf)
    biases, numbers = parameters[-2 * sums * len(state) :].reshape(-1, 2, sums), iter(parameters)

    def matrix(*shape):
        return np.fromiter(numbers, float, np.prod(shape)).reshape(shape)

    for layer in range(options["num_layers"]):
        out = np.zeros((*data.shape[:2], directions, width))
        for direction, at in enumerate(range(layer * directions, (layer + 1) * directions)):
            i2h, h2h = matrix(sums, data.shape[2]), matrix(sums, width)
            h2r = matrix(width, state_size) if "projection_size" in options else np.eye(width)
            for row, length in enumerate(lengths):
                for time in range(length)[:: 1 - 2 * direction]:
                    shares = i2h @ data[time, row] + biases[at, 0], h2h @ state[at, row] + biases[at, 1]
                    full, cell[at, row] = step(mode, *shares, state[at, row], cell[at, row], clip)
                    out[time, row, direction] = state[at, row] = h2r @ full
        data = out.reshape(*data.shape[:2], -1)
    return [data, state, cell][: 1 + options.get("state_outputs", False) * (1 + (mode == "lstm"))]


def case(mode, shape=(3, 2, 2), lengths=None, **options):
    options = {"mode": mode, "state_size": 3, "num_layers": 1, "state_outputs": True} | options
    _, *shapes = sym.RNN(sym.var("data"), **options).infer_shape(data=shape)[0]
    bound = options["state_size"] ** -0.5
    inputs = [dense(*shape), *(dense(*each, low=-bound, high=bound) for each in shapes)]
    if lengths is not None:
        inputs.append(given(lengths, "int32"))
        options["use_sequence_length"] = True

    def rnn(F, *arrays):
        roles = ["data", "parameters", "state", *["state_cell"] * (mode == "lstm"), "sequence_length"]
        result = F.RNN(**dict(zip(roles, arrays)), **options)
        return list(result) if options["state_outputs"] else result

    rnn.__name__ = mode
    return Case(rnn, *inputs, expect=lambda *arrays: reference(*arrays, **options))


test_rnn = table(
    case("rnn_relu", state_outputs=False),
    case("rnn_tanh", (2, 2, 2), num_layers=2, p=0.5),
    case("gru", lengths=[3, 1], bidirectional=True),
    case("lstm", (2, 2, 1), num_layers=2, bidirectional=True),
    case("lstm", lengths=[0, 2], projection_size=2, lstm_state_clip_min=-0.2, lstm_state_clip_max=0.3),
)


def results_and_gradients(case, dtype, train_mode=True):
    arrays = case.arrays(case.draw(dtype))
    varied = [array for array in arrays if array.dtype == np.dtype(dtype)]
    for array in varied:
        array.attach_grad()
    with autograd.record(train_mode):
        results = case(nd, *arrays)
    autograd.backward(results, [nd.cos(nd.arange(each.size, dtype=dtype)).reshape(each.shape) for each in results])
    return [each.asnumpy() for each in (*results, *(array.grad for array in varied))]


@pytest.mark.parametrize("mode", GATES)
@pytest.mark.parametrize(("batch", "hidden", "padded"), [(1, 5, False), (16, 64, False), (27, 37, True)])
def test_the_float32_loops_agree_with_float64(mode, batch, hidden, padded, lane):
    lengths = np.arange(batch) % 5 if padded else None
    network = case(mode, (4, batch, 3), lengths, state_size=hidden, num_layers=2, bidirectional=True)
    for single, double in zip(
        results_and_gradients(network, "float32"), results_and_gradients(network, "float64", False), strict=True
    ):
        np.testing.assert_allclose(single, double, 1e-4, 3e-5)


def test_a_sequence_gets_the_same_bits_in_any_batch(rng):
    data, state = nd.ones((5, 23, 1)), nd.array(rng.normal(size=(1, 23, 70)))
    parameters = nd.array(rng.normal(0, 0.1, 210 * 73))
    whole, alone = (
        nd.RNN(data[:, :rows], parameters, state[:, :rows], state_size=70, num_layers=1, mode="gru") for rows in (23, 2)
    )
    np.testing.assert_array_equal(whole.asnumpy()[:, :2], alone.asnumpy())


def test_the_gates_are_accurate_everywhere():
    x = np.float32([0, *np.geomspace(1e-20, 1e30, 500), *np.linspace(0, 12, 500), np.inf, np.nan])
    x, options = np.r_[x, -x], {"state_size": 1, "num_layers": 1}
    data, ones = nd.array(x).reshape((1, -1, 1)), nd.ones((1, len(x), 1))
    squashed = nd.RNN(data, nd.array([1, 0, 0, 0]), ones, mode="rnn_tanh", **options)
    np.testing.assert_allclose(squashed.asnumpy().ravel(), np.tanh(x.astype(float)), 5e-7)
    # With a candidate of 0 and a state of 1, a GRU returns its update gate.
    finite = np.isfinite(x)
    gate = nd.RNN(data, nd.array(np.eye(12)[1]), ones, mode="gru", **options)
    np.testing.assert_allclose(gate.asnumpy().ravel()[finite], expit(x[finite].astype(float)), 5e-7, 1e-17)


@pytest.mark.parametrize("compiled", [False, True])
def test_dropout_acts_between_layers_and_on_the_gradient(compiled):
    # Two layers that pass positive values on unchanged.
    data, parameters, state = nd.ones((2, 100, 1)), nd.array([1, 0, 1, 0, 0, 0, 0, 0]), nd.zeros((2, 100, 1))
    options = {"state_size": 1, "num_layers": 2, "mode": "rnn_relu", "p": 0.75}
    run = nd.CachedOp(sym.RNN(sym.var("data"), **options)) if compiled else lambda *xs: nd.RNN(*xs, **options)
    data.attach_grad()
    with autograd.record():
        out = run(data, parameters, state)
    out.backward()
    assert set(out.asnumpy().ravel()) == {0, 4} and 0.6 < out.mean().asscalar() < 1.4
    np.testing.assert_array_equal(data.grad.asnumpy(), out.asnumpy())
    assert (run(data, parameters, state).asnumpy() == 1).all()


@pytest.mark.parametrize(("clip_nan", "expected"), [(True, -1), (False, np.nan)])
def test_clipping_can_remove_nan_from_the_cells(clip_nan, expected):
    zero, options = nd.zeros((1, 1, 1)), {"lstm_state_clip_min": -1, "lstm_state_clip_max": 2, "state_outputs": True}
    *_, cell = nd.RNN(
        zero, nd.ones(16), zero, zero / 0, None, 1, 1, mode="lstm", lstm_state_clip_nan=clip_nan, **options
    )
    np.testing.assert_equal(cell.asscalar(), expected)


@pytest.mark.parametrize(
    ("size", "length", "options", "message"),
    [
        (5, 1, {}, r"parameters has the shape \(5,\), where \(4,\)"),
        (4, 3, {}, r"holds 3.0, which is outside \[0, 2\]"),
        (4, 1, {"projection_size": 1}, "only an LSTM"),
        (4, 1, {"lstm_state_clip_min": 1}, "cannot be clipped"),
    ],
)
def test_what_does_not_fit_is_refused(size, length, options, message):
    inputs = nd.ones((2, 1, 1)), nd.ones(size), nd.ones((1, 1, 1)), None, nd.array([length])
    with pytest.raises(mx.MXNetError, match=message):
        nd.RNN(*inputs, 1, 1, mode="rnn_tanh", use_sequence_length=True, **options).wait_to_read()
