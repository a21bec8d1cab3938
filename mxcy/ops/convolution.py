"""Operators that slide a window over one to three spatial axes."""

import math
from typing import Literal, NamedTuple, Self, TypeAlias

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.binary import EQUAL
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import OPERATORS, Gradients, Operator, Value, register
from mxcy.ops.shape import Transpose

Layout: TypeAlias = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"]


def last_order(ndim: int) -> tuple[int, ...]:
    """Return the order of axes that moves the channels from the second place to the last."""
    return (0, *range(2, ndim), 1)


def to_last(value: Value) -> Value:
    """Move the channels of an image or a filter to the end. A vector, such as a bias, stays."""
    return Transpose(last_order(value.ndim))(value) if value.ndim > 2 else value


def to_first(value: Value) -> Value:
    return Transpose((0, value.ndim - 1, *range(1, value.ndim - 1)))(value)


class Window(NamedTuple):
    """How the window moves along one axis."""

    kernel: int
    stride: int = 1
    pad: int = 0
    dilate: int = 1

    def room(self, length: int) -> int:
        """Return how far it can move."""
        return length + 2 * self.pad - (self.kernel - 1) * self.dilate - 1


class Sliding(Operator):
    """Subclasses have the attributes `kernel`, `stride`, `pad` and `layout`. Kernels see the channels last."""

    def windows(self, lengths: tuple[int, ...]) -> list[Window]:
        """Return one window for each of the spatial `lengths`."""
        settings = {name: values for name in Window._fields if (values := self.attributes.get(name))}
        if "kernel" not in settings:
            raise MXNetError("the attribute 'kernel' is required.")
        for name, values in settings.items():
            least = 0 if name == "pad" else 1
            if len(values) != len(lengths) or min(values) < least:
                raise MXNetError(f"{name} is {values}, and needs a value >= {least} for each of the axes {lengths}.")
            if max(values) >= 2**31:
                raise MXNetError(f"{name} is {values}, and must be below 2**31.")
        return [Window(**dict(zip(settings, values))) for values in zip(*settings.values())]

    @property
    def channels_last(self) -> bool:
        return (self.attributes["layout"] or "").endswith("C")

    def split(self, data: Shape) -> tuple[int, int, tuple[int, ...]]:
        """Return the examples, the channels and the spatial lengths."""
        layout = self.attributes["layout"]
        if not 3 <= len(data) <= 5 or (layout and len(layout) != len(data)):
            raise MXNetError(f"data has the shape {data[:]}, and needs the axes {layout or 'NCW, NCHW or NCDHW'}.")
        return (data[0], data[-1], data[1:-1]) if self.channels_last else (data[0], data[1], data[2:])

    def joined(self, examples: int, channels: int, lengths: list[int]) -> tuple[int, ...]:
        return (examples, *lengths, channels) if self.channels_last else (examples, channels, *lengths)

    def from_layout(self, value: Value) -> Value:
        return to_first(value) if self.channels_last else value

    def to_layout(self, value: Value) -> Value:
        return to_last(value) if self.channels_last else value

    def for_last(self, ndim: int) -> Self:
        """Return the operator that does the same with the channels last."""
        return self.replace(layout=("NWC", "NHWC", "NDHWC")[ndim - 3])

    def through_last(self, *inputs: Value) -> Value:
        """Compute an operator whose channels come first with the one whose channels come last."""
        return to_first(self.for_last(inputs[0].ndim)(*map(to_last, inputs)))

    def geometry(self, data: tuple[int, ...], out: tuple[int, ...]) -> list[int]:
        """Return what kernels need of the two shapes: `Geometry` in `dense/kernels/windows.pxd`."""
        lengths, places = data[1:-1], out[1:-1]
        windows = self.windows(lengths)
        axes = [(1, 1, *Window(1))] * (3 - len(lengths)) + [(n, m, *w) for n, m, w in zip(lengths, places, windows)]
        sizes = map(math.prod, (lengths, places, [window.kernel for window in windows]))
        return [*(number for axis in axes for number in axis), data[0], data[-1], *sizes]

    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(*types)

    @staticmethod
    def require_room(windows: list[Window], lengths: tuple[int, ...]) -> None:
        for window, length in zip(windows, lengths):
            if window.room(length) < 0:
                raise MXNetError(f"{window} does not fit into the length {length}.")


@register("Convolution")
class Convolution(Sliding):
    """Correlate `data` with `num_filter` filters over one to three axes, and add `bias`.

    `weight` has the shape (num_filter, channels / num_group, *kernel), or with a `layout` such as "NHWC" the channels
    last. `workspace`, `cudnn_tune` and `cudnn_off` are accepted, since they cannot change a result.
    """

    inputs = ("data", "weight", "bias")
    kernel: Ints
    stride: Ints = ()
    dilate: Ints = ()
    pad: Ints = ()
    num_filter: int
    num_group: int = 1
    workspace: int = 1024
    no_bias: bool = False
    cudnn_tune: Literal["off", "limited_workspace", "fastest"] | None = None
    cudnn_off: bool = False
    layout: Layout | None = None
    # Set by the compiler, to an activation whose gradient follows from its output.
    _activation: Literal["relu", "sigmoid", "tanh"] | None = None

    def check(self) -> None:
        if min(self.num_filter, self.num_group) < 1 or self.num_filter % self.num_group:
            raise MXNetError(f"{self.num_filter} filters cannot form {self.num_group} equal groups.")

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[:2] if self.no_bias else self.inputs

    @property
    def bare(self) -> "Convolution":
        """The form with no bias and the channels first."""
        return self.replace(no_bias=True, layout=None)

    def shapes(self, data: Shape, weight: Shape, *others: Shape) -> None:
        if not self.no_bias:
            others[0].require(self.num_filter)
        examples, channels, lengths = self.split(data)
        windows = self.windows(lengths)
        weight.require(*self.joined(self.num_filter, channels // self.num_group, list(self.kernel)))
        if data.complete:
            self.require_room(windows, lengths)
            if channels % self.num_group:
                raise MXNetError(f"{channels} channels cannot form {self.num_group} equal groups.")
        places = [window.room(length) // window.stride + 1 for window, length in zip(windows, lengths)]
        others[-1].require(*self.joined(examples, self.num_filter, places))
        data.require(others[-1][0], *data[1:])  # A recurrent cell's first state learns its batch from here.

    def gradient(self, grad: Value, data: Value, weight: Value, *others: Value) -> Gradients:
        if self._activation:
            grad = OPERATORS[self._activation]().gradient(grad, None, others[-1])
        linear = self.replace(no_bias=True, _activation=None)
        data_grad = DataGradient(linear, data.shape)(grad, weight)
        weight_grad = WeightGradient(linear, weight.shape)(grad, data)
        if self.no_bias:
            return data_grad, weight_grad
        channel_axis = grad.ndim - 1 if self.channels_last else 1
        return data_grad, weight_grad, grad.sum(tuple(axis for axis in range(grad.ndim) if axis != channel_axis))


class ConvolutionGradient(Operator):
    """The gradient, of the given `shape`, of one input of a convolution with no bias, from the `other` one."""

    inputs = ("grad", "other")
    convolution: Convolution
    shape: Ints

    def shapes(self, grad: Shape, other: Shape, out: Shape) -> None:
        out.require(*self.shape)
        self.convolution.shapes(*((out, other) if isinstance(self, DataGradient) else (other, out)), grad)

    def through_last(self, grad: Value, other: Value) -> Value:
        shape = tuple(self.shape[axis] for axis in last_order(grad.ndim))
        return to_first(type(self)(self.convolution.for_last(grad.ndim), shape)(to_last(grad), to_last(other)))


class DataGradient(ConvolutionGradient):
    name = "_convolution_data_gradient"

    def gradient(self, outer: Value, grad: Value, weight: Value, out: Value) -> Gradients:
        return self.convolution(outer, weight), WeightGradient(self.convolution, weight.shape)(grad, outer)


class WeightGradient(ConvolutionGradient):
    name = "_convolution_weight_gradient"

    def gradient(self, outer: Value, grad: Value, data: Value, out: Value) -> Gradients:
        return self.convolution(data, outer), DataGradient(self.convolution, data.shape)(grad, outer)


class PartialWeightGradients(Operator):
    """`WeightGradient` with the channels last, for each run of `places` in the output. Their sum is the whole."""

    name = "_convolution_weight_gradients"
    inputs = ("grad", "data")
    convolution: Convolution
    shape: Ints
    places: int

    def shapes(self, grad: Shape, data: Shape, out: Shape) -> None:
        out.require(-(-math.prod(grad[:-1]) // self.places), *self.shape)


@register("Pooling")
class Pooling(Sliding):
    """Reduce each window of each channel, or with `global_pool` the whole channel, to one value.

    "lp" is sum(x ** p_value) ** (1 / p_value). "avg" counts the padding unless `count_include_pad` is False. The
    convention "full" keeps a last window that reaches past the padding. "same" is for "max" without padding, and starts
    a window at every stride within the data. `cudnn_off` cannot change a result.
    """

    kernel: Ints = ()
    pool_type: Literal["max", "avg", "sum", "lp"] = "max"
    global_pool: bool = False
    cudnn_off: bool = False
    pooling_convention: Literal["valid", "full", "same"] = "valid"
    stride: Ints = ()
    pad: Ints = ()
    p_value: int | None = None
    count_include_pad: bool | None = None
    layout: Layout | None = None

    def check(self) -> None:
        if self.pool_type == "lp" and (self.p_value or 0) < 1:
            raise MXNetError(f"lp pooling needs a p_value of at least 1, not {self.p_value}.")
        if self.pooling_convention == "same" and (self.pool_type != "max" or any(self.pad)):
            raise MXNetError("the convention 'same' is for max pooling without padding.")

    def windows(self, lengths: tuple[int, ...]) -> list[Window]:
        # MXNet reads no more values than there are axes. For "same" it even wants three zeros, and GluonCV passes four.
        if self.pad and len(self.pad) > len(lengths) and len(set(self.pad)) == 1:
            return self.replace(pad=self.pad[: len(lengths)]).windows(lengths)
        return [Window(length) for length in lengths] if self.global_pool else super().windows(lengths)

    def shapes(self, data: Shape, out: Shape) -> None:
        examples, channels, lengths = self.split(data)
        windows, rounds_up = self.windows(lengths), self.pooling_convention == "full"
        moves = [(w.room(length) + rounds_up * (w.stride - 1)) // w.stride for w, length in zip(windows, lengths)]
        if is_same := self.pooling_convention == "same":
            moves = [(length - 1) // window.stride for window, length in zip(windows, lengths)]
        out.require(*self.joined(examples, channels, [1 if self.global_pool else count + 1 for count in moves]))
        if not is_same:
            self.require_room(windows, lengths)
        for window, length, count in zip(windows, lengths, moves):
            if not length or window.pad >= window.kernel or count * window.stride >= window.pad + length:
                raise MXNetError(f"{window} would at some place hold none of the {length} values along its axis.")

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        if self.p_value is not None and self.pool_type == "lp":
            power = self.p_value - 1
            # The gradient of a window of zeros is taken to be zero.
            shares = self.replace(pool_type="sum").gradient(grad / (out + EQUAL(out, 0)) ** power, data, out)
            return shares * data**power
        return PoolingGradient(self)(data, grad)


class PoolingGradient(Operator):
    """The gradient of `pooling`. The first of a window's largest values gets all of it."""

    name = "_pooling_gradient"
    inputs = ("data", "grad")
    pooling: Pooling

    def shapes(self, data: Shape, grad: Shape, out: Shape) -> None:
        same_shape(data, out)
        self.pooling.shapes(data, grad)

    def through_last(self, data: Value, grad: Value) -> Value:
        return to_first(PoolingGradient(self.pooling.for_last(data.ndim))(to_last(data), to_last(grad)))
