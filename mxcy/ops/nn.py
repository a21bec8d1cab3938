"""Softmax, the leaky activations and dropout."""

from typing import ClassVar, Literal

import numpy as np

from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.ops.attributes import DType, Ints
from mxcy.ops.elementwise import Where, as_type, full_like, unbroadcast
from mxcy.ops.inference import Shape, Type, axis_of, require_real, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register
from mxcy.ops.unary import exp, normal_cdf, normal_density

SELU_SLOPE, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


class Modal(Operator):
    """Subclasses end with the field `_training`. Once that is set it stays, whatever mode a later caller is in."""

    modal = True

    def in_mode(self, training: bool) -> Operator:
        return self.replace(_training=training) if vars(self)["_training"] is None else self

    def without_mode(self) -> Operator:
        return self.replace(_training=None)


class Normalizing(Operator):
    logarithmic: ClassVar[bool]
    axis: int = -1
    temperature: float | None = None
    dtype: DType | None = None
    use_length: bool = False

    def check(self) -> None:
        if self.temperature == 0:
            raise MXNetError("temperature cannot be 0.")
        if self.use_length and self.logarithmic:
            raise MXNetError("only softmax takes lengths.")

    def shapes(self, data: Shape, *others: Shape) -> None:
        same_shape(data, others[-1])
        axis = axis_of(self.axis, len(data))
        if self.use_length:
            others[0].require(*(data[:axis] + data[axis + 1 :] or (1,)))

    def dtypes(self, data: Type, *others: Type) -> None:
        if self.dtype is None:
            same_type(data, others[-1])
        others[-1].require(self.dtype)
        require_real(others[-1])
        if self.use_length and others[0].dtype is None:
            others[0].require(np.int32)

    def gradient(self, grad: Value, data: Value, *others: Value) -> Gradients:
        grad = SoftmaxGradient(self.axis, self.logarithmic)(grad, others[-1])
        grad = as_type(grad if self.temperature is None else grad / self.temperature, data.dtype)
        return (grad, None) if self.use_length else grad


@register("softmax")
class Softmax(Normalizing):
    """Return exp(data / temperature), scaled to sum to 1 along `axis`, as `dtype`.

    With `use_length`, only the first `length` values along the axis take part, and the others become 0.
    """

    inputs = ("data", "length")
    logarithmic = False

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: 1 + self.use_length]


@register("log_softmax")
class LogSoftmax(Normalizing):
    """Return the logarithms of `softmax`, accurately also where it would round to 0."""

    logarithmic = True


class SoftmaxGradient(Operator):
    """The gradient of `softmax` or `log_softmax`, from its output and that output's gradient."""

    name = "_softmax_gradient"
    inputs = ("grad", "result")
    axis: int
    logarithmic: bool

    def gradient(self, outer: Value, grad: Value, result: Value, out: Value) -> Gradients:
        if self.logarithmic:
            weighted = outer * exp(result)
            return outer - weighted.sum(self.axis, True), -weighted * grad.sum(self.axis, True)
        centred = outer * (grad - (grad * result).sum(self.axis, True))
        return self(outer, result), centred - grad * (outer * result).sum(self.axis, True)


class WithinLength(Stepwise):
    """True for the first `length` places along `axis` of `shape`."""

    name = "_within_length"
    inputs = ("length",)
    shape: Ints
    axis: int

    def shapes(self, length: Shape, out: Shape) -> None:
        out.require(*self.shape)

    def dtypes(self, length: Type, out: Type) -> None:
        out.require(np.bool_)


@register("LeakyReLU")
class LeakyReLU(Modal):
    """Apply an activation function that lets some of a negative x through.

    "leaky" gives slope * x there, and "elu" slope * (exp(x) - 1). "prelu" takes its slopes from `gamma`, which has one
    value, or one for each channel along axis 1. "rrelu" draws them between the bounds in training, takes the middle
    otherwise, and returns them as a second output. "selu" and "gelu" have no settings.
    """

    inputs = ("data", "gamma")
    random = True
    act_type: Literal["leaky", "elu", "selu", "gelu", "prelu", "rrelu"] = "leaky"
    slope: float = 0.25
    lower_bound: float = 0.125
    upper_bound: float = 0.334
    _training: bool | None = None

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs if self.act_type == "prelu" else self.inputs[:1]

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output", "mask") if self.act_type == "rrelu" else ("output",)

    def shapes(self, data: Shape, *others: Shape) -> None:
        if self.act_type != "prelu":
            return same_shape(data, *others)
        gamma, out = others
        same_shape(data, out)
        if gamma.dims is None or (len(gamma) == 1 and not (gamma.complete and gamma[0] == 1)):
            gamma.require(data[min(1, len(data) - 1)])
        elif len(gamma) > len(data) or any(n not in (1, m) for n, m in zip(gamma[::-1], data[::-1])):
            raise MXNetError(f"gamma has the shape {gamma[:]}, which does not broadcast to {data[:]}.")

    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(*types)

    @staticmethod
    def aligned(gamma: Value, data: Value) -> Value:
        """Return `gamma` in the shape that broadcasts against `data`."""
        return gamma.reshape(gamma.shape + (1,) * (data.ndim - 2)) if gamma.ndim == 1 else gamma

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        data, out = values[len(self.outputs) - 1], values[-len(self.outputs)]
        if self.act_type == "gelu":
            return grad * (normal_cdf(data) + data * normal_density(data))
        if self.act_type == "selu":
            return grad * Where()(data > 0, full_like(data, SELU_SCALE), out + SELU_SLOPE * SELU_SCALE)
        if self.act_type == "prelu":
            slopes = self.aligned(values[1], data)
            gamma_grad = unbroadcast(grad * Where()(data > 0, full_like(data, 0), data), slopes.shape)
            return Where()(data > 0, grad, grad * slopes), gamma_grad.reshape(values[1].shape)
        slope = {"leaky": self.slope, "rrelu": values[-1]}.get(self.act_type)
        return Where()(data > 0, grad, grad * (out + self.slope if slope is None else slope))


@register("Dropout")
class Dropout(Modal):
    """In training, or with mode="always", set values to 0 with the probability `p`, and divide the rest by 1 - p.

    One choice is shared along `axes`. `cudnn_off` is accepted, since it cannot change a result.
    """

    random = True
    p: float = 0.5
    mode: Literal["training", "always"] = "training"
    axes: Ints = ()
    cudnn_off: bool | None = False
    _training: bool | None = None

    def check(self) -> None:
        if not 0 <= self.p <= 1:
            raise MXNetError(f"p must be between 0 and 1, not {self.p}.")

    @property
    def drops(self) -> bool:
        return self._training is None or (self.p > 0 and (self._training or self.mode == "always"))

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output", "mask") if self.drops else ("output",)

    @property
    def visible_outputs(self) -> int:
        return 1

    def mask_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        shared = {axis_of(axis, len(shape)) for axis in self.axes}
        return tuple(1 if axis in shared else length for axis, length in enumerate(shape))

    def shapes(self, data: Shape, out: Shape, *mask: Shape) -> None:
        same_shape(data, out)
        if mask:
            mask[0].require(*self.mask_shape(data[:]))

    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(*types)

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        return grad * values[-1] if self.drops else grad


class DropoutMask(Stepwise):
    """0 with the probability `p`, and else 1 / (1 - p)."""

    name = "_dropout_mask"
    inputs = ()
    random = True
    p: float
    shape: Ints
    ctx: Context
    dtype: DType

    def shapes(self, out: Shape) -> None:
        out.require(*self.shape)

    def dtypes(self, out: Type) -> None:
        out.require(self.dtype)
