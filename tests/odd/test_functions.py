"""The hand-written functions and methods of arrays, called with anything: they give a result or an ordinary error."""

import contextlib
import math
import random

import numpy as np
import pytest
import scipy.sparse as sp

import mxcy as mx
from mxcy import nd
from tests.odd.test_operators import TRIALS, settle

REFUSALS = (mx.MXNetError, TypeError, ValueError, LookupError, AttributeError, OverflowError, BufferError, MemoryError)
OTHERS = [
    *(None, 0, 1, -1, 2, 3, np.uint64(2**63), -(2**63), 1.5, math.nan, True),
    *("", "csr", "row_sparse", "add", "float16", b"x"),
    *((), [], {}, (2, 3), (-1,), (0, 0), (1,) * 40, ([1.0], [0], [0, 1, 1]), slice(None, None, -1), slice(2**70), ...),
    *(np.ones((4, 6))[::2, ::2], np.ones(3, ">f4"), np.zeros(0), np.array([None]), sp.eye(2, 3), mx.cpu(-1), object()),
]
MODULES = (nd.creation, nd.functions, nd.sharing, mx.sparse.creation)
CLASSES = (nd.NDArray, nd.sparse.BaseSparseNDArray, nd.sparse.CSRNDArray, nd.sparse.RowSparseNDArray)
FUNCTIONS = {f"{module.__name__}.{name}": vars(module)[name] for module in MODULES for name in module.__all__} | {
    f"{cls.__name__}.{name}": member
    for cls in CLASSES
    for name, member in vars(cls).items()
    if callable(member) and (name.startswith("__") or not name.startswith("_")) and name != "ascupy"
}


def odd_arrays():
    plain, tracked = nd.arange(6).reshape(2, 3), nd.ones((2, 3))
    tracked.attach_grad()
    with mx.autograd.record():
        recorded = tracked * tracked
    return [
        *(plain, plain[0], plain.astype(bool), plain.astype("float16"), tracked, recorded),
        *(nd.zeros((0, 3)), nd.array(np.float32(1)), nd.array([-5, 2**62], dtype="int64")),
        *(plain.tostype("csr"), plain.tostype("csr").T, plain.tostype("row_sparse")),
        nd.Embedding(nd.array([9]), plain, 2, 3),
        nd.sparse.csr_matrix(([1.0], [9], [0, 1]), shape=(2, 3)),
        nd.sparse.row_sparse_array(([[1.0] * 3], [7]), shape=(2, 3)),
    ]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_odd_arguments_are_refused_or_give_a_sound_array(name):
    chance, arrays = random.Random(name), odd_arrays()
    for _ in range(5 * TRIALS):
        arguments = [chance.choice(chance.choice([arrays, OTHERS])) for _ in range(chance.randrange(4))]
        with contextlib.suppress(*REFUSALS):
            result = FUNCTIONS[name](chance.choice(chance.choice([arrays, arrays, OTHERS])), *arguments)
            if isinstance(result, nd.NDArray):
                values = result.asnumpy()
                assert (values.shape, values.dtype) == (result.shape, result.dtype)
                if result.stype != "default":
                    np.testing.assert_array_equal(result.copy().asnumpy(), values)
        settle()
