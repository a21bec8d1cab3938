"""Click logs whose rows are lists of features: LibSVM, libffm, Vowpal Wabbit, and SciPy's matrices."""

import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray

import mxcy as mx
from mxcy.recommend.data._keys import KeyTable, mixed
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.layout import INDEX_BITS, LIBFFM, LIBSVM, MOST_FIELDS, VOWPAL, Layout
from mxcy.recommend.data.matrices import row_numbers
from mxcy.recommend.data.rows import Entries, Rows
from mxcy.recommend.data.spool import Spool
from mxcy.recommend.messages import InputError, counted, shown
from mxcy.recommend.readers import _cells
from mxcy.recommend.readers.cells import TextCells, numbers_of
from mxcy.recommend.readers.division import own_parts, require_same
from mxcy.recommend.readers.files import File
from mxcy.recommend.readers.labels import Labels
from mxcy.recommend.readers.sources import Source
from mxcy.recommend.readers.tables import Block
from mxcy.recommend.readers.words import word_blocks

BLOCK_ROWS = 4096
LIBSVM_WIDTH = 2**44
LAYOUTS = {"libsvm": LIBSVM, "libffm": LIBFFM, "vw": VOWPAL}


def read_entries(source: Source, layout: Layout | None, labelled: bool, part: tuple[int, int] = (0, 1)) -> ClickLog:
    """Read files in the `layout` of a model's training rows, or else in their own."""
    layout, labels = layout or Layout(LAYOUTS[str(source.format)]), Labels()
    blocks: Iterator[Rows]
    if layout.format == VOWPAL:
        parts = own_parts(source)
        layout = layout if layout.namespaces else Layout(VOWPAL, namespaces=_namespaces(source))
        blocks = (_vowpal_rows(*each, layout, labels if labelled else None) for each in word_blocks(parts, b"|"))
    else:
        require_same(source)
        blocks = _libsvm_blocks(source, layout, labels, labelled)
    spool = labels.reading(source.team, lambda: Spool(blocks, part))
    if not any(source.team.gather(len(spool.sizes))):
        raise InputError(f"{source.name} is empty.")
    return ClickLog(spool, layout, source.name, labelled, source.team)


def read_matrix(matrix: sparray, labels: ArrayLike | None, part: tuple[int, int] = (0, 1)) -> ClickLog:
    def fault(row: int, cause: str) -> InputError:
        return InputError(f"The matrix, row {row + 1}: {cause}.")

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not (matrix.shape[0] or labels is None):
        raise InputError(f"The matrix needs rows of real numbers, and is {matrix.dtype} of the shape {matrix.shape}.")
    count, matrix = matrix.shape[0], matrix.tocsr()
    matrix.check_format()
    truth = np.zeros(count) if labels is None else np.asarray(labels)
    if truth.shape != (count,) or truth.dtype.kind not in "biuf":
        raise InputError(f"The matrix has {counted(count, 'row')}, and label must be an array of as many numbers.")
    truth = Labels.of_all(truth.astype(np.float64), fault)

    def block_at(start: int) -> Rows:
        with np.errstate(over="ignore"):
            block = matrix[start : start + BLOCK_ROWS].astype(np.float32)
        block.sum_duplicates()
        if not (finite := np.isfinite(block.data)).all():
            raise fault(
                start + int(row_numbers(block.indptr)[finite.argmin()]), "a value is not a finite float32 number"
            )
        entries = Entries(block.indptr.astype(np.int64), block.indices.astype(np.uint64), block.data)
        return Rows.of_entries(truth[start : start + BLOCK_ROWS], entries)

    blocks = Spool(map(block_at, range(0, count, BLOCK_ROWS)), part)
    return ClickLog(blocks, Layout(LIBSVM), "The matrix", labels is not None)


def _libsvm_blocks(source: Source, layout: Layout, labels: Labels, labelled: bool) -> Iterator[Rows]:
    team, is_shared = source.team, len(source.files) == 1
    shape = (MOST_FIELDS, 2**INDEX_BITS) if layout.format == LIBFFM else (LIBSVM_WIDTH,)
    kind = mx.io.LibFFMIter if layout.format == LIBFFM else mx.io.LibSVMIter
    share = (team.size, team.rank) if is_shared else (1, 0)

    def fault(file: File, first: int, row: int, cause: str) -> InputError:
        lines = (at for at, line in enumerate(file.lines(), 1) if line.partition("#")[0].strip("\ufeff \t"))
        return file.fault(next(itertools.islice(lines, is_shared * labels.rows_before + first + row, None)), cause)

    for file in source.files if is_shared else source.files[slice(*team.share(len(source.files)))]:
        try:
            with mx.cpu():
                batches = kind(
                    file.path,
                    shape,
                    num_parts=share[0],
                    part_index=share[1],
                    batch_size=BLOCK_ROWS,
                    round_batch=False,
                    dtype="float32",
                    label_name="label" if labelled else None,
                )
            for number, batch in enumerate(batches):
                matrix, count = batch.data[0], BLOCK_ROWS - (batch.pad or 0)
                keys, truth = matrix.indices.asnumpy().view(np.uint64), np.zeros(count)
                entries = Entries(matrix.indptr.asnumpy()[: count + 1], keys, matrix.data.asnumpy())
                truth = batch.label[0].asnumpy()[:count] if labelled else truth
                truth = labels.binary(truth, functools.partial(fault, file, number * BLOCK_ROWS))
                yield Rows.of_entries(truth, entries)
        except mx.MXNetError as error:
            raise InputError(str(error).replace(file.path, file.name, 1)) from None


def _namespaces(source: Source) -> list[str]:
    blocks = (lines for file in source.files for _, lines in file.blocks())
    names = {name for lines in blocks for name in set(re.findall(rb"\|([^\s:|]*)", lines))}
    if not names:
        raise InputError(f"{source.name} is empty, or has no | before its features as Vowpal Wabbit has.")
    if len(names) > MOST_FIELDS:
        raise InputError(f"{source.name} has {len(names):,} namespaces, and the limit is {MOST_FIELDS:,}.")
    return sorted(name.decode() for name in names)


def _vowpal_rows(block: Block, firsts: np.ndarray, layout: Layout, labels: Labels | None) -> Rows:
    """Read lines of the form `label [importance] [tag]|namespace[:scale] feature[:value] ... |namespace ...`."""
    words, rows = block.columns[0].as_text(), row_numbers(firsts)
    is_bar, count = words.text[words.begins] == ord("|"), len(firsts) - 1
    # For each word, the latest namespace of its line, or else a word before the line's first.
    bars = np.maximum.accumulate(np.where(is_bar, np.arange(len(words)), -1))
    if (barless := bars[firsts[1:] - 1] < firsts[:-1]).any():
        raise block.fault(firsts[barless.argmax()], "a line of Vowpal Wabbit needs a | before its features")
    in_head = bars < firsts[rows]
    keys, values = _cells.vowpal_features(words.text, words.begins, words.ends)
    with np.errstate(over="ignore"):
        scaled = (values * np.where(is_bar, 1, values[bars])).astype(np.float32)
    if (wrong := ~np.isfinite(scaled) & ~in_head).any():
        raise block.fault(at := int(wrong.argmax()), f"the value in {shown(words.word(at))} is not a finite number")
    known = TextCells.of([f"|{name}" for name in layout.namespaces])
    (table := KeyTable()).add(_cells.vowpal_features(known.text, known.begins, known.ends)[0])
    features = np.flatnonzero(~(in_head | is_bar))
    # A namespace that training never saw joins the last, where its features are unknown.
    fields = (table.find(keys[bars[features]]) % len(layout.namespaces)).astype(np.uint64)
    indices = mixed(keys[features] + mixed(keys[bars[features]])) >> np.uint64(64 - INDEX_BITS)
    order = np.argsort(fields, kind="stable")
    entries = Entries.of(
        rows[features][order], (fields << np.uint64(INDEX_BITS) | indices)[order], scaled[features][order], count
    )
    if labels is None:
        return Rows.of_entries(np.zeros(count, np.float32), entries)
    truth = numbers_of(words.take(firsts[:-1]))[0]
    if np.isnan(truth).any():
        at = firsts[np.isnan(truth).argmax()]
        raise block.fault(
            at, f"the label {shown(words.word(at))} is not a number" if in_head[at] else "the label is missing"
        )
    second = np.minimum(firsts[:-1] + 1, len(words) - 1)
    # A word that touches the bar is a tag, even if it is a number. `word_blocks` has put one space there.
    is_tag = is_bar[np.minimum(second + 1, len(words) - 1)] & (words.text[words.ends[second] + 1] == ord("|"))
    importance = np.where(in_head[second] & ~is_tag, numbers_of(words.take(second))[0], np.nan)
    if (importance < 0).any():
        raise block.fault(second[(importance < 0).argmax()], "the importance is negative")
    weights = np.nan_to_num(importance, nan=1).astype(np.float32)
    return Rows.of_entries(labels.binary(truth, block._replace(columns={}).take(firsts[:-1]).fault), entries, weights)
