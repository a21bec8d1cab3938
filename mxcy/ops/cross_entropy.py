"""The softmax cross-entropy with class numbers: of given scores, and of a product whose scores are never all held."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.binary import EQUAL
from mxcy.ops.checked import CheckedIntegers
from mxcy.ops.composite import Composite, counting, shaped
from mxcy.ops.elementwise import Stretch, Where, as_type, full_like
from mxcy.ops.indexing import Pick
from mxcy.ops.inference import UNKNOWN, Shape, Type, axis_of, require_real, same_shape, same_type
from mxcy.ops.nn import LogSoftmax, Modal, Softmax
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.real import at_least_single

# What the forward pass of `LinearCrossEntropy` leaves for the backward pass: gradients of the losses' sum, and each
# example's log-sum-exp. A GPU would have to wait to learn whether the gradients of the weight and the bias serve.
EARLY_ON_CPU, EARLY_ON_GPU = ("data_grad", "weight_grad", "bias_grad"), ("data_grad", "normalizer")


def output_shapes(data: tuple[int, ...], weight: tuple[int, ...], label: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """Return the shape of each output that `LinearCrossEntropy` can have, in their order."""
    return {"output": label, "data_grad": data, "weight_grad": weight, "bias_grad": weight[:1], "normalizer": label}


def _check_smoothing(share: float) -> None:
    if not 0 <= share <= 1:
        raise MXNetError(f"label_smoothing must be between 0 and 1, not {share}.")


def _relate_types(label: Type, *reals: Type) -> None:
    same_type(*reals)
    require_real(*reals)
    if label.dtype is None:
        label.require(reals[0].dtype)


def _class_numbers(label: Value, classes: int, shape: tuple[int, ...]) -> Value:
    return CheckedIntegers("label", classes, padding=True)(shaped(label, shape))


@register("_contrib_cross_entropy")
class CrossEntropy(Composite):
    """Return -log(softmax(data)) at the class that `label` holds for each line along `axis`.

    A negative label is padding, with no loss and no gradient. A label past the classes is an error. `label_smoothing`
    is the share of the target that is spread over all classes. With `normalized`, `data` holds log-probabilities.
    """

    inputs = ("data", "label")
    axis: int = -1
    keepdims: bool = False
    label_smoothing: float = 0.0
    normalized: bool = False

    def check(self) -> None:
        _check_smoothing(self.label_smoothing)

    def shapes(self, data: Shape, label: Shape, out: Shape) -> None:
        Pick(self.axis, self.keepdims).shapes(data, label, out)
        if data[self.axis] == 0:
            raise MXNetError("there are no classes.")

    def dtypes(self, data: Type, label: Type, out: Type) -> None:
        _relate_types(label, data, out)

    def class_numbers(self, data: Value, label: Value) -> Value:
        """Return the checked labels, with an axis of length 1 in place of the classes."""
        axis = axis_of(self.axis, data.ndim)
        return _class_numbers(label, data.shape[axis], (*data.shape[:axis], 1, *data.shape[axis + 1 :]))

    def compose(self, data: Value, label: Value) -> Value:
        losses = LineLosses(self.axis % data.ndim, self.label_smoothing, self.normalized)
        found = losses(at_least_single(data), self.class_numbers(data, label))
        return shaped(found, self.infer((data._spec, label._spec))[0].shape)


class LineLosses(Composite):
    """`CrossEntropy` of checked labels. They and the result have an axis of length 1 in place of the classes."""

    name = "_cross_entropy"
    inputs: ClassVar[tuple[str, ...]] = ("data", "label")
    axis: int
    smoothing: float
    normalized: bool = False

    def shapes(self, data: Shape, label: Shape, out: Shape) -> None:
        same_shape(label, out)

    def dtypes(self, data: Type, label: Type, *others: Type) -> None:
        same_type(data, *others)

    def compose(self, data: Value, label: Value) -> Value:
        logarithms = data if self.normalized else LogSoftmax(self.axis)(data)
        loss = Pick(self.axis, True)(logarithms, label) * (self.smoothing - 1)
        if self.smoothing:
            loss = loss - logarithms.sum(self.axis, True) * (self.smoothing / data.shape[self.axis])
        return Where()(label < 0, full_like(loss, 0), loss)

    def gradient(self, grad: Value, data: Value, label: Value, out: Value) -> Gradients:
        return LineLossGradient(**self.attributes)(data, label, grad), None


class LineLossGradient(LineLosses):
    name = "_cross_entropy_gradient"
    inputs = ("data", "label", "grad")

    def shapes(self, data: Shape, label: Shape, grad: Shape, out: Shape) -> None:  # type: ignore[override]
        same_shape(data, out)

    def compose(self, data: Value, label: Value, grad: Value) -> Value:  # type: ignore[override]
        classes = data.shape[self.axis]
        numbers = shaped(counting(data, 0, classes), (classes, *[1] * (data.ndim - 1 - self.axis)))
        target = as_type(EQUAL(label, numbers), data.dtype) * (1 - self.smoothing) + self.smoothing / classes
        error = -target if self.normalized else Softmax(self.axis)(data) - target
        return Where()(Stretch(data.shape)(label < 0), full_like(data, 0), error * grad)

    gradient = Composite.gradient  # type: ignore[assignment]


@register("_contrib_linear_cross_entropy")
class LinearCrossEntropy(Modal):
    """Return `cross_entropy` of the scores `data @ weight.T + bias`, which are made tile by tile and never all held.

    The last axis of `data` holds the features, and `weight` has a row for each class. `label` and the result have the
    other axes of `data`. Positions with a negative label cost no time on a CPU.
    """

    inputs = ("data", "weight", "label", "bias")
    no_bias: bool = True
    label_smoothing: float = 0.0
    _training: bool | None = None

    def check(self) -> None:
        _check_smoothing(self.label_smoothing)

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: 4 - self.no_bias]

    @property
    def outputs(self) -> tuple[str, ...]:
        """In training, the tiles also give what the gradients need of them, which saves making them again."""
        return ("output",) if self._training is False else ("output", *EARLY_ON_CPU, "normalizer")

    @property
    def visible_outputs(self) -> int:
        return 1

    def shapes(self, data: Shape, weight: Shape, label: Shape, *others: Shape) -> None:
        out, *hidden = others[-len(self.outputs) :]
        weight.require(UNKNOWN, data[-1])
        out.require(*data[:-1] or (1,))
        same_shape(label, out)
        if not self.no_bias:
            others[0].require(weight[0])
        for name, each in zip(self.outputs[1:], hidden):
            each.require(*output_shapes(data[:], weight[:], out[:])[name])
        if weight[0] == 0:
            raise MXNetError("there are no classes.")

    def dtypes(self, data: Type, weight: Type, label: Type, *others: Type) -> None:
        _relate_types(label, data, weight, *others)

    def early(self, data: Value) -> tuple[str, ...]:
        """Return the hidden outputs that are filled. float16 cannot hold them."""
        if len(self.outputs) == 1 or data.dtype == np.float16:
            return ()
        return EARLY_ON_GPU if data._spec.ctx.device_type == "gpu" else EARLY_ON_CPU

    def settled(self, inputs: Sequence[Value]) -> list[Value]:
        """Return the inputs of `TiledLosses`."""
        data, weight, label, *bias = inputs
        rows = math.prod(data.shape[:-1])
        data, weight, *bias = map(at_least_single, (shaped(data, (rows, data.shape[-1])), weight, *bias))
        return [data, weight, _class_numbers(label, weight.shape[0], (rows,)), *bias]

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        count = len(self.outputs)
        inputs, outputs = values[count - 1 : -count], dict(zip(self.outputs, values[-count:]))
        op = TiledLossGradients(self.label_smoothing, not self.no_bias, self.early(inputs[0]))
        operands = self.settled(inputs)
        shapes = output_shapes(*(each.shape for each in operands[:3]))
        ready = [shaped(outputs[name], shapes[name]) for name in op.early]
        found = op.all_outputs(*operands, at_least_single(shaped(grad, operands[2].shape)), *ready)
        data_grad, weight_grad, bias_grad = (as_type(each, grad.dtype) for each in found)
        return (shaped(data_grad, inputs[0].shape), weight_grad, None, bias_grad)[: len(inputs)]


class TiledLosses(Operator):
    """`LinearCrossEntropy` of a matrix and checked labels. `early` names the further outputs."""

    name = "_tiled_cross_entropy"
    variadic = True
    smoothing: float
    use_bias: bool
    early: tuple[str, ...]

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output", *self.early

    def shapes(self, data: Shape, weight: Shape, label: Shape, *others: Shape) -> None:
        shapes = output_shapes(data[:], weight[:], label[:])
        for name, out in zip(self.outputs, others[-len(self.outputs) :]):
            out.require(*shapes[name])

    def dtypes(self, data: Type, weight: Type, label: Type, *others: Type) -> None:
        same_type(data, weight, *others)


class TiledLossGradients(TiledLosses):
    """The inputs of `TiledLosses` are followed by the losses' gradient, and by its `early` outputs.

    The gradients of the weight and the bias among those serve where all losses have the same gradient, as under a sum.
    """

    name = "_linear_cross_entropy_gradient"

    @property
    def outputs(self) -> tuple[str, ...]:
        return "data_grad", "weight_grad", "bias_grad"
