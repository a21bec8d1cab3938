import functools

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy.ops.ordering import TopKOfDot
from tests.cases import FLOATS, INTEGERS, Case, dense, given, table

ALL = FLOATS + INTEGERS


def best(x, k, axis=-1, ascending=False):
    """Return the values and the indices, from a stable sort."""
    if axis is None:
        x, axis = x.ravel(), 0
    keys = x.astype(float)
    indices = np.argsort(keys if ascending else -keys, axis, kind="stable").take(range(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def top_case(shape, k, axis, ascending, dtypes=ALL):
    options = {"axis": axis, "k": k, "is_ascend": ascending, "dtypes": dtypes}
    return Case("topk", dense(*shape), ret_typ="both", expect=lambda x: best(x, k, axis, ascending), **options)


AWKWARD = given([1, np.nan, -0.0, np.inf, 0, -np.inf, np.nan] + [1] * 200)

test_ordering = table(
    *(top_case((3, 4, 5), 2, axis, up) for axis in (0, 1, -1, None) for up in (False, True)),
    *(top_case((3, 700), 9, 1, up, ("float32", "int64")) for up in (False, True)),
    top_case((40_000,), 7, 0, False, ("float32", "int32")),
    Case("topk", dense(5000, 3), k=600, axis=0, expect=lambda x: best(x, 600, 0)[1], dtypes=["int64"], gradient=False),
    Case("topk", dense(2, 5), expect=lambda x: best(x, 1)[1]),
    Case("topk", dense(2, 5), k=0, ret_typ="value", expect=lambda x: best(x, 5)[0]),
    Case("topk", dense(2, 5), k=3, axis=None, ret_typ="mask", expect=lambda x: x >= best(x, 3, None)[0][-1]),
    Case("topk", dense(0, 5), k=2, expect=lambda x: x[:, :2]),
    Case("topk", AWKWARD, k=4, expect=lambda x: np.array([1, 6, 3, 0]), gradient=False),
    Case("topk", AWKWARD, k=4, is_ascend=True, expect=lambda x: np.array([5, 2, 4, 0]), gradient=False),
    Case("sort", AWKWARD, expect=np.sort, gradient=False),
    *(Case("sort", dense(4, 5), axis=axis, expect=lambda x, a=axis: np.sort(x, a), dtypes=ALL) for axis in (0, None)),
    Case("sort", dense(2, 0), expect=np.sort),
    Case("argsort", dense(2, 30), is_ascend=False, dtype="int32", expect=lambda x: best(x, 30)[1], dtypes=ALL),
    *(
        Case(name, dense(3, 4, 5), expect=functools.partial(getattr(np, name), **options), dtypes=ALL, **options)
        for name in ("argmax", "argmin")
        for options in ({}, {"axis": 1}, {"axis": -1, "keepdims": True}, {"keepdims": True})
    ),
    *(Case(name, AWKWARD, expect=getattr(np, name), gradient=False) for name in ("argmax", "argmin")),
)


def test_large_integers_are_ordered_exactly():
    values = [2**62 + 1, -(2**63), 2**63 - 1, 2**62]
    assert nd.sort(nd.array(values, dtype="int64")).asnumpy().tolist() == sorted(values)


def test_an_index_that_would_be_rounded_is_an_error():
    scores = nd.array(np.arange(2100) == 2049, dtype="float16")
    with pytest.raises(mx.MXNetError, match="index 2049"):
        scores.argmax().wait_to_read()
    assert scores.topk(dtype="int32").asscalar() == 2049
    assert scores.topk(ret_typ="value", dtype="float16").asscalar() == 1


def test_there_must_be_enough_values():
    with pytest.raises(mx.MXNetError, match="only 3 values"):
        nd.topk(nd.ones((5, 3)), k=4)
    with pytest.raises(mx.MXNetError, match="no values"):
        nd.argmax(nd.ones((5, 0)), axis=1)


@pytest.mark.parametrize(
    ("rows", "columns", "depth", "k"),
    [(1, 40_000, 4, 10), (130, 9000, 3, 3), (600, 70, 8, 70), (3, 5000, 1, 4500), (2, 5, 0, 2), (0, 5, 2, 1)],
)
@pytest.mark.parametrize(("transposed", "ascending", "dtype"), [(True, False, "float32"), (False, True, "float64")])
def test_the_fused_product_selects_as_the_stored_one_would(rng, rows, columns, depth, k, transposed, ascending, dtype):
    # Small integers make exact products, with many ties.
    lhs, rhs = rng.integers(-9, 9, (rows, depth)), rng.integers(-9, 9, (depth, columns))
    arrays = nd.array(lhs, dtype=dtype), nd.array(rhs.T if transposed else rhs, dtype=dtype)
    op = TopKOfDot(transposed, k, ascending, "both")
    values, indices = best(lhs @ rhs, k, 1, ascending)
    found = [*op(*arrays), op.replace(ret_typ="value")(*arrays), op.replace(ret_typ="indices")(*arrays)]
    for result, expected in zip(found, [values, indices] * 2):
        np.testing.assert_array_equal(result.asnumpy(), expected)
