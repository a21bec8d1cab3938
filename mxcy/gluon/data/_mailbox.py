"""Passing objects between a process and its forked child through shared memory."""

import io
import mmap
import os
import pickle
import struct
import tempfile
from typing import Any

import numpy as np

from mxcy._core.array import borrow, from_numpy, spec_of
from mxcy.base import DENSE
from mxcy.context import cpu
from mxcy.ndarray import NDArray
from mxcy.sparse.parts import Parts

_SPAN = struct.Struct("QQ")
_ALIGNMENT = 64


class Mailbox:
    """Memory for one object at a time. It has no name, so the system frees it however its users end.

    It holds the span of the object's pickle, the values of its arrays, and the pickle. Values are copied once on the
    way in, and once on the way out.
    """

    def __init__(self) -> None:
        has_memfd = hasattr(os, "memfd_create")
        self._file = io.FileIO(os.memfd_create("mxcy-batch"), "r+") if has_memfd else tempfile.TemporaryFile()  # noqa: SIM115
        self._mapped: Any = b""
        self._end = 0

    def put(self, value: Any) -> None:
        self._end = _ALIGNMENT
        pickled = io.BytesIO()
        _Writer(pickled, self).dump(value)
        offset, _, (size,) = self.add(np.frombuffer(pickled.getbuffer(), np.uint8))
        os.pwrite(self._file.fileno(), _SPAN.pack(offset, size), 0)

    def get(self) -> Any:
        offset, size = _SPAN.unpack(os.pread(self._file.fileno(), _SPAN.size, 0))
        if len(self._mapped) < offset + size:
            self._mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return _Reader(io.BytesIO(self._mapped[offset : offset + size]), self).load()

    def close(self) -> None:
        self._mapped = b""
        self._file.close()

    def add(self, values: np.ndarray) -> tuple[int, np.dtype, tuple[int, ...]]:
        """Append values, and return what `view` needs. A write reports a lack of memory, where a mapping crashes."""
        offset, rest = self._end, np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        while len(rest):
            written = os.pwrite(self._file.fileno(), rest.data, self._end)
            rest, self._end = rest[written:], self._end + written
        self._end += -self._end % _ALIGNMENT
        return offset, values.dtype, values.shape

    def view(self, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        return np.ndarray(shape, dtype, self._mapped, offset)


class _Writer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, mailbox: Mailbox) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._add = mailbox.add

    def reducer_override(self, value: Any) -> Any:
        # Unlike `persistent_id`, this is not called for each number of a list.
        if type(value) is np.ndarray and value.dtype.kind in "fiub":
            return _restore, (None, value.shape, [self._add(value)])
        if not isinstance(value, NDArray):
            return NotImplemented
        if value.stype == DENSE:
            spans = borrow(lambda values: [self._add(values)], (value,))
        else:
            spans = value._read(lambda parts: [self._add(part) for part in parts if part is not None])  # type: ignore[attr-defined]
        return _restore, (value.stype, value.shape, spans)


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, mailbox: Mailbox) -> None:
        super().__init__(file)
        self._view = mailbox.view

    def find_class(self, module: str, name: str) -> Any:
        found, view = super().find_class(module, name), self._view
        if found is not _restore:
            return found
        return lambda stype, shape, spans: _restore(stype, shape, [view(*span) for span in spans])


def _restore(stype: str | None, shape: tuple[int, ...], parts: list[np.ndarray]) -> Any:
    if stype is None:
        return parts[0].copy()
    if stype == DENSE:
        return from_numpy(parts[0], cpu())
    return Parts(*parts).array(spec_of(shape, parts[0].dtype, stype, cpu()))
