"""Operators on symbols. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.context import Context
from mxcy.ops.operator import OPERATORS
from mxcy.symbol.symbol import Symbol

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


def _CrossDeviceCopy(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data`."""
    return Symbol._create(OPERATORS["_CrossDeviceCopy"](), (data,), "_crossdevicecopy", name, attr, out, kwargs)


def _Div(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs / rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_div"](), (lhs, rhs), "_div", name, attr, out, kwargs)


def _DivScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data / scalar."""
    return Symbol._create(
        OPERATORS["_div_scalar"](scalar=scalar, is_int=is_int), (data,), "_divscalar", name, attr, out, kwargs
    )


def _Equal(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs == rhs, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_equal"](), (lhs, rhs), "_equal", name, attr, out, kwargs)


def _EqualScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data == scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_equal_scalar"](scalar=scalar, is_int=is_int), (data,), "_equalscalar", name, attr, out, kwargs
    )


def _Greater(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs > rhs, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_greater"](), (lhs, rhs), "_greater", name, attr, out, kwargs)


def _GreaterEqualScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data >= scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_greater_equal_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_greaterequalscalar",
        name,
        attr,
        out,
        kwargs,
    )


def _GreaterScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data > scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_greater_scalar"](scalar=scalar, is_int=is_int), (data,), "_greaterscalar", name, attr, out, kwargs
    )


def _Greater_Equal(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs >= rhs, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_greater_equal"](), (lhs, rhs), "_greater_equal", name, attr, out, kwargs)


def _Hypot(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return sqrt(lhs ** 2 + rhs ** 2), for arrays of one shape."""
    return Symbol._create(OPERATORS["_hypot"](), (lhs, rhs), "_hypot", name, attr, out, kwargs)


def _HypotScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return sqrt(data ** 2 + scalar ** 2)."""
    return Symbol._create(
        OPERATORS["_hypot_scalar"](scalar=scalar, is_int=is_int), (data,), "_hypotscalar", name, attr, out, kwargs
    )


def _Lesser(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs < rhs, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_lesser"](), (lhs, rhs), "_lesser", name, attr, out, kwargs)


def _LesserEqualScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data <= scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_lesser_equal_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_lesserequalscalar",
        name,
        attr,
        out,
        kwargs,
    )


def _LesserScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data < scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_lesser_scalar"](scalar=scalar, is_int=is_int), (data,), "_lesserscalar", name, attr, out, kwargs
    )


def _Lesser_Equal(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs <= rhs, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_lesser_equal"](), (lhs, rhs), "_lesser_equal", name, attr, out, kwargs)


def _LogicalAndScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data and scalar is true, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_logical_and_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_logicalandscalar",
        name,
        attr,
        out,
        kwargs,
    )


def _LogicalOrScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data or scalar is true, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_logical_or_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_logicalorscalar",
        name,
        attr,
        out,
        kwargs,
    )


def _LogicalXorScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data xor scalar is true, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_logical_xor_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_logicalxorscalar",
        name,
        attr,
        out,
        kwargs,
    )


def _Logical_And(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs and rhs is true, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_logical_and"](), (lhs, rhs), "_logical_and", name, attr, out, kwargs)


def _Logical_Or(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs or rhs is true, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_logical_or"](), (lhs, rhs), "_logical_or", name, attr, out, kwargs)


def _Logical_Xor(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs xor rhs is true, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_logical_xor"](), (lhs, rhs), "_logical_xor", name, attr, out, kwargs)


def _Maximum(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return max(lhs, rhs), for arrays of one shape."""
    return Symbol._create(OPERATORS["_maximum"](), (lhs, rhs), "_maximum", name, attr, out, kwargs)


def _MaximumScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return max(data, scalar)."""
    return Symbol._create(
        OPERATORS["_maximum_scalar"](scalar=scalar, is_int=is_int), (data,), "_maximumscalar", name, attr, out, kwargs
    )


def _Minimum(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return min(lhs, rhs), for arrays of one shape."""
    return Symbol._create(OPERATORS["_minimum"](), (lhs, rhs), "_minimum", name, attr, out, kwargs)


def _MinimumScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return min(data, scalar)."""
    return Symbol._create(
        OPERATORS["_minimum_scalar"](scalar=scalar, is_int=is_int), (data,), "_minimumscalar", name, attr, out, kwargs
    )


def _Minus(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs - rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_sub"](), (lhs, rhs), "_minus", name, attr, out, kwargs)


def _MinusScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data - scalar."""
    return Symbol._create(
        OPERATORS["_minus_scalar"](scalar=scalar, is_int=is_int), (data,), "_minusscalar", name, attr, out, kwargs
    )


def _Mod(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs % rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["_mod"](), (lhs, rhs), "_mod", name, attr, out, kwargs)


def _ModScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data % scalar."""
    return Symbol._create(
        OPERATORS["_mod_scalar"](scalar=scalar, is_int=is_int), (data,), "_modscalar", name, attr, out, kwargs
    )


def _Mul(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs * rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_mul"](), (lhs, rhs), "_mul", name, attr, out, kwargs)


def _MulScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data * scalar."""
    return Symbol._create(
        OPERATORS["_mul_scalar"](scalar=scalar, is_int=is_int), (data,), "_mulscalar", name, attr, out, kwargs
    )


def _NotEqualScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data != scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_not_equal_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_notequalscalar",
        name,
        attr,
        out,
        kwargs,
    )


def _Not_Equal(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs != rhs, and 0 elsewhere, for arrays of one shape."""
    return Symbol._create(OPERATORS["_not_equal"](), (lhs, rhs), "_not_equal", name, attr, out, kwargs)


def _Plus(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs + rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_add"](), (lhs, rhs), "_plus", name, attr, out, kwargs)


def _PlusScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data + scalar."""
    return Symbol._create(
        OPERATORS["_plus_scalar"](scalar=scalar, is_int=is_int), (data,), "_plusscalar", name, attr, out, kwargs
    )


def _Power(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs ** rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["_power"](), (lhs, rhs), "_power", name, attr, out, kwargs)


def _PowerScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data ** scalar."""
    return Symbol._create(
        OPERATORS["_power_scalar"](scalar=scalar, is_int=is_int), (data,), "_powerscalar", name, attr, out, kwargs
    )


def _RDivScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return scalar / data."""
    return Symbol._create(
        OPERATORS["_rdiv_scalar"](scalar=scalar, is_int=is_int), (data,), "_rdivscalar", name, attr, out, kwargs
    )


def _RMinusScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return scalar - data."""
    return Symbol._create(
        OPERATORS["_rminus_scalar"](scalar=scalar, is_int=is_int), (data,), "_rminusscalar", name, attr, out, kwargs
    )


def _RModScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return scalar % data."""
    return Symbol._create(
        OPERATORS["_rmod_scalar"](scalar=scalar, is_int=is_int), (data,), "_rmodscalar", name, attr, out, kwargs
    )


def _RPowerScalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return scalar ** data."""
    return Symbol._create(
        OPERATORS["_rpower_scalar"](scalar=scalar, is_int=is_int), (data,), "_rpowerscalar", name, attr, out, kwargs
    )


def _add(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs + rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_add"](), (lhs, rhs), "_add", name, attr, out, kwargs)


def _arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Count from `start` up to `stop` by `step`, and give each value `repeat` times.

    With no `stop`, count from 0 up to `start`, or with `infer_range` from `start` as far as a symbol needs.
    For an integer `dtype`, the bounds decide how many values there are, and then `start` and `step` are cut.
    """
    return Symbol._create(
        OPERATORS["_arange"](
            start=start, stop=stop, step=step, repeat=repeat, infer_range=infer_range, ctx=ctx, dtype=dtype
        ),
        (),
        "_arange",
        name,
        attr,
        out,
        kwargs,
    )


def _copy(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data`."""
    return Symbol._create(OPERATORS["_copy"](), (data,), "_copy", name, attr, out, kwargs)


def _copyto(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data`."""
    return Symbol._create(OPERATORS["_CrossDeviceCopy"](), (data,), "_copyto", name, attr, out, kwargs)


def _crop_assign(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    begin: int | Sequence[int | None] | None = None,
    end: int | Sequence[int | None] | None = None,
    step: int | Sequence[int | None] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `lhs` with `rhs` in place of the values that `slice` selects."""
    return Symbol._create(
        OPERATORS["_slice_assign"](begin=begin, end=end, step=step), (lhs, rhs), "_crop_assign", name, attr, out, kwargs
    )


def _crop_assign_scalar(
    data: Symbol | None = None,
    begin: int | Sequence[int | None] | None = None,
    end: int | Sequence[int | None] | None = None,
    step: int | Sequence[int | None] = (),
    scalar: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data` with `scalar` in place of the values that `slice` selects."""
    return Symbol._create(
        OPERATORS["_slice_assign_scalar"](begin=begin, end=end, step=step, scalar=scalar),
        (data,),
        "_crop_assign_scalar",
        name,
        attr,
        out,
        kwargs,
    )


_div = _Div


def _div_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data / scalar."""
    return Symbol._create(
        OPERATORS["_div_scalar"](scalar=scalar, is_int=is_int), (data,), "_div_scalar", name, attr, out, kwargs
    )


_equal = _Equal


def _equal_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data == scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_equal_scalar"](scalar=scalar, is_int=is_int), (data,), "_equal_scalar", name, attr, out, kwargs
    )


def _eye(
    N: int,
    M: int = 0,
    k: int = 0,
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `N` rows and `M` columns, or `N` if that is 0, with ones `k` diagonals above the main one."""
    return Symbol._create(OPERATORS["_eye"](N=N, M=M, k=k, ctx=ctx, dtype=dtype), (), "_eye", name, attr, out, kwargs)


def _full(
    shape: int | Sequence[int] = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    value: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Make an array in which every value is `value`."""
    return Symbol._create(
        OPERATORS["_full"](shape=shape, ctx=ctx, dtype=dtype, value=value), (), "_full", name, attr, out, kwargs
    )


def _grad_add(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs + rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_add"](), (lhs, rhs), "_grad_add", name, attr, out, kwargs)


_greater = _Greater


_greater_equal = _Greater_Equal


def _greater_equal_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data >= scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_greater_equal_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_greater_equal_scalar",
        name,
        attr,
        out,
        kwargs,
    )


def _greater_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data > scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_greater_scalar"](scalar=scalar, is_int=is_int), (data,), "_greater_scalar", name, attr, out, kwargs
    )


def _histogram(
    data: Symbol | None = None,
    bins: Symbol | None = None,
    bin_cnt: int | None = None,
    range: float | Sequence[float] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Count the values in `bin_cnt` equal parts of `range`, or between the edges `bins`. Also return the edges.

    Each bin holds its lower edge, and the last one its upper edge too. Values outside all bins are not counted.
    """
    return Symbol._create(
        OPERATORS["_histogram"](bin_cnt=bin_cnt, range=range), (data, bins), "_histogram", name, attr, out, kwargs
    )


_hypot = _Hypot


def _hypot_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return sqrt(data ** 2 + scalar ** 2)."""
    return Symbol._create(
        OPERATORS["_hypot_scalar"](scalar=scalar, is_int=is_int), (data,), "_hypot_scalar", name, attr, out, kwargs
    )


def _identity_with_attr_like_rhs(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `lhs` in the storage type of `rhs`. Inference gives both the same shape and data type."""
    return Symbol._create(
        OPERATORS["_identity_with_attr_like_rhs"](), (lhs, rhs), "_identity_with_attr_like_rhs", name, attr, out, kwargs
    )


def _int8_convolution(
    data: Symbol | None = None,
    grid: Symbol | None = None,
    weight: Symbol | None = None,
    scale: Symbol | None = None,
    bias: Symbol | None = None,
    out_grid: Symbol | None = None,
    relu: bool = False,
    encode: bool = False,
    kernel: int | Sequence[int] | None = None,
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    num_filter: int | None = None,
    layout: str | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`Convolution` of codes with `weight` times `scale`."""
    return Symbol._create(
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
        (data, grid, weight, scale, bias, out_grid),
        "_int8_convolution",
        name,
        attr,
        out,
        kwargs,
    )


def _int8_encode(
    data: Symbol | None = None,
    grid: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the nearest code of each value on `grid`. NaN is an error."""
    return Symbol._create(OPERATORS["_int8_encode"](), (data, grid), "_int8_encode", name, attr, out, kwargs)


def _int8_fully_connected(
    data: Symbol | None = None,
    grid: Symbol | None = None,
    weight: Symbol | None = None,
    scale: Symbol | None = None,
    bias: Symbol | None = None,
    out_grid: Symbol | None = None,
    relu: bool = False,
    encode: bool = False,
    num_hidden: int | None = None,
    flatten: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`FullyConnected` of codes with `weight` times `scale`."""
    return Symbol._create(
        OPERATORS["_int8_fully_connected"](relu=relu, encode=encode, num_hidden=num_hidden, flatten=flatten),
        (data, grid, weight, scale, bias, out_grid),
        "_int8_fully_connected",
        name,
        attr,
        out,
        kwargs,
    )


def _int8_grid(
    data: Symbol | None = None,
    per: str = "array",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the finest grid that holds 0 and all values of `data`, or one for each example or each last-axis row."""
    return Symbol._create(OPERATORS["_int8_grid"](per=per), (data,), "_int8_grid", name, attr, out, kwargs)


def _int8_pooling(
    data: Symbol | None = None,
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
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`Pooling` of codes, on the same grid."""
    return Symbol._create(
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
        "_int8_pooling",
        name,
        attr,
        out,
        kwargs,
    )


_lesser = _Lesser


_lesser_equal = _Lesser_Equal


def _lesser_equal_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data <= scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_lesser_equal_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_lesser_equal_scalar",
        name,
        attr,
        out,
        kwargs,
    )


def _lesser_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data < scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_lesser_scalar"](scalar=scalar, is_int=is_int), (data,), "_lesser_scalar", name, attr, out, kwargs
    )


def _linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `num` evenly spaced values from `start` to `stop`, which is left out without `endpoint`."""
    return Symbol._create(
        OPERATORS["_linspace"](start=start, stop=stop, num=num, endpoint=endpoint, ctx=ctx, dtype=dtype),
        (),
        "_linspace",
        name,
        attr,
        out,
        kwargs,
    )


_logical_and = _Logical_And


def _logical_and_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data and scalar is true, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_logical_and_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_logical_and_scalar",
        name,
        attr,
        out,
        kwargs,
    )


_logical_or = _Logical_Or


def _logical_or_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data or scalar is true, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_logical_or_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_logical_or_scalar",
        name,
        attr,
        out,
        kwargs,
    )


_logical_xor = _Logical_Xor


def _logical_xor_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data xor scalar is true, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_logical_xor_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_logical_xor_scalar",
        name,
        attr,
        out,
        kwargs,
    )


_maximum = _Maximum


def _maximum_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return max(data, scalar)."""
    return Symbol._create(
        OPERATORS["_maximum_scalar"](scalar=scalar, is_int=is_int), (data,), "_maximum_scalar", name, attr, out, kwargs
    )


_minimum = _Minimum


def _minimum_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return min(data, scalar)."""
    return Symbol._create(
        OPERATORS["_minimum_scalar"](scalar=scalar, is_int=is_int), (data,), "_minimum_scalar", name, attr, out, kwargs
    )


_minus = _Minus


def _minus_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data - scalar."""
    return Symbol._create(
        OPERATORS["_minus_scalar"](scalar=scalar, is_int=is_int), (data,), "_minus_scalar", name, attr, out, kwargs
    )


_mod = _Mod


def _mod_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data % scalar."""
    return Symbol._create(
        OPERATORS["_mod_scalar"](scalar=scalar, is_int=is_int), (data,), "_mod_scalar", name, attr, out, kwargs
    )


_mul = _Mul


def _mul_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data * scalar."""
    return Symbol._create(
        OPERATORS["_mul_scalar"](scalar=scalar, is_int=is_int), (data,), "_mul_scalar", name, attr, out, kwargs
    )


_not_equal = _Not_Equal


def _not_equal_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where data != scalar, and 0 elsewhere."""
    return Symbol._create(
        OPERATORS["_not_equal_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_not_equal_scalar",
        name,
        attr,
        out,
        kwargs,
    )


def _np_cumsum(
    a: Symbol | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the running sums along `axis`, or of the flattened array, as `dtype`. Bools are counted in int64."""
    return Symbol._create(OPERATORS["_np_cumsum"](axis=axis, dtype=dtype), (a,), "_np_cumsum", name, attr, out, kwargs)


def _ones(
    shape: int | Sequence[int] = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Make an array of ones."""
    return Symbol._create(OPERATORS["_ones"](shape=shape, ctx=ctx, dtype=dtype), (), "_ones", name, attr, out, kwargs)


_plus = _Plus


def _plus_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data + scalar."""
    return Symbol._create(
        OPERATORS["_plus_scalar"](scalar=scalar, is_int=is_int), (data,), "_plus_scalar", name, attr, out, kwargs
    )


_power = _Power


def _power_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return data ** scalar."""
    return Symbol._create(
        OPERATORS["_power_scalar"](scalar=scalar, is_int=is_int), (data,), "_power_scalar", name, attr, out, kwargs
    )


def _random_exponential(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the exponential distribution with the rate `lam`."""
    return Symbol._create(
        OPERATORS["_random_exponential"](lam=lam, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_random_exponential",
        name,
        attr,
        out,
        kwargs,
    )


def _random_exponential_like(
    data: Symbol | None = None,
    lam: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw, in the shape of `data`, from the exponential distribution with the rate `lam`."""
    return Symbol._create(
        OPERATORS["_random_exponential_like"](lam=lam), (data,), "_random_exponential_like", name, attr, out, kwargs
    )


def _random_gamma(
    alpha: float = 1.0,
    beta: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the gamma distribution with the shape `alpha` and the scale `beta`."""
    return Symbol._create(
        OPERATORS["_random_gamma"](alpha=alpha, beta=beta, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_random_gamma",
        name,
        attr,
        out,
        kwargs,
    )


def _random_gamma_like(
    data: Symbol | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw, in the shape of `data`, from the gamma distribution with the shape `alpha` and the scale `beta`."""
    return Symbol._create(
        OPERATORS["_random_gamma_like"](alpha=alpha, beta=beta), (data,), "_random_gamma_like", name, attr, out, kwargs
    )


def _random_generalized_negative_binomial(
    mu: float = 1.0,
    alpha: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the negative binomial distribution with the mean `mu` and the variance `mu + alpha * mu ** 2`."""
    return Symbol._create(
        OPERATORS["_random_generalized_negative_binomial"](mu=mu, alpha=alpha, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_random_generalized_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def _random_generalized_negative_binomial_like(
    data: Symbol | None = None,
    mu: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw, in the shape of `data`, from the negative binomial distribution with the mean `mu` and the variance `mu
    + alpha * mu ** 2`.
    """
    return Symbol._create(
        OPERATORS["_random_generalized_negative_binomial_like"](mu=mu, alpha=alpha),
        (data,),
        "_random_generalized_negative_binomial_like",
        name,
        attr,
        out,
        kwargs,
    )


def _random_negative_binomial(
    k: float = 1.0,
    p: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the number of failures before `k` successes, each of the probability `p`."""
    return Symbol._create(
        OPERATORS["_random_negative_binomial"](k=k, p=p, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_random_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def _random_negative_binomial_like(
    data: Symbol | None = None,
    k: float = 1.0,
    p: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw, in the shape of `data`, from the number of failures before `k` successes, each of the probability `p`."""
    return Symbol._create(
        OPERATORS["_random_negative_binomial_like"](k=k, p=p),
        (data,),
        "_random_negative_binomial_like",
        name,
        attr,
        out,
        kwargs,
    )


def _random_normal(
    loc: float = 0.0,
    scale: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the normal distribution with the mean `loc` and the standard deviation `scale`."""
    return Symbol._create(
        OPERATORS["_random_normal"](loc=loc, scale=scale, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_random_normal",
        name,
        attr,
        out,
        kwargs,
    )


def _random_normal_like(
    data: Symbol | None = None,
    loc: float = 0.0,
    scale: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw, in the shape of `data`, from the normal distribution with the mean `loc` and the standard deviation
    `scale`.
    """
    return Symbol._create(
        OPERATORS["_random_normal_like"](loc=loc, scale=scale), (data,), "_random_normal_like", name, attr, out, kwargs
    )


def _random_pdf_dirichlet(
    sample: Symbol | None = None,
    alpha: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the Dirichlet distribution with the concentrations `alpha`, along the last
    axis.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_dirichlet"](is_log=is_log),
        (sample, alpha),
        "_random_pdf_dirichlet",
        name,
        attr,
        out,
        kwargs,
    )


def _random_pdf_exponential(
    sample: Symbol | None = None,
    lam: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the exponential distribution with the rate `lam`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_exponential"](is_log=is_log),
        (sample, lam),
        "_random_pdf_exponential",
        name,
        attr,
        out,
        kwargs,
    )


def _random_pdf_gamma(
    sample: Symbol | None = None,
    alpha: Symbol | None = None,
    beta: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the gamma distribution with the shape `alpha` and the rate `beta`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_gamma"](is_log=is_log),
        (sample, alpha, beta),
        "_random_pdf_gamma",
        name,
        attr,
        out,
        kwargs,
    )


def _random_pdf_generalized_negative_binomial(
    sample: Symbol | None = None,
    mu: Symbol | None = None,
    alpha: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the negative binomial distribution with the mean `mu` and the dispersion
    `alpha`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_generalized_negative_binomial"](is_log=is_log),
        (sample, mu, alpha),
        "_random_pdf_generalized_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def _random_pdf_negative_binomial(
    sample: Symbol | None = None,
    k: Symbol | None = None,
    p: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the number of failures before `k` successes of the probability `p`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_negative_binomial"](is_log=is_log),
        (sample, k, p),
        "_random_pdf_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def _random_pdf_normal(
    sample: Symbol | None = None,
    mu: Symbol | None = None,
    sigma: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the normal distribution with the mean `mu` and the deviation `sigma`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_normal"](is_log=is_log),
        (sample, mu, sigma),
        "_random_pdf_normal",
        name,
        attr,
        out,
        kwargs,
    )


def _random_pdf_poisson(
    sample: Symbol | None = None,
    lam: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the Poisson distribution with the mean `lam`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_poisson"](is_log=is_log), (sample, lam), "_random_pdf_poisson", name, attr, out, kwargs
    )


def _random_pdf_uniform(
    sample: Symbol | None = None,
    low: Symbol | None = None,
    high: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the uniform distribution from `low` to `high`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_uniform"](is_log=is_log),
        (sample, low, high),
        "_random_pdf_uniform",
        name,
        attr,
        out,
        kwargs,
    )


def _random_poisson(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the Poisson distribution with the mean `lam`."""
    return Symbol._create(
        OPERATORS["_random_poisson"](lam=lam, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_random_poisson",
        name,
        attr,
        out,
        kwargs,
    )


def _random_poisson_like(
    data: Symbol | None = None,
    lam: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw, in the shape of `data`, from the Poisson distribution with the mean `lam`."""
    return Symbol._create(
        OPERATORS["_random_poisson_like"](lam=lam), (data,), "_random_poisson_like", name, attr, out, kwargs
    )


def _random_randint(
    low: int,
    high: int,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw integers from `low` up to, but not including, `high`. `dtype` is int32 by default."""
    return Symbol._create(
        OPERATORS["_random_randint"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_random_randint",
        name,
        attr,
        out,
        kwargs,
    )


def _random_uniform(
    low: float = 0.0,
    high: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the uniform distribution on [`low`, `high`)."""
    return Symbol._create(
        OPERATORS["_random_uniform"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_random_uniform",
        name,
        attr,
        out,
        kwargs,
    )


def _random_uniform_like(
    data: Symbol | None = None,
    low: float = 0.0,
    high: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw, in the shape of `data`, from the uniform distribution on [`low`, `high`)."""
    return Symbol._create(
        OPERATORS["_random_uniform_like"](low=low, high=high), (data,), "_random_uniform_like", name, attr, out, kwargs
    )


def _ravel_multi_index(
    data: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the flat positions in `shape` of the points whose coordinates lie along the first axis of `data`.

    The first length may be -1, which leaves it open. A point outside the shape is an error.
    """
    return Symbol._create(
        OPERATORS["_ravel_multi_index"](shape=shape), (data,), "_ravel_multi_index", name, attr, out, kwargs
    )


def _rdiv_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return scalar / data."""
    return Symbol._create(
        OPERATORS["_rdiv_scalar"](scalar=scalar, is_int=is_int), (data,), "_rdiv_scalar", name, attr, out, kwargs
    )


def _rminus_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return scalar - data."""
    return Symbol._create(
        OPERATORS["_rminus_scalar"](scalar=scalar, is_int=is_int), (data,), "_rminus_scalar", name, attr, out, kwargs
    )


def _rmod_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return scalar % data."""
    return Symbol._create(
        OPERATORS["_rmod_scalar"](scalar=scalar, is_int=is_int), (data,), "_rmod_scalar", name, attr, out, kwargs
    )


def _rnn_param_concat(
    *data: Symbol,
    dim: int = 1,
    num_args: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Join the flattened weights and biases of a recurrent layer along their axis `dim`."""
    return Symbol._create(
        OPERATORS["_rnn_param_concat"](dim=dim, num_args=num_args), data, "_rnn_param_concat", name, attr, out, kwargs
    )


def _rpower_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return scalar ** data."""
    return Symbol._create(
        OPERATORS["_rpower_scalar"](scalar=scalar, is_int=is_int), (data,), "_rpower_scalar", name, attr, out, kwargs
    )


def _sample_exponential(
    lam: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the exponential distribution."""
    return Symbol._create(
        OPERATORS["_sample_exponential"](shape=shape, dtype=dtype),
        (lam,),
        "_sample_exponential",
        name,
        attr,
        out,
        kwargs,
    )


def _sample_gamma(
    alpha: Symbol | None = None,
    beta: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the gamma distribution."""
    return Symbol._create(
        OPERATORS["_sample_gamma"](shape=shape, dtype=dtype), (alpha, beta), "_sample_gamma", name, attr, out, kwargs
    )


def _sample_generalized_negative_binomial(
    mu: Symbol | None = None,
    alpha: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the generalized negative binomial distribution."""
    return Symbol._create(
        OPERATORS["_sample_generalized_negative_binomial"](shape=shape, dtype=dtype),
        (mu, alpha),
        "_sample_generalized_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def _sample_multinomial(
    data: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    get_prob: bool = False,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` positions along the last axis of `data`, in proportion to its values.

    With `get_prob`, also return the logarithms of the values at those positions, which can be differentiated.
    """
    return Symbol._create(
        OPERATORS["_sample_multinomial"](shape=shape, get_prob=get_prob, dtype=dtype),
        (data,),
        "_sample_multinomial",
        name,
        attr,
        out,
        kwargs,
    )


def _sample_negative_binomial(
    k: Symbol | None = None,
    p: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the negative binomial distribution."""
    return Symbol._create(
        OPERATORS["_sample_negative_binomial"](shape=shape, dtype=dtype),
        (k, p),
        "_sample_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def _sample_normal(
    mu: Symbol | None = None,
    sigma: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the normal distribution."""
    return Symbol._create(
        OPERATORS["_sample_normal"](shape=shape, dtype=dtype), (mu, sigma), "_sample_normal", name, attr, out, kwargs
    )


def _sample_poisson(
    lam: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the poisson distribution."""
    return Symbol._create(
        OPERATORS["_sample_poisson"](shape=shape, dtype=dtype), (lam,), "_sample_poisson", name, attr, out, kwargs
    )


def _sample_uniform(
    low: Symbol | None = None,
    high: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the uniform distribution."""
    return Symbol._create(
        OPERATORS["_sample_uniform"](shape=shape, dtype=dtype), (low, high), "_sample_uniform", name, attr, out, kwargs
    )


def _sample_unique_zipfian(
    range_max: int,
    shape: int | Sequence[int],
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw rows of distinct classes below `range_max`, and return also how many draws each row took.

    A draw gives class c with the probability log((c + 2) / (c + 1)) / log(range_max + 1). `shape` is (rows, classes).
    """
    return Symbol._create(
        OPERATORS["_sample_unique_zipfian"](range_max=range_max, shape=shape),
        (),
        "_sample_unique_zipfian",
        name,
        attr,
        out,
        kwargs,
    )


def _scatter_elemwise_div(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `lhs / rhs`. For a row_sparse `lhs`, only the rows that it stores are divided, and stay row_sparse."""
    return Symbol._create(
        OPERATORS["_scatter_elemwise_div"](), (lhs, rhs), "_scatter_elemwise_div", name, attr, out, kwargs
    )


def _scatter_minus_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Subtract `scalar` from the values that `data` stores. The zeros that a sparse array leaves out stay zero."""
    return Symbol._create(
        OPERATORS["_scatter_minus_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_scatter_minus_scalar",
        name,
        attr,
        out,
        kwargs,
    )


def _scatter_plus_scalar(
    data: Symbol | None = None,
    scalar: float | None = None,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Add `scalar` to the values that `data` stores. The zeros that a sparse array leaves out stay zero."""
    return Symbol._create(
        OPERATORS["_scatter_plus_scalar"](scalar=scalar, is_int=is_int),
        (data,),
        "_scatter_plus_scalar",
        name,
        attr,
        out,
        kwargs,
    )


def _scatter_set_nd(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    indices: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `lhs`, whose shape is `shape`, with `rhs` in the places that `gather_nd` would read for `indices`."""
    return Symbol._create(
        OPERATORS["_scatter_set_nd"](shape=shape), (lhs, rhs, indices), "_scatter_set_nd", name, attr, out, kwargs
    )


def _shuffle(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the items along the first axis of `data` in a random order."""
    return Symbol._create(OPERATORS["_shuffle"](), (data,), "_shuffle", name, attr, out, kwargs)


def _slice_assign(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    begin: int | Sequence[int | None] | None = None,
    end: int | Sequence[int | None] | None = None,
    step: int | Sequence[int | None] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `lhs` with `rhs` in place of the values that `slice` selects."""
    return Symbol._create(
        OPERATORS["_slice_assign"](begin=begin, end=end, step=step),
        (lhs, rhs),
        "_slice_assign",
        name,
        attr,
        out,
        kwargs,
    )


def _slice_assign_scalar(
    data: Symbol | None = None,
    begin: int | Sequence[int | None] | None = None,
    end: int | Sequence[int | None] | None = None,
    step: int | Sequence[int | None] = (),
    scalar: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data` with `scalar` in place of the values that `slice` selects."""
    return Symbol._create(
        OPERATORS["_slice_assign_scalar"](begin=begin, end=end, step=step, scalar=scalar),
        (data,),
        "_slice_assign_scalar",
        name,
        attr,
        out,
        kwargs,
    )


def _sparse_adagrad_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    history: Symbol | None = None,
    lr: float | None = None,
    epsilon: float = 1e-07,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Add g squared to `history`, and return `weight - lr * (g / sqrt(history + epsilon) + wd * weight)`."""
    return Symbol._create(
        OPERATORS["_sparse_adagrad_update"](
            lr=lr, epsilon=epsilon, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient
        ),
        (weight, grad, history),
        "_sparse_adagrad_update",
        name,
        attr,
        out,
        kwargs,
    )


def _sparse_retain(
    data: Symbol | None = None,
    indices: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a row_sparse array that stores the rows `indices` of `data`, and is zero elsewhere.

    The ids may come in any order and shape, and may repeat.
    """
    return Symbol._create(OPERATORS["_sparse_retain"](), (data, indices), "_sparse_retain", name, attr, out, kwargs)


def _split_v2(
    data: Symbol | None = None,
    indices: int | Sequence[int] | None = None,
    axis: int = 1,
    squeeze_axis: bool = False,
    sections: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Cut `data` along `axis` into parts that start at `indices`, of which the first is 0, or into `sections`.

    If those cannot be equal, the first ones are longer by one.
    """
    return Symbol._create(
        OPERATORS["_split_v2"](indices=indices, axis=axis, squeeze_axis=squeeze_axis, sections=sections),
        (data,),
        "_split_v2",
        name,
        attr,
        out,
        kwargs,
    )


def _square_sum(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Sum the squares over `axis`. The rows of a row_sparse matrix, with `keepdims`, give a row_sparse result."""
    return Symbol._create(
        OPERATORS["_square_sum"](axis=axis, keepdims=keepdims, exclude=exclude),
        (data,),
        "_square_sum",
        name,
        attr,
        out,
        kwargs,
    )


def _sub(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs - rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_sub"](), (lhs, rhs), "_sub", name, attr, out, kwargs)


def _unravel_index(
    data: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the coordinates in `shape` of flat positions, along a new first axis. It undoes `ravel_multi_index`."""
    return Symbol._create(OPERATORS["_unravel_index"](shape=shape), (data,), "_unravel_index", name, attr, out, kwargs)


def _zeros(
    shape: int | Sequence[int] = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Make an array of zeros."""
    return Symbol._create(OPERATORS["_zeros"](shape=shape, ctx=ctx, dtype=dtype), (), "_zeros", name, attr, out, kwargs)


def _zeros_without_dtype(
    shape: int | Sequence[int] = (),
    ctx: Context | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Make an array of zeros."""
    return Symbol._create(
        OPERATORS["_zeros_without_dtype"](shape=shape, ctx=ctx, dtype=dtype),
        (),
        "_zeros_without_dtype",
        name,
        attr,
        out,
        kwargs,
    )
