"""Operators on symbols. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import DTypeLike

from mxcy.ops.operator import OPERATORS
from mxcy.symbol.symbol import Symbol

__all__ = ["SparseEmbedding", "group_adagrad_update"]


def SparseEmbedding(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    dtype: DTypeLike = "float32",
    sparse_grad: bool = True,
    deterministic: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Look up one row of a row_sparse `weight` for each id in `data`, with a row_sparse gradient.

    The gradient has the same bits in every run, whether or not `deterministic` asks for that.
    """
    return Symbol._create(
        OPERATORS["_contrib_SparseEmbedding"](
            input_dim=input_dim,
            output_dim=output_dim,
            dtype=dtype,
            sparse_grad=sparse_grad,
            deterministic=deterministic,
        ),
        (data, weight),
        "sparseembedding",
        name,
        attr,
        out,
        kwargs,
    )


def group_adagrad_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    history: Symbol | None = None,
    lr: float | None = None,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    epsilon: float = 1e-05,
    wd: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """AdaGrad with one value of `history` for each row, to which the mean of the row's squared gradient is added."""
    return Symbol._create(
        OPERATORS["_contrib_group_adagrad_update"](
            lr=lr, rescale_grad=rescale_grad, clip_gradient=clip_gradient, epsilon=epsilon, wd=wd
        ),
        (weight, grad, history),
        "group_adagrad_update",
        name,
        attr,
        out,
        kwargs,
    )
