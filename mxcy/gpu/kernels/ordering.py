"""Sorting and selecting, from an array or from a product that is made some rows at a time."""

import functools
import itertools
from typing import Any

from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import computing_type
from mxcy.gpu.arguments import INDEX, Pointer, blocks_for, ceil_div
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.matrix import multiply
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel, launcher
from mxcy.gpu.source import NUMBERS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.ordering import ExactIndices, Ranking, TopKOfDot
from mxcy.ops.standardization import around

ORDERING = Source("ordering.cu", T=NUMBERS)
# The scores of a product are made for as many rows as fit into this, or for one.
SCORE_BYTES = 256 << 20
_WARP, _HELD, _LONG_RUN = 32, 128, 8192


class _Selector:
    """Finds the best `k` of each of up to `lines` lines of `length` values, in scratch memory that it keeps."""

    def __init__(self, device: Device, lines: int, length: int, k: int, ascending: bool) -> None:
        self.device, self.length, self.k, self.ascending = device, length, k, ascending
        # A warp that cannot hold `k` candidates has to sort all of its run.
        spans = [_LONG_RUN if k <= _HELD else _HELD]
        while spans[-1] < length:
            spans.append(2 * spans[-1])
        sizes = [(span, ceil_div(length, span), min(k, span)) for span in spans]
        words = 2 * lines * max(count * room for _, count, room in sizes)
        sides = [device.scratch(words, INDEX) for _ in sizes[:2]]
        self.levels: list[list[Any]] = [[sides[at % 2], *each] for at, each in enumerate(sizes)]

    def __call__(self, data: Pointer, lines: int, inner: int, values: Pointer, positions: Pointer) -> None:
        launch, levels, kernel = self.device.launch, self.levels, functools.partial(ORDERING, T=data.dtype)
        job = [data, lines, self.length, inner, self.k, self.ascending]
        launch(kernel("select_runs"), blocks_for(lines * levels[0][2] * _WARP), job, levels[0])
        for runs, merged in itertools.pairwise(levels):
            launch(kernel("merge_runs"), blocks_for(lines * runs[2] * runs[3]), job, runs, merged)
        launch(kernel("write_winners"), blocks_for(lines * self.k), job, levels[-1], values, positions)


def _from_array(device: Device, op: Ranking, data: Dense, values: Dense, positions: Dense) -> None:
    top = op.selection
    shape, axis = top.ranked_shape(data.spec.shape)
    outer, length, inner = around(shape, axis)
    select = _Selector(device, outer * inner, length, values.spec.shape[axis], top.is_ascend)
    select(data, outer * inner, inner, values, positions)


def _from_product(device: Device, op: TopKOfDot, lhs: Dense, rhs: Dense, values: Dense, positions: Dense) -> None:
    (rows, depth), length, k = lhs.spec.shape, rhs.spec.shape[not op.transpose_b], values.spec.shape[1]
    step = max(1, min(rows, SCORE_BYTES // (length * lhs.dtype.itemsize)))
    scores, select = device.scratch(step * length, lhs.dtype), _Selector(device, step, length, k, op.is_ascend)
    for first in range(0, rows, step):
        count = min(step, rows - first)
        multiply(device, 1, count, length, depth, lhs + first * depth, False, rhs, op.transpose_b, scores)
        select(scores, count, 1, values + first * k, positions + first * k)


@gpu_kernel(Ranking)
def ranking(op: Ranking, inputs: Specs, outputs: Specs) -> Kernel | None:
    """Serve the form that gives values with int64 positions. The CPU's expansion brings the others to that."""
    if len(outputs) == 1 or outputs[1].dtype != INDEX or computing_type(inputs[0].dtype) != inputs[0].dtype:
        return None
    if not outputs[0].size:
        return Launcher(lambda device, op, *tensors: None)
    return Launcher(_from_product if isinstance(op, TopKOfDot) else _from_array)


def _describe_inexact(value: float, position: int, index: int) -> str:
    return f"the result's data type cannot hold the index {index} exactly. Use topk or argsort with dtype='int64'."


@launcher(ExactIndices)
def exact_indices(device: Device, op: ExactIndices, indices: Dense, out: Dense) -> None:
    size, fault = out.spec.size, device.fault(_describe_inexact)
    device.launch(ORDERING("convert_exactly", T=INDEX), blocks_for(size), size, indices, out.values, fault)
