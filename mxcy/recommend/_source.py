"""Whatever holds a user's rows, as text that can be read more than once."""

import contextlib
import glob
import gzip
import io
import os
import shutil
import stat
import sys
import tempfile
import unicodedata
import weakref
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from mxcy.recommend._team import ALONE, Team
from mxcy.recommend._text import InputError

LONGEST_LINE, BLOCK_LETTERS = 1 << 26, 1 << 20
HEAD_ROWS = 200


class Part(NamedTuple):
    """The whole lines in the bytes from `begin` to `end` of a file, after any decompression. No end means the last.

    A quote may carry a row over from the part before, as `open_row`. `line` is the number of the first row's line.
    """

    path: str
    begin: int = 0
    end: int | None = None
    line: int = 1
    open_row: bytes = b""


class Source:
    """A text file, a pipe (`-` is standard input), a Parquet file or a DataFrame.

    All but the first are copied to a temporary file. `typed` ones become CSV, so that one reader gives them all the
    same meaning, and have their column `names` apart. If a `team` divides those, each rank copies only the top, and
    its own `rows`.
    """

    def __init__(self, origin: Any, team: Team = ALONE) -> None:
        self.team = team
        self.names: list[str] | None = None
        self.typed = not isinstance(origin, str | os.PathLike)
        if self.typed:
            if not (hasattr(origin, "columns") and hasattr(origin, "shape")):
                raise TypeError(
                    f"Rows come from a path or a DataFrame, and not from {type(origin).__name__}. Click models also "
                    "take what read_clicks returns, and the others Interactions(users, items, ratings)."
                )
            self.name = "The DataFrame"
            team.together(lambda: self._export(origin))
            return
        self.name = self.path = os.fspath(origin)
        if self.name == "-":
            self.name = "Standard input"
            self._copy(sys.stdin.buffer)
        elif stat.S_ISFIFO(mode := os.stat(self.path).st_mode):
            with open(self.path, "rb") as pipe:
                self._copy(pipe)
        elif not stat.S_ISREG(mode):
            raise InputError(f"{self.name} is not a regular file or a pipe.")
        if self.name.lower().endswith((".parquet", ".pq")):
            self.typed = True
            team.together(lambda: self._export(self.path))

    @classmethod
    def of(cls, origin: Any, team: Team = ALONE) -> "Source":
        """Return a source as it is, and open anything else."""
        return origin if isinstance(origin, Source) else cls(origin, team)

    def place(self, line: int) -> str:
        """Return how a message names a line. Typed sources count rows instead, and their names are line 0."""
        return f"{self.name}, {'row' if self.typed else 'line'} {line}" if line else self.name

    def fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.place(line)}: {cause}.")

    @contextlib.contextmanager
    def opened(self, path: str) -> Iterator[Any]:
        """Give the bytes of one of its files. To seek in a compressed one decompresses all that is passed."""
        try:
            with gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb") as file:
                yield file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name}: the compressed data is damaged ({error}).") from None

    def rest_of_line(self, file: Any) -> str:
        if len(rest := file.readline(LONGEST_LINE)) == LONGEST_LINE:
            raise InputError(f"{self.name}: a line is longer than {LONGEST_LINE >> 20} MiB.")
        return rest

    def blocks(self, size: int, part: Part | None = None) -> Iterator[str]:
        """Yield whole lines, about `size` letters at a time. Bytes that are not UTF-8 come as lone surrogates."""
        path, begin, end, *_ = part or Part(self.path)
        encoding, newline = "utf-8" if begin else "utf-8-sig", "\n" if self.typed else None
        with self.opened(path) as raw:
            raw.seek(begin)
            window = raw if end is None else io.BufferedReader(_Window(raw, end - begin))
            with io.TextIOWrapper(window, encoding, "surrogateescape", newline) as file:
                while text := file.read(size):
                    text += self.rest_of_line(file)
                    yield unicodedata.normalize("NFC", text if text.endswith("\n") else text + "\n")

    def encoded(self, text: str, line: int) -> bytes:
        """Return a block that starts on `line` as UTF-8."""
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise self.fault(line, "this is not UTF-8 text. Save the file as CSV in UTF-8") from None

    def lines(self) -> Iterator[str]:
        """Yield the lines one by one, which suits only the top of a file and the search for a fault."""
        for text in self.blocks(1 << 16):
            yield from text[:-1].split("\n")

    def _temporary(self) -> str:
        folder = tempfile.mkdtemp(prefix="mxcy-")
        weakref.finalize(self, _remove, folder, os.getpid())
        return os.path.join(folder, "rows.gz" if self.name.lower().endswith(".gz") else "rows")

    def _copy(self, stream: Any) -> None:
        self.path = self._temporary()
        with open(self.path, "wb") as file:
            shutil.copyfileobj(stream, file)

    def _export(self, origin: Any) -> None:
        import duckdb

        self.path = self._temporary()
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with duckdb.connect(config={**config, "temp_directory": os.path.dirname(self.path)}) as database:
            try:
                if isinstance(origin, str):
                    rows = _parquet(database, origin)
                    self.names = rows.columns
                else:
                    rows = database.register("frame", origin).table("frame")
                    numbered = list(origin.columns) == list(range(len(origin.columns)))
                    self.names = None if numbered else [str(name) for name in origin.columns]
                (rows if self.team.size == 1 else rows.limit(HEAD_ROWS)).write_csv(self.path, header=False)
                self.rows, self.row_count = Part(self.path), 0
                if self.team.size > 1:
                    self._export_share(database, rows, origin)
            except duckdb.Error as error:
                raise InputError(f"{self.name}: {str(error).splitlines()[0]}") from None

    def _export_share(self, database: Any, rows: Any, origin: Any) -> None:
        ((self.row_count,),) = rows.count("*").fetchall()
        first, end = self.team.share(self.row_count)
        if isinstance(origin, str) and "file_row_number" not in map(str.lower, rows.columns):
            # This filter keeps DuckDB from reading the row groups of other ranks.
            rows = _parquet(database, origin, file_row_number=True)
            rows = rows.filter(f"file_row_number >= {first} AND file_row_number < {end}")
            rows = rows.project("* EXCLUDE (file_row_number)")
        else:
            rows = rows.limit(end - first, first)
        self.rows = Part(self._temporary(), line=first + 1)
        rows.write_csv(self.rows.path, header=False)


class _Window(io.RawIOBase):
    """The next `size` bytes of a file."""

    def __init__(self, file: Any, size: int) -> None:
        self._file, self._left = file, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count


def _parquet(database: Any, path: str, **options: Any) -> Any:
    return database.read_parquet(glob.escape(os.path.abspath(path)), hive_partitioning=False, **options)


def _remove(folder: str, owner: int) -> None:
    # A forked child must leave the parent's files alone.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
