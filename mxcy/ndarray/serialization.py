"""MXNet's binary format for lists and dicts of arrays, as laid out in docs/formats.md."""

import io
import math
import os
import struct
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from mxcy._core.array import Spec, borrow, from_numpy, from_parts, spec_of, unfilled
from mxcy._files import StrPath, atomic_write, open_saved
from mxcy.base import CSR, DENSE, DTYPES, STYPES, MXNetError
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.sparse.parts import Parts
from mxcy.util import is_np_shape

__all__ = ["load", "load_frombuffer", "save"]

_FILE_MARK = 0x112
# Version 1 has no storage type. Version 3 lets an array have no axes, which in the others means that there is no array.
# A record that starts with none of these is older still: that word is its number of axes, and its lengths are u32.
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_BFLOAT16 = 12
_INT64 = DTYPES.index(np.dtype(np.int64))
_MOST_AXES = 32
_INDICES_IN_A_PIECE = 1 << 20
# A CSR record with no entries may leave out its indptr, so the size of the file does not bound that.
_MOST_IMPLIED_ROWS = 2**26


@dataclass
class InPieces:
    """A dense or row_sparse array that can be saved without ever being whole. `pieces` yields all rows in order."""

    spec: Spec
    pieces: Callable[[], Iterable[np.ndarray]]


def save(fname: StrPath | BinaryIO, data: Any) -> None:
    """Save an array, a list of arrays or a dict of arrays by name. A failed save leaves an earlier file as it was."""
    arrays, names = _contents(data)
    with atomic_write(fname) if isinstance(fname, str | bytes | os.PathLike) else nullcontext(fname) as file:
        _write(file, arrays, names)


def to_bytes(data: Any) -> bytes:
    """Return what `save` would write."""
    buffer = io.BytesIO()
    _write(buffer, *_contents(data))
    return buffer.getvalue()


def load(fname: StrPath) -> Any:
    """Return the list or dict of arrays in a file that `save` or MXNet wrote. They are on `cpu(0)`."""
    with open_saved(fname) as file:
        return _Reader(file if file.seekable() else io.BytesIO(file.read())).contents(os.fsdecode(fname))


def load_frombuffer(buf: bytes | bytearray | memoryview) -> Any:
    """Like `load`, for the contents of a file."""
    return _Reader(io.BytesIO(buf)).contents("The buffer")


def _contents(data: Any) -> tuple[list[Any], list[bytes]]:
    if not isinstance(data, NDArray | Mapping | list | tuple):
        raise ValueError(f"Expected an NDArray, or a list or dict of them, not {type(data).__name__}.")
    names = list(data) if isinstance(data, Mapping) else []
    arrays = [data] if isinstance(data, NDArray) else list(data.values() if isinstance(data, Mapping) else data)
    for values, expected in ((names, str), (arrays, NDArray | InPieces)):
        for value in values:
            if not isinstance(value, expected):
                raise TypeError(f"Only NDArrays, with str names, can be saved: got {type(value).__name__}.")
    return arrays, [name.encode() for name in names]


def _write(file: BinaryIO, arrays: list[NDArray | InPieces], names: list[bytes]) -> None:
    file.write(struct.pack("<3Q", _FILE_MARK, 0, len(arrays)))
    for array in arrays:
        if isinstance(array, InPieces):
            _write_pieces(file, array)
        else:
            borrow(lambda views, spec=array._spec: _write_record(file, spec, views), (array,))
    file.write(struct.pack("<Q", len(names)))
    for name in names:
        file.write(struct.pack("<Q", len(name)) + name)


def _write_record(file: BinaryIO, spec: Spec, views: Any) -> None:
    values, index_arrays = (views, ()) if spec.stype == DENSE else (views[0], views[:0:-1])
    _write_header(file, spec, values.shape, [indices.shape for indices in index_arrays])
    for part in (values, *index_arrays):
        file.write(_bytes_of(part))


def _write_pieces(file: BinaryIO, array: InPieces) -> None:
    spec, rows = array.spec, 0 if array.spec.stype == DENSE else array.spec.shape[0]
    _write_header(file, spec, spec.shape, [] if spec.stype == DENSE else [(rows,)])
    file.writelines(map(_bytes_of, array.pieces()))
    for start in range(0, rows, _INDICES_IN_A_PIECE):
        file.write(np.arange(start, min(start + _INDICES_IN_A_PIECE, rows), dtype=np.int64).data)


def _write_header(file: BinaryIO, spec: Spec, stored: tuple[int, ...], index_shapes: list[tuple[int, ...]]) -> None:
    # Inside `np_shape`, MXNet reads version 3 only, and has no sparse arrays in it.
    is_literal = not spec.ndim or (is_np_shape() and spec.stype == DENSE)
    file.write(struct.pack("<Ii", _V3 if is_literal else _V2, STYPES.index(spec.stype)))
    if index_shapes:
        file.write(_packed(stored))
    file.write(_packed(spec.shape))
    file.write(struct.pack("<3i", spec.ctx.device_typeid, spec.ctx.device_id, DTYPES.index(spec.dtype)))
    for shape in index_shapes:
        file.write(struct.pack("<i", _INT64) + _packed(shape))


def _packed(shape: tuple[int, ...]) -> bytes:
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def _bytes_of(values: np.ndarray) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


class _Reader:
    """Every length that the file states is compared with what is left of it before any memory is taken."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self.size = file.seek(0, os.SEEK_END)
        self.place = "the header"
        self.spare_rows = _MOST_IMPLIED_ROWS
        file.seek(0)

    def contents(self, source: str) -> Any:
        try:
            mark, _, count = self.numbers("<3Q")
            if mark != _FILE_MARK:
                raise MXNetError("it does not start as a file of saved arrays does.")
            arrays = []
            for position in range(count):
                self.place = f"array {position + 1} of {count}"
                arrays.append(self.record())
            self.place = "the names"
            (name_count,) = self.numbers("<Q")
            if name_count not in (0, count):
                raise MXNetError(f"there are {name_count} names for {count} arrays.")
            return {self.name(): array for array in arrays} if name_count else arrays
        except (MXNetError, UnicodeDecodeError) as error:
            raise MXNetError(f"{source} cannot be loaded, at {self.place}: {error}") from None

    def expect(self, size: int) -> None:
        if size > (left := self.size - self.file.tell()):
            raise MXNetError(f"it is cut off or damaged, since {size:,} more bytes are needed and {left:,} are left.")

    def take(self, size: int) -> bytes:
        self.expect(size)
        return self.file.read(size)

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def name(self) -> str:
        return self.take(*self.numbers("<Q")).decode()

    def shape(self, ndim: int | None = None) -> tuple[int, ...]:
        count, letter = (self.numbers("<i")[0], "q") if ndim is None else (ndim, "I")
        if not 0 <= count <= _MOST_AXES:
            raise MXNetError(f"a shape cannot have {count} axes.")
        shape = self.numbers(f"<{count}{letter}")
        if min(shape, default=0) < 0:
            raise MXNetError(f"the shape {shape} has a negative length.")
        return shape

    def fill(self, values: np.ndarray) -> None:
        if self.file.readinto(_bytes_of(values)) < values.nbytes:
            raise MXNetError("it became shorter while it was read.")
        if values.dtype == np.bool_:
            np.not_equal(values.view(np.uint8), 0, out=values)

    def values(self, count: int, dtype: np.dtype) -> np.ndarray:
        self.expect(count * dtype.itemsize)
        values = np.empty(count, dtype)
        self.fill(values)
        return values

    def record(self) -> NDArray:
        (version,) = self.numbers("<I")
        stype = _decoded(STYPES, self.numbers("<i")[0], "storage type") if version in (_V2, _V3) else DENSE
        if stype != DENSE:
            self.shape()  # MXNet may state a stale count of stored values. The length of indices is right.
        shape = self.shape(None if version in (_V1, _V2, _V3) else version)
        if not shape and version != _V3:
            raise MXNetError("the record holds no array.")
        _, _, code = self.numbers("<3i")
        if code == _BFLOAT16 and stype == DENSE:
            spec = spec_of(shape, np.float32, DENSE, cpu())
            halves = self.values(spec.size, np.dtype(np.uint16))
            return from_numpy((halves.astype(np.uint32) << 16).view(np.float32).reshape(shape), cpu())
        spec = spec_of(shape, _decoded(DTYPES, code, "data type"), stype, cpu())
        return self.dense(spec) if stype == DENSE else self.sparse(spec)

    def dense(self, spec: Spec) -> NDArray:
        self.expect(spec.nbytes)
        array = unfilled(spec)
        borrow(self.fill, (), outputs=(array,))
        return array

    def index_header(self) -> tuple[int, np.dtype]:
        dtype, shape = _decoded(DTYPES, self.numbers("<i")[0], "data type"), self.shape()
        if dtype.kind != "i" or len(shape) != 1:
            raise MXNetError(f"an index array cannot be {dtype}{list(shape)}.")
        return shape[0], dtype

    def sparse(self, spec: Spec) -> NDArray:
        headers = [self.index_header() for _ in range(2 if spec.stype == CSR else 1)]
        row_shape = () if spec.stype == CSR else spec.shape[1:]
        start, size = self.file.tell(), headers[-1][0] * math.prod(row_shape) * spec.dtype.itemsize
        self.expect(size)
        self.file.seek(start + size)
        index_arrays = [self.values(*header).astype(np.int64, copy=False) for header in headers]
        end = self.file.tell()
        indices, indptr = index_arrays[-1], None
        if spec.stype == CSR:
            indptr = index_arrays[0]
            if not indptr.size and not indices.size:
                self.spare_rows -= spec.shape[0]
                if self.spare_rows < 0:
                    raise MXNetError(f"CSR arrays without an indptr may have {_MOST_IMPLIED_ROWS:,} rows in all.")
                indptr = np.zeros(spec.shape[0] + 1, np.int64)
            # MXNet's product of two CSR arrays leaves junk after the last entry.
            indices = indices[: max(0, indptr[-1])] if indptr.size else indices
        # Zeros that are only read take no memory, so values in canonical order go straight into the array.
        parts = Parts(np.zeros((indices.size, *row_shape), spec.dtype), indices, indptr)
        array = from_parts(spec, *parts)
        self.file.seek(start)
        if array is None:
            self.fill(parts.data)
            array = parts.canonical(spec)
        else:
            borrow(lambda views: self.fill(views[0]), (), (array,))
        self.file.seek(end)
        return array


def _decoded(options: tuple[Any, ...], code: int, what: str) -> Any:
    if not 0 <= code < len(options):
        raise MXNetError(f"the {what} {code} is not supported.")
    return options[code]
