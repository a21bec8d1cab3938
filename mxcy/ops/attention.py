"""Scaled dot-product attention, and MXNet's products of interleaved projections."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.checked import CheckedIntegers
from mxcy.ops.composite import Composite, shaped
from mxcy.ops.inference import UNKNOWN, Shape, Type, require_real, same_shape, same_type
from mxcy.ops.matrix import BatchDot
from mxcy.ops.nn import Modal
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.real import Real
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import SliceAxis


def _require_heads(heads: int, label: str, width: int) -> None:
    if width is not UNKNOWN and width % heads:
        raise MXNetError(f"{label} has {width} features, which {heads} heads cannot share equally.")


def _relate(heads: int, query: Shape, key: Shape, value: Shape, out: Shape) -> None:
    query.require(UNKNOWN, UNKNOWN, UNKNOWN)
    key.require(query[0], UNKNOWN, query[2])
    value.require(*key[:2], UNKNOWN)
    out.require(*query[:2], value[2])
    _require_heads(heads, "query", query[2])
    _require_heads(heads, "value", value[2])


@register("_contrib_attention")
class Attention(Modal):
    """Return softmax(query @ key.T * scale) @ value for each head, in memory that is linear in the lengths.

    The arrays are (batch, positions, features), and each of `num_heads` has an equal run of the features. `scale` is
    by default 1 / sqrt(a head's features). With `causal`, a query sees the keys up to its own position, where the last
    query belongs to the last key. With `use_length`, only each example's first `length` keys are seen. A query that
    sees no key gives zeros. In training, `dropout` is the share of the attention weights that is dropped.
    """

    inputs = ("query", "key", "value", "length")
    random = True
    num_heads: int = 1
    causal: bool = False
    use_length: bool = False
    dropout: float = 0.0
    scale: float | None = None
    _training: bool | None = None

    def check(self) -> None:
        if self.num_heads < 1:
            raise MXNetError(f"num_heads cannot be {self.num_heads}.")
        if not 0 <= self.dropout < 1:
            raise MXNetError(f"dropout must be at least 0 and below 1, not {self.dropout}.")

    @property
    def drops(self) -> bool:
        return self.dropout > 0 and self._training is not False

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: 3 + self.use_length]

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output", "seed")[: 1 + self.drops]

    @property
    def visible_outputs(self) -> int:
        return 1

    def shapes(self, query: Shape, key: Shape, value: Shape, *others: Shape) -> None:
        if self.drops:
            others[-1].require(1)
        _relate(self.num_heads, query, key, value, others[self.use_length])
        if self.use_length:
            others[0].require(query[0])

    def dtypes(self, query: Type, key: Type, value: Type, *others: Type) -> None:
        same_type(query, key, value, others[self.use_length])
        require_real(query)
        if self.use_length and others[0].dtype is None:
            others[0].require(np.int32)
        if self.drops:
            others[-1].require(np.int64)

    def settled(self, inputs: Sequence[Value], seed: Sequence[Value]) -> tuple["Attend", list[Value]]:
        """Return the operator that does the work, and its inputs."""
        query, key, value, *length = inputs
        scale = max(1, query.shape[2] // self.num_heads) ** -0.5 if self.scale is None else self.scale
        length = [CheckedIntegers("length", key.shape[1] + 1)(each) for each in length]
        op = Attend(self.num_heads, scale, self.causal, self.dropout * self.drops, self.use_length)
        return op, [query, key, value, *length, *seed]

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        inputs = values[self.drops : self.drops + len(self.used_inputs)]
        op, operands = self.settled(inputs, values[-1:] if self.drops else ())
        return op.gradient(grad, *operands, None)[: len(inputs)]


class Attend(Operator):
    """`Attention` with checked lengths, and with the seed of its dropout as an input, so that it can be repeated.

    A `bias`, which only the compiler gives, is added to the scores. It is (1 or batch, keys, queries).
    """

    name = "_attend"
    inputs = ("query", "key", "value", "length", "bias", "seed")
    heads: int
    scale: float
    causal: bool = False
    dropout: float = 0.0
    use_length: bool = False
    use_bias: bool = False

    @property
    def used_inputs(self) -> tuple[str, ...]:
        optional = zip(self.inputs[3:], (self.use_length, self.use_bias, self.dropout))
        return self.inputs[:3] + tuple(name for name, is_used in optional if is_used)

    @property
    def whole_inputs(self) -> tuple[int, ...]:
        """The positions of the inputs that are int64."""
        return tuple(at for at, name in enumerate(self.used_inputs) if name in ("length", "seed"))

    def shapes(self, query: Shape, key: Shape, value: Shape, *others: Shape) -> None:
        _relate(self.heads, query, key, value, others[-1])

    def dtypes(self, *types: Type) -> None:
        same_type(*(each for at, each in enumerate(types) if at not in self.whole_inputs))

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        *inputs, _ = values
        return [*AttendGradient(**self.attributes).all_outputs(*inputs, grad), *[None] * (len(inputs) - 3)]


class AttendGradient(Attend):
    """The gradients of the query, key and value. The attention weights are computed again."""

    name = "_attention_gradient"

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return *super().used_inputs, "grad"

    @property
    def outputs(self) -> tuple[str, ...]:
        return "query_grad", "key_grad", "value_grad"

    def shapes(self, *shapes: Shape) -> None:
        _relate(self.heads, shapes[0], shapes[1], shapes[2], shapes[-4])
        for source, result in zip(shapes, shapes[-3:]):
            same_shape(source, result)

    gradient = Operator.gradient


class _Interleaved(Real, Composite):
    """Its arrays are (positions, batch, features), where each head has its projections side by side."""

    # How many projections each input holds, or 0 for attention weights.
    projections: ClassVar[tuple[int, ...]]
    heads: int

    def check(self) -> None:
        if self.heads < 1:
            raise MXNetError(f"heads cannot be {self.heads}.")

    def head_width(self, packed: Shape, count: int) -> int:
        packed.require(UNKNOWN, UNKNOWN, UNKNOWN)
        if packed[2] % (count * self.heads):
            raise MXNetError(f"{packed.label} has {packed[2]} features: no {count} projections of {self.heads} heads.")
        return packed[2] // (count * self.heads)

    def projection(self, packed: Value, count: int, which: int) -> Value:
        """Return one projection as (batch * heads, positions, a head's features)."""
        length, batch, features = packed.shape
        width = features // (count * self.heads)
        by_head = shaped(packed, (length, batch * self.heads, count * width))
        return Transpose((1, 0, 2))(SliceAxis(axis=2, begin=which * width, end=(which + 1) * width)(by_head))


class _Scores(_Interleaved):
    def shapes(self, *shapes: Shape) -> None:
        queries, keys, out = shapes[0], shapes[-2], shapes[-1]
        width = self.head_width(queries, self.projections[0])
        keys.require(UNKNOWN, queries[1], width * self.heads * self.projections[-1])
        out.require(queries[1] * self.heads, queries[0], keys[0])

    def compose(self, *packed: Any) -> Value:
        query = self.projection(packed[0], self.projections[0], 0)
        key = self.projection(packed[-1], self.projections[-1], self.projections[-1] - 2)
        return BatchDot(transpose_b=True)(query / math.sqrt(max(1, query.shape[2])), key)


class _Mixing(_Interleaved):
    def shapes(self, packed: Shape, attention: Shape, out: Shape) -> None:
        width = self.head_width(packed, self.projections[0])
        attention.require(packed[1] * self.heads, packed[0] if self.projections[0] == 3 else UNKNOWN, packed[0])
        out.require(attention[1], packed[1], self.heads * width)

    def compose(self, packed: Value, attention: Value) -> Value:
        value = self.projection(packed, self.projections[0], self.projections[0] - 1)
        mixed = Transpose((1, 0, 2))(BatchDot()(attention, value))
        return shaped(mixed, (attention.shape[1], packed.shape[1], self.heads * value.shape[2]))


@register("_contrib_interleaved_matmul_selfatt_qk")
class SelfAttentionScores(_Scores):
    """Return query @ key.T / sqrt(a head's features), as (batch * heads, positions, positions).

    `queries_keys_values` is (positions, batch, features), with each head's query, key and value side by side.
    """

    inputs = ("queries_keys_values",)
    projections = (3,)


@register("_contrib_interleaved_matmul_selfatt_valatt")
class SelfAttentionMixing(_Mixing):
    """Return attention @ value, as (positions, batch, features). See `interleaved_matmul_selfatt_qk`."""

    inputs = ("queries_keys_values", "attention")
    projections = (3, 0)


@register("_contrib_interleaved_matmul_encdec_qk")
class CrossAttentionScores(_Scores):
    """Return query @ key.T / sqrt(a head's features), as (batch * heads, queries, keys).

    Both inputs are (positions, batch, features). `keys_values` has each head's key and value side by side.
    """

    inputs = ("queries", "keys_values")
    projections = (1, 2)


@register("_contrib_interleaved_matmul_encdec_valatt")
class CrossAttentionMixing(_Mixing):
    """Return attention @ value, as (queries, batch, features). See `interleaved_matmul_encdec_qk`."""

    inputs = ("keys_values", "attention")
    projections = (2, 0)
