"""Random programs on sparse and dense matrices, in every way of running them, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit, softmax

import mxcy as mx
from tests import cases

STYPES = ("csr", "row_sparse", "default")


def ids_of(F, size):
    """Descending, and each twice."""
    return size - 1 - F.floor(F.arange(size) / 2)


def rows_of(values):
    return values[len(values) - 1 - np.arange(len(values)) // 2]


# Each pair takes two n x n matrices to a third.
STEPS = [
    (lambda F, a, b, n: F.elemwise_add(a, b), lambda a, b: a + b),
    (lambda F, a, b, n: F.elemwise_sub(a, b * 0.5), lambda a, b: a - b / 2),
    (lambda F, a, b, n: F.elemwise_mul(a, F.tanh(b)), lambda a, b: a * np.tanh(b)),
    (lambda F, a, b, n: F.elemwise_div(a, F.square(b) + 1), lambda a, b: a / (b * b + 1)),
    (lambda F, a, b, n: F.add_n(a, b, a) / 3, lambda a, b: (2 * a + b) / 3),
    (lambda F, a, b, n: -F.sin(a), lambda a, b: -np.sin(a)),
    (lambda F, a, b, n: F.sigmoid(a), lambda a, b: expit(a)),
    (lambda F, a, b, n: F.softmax(a), lambda a, b: softmax(a, -1)),
    (lambda F, a, b, n: F.clip(a, -0.77, 0.91), lambda a, b: a.clip(-0.77, 0.91)),
    (lambda F, a, b, n: F.transpose(a), lambda a, b: a.T),
    (lambda F, a, b, n: F.cast_storage(a, "csr"), lambda a, b: a),
    (lambda F, a, b, n: F.cast_storage(a, "row_sparse"), lambda a, b: a),
    (lambda F, a, b, n: F.dot(a, b) / n, lambda a, b: sp.csr_array(a) @ b / len(a)),
    (lambda F, a, b, n: F.dot(a, b, transpose_a=True) / n, lambda a, b: sp.csr_array(a).T @ b / len(a)),
    (lambda F, a, b, n: F.dot(a, b, transpose_b=True) / n, lambda a, b: a @ sp.csr_array(b).T / len(a)),
    (lambda F, a, b, n: F.broadcast_mul(a, F.mean(b, axis=0, keepdims=True)), lambda a, b: a * b.mean(0)),
    (lambda F, a, b, n: F.broadcast_add(a, F.sum(b, axis=1, keepdims=True)), lambda a, b: a + b.sum(1)[:, None]),
    (lambda F, a, b, n: F.slice(F.concat(a, b, dim=0), 1, n + 1), lambda a, b: np.vstack([a[1:], b[:1]])),
    (lambda F, a, b, n: F.take(a, ids_of(F, n)), lambda a, b: rows_of(a)),
    (lambda F, a, b, n: F.Embedding(ids_of(F, n), a, n, n, sparse_grad=True), lambda a, b: rows_of(a)),
    (
        lambda F, a, b, n: F.sparse.retain(F.cast_storage(a, "row_sparse"), F.arange(0, n, 2)),
        lambda a, b: a * (np.arange(len(a))[:, None] % 2 == 0),
    ),
]


def untidy(values, stype):
    """Return an array whose parts hold each entry as two halves, and out of order."""
    options = {"shape": values.shape, "dtype": values.dtype}
    if stype == "row_sparse":
        rows = np.tile(np.flatnonzero(values.any(1))[::-1], 2)
        return mx.nd.sparse.row_sparse_array((values[rows] / 2, rows), **options)
    if stype == "csr":
        width, doubled = values.shape[1], sp.csr_array(np.tile(values[:, ::-1] / 2, 2))
        return mx.nd.sparse.csr_matrix((doubled.data, width - 1 - doubled.indices % width, doubled.indptr), **options)
    return mx.nd.array(values, dtype=values.dtype)


class Program(cases.Case):
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.size = int(rng.choice([1, 2, 5, 17]))
        # A step, and the positions of its operands among the inputs and the earlier results.
        self.steps = [(STEPS[rng.integers(len(STEPS))], *rng.integers(3 + at, size=2)) for at in range(2 + seed % 7)]
        shape, densities = (self.size, self.size), rng.choice([0, 0.2, 0.6, 1], 3)
        inputs = [cases.Input(shape, str(rng.choice(STYPES)), density=density) for density in densities]
        super().__init__(self.in_mxcy, *inputs, expect=self.in_numpy)

    def arrays(self, values):
        return [untidy(x, each.stype) for x, each in zip(values, self.inputs)]

    def in_mxcy(self, F, *inputs):
        values = list(inputs)
        for (step, _), first, second in self.steps:
            values.append(step(F, values[first], values[second], self.size))
        return [F.cast_storage(each, "default") for each in values[len(inputs) :]]

    def in_numpy(self, *inputs):
        values = list(inputs)
        for (_, step), first, second in self.steps:
            values.append(step(values[first], values[second]))
        return values[len(inputs) :]


@pytest.mark.filterwarnings("ignore::mxcy.base.StorageFallbackWarning")
@pytest.mark.parametrize("run", [cases.eager, cases.hybridized])
@pytest.mark.parametrize("seed", range(60))
def test_values_and_gradients_are_numpys(seed, run):
    program = Program(seed)
    cases.check_values(program, run, "float64")
    cases.check_gradient(program, run)
