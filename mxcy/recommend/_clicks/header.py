"""Finding the header and the columns of a table of clicks."""

import dataclasses
from collections.abc import Sequence

from mxcy.recommend._clicks.layout import MISSING_WORDS, NUMBERS, TABLE, Field, Layout
from mxcy.recommend._table import TRUTHS, Record, Table, is_number, name_key
from mxcy.recommend._text import InputError, counted, shown

LABEL_NAMES = ("label", "click", "clicked", "target", "class", "y")


def find_columns(table: Table, label: str | None, ignore: Sequence[str | int]) -> Layout:
    """Return the layout of a table that is like no other. The kinds of its fields are still open."""
    if header := table.header or _header_of(table, label):
        table.use_header(header)
    width = len(table.top.cells)
    names = [name_key(cell) for cell in header.cells] if header else [f"{at + 1}" for at in range(width)]
    usual = [at for at, name in enumerate(names) if name in LABEL_NAMES]
    # The first column is the label unless it cannot be, and one other has the name of a label.
    first_fits = all(_is_label(record.cells[0]) for record in table.head if record.line > table.top.line)
    label_at = table.position(label) if label else usual[0] if len(usual) == 1 and not first_fits else 0
    ignored = {table.position(name) for name in ignore}
    if label_at in ignored:
        raise InputError(f"{table.path}: {table.title(label_at)} is the label, and cannot be ignored.")
    fields = [Field(names[at], at) for at in range(width) if at != label_at and at not in ignored]
    # In the order of their names, so that the order of the columns makes no difference to a model.
    fields.sort(key=lambda field: field.name if header else "")
    return Layout(TABLE, fields, width, header is not None, Field(names[label_at], label_at))


def match_columns(table: Table, like: Layout, labelled: bool) -> Layout:
    """Return where a table has another's fields, and its label if that is needed or would show a misplaced column."""
    assert like.label
    names = {field.name for field in like.fields} if like.named else set()
    header = table.header or max(table.head, key=lambda record: len(names.intersection(map(name_key, record.cells))))
    keys, label = [name_key(cell) for cell in header.cells], None
    if named := bool(names.intersection(keys)) and (header is table.head[0] or _is_all_text(header)):
        table.use_header(header)
        for name in sorted(names | {like.label.name} if labelled else names):
            if name not in keys:
                raise table.source.fault(header.line, f"the column {shown(name)} of the training file is missing")
        positions = [table.position(field.name) for field in like.fields]
        label = Field(like.label.name, table.position(like.label.name)) if labelled else None
    else:
        line, cells = table.head[bool(table.header) and len(table.head) > 1]
        if table.header and like.named:
            raise table.source.fault(0, f"the column {shown(min(names))} of the training file is missing")
        if len(cells) == like.width:
            label = like.label
        elif labelled or len(cells) != like.width - 1:
            cause = f"the row has {counted(len(cells), 'cell')}, and the training file had {like.width} with the label"
            raise table.source.fault(line, cause)
        positions = [field.position - (not label and field.position > like.label.position) for field in like.fields]
        numbers = [cells[at] for at, field in zip(positions, like.fields) if field.kind == NUMBERS]
        if numbers and not any(is_number(cell) or cell.casefold() in MISSING_WORDS for cell in numbers):
            cause = f"{shown(numbers[0])} is neither a column of the training file nor the number that belongs there"
            raise table.source.fault(line, cause)
    fields = [dataclasses.replace(field, position=at) for field, at in zip(like.fields, positions)]
    return Layout(TABLE, fields, len(table.top.cells), named, label)


def _header_of(table: Table, label: str | None) -> Record | None:
    if label and not label.isdecimal():
        if named := next((row for row in table.head if name_key(label) in map(name_key, row.cells)), None):
            return named
        label = None
    at, width = max(0, int(label or 1) - 1), len(table.head[-1].cells)
    for record in table.head:
        cells = record.cells
        if len(cells) > at and (is_number(cells[at]) or _is_label(cells[at])):
            return None
        # A title fills few cells. Only the first and the last column, an index or a stray separator, may be unnamed.
        full = len(cells) >= max(at + 1, width - 1) and all(cells[1:-1]) and sum(map(bool, cells)) > 1
        if full and (name_key(cells[at]) in LABEL_NAMES or _is_all_text(record)):
            return record
    return None


def _is_label(cell: str) -> bool:
    return cell.casefold() in TRUTHS or (is_number(cell) and float(cell.replace(",", ".")) in (-1, 0, 1))


def _is_all_text(record: Record) -> bool:
    return not any(map(is_number, record.cells))
