"""Reading labelled rows of features, from LibSVM files and from tables."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import mxcy as mx
from mxcy.recommend._features import MISSING, Field, features_of, fit_field
from mxcy.recommend._source import Source
from mxcy.recommend._table import Column, Record, Table, is_number, name_key
from mxcy.recommend._text import InputError, counted, fault, shown

LIBSVM_WIDTH = 2**44
LIBSVM_LINE = re.compile(r"([^\s,;:]+\s+)?((qid|\d+):(?!:)[^\s,;]*\s+)+")
LABEL_NAMES = ("label", "click", "clicked", "target", "class", "y")


class Clicks(NamedTuple):
    """Rows of features as the parts of a CSR matrix, whose columns are 63-bit keys."""

    indptr: np.ndarray
    keys: np.ndarray
    values: np.ndarray
    labels: np.ndarray  # 0 and 1, or empty if they were not asked for.


@dataclass
class Schema:
    """What the training table looked like."""

    width: int
    named: bool
    label_position: int
    label_name: str
    fields: list[Field]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        return cls(**{**stored, "fields": [Field(**field) for field in stored["fields"]]})


def read_training_clicks(path: str, label: str | None, ignore: Sequence[str]) -> tuple[Clicks, Schema | None]:
    """Read a LibSVM file, which has no schema, or a table."""
    if is_libsvm(path):
        if label or ignore:
            raise InputError(f"{path} is a LibSVM file, which has no columns for --label or --ignore to name.")
        return _read_libsvm(path, True), None
    table = Table(path)
    if header := _training_header(table, label):
        table.use_header(header)
    names = [name_key(cell) for cell in header.cells] if header else [f"{at + 1}" for at in range(len(table.top.cells))]
    label_position, ignored = table.position(label) if label else 0, {table.position(name) for name in ignore}
    if label_position in ignored:
        raise InputError(f"{path}: {table.title(label_position)} is the label, and cannot be ignored.")
    positions = [at for at in range(len(names)) if at != label_position and at not in ignored]
    label_column, *columns = table.read([label_position, *positions])
    labels = _table_labels(table, label_column, "" if label else ". Name the label's column with --label")
    used = [(at, column) for at, column in zip(positions, columns) if column.words != [""]]
    if not used:
        raise fault(path, table.top.line, "there is no column of features beside the label")
    for at, _ in used:
        if not names[at]:
            raise fault(path, table.top.line, f"column {at + 1} has no name. Name it, or pass --ignore {at + 1}")
        table.position(names[at])
    fields = [fit_field(table, at, names[at], column, labels) for at, column in used]
    schema = Schema(len(names), header is not None, label_position, names[label_position], fields)
    return _hashed(table, fields, used, labels), schema


def read_clicks(path: str, schema: Schema | None, labelled: bool) -> Clicks:
    """Read a file of the kind that a model was trained on."""
    if schema is None:
        return _read_libsvm(path, labelled)
    if is_libsvm(path):
        raise InputError(f"{path} is a LibSVM file, and the model was trained on a table.")
    table = Table(path)
    positions, label_position = _match(table, schema, labelled)
    columns = table.read(positions if label_position is None else [*positions, label_position])
    labels = np.empty(0) if label_position is None else _table_labels(table, columns.pop(), "", labelled)
    return _hashed(table, schema.fields, list(zip(positions, columns)), labels)


# LibSVM


def _libsvm_lines(path: str) -> Iterator[tuple[int, str]]:
    rows = ((line, text.partition("#")[0].strip("\ufeff \t\n")) for line, text in enumerate(Source(path).lines(), 1))
    return ((line, text) for line, text in rows if text)


def is_libsvm(path: str) -> bool:
    """Whether most of the first lines, leaving aside those with a label alone, are index:value pairs."""
    texts = [text for _, text in itertools.islice(_libsvm_lines(path), 50) if not is_number(text)]
    return bool(texts) and 2 * sum(LIBSVM_LINE.fullmatch(f"{text} ") is not None for text in texts) >= len(texts)


def _read_libsvm(path: str, labelled: bool) -> Clicks:
    reader = mx.io.LibSVMIter(
        path, LIBSVM_WIDTH, batch_size=8192, round_batch=False, dtype="float32", label_name="y" if labelled else None
    )
    counts, keys, values, labels = [], [], [], [np.empty(0)]
    for batch in reader:
        matrix, rows = batch.data[0], reader.batch_size - (batch.pad or 0)
        counts.append(np.diff(matrix.indptr.asnumpy()[: rows + 1]))
        keys.append(matrix.indices.asnumpy())
        values.append(matrix.data.asnumpy())
        labels += [label.asnumpy()[:rows] for label in batch.label]
    if not counts:
        raise InputError(f"{path} is empty.")

    def fault_in(row: int, cause: str) -> InputError:
        return fault(path, next(itertools.islice(_libsvm_lines(path), row, None))[0], cause)

    indptr = np.concatenate([[0], *counts]).cumsum()
    return Clicks(indptr, np.concatenate(keys), np.concatenate(values), _binary(np.concatenate(labels), fault_in))


def _binary(labels: np.ndarray, fault_in: Callable[[int, str], InputError], advice: str = "") -> np.ndarray:
    negative = -1 if (labels == -1).sum() > (labels == 0).sum() else 0
    if (wrong := (labels != 1) & (labels != negative)).any():
        row = int(wrong.argmax())
        raise fault_in(row, f"the label is {labels[row]:g}, and labels must be 0 and 1, or -1 and 1{advice}")
    return (labels == 1).astype(np.float32)


# Tables


def _training_header(table: Table, label: str | None) -> Record | None:
    if label and not label.isdecimal():
        if named := next((row for row in table.head if name_key(label) in map(name_key, row.cells)), None):
            return named
        label = None
    at, width = max(0, int(label or 1) - 1), len(table.head[-1].cells)
    for record in table.head:
        cells = record.cells
        if len(cells) > at and is_number(cells[at]):
            return None
        # A title fills few cells. Only the first and the last column, an index or a stray separator, may be unnamed.
        full = len(cells) >= max(at + 1, width - 1) and all(cells[1:-1]) and sum(map(bool, cells)) > 1
        if full and (name_key(cells[at]) in LABEL_NAMES or _is_all_text(record)):
            return record
    return None


def _match(table: Table, schema: Schema, labelled: bool) -> tuple[list[int], int | None]:
    """Return where a table has the schema's fields, and its label if that is needed or shows a misplaced column."""
    names = {field.name for field in schema.fields} if schema.named else set()
    header = max(table.head, key=lambda record: len(names.intersection(map(name_key, record.cells))))
    if names.intersection(map(name_key, header.cells)) and (header is table.head[0] or _is_all_text(header)):
        table.use_header(header)
        keys = [name_key(cell) for cell in header.cells]
        for name in sorted(names | {schema.label_name} if labelled else names):
            if name not in keys:
                raise fault(table.path, header.line, f"the column {shown(name)} of the training file is missing")
        positions = [table.position(field.name) for field in schema.fields]
        return positions, table.position(schema.label_name) if labelled else None
    line, cells = table.top
    has_label = len(cells) == schema.width
    if not has_label and (labelled or len(cells) != schema.width - 1):
        cause = f"the row has {counted(len(cells), 'cell')}, and the training file had {schema.width} with the label"
        raise fault(table.path, line, cause)
    positions = [field.position - (not has_label and field.position > schema.label_position) for field in schema.fields]
    numbers = [cells[at] for at, field in zip(positions, schema.fields) if field.deciles]
    if numbers and not any(is_number(cell) or cell.casefold() in MISSING for cell in numbers):
        cause = f"{shown(numbers[0])} is neither a column of the training file nor the number that belongs there"
        raise fault(table.path, line, cause)
    return positions, schema.label_position if has_label else None


def _is_all_text(record: Record) -> bool:
    return not any(map(is_number, record.cells))


def _table_labels(table: Table, column: Column, advice: str, required: bool = True) -> np.ndarray:
    if not required:
        column = Column(["1" if word.casefold() in MISSING else word for word in column.words], column.codes)
    return _binary(table.required_numbers(column, "label", advice), table.fault, advice)


def _hashed(table: Table, fields: list[Field], columns: list[tuple[int, Column]], labels: np.ndarray) -> Clicks:
    features = [pair for field, placed in zip(fields, columns) for pair in features_of(table, field, *placed)]
    keys, values = (np.column_stack(arrays) for arrays in zip(*features))
    stored = values != 0
    return Clicks(np.concatenate([[0], stored.sum(axis=1).cumsum()]), keys[stored], values[stored], labels)
