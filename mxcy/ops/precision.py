"""What training in mixed precision needs: casts between floating-point types, and the check for overflow."""

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.elementwise import Cast, as_type
from mxcy.ops.inference import Pending, Shape, Type, same_shape
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.updates import OfArrays


@register("amp_cast")
class AmpCast(Cast):
    """Convert floating-point `data` to `dtype`. Integers stay as they are."""

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(self.dtype if data.dtype is None or data.dtype.kind == "f" else data.dtype)


@register("amp_multicast")
class AmpMulticast(Operator):
    """Convert `num_outputs` arrays to the widest of their floating-point types, or with `cast_narrow` the narrowest."""

    inputs = ("data",)
    variadic = True
    counts_inputs = False
    num_outputs: int
    cast_narrow: bool = False

    def check(self) -> None:
        if not 0 < self.num_outputs <= 4096:
            raise MXNetError(f"num_outputs must be from 1 to 4096, not {self.num_outputs}.")

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"output{at}" for at in range(self.num_outputs))

    def input_names(self, count: int) -> tuple[str, ...]:
        if count != self.num_outputs:
            raise MXNetError(f"{self.name}: num_outputs is {self.num_outputs}, and there are {count} inputs.")
        return super().input_names(count)

    def shapes(self, *shapes: Shape) -> None:
        for pair in zip(shapes, shapes[self.num_outputs :]):
            same_shape(*pair)

    def dtypes(self, *types: Type) -> None:
        known = [each.dtype for each in types[: self.num_outputs] if each.dtype is not None]
        if len(known) < self.num_outputs:
            raise Pending
        floats = sorted((dtype for dtype in known if dtype.kind == "f"), key=lambda dtype: dtype.itemsize)
        for dtype, out in zip(known, types[self.num_outputs :]):
            out.require(floats[0 if self.cast_narrow else -1] if dtype.kind == "f" else dtype)

    def gradient(self, *values: Value) -> Gradients:
        count = self.num_outputs
        return [as_type(grad, data.dtype) for grad, data in zip(values[:count], values[count:])]


@register("all_finite")
class AllFinite(Operator):
    """Return 1 if every value is finite, and else 0. Without `init_output`, `out` keeps its value in the first case."""

    generated = False
    init_output: bool = True

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(1)

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(np.float32)


@register("multi_all_finite")
class MultiAllFinite(OfArrays):
    """`all_finite` over `num_arrays` arrays."""

    generated = False
    init_output: bool = True

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(1)
