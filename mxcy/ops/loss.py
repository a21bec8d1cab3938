"""Outputs that start a backward pass by themselves, as a Module needs, and `smooth_l1`."""

import math
from typing import Literal, TypeAlias

import numpy as np

from mxcy.base import DENSE, MXNetError
from mxcy.ops.binary import MAXIMUM
from mxcy.ops.elementwise import CastStorage, Clip, Copying, Elementwise, Formula, Stretch, as_type, full_like
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.unary import sigmoid

Normalization: TypeAlias = Literal["null", "batch", "valid"]


class Supervised(Operator):
    """The output is the prediction. The gradient is that of a loss against `label`, which may have any data type."""

    inputs = ("data", "label")
    grad_scale: float = 1.0

    def dtypes(self, data: Type, label: Type, out: Type) -> None:
        same_type(data, out)
        require_real(data)
        if label.dtype is None:
            label.require(data.dtype)

    @staticmethod
    def error(out: Value, label: Value) -> Value:
        dense = label if label.stype == DENSE else CastStorage(DENSE)(label)
        return out - as_type(dense if dense.shape == out.shape else dense.reshape(out.shape), out.dtype)


class Regression(Supervised):
    def prediction(self, data: Value) -> Value:
        return data

    def slope(self, error: Value) -> Value:
        return error

    def shapes(self, data: Shape, label: Shape, out: Shape) -> None:
        same_shape(data, out)
        # One target for each example may come with or without its axis of length 1.
        if len(data) == 2 and (label.dims is None or len(label) == 1) and data[1] == 1:
            label.require(data[0])
        elif len(data) == 1 and label.dims is not None and len(label) == 2:
            label.require(data[0], 1)
        else:
            label.require(*data)

    def gradient(self, grad: Value, data: Value, label: Value, out: Value) -> Gradients:
        slope, scale = self.slope(self.error(out, label)), self.grad_scale / max(1, math.prod(data.shape[1:]))
        return slope if scale == 1 else slope * scale, None


@register("LinearRegressionOutput")
class LinearRegressionOutput(Regression):
    """Return `data`. Its gradient is (data - label) * grad_scale / outputs per example, whatever arrives from above."""


@register("LogisticRegressionOutput")
class LogisticRegressionOutput(Regression):
    """Return sigmoid(data). The cross-entropy's gradient is (output - label) * grad_scale / outputs per example."""

    def prediction(self, data: Value) -> Value:
        return sigmoid(data)


@register("MAERegressionOutput")
class MAERegressionOutput(Regression):
    """Return `data`. Its gradient is grad_scale / outputs per example where data > label, and else minus that."""

    def slope(self, error: Value) -> Value:
        return (error > 0) * 2 - 1


@register("SoftmaxOutput", "Softmax")
class SoftmaxOutput(Supervised):
    """Return the softmax of each example. The gradient is that of the cross-entropy with `label`, times `grad_scale`.

    The classes are all axes after the first; or axis 1 with `multi_output`, which averages over the later axes; or
    the last axis with `preserve_shape`. With `out_grad`, the gradient is multiplied by the one that arrives.

    `label` holds probabilities in the shape of `data`, or class numbers. The other attributes are for class numbers.
    `use_ignore` gives no gradient where the label is `ignore_label`. `normalization` divides by the number of
    examples ("batch") or of labels other than `ignore_label` ("valid"). `smooth_alpha` is the probability that is
    spread over the wrong classes.
    """

    ignore_label: float = -1.0
    multi_output: bool = False
    use_ignore: bool = False
    preserve_shape: bool = False
    normalization: Normalization = "null"
    out_grad: bool = False
    smooth_alpha: float = 0.0

    def check(self) -> None:
        if not 0 <= self.smooth_alpha <= 1:
            raise MXNetError(f"smooth_alpha must be between 0 and 1, not {self.smooth_alpha}.")

    def folded(self, shape: tuple[int, ...]) -> tuple[int, int, int]:
        """Return `shape` as (examples, classes, places in an example)."""
        if self.multi_output:
            return shape[0], shape[1], math.prod(shape[2:])
        if self.preserve_shape:
            return math.prod(shape[:-1]), shape[-1], 1
        return shape[0], math.prod(shape[1:]), 1

    def shapes(self, data: Shape, label: Shape, out: Shape) -> None:
        same_shape(data, out)
        if len(data) < 2:
            raise MXNetError(f"data needs an axis of examples and one of classes, and has the shape {data[:]}.")
        examples, _, places = self.folded(data[:])
        if label.dims is None or not (label[:] == data[:] or (label[:1], label.size) == (data[:1], examples * places)):
            label.require(
                *((examples, places) if self.multi_output else data[:-1] if self.preserve_shape else data[:1])
            )

    def gradient(self, grad: Value, data: Value, label: Value, out: Value) -> Gradients:
        if label.shape == data.shape:
            error = self.error(out, label) * self.grad_scale
        else:
            error = ClassError(self)(out, as_type(label, np.float64))
        return error * grad if self.out_grad else error, None


class ClassError(Operator):
    """The gradient of the `SoftmaxOutput` that is `loss`, from its output and class numbers in float64."""

    name = "_SoftmaxOutput_gradient"
    inputs = ("probabilities", "label")
    loss: SoftmaxOutput

    def shapes(self, probabilities: Shape, label: Shape, out: Shape) -> None:
        same_shape(probabilities, out)

    def dtypes(self, probabilities: Type, label: Type, out: Type) -> None:
        same_type(probabilities, out)
        label.require(np.float64)


@register("MakeLoss")
class MakeLoss(Copying):
    """Return `data`, as a loss: its gradient is `grad_scale`, whatever arrives from above.

    `normalization` divides that by the length of the first axis ("batch"), or by the number of values above
    `valid_thresh` ("valid").
    """

    reshapes = True
    grad_scale: float = 1.0
    valid_thresh: float = 0.0
    normalization: Normalization = "null"

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        if self.normalization != "valid":
            return full_like(
                data, self.grad_scale / (max(1, math.prod(data.shape[:1])) if self.normalization == "batch" else 1)
            )
        count = as_type(data > self.valid_thresh, np.float64).sum()
        return Stretch(data.shape)(as_type(self.grad_scale / MAXIMUM(count, 1), data.dtype))


@register("make_loss")
class PlainLoss(Copying):
    """Return `data`, as a loss: its gradient is 1, whatever arrives from above."""

    reshapes = True

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("loss",)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return full_like(data, 1)


@register("smooth_l1")
class SmoothL1(Elementwise):
    """Return (scalar * x) ** 2 / 2 where |x| < 1 / scalar ** 2, and |x| - 0.5 / scalar ** 2 beyond."""

    scalar: float = 1.0

    def check(self) -> None:
        if not 2**-31 <= abs(self.scalar) <= 2**31:
            raise MXNetError(f"the size of scalar must be from 2**-31 to 2**31, and it is {self.scalar}.")

    @property
    def steps(self) -> tuple[Formula, ...]:
        knee = self.scalar**-2
        parabola, line = ("multiply", ("multiply", 0, 0), 0.5 / knee), ("subtract", ("abs", 0), 0.5 * knee)
        return (("where", ("less", ("abs", 0), knee), parabola, line),)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * Clip(-1, 1)(data * self.scalar**2)
