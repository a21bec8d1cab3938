"""The bipartite graph of users and items, as a matrix."""

import numpy as np
from scipy.sparse import csr_array

import mxcy as mx
from mxcy.recommend.data.arrays import to_ndarray
from mxcy.recommend.data.matrices import totals, with_values

POWER_ITERATIONS, SPARE_VECTORS = 6, 32


def normalized(positives: csr_array) -> csr_array:
    """Return each entry divided by the roots of the degrees of its user and its item."""
    users = np.repeat(positives.sum(axis=1), np.diff(positives.indptr))
    items = totals(positives.indices, positives.shape[1], positives.data.__getitem__)[positives.indices]
    return with_values(positives, positives.data / np.sqrt(users * items))


def singular_vectors(matrix: csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return at most `count` leading right singular vectors as columns, by subspace iteration (Halko et al., 2011)."""
    rows, columns = (to_ndarray(each, mx.cpu()) for each in (matrix, matrix.T.tocsr()))
    basis = rng.standard_normal((matrix.shape[1], min(count + SPARE_VECTORS, *matrix.shape)), np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = _orthonormal(mx.nd.dot(columns, mx.nd.dot(rows, mx.nd.from_numpy(basis))).asnumpy())
    image = mx.nd.dot(rows, mx.nd.from_numpy(basis)).asnumpy()
    rotation = np.linalg.eigh((image.T @ image).astype(np.float64))[1][:, ::-1]
    return basis @ rotation[:, :count].astype(np.float32)


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Return a basis of the columns' span. Through their Gram matrix, that is several times as fast as a QR."""
    values, rotation = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    kept = values > 1e-6 * values[-1]
    return vectors @ (rotation[:, kept] / np.sqrt(values[kept])).astype(np.float32)
