"""Operators on oneDNN whose parts are runs of examples: average pooling and LRN."""

import ctypes
import functools
import math
from collections.abc import Callable
from ctypes import c_void_p

from mxcy._core.array import Spec
from mxcy._core.kernel import Expansion, kernel
from mxcy.dense.onednn import library as dnn
from mxcy.dense.onednn.convolution import serves
from mxcy.dense.onednn.run import Primitives
from mxcy.ops.convolution import Pooling, PoolingGradient, last_order
from mxcy.ops.operator import Operator
from mxcy.ops.standardization import LRN

_PADDED_MEAN, _MEAN, _ACROSS_CHANNELS = 767, 1023, 2815
_PART_VALUES = 1 << 16
_Maker = Callable[[dnn.Library, int], dnn.Primitive]


def _by_examples(make: _Maker, data: Spec, arguments: dict[int, tuple[int, Spec]]) -> Primitives | None:
    """`make(library, examples)` gives a part's primitive, and `arguments` each role's position and spec."""
    if not serves(data) or not _PART_VALUES <= data.size < 2**29 or not (library := dnn.load()):
        return None
    examples, cached = data.shape[0], functools.cache(functools.partial(make, library))
    step = max(1, _PART_VALUES * examples // data.size)
    parts = [
        (
            cached(min(step, examples - first)),
            {role: (at, first * math.prod(spec.shape[1:])) for role, (at, spec) in arguments.items()},
        )
        for first in range(0, examples, step)
    ]
    return Primitives(parts, data.size * 0.5) if all(primitive for primitive, _ in parts) else None


def _averaging(op: Pooling, data: Spec, out: Spec, backward: bool) -> _Maker | None:
    # oneDNN's maximum passes over NaN.
    if op.pool_type != "avg" or op.pooling_convention != "valid" or op.global_pool or not op.channels_last:
        return None
    sizes, strides, pads, _ = zip(*op.windows(data.shape[1:-1]))
    window = [dnn.lengths(each) for each in (strides, sizes, [0] * len(sizes), pads, pads)]
    kind = _MEAN if op.count_include_pad is False else _PADDED_MEAN

    def make(library: dnn.Library, examples: int) -> dnn.Primitive:
        def image(spec: Spec) -> c_void_p:
            return library.memory((examples, spec.shape[-1], *spec.shape[1:-1]), last_order(spec.ndim))

        arguments = kind, image(data), image(out), *window
        forward = dnn.Primitive(library, "pooling_forward", dnn.TRAINING, *arguments)
        return dnn.Primitive(library, "pooling_backward", *arguments, forward.plan) if backward and forward else forward

    return make


@kernel(Pooling, first=True)
def pooling(op: Pooling, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Primitives | None:
    make = _averaging(op, inputs[0], outputs[0], False)
    return _by_examples(make, inputs[0], {dnn.RESULT: (1, outputs[0]), dnn.SOURCE: (0, inputs[0])}) if make else None


@kernel(PoolingGradient, first=True)
def pooling_gradient(op: PoolingGradient, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Primitives | None:
    data, grad = inputs
    make = _averaging(op.pooling, data, grad, True)
    return _by_examples(make, data, {dnn.SOURCE_GRADIENT: (2, data), dnn.RESULT_GRADIENT: (1, grad)}) if make else None


class Response(Operator):
    """The first output of `norm`."""

    name = "_onednn_lrn"
    norm: LRN


@kernel(Response)
def response(op: Response, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Primitives | None:
    data, norm = inputs[0], op.norm
    settings = ctypes.c_int64(norm.nsize), *map(ctypes.c_float, (norm.alpha, norm.beta, norm.knorm))

    def make(library: dnn.Library, examples: int) -> dnn.Primitive:
        image = library.memory((examples, *data.shape[1:]), range(data.ndim))
        return dnn.Primitive(library, "lrn_forward", dnn.INFERENCE, _ACROSS_CHANNELS, image, image, *settings)

    return _by_examples(make, data, {dnn.RESULT: (1, data), dnn.SOURCE: (0, data)})


@kernel(LRN, first=True)
def local_response(op: LRN, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Expansion | None:
    """The hidden output is for our own gradient, which is the faster one. A graph for inference drops it."""
    if inputs[0].ndim != 4 or inputs[0].shape[1] < op.nsize or response(Response(op), inputs, outputs) is None:
        return None
    return Expansion(lambda op, data: (Response(op)(data), op.norm_of(data)))
