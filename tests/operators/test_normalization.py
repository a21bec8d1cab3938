import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, nd, sym
from mxcy.graph.node import in_order, specialize, variable
from mxcy.graph.rewrites import EARLY, rewrite
from tests.cases import Case, dense, given, table

MEAN, VARIANCE = np.array([0.5, -1, 0]), np.array([2, 0.5, 1])


def normalized(x, gamma, beta, mean, variance, axis=1):
    out = (np.moveaxis(x, axis, -1) - mean) / np.sqrt(variance + 1e-3) * gamma + beta
    return np.moveaxis(out, -1, axis)


def batch_statistics(x, axis=1):
    rows = np.moveaxis(x, axis, 0).reshape(3, -1)
    return rows.mean(1), rows.var(1)


def with_statistics(F, x, gamma, beta, mean, variance, **options):
    mean, variance = (F.stop_gradient(each) for each in (mean, variance))
    return F.BatchNorm(x, gamma, beta, mean, variance, **options)


def fixed_case(shape, axis, fix_gamma):
    def batch_norm(F, *inputs):
        return with_statistics(F, *inputs, axis=axis, fix_gamma=fix_gamma)

    def expect(x, gamma, beta, *_):
        return normalized(x, 1 if fix_gamma else gamma, beta, MEAN, VARIANCE, axis)

    inputs = dense(*shape), dense(3), dense(3), given(MEAN), given(VARIANCE)
    return Case(batch_norm, *inputs, expect=expect, dtypes=("float32", "float64"))


test_inference = table(fixed_case((2, 3, 4), 1, False), fixed_case((2, 3), -1, True), fixed_case((3,), 0, False))


def eager(*arrays, **options):
    return nd.BatchNorm(*arrays, **options)


def compiled(*arrays, **options):
    return nd.CachedOp(sym.BatchNorm(sym.var("data"), **options))(*arrays)


@pytest.mark.parametrize("run", [eager, compiled])
@pytest.mark.parametrize(("shape", "axis"), [((4, 3, 2), 1), ((5, 3), -1)])
def test_training_uses_the_batch_and_tracks_it(run, shape, axis, rng, lane):
    def answers(x, gamma, beta):
        mean, variance = batch_statistics(x, axis)
        return normalized(x, gamma, beta, mean, variance, axis), mean, (variance + 1e-3) ** -0.5

    values = [rng.normal(size=each) for each in (shape, 3, 3)]
    arrays = [nd.array(each, dtype="float64") for each in (*values, MEAN, VARIANCE)]
    for array in arrays[:3]:
        array.attach_grad()
    with autograd.record():
        # The second call changes the moving statistics before the first one is differentiated.
        outs, _ = (run(*arrays, axis=axis, fix_gamma=False, output_mean_var=True, momentum=0.5) for _ in range(2))
    weights = [rng.normal(size=out.shape) for out in outs]
    autograd.backward(outs, [nd.array(weight, dtype="float64") for weight in weights])

    for out, answer in zip(outs, answers(*values)):
        np.testing.assert_allclose(out.asnumpy(), answer)
    for moving, start, batch in zip(arrays[3:], (MEAN, VARIANCE), batch_statistics(values[0], axis)):
        np.testing.assert_allclose(moving.asnumpy(), 0.25 * start + 0.75 * batch)
    steps = [1e-6 * rng.normal(size=each.shape) for each in values]
    above, below = (answers(*(x + sign * step for x, step in zip(values, steps))) for sign in (1, -1))
    change = sum(np.sum(weight * (a - b)) for weight, a, b in zip(weights, above, below)) / 2
    assert sum(np.sum(x.grad.asnumpy() * step) for x, step in zip(arrays, steps)) == pytest.approx(change, rel=1e-5)


def test_global_statistics_stay_as_they_are_in_training():
    x, arrays = np.ones((2, 3)), [nd.ones(3), nd.zeros(3), nd.array(MEAN), nd.array(VARIANCE)]
    with autograd.train_mode():
        out = nd.BatchNorm(nd.array(x, dtype="float16"), *arrays, use_global_stats=True)
    assert out.dtype == np.float16
    np.testing.assert_allclose(out.asnumpy(), normalized(x, 1, 0, MEAN, VARIANCE), 1e-3)
    np.testing.assert_array_equal(arrays[2].asnumpy(), MEAN)


def test_an_empty_batch_cannot_spoil_the_statistics():
    with autograd.train_mode(), pytest.raises(mx.MXNetError, match="empty batch"):
        nd.BatchNorm(nd.ones((0, 3)), *(nd.ones(3) for _ in range(4)))


@pytest.mark.parametrize(
    ("options", "axis", "training", "folds"),
    [
        ({"num_group": 3}, 1, False, True),
        ({"no_bias": True}, 1, False, True),
        ({"layout": "NWC"}, -1, False, True),
        ({}, 2, False, False),
        ({}, 1, True, False),
    ],
)
def test_folding_into_a_convolution_keeps_the_result(options, axis, training, folds, rng):
    features = sym.Convolution(sym.var("data"), kernel=3, pad=1, num_filter=3, **options)
    net = sym.BatchNorm(features, axis=axis, fix_gamma=False, name="norm")
    arguments, _, states = net.infer_shape(data=(2, 3, 3))
    arrays = [nd.array(rng.uniform(0.5, 2, shape)) for shape in arguments + states]

    variables = [node.outputs[0] for node in in_order(net._heads) if node.op is None]
    typed = {entry: variable(array._spec) for entry, array in zip(variables, arrays)}
    (head,) = rewrite(specialize(net._heads, typed, training, mx.cpu()), EARLY)
    assert head.node.op.name == ("Convolution" if folds else "BatchNorm")
    with autograd.pause(training):
        features = nd.Convolution(*arrays[:-4], kernel=3, pad=1, num_filter=3, **options)
        expected = nd.BatchNorm(features, *arrays[-4:], axis=axis, fix_gamma=False)
        np.testing.assert_allclose(nd.CachedOp(net)(*arrays).asnumpy(), expected.asnumpy(), 1e-5, 1e-5)


def test_the_loops_for_channels_last_agree_with_the_general_steps(rng):
    values = [rng.normal(3, 1, shape) for shape in [(7, 90, 19), 19, 19, (7, 90, 19)]]
    results = []
    for dtype in ("float32", "float64"):
        *arrays, head = (nd.array(each, dtype=dtype) for each in values)
        states = nd.zeros(19, dtype=dtype), nd.ones(19, dtype=dtype)
        for array in arrays:
            array.attach_grad()
        with autograd.record():
            out = nd.BatchNorm(*arrays, *states, axis=-1, fix_gamma=False)
        out.backward(head)
        results.append([each.asnumpy() for each in (out, *states, *(array.grad for array in arrays))])
    for found, expected in zip(*results):
        np.testing.assert_allclose(found, expected, 1e-4, 1e-3)
