import numpy as np
import pytest
from scipy import special

import mxcy as mx
from mxcy import autograd, nd
from tests.cases import FLOATS, Case, dense, given, table

SOFTMAXES = {"softmax": special.softmax, "log_softmax": special.log_softmax}


def softmax_case(name, shape, axis=-1, **options):
    def expect(x):
        return SOFTMAXES[name](x / options.get("temperature", 1), axis)

    return Case(name, dense(*shape), axis=axis, expect=expect, **options)


def first_two_and_none(x, length):
    return np.array([[*special.softmax(x[0, :2]), 0], [0, 0, 0]])


def leaky(x, slope):
    return np.where(x > 0, x, x * slope)


def elu(x, slope):
    return np.where(x > 0, x, np.expm1(x) * slope)


test_softmax = table(
    *(
        softmax_case(name, shape, axis)
        for name in SOFTMAXES
        for shape, axis in (((5,), 0), ((300, 3), -1), ((3, 101), 1), ((2, 3, 4), 1), ((2, 3), -2))
    ),
    *(softmax_case(name, (2, 3), temperature=0.3, dtype="float64") for name in SOFTMAXES),
    Case("log_softmax", given([[1000, 0, -1000]]), expect=lambda x: x - 1000, gradient=False),
    Case("softmax", given([[0, -np.inf]]), expect=np.exp, gradient=False),
    Case("softmax", dense(3, 0), expect=lambda x: x),
    Case("softmax", dense(2, 3), given([2, 0], "int32"), use_length=True, expect=first_two_and_none),
)

test_leaky_relu = table(
    Case("LeakyReLU", dense(3, 4), slope=1.5, expect=lambda x: leaky(x, 1.5)),
    Case("LeakyReLU", dense(3, 4), act_type="elu", expect=lambda x: elu(x, 0.25)),
    Case("LeakyReLU", dense(3, 4), act_type="selu", expect=lambda x: elu(x, 1.67326324235) * 1.05070098736),
    Case("LeakyReLU", dense(3, 4), act_type="gelu", expect=lambda x: x * special.ndtr(x)),
    Case("LeakyReLU", dense(3, 4), act_type="rrelu", expect=lambda x: (leaky(x, 0.2295), x * 0 + 0.2295)),
    Case("LeakyReLU", dense(2, 3, 3), dense(3), act_type="prelu", expect=lambda x, g: leaky(x, g[:, None])),
    *(Case("LeakyReLU", dense(2, 3), dense(*shape), act_type="prelu", expect=leaky) for shape in ((1,), (3,), (2, 1))),
    Case("Dropout", dense(3, 4), expect=lambda x: x),
)


@pytest.mark.parametrize("name", SOFTMAXES)
def test_softmax_has_a_second_derivative(name, rng):
    values, weights, direction = rng.normal(size=(3, 2, 4))

    def slope(values):
        x = nd.array(values, dtype="float64")
        x.attach_grad()
        with autograd.record():
            y = getattr(nd, name)(x)
            (grad,) = autograd.grad(y * y * nd.array(weights, dtype="float64"), [x], create_graph=True)
            projected = grad * nd.array(direction, dtype="float64")
        projected.backward()
        return grad.asnumpy(), x.grad.asnumpy()

    expected = (slope(values + 1e-6 * direction)[0] - slope(values - 1e-6 * direction)[0]) / 2e-6
    np.testing.assert_allclose(slope(values)[1], expected, atol=1e-6)


def trained(function, values):
    values.attach_grad()
    with autograd.record():
        out = function(values)
    out.backward()
    return out.asnumpy(), values.grad.asnumpy()


@pytest.mark.parametrize("dtype", FLOATS)
def test_dropout_scales_what_it_keeps_and_its_gradient_alike(dtype, lane):
    out, grad = trained(lambda x: nd.Dropout(x, 0.75), nd.ones((200, 200), dtype=dtype))
    assert set(out.flat) == {0, 4}
    assert abs((out == 0).mean() - 0.75) < 0.01
    np.testing.assert_array_equal(grad, out)


def test_dropout_shares_its_choice_along_axes():
    out = nd.Dropout(nd.ones((50, 3)), mode="always", axes=-1).asnumpy()
    assert set(map(tuple, out)) == {(0, 0, 0), (2, 2, 2)}


@pytest.mark.parametrize(("p", "kept"), [(0, 1), (1, 0)])
def test_dropout_at_the_ends_of_its_range(p, kept):
    np.testing.assert_array_equal(trained(lambda x: nd.Dropout(x, p), nd.ones(100)), kept)


def test_rrelu_draws_its_slopes_in_training():
    out, grad = trained(lambda x: nd.LeakyReLU(x, act_type="rrelu")[0], -nd.ones(500))
    assert 0.125 <= grad.min() < 0.14 < 0.32 < grad.max() <= 0.334
    np.testing.assert_array_equal(out, -grad)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nd.softmax(x, axis=2), "axis 2"),
        (lambda x: nd.softmax(x.astype("int32")), "floating-point"),
        (lambda x: nd.softmax(x, nd.array([1, 4]), use_length=True), "length 4"),
        (lambda x: nd.LeakyReLU(x, nd.ones(2), act_type="prelu"), "gamma"),
        (lambda x: nd.Dropout(x, 1.5), "between 0 and 1"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call(nd.ones((2, 3))).wait_to_read()


def test_a_compiled_graph_draws_a_new_mask_for_each_dropout_and_run():
    x = mx.sym.var("x")
    run = nd.CachedOp(mx.sym.Dropout(x) + mx.sym.Dropout(x))
    (first, grad), (second, _) = (trained(run, nd.ones(200)) for _ in range(2))
    assert set(first) == {0, 2, 4}
    assert (first == grad).all() and (first != second).any()
    assert (run(nd.ones(200)).asnumpy() == 2).all()


def test_a_symbol_from_the_tape_follows_the_mode_that_it_runs_in():
    x = nd.ones(50)
    x.attach_grad()
    with autograd.record():
        out = nd.Dropout(x)
    assert (nd.CachedOp(autograd.get_symbol(out))(x).asnumpy() == 1).all()
