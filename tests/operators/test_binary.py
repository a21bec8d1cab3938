import operator

import numpy as np
import pytest

import mxcy as mx
from tests.cases import FLOATS, INTEGERS, Case, dense, positive, table

EXACT = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "lesser": np.less,
    "lesser_equal": np.less_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "mod": np.mod,
}
SHAPES = [((3, 4), (3, 4)), ((2, 1, 4), (3, 1)), ((1,), (2, 3)), ((0, 3), (1, 3)), ((300, 1), (1, 170))]
PYTHON = [getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "mod", "pow", "lt", "le", "gt", "ge")]


def with_scalar(function):
    def on_the_right(F, x):
        return function(x, 1.3)

    def on_the_left(F, x):
        return function(1.3, x)

    return [Case(side, positive(3, 4), expect=lambda x, side=side: side(np, x)) for side in (on_the_right, on_the_left)]


test_binary = table(
    *(
        Case(f"broadcast_{name}", dense(2, 1, 4), dense(3, 1), expect=expect, dtypes=FLOATS + INTEGERS)
        for name, expect in EXACT.items()
    ),
    *(Case("broadcast_mul", dense(*lhs), dense(*rhs), expect=np.multiply) for lhs, rhs in SHAPES),
    *(Case(f"elemwise_{name}", dense(3, 4), dense(3, 4), expect=EXACT[name]) for name in ("add", "sub", "mul")),
    Case("elemwise_div", dense(3, 4), positive(3, 4), expect=np.divide, dtypes=FLOATS + INTEGERS),
    Case("broadcast_power", positive(3, 4), positive(4), expect=np.power, dtypes=FLOATS + INTEGERS[:2]),
    Case("broadcast_hypot", dense(3, 4), dense(4), expect=np.hypot),
    *(case for function in PYTHON for case in with_scalar(function)),
)


def test_large_integer_scalars_stay_exact():
    big = mx.nd.array([2**60, 2**60 + 1], dtype="int64")
    assert (big == 2**60 + 1).asnumpy().tolist() == [0, 1]
    assert (big + (2**60 + 1)).asnumpy().tolist() == [2**61 + 1, 2**61 + 2]


def test_a_fractional_scalar_is_not_cut_off_before_it_meets_integers():
    counts = mx.nd.array([0, 5], dtype="int32")
    assert (counts * 0.5).asnumpy().tolist() == [0, 2]
    assert (counts < 0.5).asnumpy().tolist() == [1, 0]


def test_integer_division_by_zero_is_an_error():
    with pytest.raises(mx.MXNetError, match="divided by zero"):
        (mx.nd.ones(3, dtype="int32") / 0).wait_to_read()


def test_mismatches_raise_at_the_call():
    with pytest.raises(mx.MXNetError, match=r"\(2, 3\) and \(4,\) do not broadcast"):
        mx.nd.ones((2, 3)) + mx.nd.ones(4)
    with pytest.raises(mx.MXNetError, match="rhs is int32, where float32 is needed"):
        mx.nd.ones(2) + mx.nd.ones(2, dtype="int32")
    with pytest.raises(mx.MXNetError, match="elemwise_add"):
        mx.nd.elemwise_add(mx.nd.ones((2, 3)), mx.nd.ones((1, 3)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "uint8"])
@pytest.mark.parametrize("repeated", [(1, 1, 1), (1, 1, 37), (1, 11, 1), (1, 11, 37), (1, 3, 1200), (1, 5, 1200)])
def test_an_operand_that_repeats_lines_up_across_blocks_and_threads(rng, dtype, repeated):
    shape = (200, 11, 37) if repeated[2] < 1200 else (20, *repeated[1:])
    whole, part = (rng.integers(100, size=each).astype(dtype) for each in (shape, repeated))
    total = mx.nd.broadcast_add(mx.nd.array(part, dtype=dtype), mx.nd.array(whole, dtype=dtype))
    np.testing.assert_array_equal(total.asnumpy(), part + whole)
