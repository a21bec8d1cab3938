"""Batches that stream from LibSVM and libffm files."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import from_numpy, spec_of
from mxcy._core.dispatch import draw_seed
from mxcy.base import CSR, MXNetError, as_dtype
from mxcy.context import current_context
from mxcy.io._batch import DataBatch, DataDesc, positive
from mxcy.io._blocks import Block, Span, compressed_share, files_at, is_compressed, line_at, read_blocks, spans_of
from mxcy.io._parser import parse_libsvm
from mxcy.io._rows import Rows
from mxcy.io._stream import FileIter, check_part
from mxcy.ndarray import NDArray

BLOCK_BYTES = 1 << 22
# Blocks are shuffled too, and small ones bring more places of a file into the buffer at once.
SHUFFLED_BLOCK_BYTES = 1 << 18


class LibSVMIter(FileIter):
    """CSR batches from lines of the form `label index:value ...`, parsed on all threads, in bounded memory.

    `data_libsvm` is a file, which may end in `.gz`, or a folder of files. Indices count from 0 and stay below
    `data_shape`. With `label_libsvm`, labels come from that file instead: its entries as a CSR array of
    `label_shape`, or for the shape (1,) its one number a line. With `label_name=None`, lines need no label.

    The last batch is filled up with the epoch's first rows, or without `round_batch` with empty rows, and its `pad`
    counts them. `num_parts` readers, each with its own `part_index`, together see every row once.

    `shuffle` mixes the rows of each epoch anew, through a buffer of `shuffle_buffer` rows. The order follows `seed`,
    or else `mx.random.seed`. `dtype` is float32 or float64. `prefetch_buffer` and `ctx` are MXNet's hints on reading
    ahead and on pinned memory, which change no result and are not needed here.
    """

    _fields = 0

    def __init__(
        self,
        data_libsvm: str | os.PathLike[str],
        data_shape: int | Sequence[int],
        label_libsvm: str | os.PathLike[str] | None = None,
        label_shape: int | Sequence[int] = (1,),
        num_parts: int = 1,
        part_index: int = 0,
        *,
        batch_size: int,
        round_batch: bool = True,
        shuffle: bool = False,
        shuffle_buffer: int = 65536,
        seed: int | None = None,
        dtype: DTypeLike | None = None,
        data_name: str = "data",
        label_name: str | None = "softmax_label",
        prefetch_buffer: int | None = None,
        ctx: str | None = None,
    ) -> None:
        super().__init__(positive("batch_size", batch_size))
        check_part(part_index, num_parts)
        self._part, self._parts, self._round_batch = part_index, num_parts, round_batch
        self._dtype, self._exact_labels = Rows(as_dtype(dtype)).dtype, dtype is None
        self._files, self._shares = [files_at(data_libsvm)], list[Span]()
        if label_libsvm not in (None, "NULL"):
            self._files.append(files_at(label_libsvm))
        data_width, label_width = _width("data_shape", data_shape), _width("label_shape", label_shape)
        if label_width > 1 and len(self._files) == 1:
            raise ValueError(f"A line has one label. For the label_shape {label_shape}, pass label_libsvm.")

        self._context = current_context()
        self._data_spec, self._label_spec = (
            spec_of((batch_size, width), self._dtype, CSR, self._context) for width in (data_width, label_width)
        )
        batch_label_shape = (self.batch_size,) if label_width == 1 else self._label_spec.shape
        self.provide_data = [DataDesc(data_name, self._data_spec.shape, self._dtype.type)]
        self.provide_label = [] if label_name is None else [DataDesc(label_name, batch_label_shape, self._dtype.type)]

        self._mixed_rows = positive("shuffle_buffer", shuffle_buffer) if shuffle else 0
        self._seeds = np.random.SeedSequence(draw_seed(self._context) if shuffle and seed is None else seed or 0)
        self.reset()

    def reset(self) -> None:
        """Start the next epoch."""
        super().reset()
        self._epoch: _Epoch | None = None

    def _read(self) -> DataBatch | None:
        epoch = self._epoch = self._epoch or self._new_epoch()
        order, numbers, pad = epoch.next_rows()
        if not len(order):
            return None
        data, labels = epoch.sources[0].rows, epoch.sources[-1].rows
        label = [self._label(labels, order)] if self.provide_label else []
        return DataBatch([data.matrix(order, self._data_spec)], label, pad, numbers)

    def _label(self, rows: Rows, order: np.ndarray) -> NDArray:
        if self._label_spec.shape[1] > 1:
            return rows.matrix(order, self._label_spec)
        return from_numpy(rows.labels(order, self.batch_size), self._context)

    def _new_epoch(self) -> "_Epoch":
        rng = np.random.default_rng(self._seeds.spawn(1)[0]) if self._mixed_rows else None
        size = SHUFFLED_BLOCK_BYTES if rng else BLOCK_BYTES
        # A row's label in another file is only found by parsing from the start.
        if len(self._files) > 1:
            spans, share = [[Span(path) for path in paths] for paths in self._files], (self._part, self._parts)
        elif any(map(is_compressed, self._files[0])):
            self._shares = self._shares or [compressed_share(path, self._part, self._parts) for path in self._files[0]]
            spans, share = [self._shares], (0, 1)
        else:
            spans, share = [spans_of(self._files[0], self._part, self._parts, size)], (0, 1)
            if rng:
                rng.shuffle(spans[0])
        label_width = self._label_spec.shape[1]
        widths = self._data_spec.shape[1], label_width if label_width > 1 else 0
        fields = self._fields, 0
        labelled = len(spans) - 1 if self.provide_label and label_width == 1 else None
        sources = [
            _Source(
                read_blocks(spans[at], size), self._dtype, widths[at], at == labelled, self._exact_labels, fields[at]
            )
            for at in range(len(spans))
        ]
        return _Epoch(sources, share, self.batch_size, self._round_batch, self._mixed_rows, rng)


class LibFFMIter(LibSVMIter):
    """CSR batches from lines of the form `label field:index:value ...`. Its other arguments are LibSVMIter's.

    `data_shape` is the number of fields and the number of indices. An entry's column is `field * indices + index`.
    """

    def __init__(self, data_libffm: str | os.PathLike[str], data_shape: Sequence[int], **options: Any) -> None:
        if np.shape(data_shape) != (2,):
            raise ValueError(f"data_shape is the number of fields and of indices, such as (8, 100), not {data_shape}.")
        self._fields, indices = (positive("data_shape", length) for length in data_shape)
        super().__init__(data_libffm, self._fields * indices, **options)


class _Source:
    """The rows that were parsed from a series of blocks, and are still needed."""

    def __init__(
        self, blocks: Iterator[Block], dtype: np.dtype, width: int, labelled: bool, exact: bool, fields: int
    ) -> None:
        self.rows = Rows(dtype)
        self.path = ""
        self._blocks, self._rules = blocks, (width // max(fields, 1), labelled, labelled and exact, fields)

    def fill(self, count: int) -> None:
        """Parse until there are `count` rows, or no more text."""
        while len(self.rows) < count and (block := next(self._blocks, None)):
            self.path = block.path
            if fault := parse_libsvm(self.rows, block.text, block.size, *self._rules):
                raise MXNetError(f"{block.path}, line {line_at(block.path, block.offset + fault[0])}: {fault[1]}.")

    def select(self, order: np.ndarray) -> Rows:
        selected = Rows(self.rows.dtype)
        selected.extend(self.rows, order)
        return selected


class _Epoch:
    """Decides which rows make each batch. Row i of one source belongs to row i of the other."""

    def __init__(
        self,
        sources: list[_Source],
        share: tuple[int, int],
        batch_size: int,
        round_batch: bool,
        mixed_rows: int,
        rng: np.random.Generator | None,
    ) -> None:
        self.sources, self._share, self._rng = sources, share, rng
        self._batch_size, self._round_batch = batch_size, round_batch
        # Half of the buffer stays behind at each refill, to mix with the rows that come later.
        self._low, self._high = batch_size + mixed_rows // 2, batch_size + mixed_rows
        self._waiting = np.empty(0, np.int64)  # Places in the sources, in the order in which they are handed out.
        self._numbers = np.empty(0, np.uint64)  # For each place that has been dealt, its row's number in the epoch.
        self._read, self._ended = 0, False
        self._opening: tuple[list[Rows], np.ndarray] | None = None

    def next_rows(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the next batch's places in the sources, its rows' numbers, and its padding."""
        if len(self._waiting) < self._low and not self._ended:
            while len(self._waiting) < self._high and not self._ended:
                self._refill()
            if self._rng:
                self._rng.shuffle(self._waiting)
        order, self._waiting = self._waiting[: self._batch_size], self._waiting[self._batch_size :]
        numbers, pad = self._numbers[order], self._batch_size - len(order)
        if self._round_batch and len(order):
            self._opening = self._opening or ([source.select(order) for source in self.sources], numbers.copy())
            if pad:
                opening_rows, opening_numbers = self._opening
                filler = np.arange(pad) % len(opening_numbers)
                order = np.concatenate([order, len(self._numbers) + np.arange(pad)])
                numbers = np.concatenate([numbers, opening_numbers[filler]])
                for source, rows in zip(self.sources, opening_rows):
                    source.rows.extend(rows, filler)
        return order, numbers, pad

    def _refill(self) -> None:
        """Drop the rows that were handed out, and parse more."""
        kept = len(self._waiting)
        for source in self.sources:
            undealt = np.arange(len(self._numbers), len(source.rows))
            source.rows = source.select(np.concatenate([self._waiting, undealt]))
            source.fill(self._high)
        counts = [len(source.rows) for source in self.sources]
        self._ended = min(counts) < self._high
        if self._ended and min(counts) != max(counts):
            fewer, more = sorted(self.sources, key=lambda source: len(source.rows))
            total = self._read + min(counts) - kept
            raise MXNetError(f"{more.path} has more rows than the {total} of {fewer.path or 'the other file'}.")
        part, parts = self._share
        fresh = np.arange(kept, min(counts))
        numbers = np.arange(self._read, self._read + len(fresh), dtype=np.uint64)
        self._numbers = np.concatenate([self._numbers[self._waiting], numbers])
        self._waiting = np.concatenate([np.arange(kept), fresh[(part - self._read) % parts :: parts]])
        self._read += len(fresh)


def _width(name: str, shape: Any) -> int:
    lengths = np.ravel(shape).tolist()
    if len(lengths) != 1:
        raise ValueError(f"{name} is the length of one row, such as (100,), and not {shape}.")
    return positive(name, lengths[0])
