"""Shapes, dense inputs, and expected values."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy.ndarray import NDArray

__all__ = [
    "assign_each",
    "assign_each2",
    "collapse_sum_like",
    "create_2d_tensor",
    "create_vector",
    "get_identity_mat",
    "get_identity_mat_batch",
    "new_matrix_with_real_eigvals_2d",
    "new_matrix_with_real_eigvals_nd",
    "new_orthonormal_matrix_2d",
    "new_sym_matrix_with_real_eigvals_2d",
    "new_sym_matrix_with_real_eigvals_nd",
    "np_reduce",
    "rand_coord_2d",
    "rand_shape_2d",
    "rand_shape_3d",
    "rand_shape_nd",
    "random_arrays",
    "random_sample",
    "random_uniform_arrays",
]


def _shape_up_to(limits: Sequence[int], allow_zero_size: bool) -> tuple[int, ...]:
    return tuple(int(np.random.randint(0 if allow_zero_size else 1, limit + 1)) for limit in limits)


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """Return two lengths, each up to its limit."""
    return _shape_up_to((dim0, dim1), allow_zero_size)


def rand_shape_3d(dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """Return three lengths, each up to its limit."""
    return _shape_up_to((dim0, dim1, dim2), allow_zero_size)


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """Return `num_dim` lengths up to `dim`."""
    return _shape_up_to([dim] * num_dim, allow_zero_size)


def rand_coord_2d(x_low: int, x_high: int, y_low: int, y_high: int) -> tuple[int, int]:
    """Return a point, whose coordinates stay below the high ends."""
    return np.random.randint(x_low, x_high), np.random.randint(y_low, y_high)


def random_arrays(*shapes: Sequence[int]) -> Any:
    """Return a float32 NumPy array of normal values for one shape, or a list for several."""
    arrays = [np.random.standard_normal(tuple(shape)).astype(np.float32) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def random_uniform_arrays(*shapes: Any, low: float = 0.0, high: float = 1.0, dtype: Any = np.float32) -> list[Any]:
    """Return a list with a NumPy array of uniform values for each shape."""
    return [np.random.uniform(low, high, shape).astype(dtype) for shape in shapes]


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    """Return `k` items from different places of a list."""
    return random.Random(np.random.randint(2**31)).sample(list(population), k)


def create_vector(size: int, dtype: Any = np.int64) -> NDArray:
    """Return the numbers below `size`."""
    return nd.arange(0, size, dtype=dtype)


def create_2d_tensor(rows: int, columns: int, dtype: Any = np.int64) -> NDArray:
    """Return a matrix in which each row holds its own number."""
    return create_vector(rows, dtype).reshape(rows, 1).broadcast_to((rows, columns))


def get_identity_mat(size: int) -> NDArray:
    """Return an identity matrix."""
    return nd.eye(size)


def get_identity_mat_batch(size: int) -> NDArray:
    """Return a batch of two identity matrices."""
    return nd.stack(nd.eye(size), nd.eye(size))


def new_orthonormal_matrix_2d(n: int) -> np.ndarray:
    """Return a random orthonormal matrix."""
    return np.linalg.qr(np.random.standard_normal((n, n)))[0]


def _eigenvalues(n: int) -> np.ndarray:
    # They lie well apart, so that the eigenvectors are stable.
    return np.random.permutation(n) + np.random.uniform(1, 1.5, n)


def new_sym_matrix_with_real_eigvals_2d(n: int) -> np.ndarray:
    """Return a random symmetric matrix with distinct positive eigenvalues."""
    basis = new_orthonormal_matrix_2d(n)
    matrix = basis * _eigenvalues(n) @ basis.T
    return (matrix + matrix.T) / 2


def new_matrix_with_real_eigvals_2d(n: int) -> np.ndarray:
    """Return a random matrix with distinct positive eigenvalues, and well-conditioned eigenvectors."""
    basis = new_orthonormal_matrix_2d(n) * np.random.uniform(1, 2, n) @ new_orthonormal_matrix_2d(n)
    return basis * _eigenvalues(n) @ np.linalg.inv(basis)


def new_sym_matrix_with_real_eigvals_nd(shape: Sequence[int]) -> np.ndarray:
    """Return a batch of `new_sym_matrix_with_real_eigvals_2d`."""
    return np.reshape([new_sym_matrix_with_real_eigvals_2d(shape[-1]) for _ in np.ndindex(*shape[:-2])], shape)


def new_matrix_with_real_eigvals_nd(shape: Sequence[int]) -> np.ndarray:
    """Return a batch of `new_matrix_with_real_eigvals_2d`."""
    return np.reshape([new_matrix_with_real_eigvals_2d(shape[-1]) for _ in np.ndindex(*shape[:-2])], shape)


def assign_each(the_input: np.ndarray, function: Callable[[Any], Any] | None) -> np.ndarray:
    """Return `function` of each value, as float64, or for None a copy."""
    return np.array(the_input) if function is None else np.vectorize(function, [float])(the_input)


def assign_each2(input1: np.ndarray, input2: np.ndarray, function: Callable[[Any, Any], Any] | None) -> np.ndarray:
    """Return `function` of each pair of values, as float64, or for None a copy of the first array."""
    return np.array(input1) if function is None else np.vectorize(function, [float])(input1, input2)


def np_reduce(dat: np.ndarray, axis: Any, keepdims: bool, numpy_reduce_func: Callable[..., Any]) -> Any:
    """Reduce over one axis, several or all, with a function that takes only one."""
    axes = sorted(range(dat.ndim) if axis is None else (np.ravel(axis) % dat.ndim).tolist())
    for each in reversed(axes):
        dat = numpy_reduce_func(dat, axis=each)
    return np.expand_dims(dat, tuple(axes)) if keepdims else dat


def collapse_sum_like(a: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Sum `a` over the axes along which an array of `shape` was broadcast to it."""
    padded = (1,) * (a.ndim - len(shape)) + tuple(shape)
    return np.reshape(a.sum(tuple(axis for axis in range(a.ndim) if padded[axis] != a.shape[axis])), shape)
