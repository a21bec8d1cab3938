"""What the launchers of sparse results share: sums of marks and lengths, and patterns that are made of those."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy.gpu.arguments import CODES, INDEX, Pointer, blocks_for, ceil_div
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.creation import CREATION
from mxcy.gpu.kernels.rows import Pooling, pool
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import NO_PATTERN, Sparse

PATTERNS = Source("patterns.cu")
_TILE = 2048
# Rather than reserve more entries than this on a guess, the host waits for their true number.
MOST_GUESSED = 1 << 24


def sum_before(device: Device, values: Pointer, count: int) -> None:
    """Replace each of `count` int64 values by the sum of those before it, and put the total after them."""
    tiles = ceil_div(count + 1, _TILE)
    of_tiles = device.scratch(tiles + 1, INDEX) if tiles > 1 else None
    device.launch(PATTERNS("sum_within_tiles"), tiles, values, count, of_tiles)
    if of_tiles:
        sum_before(device, of_tiles, tiles)
        device.launch(PATTERNS("add_earlier_tiles"), blocks_for(count + 1), values, count, of_tiles)


def in_two_passes(device: Device, out: Sparse, bound: int, launch: Callable[[Pointer, Any, Any], None]) -> None:
    """Fill a CSR matrix with `launch(starts, pattern, values)`, which with no pattern counts each row's entries."""
    rows = out.spec.shape[0]
    starts = device.scratch(rows + 1, INDEX)
    launch(starts, NO_PATTERN, [None, CODES[out.dtype]])
    sum_before(device, starts, rows)
    out.reserve(bound if bound <= MOST_GUESSED else int(device.download(np.empty(1, INDEX), starts + rows)[0]))
    device.copy(out.indptr, starts, rows + 1)
    device.copy(out.count, starts + rows, 1)
    launch(starts, out.pattern, out.data.values)


def _marked(device: Device, own: Sparse, other: Sparse, shared: bool) -> Pointer:
    marks = device.scratch(own.bound + 1, INDEX)
    device.launch(PATTERNS("mark_shared"), blocks_for(own.bound), own.pattern, other.pattern, shared, own.bound, marks)
    sum_before(device, marks, own.bound)
    return marks


def intersect(device: Device, left: Sparse, right: Sparse, out: Sparse) -> None:
    """Give `out` the places that both store."""
    fewer, more = sorted((left, right), key=lambda each: each.bound)
    if more.is_full or more is fewer:
        out.take_pattern(fewer)
        return
    out.reserve(fewer.bound)
    before = _marked(device, fewer, more, True)
    device.launch(PATTERNS("keep_marked"), out.blocks, fewer.pattern, before, out.pattern)


def unite(device: Device, left: Sparse, right: Sparse, out: Sparse) -> None:
    """Give `out` the places that either stores."""
    out.reserve(left.bound + right.bound, left.is_full or right.is_full)
    before = _marked(device, right, left, False)
    device.launch(PATTERNS("unite"), out.blocks, left.pattern, right.pattern, before, out.pattern)


def list_every_row(device: Device, out: Sparse) -> None:
    """Make a row_sparse array store all of its rows. Their values are left to the caller."""
    rows = out.spec.shape[0]
    out.reserve(rows, is_full=True)
    device.launch(CREATION("count_wholes"), 1, out.count.values, 1, 1, rows, 0)
    device.launch(CREATION("count_wholes"), blocks_for(rows), out.indices.values, rows, 1, 0, 1)


def store_every_row(device: Device, array: Any) -> Pointer:
    """Return the values of a dense or row_sparse array as dense ones, to be changed. Missing rows are added, once."""
    if not isinstance(array, Sparse):
        return array
    if not array.is_full:
        before, array.capacity = array.table, -1
        list_every_row(device, array)
        pool(device, [Pooling(before, array.width, None, array.bound, array.data)])
    return array.data
