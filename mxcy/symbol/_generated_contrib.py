"""Operators on symbols. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.context import Context
from mxcy.ops.operator import OPERATORS
from mxcy.symbol.symbol import Symbol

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
    data: Symbol | None = None,
    weight: Symbol | None = None,
    offsets: Symbol | None = None,
    id_weights: Symbol | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    mode: str = "sum",
    use_offsets: bool = False,
    use_id_weights: bool = False,
    sparse_grad: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sum or mean of the rows of `weight` for each bag of ids. An empty bag gives zeros.

    A bag is the last axis of `data`, or with `use_offsets` the ids from one of the `offsets` up to the next or the
    end. With `use_id_weights`, each row is first multiplied by its id's weight. A mean divides by the number of ids.
    """
    return Symbol._create(
        OPERATORS["_contrib_EmbeddingBag"](
            input_dim=input_dim,
            output_dim=output_dim,
            mode=mode,
            use_offsets=use_offsets,
            use_id_weights=use_id_weights,
            sparse_grad=sparse_grad,
        ),
        (data, weight, offsets, id_weights),
        "embeddingbag",
        name,
        attr,
        out,
        kwargs,
    )


def QuantizedEmbeddingBag(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    offsets: Symbol | None = None,
    id_weights: Symbol | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    mode: str = "sum",
    use_offsets: bool = False,
    use_id_weights: bool = False,
    bits: int = 8,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`EmbeddingBag` on a table from `quantize_rows`, in float32. Only `id_weights` gets a gradient."""
    return Symbol._create(
        OPERATORS["_contrib_QuantizedEmbeddingBag"](
            input_dim=input_dim,
            output_dim=output_dim,
            mode=mode,
            use_offsets=use_offsets,
            use_id_weights=use_id_weights,
            bits=bits,
        ),
        (data, weight, offsets, id_weights),
        "quantizedembeddingbag",
        name,
        attr,
        out,
        kwargs,
    )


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


def als_solve(
    data: Symbol | None = None,
    factors: Symbol | None = None,
    start: Symbol | None = None,
    ridge: Symbol | None = None,
    steps: int = 3,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """One half of a round of alternating least squares: fit a vector to each row of the CSR matrix `data`.

    With `s = dot(factors, x)`, the vector `x` of a row minimises `ridge[row] * sum(x ** 2)`, plus
    `(1 + value) * (1 - s) ** 2` for each stored column, plus `s ** 2` for each other one. Values and ridges must not be
    negative. It takes at most `steps` conjugate-gradient steps from `start`, and returns the vectors and their losses.
    """
    return Symbol._create(
        OPERATORS["_contrib_als_solve"](steps=steps),
        (data, factors, start, ridge),
        "als_solve",
        name,
        attr,
        out,
        kwargs,
    )


def arange_like(
    data: Symbol | None = None,
    start: float = 0.0,
    step: float = 1.0,
    repeat: int = 1,
    ctx: Context | None = None,
    axis: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Count from `start` by `step`, each value `repeat` times, in the shape of `data` or the length of its `axis`."""
    return Symbol._create(
        OPERATORS["_contrib_arange_like"](start=start, step=step, repeat=repeat, ctx=ctx, axis=axis),
        (data,),
        "arange_like",
        name,
        attr,
        out,
        kwargs,
    )


def div_sqrt_dim(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Divide `data` by the square root of the length of its last axis."""
    return Symbol._create(OPERATORS["_contrib_div_sqrt_dim"](), (data,), "div_sqrt_dim", name, attr, out, kwargs)


def gradientmultiplier(
    data: Symbol | None = None,
    scalar: float = 1.0,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`, and multiply the gradient that flows back by `scalar`."""
    return Symbol._create(
        OPERATORS["_contrib_gradientmultiplier"](scalar=scalar, is_int=is_int),
        (data,),
        "gradientmultiplier",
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


def index_array(
    data: Symbol | None = None,
    axes: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the coordinates of each place in `data`, or only those along `axes`, in a new last axis."""
    return Symbol._create(OPERATORS["_contrib_index_array"](axes=axes), (data,), "index_array", name, attr, out, kwargs)


def index_copy(
    old_tensor: Symbol | None = None,
    index_vector: Symbol | None = None,
    new_tensor: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `old_tensor` with the items of `new_tensor` at `index_vector`. Of items for one row, the last stays."""
    return Symbol._create(
        OPERATORS["_contrib_index_copy"](),
        (old_tensor, index_vector, new_tensor),
        "index_copy",
        name,
        attr,
        out,
        kwargs,
    )


def quadratic(
    data: Symbol | None = None,
    a: float = 0.0,
    b: float = 0.0,
    c: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a * x ** 2 + b * x + c."""
    return Symbol._create(OPERATORS["_contrib_quadratic"](a=a, b=b, c=c), (data,), "quadratic", name, attr, out, kwargs)


def quantize_rows(
    data: Symbol | None = None,
    bits: int = 8,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a table as bytes: each row is its scale and lowest value in float32, and `bits` bits for each value.

    A value is read back as `lowest + scale * code`. With 4 bits, the first half of a row lies in the bytes' low bits.
    """
    return Symbol._create(
        OPERATORS["_contrib_quantize_rows"](bits=bits), (data,), "quantize_rows", name, attr, out, kwargs
    )


def round_ste(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Like `round`, but the gradient passes through unchanged."""
    return Symbol._create(OPERATORS["_contrib_round_ste"](), (data,), "round_ste", name, attr, out, kwargs)


def sign_ste(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Like `sign`, but the gradient passes through unchanged."""
    return Symbol._create(OPERATORS["_contrib_sign_ste"](), (data,), "sign_ste", name, attr, out, kwargs)
