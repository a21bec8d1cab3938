"""Reading a click log from wherever it is."""

import functools
import itertools
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend._clicks.header import find_columns, match_columns
from mxcy.recommend._clicks.labels import Labels
from mxcy.recommend._clicks.layout import INDEX_BITS, LIBFFM, LIBSVM, MOST_FIELDS, TABLE, Layout
from mxcy.recommend._clicks.log import ClickLog
from mxcy.recommend._clicks.spool import Rows, Spool, csr
from mxcy.recommend._clicks.tables import read_table
from mxcy.recommend._division import require_same
from mxcy.recommend._source import Source
from mxcy.recommend._table import Table, is_number
from mxcy.recommend._team import Team
from mxcy.recommend._text import InputError, counted

BLOCK_ROWS = 4096
LIBSVM_WIDTH = 2**44
ENTRIES = re.compile(r"([^\s,;:]+\s+)?((qid|\d+):(?!:)[^\s,;]*\s+)+")
LIBFFM_ENTRY = re.compile(r"\d:\d+:")


def read_clicks(
    source: Any,
    label: Any = None,
    *,
    ignore: Sequence[str | int] = (),
    time: str | int | None = None,
    user: str | int | None = None,
    sep: str | None = None,
    part: tuple[int, int] = (0, 1),
    kvstore: str | None = None,
) -> ClickLog:
    """Read labelled rows from a table, a LibSVM or libffm file, a DataFrame or a SciPy matrix, in bounded memory.

    Columns go by name, or by number from 1. `label` is the first unless named; for a matrix, it is an array of the
    labels. `time` and `user` are for `split`. With `part=(r, n)`, only every n-th row from row r on is kept.
    With the name of a dist store as `kvstore`, all ranks call this, and each parses and keeps only its part of a file.
    """
    index, parts = map(operator.index, part)
    if not 0 <= index < parts:
        raise InputError(f"part is an index and a number of parts, such as (0, 2), not {part}.")
    if (team := Team(kvstore)).is_distributed and parts > 1:
        raise InputError("With kvstore each rank reads its own part, so part does not apply.")
    ignore = [ignore] if isinstance(ignore, str | int) else ignore
    has_columns = bool(len(ignore)) or time is not None or user is not None
    if is_matrix(source):
        if has_columns or sep is not None:
            raise InputError("A matrix has no columns to name, and no separator.")
        return _read_matrix(source, label, (index, parts))
    source = Source(source, team)
    if sep is None and (format := format_of(source)) != TABLE:
        if has_columns or label is not None:
            raise InputError(f"{source.name} is a {format} file, which has no columns to name or to ignore.")
        return _read_entries(source, format, True, (index, parts))
    if not isinstance(label, str | int | None):
        raise TypeError(f"For a table, label is the name or the number of a column, not a {type(label).__name__}.")
    table, advice = Table(source, sep), "" if label else ". If that is another column, name it as the label"
    layout = find_columns(table, None if label is None else str(label), ignore)
    return read_table(table, layout, False, True, advice, (index, parts), time=time, user=user)


def read_like(like: Layout, source: Any, labelled: bool, sep: str | None) -> ClickLog:
    """Read rows of the kind that a model was trained on."""
    if like.format == TABLE:
        table = table_like(source, sep)
        return read_table(table, match_columns(table, like, labelled), True, labelled)
    if sep is not None:
        raise InputError(f"The model was trained on {like.format}, so a separator does not apply.")
    if is_matrix(source):
        return _read_matrix(source, None)
    if (source := Source.of(source)).typed:
        raise InputError(f"{source.name} is a table, and the model was trained on {like.format}.")
    return _read_entries(source, like.format, labelled)


def table_like(source: Any, sep: str | None) -> Table:
    """Open what has to be a table, since the model was trained on one."""
    source = Source.of(source)
    if sep is None and (format := format_of(source)) != TABLE:
        raise InputError(f"{source.name} is a {format} file, and the model was trained on a table.")
    return Table(source, sep)


def is_matrix(source: Any) -> bool:
    return hasattr(source, "tocsr")


def format_of(source: Source) -> str:
    """Tell a table from a file in which most of the first lines, other than those with a label alone, are entries."""
    texts = [] if source.typed else [text for _, text in itertools.islice(_lines(source), 50) if not is_number(text)]
    entries = [text for text in texts if ENTRIES.fullmatch(f"{text} ")]
    if not texts or 2 * len(entries) < len(texts):
        return TABLE
    return LIBFFM if 2 * sum(bool(LIBFFM_ENTRY.search(text)) for text in entries) > len(entries) else LIBSVM


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    rows = enumerate((text.partition("#")[0].strip("\ufeff \t") for text in source.lines()), 1)
    return ((line, text) for line, text in rows if text)


def _read_entries(source: Source, format: str, labelled: bool, part: tuple[int, int] = (0, 1)) -> ClickLog:
    options: dict[str, Any] = {"batch_size": BLOCK_ROWS, "round_batch": False, "dtype": "float32"}
    options["label_name"] = "label" if labelled else None
    team, labels = source.team, Labels()
    options |= {"num_parts": team.size, "part_index": team.rank}
    require_same(source)

    def fault(first: int, row: int, cause: str) -> InputError:
        return source.fault(next(itertools.islice(_lines(source), labels.rows_before + first + row, None))[0], cause)

    def blocks() -> Iterator[Rows]:
        if format == LIBFFM:
            reader: Any = mx.io.LibFFMIter(source.path, (MOST_FIELDS, 2**INDEX_BITS), **options)
        else:
            reader = mx.io.LibSVMIter(source.path, LIBSVM_WIDTH, **options)
        for batch in reader:
            matrix, count = batch.data[0], BLOCK_ROWS - batch.pad
            entries = csr(matrix.data.asnumpy(), matrix.indices.asnumpy(), matrix.indptr.asnumpy()[: count + 1])
            truth = batch.label[0].asnumpy()[:count] if labelled else np.zeros(count)
            yield Rows(labels.binary(truth, functools.partial(fault, labels.rows)), (entries,))

    def spooled() -> Spool:
        try:
            with mx.cpu():
                return Spool(blocks(), part)
        except mx.MXNetError as error:
            raise InputError(str(error).replace(source.path, source.name, 1)) from None

    spool = labels.reading(team, spooled)
    if not any(team.gather(labels.rows)):
        raise InputError(f"{source.name} is empty.")
    return ClickLog(spool, Layout(format), source.name, labelled)._divided(team)


def _read_matrix(matrix: Any, labels: Any, part: tuple[int, int] = (0, 1)) -> ClickLog:
    def fault(row: int, cause: str) -> InputError:
        return InputError(f"The matrix, row {row + 1}: {cause}.")

    if matrix.ndim != 2 or not matrix.shape[0] or matrix.dtype.kind not in "biuf":
        raise InputError(f"The matrix needs rows of real numbers, and is {matrix.dtype} of the shape {matrix.shape}.")
    count, matrix = matrix.shape[0], matrix.tocsr()
    matrix.check_format()
    truth = np.zeros(count) if labels is None else np.asarray(labels)
    if truth.shape != (count,) or truth.dtype.kind not in "biuf":
        raise InputError(f"The matrix has {counted(count, 'row')}, and label must be an array of as many numbers.")
    truth = Labels.of_all(truth.astype(np.float64), fault)

    def blocks() -> Iterator[Rows]:
        for start in range(0, count, BLOCK_ROWS):
            with np.errstate(over="ignore"):
                block = matrix[start : start + BLOCK_ROWS].astype(np.float32)
            block.sum_duplicates()
            if not (finite := np.isfinite(block.data)).all():
                row = int(np.searchsorted(block.indptr, finite.argmin(), "right")) - 1
                raise fault(start + row, "a value is not a finite float32 number")
            yield Rows(truth[start : start + BLOCK_ROWS], (csr(block.data, block.indices, block.indptr),))

    return ClickLog(Spool(blocks(), part), Layout(LIBSVM), "The matrix", labels is not None)
