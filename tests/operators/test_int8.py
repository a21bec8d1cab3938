import functools

import numpy as np
import pytest

from mxcy import nd
from mxcy.dense.kernels import int8 as kernels
from mxcy.ops import int8
from tests.cases import Case, Input, dense, given, ids, table
from tests.onednn import forget_kernels
from tests.operators.test_convolution import convolve, windows_of

# Powers of two, so that NumPy's results are exact and round alike.
GRID, OUT_GRID = given([0.25, 40], "float32"), given([64, 9], "float32")
GRIDS = given([[0.25, 40], [2, 7]], "float32")
case = functools.partial(Case, dtypes=["float32"], gradient=False)


def codes(*shape):
    return ids(*shape, below=128, dtype="uint8")


def encoded(values, grid):
    return np.floor(np.clip(values / grid[0] + grid[1], 0, 127) + 0.5)


def parameters(*shape, largest):
    weight = Input(shape, low=-largest, high=largest, dtype="int8")
    return weight, given(2.0 ** -(np.arange(shape[0]) % 3), "float32"), ids(shape[0], below=9, dtype="float32")


def layer(product, relu, data, grid, weight, scale, bias, out_grid=None):
    values = product((data - grid[1]) * grid[0], (weight.T * scale).T, bias)
    values = np.maximum(values, 0) if relu else values
    return values if out_grid is None else encoded(values, out_grid)


def convolution_case(shape, filters, largest, encode=False, relu=False, **options):
    inputs = codes(*shape), GRID, *parameters(filters, shape[1], *options["kernel"], largest=largest)
    expect = functools.partial(layer, functools.partial(convolve, **options), relu)
    options |= {"num_filter": filters, "relu": relu, "encode": encode}
    return case("_internal._int8_convolution", *inputs, *[OUT_GRID] * encode, expect=expect, **options)


LAYERS = [
    # Weights up to 64 take the fast loop, and those up to 128 the one that cannot overflow.
    convolution_case((2, 3, 9, 8), 83, 64, kernel=(3, 3), pad=(1, 2), stride=(1, 2)),
    convolution_case((1, 16, 11, 11), 64, 128, relu=True, kernel=(2, 3), dilate=(2, 1), pad=(1, 1)),
    convolution_case((3, 5, 7), 17, 128, encode=True, relu=True, kernel=(3,)),
    convolution_case((1, 2, 3, 4, 3), 2, 64, encode=True, kernel=(2, 2, 2)),
    convolution_case((0, 2, 3), 2, 64, kernel=(2,)),
    case(
        "_internal._int8_fully_connected",
        *(codes(5, 3, 7), GRID, *parameters(130, 21, largest=128)),
        num_hidden=130,
        expect=functools.partial(layer, lambda x, w, b: x.reshape(5, -1) @ w.T + b, False),
    ),
]

test_int8 = table(
    *LAYERS,
    case("_internal._int8_encode", dense(4, 9, low=-20, high=30), GRID, expect=encoded),
    case("_internal._int8_grid", given([-1, 0.27]), expect=lambda x: np.array([0.01, 100])),
    case(
        "_internal._int8_grid",
        given([[[-1, 0.27]], [[0, 2.54]]]),
        per="row",
        expect=lambda x: np.array([[0.01, 100], [0.02, 0]]),
    ),
    case(
        "_internal._int8_encode", dense(2, 9, low=-20, high=30), GRIDS, expect=lambda x, g: encoded(x, g.T[..., None])
    ),
    case(
        "_internal._int8_convolution",
        *(codes(2, 3, 5), GRIDS, *parameters(4, 3, 3, largest=64)),
        **{"num_filter": 4, "kernel": (3,), "pad": (1,)},
        expect=lambda x, g, *others: layer(
            functools.partial(convolve, kernel=(3,), pad=(1,)), False, x, g.T[..., None, None], *others
        ),
    ),
    case("_internal._int8_pooling", codes(2, 3, 7), kernel=3, expect=lambda x: windows_of(x, (3,)).max(-1)),
    case(
        "_internal._int8_pooling",
        codes(2, 3, 7),
        kernel=3,
        pool_type="avg",
        expect=lambda x: np.rint(windows_of(x, (3,)).mean(-1)),
    ),
)


@pytest.mark.parametrize("bits", [bits for bits in (0, 256) if bits < kernels.VECTOR_BITS])
def test_the_loops_for_other_processors_give_the_same(bits, monkeypatch):
    monkeypatch.setattr(kernels, "VECTOR_BITS", bits)
    forget_kernels()
    for each in LAYERS:
        values = each.draw("float32")
        np.testing.assert_array_equal(each(nd, *each.arrays(values)).asnumpy(), each.expected(values)[0])
    forget_kernels()


@pytest.mark.parametrize("weight", [-128, -65, -64, 64, 65, 127])
def test_the_largest_products_do_not_saturate(weight):
    data, weights = nd.full((1, 64), 127, dtype="uint8"), nd.full((1, 64), weight, dtype="int8")
    out = int8.Int8FullyConnected(num_hidden=1)(data, nd.array([1, 0]), weights, nd.ones(1), nd.zeros(1))
    assert out.asscalar() == 64 * 127 * weight
