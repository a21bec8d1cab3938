"""The storage type of each result is MXNet's. A dense copy, which would warn, fails these tests."""

import operator
import warnings

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd

STYPES = {"D": "default", "R": "row_sparse", "C": "csr"}
A = np.array([[0, 1.5, 0], [0, 0, 0], [2, 0.5, 0]], np.float32)
B = np.array([[0, 0, 0], [3, 0, 0], [0, 0.25, 4]], np.float32)
IDS = [2, 0]

# "RC:D" says that a row_sparse and a CSR input give a dense result. With "~" for ":", a dense copy may be made.
RULES = {
    "elemwise_add": (nd.elemwise_add, "DR:D DC:D RD:D CD:D RR:R CC:C RC~D CR~D"),
    "elemwise_sub": (nd.elemwise_sub, "DR:D DC:D RD:D CD:D RR:R CC:C RC~D CR~D"),
    "elemwise_mul": (nd.elemwise_mul, "DR:R DC:C RD:R CD:C RR:R CC:C RC~D CR~D"),
    "elemwise_div": (nd.elemwise_div, "DR:D DC:D RD:D CD:D RR:D CC~D RC~D CR~D"),
    "broadcast_add": (nd.broadcast_add, "DR:D DC:D CD:D RD:D RR~D CC~D"),
    "broadcast_sub": (nd.broadcast_sub, "DR:D DC:D CD:D RD:D RR~D CC~D"),
    "broadcast_mul": (nd.broadcast_mul, "DR:D DC:D CD:C RD:D RR~D CC~D"),
    "a + b": (operator.add, "DR:D DC:D RD:D CD:D RR:R CC:C"),
    "a * b": (operator.mul, "DR:D DC:D RD:R CD:C RR:R CC:C"),
    "sparse.add": (nd.sparse.add, "DC:D RR:R CC:C"),
    "sparse.subtract": (nd.sparse.subtract, "DC:D RR:R CC:C"),
    "sparse.multiply": (nd.sparse.multiply, "DC:C DR:R CC:C"),
    "sparse.divide": (nd.sparse.divide, "DC:D RR:D"),
    "add_n": (nd.add_n, "RR:R DR:D CD:D CC:D RC:D"),
    "concat down": (lambda a, b: nd.concat(a, b, dim=0), "CC:C CD~D RR~D"),
    "concat across": (lambda a, b: nd.concat(a, b, dim=1), "CC~D"),
    "where": (lambda a, b: nd.where(a, b, b * 2), "CD:D RD~D CC~D"),
    "plus a row": (lambda a: nd.broadcast_add(a, nd.array([[1, 2, 4]])), "C:D R~D"),
    "plus a column": (lambda a: nd.broadcast_add(a, nd.array([[1], [2], [4]])), "C:D R~D"),
    "times a row": (lambda a: nd.broadcast_mul(a, nd.array([[1, 2, 4]])), "C:C R~D"),
    "by a column": (lambda a: nd.broadcast_div(a, nd.array([[1], [2], [4]])), "C:C R~D"),
    "scalars that keep zero": (lambda a: (-(a * 2) / 4 + 0) - 0, "R:R C:C"),
    "comparisons that keep zero": (lambda a: (a > 0) != 0, "R:R C:C"),
    "a + 1": (lambda a: a + 1, "R:D C:D"),
    "1 - a": (lambda a: 1 - a, "R:D C:D"),
    "a ** 2": (lambda a: a**2, "R:D C:D"),
    "a > -1": (lambda a: a > -1, "R:D C:D"),
    "a == 0": (lambda a: a == 0, "R:D C:D"),
    "a / 0": (lambda a: a / 0, "R:D C:D"),
    **{
        name: (getattr(nd, name), "R:R C:C")
        for name in ("square", "sqrt", "abs", "relu", "tanh", "log1p", "sign", "zeros_like", "stop_gradient")
    },
    **{name: (getattr(nd, name), "R~D C~D") for name in ("exp", "sigmoid", "ones_like", "transpose")},
    "clip around zero": (lambda a: nd.clip(a, -1, 1), "R:R C:C"),
    "clip above zero": (lambda a: nd.clip(a, 1, 2), "R:D C:D"),
    "astype": (lambda a: a.astype("float64"), "R:R C:C"),
    "cast": (lambda a: nd.cast(a, "float64"), "R~D C~D"),
    "copy": (lambda a: a.copy(), "R:R C:C"),
    "a[0:2]": (lambda a: a[0:2], "C:C R:D"),
    "slice": (lambda a: nd.slice(a, begin=(0, 1), end=(2, 3)), "C:C R~D"),
    "take": (lambda a: nd.take(a, nd.array(IDS)), "C:C R:D"),
    "retain": (lambda a: nd.sparse.retain(a, nd.array(IDS)), "R:R D:R"),
    "sum": (lambda a: nd.sum(a) + nd.sum(a, axis=0) + nd.sum(a, axis=-1, keepdims=True), "R:D C:D"),
    "mean": (lambda a: nd.mean(a, axis=0) + nd.mean(a, axis=1), "R:D C:D"),
    "norm": (lambda a: nd.norm(a) + nd.norm(a, axis=1), "R:D C:D"),
    "square sum": (lambda a: nd._internal._square_sum(a, axis=0) + nd._internal._square_sum(a, axis=1), "R:D C:D"),
    "square sum as a column": (lambda a: nd._internal._square_sum(a, axis=1, keepdims=True), "R:R C:D"),
}


@pytest.mark.parametrize(
    ("name", "rule"), [(name, rule) for name, (_, rules) in RULES.items() for rule in rules.split()]
)
def test_the_result_has_its_storage_type_and_the_dense_values(name, rule):
    function, (*inputs, mark, output) = RULES[name][0], rule
    with warnings.catch_warnings():
        if mark == "~":
            warnings.simplefilter("ignore", mx.StorageFallbackWarning)
        result = function(*(nd.array(values).tostype(STYPES[letter]) for values, letter in zip((A, B), inputs)))
    assert result.stype == STYPES[output]
    expected = function(*(nd.array(values) for values in (A, B)[: len(inputs)]))
    np.testing.assert_allclose(result.asnumpy(), expected.asnumpy(), rtol=1e-6, strict=True)


def test_a_quotient_fills_in_without_a_warning_after_thousands_of_other_operators():
    rows = nd.ones((7, 13)).tostype("row_sparse")
    for number in range(5000):
        nd.clip(nd.ones(1), 0, number)
    np.testing.assert_array_equal(nd.elemwise_div(rows, rows * 2).asnumpy(), np.full((7, 13), 0.5))
