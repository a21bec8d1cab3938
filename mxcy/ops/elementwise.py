"""The base of operators that work value by value, and those of them that fill, copy, convert and select."""

import ast
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Literal, TypeAlias

from mxcy._core.array import Spec
from mxcy.base import CSR, DENSE, ROW_SPARSE, MXNetError
from mxcy.context import Context
from mxcy.ops.attributes import DType, Ints, Scalar, Scalars
from mxcy.ops.inference import UNKNOWN, Shape, Type, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register

# An int is an operand: the inputs are numbered first, and then the scalar attributes. A float is a constant.
# A tuple is the name of a primitive of the elementwise kernel, followed by its arguments.
Formula: TypeAlias = Any


def renumbered(formula: Formula, operands: Sequence[Any]) -> Formula:
    """Return `formula` with each operand replaced by its entry of `operands`."""
    if isinstance(formula, tuple):
        return (formula[0], *(renumbered(part, operands) for part in formula[1:]))
    return operands[formula] if isinstance(formula, int) else formula


class Elementwise(Operator):
    """Each output value is `formula` of the input values at the same place, after broadcasting."""

    formula: ClassVar[Formula] = 0

    @property
    def steps(self) -> tuple[Formula, ...]:
        """Formulas in order. Each one's value becomes the next operand."""
        return (self.formula,)

    @property
    def results(self) -> tuple[int, ...]:
        """The steps whose values are the outputs."""
        return (0,)

    def scalar_traits(self) -> Hashable:
        # Integer arrays meet other scalars in floating point, so that `ids * 0.5` does not become `ids * 0`.
        return all(abs(scalar) < 2**63 and scalar == int(scalar) for scalar in self.scalars)


class Chain(Elementwise):
    """Several elementwise operators as one pass over memory. The compiler makes these."""

    name = "_chain"
    formulas: str
    kept: Ints
    shape: Ints
    dtype: DType
    values: Scalars
    label: str

    @property
    def steps(self) -> tuple[Formula, ...]:
        return tuple(ast.literal_eval(self.formulas))

    @property
    def results(self) -> tuple[int, ...]:
        return self.kept

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output",) * len(self.kept)

    def shapes(self, *shapes: Shape) -> None:
        for out in shapes[-len(self.kept) :]:
            out.require(*self.shape)

    def dtypes(self, *types: Type) -> None:
        for each in types:
            each.require(self.dtype)

    def input_names(self, count: int) -> tuple[str, ...]:
        return ("operand",) * count

    def __repr__(self) -> str:
        return f"{self.name}({self.label})"


def broadcast_shape(*shapes: Shape) -> tuple[int, ...]:
    ndim = max(map(len, shapes))
    result = []
    for lengths in zip(*((1,) * (ndim - len(shape)) + shape[:] for shape in shapes)):
        stretched = {length for length in lengths if length is not UNKNOWN and length != 1}
        if len(stretched) > 1:
            raise MXNetError(f"the shapes {' and '.join(str(shape[:]) for shape in shapes)} do not broadcast.")
        result.append(stretched.pop() if stretched else UNKNOWN if any(n is UNKNOWN for n in lengths) else 1)
    return tuple(result)


def unbroadcast(grad: Value, shape: tuple[int, ...]) -> Value:
    """Sum `grad` over the axes along which an array of `shape` was repeated."""
    if grad.shape == shape:
        return grad
    padded = (1,) * (grad.ndim - len(shape)) + shape
    axes = tuple(axis for axis, length in enumerate(padded) if length != grad.shape[axis])
    return (grad.sum(axes) if axes else grad).reshape(shape)


def full_like(value: Value, fill: float) -> Value:
    """Return a dense constant in the shape of `value`, whose contents are not read, and so need not be kept."""
    return value._apply(Full(value.shape, value._spec.ctx, value.dtype, fill), ())


class Fill(Elementwise, Stepwise):
    inputs = ()
    shape: Ints = ()
    ctx: Context | None = None
    dtype: DType = "float32"  # type: ignore[assignment]

    def shapes(self, out: Shape) -> None:
        out.require(*self.shape)

    def dtypes(self, out: Type) -> None:
        out.require(self.dtype)


@register("_full")
class Full(Fill):
    """Make an array in which every value is `value`."""

    value: Scalar


@register("_zeros")
class Zeros(Fill):
    """Make an array of zeros."""

    formula = 0.0


@register("_ones")
class Ones(Fill):
    """Make an array of ones."""

    formula = 1.0


@register("zeros_like")
class ZerosLike(Elementwise, Stepwise):
    """Return zeros in the shape, data type and storage type of `data`."""

    formula = 0.0

    def storage(self, data: Spec) -> str:
        return data.stype


@register("ones_like")
class OnesLike(Elementwise, Stepwise):
    """Return ones in the shape and data type of `data`."""

    formula = 1.0


class Copying(Elementwise):
    """The output has the input's values and storage type."""

    def storage(self, data: Spec) -> str:
        return data.stype

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad


@register("_copy", "identity")
class Copy(Copying):
    """Return a copy of `data`."""

    reshapes = True


@register("BlockGrad", "stop_gradient")
class BlockGrad(Copying):
    """Return `data`, and let no gradient flow back through it."""

    reshapes = True

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return None


class Convert(Copying):
    """A copy in another data type, or on another context."""

    name = "_convert"
    dtype: DType
    ctx: Context | None = None

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(self.dtype)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return Convert(data.dtype, data._spec.ctx)(grad)


def as_type(value: Value, dtype: Any) -> Value:
    return value if value.dtype == dtype else Convert(dtype)(value)


@register("Cast", "cast")
class Cast(Elementwise):
    """Convert `data` to `dtype`. Fractions are cut off on the way to an integer type."""

    dtype: DType

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(self.dtype)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return Convert(data.dtype)(grad)


@register("cast_storage")
class CastStorage(Operator):
    """Return the values of `data` in the storage type `stype`."""

    stype: Literal["default", "row_sparse", "csr"]

    def storage(self, data: Spec) -> str:
        return self.stype

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad


def stored_as(value: Value, stype: str) -> Value:
    return value if value.stype == stype else CastStorage(stype)(value)


class Stretch(Elementwise):
    """`data` broadcast to `shape`."""

    name = "_stretch"
    shape: Ints

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*self.shape)
        out.require(*broadcast_shape(data, out))

    def storage(self, data: Spec) -> str:
        by_row = data.stype == ROW_SPARSE and (data.ndim, data.shape[:1]) == (len(self.shape), self.shape[:1])
        return ROW_SPARSE if by_row else DENSE

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return unbroadcast(grad, data.shape)


@register("where")
class Where(Elementwise):
    """Take `x` where `condition` is not zero, and `y` elsewhere. A condition with one axis chooses whole rows."""

    inputs = ("condition", "x", "y")
    formula = ("where", 0, 1, 2)

    def shapes(self, condition: Shape, x: Shape, y: Shape, out: Shape) -> None:
        same_shape(x, y, out)
        if condition.dims is not None and len(condition) == 1:
            condition.require(x[0])
        else:
            same_shape(x, y, out, condition)

    def dtypes(self, condition: Type, x: Type, y: Type, out: Type) -> None:
        same_type(x, y, out)

    def gradient(self, grad: Value, condition: Value, x: Value, y: Value, out: Value) -> Gradients:
        zeros = full_like(grad, 0)
        return None, self(condition, grad, zeros), self(condition, zeros, grad)


@register("clip")
class Clip(Elementwise):
    """Limit the values of `data` to the range from `a_min` to `a_max`."""

    formula = ("minimum", ("maximum", 0, 1), 2)
    a_min: Scalar
    a_max: Scalar

    def scalar_traits(self) -> Hashable:
        return super().scalar_traits(), self.a_min <= 0 <= self.a_max

    def storage(self, data: Spec) -> str:
        return data.stype if self.a_min <= 0 <= self.a_max else DENSE

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * (data >= self.a_min) * (data <= self.a_max)


@register("add_n", "ElementWiseSum")
class AddN(Operator):
    """Add any number of arrays of one shape."""

    inputs = ("args",)
    variadic = True

    def storage(self, *inputs: Spec) -> str:
        stypes = {spec.stype for spec in inputs}
        return stypes.pop() if len(stypes) == 1 and CSR not in stypes else DENSE

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        return (grad,) * (len(values) - 1)
