"""Operators on arrays. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray
from mxcy.ops.operator import OPERATORS

__all__ = ["SparseEmbedding", "group_adagrad_update"]


def SparseEmbedding(
    data: NDArray,
    weight: NDArray,
    input_dim: int,
    output_dim: int,
    dtype: DTypeLike = "float32",
    sparse_grad: bool = True,
    deterministic: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Look up one row of a row_sparse `weight` for each id in `data`, with a row_sparse gradient.

    The gradient has the same bits in every run, whether or not `deterministic` asks for that.
    """
    return invoke(
        OPERATORS["_contrib_SparseEmbedding"](
            input_dim=input_dim,
            output_dim=output_dim,
            dtype=dtype,
            sparse_grad=sparse_grad,
            deterministic=deterministic,
        ),
        (data, weight),
        out,
    )


def group_adagrad_update(
    weight: NDArray,
    grad: NDArray,
    history: NDArray,
    lr: float,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    epsilon: float = 1e-05,
    wd: float = 0.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """AdaGrad with one value of `history` for each row, to which the mean of the row's squared gradient is added."""
    return invoke(
        OPERATORS["_contrib_group_adagrad_update"](
            lr=lr, rescale_grad=rescale_grad, clip_gradient=clip_gradient, epsilon=epsilon, wd=wd
        ),
        (weight, grad, history),
        out,
    )
