"""Sums and means over bags of a table's rows, for floating-point and for quantized tables."""

from typing import Any, Literal

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import DENSE, ROW_SPARSE, MXNetError
from mxcy.ops.elementwise import CastStorage, as_type
from mxcy.ops.embedding import Embedding, Group
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register

# A quantized row starts with its scale and its lowest value, both float32.
ROW_HEADER_BYTES = 8


def quantized_row_bytes(width: int, bits: int) -> int:
    return ROW_HEADER_BYTES + (width * bits + 7) // 8


def _check_bits(bits: int) -> None:
    if bits not in (4, 8):
        raise MXNetError(f"bits must be 8 or 4, not {bits}.")


class Bagging(Operator):
    """The base of pooled lookups."""

    inputs = ("data", "weight", "offsets", "id_weights")
    input_dim: int
    output_dim: int
    mode: Literal["sum", "mean"] = "sum"
    use_offsets: bool = False
    use_id_weights: bool = False

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[:2] + ("offsets",) * self.use_offsets + ("id_weights",) * self.use_id_weights

    @property
    def row_length(self) -> int:
        return self.output_dim

    def shapes(self, data: Shape, weight: Shape, *others: Shape) -> None:
        weight.require(self.input_dim, self.row_length)
        if self.use_id_weights:
            same_shape(data, others[-2])
        if self.use_offsets and (len(data), len(others[0])) != (1, 1):
            raise MXNetError(f"ragged ids and their offsets have one axis each, not {data[:]} and {others[0][:]}.")
        if not self.use_offsets and len(data) < 2:
            raise MXNetError(f"ids of {data[:]} need offsets, or else a last axis that holds each bag.")
        others[-1].require(*(others[0] if self.use_offsets else data[:-1]), self.output_dim)

    def layout(self, data: Value, *others: Value) -> tuple[Value, ...]:
        """Return the outputs of `BagLayout`, given the ids and the inputs after the table."""
        return BagLayout().all_outputs(data, *others[: self.use_offsets])


def per_id(totals: Value, sizes: Value) -> Value:
    """Divide each bag's row by the bag's size."""
    wide = np.promote_types(totals.dtype, np.float32)
    return as_type(as_type(totals, wide) / as_type(sizes, wide), totals.dtype)


@register("_contrib_EmbeddingBag")
class EmbeddingBag(Bagging):
    """Return the sum or mean of the rows of `weight` for each bag of ids. An empty bag gives zeros.

    A bag is the last axis of `data`, or with `use_offsets` the ids from one of the `offsets` up to the next or the
    end. With `use_id_weights`, each row is first multiplied by its id's weight. A mean divides by the number of ids.
    """

    sparse_grad: bool = False

    def dtypes(self, data: Type, weight: Type, *others: Type) -> None:
        same_type(weight, *others[self.use_offsets :])
        if weight.dtype is None:
            weight.require(np.float32)
            self.dtypes(data, weight, *others)
        require_real(weight)

    def gradient(self, grad: Value, data: Value, weight: Value, *others: Value) -> Gradients:
        bags, sizes = self.layout(data, *others)
        grad = per_id(grad, sizes) if self.mode == "mean" else grad
        grad = grad.reshape((sizes.size, self.output_dim))
        factors = others[self.use_offsets : -1]
        rows = SumBags(weight.shape)(Group(self.input_dim)(data), grad, bags, *factors)
        grads = [None, rows if self.sparse_grad else CastStorage(DENSE)(rows)] + [None] * self.use_offsets
        if factors:
            products = Embedding(*weight.shape)(data, weight) * Embedding(*grad.shape)(bags, grad)
            grads.append(products.sum(data.ndim))
        return grads


class BagLayout(Stepwise):
    """From ids and perhaps offsets: the number of each id's bag, and each bag's size, which is at least 1."""

    name = "_bag_layout"
    variadic = True

    @property
    def outputs(self) -> tuple[str, ...]:
        return "bags", "sizes"

    def shapes(self, data: Shape, *others: Shape) -> None:
        others[-2].require(*data)
        others[-1].require(*(others[0] if len(others) == 3 else data[:-1]), 1)

    def dtypes(self, *types: Type) -> None:
        for out in types[-2:]:
            out.require(np.int64)


class SumBags(Operator):
    """A table's gradient, from its grouped ids, the bags' gradient, each id's bag and perhaps each id's weight."""

    name = "_sum_bags"
    variadic = True
    shape: tuple[int, ...]

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(*self.shape)

    def dtypes(self, groups: Type, grad: Type, bags: Type, *others: Type) -> None:
        same_type(grad, *others)

    def storage(self, *inputs: Spec) -> str:
        return ROW_SPARSE


@register("_contrib_quantize_rows")
class QuantizeRows(Stepwise):
    """Return a table as bytes: each row is its scale and lowest value in float32, and `bits` bits for each value.

    A value is read back as `lowest + scale * code`. With 4 bits, the first half of a row lies in the bytes' low bits.
    """

    bits: int = 8

    def check(self) -> None:
        _check_bits(self.bits)

    def shapes(self, data: Shape, out: Shape) -> None:
        if len(data) != 2 or not data[1]:
            raise MXNetError(f"a table has rows and at least one column, unlike {data[:]}.")
        out.require(data[0], quantized_row_bytes(data[1], self.bits))

    def dtypes(self, data: Type, out: Type) -> None:
        require_real(data)
        out.require(np.uint8)


@register("_contrib_QuantizedEmbeddingBag")
class QuantizedEmbeddingBag(Bagging):
    """`EmbeddingBag` on a table from `quantize_rows`, in float32. Only `id_weights` gets a gradient."""

    bits: int = 8

    def check(self) -> None:
        _check_bits(self.bits)

    @property
    def row_length(self) -> int:
        return quantized_row_bytes(self.output_dim, self.bits)

    def dtypes(self, data: Type, weight: Type, *others: Type) -> None:
        weight.require(np.uint8)
        for each in others[self.use_offsets :]:
            each.require(np.float32)

    def gradient(self, grad: Value, data: Value, weight: Value, *others: Value) -> Gradients:
        grads: list[Any] = [None] * len(self.used_inputs)
        if self.use_id_weights:
            bags, sizes = self.layout(data, *others)
            grad = (per_id(grad, sizes) if self.mode == "mean" else grad).reshape((sizes.size, self.output_dim))
            singly = self.replace(mode="sum", use_offsets=False, use_id_weights=False)
            rows = singly(data.reshape((*data.shape, 1)), weight)
            grads[-1] = (rows * Embedding(*grad.shape)(bags, grad)).sum(data.ndim)
        return grads
