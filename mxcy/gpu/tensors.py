"""Arrays as launchers see them."""

import copy
import math
from typing import Any

import numpy as np

from mxcy._core.array import Array, Spec, device_memory, set_device_memory, unfilled
from mxcy.base import CSR, DENSE, GROUPED, ROW_SPARSE
from mxcy.gpu.arguments import BYTE, INDEX, Pointer, blocks_for, ceil_div, dense_of
from mxcy.gpu.arguments import Dense as Dense
from mxcy.gpu.device import ALIGNMENT, Device, device_of

NO_PATTERN = [None, None, None, 0]
_OCCURRENCE_BYTES = 16


class Sparse:
    """The parts of a sparse array, in one block. They are canonical, as on the host.

    Only the device knows `count`, the number of stored entries or rows. The host knows that it is at most `bound`,
    and whether a row_sparse array `is_full`. The `data` of a grouped array holds up to `bound` of `Occurrence`.
    """

    count: Pointer
    indptr: Pointer
    indices: Pointer
    data: Pointer
    nbytes: int

    def __init__(self, device: Device, spec: Spec, is_scratch: bool = False) -> None:
        self.device, self.spec, self.dtype, self.is_scratch = device, spec, spec.dtype, is_scratch
        self.width = self.width_of(spec)
        self.capacity, self.bound, self.is_full = -1, 0, False

    @staticmethod
    def width_of(spec: Spec) -> int:
        """Return how many values each stored entry or row has."""
        return math.prod(spec.shape[1:]) if spec.stype == ROW_SPARSE else 1

    def reserve(self, bound: int, is_full: bool = False) -> None:
        """Make room for `bound` entries or rows. The caller has to write all parts, and `count` too."""
        spec = self.spec
        most = {ROW_SPARSE: spec.shape[0], CSR: spec.size}.get(spec.stype, bound)
        self.bound, self.is_full = min(bound, most), is_full
        if self.bound <= self.capacity:
            return
        offsets = {ROW_SPARSE: 0, CSR: spec.shape[0] + 1, GROUPED: self.bound + 1}[spec.stype]
        entry_bytes = _OCCURRENCE_BYTES if spec.stype == GROUPED else self.width * self.dtype.itemsize
        data_start = ceil_div((1 + offsets + self.bound) * INDEX.itemsize, ALIGNMENT) * ALIGNMENT
        size = data_start + self.bound * entry_bytes
        first = self.device.scratch(size, BYTE) if self.is_scratch else Pointer(self.device.allocate(size), 0, BYTE)
        self.capacity, self.nbytes, self._starts = self.bound, size, (1 + offsets, data_start)
        self._place(first)

    def _place(self, first: Pointer) -> None:
        self.count = first.cast(INDEX)
        self.indptr, self.indices = self.count + 1, self.count + self._starts[0]
        self.data = (first + self._starts[1]).cast(BYTE if self.spec.stype == GROUPED else self.dtype)

    def at(self, first: Pointer) -> "Sparse":
        """Return the same layout on other bytes, of which there are `nbytes`."""
        moved = copy.copy(self)
        moved._place(first)
        return moved

    def clear(self) -> None:
        """Store nothing."""
        self.reserve(0)
        self.device.clear(self.count, self.spec.shape[0] + 2 if self.spec.stype == CSR else 1)

    def take_pattern(self, other: "Sparse") -> None:
        """Store the same places as an array of the same storage type and length. The values are left to the caller."""
        if other is not self:
            self.reserve(other.bound, other.is_full)
            self.device.copy(self.count, other.count, self.spec.shape[0] + 2 if self.spec.stype == CSR else 1)
            self.device.copy(self.indices, other.indices, self.bound)

    def stored_count(self) -> int:
        """Wait for the device, and return `count`."""
        return int(self.device.download(np.empty(1, INDEX), self.count)[0])

    @property
    def table(self) -> list[Any]:
        """The fields of a `Table`."""
        return [self.data, self.indices, self.count, self.spec.shape[0]]

    @property
    def pattern(self) -> list[Any]:
        """The fields of a `Pattern`."""
        if self.spec.stype == ROW_SPARSE:
            return [self.count, None, self.indices, 1]
        return [self.count, self.indptr, self.indices, self.spec.shape[0]]

    @property
    def blocks(self) -> int:
        """Enough blocks for a kernel that visits each entry and each line."""
        return blocks_for(1 + max(self.bound, self.spec.shape[0] if self.spec.stype == CSR else 1))


def rounded_up(count: int) -> int:
    """Return a bound at most an eighth above `count`, which batches of about that size have in common."""
    step = 1 << max(0, count.bit_length() - 4)
    return ceil_div(count, step) * step


def tensor_of(device: Device, array: Array, written: bool = False) -> Any:
    """Return the `Dense` or `Sparse` of an array on `device`. A new array gets its memory here."""
    if array._spec.stype == DENSE:
        return dense_of(device, array, written)
    if (memory := device_memory(array, written)[0]) is None:
        set_device_memory(array, memory := Sparse(device, array._spec))
    if memory.capacity < 0 and not written:
        memory.clear()
    return memory


def stored_values(array: Array) -> Any:
    """Return a dense array on the memory of a row_sparse one that stores every row, for as long as it does."""
    with device_of(array._spec.ctx) as device:
        data = tensor_of(device, array, True).data
    dense = unfilled(array._spec.replace(stype=DENSE))
    set_device_memory(dense, data.block + data.offset)
    return dense
