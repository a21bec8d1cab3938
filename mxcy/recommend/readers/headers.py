"""Opening a source as a table, and the one rule that finds its header."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from mxcy.recommend.data.features import name_key
from mxcy.recommend.messages import InputError
from mxcy.recommend.readers.cells import Cells, TextCells, filled, truths_of
from mxcy.recommend.readers.database import DatabaseTable
from mxcy.recommend.readers.delimited import TextTable
from mxcy.recommend.readers.frames import FrameTable, is_frame
from mxcy.recommend.readers.names import is_known, rank_of
from mxcy.recommend.readers.sources import Source
from mxcy.recommend.readers.tables import Record, Table

# A column holds numbers or dates if more than this share of its filled cells do.
MOST = 0.9
# A title has at most this many lines that are as wide as the table.
LONGEST_TITLE = 10


def open_table(source: Source, expected: Iterable[object] = (), presumed: bool = False, usual: bool = True) -> Table:
    """Return a source's table with its header in use, if it has one.

    `expected` are columns that the user or a model names. If a header is `presumed`, a first row of text is one
    unless its cells come again below. The `usual` names of roles are signs of a header too.
    """
    if source.format in ("parquet", "json"):
        return DatabaseTable(source)
    if source.format is None:
        if is_frame(source.origin):
            return FrameTable(source)
        if hasattr(source.origin, "__arrow_c_stream__") or hasattr(source.origin, "collect_schema"):
            return DatabaseTable(source)
        raise TypeError(
            f"Rows come from paths, a DataFrame, a dict or a list, and not from {type(source.origin).__name__}. Click "
            "models also take what read_clicks returns, and the others Interactions(users, items, ratings)."
        )
    if source.format != "csv":
        raise InputError(f"{source.name} is {source.title}, and not a table. If it is one, name its separator.")
    table, names = TextTable(source), {name_key(name) for name in expected if isinstance(name, str)}
    names = {name for name in names if not name.isdecimal()}
    said = source.dialect.get("header")
    if said is not False and (header := _header_of(table.records, names, usual, presumed, bool(said))):
        table.use_header(header)
    return table


def holds_dates(cells: Cells) -> bool:
    cells = filled(cells)
    # Reading dates costs a step for each shape of cell, so one cell is tried before all.
    samples = cells.take(slice(len(cells) // 2, len(cells) // 2 + 1)), cells
    return all(np.isfinite(each.dates()).sum(axis=1).max() > MOST * len(each) for each in samples)


def holds_numbers(cells: Cells) -> bool:
    """Whether a column is of numbers, or of yes and no."""
    values = truths_of(filled(cells))[0]
    return not cells.are_dates and np.isfinite(values).sum() > MOST * len(values)


def _header_of(records: list[Record], names: set[str], usual: bool, presumed: bool, certain: bool) -> Record | None:
    """Lines above a header are a title, which fills fewer cells, or else is a few lines of text."""
    counts = [sum(map(bool, record.cells)) for record in records]

    def is_name(cell: str) -> bool:
        return name_key(cell) in names or (usual and is_known(cell))

    def is_certain_name(cell: str) -> bool:
        return name_key(cell) in names or bool(rank_of(cell, "label"))

    def is_clear(at: int) -> bool:
        cells = records[at].cells
        if sum(map(is_name, cells)) < 2:
            return False
        return _is_above_values(records, at, is_name) or (_is_text(records[at]) and not _comes_again(records, at))

    # Only the first column, an index, may have no name.
    full = max(max(counts[len(counts) // 2 :]) - 1, min(max(counts), 2))
    first = next(at for at, count in enumerate(counts) if count >= full)
    for at in range(min(first + LONGEST_TITLE, len(records))):
        if is_clear(at):
            titles = (title for title, count in zip(records[:at], counts) if count >= counts[at])
            if all(_is_text(title) and not _comes_again(records, records.index(title)) for title in titles):
                return records[at]
            break
    record = records[first]
    is_named = any(name_key(cell) in names for cell in record.cells)
    if certain or (is_named and presumed) or _is_above_values(records, first, is_certain_name):
        return record
    if not _is_text(record):
        return None
    if is_named or _is_above_values(records, first, lambda cell: True):
        return record
    return record if (presumed or any(map(is_name, record.cells))) and not _comes_again(records, first) else None


def _is_text(record: Record) -> bool:
    cells = TextCells.of(record.cells)
    return not (np.isfinite(truths_of(cells)[0]).any() or np.isfinite(cells.take(slice(100)).dates()).any())


def _comes_again(records: list[Record], at: int) -> bool:
    """Whether a cell of a row, or one that differs only in its digits, stands below it. The whole row may."""
    own = records[at].cells
    below = [cells[:100] for _, cells in records[at + 1 :] if cells != own]
    return any(cell and _shape(cell) == _shape(other) for cells in below for cell, other in zip(own, cells))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _is_above_values(records: list[Record], at: int, counts: Callable[[str], bool]) -> bool:
    """Whether a cell of text that `counts` stands above a column of numbers or dates."""
    for position, cell in enumerate(records[at].cells):
        if counts(cell) and len(filled(top := TextCells.of([cell]))) and not (holds_numbers(top) or holds_dates(top)):
            below = filled(TextCells.of([cells[position] for _, cells in records[at + 1 :] if position < len(cells)]))
            if len(below) and (np.isfinite(truths_of(below)[0]).all() or holds_dates(below)):
                return True
    return False
