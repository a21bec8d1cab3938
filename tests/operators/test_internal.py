import numpy as np
import pytest

import mxcy as mx
from tests.cases import Case, csr, dense, positive, rsp, table

test_internal = table(
    Case("_internal._scatter_plus_scalar", dense(3), scalar=2, expect=lambda x: x + 2),
    Case("_internal._scatter_plus_scalar", rsp(6, 2), scalar=2, expect=lambda x: x + 2 * (x != 0), result="row_sparse"),
    Case("_internal._scatter_minus_scalar", csr(4, 5), scalar=2, expect=lambda x: x - 2 * (x != 0), result="csr"),
    Case("_internal._scatter_elemwise_div", dense(3), positive(3), expect=np.divide),
    Case("_internal._scatter_elemwise_div", rsp(6, 2), positive(6, 2), expect=np.divide, result="row_sparse"),
    Case("_internal._identity_with_attr_like_rhs", dense(4, 2), rsp(4, 2), expect=lambda x, y: x, result="row_sparse"),
    Case("_internal._grad_add", rsp(6, 2), rsp(6, 2), expect=np.add, result="row_sparse"),
    Case("_internal._CrossDeviceCopy", dense(3), expect=np.copy),
    Case("_internal._rnn_param_concat", dense(3), dense(2), dim=0, expect=lambda *parts: np.concatenate(parts)),
    Case("_internal._zeros_without_dtype", shape=(2,), expect=lambda: np.zeros(2), gradient=False),
    *(
        Case("contrib.getnnz", csr(4, 5), axis=axis, expect=lambda x, axis=axis: np.count_nonzero(x, axis))
        for axis in (None, 0, 1)
    ),
)


def test_rows_that_are_not_stored_are_not_divided():
    rows = mx.nd.array([[0, 0], [3, 4]]).tostype("row_sparse")
    assert mx.nd._internal._scatter_elemwise_div(rows, rows).asnumpy().tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite"])
@pytest.mark.parametrize("values", [np.float16([1, np.nan, np.inf, -np.inf]), np.int8([-128, 0, 127])], ids=str)
def test_values_that_are_not_finite_are_found(name, values):
    found = getattr(mx.nd.contrib, name)(mx.nd.array(values, dtype=values.dtype))
    np.testing.assert_array_equal(found.asnumpy(), getattr(np, name)(values).astype(values.dtype), strict=True)
