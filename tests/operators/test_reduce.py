import functools

import numpy as np
import pytest

import mxcy as mx
from tests.cases import FLOATS, Case, dense, given, table

REDUCTIONS = {
    "sum": np.sum,
    "mean": np.mean,
    "prod": np.prod,
    "max": np.max,
    "min": np.min,
    "_internal._square_sum": lambda x, **options: np.sum(x * x, **options),
    "norm": lambda x, **options: np.sqrt(np.sum(x * x, **options)),
}
OPTIONS = [{}, {"axis": 1}, {"axis": -1, "keepdims": True}, {"axis": (0, 3)}, {"axis": (0, 1)}, {"axis": 2}]

test_reduce = table(
    *(
        Case(name, dense(2, 3, 1, 2), expect=functools.partial(expect, **options), **options)
        for name, expect in REDUCTIONS.items()
        for options in OPTIONS
    ),
    *(
        Case(name, dense(*shape), axis=axis, expect=functools.partial(REDUCTIONS[name], axis=axis), dtypes=dtypes)
        for name, dtypes in (("sum", ("float64", "int32", "int64")), ("max", FLOATS))
        for shape, axis in (((3, 9001), 1), ((700, 5), 0), ((2, 3, 1500), 1), ((900, 37), 1))
    ),
    Case("sum", dense(2, 3, 4), axis=1, exclude=True, expect=lambda x: x.sum((0, 2))),
    Case("mean", dense(5), axis=0, exclude=True, expect=lambda x: x),
    Case("sum", dense(0, 3), axis=0, expect=lambda x: x.sum(0)),
    Case("sum", dense(0, 3), axis=1, expect=lambda x: x.sum(1)),
    Case("prod", given([[0, 2, 3], [0, 0, 4], [1, 2, 3]]), axis=1, expect=lambda x: x.prod(1)),
    Case("max", given([1, np.nan] + [2] * 40), expect=np.max, gradient=False),
    Case("norm", dense(3, 4), ord=1, axis=0, expect=lambda x: abs(x).sum(0)),
    Case("norm", dense(3, 4), out_dtype="float64", expect=np.linalg.norm),
)


def test_a_long_float32_sum_keeps_its_accuracy():
    tenths = mx.nd.ones((5_000_000, 2)) * 0.1
    np.testing.assert_allclose(tenths.sum().asscalar(), 1e6, rtol=1e-5)
    np.testing.assert_allclose(tenths.sum(axis=0).asnumpy(), 5e5, rtol=1e-5)


@pytest.mark.parametrize(("axis", "message"), [(2, "outside"), ((1, -1), "twice"), (0, "no values")])
def test_impossible_axes_are_refused(axis, message):
    with pytest.raises(mx.MXNetError, match=message):
        mx.nd.max(mx.nd.ones((0, 3)), axis=axis)


@pytest.mark.parametrize("stype", ["default", "csr"])
@pytest.mark.parametrize("reduce", [mx.nd.sum, mx.nd.mean])
def test_bools_are_not_added_up_into_a_bool(reduce, stype):
    mask = mx.nd.array([[1, 0, 1]], dtype=bool).tostype(stype)
    with pytest.raises(mx.MXNetError, match="astype"):
        reduce(mask, axis=1)
    assert mask[[0, 0], [1, 2]].asnumpy().tolist() == [False, True]


@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize("length", [1, 15, 16, 17, 50, 5000])
def test_extremes_find_nan_anywhere_and_none_between_infinities(rng, name, length):
    values = rng.normal(size=(5, length)).astype("float32")
    values[0, 0] = values[1, -1] = values[2, length // 2] = np.nan
    values[3, 0], values[3, -1] = np.inf, -np.inf
    np.testing.assert_array_equal(getattr(mx.nd, name)(mx.nd.array(values), 1).asnumpy(), getattr(values, name)(1))
