"""Whatever holds a user's rows, as text that can be read more than once."""

import glob
import gzip
import os
import shutil
import stat
import sys
import tempfile
import unicodedata
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

from mxcy.recommend._text import InputError

LONGEST_LINE = 1 << 26


class Source:
    """A text file, a pipe (`-` is standard input), a Parquet file or a DataFrame.

    All but the first are copied to a temporary file. `typed` ones become CSV, so that one reader gives them all the
    same meaning, and have their column `names` apart.
    """

    def __init__(self, origin: Any) -> None:
        self.names: list[str] | None = None
        self.typed = not isinstance(origin, str | os.PathLike)
        if self.typed:
            if not (hasattr(origin, "columns") and hasattr(origin, "shape")):
                raise TypeError(
                    f"Rows come from a path or a DataFrame, and not from {type(origin).__name__}. Click models also "
                    "take what read_clicks returns, and the others Interactions(users, items, ratings)."
                )
            self.name = "The DataFrame"
            self._export(origin)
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
            self._export(self.path)

    def place(self, line: int) -> str:
        """Return how a message names a line. Typed sources count rows instead, and their names are line 0."""
        return f"{self.name}, {'row' if self.typed else 'line'} {line}" if line else self.name

    def fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.place(line)}: {cause}.")

    def blocks(self, size: int) -> Iterator[str]:
        """Yield whole lines, about `size` letters at a time. Bytes that are not UTF-8 come as lone surrogates."""
        opener: Any = gzip.open if self.path.lower().endswith(".gz") else open
        newline = "\n" if self.typed else None
        try:
            with opener(self.path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline=newline) as file:
                while text := file.read(size):
                    if len(rest := file.readline(LONGEST_LINE)) == LONGEST_LINE:
                        raise InputError(f"{self.name}: a line is longer than {LONGEST_LINE >> 20} MiB.")
                    text += rest
                    yield unicodedata.normalize("NFC", text if text.endswith("\n") else text + "\n")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name}: the compressed data is damaged ({error}).") from None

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
                    rows = database.read_parquet(glob.escape(os.path.abspath(origin)), hive_partitioning=False)
                    self.names = rows.columns
                else:
                    rows = database.register("frame", origin).table("frame")
                    numbered = list(origin.columns) == list(range(len(origin.columns)))
                    self.names = None if numbered else [str(name) for name in origin.columns]
                rows.write_csv(self.path, header=False)
            except duckdb.Error as error:
                raise InputError(f"{self.name}: {str(error).splitlines()[0]}") from None


def _remove(folder: str, owner: int) -> None:
    # A forked child must leave the parent's files alone.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
