"""Operators on arrays. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy._core.dispatch import invoke
from mxcy.context import Context
from mxcy.dense import NDArray
from mxcy.ops.operator import OPERATORS

__all__ = [
    "EmbeddingBag",
    "QuantizedEmbeddingBag",
    "SparseEmbedding",
    "als_solve",
    "arange_like",
    "div_sqrt_dim",
    "gradientmultiplier",
    "group_adagrad_update",
    "index_array",
    "index_copy",
    "quadratic",
    "quantize_rows",
    "round_ste",
    "sign_ste",
]


def EmbeddingBag(
    data: NDArray,
    weight: NDArray | None = None,
    offsets: NDArray | None = None,
    id_weights: NDArray | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    mode: str = "sum",
    use_offsets: bool = False,
    use_id_weights: bool = False,
    sparse_grad: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the sum or mean of the rows of `weight` for each bag of ids. An empty bag gives zeros.

    A bag is the last axis of `data`, or with `use_offsets` the ids from one of the `offsets` up to the next or the
    end. With `use_id_weights`, each row is first multiplied by its id's weight. A mean divides by the number of ids.
    """
    return invoke(
        OPERATORS["_contrib_EmbeddingBag"](
            input_dim=input_dim,
            output_dim=output_dim,
            mode=mode,
            use_offsets=use_offsets,
            use_id_weights=use_id_weights,
            sparse_grad=sparse_grad,
        ),
        tuple([x for x in (data, weight, offsets, id_weights) if x is not None]),
        out,
    )


def QuantizedEmbeddingBag(
    data: NDArray,
    weight: NDArray | None = None,
    offsets: NDArray | None = None,
    id_weights: NDArray | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    mode: str = "sum",
    use_offsets: bool = False,
    use_id_weights: bool = False,
    bits: int = 8,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`EmbeddingBag` on a table from `quantize_rows`, in float32. Only `id_weights` gets a gradient."""
    return invoke(
        OPERATORS["_contrib_QuantizedEmbeddingBag"](
            input_dim=input_dim,
            output_dim=output_dim,
            mode=mode,
            use_offsets=use_offsets,
            use_id_weights=use_id_weights,
            bits=bits,
        ),
        tuple([x for x in (data, weight, offsets, id_weights) if x is not None]),
        out,
    )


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


def als_solve(
    data: NDArray,
    factors: NDArray,
    start: NDArray,
    ridge: NDArray,
    steps: int = 3,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """One half of a round of alternating least squares: fit a vector to each row of the CSR matrix `data`.

    With `s = dot(factors, x)`, the vector `x` of a row minimises `ridge[row] * sum(x ** 2)`, plus
    `(1 + value) * (1 - s) ** 2` for each stored column, plus `s ** 2` for each other one. Values and ridges must not be
    negative. It takes at most `steps` conjugate-gradient steps from `start`, and returns the vectors and their losses.
    """
    return invoke(OPERATORS["_contrib_als_solve"](steps=steps), (data, factors, start, ridge), out)


def arange_like(
    data: NDArray,
    start: float = 0.0,
    step: float = 1.0,
    repeat: int = 1,
    ctx: Context | None = None,
    axis: int | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Count from `start` by `step`, each value `repeat` times, in the shape of `data` or the length of its `axis`."""
    return invoke(
        OPERATORS["_contrib_arange_like"](start=start, step=step, repeat=repeat, ctx=ctx, axis=axis), (data,), out
    )


def div_sqrt_dim(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Divide `data` by the square root of the length of its last axis."""
    return invoke(OPERATORS["_contrib_div_sqrt_dim"](), (data,), out)


def gradientmultiplier(
    data: NDArray, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Return `data`, and multiply the gradient that flows back by `scalar`."""
    return invoke(OPERATORS["_contrib_gradientmultiplier"](scalar=scalar, is_int=is_int), (data,), out)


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


def index_array(
    data: NDArray, axes: int | Sequence[int] | None = None, out: Any = None, name: str | None = None
) -> Any:
    """Return the coordinates of each place in `data`, or only those along `axes`, in a new last axis."""
    return invoke(OPERATORS["_contrib_index_array"](axes=axes), (data,), out)


def index_copy(
    old_tensor: NDArray, index_vector: NDArray, new_tensor: NDArray, out: Any = None, name: str | None = None
) -> Any:
    """Return `old_tensor` with the items of `new_tensor` at `index_vector`. Of items for one row, the last stays."""
    return invoke(OPERATORS["_contrib_index_copy"](), (old_tensor, index_vector, new_tensor), out)


def quadratic(
    data: NDArray, a: float = 0.0, b: float = 0.0, c: float = 0.0, out: Any = None, name: str | None = None
) -> Any:
    """Return a * x ** 2 + b * x + c."""
    return invoke(OPERATORS["_contrib_quadratic"](a=a, b=b, c=c), (data,), out)


def quantize_rows(data: NDArray, bits: int = 8, out: Any = None, name: str | None = None) -> Any:
    """Return a table as bytes: each row is its scale and lowest value in float32, and `bits` bits for each value.

    A value is read back as `lowest + scale * code`. With 4 bits, the first half of a row lies in the bytes' low bits.
    """
    return invoke(OPERATORS["_contrib_quantize_rows"](bits=bits), (data,), out)


def round_ste(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Like `round`, but the gradient passes through unchanged."""
    return invoke(OPERATORS["_contrib_round_ste"](), (data,), out)


def sign_ste(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Like `sign`, but the gradient passes through unchanged."""
    return invoke(OPERATORS["_contrib_sign_ste"](), (data,), out)
