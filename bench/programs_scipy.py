"""The sparse products of `programs` in SciPy, and its reader in scikit-learn."""

import numpy as np
import scipy.sparse

from bench.problems import BATCH_COUNT


def _matrices(problem):
    return [problem.as_csr(columns, values) for columns, values, _ in problem.log_batches()]


def product(peer, problem):
    batches, table = _matrices(problem), problem.values("table", problem.features, problem.dim)
    return lambda number: abs(batches[number % BATCH_COUNT].dot(table)[0]).sum()


def transposed_product(peer, problem):
    batches, grad = _matrices(problem), problem.values("grad", problem.batch, problem.dim)

    def step(number):
        # SciPy has no row-sparse result, so the columns in use are renumbered to keep it small.
        batch = batches[number % BATCH_COUNT]
        used, renumbered = np.unique(batch.indices, return_inverse=True)
        return len(scipy.sparse.csc_matrix((batch.data, renumbered, batch.indptr), (len(used), len(grad))).dot(grad))

    return step


def read_libsvm(peer, problem):
    from sklearn import datasets

    path = problem.write_libsvm()
    return lambda number: datasets.load_svmlight_file(path, n_features=problem.features, dtype="float32")[1].sum()
