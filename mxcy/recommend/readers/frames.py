"""Tables in Python's memory: a pandas DataFrame, a dict of columns, a list of records, or a matrix of NumPy."""

import contextlib
import datetime
import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mxcy.recommend.data.interactions import seconds
from mxcy.recommend.messages import InputError, counted, shown
from mxcy.recommend.readers import _cells
from mxcy.recommend.readers.cells import Cells, NumberCells, TextCells
from mxcy.recommend.readers.division import require_same
from mxcy.recommend.readers.sources import Source
from mxcy.recommend.readers.tables import TOP_ROWS, Block, Table, block_rows

# A list, or an array of NumPy or of pandas, which mxcy does not import.
_Column = Any
_SEVERAL = list | tuple | set | frozenset | range | np.ndarray
MOST_REQUEST_ROWS = 1000
_PLAIN_TYPE = re.compile(r"u?int\d|float|double|bool|(large_)?string|categorical|enum|date|timestamp", re.IGNORECASE)
_TRUTHS = TextCells.of(["false", "true", ""])


class FrameTable(Table):
    """Rows are counted from 1 in messages."""

    def __init__(self, source: Source) -> None:
        names, self._column, self._rows = _columns_of(source.origin)
        is_numbered = names == list(range(len(names)))
        super().__init__(source, None if is_numbered else list(map(str, names)), len(names))
        # pandas itself calls such columns 0, 1 and so on.
        self.first_number = int(not (is_numbered and hasattr(source.origin, "keys")))
        self.expected_rows = len(range(*self.team.share(self._rows)))
        require_same(source, self._rows, self.names)

    def _sample(self, position: int) -> Cells:
        return cells_of(self._column(position)[:TOP_ROWS])

    def holds_lists(self, position: int) -> bool:
        return any(isinstance(value, _SEVERAL | Mapping) for value in self._column(position)[:TOP_ROWS])

    def pending(self, positions: Sequence[int]) -> Iterator[Callable[[], Block]]:
        columns, (first, end) = {at: self._column(at) for at in positions}, self.team.share(self._rows)

        def block(start: int, stop: int) -> Block:
            parts = columns if stop - start == self._rows else {at: each[start:stop] for at, each in columns.items()}
            cells = {at: cells_of(part) for at, part in parts.items()}
            return Block(cells, range(start + 1, stop + 1), f"{self.name}, row")

        step = block_rows(len(positions))
        return (functools.partial(block, start, min(start + step, end)) for start in range(first, end, step))


def is_frame(origin: object) -> bool:
    return isinstance(origin, Mapping | list | tuple | np.ndarray) or hasattr(origin, "iloc") or _is_request(origin)


def _is_request(origin: Any) -> bool:
    """Whether a table of polars or Arrow has so few rows, in such plain types, that DuckDB would only slow it down."""
    if not (hasattr(origin, "slice") and hasattr(origin, "shape") and len(origin) <= MOST_REQUEST_ROWS):
        return False
    return all(_PLAIN_TYPE.match(str(kind)) for kind in getattr(origin, "dtypes", None) or origin.schema.types)


def cells_of(column: _Column) -> Cells:
    """Return the cells of a column in any type."""
    if hasattr(column, "categories"):
        return _category_cells(column.codes, column.categories.array)
    kind = getattr(getattr(column, "dtype", None), "kind", "O")
    if kind == "M":
        return NumberCells(np.asarray(seconds(column), np.float64), are_dates=True)
    if kind in "biuf":
        dtype, nulls = getattr(column.dtype, "numpy_dtype", column.dtype), None
        if not isinstance(column, np.ndarray) and (absent := np.asarray(column.isna())).any():
            column, nulls = column.to_numpy(dtype, na_value=dtype.type(0)), absent
        values = np.asarray(column, dtype)
        if kind == "b":
            return _TRUTHS.take(values.astype(np.intp) if nulls is None else np.where(nulls, 2, values))
        return NumberCells(values, nulls)
    if _is_arrow_text(column):
        return _arrow_text(column, np.arange(len(column)))
    objects = list(column) if isinstance(column, list | tuple) else np.asarray(column, object).tolist()
    try:
        return TextCells.of(objects)
    except TypeError:
        return _mixed_cells(objects)


def _category_cells(codes: np.ndarray, categories: _Column) -> Cells:
    """A code of -1 is a missing value."""
    if _is_arrow_text(categories):
        return _arrow_text(categories, codes.astype(np.int64))
    if not len(categories):
        return _TRUTHS.take(np.full(len(codes), 2))
    if len(categories) <= len(codes):
        cells = cells_of(categories).take(codes)
    else:
        cells = cells_of(np.asarray(categories)[codes] if categories.dtype.kind == "O" else categories[codes])
    return cells if codes.min(initial=0) >= 0 else cells.without(codes < 0)


def _is_arrow_text(column: _Column) -> bool:
    return getattr(getattr(column, "dtype", None), "storage", None) == "pyarrow" and column.dtype.type is str


def _arrow_text(column: _Column, rows: np.ndarray) -> TextCells:
    """Return some rows of pandas' text without making an object of each cell. Row -1 is missing."""
    if not len(column):
        return _TRUTHS.take(np.full(len(rows), 2))
    chunks = column.__arrow_array__()
    array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    array = array if str(array.type) == "large_string" else array.cast("large_string")
    _, offsets, text = array.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    rows = np.where(np.asarray(column.isna())[rows], -1, rows) if array.null_count else rows
    letters, bounds = _cells.gathered(np.frombuffer(text or b"", np.uint8), bounds, rows)
    return TextCells.between(letters, bounds[:-1], bounds[1:])


def _mixed_cells(values: Sequence[object]) -> Cells:
    kinds, nulls = set(map(type, values)), None
    if not kinds <= {int, float}:
        nulls = np.fromiter(map(_is_null, values), bool, len(values))
        kinds = {type(value) for value, is_null in zip(values, nulls) if not is_null}
    filled = values if nulls is None else [0 if is_null else value for value, is_null in zip(values, nulls)]
    with contextlib.suppress(OverflowError):
        if all(kind is int or issubclass(kind, np.integer) for kind in kinds):
            return NumberCells(np.array(filled, np.int64), nulls)
    if kinds == {np.float32} or all(issubclass(kind, float) for kind in kinds):
        return NumberCells(np.array(filled, np.float32 if kinds == {np.float32} else np.float64), nulls)
    return TextCells.of(list(map(_text, values)))


def _is_null(value: object) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or (np.isscalar(value) and value != value)


def _text(value: object) -> str:
    """Return a value as a file would have it."""
    if isinstance(value, str):
        return value
    if isinstance(value, _SEVERAL):
        parts = map(_text, value)
        return "|".join(sorted(parts) if isinstance(value, set | frozenset) else parts)
    if isinstance(value, Mapping):
        return "|".join(f"{_text(key)}={_text(part)}" for key, part in value.items())
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if _is_null(value):
        return ""
    if isinstance(value, float | np.floating):
        # An exponent would be taken for a spreadsheet's, and three decimals for thousands.
        return np.format_float_positional(value, min_digits=4 if value % 1 else 1)
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _columns_of(origin: Any) -> tuple[list[object], Callable[[int], _Column], int]:
    """Return the names, what gives a column by its position, and the number of rows."""
    if hasattr(origin, "iloc"):
        if origin.ndim == 1:
            return _columns_of([origin.to_dict()])
        # After groupby or set_index, columns are levels of the index.
        if any(name is not None and name not in origin.columns for name in origin.index.names):
            origin = origin.reset_index([name for name in origin.index.names if name and name not in origin.columns])
        names = origin.columns.tolist()
        if len(set(names)) < len(names):
            return names, lambda at: origin.iloc[:, at].array, len(origin)
        return names, lambda at: origin[names[at]].array, len(origin)
    if hasattr(origin, "slice"):
        names = origin.column_names if hasattr(origin, "column_names") else origin.columns
        parts = origin.columns if hasattr(origin, "column_names") else origin.get_columns()
        return names, functools.cache(lambda at: _listed(parts[at])), len(origin)
    if isinstance(origin, np.ndarray):
        if origin.dtype.names:
            return _columns_of({name: origin[name] for name in origin.dtype.names})
        if origin.ndim != 2:
            raise InputError(f"An array of rows has two axes, not the shape {origin.shape}.")
        return list(range(origin.shape[1])), lambda at: origin[:, at], len(origin)
    if isinstance(origin, Mapping):
        if not all(isinstance(each, _SEVERAL) or np.shape(each) for each in origin.values()):
            return _columns_of([origin])
        columns = [each.array if hasattr(each, "iloc") else _sliceable(each) for each in origin.values()]
        for name, column in zip(origin, columns):
            if len(column) != len(columns[0]):
                lengths = f"{counted(len(column), 'row')}, and the first has {len(columns[0]):,}"
                raise InputError(f"The column {shown(str(name))} has {lengths}.")
        return list(origin), columns.__getitem__, len(columns[0]) if columns else 0
    if all(isinstance(row, Mapping) for row in origin):
        is_nested = any(isinstance(value, dict) for row in origin for value in row.values())
        rows = [dict(_flattened(row)) for row in origin] if is_nested else origin
        names = list({name: None for row in rows for name in row})
        return names, functools.cache(lambda at: [row.get(names[at]) for row in rows]), len(rows)
    if not all(isinstance(row, list | tuple) and len(row) == len(origin[0]) for row in origin):
        raise InputError("A list of rows holds dicts, or tuples of one length.")
    names = list(getattr(origin[0], "_fields", range(len(origin[0]))))
    return names, functools.cache(lambda at: [row[at] for row in origin]), len(origin)


def _flattened(record: Mapping, path: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        yield from _flattened(value, f"{path}{name}.") if isinstance(value, dict) else [(f"{path}{name}", value)]


def _listed(column: _Column) -> _Column:
    """Return a column of polars or Arrow as a list, in which integers stay exact beside nulls."""
    if str(getattr(column, "dtype", None) or column.type).lower() in ("float", "float32"):
        return np.asarray(column)
    return column.to_list() if hasattr(column, "to_list") else column.to_pylist()


def _sliceable(column: _Column) -> _Column:
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "to_pylist"):
        return _listed(column)
    if isinstance(column, np.ndarray):
        return column if column.ndim == 1 else column.tolist()
    return column if isinstance(column, list | tuple) or hasattr(column, "isna") else list(column)
