"""Sampling on the device. The values follow the context's seed, and are not those that the CPU would draw."""

import functools
import math

import numpy as np

from mxcy._core.kernel import Expansion, Kernel
from mxcy.base import DTYPES
from mxcy.gpu.arguments import MOST_BLOCKS, blocks_for
from mxcy.gpu.device import Describe, Device
from mxcy.gpu.launcher import Specs, gpu_kernel, launcher
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops import random
from mxcy.ops.indexing import Take
from mxcy.ops.nn import DropoutMask
from mxcy.ops.operator import Value
from mxcy.ops.ordering import ArgSort
from mxcy.ops.random import Distribution, Draw, DrawEach, Multinomial, RandInt, Shuffle

RANDOM = Source("random.cu")
_DISTRIBUTIONS = (
    random.UNIFORM,
    random.NORMAL,
    random.GAMMA,
    random.EXPONENTIAL,
    random.POISSON,
    random.NEGATIVE_BINOMIAL,
    random.GENERALIZED_NEGATIVE_BINOMIAL,
)
_NO_VALUES = [None, 0]


@functools.cache
def _describing(distribution: Distribution, count: int) -> Describe:
    def describe(first: float, position: int, second: int) -> str:
        found = ", ".join(str(float(f"{value:.7g}")) for value in (first, np.int64(second).view(np.float64))[:count])
        return f"the parameters must be finite, with {distribution.condition}, and are {found}."

    return describe


@launcher(random.UNIFORM.draw)
@launcher(random.NORMAL.draw)
@launcher(Draw)
@launcher(DrawEach)
def draw(device: Device, op: Draw | DrawEach, *tensors: Dense) -> None:
    *arrays, out = tensors
    given = [[*array.values, 0.0] for array in arrays] or [[*_NO_VALUES, float(value)] for value in op.scalars]
    first, second, *_ = *given, [*_NO_VALUES, 0.0]
    size, fault = out.spec.size, device.fault(_describing(op.distribution, len(given)))
    kind, run = _DISTRIBUTIONS.index(op.distribution), math.prod(op.attributes["shape"] or ())
    device.launch(RANDOM("draw"), blocks_for(size), device.seed, kind, first, second, run, size, out.values, fault)


@launcher(DropoutMask)
def dropout_mask(device: Device, op: DropoutMask, out: Dense) -> None:
    size = out.spec.size
    device.launch(RANDOM("dropout_mask"), blocks_for(size), device.seed, float(op.p), size, out.values)


@launcher(RandInt)
def randint(device: Device, op: RandInt, out: Dense) -> None:
    size = out.spec.size
    device.launch(RANDOM("draw_integers"), blocks_for(size), device.seed, op.low, op.high - 1, size, out.values)


def _describe_row(value: float, row: int, limit: int) -> str:
    return f"the probabilities in row {row} must be finite, not negative, and not all zero."


def _describe_inexact(value: float, position: int, code: int) -> str:
    return f"{np.dtype(DTYPES[code])} cannot hold the position {position}. Use dtype='int64'."


@launcher(Multinomial)
def multinomial(device: Device, op: Multinomial, weights: Dense, out: Dense, logarithms: Dense | None = None) -> None:
    classes, draws = weights.spec.shape[-1], math.prod(op.shape or ())
    rows, bounds = weights.spec.size // classes, device.scratch(weights.spec.size, np.float64)
    fault = device.fault(_describe_row)
    device.launch(RANDOM("sum_weights"), min(rows, MOST_BLOCKS), weights.values, rows, classes, bounds, fault)
    results = out.values, logarithms.values if logarithms else _NO_VALUES, device.fault(_describe_inexact)
    arguments = device.seed, weights.values, bounds, rows, classes, draws, *results
    device.launch(RANDOM("draw_classes"), blocks_for(rows * draws), *arguments)


def _by_random_keys(op: Shuffle, data: Value) -> Value:
    if not data.ndim or not data.size:
        return data
    keys = data._apply(RandInt(0, 2**62, data.shape[:1], data._spec.ctx, np.int64), ())
    return Take()(data, ArgSort(dtype=np.int64)(keys))


@gpu_kernel(Shuffle)
def shuffle(op: Shuffle, inputs: Specs, outputs: Specs) -> Kernel:
    return Expansion(_by_random_keys)
