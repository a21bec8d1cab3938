"""A table that is made a batch at a time, on its way to Arrow, a DataFrame or a file."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mxcy.gluon.utils import atomic_write
from mxcy.recommend.data._arrow import stream_of
from mxcy.recommend.data.duck import ArrowStream, connect
from mxcy.recommend.data.ids import Ids
from mxcy.recommend.messages import InputError, counted, listed, log
from mxcy.recommend.readers._cells import gathered
from mxcy.recommend.storage import StrPath

# The start of a text that a spreadsheet would run. `@ann` and `-5` call nothing.
FORMULA = re.compile(r"\A(?:=|[-+@](?=(?s:.*)[(|!]))")
# All that could end a cell or a line, or steer a terminal.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)}
_ESCAPES |= str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
# Where a spreadsheet would start a quotation or a formula.
_ACTIVE_START = re.compile(rf'\A"|{FORMULA.pattern}')
_FORMATS = {".parquet": "FORMAT parquet", ".csv": "FORMAT csv", ".tsv": "FORMAT csv, DELIMITER '\t'"}
_ARROW_TYPES = {np.int32: "i", np.float32: "f", np.bool_: "b"}
# A type of NumPy, or the ids whose codes the column has.
Column = type[np.generic] | Ids


class Table(NamedTuple):
    """Each call of `batches` yields all rows anew, as an array for each of the `columns`."""

    columns: dict[str, Column]
    batches: Callable[[], Iterator[list[np.ndarray]]]

    def stream(self) -> object:
        """Return the capsule of an Arrow stream."""
        formats = {name: _arrow_type(column) for name, column in self.columns.items()}

        def batches() -> Iterator[tuple[int, list[Any]]]:
            converters = list(map(_arrow_converter, self.columns.values()))
            for batch in self.batches():
                if len(batch[0]):
                    yield len(batch[0]), [convert(values) for convert, values in zip(converters, batch)]

        return stream_of(formats, batches())

    def to_pandas(self) -> Any:
        import pandas

        parts, frame = list(self.batches()) or [[np.empty(0, int)] * len(self.columns)], {}
        for (name, column), values in zip(self.columns.items(), map(np.concatenate, zip(*parts))):
            frame[name] = (
                pandas.Index(column.stored()).take(values) if isinstance(column, Ids) else values.astype(column)
            )
        return pandas.DataFrame(frame, copy=False)

    def write(self, path: StrPath) -> None:
        import duckdb

        if (suffix := Path(path).suffix.lower()) not in _FORMATS:
            raise InputError(f"The name of {path} must end in {listed(_FORMATS, 'or')}.")
        table, options, errors = self, _FORMATS[suffix], list[BaseException]()
        if suffix != ".parquet" and (texts := [name for name, each in self.columns.items() if _is_text(each)]):
            table = self._replace(columns=self.columns | {name: _inert(self.columns[name]) for name in texts})
            options += f", FORCE_QUOTE ({', '.join(f'{name!r}' for name in texts)})"

        def watched() -> Iterator[list[np.ndarray]]:
            """An error would reach the caller only as text, through Arrow and DuckDB."""
            try:
                yield from self.batches()
            except (Exception, KeyboardInterrupt) as error:
                errors.append(error)
                raise

        with contextlib.closing(connect()) as database, atomic_write(path) as file:
            # With more threads, DuckDB would read ahead without a limit. The ranking has threads of its own.
            database.execute("SET threads = 1")
            database.register("rows", ArrowStream(table._replace(batches=watched).stream))
            try:
                database.execute(f"COPY (FROM rows) TO '/dev/fd/{file.fileno()}' ({options}, USE_TMP_FILE false)")
            except duckdb.Error as error:
                raise errors[0] if errors else OSError(f"{path} could not be written. {error}") from None


def _is_text(column: Column) -> bool:
    return isinstance(column, Ids) and column.numbers is None


def escaped(text: str) -> str:
    """Return an id as the command prints it: it stays in its cell, and a spreadsheet takes it for text."""
    return _ACTIVE_START.sub(lambda start: f"\\u{ord(start[0]):04x}", text.translate(_ESCAPES))


def _inert(ids: Any) -> Ids:
    if not (count := sum(1 for text in ids if FORMULA.match(text))):
        return ids
    advice = "Parquet keeps all ids as they are"
    log.warning(f"A spreadsheet would run {counted(count, 'id')} as a formula, so each gets a ' before it. {advice}.")
    return Ids(f"'{text}" if FORMULA.match(text) else text for text in ids)


def _arrow_type(column: Column) -> str:
    return ("U" if _is_text(column) else "l") if isinstance(column, Ids) else _ARROW_TYPES[column]


def _arrow_converter(column: Column) -> Callable[[np.ndarray], object]:
    """Return what turns a batch of a column into Arrow's buffers."""
    if column is np.bool_:
        return lambda values: np.packbits(values, bitorder="little")
    if not isinstance(column, Ids):
        return lambda values: values.astype(column, copy=False)
    if column.numbers is not None:
        return column.numbers.take
    words = [text.encode(errors="backslashreplace") for text in column]
    letters, bounds = np.frombuffer(b"".join(words), np.uint8), np.cumsum([0, *map(len, words)])

    def texts(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        text, offsets = gathered(letters, bounds, codes.astype(np.int64))
        return offsets, np.frombuffer(text, np.uint8)

    return texts
