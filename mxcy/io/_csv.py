"""Batches that stream from CSV files of numbers."""

import codecs
import csv
import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from mxcy._files import StrPath
from mxcy.base import MXNetError, as_dtype
from mxcy.io._batch import DataDesc
from mxcy.io._blocks import Span, files_at, read_blocks
from mxcy.io._stream import Chunk, ChunkIter, regrouped, row_shape

BLOCK_BYTES = 1 << 20


class CSVIter(ChunkIter):
    """Dense batches from lines of numbers, in bounded memory.

    `data_csv` is a file, which may end in `.gz`, or a folder of files. A line holds the values of one row of
    `data_shape`. `label_csv` has a line for each of them, and without it the labels are 0. The first `skip_rows` lines
    of each file are left out, as are empty rows.

    The last batch is filled up with the epoch's first rows, or without `round_batch` with zeros, and its `pad` counts
    them. Without a `dtype` values are float32, and an integer that this would change is an error. `prefetch_buffer`
    and `ctx` are MXNet's hints, which change no result.
    """

    def __init__(
        self,
        data_csv: StrPath,
        data_shape: int | Sequence[int],
        label_csv: StrPath | None = None,
        label_shape: int | Sequence[int] = (1,),
        *,
        batch_size: int,
        round_batch: bool = True,
        dtype: DTypeLike | None = None,
        delimiter: str = ",",
        skip_rows: int = 0,
        data_name: str = "data",
        label_name: str = "softmax_label",
        prefetch_buffer: int | None = None,
        ctx: str | None = None,
    ) -> None:
        super().__init__(batch_size, round_batch)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise ValueError(f"delimiter is one character, such as ';', and not {delimiter!r}.")
        shape, self._label_shape = row_shape("data_shape", data_shape), row_shape("label_shape", label_shape)
        if self._label_shape == (1,):
            self._label_shape = ()
        table = functools.partial(_Table, dtype=dtype, delimiter=delimiter, skip_rows=skip_rows)
        self._data = table(data_csv, shape)
        self._labels = None if label_csv in (None, "NULL") else table(label_csv, self._label_shape)
        self.provide_data = [DataDesc(data_name, (self.batch_size, *shape), as_dtype(dtype).type)]
        self.provide_label = [DataDesc(label_name, (self.batch_size, *self._label_shape), as_dtype(dtype).type)]

    def _chunks(self) -> Iterator[Chunk]:
        return _labelled(self._data, self._labels, self._label_shape, self.batch_size)


def _labelled(data: "_Table", labels: "_Table | None", label_shape: tuple[int, ...], size: int) -> Iterator[Chunk]:
    tables = [data, labels] if labels else [data]
    done = 0
    no_rows: Chunk = (np.empty(0),)
    for chunks in itertools.zip_longest(*(regrouped(table.chunks(), size) for table in tables), fillvalue=no_rows):
        counts = [len(rows) for (rows,) in chunks]
        if counts[0] != counts[-1]:
            more, fewer = tables if counts[0] > counts[1] else tables[::-1]
            raise MXNetError(f"{more.path} has more rows than the {done + min(counts)} of {fewer.path}.")
        label = chunks[1][0] if labels else np.zeros((counts[0], *label_shape), data.dtype)
        yield chunks[0][0], label, np.arange(done, done + counts[0], dtype=np.uint64)
        done += counts[0]
    if not done:
        raise MXNetError(f"{data.path} has no rows.")


class _Table:
    """The rows of some files. NumPy parses whole blocks, and only a block that it refuses is read line by line."""

    def __init__(
        self, path: StrPath, shape: tuple[int, ...], dtype: DTypeLike | None, delimiter: str, skip_rows: int
    ) -> None:
        self.path, self.dtype = path, as_dtype(dtype)
        self._files, self._shape, self._exact = files_at(path), shape, dtype is None
        self._delimiter, self._skip_rows = delimiter, skip_rows

    def chunks(self) -> Iterator[Chunk]:
        for path in self._files:
            before = 0
            for block in read_blocks([Span(path)], BLOCK_BYTES):
                text = bytes(block.text[: block.size]).removeprefix(codecs.BOM_UTF8)
                padding = f"{self._delimiter} \t\xa0"
                lines = [line.decode(errors="replace").rstrip(padding) for line in text.splitlines()]
                skipped = min(len(lines), max(0, self._skip_rows - before))
                lines[:skipped] = [""] * skipped
                if any(lines):
                    yield (self._rows(lines, path, before).reshape(-1, *self._shape),)
                before += len(lines)

    def _rows(self, lines: list[str], path: str, before: int) -> np.ndarray:
        try:
            return self._parse([line for line in lines if line])
        except ValueError:
            rows = []
            for number, line in enumerate(lines, before + 1):
                try:
                    rows += [self._parse([line])] if line else []
                except ValueError as error:
                    raise MXNetError(f"{path}, line {number}: {self._fault(line) or error}.") from None
            return np.concatenate(rows)

    def _load(self, lines: list[str], dtype: DTypeLike) -> np.ndarray:
        return np.loadtxt(lines, dtype, comments=None, delimiter=self._delimiter, quotechar='"', ndmin=2)

    def _parse(self, lines: list[str]) -> np.ndarray:
        values = self._load(lines, np.float64)
        if values.shape != (len(lines), width := math.prod(self._shape)):
            raise ValueError(f"there are {values.shape[1]} values, and a row has {width}")
        if self.dtype == np.int64 and abs(values).max() >= 2**53:
            return self._load(lines, np.int64)
        with np.errstate(all="ignore"):
            rows = values.astype(self.dtype)
        lost = rows != values if self.dtype.kind != "f" else np.isinf(rows) & np.isfinite(values)
        if self._exact and (rounded := (abs(values) > 2**24) & (rows != values)).any():
            lost |= rounded & np.strings.isdigit(np.strings.strip(self._load(lines, str), " \t+-"))
        if lost.any():
            raise ValueError(f"{self.dtype} cannot hold {values[lost][0]:.17g}. Pass another dtype")
        return rows

    def _fault(self, line: str) -> str | None:
        for field in next(csv.reader([line[:100_000].replace("\0", "\ufffd")], delimiter=self._delimiter)):
            try:
                float(field)
            except ValueError:
                advice = "Pass skip_rows for a header, or delimiter for another separator; text must be UTF-8"
                return f"{field[:40]!r} is not a number. {advice}" if field.strip() else "a value is missing"
        return None
