"""Conversions that must be exact, at the ends of each type's range, where processors differ."""

import itertools

import numpy as np
import pytest

import mxcy as mx
from mxcy.base import changed_by_cast

TYPES = [*(f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)), "f2", "f4", "f8"]
POWERS = (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)
NUMBERS = [sign * 2**power + step for sign in (1, -1) for power in POWERS for step in (-1, 0, 1)] + [0.5, -0.5]


def holds(dtype, number):
    """Python compares integers with floats exactly."""
    if np.dtype(dtype).kind == "f":
        with np.errstate(over="ignore"):
            return np.array(float(number)).astype(dtype).item() == number
    return number % 1 == 0 and np.iinfo(dtype).min <= number <= np.iinfo(dtype).max


def test_changed_values_are_those_that_a_type_cannot_hold():
    for source, target in itertools.product(TYPES, repeat=2):
        numbers = [number for number in (*NUMBERS, np.inf, -np.inf, np.nan) if holds(source, number)]
        changed = changed_by_cast(np.array(numbers, source), target)
        assert changed.tolist() == [not holds(target, number) for number in numbers], (source, target)


@pytest.mark.parametrize(("number", "dtype"), [(2**31 - 1, "float32"), (-(2**31), "float16")])
def test_an_executor_refuses_the_extreme_integers(number, dtype):
    executor = mx.sym.var("ids").bind(mx.cpu(), [mx.nd.zeros(1, dtype=dtype)])
    with pytest.raises(mx.MXNetError, match=f"cannot hold {number}"):
        executor.forward(ids=np.int32([number]))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_largest_integer_is_kept_or_refused(dtype):
    largest = np.array([np.iinfo(dtype).max], dtype)
    assert next(mx.io.NDArrayIter(largest)).data[0].asnumpy().tolist() == largest.tolist()
    with pytest.raises(ValueError, match=f"cannot hold {largest[0]}"):
        mx.recordio.pack(mx.recordio.IRHeader(0, largest, 0, 0), b"")


def test_an_index_past_int64_is_refused():
    with pytest.raises(mx.MXNetError, match="whole numbers below"):
        mx.nd.sparse.row_sparse_array(([[1]], [2.0**63]), shape=(2, 1))


def test_nan_is_not_the_class_0():
    accuracy = mx.metric.Accuracy()
    accuracy.update(mx.nd.array([0, 0]), mx.nd.array([np.nan, 0]))
    assert accuracy.get()[1] == 0.5
    with pytest.raises(ValueError, match="outside"):
        mx.metric.CrossEntropy().update(mx.nd.array([np.nan]), mx.nd.array([[0.5, 0.5]]))
