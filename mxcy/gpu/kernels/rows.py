"""Weighted sums of scattered rows, for many tables in one launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mxcy.gpu.arguments import Pointer, batches, blocks_for, ceil_div, jobs, lanes_for
from mxcy.gpu.device import Device
from mxcy.gpu.source import FLOATS, Source

ROWS = Source("rows.cu", T=FLOATS, LANES=(1, 4))
# Integers are only ever looked up, so one type of each size serves.
WHOLE_ROWS = Source("rows.cu", T=("uint8", "int32", "int64"), LANES=(1,))
_IN_FLIGHT = 4


class Pooling(NamedTuple):
    """The structure of that name in rows.cu. `bags` is their number, or with `bag_count` a bound on it."""

    table: list[Any]
    width: int
    ids: Pointer | None
    bags: int
    out: Pointer
    size: int = 1
    starts: Pointer | None = None
    bag_count: Pointer | None = None
    weights: Pointer | None = None
    out_stride: int | None = None

    def fields(self) -> list[Any]:
        ids = self.ids.values if self.ids else [None, 0]
        sizes = [self.starts, self.bag_count, self.bags, self.size]
        return [*ids, *sizes, self.weights, *self.table, self.width, self.out, self.out_stride or self.width]


def describe_id(value: float, position: int, limit: int) -> str:
    if value != value or 0 < value < limit:
        return f"id {value:.9g} at position {position} is not a whole number in [0, {limit})."
    return (
        f"id {value:.17g} at position {position} is outside [0, {limit}). "
        "Map the ids into that range, or give the table more rows (input_dim)."
    )


def pool(device: Device, poolings: Sequence[Pooling]) -> None:
    """Run poolings of one data type. A bad id is reported, and counts as a row of zeros."""
    dtype = poolings[0].out.dtype
    for batch in batches(poolings):
        is_plain = all(each.size == 1 and not each.starts and not each.weights for each in batch)
        name, bags_at_once = ("look_up", _IN_FLIGHT) if is_plain else ("pool", 1)
        if dtype.kind == "f":
            lengths = [length for each in batch for length in (each.width, each.out_stride or 0)]
            lanes = lanes_for(lengths, [pointer for each in batch for pointer in (each.table[0], each.out)])
            kernel = ROWS(name, T=dtype, LANES=lanes)
        else:
            lanes, kernel = 1, WHOLE_ROWS(name, T=dtype if dtype.itemsize > 1 else "uint8", LANES=1)
        grid = blocks_for(max([ceil_div(each.bags, bags_at_once) * each.width for each in batch]) // lanes), len(batch)
        device.launch(kernel, grid, jobs([each.fields() for each in batch]), device.fault(describe_id))
