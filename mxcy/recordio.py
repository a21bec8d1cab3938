"""MXNet's RecordIO files: series of byte strings, which may hold labelled images."""

import io
import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from mxcy import _codecs
from mxcy._files import StrPath
from mxcy.base import MXNetError, changed_by_cast

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "pack_img", "unpack", "unpack_img"]

# A record is cut into parts wherever it holds the magic number at a multiple of 4. Each part starts with the magic
# number and a word of its kind and length, and is padded to a multiple of 4.
_MAGIC = struct.pack("<I", 0xCED7230A)
_PART = struct.Struct("<4sI")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_HEADER = struct.Struct("<IfQQ")


class MXRecordIO:
    """Reads (`flag` "r") or writes ("w") the records of the file `uri` in order. A record is below 512 MiB.

    A reader goes on working after `fork` and pickling.
    """

    _file: io.FileIO
    is_open = False

    def __init__(self, uri: StrPath, flag: str) -> None:
        if flag not in ("r", "w"):
            raise ValueError(f"flag is 'r' or 'w', not {flag!r}.")
        self.uri, self.flag, self.writable = os.fspath(uri), flag, flag == "w"
        self.open()

    def open(self) -> None:
        """Open the file at its start. A writer empties it."""
        self.close()
        # There is no buffer for a forked child to write again, and no position in the system for it to move.
        self._file = io.FileIO(self.uri, self.flag)
        self._position, self._size, self.pid, self.is_open = 0, 0, os.getpid(), True

    def close(self) -> None:
        """Close the file. Doing it again does nothing."""
        if self.is_open:
            self.is_open = False
            self._file.close()

    def reset(self) -> None:
        """Go back to the first record. A writer empties its file."""
        self.open()

    def write(self, buf: Any) -> None:
        """Append a record of bytes."""
        self._require("w")
        record = bytes(memoryview(buf))
        if len(record) >> _LENGTH_BITS:
            raise MXNetError(f"{self.uri}: a record must be below 512 MiB, and this one has {len(record)} bytes.")
        words = np.frombuffer(record, "S4", len(record) // 4)
        cuts: list[int] = (4 * np.flatnonzero(words == _MAGIC)).tolist() if _MAGIC in record else []
        kinds = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if len(cuts) else [_WHOLE]
        pieces = []
        for kind, begin, end in zip(kinds, [0, *(cut + 4 for cut in cuts)], [*cuts, len(record)]):
            pieces += [_PART.pack(_MAGIC, kind << _LENGTH_BITS | end - begin), record[begin:end]]
        self._position += _append(self._file, b"".join([*pieces, bytes(-len(record) % 4)]))

    def read(self) -> bytes | None:
        """Return the next record, or None at the end of the file."""
        record, self._position = self._record_at(self._position)
        return record

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable:
            raise TypeError(f"The writer of {self.uri} cannot be copied: opening it again would empty the file.")
        return {name: value for name, value in vars(self).items() if name != "_file"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["is_open"]:
            self._file = io.FileIO(state["uri"])
        vars(self).update(state)

    def _require(self, flag: str) -> None:
        if not self.is_open or flag != self.flag:
            raise MXNetError(f"{self.uri} is not open for {'writing' if flag == 'w' else 'reading'}.")
        if self.writable and self.pid != os.getpid():
            raise MXNetError(f"{self.uri} can only be written by the process that opened it.")

    def _parts_at(self, offset: int) -> tuple[list[tuple[int, int]], int]:
        """Return the start and length of each part of a record, and where the next one starts. The end has none."""
        self._require("r")
        parts: list[tuple[int, int]] = []
        while (head := os.pread(self._file.fileno(), _PART.size, offset)) or parts:
            magic, word = _PART.unpack(head) if len(head) == _PART.size else (_MAGIC, _LAST << _LENGTH_BITS)
            kind, length = divmod(word, 1 << _LENGTH_BITS)
            start = offset + _PART.size
            if start + length > self._size:
                self._size = os.fstat(self._file.fileno()).st_size
            if magic == _MAGIC and start + length > self._size:
                raise MXNetError(f"{self.uri} is cut off: the record at byte {offset} ends beyond it.")
            if magic != _MAGIC or kind not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
                raise MXNetError(f"{self.uri} is damaged or is not RecordIO: no record starts at byte {offset}.")
            parts.append((start, length))
            offset = start + length + -length % 4
            if kind in (_WHOLE, _LAST):
                break
        return parts, offset

    def _record_at(self, offset: int) -> tuple[bytes | None, int]:
        parts, end = self._parts_at(offset)
        pieces = [os.pread(self._file.fileno(), length, start) for start, length in parts]
        return (_MAGIC.join(pieces) if parts else None), end

    def _existing_record(self, offset: int) -> bytes:
        """Return a record that an index names. Any number of threads may do so at once."""
        if (record := self._record_at(offset)[0]) is None:
            raise MXNetError(f"{self.uri} ends before byte {offset}, where its index has a record.")
        return record

    def _offsets(self) -> Iterator[int]:
        """Yield where each record starts, without reading its contents."""
        offset = 0
        while (found := self._parts_at(offset))[0]:
            yield offset
            offset = found[1]


class MXIndexedRecordIO(MXRecordIO):
    """RecordIO with access by key. The text file `idx_path` has a line for each record: key, tab and offset.

    `keys` lists the keys in order, and `idx` maps them to offsets.
    """

    def __init__(self, idx_path: StrPath, uri: StrPath, flag: str, key_type: Callable[[Any], Any] = int) -> None:
        self.idx_path, self.key_type = os.fspath(idx_path), key_type
        self._index_file: io.FileIO | None = None
        super().__init__(uri, flag)

    def open(self) -> None:
        """Open both files at their starts."""
        super().open()
        self.idx: dict[Any, int] = {}
        self.keys: list[Any] = []
        if self.writable:
            self._index_file = io.FileIO(self.idx_path, "w")
            return
        with open(self.idx_path, encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        key, offset = line.strip("\n").rstrip().rsplit("\t", 1)
                        self._add(self._new_key(key), range(1 << 63).index(int(offset)))
                except ValueError:
                    message = f"{line.strip()[:60]!r} is not a new key, a tab and an offset"
                    raise MXNetError(f"{self.idx_path}, line {number}: {message}.") from None
        if not self.keys and os.path.getsize(self.uri):
            raise MXNetError(f"{self.idx_path} is empty, and {self.uri} has records.")

    def close(self) -> None:
        """Close both files."""
        super().close()
        if self._index_file:
            self._index_file.close()

    def seek(self, idx: Any) -> None:
        """Make the record with the key `idx` the next one that `read` returns."""
        self._require("r")
        self._position = self.idx[idx]

    def tell(self) -> int:
        """Return the offset of the next record."""
        return self._position

    def read_idx(self, idx: Any) -> bytes:
        """Return the record with the key `idx`."""
        record, self._position = self._record_at(self.idx[idx])
        return self._existing_record(self.idx[idx]) if record is None else record

    def write_idx(self, idx: Any, buf: Any) -> None:
        """Append a record under a new key."""
        key, offset = self._new_key(idx), self._position
        self.write(buf)
        _append(self._index_file, f"{key}\t{offset}\n".encode())
        self._add(key, offset)

    def _new_key(self, given: Any) -> Any:
        key = self.key_type(given)
        if key in self.idx or not set(str(key)).isdisjoint("\t\r\n"):
            raise ValueError(f"The key {key!r} is taken, or holds a tab or a line break.")
        return key

    def _add(self, key: Any, offset: int) -> None:
        self.idx[key] = offset
        self.keys.append(key)


def _append(file: Any, data: bytes) -> int:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    return len(data)


class IRHeader(NamedTuple):
    """What comes before an image: a `label`, which is a number or `flag` of them, and two whole numbers."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: Any, s: bytes) -> bytes:
    """Return a record of an `IRHeader` and bytes. Labels are float32, and a whole number that it changes is refused."""
    header = IRHeader(*header)
    given = np.asarray(header.label)
    with np.errstate(all="ignore"):
        labels = given.astype("<f4")
        whole = (given % 1 == 0) & (given.dtype.kind != "f" or abs(given) < np.float64(2**53))
        lost = (whole & changed_by_cast(given, np.float32)) | (np.isinf(labels) & (labels != given))
    if lost.any():
        raise ValueError(f"RecordIO's labels are float32, which cannot hold {given[lost][0]}. Put it into id or id2.")
    try:
        if not labels.ndim:
            return _HEADER.pack(0, labels, header.id, header.id2) + s
        return _HEADER.pack(labels.size, 0, header.id, header.id2) + labels.tobytes() + s
    except struct.error:
        raise ValueError(f"id and id2 are whole numbers in [0, 2**64), not {header.id} and {header.id2}.") from None


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """Undo `pack`."""
    end = _HEADER.size + 4 * int.from_bytes(s[:4], "little")
    if len(s) < end:
        raise MXNetError(f"A record of {len(s)} bytes cannot hold its header and labels, which take {end}.")
    header = IRHeader(*_HEADER.unpack_from(s))
    if header.flag:
        header = header._replace(label=np.frombuffer(s, "<f4", header.flag, _HEADER.size).copy())
    return header, s[end:]


def pack_img(header: Any, img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """Return a record of an image, which is grey or in OpenCV's order, BGR. For PNG, `quality` is the compression."""
    return pack(header, _codecs.encode(_codecs.swap_red_and_blue(np.atleast_3d(img)), img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, np.ndarray]:
    """Undo `pack_img`. `iscolor` is 1 for BGR, 0 for a grey matrix, and -1 for the channels that were stored."""
    header, encoded = unpack(s)
    pixels = _codecs.swap_red_and_blue(_codecs.decode(encoded, iscolor))
    return header, (pixels[..., 0] if pixels.shape[2] == 1 else pixels).copy()
