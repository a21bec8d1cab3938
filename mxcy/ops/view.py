"""The operator behind views: a run of an array's values in a new shape, on the same memory."""

import math

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.inference import Shape
from mxcy.ops.operator import Gradients, Operator, Value


class View(Operator):
    """The values from flat position `start` on, as `shape`."""

    name = "_view"
    shape: Ints
    start: int = 0

    def shapes(self, data: Shape, out: Shape) -> None:
        if not 0 <= self.start <= data.size - math.prod(self.shape):
            raise MXNetError(f"{self.shape} from position {self.start} does not fit into {data[:]}.")
        out.require(*self.shape)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad.reshape(data.shape) if out.size == data.size else Unview(data.shape, self.start)(grad)


class Unview(Operator):
    """Zeros of `shape`, with `data` at flat position `start`."""

    name = "_unview"
    shape: Ints
    start: int

    def shapes(self, data: Shape, out: Shape) -> None:
        if not 0 <= self.start <= math.prod(self.shape) - data.size:
            raise MXNetError(f"{data[:]} at position {self.start} does not fit into {self.shape}.")
        out.require(*self.shape)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return View(data.shape, self.start)(grad)
