"""Convolution and its gradients on oneDNN. Images stay as they are, channels last; weights are reordered."""

import functools
import math
from collections.abc import Hashable, Iterator
from ctypes import c_void_p
from typing import Any, Literal, NamedTuple

import numpy as np

from mxcy._core.array import Spec
from mxcy._core.kernel import Expansion, kernel
from mxcy.dense.onednn import library as dnn
from mxcy.dense.onednn.run import Primitives
from mxcy.ops.attributes import Ints
from mxcy.ops.convolution import Convolution, DataGradient, WeightGradient, last_order, to_first, to_last
from mxcy.ops.inference import Shape
from mxcy.ops.operator import Operator, Value
from mxcy.ops.prepared import Preparing

_DIRECT = 1
# A part does at least this many multiplications, and has at least this many places to use each weight on.
_LEAST_WORK, _LEAST_PLACES = 1 << 21, 392
_MOST_PARTS, _MOST_SUMS = 256, 8
_AVX2_LANES = 8


class Problem(NamedTuple):
    """One of the three products of a convolution whose input and output have these shapes."""

    kind: Literal["forward", "backward_data", "backward_weights"]
    op: Convolution
    data: tuple[int, ...]
    output: tuple[int, ...]

    @property
    def filter_size(self) -> int:
        return math.prod(self.op.kernel) * self.data[-1] // self.op.num_group


class Piece(NamedTuple):
    """Some examples, or some rows of the output of one example."""

    first: int
    examples: int
    first_row: int
    rows: int


def _pieces(problem: Problem) -> Iterator[Piece]:
    """The cut depends on sizes alone, so results do not depend on the number of threads."""
    examples, rows, *_, filters = problem.output
    places = math.prod(problem.output[:-1])
    count = min(places * filters * problem.filter_size // _LEAST_WORK, max(2, places // _LEAST_PLACES, examples))
    count = max(1, min(count, _MOST_SUMS if problem.kind == "backward_weights" else _MOST_PARTS))
    # The windows of neighbouring bands overlap, so their gradients could not be written side by side.
    bands = max(1, count // examples) if problem.kind == "forward" else 1
    batch, band = -(-examples // count), -(-rows // bands)
    for first in range(0, examples, batch):
        for row in range(0, rows, band):
            yield Piece(first, min(batch, examples - first), row, min(band, rows - row))


class Layer:
    """The primitives for a problem. They all take the weights in the layout that the first one chose."""

    def __init__(self, library: dnn.Library, problem: Problem) -> None:
        self.library, self.problem = library, problem
        op, groups = problem.op, problem.op.num_group
        self.shape = (*[groups][: groups > 1], op.num_filter // groups, problem.data[-1] // groups, *op.kernel)
        self.weights = library.memory(self.shape)
        self.weights_role = dnn.WEIGHTS_GRADIENT if problem.kind == "backward_weights" else dnn.WEIGHTS
        self.primitives: dict[tuple[int, ...], dnn.Primitive] = {}
        self.parts = [self._part(number, piece) for number, piece in enumerate(_pieces(problem))]

    @property
    def packed_size(self) -> int:
        return next(iter(self.primitives.values())).bytes(self.weights_role) // 4

    def plain_weights(self, channels_last: bool) -> c_void_p:
        order = list(range(len(self.shape)))
        if channels_last:
            order.append(order.pop(-1 - len(self.problem.op.kernel)))
        return self.library.memory(self.shape, order)

    def _image(self, examples: int, rows: int, shape: tuple[int, ...]) -> c_void_p:
        return self.library.memory((examples, shape[-1], rows, *shape[2:-1]), last_order(len(shape)))

    def _primitive(self, examples: int, rows: int, out_rows: int, above: int, below: int) -> dnn.Primitive:
        kind, op, data_shape, output_shape = self.problem
        windows = op.windows(data_shape[1:-1])
        data, output = self._image(examples, rows, data_shape), self._image(examples, out_rows, output_shape)
        pads = [window.pad for window in windows[1:]]
        steps = [window.stride for window in windows], [window.dilate - 1 for window in windows]
        window = [dnn.lengths(each) for each in (*steps, [above, *pads], [below, *pads])]
        bias = None if op.no_bias else self.library.memory((op.num_filter,), (0,))

        def make(kind: str, *arguments: Any) -> dnn.Primitive:
            return dnn.Primitive(self.library, f"convolution_{kind}", *arguments)

        mode = dnn.INFERENCE if kind == "forward" else dnn.TRAINING
        forward = make("forward", mode, _DIRECT, data, self.weights, bias, output, *window)
        if kind == "forward" or not forward.plan:
            return forward
        no_bias = [None] * (kind == "backward_weights")
        return make(kind, _DIRECT, data, self.weights, *no_bias, output, *window, forward.plan)

    def _part(self, number: int, piece: Piece) -> tuple[dnn.Primitive, dict[int, tuple[int, int]]]:
        kind, op, data, output = self.problem
        window = op.windows(data[1:-1])[0]
        top = piece.first_row * window.stride - window.pad
        bottom = top + (piece.rows - 1) * window.stride + (window.kernel - 1) * window.dilate + 1
        if piece.first_row + piece.rows == output[1]:
            bottom = data[1] + window.pad
        begin, end = max(0, top), min(data[1], bottom)
        key = (piece.examples, end - begin, piece.rows, begin - top, bottom - end)
        if key not in self.primitives:
            self.primitives[key] = self._primitive(*key)
            if len(self.primitives) == 1 and self.primitives[key]:
                self.weights = self.primitives[key].memory(self.weights_role)
        in_data = (piece.first * data[1] + begin) * math.prod(data[2:])
        in_output = (piece.first * output[1] + piece.first_row) * math.prod(output[2:])
        if kind == "forward":
            arguments = {dnn.RESULT: (len(op.used_inputs), in_output), dnn.SOURCE: (0, in_data), dnn.WEIGHTS: (1, 0)}
            arguments |= {} if op.no_bias else {dnn.BIAS: (2, 0)}
        elif kind == "backward_data":
            arguments = {dnn.SOURCE_GRADIENT: (2, in_data), dnn.RESULT_GRADIENT: (0, in_output), dnn.WEIGHTS: (1, 0)}
        else:
            own = number * self.packed_size
            arguments = {dnn.WEIGHTS_GRADIENT: (2, own), dnn.RESULT_GRADIENT: (0, in_output), dnn.SOURCE: (1, in_data)}
        return self.primitives[key], arguments


def _may_overrun(problem: Problem) -> bool:
    """For the weight gradient of a strided window of one pixel, oneDNN 3.2 first gathers the pixels.

    It reserves scratch memory for their channels, but on AVX2 writes past it if they do not fill a vector.
    """
    is_gathered = math.prod(problem.op.kernel) == 1 and math.prod(problem.op.stride) > 1
    return problem.kind == "backward_weights" and is_gathered and problem.filter_size < _AVX2_LANES


@functools.lru_cache(maxsize=1024)
def _layer(problem: Problem) -> Any:
    """Return the `Layer`, or None to leave the problem to our own kernel."""
    op = problem.op
    if not op.channels_last or 0 in problem.data or max(math.prod(problem.data), math.prod(problem.output)) >= 2**29:
        return None
    # oneDNN refuses a window that lies wholly in the padding.
    if any(w.pad > (w.kernel - 1) * w.dilate for w in op.windows(problem.data[1:-1])):
        return None
    if _may_overrun(problem) or not (library := dnn.load()):
        return None
    layer = Layer(library, problem)
    return layer if all(layer.primitives.values()) else None


class Step(Operator):
    """A step of a problem, with a result of `shape`."""

    variadic = True
    problem: Problem
    shape: Ints

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(*self.shape)

    def __repr__(self) -> str:
        activation = self.problem.op._activation
        return f"{self.name}({self.problem.kind}{f', {activation}' if activation else ''})"


class Convolve(Step):
    name = "_onednn_convolution"


class Reorder(Step, Preparing):
    """Weights into oneDNN's layout, or their gradient out of it."""

    name = "_onednn_reorder"
    channels_last: bool = True

    @property
    def form(self) -> Hashable:
        layer = _layer(self.problem)
        return self.problem.kind, self.channels_last, layer.library.layout(layer.shape, layer.weights)


@kernel(Convolve)
def convolve(op: Convolve, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Primitives:
    cost = 3000 + math.prod(op.problem.output) * op.problem.filter_size * 0.02
    return Primitives(_layer(op.problem).parts, cost, op.problem.op._activation)


@kernel(Reorder)
def reorder(op: Reorder, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Primitives:
    layer = _layer(op.problem)
    plain = layer.plain_weights(op.channels_last)
    ends = (layer.weights, plain) if op.problem.kind == "backward_weights" else (plain, layer.weights)
    return Primitives([(dnn.reorder(layer.library, *ends), {dnn.RESULT: (1, 0), dnn.SOURCE: (0, 0)})], inputs[0].size)


def serves(result: Spec) -> bool:
    return result.dtype == np.float32 and result.ctx.device_type != "gpu"


@kernel(Convolution, first=True)
def convolution(op: Convolution, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Expansion | None:
    order = range(inputs[0].ndim) if op.channels_last else last_order(inputs[0].ndim)
    data, output = (tuple(spec.shape[axis] for axis in order) for spec in (inputs[0], outputs[0]))
    problem = Problem("forward", op.for_last(len(data)), data, output)
    if not serves(outputs[0]) or not (layer := _layer(problem)):
        return None
    packing, product = Reorder(problem, (layer.packed_size,), op.channels_last), Convolve(problem, output)
    if op.channels_last:
        return Expansion(lambda op, data, weight, *bias: product(data, packing.kept(weight), *bias))
    return Expansion(lambda op, data, weight, *bias: to_first(product(to_last(data), packing.kept(weight), *bias)))


@kernel(DataGradient, first=True)
def data_gradient(op: DataGradient, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Expansion | None:
    problem = Problem("backward_data", op.convolution, op.shape, inputs[0].shape)
    if not serves(outputs[0]) or not (layer := _layer(problem)):
        return None
    packing = Reorder(problem, (layer.packed_size,))
    return Expansion(lambda op, grad, weight: Convolve(problem, op.shape)(grad, packing.kept(weight)))


@kernel(WeightGradient, first=True)
def weight_gradient(op: WeightGradient, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Expansion | None:
    problem = Problem("backward_weights", op.convolution, inputs[1].shape, inputs[0].shape)
    if not serves(outputs[0]) or not (layer := _layer(problem)):
        return None

    def in_parts(op: WeightGradient, grad: Value, data: Value) -> Value:
        parts = Convolve(problem, (len(layer.parts), layer.packed_size))(grad, data)
        return Reorder(problem, op.shape)(parts.sum(0) if len(layer.parts) > 1 else parts)

    return Expansion(in_parts)
