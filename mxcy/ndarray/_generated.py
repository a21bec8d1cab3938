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
    "Activation",
    "BlockGrad",
    "Cast",
    "ElementWiseSum",
    "abs",
    "add_n",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctanh",
    "broadcast_add",
    "broadcast_div",
    "broadcast_equal",
    "broadcast_greater",
    "broadcast_greater_equal",
    "broadcast_hypot",
    "broadcast_lesser",
    "broadcast_lesser_equal",
    "broadcast_logical_and",
    "broadcast_logical_or",
    "broadcast_logical_xor",
    "broadcast_maximum",
    "broadcast_minimum",
    "broadcast_minus",
    "broadcast_mod",
    "broadcast_mul",
    "broadcast_not_equal",
    "broadcast_plus",
    "broadcast_power",
    "broadcast_sub",
    "cast",
    "cast_storage",
    "cbrt",
    "ceil",
    "clip",
    "cos",
    "cosh",
    "degrees",
    "elemwise_add",
    "elemwise_div",
    "elemwise_mul",
    "elemwise_sub",
    "erf",
    "exp",
    "expm1",
    "fix",
    "floor",
    "identity",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_not",
    "max",
    "max_axis",
    "mean",
    "min",
    "min_axis",
    "negative",
    "norm",
    "normal",
    "ones_like",
    "prod",
    "radians",
    "random_exponential",
    "random_gamma",
    "random_generalized_negative_binomial",
    "random_negative_binomial",
    "random_normal",
    "random_poisson",
    "random_randint",
    "random_uniform",
    "rcbrt",
    "reciprocal",
    "relu",
    "rint",
    "round",
    "rsqrt",
    "sample_exponential",
    "sample_gamma",
    "sample_generalized_negative_binomial",
    "sample_multinomial",
    "sample_negative_binomial",
    "sample_normal",
    "sample_poisson",
    "sample_uniform",
    "shuffle",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softsign",
    "sqrt",
    "square",
    "stop_gradient",
    "sum",
    "sum_axis",
    "tan",
    "tanh",
    "trunc",
    "uniform",
    "where",
    "zeros_like",
]


def Activation(data: NDArray, act_type: str, out: Any = None, name: str | None = None) -> Any:
    """Apply the activation function `act_type`. "softrelu" is log(1 + exp(x))."""
    return invoke(OPERATORS["Activation"](act_type=act_type), (data,), out)


def BlockGrad(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return `data`, and let no gradient flow back through it."""
    return invoke(OPERATORS["BlockGrad"](), (data,), out)


def Cast(data: NDArray, dtype: DTypeLike, out: Any = None, name: str | None = None) -> Any:
    """Convert `data` to `dtype`. Fractions are cut off on the way to an integer type."""
    return invoke(OPERATORS["Cast"](dtype=dtype), (data,), out)


def ElementWiseSum(*args: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Add any number of arrays of one shape."""
    return invoke(OPERATORS["add_n"](), args, out)


def abs(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the absolute values."""
    return invoke(OPERATORS["abs"](), (data,), out)


add_n = ElementWiseSum


def arccos(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse cosines."""
    return invoke(OPERATORS["arccos"](), (data,), out)


def arccosh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse hyperbolic cosines."""
    return invoke(OPERATORS["arccosh"](), (data,), out)


def arcsin(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse sines."""
    return invoke(OPERATORS["arcsin"](), (data,), out)


def arcsinh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse hyperbolic sines."""
    return invoke(OPERATORS["arcsinh"](), (data,), out)


def arctan(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse tangents."""
    return invoke(OPERATORS["arctan"](), (data,), out)


def arctanh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse hyperbolic tangents."""
    return invoke(OPERATORS["arctanh"](), (data,), out)


def broadcast_add(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs + rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_add"](), (lhs, rhs), out)


def broadcast_div(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs / rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_div"](), (lhs, rhs), out)


def broadcast_equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs == rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_equal"](), (lhs, rhs), out)


def broadcast_greater(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs > rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_greater"](), (lhs, rhs), out)


def broadcast_greater_equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs >= rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_greater_equal"](), (lhs, rhs), out)


def broadcast_hypot(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return sqrt(lhs ** 2 + rhs ** 2), with broadcasting."""
    return invoke(OPERATORS["broadcast_hypot"](), (lhs, rhs), out)


def broadcast_lesser(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs < rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_lesser"](), (lhs, rhs), out)


def broadcast_lesser_equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs <= rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_lesser_equal"](), (lhs, rhs), out)


def broadcast_logical_and(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs and rhs is true, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_logical_and"](), (lhs, rhs), out)


def broadcast_logical_or(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs or rhs is true, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_logical_or"](), (lhs, rhs), out)


def broadcast_logical_xor(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs xor rhs is true, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_logical_xor"](), (lhs, rhs), out)


def broadcast_maximum(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return max(lhs, rhs), with broadcasting."""
    return invoke(OPERATORS["broadcast_maximum"](), (lhs, rhs), out)


def broadcast_minimum(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return min(lhs, rhs), with broadcasting."""
    return invoke(OPERATORS["broadcast_minimum"](), (lhs, rhs), out)


def broadcast_minus(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs - rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_sub"](), (lhs, rhs), out)


def broadcast_mod(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs % rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_mod"](), (lhs, rhs), out)


def broadcast_mul(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs * rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_mul"](), (lhs, rhs), out)


def broadcast_not_equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs != rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_not_equal"](), (lhs, rhs), out)


broadcast_plus = broadcast_add


def broadcast_power(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs ** rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_power"](), (lhs, rhs), out)


broadcast_sub = broadcast_minus


cast = Cast


def cast_storage(data: NDArray, stype: str, out: Any = None, name: str | None = None) -> Any:
    """Return the values of `data` in the storage type `stype`."""
    return invoke(OPERATORS["cast_storage"](stype=stype), (data,), out)


def cbrt(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the cube roots."""
    return invoke(OPERATORS["cbrt"](), (data,), out)


def ceil(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values rounded up."""
    return invoke(OPERATORS["ceil"](), (data,), out)


def clip(data: NDArray, a_min: float, a_max: float, out: Any = None, name: str | None = None) -> Any:
    """Limit the values of `data` to the range from `a_min` to `a_max`."""
    return invoke(OPERATORS["clip"](a_min=a_min, a_max=a_max), (data,), out)


def cos(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the cosines of angles in radians."""
    return invoke(OPERATORS["cos"](), (data,), out)


def cosh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the hyperbolic cosines."""
    return invoke(OPERATORS["cosh"](), (data,), out)


def degrees(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return radians as degrees."""
    return invoke(OPERATORS["degrees"](), (data,), out)


def elemwise_add(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs + rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_add"](), (lhs, rhs), out)


def elemwise_div(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs / rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_div"](), (lhs, rhs), out)


def elemwise_mul(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs * rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_mul"](), (lhs, rhs), out)


def elemwise_sub(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs - rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_sub"](), (lhs, rhs), out)


def erf(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the error function."""
    return invoke(OPERATORS["erf"](), (data,), out)


def exp(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return e to the power of each value."""
    return invoke(OPERATORS["exp"](), (data,), out)


def expm1(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return exp(x) - 1, accurately for small x."""
    return invoke(OPERATORS["expm1"](), (data,), out)


def fix(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values rounded towards zero."""
    return invoke(OPERATORS["fix"](), (data,), out)


def floor(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values rounded down."""
    return invoke(OPERATORS["floor"](), (data,), out)


def identity(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data`."""
    return invoke(OPERATORS["_copy"](), (data,), out)


def log(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the natural logarithms."""
    return invoke(OPERATORS["log"](), (data,), out)


def log10(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the logarithms to base 10."""
    return invoke(OPERATORS["log10"](), (data,), out)


def log1p(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return log(1 + x), accurately for small x."""
    return invoke(OPERATORS["log1p"](), (data,), out)


def log2(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the logarithms to base 2."""
    return invoke(OPERATORS["log2"](), (data,), out)


def logical_not(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where a value is zero, and 0 elsewhere."""
    return invoke(OPERATORS["logical_not"](), (data,), out)


def max(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the largest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
    return invoke(OPERATORS["max"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


max_axis = max


def mean(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Average over `axis`, or with `exclude` over all other axes. With no `axis`, average everything."""
    return invoke(OPERATORS["mean"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


def min(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the smallest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
    return invoke(OPERATORS["min"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


min_axis = min


def negative(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values with their signs flipped."""
    return invoke(OPERATORS["negative"](), (data,), out)


def norm(
    data: NDArray,
    ord: int = 2,
    axis: int | Sequence[int] | None = None,
    out_dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the L1 or L2 norm over `axis`, or of all values. `out_dtype` is the data type to compute in."""
    return invoke(OPERATORS["norm"](ord=ord, axis=axis, out_dtype=out_dtype, keepdims=keepdims), (data,), out)


def normal(
    loc: float = 0.0,
    scale: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the normal distribution with the mean `loc` and the standard deviation `scale`."""
    return invoke(OPERATORS["_random_normal"](loc=loc, scale=scale, shape=shape, ctx=ctx, dtype=dtype), (), out)


def ones_like(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return ones in the shape and data type of `data`."""
    return invoke(OPERATORS["ones_like"](), (data,), out)


def prod(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Multiply over `axis`, or with `exclude` over all other axes. With no `axis`, multiply everything."""
    return invoke(OPERATORS["prod"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


def radians(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return degrees as radians."""
    return invoke(OPERATORS["radians"](), (data,), out)


def random_exponential(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the exponential distribution with the rate `lam`."""
    return invoke(OPERATORS["_random_exponential"](lam=lam, shape=shape, ctx=ctx, dtype=dtype), (), out)


def random_gamma(
    alpha: float = 1.0,
    beta: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the gamma distribution with the shape `alpha` and the scale `beta`."""
    return invoke(OPERATORS["_random_gamma"](alpha=alpha, beta=beta, shape=shape, ctx=ctx, dtype=dtype), (), out)


def random_generalized_negative_binomial(
    mu: float = 1.0,
    alpha: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the negative binomial distribution with the mean `mu` and the variance `mu + alpha * mu ** 2`."""
    return invoke(
        OPERATORS["_random_generalized_negative_binomial"](mu=mu, alpha=alpha, shape=shape, ctx=ctx, dtype=dtype),
        (),
        out,
    )


def random_negative_binomial(
    k: float = 1.0,
    p: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the number of failures before `k` successes, each of the probability `p`."""
    return invoke(OPERATORS["_random_negative_binomial"](k=k, p=p, shape=shape, ctx=ctx, dtype=dtype), (), out)


random_normal = normal


def random_poisson(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the Poisson distribution with the mean `lam`."""
    return invoke(OPERATORS["_random_poisson"](lam=lam, shape=shape, ctx=ctx, dtype=dtype), (), out)


def random_randint(
    low: int,
    high: int,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw integers from `low` up to, but not including, `high`. `dtype` is int32 by default."""
    return invoke(OPERATORS["_random_randint"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype), (), out)


def random_uniform(
    low: float = 0.0,
    high: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the uniform distribution on [`low`, `high`)."""
    return invoke(OPERATORS["_random_uniform"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype), (), out)


def rcbrt(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 / cbrt(x)."""
    return invoke(OPERATORS["rcbrt"](), (data,), out)


def reciprocal(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 / x."""
    return invoke(OPERATORS["reciprocal"](), (data,), out)


def relu(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return max(x, 0)."""
    return invoke(OPERATORS["relu"](), (data,), out)


def rint(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the nearest integers, with halves rounded down."""
    return invoke(OPERATORS["rint"](), (data,), out)


def round(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the nearest integers, with halves rounded away from zero."""
    return invoke(OPERATORS["round"](), (data,), out)


def rsqrt(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 / sqrt(x)."""
    return invoke(OPERATORS["rsqrt"](), (data,), out)


def sample_exponential(
    lam: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the exponential distribution."""
    return invoke(OPERATORS["_sample_exponential"](shape=shape, dtype=dtype), (lam,), out)


def sample_gamma(
    alpha: NDArray,
    beta: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the gamma distribution."""
    return invoke(OPERATORS["_sample_gamma"](shape=shape, dtype=dtype), (alpha, beta), out)


def sample_generalized_negative_binomial(
    mu: NDArray,
    alpha: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the generalized negative binomial distribution."""
    return invoke(OPERATORS["_sample_generalized_negative_binomial"](shape=shape, dtype=dtype), (mu, alpha), out)


def sample_multinomial(
    data: NDArray,
    shape: int | Sequence[int] | None = None,
    get_prob: bool = False,
    dtype: DTypeLike = "int32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` positions along the last axis of `data`, in proportion to its values.

    With `get_prob`, also return the logarithms of the values at those positions, which can be differentiated.
    """
    return invoke(OPERATORS["_sample_multinomial"](shape=shape, get_prob=get_prob, dtype=dtype), (data,), out)


def sample_negative_binomial(
    k: NDArray,
    p: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the negative binomial distribution."""
    return invoke(OPERATORS["_sample_negative_binomial"](shape=shape, dtype=dtype), (k, p), out)


def sample_normal(
    mu: NDArray,
    sigma: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the normal distribution."""
    return invoke(OPERATORS["_sample_normal"](shape=shape, dtype=dtype), (mu, sigma), out)


def sample_poisson(
    lam: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the poisson distribution."""
    return invoke(OPERATORS["_sample_poisson"](shape=shape, dtype=dtype), (lam,), out)


def sample_uniform(
    low: NDArray,
    high: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the uniform distribution."""
    return invoke(OPERATORS["_sample_uniform"](shape=shape, dtype=dtype), (low, high), out)


def shuffle(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the items along the first axis of `data` in a random order."""
    return invoke(OPERATORS["_shuffle"](), (data,), out)


def sigmoid(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 / (1 + exp(-x))."""
    return invoke(OPERATORS["sigmoid"](), (data,), out)


def sign(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return -1, 0 or 1, by the sign of each value."""
    return invoke(OPERATORS["sign"](), (data,), out)


def sin(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the sines of angles in radians."""
    return invoke(OPERATORS["sin"](), (data,), out)


def sinh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the hyperbolic sines."""
    return invoke(OPERATORS["sinh"](), (data,), out)


def softsign(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return x / (1 + |x|)."""
    return invoke(OPERATORS["softsign"](), (data,), out)


def sqrt(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the square roots."""
    return invoke(OPERATORS["sqrt"](), (data,), out)


def square(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the squares."""
    return invoke(OPERATORS["square"](), (data,), out)


stop_gradient = BlockGrad


def sum(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Sum over `axis`, or with `exclude` over all other axes. With no `axis`, sum everything."""
    return invoke(OPERATORS["sum"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


sum_axis = sum


def tan(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the tangents of angles in radians."""
    return invoke(OPERATORS["tan"](), (data,), out)


def tanh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the hyperbolic tangents."""
    return invoke(OPERATORS["tanh"](), (data,), out)


def trunc(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values with their fractions cut off."""
    return invoke(OPERATORS["trunc"](), (data,), out)


uniform = random_uniform


def where(condition: NDArray, x: NDArray, y: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Take `x` where `condition` is not zero, and `y` elsewhere. A condition with one axis chooses whole rows."""
    return invoke(OPERATORS["where"](), (condition, x, y), out)


def zeros_like(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return zeros in the shape, data type and storage type of `data`."""
    return invoke(OPERATORS["zeros_like"](), (data,), out)
