import numpy as np
import pytest

import mxcy as mx
from tests.cases import FLOATS, Case, dense, given, table

WITH_NAN = given([[1, np.nan, 3], [np.nan, 0, -2]])
SAMPLE = given([[0, 1, 2, 2], [4, 6, 7, -1]])

test_statistics = table(
    Case("cumsum", dense(2, 3), expect=np.cumsum, dtypes=(*FLOATS, "int32")),
    Case("cumsum", dense(2, 3, 2), axis=-2, dtype="float64", expect=lambda x: x.cumsum(1)),
    Case("nansum", WITH_NAN, axis=1, expect=lambda x: np.nansum(x, 1)),
    Case("nanprod", WITH_NAN, axis=1, exclude=True, keepdims=True, expect=lambda x: np.nanprod(x, 0, keepdims=True)),
    Case("moments", dense(2, 3, 4), axes=(0, 2), expect=lambda x: (x.mean((0, 2)), x.var((0, 2)))),
    Case("moments", dense(4), keepdims=True, expect=lambda x: (x.mean(), x.var())),
    Case("histogram", SAMPLE, bins=3, range=(0, 6), expect=lambda x: ([2, 2, 2], [0, 2, 4, 6]), gradient=False),
    Case("histogram", SAMPLE, given([0, 2, 7]), expect=lambda x, edges: ([2, 5], edges), gradient=False),
)


def test_a_histogram_without_a_range_spans_the_values():
    counts, edges = mx.nd.histogram(mx.nd.array([1, 2, 2, 5]), bins=2)
    assert (counts.asnumpy().tolist(), edges.asnumpy().tolist()) == ([3, 1], [1, 3, 5])


def test_edges_that_fall_are_refused():
    with pytest.raises(mx.MXNetError, match="must rise"):
        mx.nd.histogram(mx.nd.ones(3), mx.nd.array([2, 0]))[0].asnumpy()
