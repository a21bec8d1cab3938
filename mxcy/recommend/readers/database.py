"""Tables that DuckDB reads: Parquet, JSON, polars and whatever speaks Arrow. They stream, and never become text."""

import codecs
import contextlib
import functools
import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from mxcy.recommend.data import _arrow
from mxcy.recommend.data.duck import ArrowStream, connect
from mxcy.recommend.messages import InputError
from mxcy.recommend.readers.cells import Cells, NumberCells, TextCells
from mxcy.recommend.readers.division import require_same
from mxcy.recommend.readers.files import File
from mxcy.recommend.readers.sources import Source
from mxcy.recommend.readers.tables import TOP_ROWS, Block, Table, block_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation as Relation
    from duckdb.sqltypes import DuckDBPyType

MOST_EXPECTED_ROWS = 1 << 28
_INTEGERS = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}


class _Column(NamedTuple):
    name: str
    sql: str
    type: "DuckDBPyType"


class DatabaseTable(Table):
    """Rows are counted from 1 in messages, through all files.

    The fields of a nested object are columns, such as `user.id`. So are a folder's names, such as `day=3`.
    """

    def __init__(self, source: Source) -> None:
        self.source, self._database, self._top = source, connect(), list[Cells]()
        with self._blaming():
            if not source.files:
                self._rows = self._scan(source.origin)
            else:
                rows = self._read_parquet() if source.format == "parquet" else self._read_json()
                self._rows = lambda: rows
            # Columns go by their numbers, so that no name becomes part of a query.
            own = (_Column(name, f"#{at}", kind) for at, (name, kind) in enumerate(_typed(self._rows()), 1))
            self._columns = [part for column in own for part in _flattened(column)]
        super().__init__(source, [column.name for column in self._columns], len(self._columns))
        if source.format == "parquet":
            # A file may claim any number, and memory that is never written costs nothing.
            self.expected_rows = min(len(range(*self.team.share(self._count()))), MOST_EXPECTED_ROWS)

    def _sample(self, position: int) -> Cells:
        if not self._top:
            batches = list(self._batches(self._rows().limit(TOP_ROWS), range(self.width)))
            self._top = batches[0] if batches else [TextCells.of([])] * self.width
        return self._top[position]

    def holds_lists(self, position: int) -> bool:
        return self._columns[position].type.id in ("list", "array", "map")

    def pending(self, positions: Sequence[int]) -> Iterator[Callable[[], Block]]:
        return self._pending(*self._own_rows(), positions)

    def _own_rows(self) -> tuple["Relation", int]:
        """Return this rank's rows, and how many come before them."""
        if self.team.size == 1:
            return self._rows(), 0
        require_same(self.source, count := self._count())
        first, end = self.team.share(count)
        if self.source.format != "parquet" or len(self.source.files) > 1 or "filerownumber" in self.keys:
            return self._rows().limit(end - first, first), first
        # This filter keeps DuckDB from reading the row groups of other ranks.
        rows = self._read_parquet(numbered=True)
        return rows.filter(f"file_row_number >= {first} AND file_row_number < {end}"), first

    def _count(self) -> int:
        with self._blaming():
            return self._rows().count("*").fetchall()[0][0]

    def _pending(self, rows: "Relation", done: int, positions: Sequence[int]) -> Iterator[Callable[[], Block]]:
        step = block_rows(len(positions))
        for columns in self._batches(rows, positions):
            for start in range(0, count := len(columns[0]), step):
                cells = {at: each.take(slice(start, start + step)) for at, each in zip(positions, columns)}
                lines = range(done + start + 1, done + min(start + step, count) + 1)
                yield functools.partial(Block, cells, lines, f"{self.name}, row")
            done += count

    def _batches(self, rows: "Relation", positions: Sequence[int]) -> Iterator[list[Cells]]:
        columns = [self._columns[at] for at in positions]
        query = ", ".join(f"{_plain(column)} AS c{at}" for at, column in enumerate(columns))
        with self._blaming():
            for batch in _arrow.batches(rows.project(query).__arrow_c_stream__()):
                yield [_cells(*values, _is_date(column.type.id)) for column, values in zip(columns, batch)]

    def _read_parquet(self, numbered: bool = False) -> "Relation":
        paths, hive = _patterns(self.source.files), self._is_partitioned
        return self._database.read_parquet(paths, file_row_number=numbered, union_by_name=True, hive_partitioning=hive)

    def _read_json(self) -> "Relation":
        if not any(file.top() for file in self.source.files):
            raise InputError(f"{self.source.name} is empty.")
        # DuckDB reads these by their paths, for as long as the table lives.
        self._files = list(map(_without_mark, self.source.files))
        read = functools.partial(self._database.read_json, cast(str, _patterns(self._files)))
        # All rows decide a column's type. Text stays text, where DuckDB would respell ids and guess a date's order.
        found = read(sample_size=-1, union_by_name=True, hive_partitioning=False, map_inference_threshold=-1)
        return read(
            columns={name: _as_written(kind) for name, kind in _typed(found)}, hive_partitioning=self._is_partitioned
        )

    @property
    def _is_partitioned(self) -> bool:
        folders = [os.path.dirname(os.path.abspath(file.path)) for file in self.source.files]
        return all("=" in os.path.relpath(folder, os.path.commonpath(folders)) for folder in folders[:1] + folders[-1:])

    def _scan(self, origin: Any) -> Callable[[], "Relation"]:
        """Return what gives the rows for each query, since before version 2 DuckDB scans a stream only once."""
        origin = origin.collect() if hasattr(origin, "collect_schema") and hasattr(origin, "collect") else origin
        scan = functools.partial(self._database.from_arrow, ArrowStream(origin.__arrow_c_stream__))
        if hasattr(origin, "slice"):
            return scan
        # It may be a stream, which passes only once.
        scan().create("copied")
        return functools.partial(self._database.table, "copied")

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except (duckdb.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise InputError(f"{self.source.name}: {cause.splitlines()[0]}") from None


def _patterns(files: list[File]) -> list[str]:
    return [glob.escape(os.path.abspath(file.path)) for file in files]


def _without_mark(file: File) -> File:
    """Return a file without the byte order mark that DuckDB would refuse."""
    with file.opened() as stream:
        return File(stream) if stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else file


def _typed(rows: "Relation") -> Iterator[tuple[str, "DuckDBPyType"]]:
    return zip(rows.columns, rows.types)


def _children(kind: "DuckDBPyType") -> list[tuple[str, "DuckDBPyType"]]:
    return cast(list[tuple[str, "DuckDBPyType"]], kind.children)


def _as_written(kind: "DuckDBPyType") -> str:
    """Return a type that DuckDB found in JSON, with text in place of all that it made of text."""
    if kind.id == "struct":
        fields = (f"{_quoted(name)} {_as_written(field)}" for name, field in _children(kind))
        return f"STRUCT({', '.join(fields)})"
    if kind.id == "list":
        return f"{_as_written(_children(kind)[0][1])}[]"
    return "VARCHAR" if re.fullmatch("uuid|date|time.*", kind.id) else str(kind)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _flattened(column: _Column) -> Iterator[_Column]:
    if column.type.id != "struct":
        yield column
        return
    for at, (name, kind) in enumerate(_children(column.type), 1):
        yield from _flattened(_Column(f"{column.name}.{name}", f"struct_extract_at({column.sql}, {at})", kind))


def _is_date(kind: str) -> bool:
    return kind == "date" or kind.startswith("timestamp")


def _plain(column: _Column) -> str:
    """Return the SQL that makes a column into BIGINT, FLOAT, DOUBLE or VARCHAR."""
    sql, kind, name = column.sql, column.type.id, str(column.type)
    if kind in _INTEGERS:
        return f"{sql}::BIGINT"
    if kind in ("float", "double"):
        return sql
    if kind == "decimal" and not name.endswith(",0)"):
        return f"{sql}::DOUBLE"
    if _is_date(kind):
        return f"epoch({sql})::DOUBLE"
    if kind == "map":
        parts = f"list_transform(map_entries({sql}), lambda entry: concat(entry.key, '=', entry.value))"
    elif kind in ("list", "array"):
        parts = f"json_extract_string(to_json({sql}), '$[*]')" if name == "JSON[]" else f"{sql}::VARCHAR[]"
    elif kind == "blob":
        return f"coalesce(try(decode({sql})), {sql}::VARCHAR)"
    else:
        return f"json_extract_string({sql}, '$')" if name == "JSON" else f"{sql}::VARCHAR"
    return f"list_aggregate({parts}, 'string_agg', '|')"


def _cells(column: np.ndarray | tuple[np.ndarray, np.ndarray], nulls: np.ndarray | None, are_dates: bool) -> Cells:
    if isinstance(column, np.ndarray):
        return NumberCells(column, nulls, are_dates)
    return TextCells.of_arrow(*column, nulls)
