"""What kernels are given: pointers, 64-bit integers, doubles, and structures of those."""

import functools
import struct
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from mxcy.base import DTYPES

THREADS = 256
# Kernels stride over their work, and this many blocks fill any card several times.
MOST_BLOCKS = 8192
# As in common.cuh. One launch serves this many tables, which keeps its arguments within 4 KiB.
MOST_JOBS = 24
INDEX, BYTE = np.dtype(np.int64), np.dtype(np.uint8)
CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
_Item = TypeVar("_Item")


class Pointer:
    """An address on a device, with the type of what lies there. It keeps its `block` of memory alive."""

    __slots__ = ("address", "block", "dtype")

    def __init__(self, block: Any, offset: int, dtype: np.dtype) -> None:
        self.block, self.dtype = block, dtype
        self.address: int = 0 if block is None else block.ptr + offset

    def __add__(self, count: int) -> "Pointer":
        return Pointer(self.block, self.offset + count * self.dtype.itemsize, self.dtype)

    def cast(self, dtype: np.dtype) -> "Pointer":
        return Pointer(self.block, self.offset, dtype)

    @property
    def offset(self) -> int:
        """The bytes from the start of the block."""
        return 0 if self.block is None else self.address - self.block.ptr

    @property
    def values(self) -> list[Any]:
        """The fields of a `Values`, through which a kernel reads or writes any data type."""
        return [self, CODES[self.dtype]]


def blocks_for(threads: int) -> int:
    return min(MOST_BLOCKS, ceil_div(threads, THREADS))


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def lanes_for(lengths: Sequence[int], pointers: Sequence[Pointer | None]) -> int:
    """Return how many values a thread can move at once: 4 if all lengths and addresses allow that, and else 1."""
    aligned = all(pointer is None or pointer.address % (4 * pointer.dtype.itemsize) == 0 for pointer in pointers)
    return 4 if aligned and all(length % 4 == 0 for length in lengths) else 1


def batches(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    """Yield as many at a time as one launch takes."""
    return (items[first : first + MOST_JOBS] for first in range(0, len(items), MOST_JOBS))


def jobs(structures: Sequence[list[Any]]) -> np.ndarray:
    """Return a `Jobs<Job>`, given the fields of each."""
    words = np.zeros(len(structures[0]) * MOST_JOBS, np.int64)
    words[: len(structures[0]) * len(structures)] = [_word(field) for fields in structures for field in fields]
    return words.view(_structure(words.size))


def by_value(argument: Any) -> Any:
    """Return an argument as CuPy passes it on unchanged. None is a null pointer, and a list is a structure."""
    if isinstance(argument, list):
        return np.array([_word(field) for field in argument], np.int64).view(_structure(len(argument)))
    if isinstance(argument, np.ndarray):
        return argument
    return np.float64(argument) if isinstance(argument, float) else np.int64(_word(argument))


def _word(field: Any) -> int:
    if isinstance(field, Pointer):
        return field.address
    if isinstance(field, float):
        return struct.unpack("q", struct.pack("d", field))[0]
    return field or 0


@functools.cache
def _structure(length: int) -> np.dtype:
    return np.dtype([("words", np.int64, (length,))])
