"""Files that can be read more than once, and their text as blocks of whole lines in UTF-8."""

import bz2
import codecs
import contextlib
import gzip
import itertools
import lzma
import os
import re
import stat
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple, cast

from mxcy.recommend.data.spool import keep_open, scratch_file
from mxcy.recommend.messages import InputError, shown
from mxcy.recommend.readers._split import count_lines

LONGEST_LINE, BLOCK_BYTES, TOP_BYTES = 1 << 26, 1 << 20, 1 << 16
# The format and the separator are found from this many lines, in this many bytes.
SAMPLED_LINES, SAMPLED_BYTES = 200, 1 << 19
DECOMPRESSORS: dict[str, Callable[[IO[bytes]], object]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# How zip and xlsx, xls, gzip and Zstandard begin.
_PACKED = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_NAME_THE_ENCODING = "Name the file's encoding, as in encoding='cp1252' or --encoding utf-16"


class Part(NamedTuple):
    """The whole lines in the bytes from `begin` to `end` of a file, after any decompression. No end means the last.

    A quote may carry a row over from the part before, as `open_row`. `line` is the number of the first row's line.
    """

    begin: int = 0
    end: int | None = None
    line: int = 1
    open_row: bytes = b""


WHOLE = Part()


class File:
    """A file, a pipe or an open stream, where `-` is standard input. `name` is for messages, and `path` has the bytes.

    Only a regular file that is plain or gzipped, and needs no other `encoding`, is read in place. Others are first
    copied to a temporary file that has no name.
    """

    def __init__(self, path: str | IO, encoding: str | None = None) -> None:
        if encoding is not None and _checked(encoding).startswith("utf-8"):
            encoding = None
        if path == "-" or not isinstance(path, str):
            self.name, self.suffix = "Standard input" if path == "-" else "The stream", ""
            self._copy(sys.stdin.buffer if isinstance(path, str) else path, encoding)
            return
        self.name = self.path = path
        self.suffix, self._compression = suffix_of(path), os.path.splitext(path)[1].lower()
        if not (stat.S_ISFIFO(mode := os.stat(path).st_mode) or stat.S_ISREG(mode)):
            raise InputError(f"{self.name} is not a regular file or a pipe.")
        if stat.S_ISFIFO(mode) or encoding or self._compression in (".bz2", ".xz"):
            with self.opened() as file:
                self._copy(file, encoding)

    @property
    def is_compressed(self) -> bool:
        return self._compression in DECOMPRESSORS

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.place(line)}: {cause}.")

    @contextlib.contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """Give the bytes. To seek in a compressed file decompresses all that is passed."""
        with open(self.path, "rb") as file:
            try:
                yield cast(IO[bytes], DECOMPRESSORS[self._compression](file)) if self.is_compressed else file
            except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
                if getattr(error, "errno", None) is not None:
                    raise
                raise InputError(f"{self.name}: the compressed data is damaged ({error}).") from None

    def blocks(self, part: Part = WHOLE, size: int | None = None) -> Iterator[tuple[int, bytes]]:
        """Yield whole lines in Unicode's composed form, each ending in a line feed, with the number of the first."""
        line = part.line + part.open_row.count(b"\n")
        for lines in self.raw_blocks(part, size):
            if line == 1 and lines.startswith(_PACKED):
                raise InputError(f"{self.name} is a workbook or is packed. Save it as CSV, or unpack it.")
            if line == 1 and lines.count(0, 0, 256) > min(len(lines), 256) // 4:
                raise self.fault(line, f"this is not UTF-8 text. {_NAME_THE_ENCODING}")
            if not lines.isascii():
                try:
                    lines = unicodedata.normalize("NFC", lines.decode("utf-8-sig")).encode()
                except UnicodeDecodeError as error:
                    line += error.object.count(b"\n", 0, error.start)
                    raise self.fault(line, f"this is not UTF-8 text. {_NAME_THE_ENCODING}") from None
            yield line, lines
            line += count_lines(lines)

    def raw_blocks(self, part: Part = WHOLE, size: int | None = None) -> Iterator[bytes]:
        """Like `blocks`, for bytes that may not be UTF-8."""
        left, waiting, length = sys.maxsize if part.end is None else part.end - part.begin, list[memoryview](), 0
        with self.opened() as file:
            file.seek(part.begin)
            while read := file.read(min(size or BLOCK_BYTES, left)):
                left -= len(read)
                # A carriage return at the very end may be followed by a line feed.
                cut = read.rfind(b"\n") + 1 or read.rfind(b"\r", 0, -1) + 1
                if (
                    length + len(read) > LONGEST_LINE
                    and length + len(re.split(rb"[\r\n]", read, maxsplit=1)[0]) > LONGEST_LINE
                ):
                    raise InputError(f"{self.name}: a line is longer than {LONGEST_LINE >> 20} MiB.")
                if cut:
                    yield _with_line_feeds(b"".join([*waiting, memoryview(read)[:cut]]))
                    waiting, length = [], 0
                waiting.append(memoryview(read)[cut:])
                length += len(read) - cut
        if length:
            yield _with_line_feeds(b"".join([*waiting, b"\n"]))

    def lines(self) -> Iterator[str]:
        """Yield the lines one by one, which suits only the search for a fault."""
        for _, lines in self.blocks(size=TOP_BYTES):
            yield from lines[:-1].decode().split("\n")

    def top(self) -> list[str]:
        """Return the first lines that are not blank. A long one is cut short, and faults are left to `blocks`."""
        with self.opened() as file:
            top = file.read(SAMPLED_BYTES)
        lines = _with_line_feeds(top).decode("utf-8-sig", "replace").split("\n")
        whole = lines[: max(len(lines) - (len(top) == SAMPLED_BYTES), 1)]
        return list(itertools.islice((line[:TOP_BYTES] for line in whole if line.strip()), SAMPLED_LINES))

    def _copy(self, file: IO, encoding: str | None) -> None:
        parts = itertools.takewhile(len, map(file.read, itertools.repeat(BLOCK_BYTES)))
        with scratch_file() as copy:
            try:
                for part in (
                    parts if encoding is None or isinstance(file.read(0), str) else codecs.iterdecode(parts, encoding)
                ):
                    copy.write(part.encode() if isinstance(part, str) else part)
            except UnicodeError as error:
                raise InputError(f"{self.name} is not text in the encoding {encoding or 'UTF-8'} ({error}).") from None
            copy.flush()
            self.path, self._compression = f"/dev/fd/{keep_open(copy, self)}", ""


def suffix_of(path: str) -> str:
    """Return the end of a file's name, before that of any compression."""
    stem, suffix = os.path.splitext(path.lower())
    return os.path.splitext(stem)[1] if suffix in DECOMPRESSORS else suffix


def _with_line_feeds(lines: bytes) -> bytes:
    return lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in lines else lines


def _checked(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {shown(encoding)}.") from None
    return codecs.lookup(encoding).name
