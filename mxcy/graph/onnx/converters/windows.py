"""Convolutions and pooling."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxcy.graph.node import Entry
from mxcy.graph.onnx.converters.indexing import gather_elements
from mxcy.graph.onnx.converters.reduce import largest, lowest, mean, position_of_best, total
from mxcy.graph.onnx.table import converts
from mxcy.graph.onnx.values import along, constant, filled, padded, taken, within_limit
from mxcy.ops.composite import shaped
from mxcy.ops.convolution import Convolution, Pooling
from mxcy.ops.deconvolution import Deconvolution
from mxcy.ops.elementwise import as_type
from mxcy.ops.real import at_least_single


def _halves(amounts: Sequence[int], auto_pad: str) -> tuple[list[int], list[int]]:
    """Share out padding between the two ends of each axis."""
    less, more = [amount // 2 for amount in amounts], [amount - amount // 2 for amount in amounts]
    return (less, more) if auto_pad == "SAME_UPPER" else (more, less)


class Windows:
    """Where the windows lie along the spatial axes. `overhang` is what `ceil_mode` needs beyond the padding."""

    def __init__(
        self,
        lengths: Sequence[int],
        kernel_shape: Sequence[int],
        auto_pad: str = "NOTSET",
        ceil_mode: int = 0,
        dilations: Sequence[int] = (),
        pads: Sequence[int] = (),
        strides: Sequence[int] = (),
    ) -> None:
        rank, self.lengths, self.kernel = len(lengths), tuple(lengths), tuple(kernel_shape)
        self.strides, self.dilations = tuple(strides or [1] * rank), tuple(dilations or [1] * rank)
        if min(*self.kernel, *self.strides, *self.dilations) < 1 or min(pads, default=0) < 0:
            raise ValueError("the kernel, strides and dilations must be positive, and pads not negative")
        self.spans = [(size - 1) * step + 1 for size, step in zip(self.kernel, self.dilations, strict=True)]
        axes = list(zip(lengths, self.spans, self.strides, strict=True))
        if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
            amounts = [max(0, (-(-n // stride) - 1) * stride + span - n) for n, span, stride in axes]
            self.before, self.after = _halves(amounts, auto_pad)
        elif auto_pad in ("NOTSET", "VALID"):
            pads = pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank
            self.before, self.after = list(pads[:rank]), list(pads[rank:])
        else:
            raise ValueError(f"there is no auto_pad {auto_pad!r}")
        self.counts, self.overhang = [], []
        for (length, span, stride), before, after in zip(axes, self.before, self.after, strict=True):
            room = length + before + after - span
            moves = room // stride
            # One more window, if it starts before the padding at the end.
            moves += bool(
                ceil_mode and auto_pad == "NOTSET" and room % stride and (moves + 1) * stride < length + before
            )
            self.counts.append(moves + 1)
            self.overhang.append(max(0, moves * stride - room))

    def positions(self) -> np.ndarray:
        """Return a row for each window, with the flat positions that it covers. Padding lies behind the last one."""
        within_limit(math.prod(self.counts) * math.prod(self.kernel))
        rank, grid = len(self.kernel), np.indices((*self.counts, *self.kernel), sparse=True)
        flat, outside = np.zeros((), np.int64), np.zeros((), bool)
        for axis, length in enumerate(self.lengths):
            places = grid[axis] * self.strides[axis] + grid[rank + axis] * self.dilations[axis] - self.before[axis]
            flat, outside = flat * length + places, outside | (places < 0) | (places >= length)
        return np.where(outside, math.prod(self.lengths), flat).reshape(-1, math.prod(self.kernel))

    def gathered(self, x: Entry, fill: Any) -> Entry:
        """Return the values with the axes (batch, channel, window, place in the window)."""
        return taken(padded(shaped(x, (*x.shape[:2], math.prod(self.lengths))), [0], [1], fill), self.positions(), 2)

    def pooled(self, x: Entry, kind: Any, fill: Any = 0) -> Entry:
        """Return the "max" or "sum" of each window."""
        if max(self.dilations) > 1 or x.dtype.kind != "f" or x.ndim > 5:
            reduced = (largest if kind == "max" else total)(self.gathered(x, fill), [3])
            return shaped(reduced, (*x.shape[:2], *self.counts))
        after = [a + b for a, b in zip(self.after, self.overhang)]
        if after == self.before and all(pad < size for pad, size in zip(after, self.kernel)):
            return Pooling(self.kernel, kind, stride=self.strides, pad=tuple(after))(x)
        return Pooling(self.kernel, kind, stride=self.strides)(padded(x, self.before, after, fill))


def _with_bias(x: Entry, bias: Entry | None) -> Entry:
    return x if bias is None else x + along(bias, 1, x.ndim)


@converts("Conv")
def convolution(x: Entry, weight: Entry, bias: Entry | None = None, group: int = 1, **settings: Any) -> Entry:
    windows = Windows(x.shape[2:], settings.pop("kernel_shape", weight.shape[2:]), **settings)
    pad = tuple(windows.before) if windows.before == windows.after else ()
    op = Convolution(windows.kernel, windows.strides, windows.dilations, pad, weight.shape[0], group, no_bias=True)
    return _with_bias(op(x if pad else padded(x, windows.before, windows.after), weight), bias)


@converts("ConvTranspose")
def transposed_convolution(
    x: Entry,
    weight: Entry,
    bias: Entry | None = None,
    group: int = 1,
    auto_pad: str = "NOTSET",
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **settings: Any,
) -> Entry:
    lengths = x.shape[2:]
    windows = Windows(lengths, settings.pop("kernel_shape", weight.shape[2:]), auto_pad, **settings)
    filters = weight.shape[1] * group
    whole = Deconvolution(windows.kernel, windows.strides, windows.dilations, num_filter=filters, num_group=group)
    result = whole(x, weight)
    extras, before, after = output_padding or [0] * len(lengths), windows.before, windows.after
    if output_shape or auto_pad.startswith("SAME"):
        wanted = output_shape[-len(lengths) :] or [n * stride for n, stride in zip(lengths, windows.strides)]
        excess = [n + extra - m for n, extra, m in zip(result.shape[2:], extras, wanted, strict=True)]
        before = _halves([max(0, amount) for amount in excess], auto_pad)[0]
        after = [amount - first for amount, first in zip(excess, before)]
    return _with_bias(padded(result, [-n for n in before], [extra - n for n, extra in zip(after, extras)]), bias)


@converts("MaxPool")
def max_pool(x: Entry, outputs: int, storage_order: int = 0, **settings: Any) -> list[Entry]:
    windows = Windows(x.shape[2:], **settings)
    values = windows.pooled(x, "max", lowest(x.dtype))
    if outputs == 1:
        return [values]
    numbers = np.arange(within_limit(x.size)).reshape(*x.shape[:2], *x.shape[:1:-1] if storage_order else x.shape[2:])
    if storage_order:
        numbers = numbers.transpose(0, 1, *range(x.ndim - 1, 1, -1))
    best = position_of_best(windows.gathered(x, lowest(x.dtype)), 3)
    return [values, shaped(gather_elements(windows.gathered(constant(numbers), -1), best, 3), values.shape)]


@converts("AveragePool")
def average_pool(x: Entry, count_include_pad: int = 0, **settings: Any) -> Entry:
    windows = Windows(x.shape[2:], **settings)
    sums = windows.pooled(at_least_single(x), "sum")
    if count_include_pad and max(windows.dilations) > 1:
        # ONNX's reference counts the overhang too. Without dilation, the frameworks that write such models do not.
        return as_type(sums / math.prod(windows.kernel), x.dtype)
    if count_include_pad:
        windows.lengths = tuple(map(sum, zip(windows.lengths, windows.before, windows.after)))
        windows.before = windows.after = [0] * len(windows.lengths)
    return as_type(sums / windows.pooled(filled((1, 1, *windows.lengths), 1, sums.dtype), "sum"), x.dtype)


@converts("LpPool")
def lp_pool(x: Entry, p: int = 2, **settings: Any) -> Entry:
    return as_type(Windows(x.shape[2:], **settings).pooled(abs(at_least_single(x)) ** p, "sum") ** (1 / p), x.dtype)


@converts("GlobalLpPool")
def global_lp_pool(x: Entry, p: int = 2) -> Entry:
    return as_type(total(abs(at_least_single(x)) ** p, range(2, x.ndim)) ** (1 / p), x.dtype)


converts("GlobalAveragePool")(lambda x: mean(x, range(2, x.ndim)))
converts("GlobalMaxPool")(lambda x: largest(x, range(2, x.ndim)))
