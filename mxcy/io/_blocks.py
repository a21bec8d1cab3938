"""Text files as blocks of whole lines."""

import contextlib
import gzip
import io
import itertools
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from mxcy.base import MXNetError
from mxcy.io._parser import SLACK

LONGEST_LINE = 1 << 28


class Span(NamedTuple):
    """The lines of a file that start in the bytes from `begin` to `end`, once decompressed. No end means all."""

    path: str
    begin: int = 0
    end: int | None = None


class Block(NamedTuple):
    """Whole lines: the first `size` bytes of `text`, from byte `offset` of a file. The next block overwrites them."""

    path: str
    offset: int
    text: bytearray
    size: int


def files_at(path: str | os.PathLike[str]) -> list[str]:
    """Return a file, or the files of a folder in the order of their names, except those starting with . or _."""
    path = os.fspath(path)
    if os.path.isdir(path):
        paths = [os.path.join(path, name) for name in sorted(os.listdir(path)) if not name.startswith((".", "_"))]
    else:
        paths = [path]
    for path in paths:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise MXNetError(f"{path} is not a regular file, and so cannot be read once for each epoch.")
    return paths


def is_compressed(path: str) -> bool:
    return path.lower().endswith(".gz")


def spans_of(paths: Iterable[str], part: int, parts: int, size: int) -> list[Span]:
    """Return one of `parts` equal shares of each file, as spans of at most `size` bytes."""
    spans = []
    for path in paths:
        length = os.path.getsize(path)
        begin, end = length * part // parts, length * (part + 1) // parts
        spans += [Span(path, at, min(end, at + size)) for at in range(begin, end, size)]
    return spans


def compressed_share(path: str, part: int, parts: int) -> Span:
    """Return one of `parts` equal shares of a file that may be compressed. Finding its length decompresses it all."""
    if parts == 1:
        return Span(path)
    with _blaming(path), _open(path) as file:
        length = file.seek(0, os.SEEK_END) if is_compressed(path) else os.path.getsize(path)
    return Span(path, length * part // parts, length * (part + 1) // parts)


def read_blocks(spans: Iterable[Span], size: int) -> Iterator[Block]:
    """Yield the lines of the spans, about `size` bytes at a time."""
    text = bytearray()
    for path, begin, end in spans:
        with _blaming(path), _open(path) as file:
            if begin:
                file.seek(begin - 1)
                _rest_of_line(file, path)
            offset = file.tell()
            while end is None or offset < end:
                wanted = size if end is None else min(size, end - offset)
                if len(text) < wanted + SLACK:
                    # The spare room is for the rest of the last line.
                    text = bytearray(wanted + wanted // 16 + SLACK)
                if not (count := file.readinto(memoryview(text)[:wanted])):
                    break
                rest = b"" if text.endswith(b"\n", 0, count) else _rest_of_line(file, path)
                text[count : count + len(rest) + SLACK] = rest + bytes(SLACK)
                yield Block(path, offset, text, count + len(rest))
                offset += count + len(rest)


@contextlib.contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MXNetError(f"{path}: the compressed data is damaged ({error}).") from None


def line_at(path: str, offset: int) -> int:
    """Return the number of the line that holds a byte. It is counted only for an error, so reading need not."""
    line = 1
    for block in itertools.takewhile(lambda block: block.offset < offset, read_blocks([Span(path)], 1 << 20)):
        before = block.text[: min(block.size, offset - block.offset)]
        line += before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")
    return line


def _rest_of_line(file: Any, path: str) -> bytes:
    rest = file.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise MXNetError(f"{path}: a line is longer than {LONGEST_LINE >> 20} MiB.")
    return rest


def _open(path: str) -> Any:
    file = _OwnPosition(path)
    return gzip.GzipFile(fileobj=file) if is_compressed(path) else io.BufferedReader(file)


class _OwnPosition(io.RawIOBase):
    """A file that keeps its position to itself. The system's position would be shared with a forked child."""

    def __init__(self, path: str) -> None:
        self._position, self._descriptor = 0, -1
        self._descriptor = os.open(path, os.O_RDONLY)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count

    def close(self) -> None:
        if not self.closed and self._descriptor >= 0:
            os.close(self._descriptor)
        super().close()
