"""Operators on arrays. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy._core.dispatch import invoke
from mxcy.context import Context
from mxcy.dense import NDArray
from mxcy.ops.operator import OPERATORS

__all__ = [  # noqa: RUF022
    "_arange",
    "_linspace",
    "_eye",
    "_full",
    "_zeros",
    "_ones",
    "_copy",
    "_slice_assign",
    "_crop_assign",
    "_slice_assign_scalar",
    "_crop_assign_scalar",
    "_add",
    "_plus",
    "_Plus",
    "_grad_add",
    "_plus_scalar",
    "_PlusScalar",
    "_sub",
    "_minus",
    "_Minus",
    "_minus_scalar",
    "_MinusScalar",
    "_rminus_scalar",
    "_RMinusScalar",
    "_mul",
    "_Mul",
    "_mul_scalar",
    "_MulScalar",
    "_div",
    "_Div",
    "_div_scalar",
    "_DivScalar",
    "_rdiv_scalar",
    "_RDivScalar",
    "_mod",
    "_Mod",
    "_mod_scalar",
    "_ModScalar",
    "_rmod_scalar",
    "_RModScalar",
    "_power",
    "_Power",
    "_power_scalar",
    "_PowerScalar",
    "_rpower_scalar",
    "_RPowerScalar",
    "_maximum",
    "_Maximum",
    "_maximum_scalar",
    "_MaximumScalar",
    "_minimum",
    "_Minimum",
    "_minimum_scalar",
    "_MinimumScalar",
    "_hypot",
    "_Hypot",
    "_hypot_scalar",
    "_HypotScalar",
    "_equal",
    "_Equal",
    "_equal_scalar",
    "_EqualScalar",
    "_not_equal",
    "_Not_Equal",
    "_not_equal_scalar",
    "_NotEqualScalar",
    "_greater",
    "_Greater",
    "_greater_scalar",
    "_GreaterScalar",
    "_greater_equal",
    "_Greater_Equal",
    "_greater_equal_scalar",
    "_GreaterEqualScalar",
    "_lesser",
    "_Lesser",
    "_lesser_scalar",
    "_LesserScalar",
    "_lesser_equal",
    "_Lesser_Equal",
    "_lesser_equal_scalar",
    "_LesserEqualScalar",
    "_logical_and",
    "_Logical_And",
    "_logical_and_scalar",
    "_LogicalAndScalar",
    "_logical_or",
    "_Logical_Or",
    "_logical_or_scalar",
    "_LogicalOrScalar",
    "_logical_xor",
    "_Logical_Xor",
    "_logical_xor_scalar",
    "_LogicalXorScalar",
    "_sample_unique_zipfian",
    "_square_sum",
    "_np_cumsum",
    "_histogram",
    "_random_pdf_uniform",
    "_random_pdf_normal",
    "_random_pdf_gamma",
    "_random_pdf_exponential",
    "_random_pdf_poisson",
    "_random_pdf_negative_binomial",
    "_random_pdf_generalized_negative_binomial",
    "_random_pdf_dirichlet",
    "_int8_grid",
    "_int8_encode",
    "_int8_convolution",
    "_int8_fully_connected",
    "_int8_pooling",
    "_scatter_plus_scalar",
    "_scatter_minus_scalar",
    "_scatter_elemwise_div",
    "_identity_with_attr_like_rhs",
    "_CrossDeviceCopy",
    "_copyto",
    "_zeros_without_dtype",
    "_rnn_param_concat",
    "_sparse_adagrad_update",
    "_ravel_multi_index",
    "_unravel_index",
    "_scatter_set_nd",
    "_random_uniform",
    "_random_uniform_like",
    "_sample_uniform",
    "_random_normal",
    "_random_normal_like",
    "_sample_normal",
    "_random_gamma",
    "_random_gamma_like",
    "_sample_gamma",
    "_random_exponential",
    "_random_exponential_like",
    "_sample_exponential",
    "_random_poisson",
    "_random_poisson_like",
    "_sample_poisson",
    "_random_negative_binomial",
    "_random_negative_binomial_like",
    "_sample_negative_binomial",
    "_random_generalized_negative_binomial",
    "_random_generalized_negative_binomial_like",
    "_sample_generalized_negative_binomial",
    "_random_randint",
    "_sample_multinomial",
    "_shuffle",
    "_split_v2",
    "_sparse_retain",
]


def _CrossDeviceCopy(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data`."""
    return invoke(OPERATORS["_CrossDeviceCopy"](), (data,), out)


def _Div(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs / rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_div"](), (lhs, rhs), out)


def _DivScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return data / scalar."""
    return invoke(OPERATORS["_div_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs == rhs, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_equal"](), (lhs, rhs), out)


def _EqualScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where data == scalar, and 0 elsewhere."""
    return invoke(OPERATORS["_equal_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Greater(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs > rhs, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_greater"](), (lhs, rhs), out)


def _GreaterEqualScalar(
    data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Return 1 where data >= scalar, and 0 elsewhere."""
    return invoke(OPERATORS["_greater_equal_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _GreaterScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where data > scalar, and 0 elsewhere."""
    return invoke(OPERATORS["_greater_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Greater_Equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs >= rhs, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_greater_equal"](), (lhs, rhs), out)


def _Hypot(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return sqrt(lhs ** 2 + rhs ** 2), for arrays of one shape."""
    return invoke(OPERATORS["_hypot"](), (lhs, rhs), out)


def _HypotScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return sqrt(data ** 2 + scalar ** 2)."""
    return invoke(OPERATORS["_hypot_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Lesser(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs < rhs, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_lesser"](), (lhs, rhs), out)


def _LesserEqualScalar(
    data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Return 1 where data <= scalar, and 0 elsewhere."""
    return invoke(OPERATORS["_lesser_equal_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _LesserScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where data < scalar, and 0 elsewhere."""
    return invoke(OPERATORS["_lesser_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Lesser_Equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs <= rhs, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_lesser_equal"](), (lhs, rhs), out)


def _LogicalAndScalar(
    data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Return 1 where data and scalar is true, and 0 elsewhere."""
    return invoke(OPERATORS["_logical_and_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _LogicalOrScalar(
    data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Return 1 where data or scalar is true, and 0 elsewhere."""
    return invoke(OPERATORS["_logical_or_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _LogicalXorScalar(
    data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Return 1 where data xor scalar is true, and 0 elsewhere."""
    return invoke(OPERATORS["_logical_xor_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Logical_And(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs and rhs is true, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_logical_and"](), (lhs, rhs), out)


def _Logical_Or(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs or rhs is true, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_logical_or"](), (lhs, rhs), out)


def _Logical_Xor(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs xor rhs is true, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_logical_xor"](), (lhs, rhs), out)


def _Maximum(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return max(lhs, rhs), for arrays of one shape."""
    return invoke(OPERATORS["_maximum"](), (lhs, rhs), out)


def _MaximumScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return max(data, scalar)."""
    return invoke(OPERATORS["_maximum_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Minimum(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return min(lhs, rhs), for arrays of one shape."""
    return invoke(OPERATORS["_minimum"](), (lhs, rhs), out)


def _MinimumScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return min(data, scalar)."""
    return invoke(OPERATORS["_minimum_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Minus(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs - rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_sub"](), (lhs, rhs), out)


def _MinusScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return data - scalar."""
    return invoke(OPERATORS["_minus_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Mod(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs % rhs, for arrays of one shape."""
    return invoke(OPERATORS["_mod"](), (lhs, rhs), out)


def _ModScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return data % scalar."""
    return invoke(OPERATORS["_mod_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Mul(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs * rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_mul"](), (lhs, rhs), out)


def _MulScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return data * scalar."""
    return invoke(OPERATORS["_mul_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _NotEqualScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where data != scalar, and 0 elsewhere."""
    return invoke(OPERATORS["_not_equal_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Not_Equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs != rhs, and 0 elsewhere, for arrays of one shape."""
    return invoke(OPERATORS["_not_equal"](), (lhs, rhs), out)


def _Plus(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs + rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_add"](), (lhs, rhs), out)


def _PlusScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return data + scalar."""
    return invoke(OPERATORS["_plus_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _Power(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs ** rhs, for arrays of one shape."""
    return invoke(OPERATORS["_power"](), (lhs, rhs), out)


def _PowerScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return data ** scalar."""
    return invoke(OPERATORS["_power_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _RDivScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return scalar / data."""
    return invoke(OPERATORS["_rdiv_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _RMinusScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return scalar - data."""
    return invoke(OPERATORS["_rminus_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _RModScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return scalar % data."""
    return invoke(OPERATORS["_rmod_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _RPowerScalar(data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return scalar ** data."""
    return invoke(OPERATORS["_rpower_scalar"](scalar=scalar, is_int=is_int), (data,), out)


_add = _Plus


def _arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Count from `start` up to `stop` by `step`, and give each value `repeat` times.

    With no `stop`, count from 0 up to `start`, or with `infer_range` from `start` as far as a symbol needs.
    For an integer `dtype`, the bounds decide how many values there are, and then `start` and `step` are cut.
    """
    return invoke(
        OPERATORS["_arange"](
            start=start, stop=stop, step=step, repeat=repeat, infer_range=infer_range, ctx=ctx, dtype=dtype
        ),
        (),
        out,
    )


def _copy(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data`."""
    return invoke(OPERATORS["_copy"](), (data,), out)


_copyto = _CrossDeviceCopy


def _crop_assign(
    lhs: NDArray,
    rhs: NDArray,
    begin: int | Sequence[int | None],
    end: int | Sequence[int | None],
    step: int | Sequence[int | None] = (),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `lhs` with `rhs` in place of the values that `slice` selects."""
    return invoke(OPERATORS["_slice_assign"](begin=begin, end=end, step=step), (lhs, rhs), out)


def _crop_assign_scalar(
    data: NDArray,
    begin: int | Sequence[int | None],
    end: int | Sequence[int | None],
    step: int | Sequence[int | None] = (),
    scalar: float = 0.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `data` with `scalar` in place of the values that `slice` selects."""
    return invoke(OPERATORS["_slice_assign_scalar"](begin=begin, end=end, step=step, scalar=scalar), (data,), out)


_div = _Div


_div_scalar = _DivScalar


_equal = _Equal


_equal_scalar = _EqualScalar


def _eye(
    N: int,
    M: int = 0,
    k: int = 0,
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `N` rows and `M` columns, or `N` if that is 0, with ones `k` diagonals above the main one."""
    return invoke(OPERATORS["_eye"](N=N, M=M, k=k, ctx=ctx, dtype=dtype), (), out)


def _full(
    shape: int | Sequence[int] = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    value: float | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Make an array in which every value is `value`."""
    return invoke(OPERATORS["_full"](shape=shape, ctx=ctx, dtype=dtype, value=value), (), out)


_grad_add = _Plus


_greater = _Greater


_greater_equal = _Greater_Equal


_greater_equal_scalar = _GreaterEqualScalar


_greater_scalar = _GreaterScalar


def _histogram(
    data: NDArray,
    bins: NDArray | None = None,
    bin_cnt: int | None = None,
    range: float | Sequence[float] | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Count the values in `bin_cnt` equal parts of `range`, or between the edges `bins`. Also return the edges.

    Each bin holds its lower edge, and the last one its upper edge too. Values outside all bins are not counted.
    """
    return invoke(
        OPERATORS["_histogram"](bin_cnt=bin_cnt, range=range), tuple([x for x in (data, bins) if x is not None]), out
    )


_hypot = _Hypot


_hypot_scalar = _HypotScalar


def _identity_with_attr_like_rhs(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return `lhs` in the storage type of `rhs`. Inference gives both the same shape and data type."""
    return invoke(OPERATORS["_identity_with_attr_like_rhs"](), (lhs, rhs), out)


def _int8_convolution(
    data: NDArray,
    grid: NDArray | None = None,
    weight: NDArray | None = None,
    scale: NDArray | None = None,
    bias: NDArray | None = None,
    out_grid: NDArray | None = None,
    relu: bool = False,
    encode: bool = False,
    kernel: int | Sequence[int] | None = None,
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    num_filter: int | None = None,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`Convolution` of codes with `weight` times `scale`."""
    return invoke(
        OPERATORS["_int8_convolution"](
            relu=relu,
            encode=encode,
            kernel=kernel,
            stride=stride,
            dilate=dilate,
            pad=pad,
            num_filter=num_filter,
            layout=layout,
        ),
        tuple([x for x in (data, grid, weight, scale, bias, out_grid) if x is not None]),
        out,
    )


def _int8_encode(data: NDArray, grid: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the nearest code of each value on `grid`. NaN is an error."""
    return invoke(OPERATORS["_int8_encode"](), (data, grid), out)


def _int8_fully_connected(
    data: NDArray,
    grid: NDArray | None = None,
    weight: NDArray | None = None,
    scale: NDArray | None = None,
    bias: NDArray | None = None,
    out_grid: NDArray | None = None,
    relu: bool = False,
    encode: bool = False,
    num_hidden: int | None = None,
    flatten: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`FullyConnected` of codes with `weight` times `scale`."""
    return invoke(
        OPERATORS["_int8_fully_connected"](relu=relu, encode=encode, num_hidden=num_hidden, flatten=flatten),
        tuple([x for x in (data, grid, weight, scale, bias, out_grid) if x is not None]),
        out,
    )


def _int8_grid(data: NDArray, per: str = "array", out: Any = None, name: str | None = None) -> Any:
    """Return the finest grid that holds 0 and all values of `data`, or one for each example or each last-axis row."""
    return invoke(OPERATORS["_int8_grid"](per=per), (data,), out)


def _int8_pooling(
    data: NDArray,
    kernel: int | Sequence[int] = (),
    pool_type: str = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: str = "valid",
    stride: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`Pooling` of codes, on the same grid."""
    return invoke(
        OPERATORS["_int8_pooling"](
            kernel=kernel,
            pool_type=pool_type,
            global_pool=global_pool,
            cudnn_off=cudnn_off,
            pooling_convention=pooling_convention,
            stride=stride,
            pad=pad,
            p_value=p_value,
            count_include_pad=count_include_pad,
            layout=layout,
        ),
        (data,),
        out,
    )


_lesser = _Lesser


_lesser_equal = _Lesser_Equal


_lesser_equal_scalar = _LesserEqualScalar


_lesser_scalar = _LesserScalar


def _linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `num` evenly spaced values from `start` to `stop`, which is left out without `endpoint`."""
    return invoke(
        OPERATORS["_linspace"](start=start, stop=stop, num=num, endpoint=endpoint, ctx=ctx, dtype=dtype), (), out
    )


_logical_and = _Logical_And


_logical_and_scalar = _LogicalAndScalar


_logical_or = _Logical_Or


_logical_or_scalar = _LogicalOrScalar


_logical_xor = _Logical_Xor


_logical_xor_scalar = _LogicalXorScalar


_maximum = _Maximum


_maximum_scalar = _MaximumScalar


_minimum = _Minimum


_minimum_scalar = _MinimumScalar


_minus = _Minus


_minus_scalar = _MinusScalar


_mod = _Mod


_mod_scalar = _ModScalar


_mul = _Mul


_mul_scalar = _MulScalar


_not_equal = _Not_Equal


_not_equal_scalar = _NotEqualScalar


def _np_cumsum(
    a: NDArray, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None, name: str | None = None
) -> Any:
    """Return the running sums along `axis`, or of the flattened array, as `dtype`. Bools are counted in int64."""
    return invoke(OPERATORS["_np_cumsum"](axis=axis, dtype=dtype), (a,), out)


def _ones(
    shape: int | Sequence[int] = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Make an array of ones."""
    return invoke(OPERATORS["_ones"](shape=shape, ctx=ctx, dtype=dtype), (), out)


_plus = _Plus


_plus_scalar = _PlusScalar


_power = _Power


_power_scalar = _PowerScalar


def _random_exponential(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the exponential distribution with the rate `lam`."""
    return invoke(OPERATORS["_random_exponential"](lam=lam, shape=shape, ctx=ctx, dtype=dtype), (), out)


def _random_exponential_like(data: NDArray, lam: float = 1.0, out: Any = None, name: str | None = None) -> Any:
    """Draw, in the shape of `data`, from the exponential distribution with the rate `lam`."""
    return invoke(OPERATORS["_random_exponential_like"](lam=lam), (data,), out)


def _random_gamma(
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


def _random_gamma_like(
    data: NDArray, alpha: float = 1.0, beta: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Draw, in the shape of `data`, from the gamma distribution with the shape `alpha` and the scale `beta`."""
    return invoke(OPERATORS["_random_gamma_like"](alpha=alpha, beta=beta), (data,), out)


def _random_generalized_negative_binomial(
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


def _random_generalized_negative_binomial_like(
    data: NDArray, mu: float = 1.0, alpha: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Draw, in the shape of `data`, from the negative binomial distribution with the mean `mu` and the variance `mu
    + alpha * mu ** 2`.
    """
    return invoke(OPERATORS["_random_generalized_negative_binomial_like"](mu=mu, alpha=alpha), (data,), out)


def _random_negative_binomial(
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


def _random_negative_binomial_like(
    data: NDArray, k: float = 1.0, p: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Draw, in the shape of `data`, from the number of failures before `k` successes, each of the probability `p`."""
    return invoke(OPERATORS["_random_negative_binomial_like"](k=k, p=p), (data,), out)


def _random_normal(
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


def _random_normal_like(
    data: NDArray, loc: float = 0.0, scale: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Draw, in the shape of `data`, from the normal distribution with the mean `loc` and the standard deviation
    `scale`.
    """
    return invoke(OPERATORS["_random_normal_like"](loc=loc, scale=scale), (data,), out)


def _random_pdf_dirichlet(
    sample: NDArray, alpha: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the Dirichlet distribution with the concentrations `alpha`, along the last
    axis.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_dirichlet"](is_log=is_log), (sample, alpha), out)


def _random_pdf_exponential(
    sample: NDArray, lam: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the exponential distribution with the rate `lam`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_exponential"](is_log=is_log), (sample, lam), out)


def _random_pdf_gamma(
    sample: NDArray, alpha: NDArray, beta: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the gamma distribution with the shape `alpha` and the rate `beta`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_gamma"](is_log=is_log), (sample, alpha, beta), out)


def _random_pdf_generalized_negative_binomial(
    sample: NDArray, mu: NDArray, alpha: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the negative binomial distribution with the mean `mu` and the dispersion
    `alpha`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_generalized_negative_binomial"](is_log=is_log), (sample, mu, alpha), out)


def _random_pdf_negative_binomial(
    sample: NDArray, k: NDArray, p: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the number of failures before `k` successes of the probability `p`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_negative_binomial"](is_log=is_log), (sample, k, p), out)


def _random_pdf_normal(
    sample: NDArray, mu: NDArray, sigma: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the normal distribution with the mean `mu` and the deviation `sigma`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_normal"](is_log=is_log), (sample, mu, sigma), out)


def _random_pdf_poisson(
    sample: NDArray, lam: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the Poisson distribution with the mean `lam`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_poisson"](is_log=is_log), (sample, lam), out)


def _random_pdf_uniform(
    sample: NDArray, low: NDArray, high: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the uniform distribution from `low` to `high`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_uniform"](is_log=is_log), (sample, low, high), out)


def _random_poisson(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the Poisson distribution with the mean `lam`."""
    return invoke(OPERATORS["_random_poisson"](lam=lam, shape=shape, ctx=ctx, dtype=dtype), (), out)


def _random_poisson_like(data: NDArray, lam: float = 1.0, out: Any = None, name: str | None = None) -> Any:
    """Draw, in the shape of `data`, from the Poisson distribution with the mean `lam`."""
    return invoke(OPERATORS["_random_poisson_like"](lam=lam), (data,), out)


def _random_randint(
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


def _random_uniform(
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


def _random_uniform_like(
    data: NDArray, low: float = 0.0, high: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Draw, in the shape of `data`, from the uniform distribution on [`low`, `high`)."""
    return invoke(OPERATORS["_random_uniform_like"](low=low, high=high), (data,), out)


def _ravel_multi_index(data: NDArray, shape: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
    """Return the flat positions in `shape` of the points whose coordinates lie along the first axis of `data`.

    The first length may be -1, which leaves it open. A point outside the shape is an error.
    """
    return invoke(OPERATORS["_ravel_multi_index"](shape=shape), (data,), out)


_rdiv_scalar = _RDivScalar


_rminus_scalar = _RMinusScalar


_rmod_scalar = _RModScalar


def _rnn_param_concat(
    *data: NDArray, dim: int = 1, num_args: int | None = None, out: Any = None, name: str | None = None
) -> Any:
    """Join the flattened weights and biases of a recurrent layer along their axis `dim`."""
    return invoke(OPERATORS["_rnn_param_concat"](dim=dim, num_args=num_args), data, out)


_rpower_scalar = _RPowerScalar


def _sample_exponential(
    lam: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the exponential distribution."""
    return invoke(OPERATORS["_sample_exponential"](shape=shape, dtype=dtype), (lam,), out)


def _sample_gamma(
    alpha: NDArray,
    beta: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the gamma distribution."""
    return invoke(OPERATORS["_sample_gamma"](shape=shape, dtype=dtype), (alpha, beta), out)


def _sample_generalized_negative_binomial(
    mu: NDArray,
    alpha: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the generalized negative binomial distribution."""
    return invoke(OPERATORS["_sample_generalized_negative_binomial"](shape=shape, dtype=dtype), (mu, alpha), out)


def _sample_multinomial(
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


def _sample_negative_binomial(
    k: NDArray,
    p: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the negative binomial distribution."""
    return invoke(OPERATORS["_sample_negative_binomial"](shape=shape, dtype=dtype), (k, p), out)


def _sample_normal(
    mu: NDArray,
    sigma: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the normal distribution."""
    return invoke(OPERATORS["_sample_normal"](shape=shape, dtype=dtype), (mu, sigma), out)


def _sample_poisson(
    lam: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the poisson distribution."""
    return invoke(OPERATORS["_sample_poisson"](shape=shape, dtype=dtype), (lam,), out)


def _sample_uniform(
    low: NDArray,
    high: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the uniform distribution."""
    return invoke(OPERATORS["_sample_uniform"](shape=shape, dtype=dtype), (low, high), out)


def _sample_unique_zipfian(range_max: int, shape: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
    """Draw rows of distinct classes below `range_max`, and return also how many draws each row took.

    A draw gives class c with the probability log((c + 2) / (c + 1)) / log(range_max + 1). `shape` is (rows, classes).
    """
    return invoke(OPERATORS["_sample_unique_zipfian"](range_max=range_max, shape=shape), (), out)


def _scatter_elemwise_div(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return `lhs / rhs`. For a row_sparse `lhs`, only the rows that it stores are divided, and stay row_sparse."""
    return invoke(OPERATORS["_scatter_elemwise_div"](), (lhs, rhs), out)


def _scatter_minus_scalar(
    data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Subtract `scalar` from the values that `data` stores. The zeros that a sparse array leaves out stay zero."""
    return invoke(OPERATORS["_scatter_minus_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _scatter_plus_scalar(
    data: NDArray, scalar: float, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Add `scalar` to the values that `data` stores. The zeros that a sparse array leaves out stay zero."""
    return invoke(OPERATORS["_scatter_plus_scalar"](scalar=scalar, is_int=is_int), (data,), out)


def _scatter_set_nd(
    lhs: NDArray, rhs: NDArray, indices: NDArray, shape: int | Sequence[int], out: Any = None, name: str | None = None
) -> Any:
    """Return `lhs`, whose shape is `shape`, with `rhs` in the places that `gather_nd` would read for `indices`."""
    return invoke(OPERATORS["_scatter_set_nd"](shape=shape), (lhs, rhs, indices), out)


def _shuffle(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the items along the first axis of `data` in a random order."""
    return invoke(OPERATORS["_shuffle"](), (data,), out)


_slice_assign = _crop_assign


_slice_assign_scalar = _crop_assign_scalar


def _sparse_adagrad_update(
    weight: NDArray,
    grad: NDArray,
    history: NDArray,
    lr: float,
    epsilon: float = 1e-07,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Add g squared to `history`, and return `weight - lr * (g / sqrt(history + epsilon) + wd * weight)`."""
    return invoke(
        OPERATORS["_sparse_adagrad_update"](
            lr=lr, epsilon=epsilon, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient
        ),
        (weight, grad, history),
        out,
    )


def _sparse_retain(data: NDArray, indices: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return a row_sparse array that stores the rows `indices` of `data`, and is zero elsewhere.

    The ids may come in any order and shape, and may repeat.
    """
    return invoke(OPERATORS["_sparse_retain"](), (data, indices), out)


def _split_v2(
    data: NDArray,
    indices: int | Sequence[int],
    axis: int = 1,
    squeeze_axis: bool = False,
    sections: int = 0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Cut `data` along `axis` into parts that start at `indices`, of which the first is 0, or into `sections`.

    If those cannot be equal, the first ones are longer by one.
    """
    return invoke(
        OPERATORS["_split_v2"](indices=indices, axis=axis, squeeze_axis=squeeze_axis, sections=sections), (data,), out
    )


def _square_sum(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Sum the squares over `axis`. The rows of a row_sparse matrix, with `keepdims`, give a row_sparse result."""
    return invoke(OPERATORS["_square_sum"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


_sub = _Minus


def _unravel_index(data: NDArray, shape: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
    """Return the coordinates in `shape` of flat positions, along a new first axis. It undoes `ravel_multi_index`."""
    return invoke(OPERATORS["_unravel_index"](shape=shape), (data,), out)


def _zeros(
    shape: int | Sequence[int] = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Make an array of zeros."""
    return invoke(OPERATORS["_zeros"](shape=shape, ctx=ctx, dtype=dtype), (), out)


def _zeros_without_dtype(
    shape: int | Sequence[int] = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Make an array of zeros."""
    return invoke(OPERATORS["_zeros_without_dtype"](shape=shape, ctx=ctx, dtype=dtype), (), out)
