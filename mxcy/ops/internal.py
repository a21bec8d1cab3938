"""Operators that MXNet makes for its own purposes, and that saved graphs and sparse programs name."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import CSR, DENSE, ROW_SPARSE, MXNetError
from mxcy.ops.binary import ADD, DIVIDE, SUBTRACT, WithScalar
from mxcy.ops.composite import Composite
from mxcy.ops.elementwise import Copy, Zeros, stored_as
from mxcy.ops.inference import Shape, Type, axis_of
from mxcy.ops.operator import Stepwise, Value, register
from mxcy.ops.reduce import Scale
from mxcy.ops.slicing import Concat


class OnStoredValues(WithScalar):
    reflected = False

    @property
    def keeps_zero(self) -> bool:
        return True


@register("_scatter_plus_scalar")
class ScatterPlusScalar(OnStoredValues):
    """Add `scalar` to the values that `data` stores. The zeros that a sparse array leaves out stay zero."""

    function = ADD
    formula = ("add", 0, 1)


@register("_scatter_minus_scalar")
class ScatterMinusScalar(OnStoredValues):
    """Subtract `scalar` from the values that `data` stores. The zeros that a sparse array leaves out stay zero."""

    function = SUBTRACT
    formula = ("subtract", 0, 1)


@register("_scatter_elemwise_div")
class ScatterDivide(Composite):
    """Return `lhs / rhs`. For a row_sparse `lhs`, only the rows that it stores are divided, and stay row_sparse."""

    inputs = ("lhs", "rhs")

    def storage(self, lhs: Spec, rhs: Spec) -> str:
        return ROW_SPARSE if lhs.stype == ROW_SPARSE else DENSE

    def compose(self, lhs: Value, rhs: Value) -> Value:
        if lhs.stype != ROW_SPARSE:
            return DIVIDE.same_shape(lhs, rhs)
        if np.dtype(lhs.dtype).kind != "f":
            raise MXNetError(f"{self.name}: row_sparse values must be of a floating-point type.")
        return Scale()(lhs, 1 / stored_as(rhs, DENSE))


@register("_identity_with_attr_like_rhs")
class IdentityLike(Composite):
    """Return `lhs` in the storage type of `rhs`. Inference gives both the same shape and data type."""

    inputs = ("lhs", "rhs")

    def storage(self, lhs: Spec, rhs: Spec) -> str:
        return rhs.stype

    def compose(self, lhs: Value, rhs: Value) -> Value:
        return stored_as(lhs, rhs.stype)


@register("_CrossDeviceCopy", "_copyto")
class CrossDeviceCopy(Copy):
    """Return a copy of `data`."""


@register("_zeros_without_dtype")
class UntypedZeros(Zeros):
    """Make an array of zeros."""

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> Self:
        return cls(**{key: value for key, value in attributes.items() if (key, value) != ("dtype", "-1")})


@register("_rnn_param_concat")
class RnnParamConcat(Concat):
    """Join the flattened weights and biases of a recurrent layer along their axis `dim`."""

    def shapes(self, *shapes: Shape) -> None:
        super().shapes(*shapes)
        # The lengths that are still open are those of the first layer's input weights, alike in each direction.
        *parts, out = shapes
        open_parts = [part for part in parts if not part.complete]
        if open_parts and len(out) == 1 and out.complete:
            rest = out[0] - sum(part[0] for part in parts if part.complete)
            if rest <= 0 or rest % len(open_parts):
                raise MXNetError(f"{rest} values are left for {len(open_parts)} weights of one size.")
            for part in open_parts:
                part.require(rest // len(open_parts))


@register("_contrib_getnnz")
class GetNnz(Stepwise):
    """Count the values that a CSR matrix stores: all of them, or along `axis` those of each column or row."""

    axis: int | None = None

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(1 if self.axis is None else data[1 - axis_of(self.axis, 2)])

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(np.int64)

    def storage(self, data: Spec) -> str:
        if data.stype != CSR:
            raise MXNetError(f"data must be a csr array, not {data}.")
        return DENSE
