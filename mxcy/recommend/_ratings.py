"""Reading who rated what."""

from typing import NamedTuple

import numpy as np

from mxcy.recommend._table import Column, Record, Table, is_number, name_key
from mxcy.recommend._text import counted, fault, shown

# Each may also end in "id".
NAMES = {
    "user": ("user", "uid", "customer", "member", "visitor", "reviewer"),
    "item": ("item", "iid", "movie", "film", "product", "book", "song", "track", "game", "article", "isbn", "asin"),
    "rating": ("rating", "score", "stars"),
}
LARGEST_RATING = 1e15


class Ratings(NamedTuple):
    users: Column
    items: Column
    values: np.ndarray  # Empty if they were not asked for.


def read_ratings(path: str, rated: bool = True, label: str | None = None) -> Ratings:
    """Read users, items and, if `rated`, ratings. `label` names the column of ratings."""
    table = Table(path)
    roles = list(NAMES) if rated else ["user", "item"]
    if header := _header_of(table):
        table.use_header(header)
        positions = [table.position(label) if role == "rating" and label else _find(table, role) for role in roles]
    else:
        positions = [0, 1, table.position(label) if label else 2][: len(roles)]
        _check_first_row(table, positions)
    if len(set(positions)) < len(positions):
        raise fault(path, table.top.line, f"{table.title(positions[-1])} holds ids, and cannot be the rating too")
    columns = table.read(positions)
    for role, column, position in zip(("user", "item"), columns, positions):
        words = np.array(column.words, object)
        if "" in column.words:
            raise table.fault(column.first_row(words == ""), f"the {role} is empty")
        if (broken := np.array(["\n" in word for word in column.words])).any():
            raise table.fault(column.first_row(broken), f"the {role} goes on over several lines. Check its quotes")
        if header and header.cells[position] in column.words:
            raise table.fault(column.first_row(words == header.cells[position]), "the header appears again")
    values = table.required_numbers(columns[2], "rating") if rated else np.empty(0)
    if (too_large := np.abs(values) > LARGEST_RATING).any():
        raise table.fault(int(too_large.argmax()), f"the rating is beyond ±{LARGEST_RATING:g}")
    return Ratings(columns[0], columns[1], values)


def _positions(record: Record, role: str) -> list[int]:
    keys = [name_key(cell).replace("-", "") for cell in record.cells]
    found = [at for at, key in enumerate(keys) if key in NAMES[role] or key.removesuffix("id") in NAMES[role]]
    # "item_id" goes before "movie", and "rating" before "score".
    return [at for at in found if keys[at].startswith(role)] or found


def _header_of(table: Table) -> Record | None:
    partial = None
    for record in table.head:
        roles = sum(bool(_positions(record, role)) for role in NAMES)
        if roles >= 2:
            return record
        if len(record.cells) >= 3 and is_number(record.cells[2]):
            break
        if roles and record is table.head[0]:
            partial = record
    return partial


def _find(table: Table, role: str) -> int:
    found = _positions(table.top, role)
    if len(found) == 1:
        return found[0]
    if found:
        cause = f"both {table.title(found[0])} and {table.title(found[1])} may be the {role}. Rename one"
    else:
        cause = f"the header has no {role} column. Name it one of {', '.join(NAMES[role])}"
    raise fault(table.path, table.top.line, cause + (", or pass --label" if role == "rating" else ""))


def _check_first_row(table: Table, positions: list[int]) -> None:
    line, cells = table.top
    expected = "Without a header that names the user and the item, a row is user, item, rating and an optional time"
    if len(cells) <= max(positions) or any(cells[max(4, positions[-1] + 1) :]):
        raise fault(table.path, line, f"the row has {counted(len(cells), 'cell')}. {expected}")
    # Unknown names above rows of numbers are a header all the same, and must not get a prediction.
    below = table.head[1:]
    for at, cell in enumerate(cells[:3]):
        numeric = below and all(len(row.cells) > at and is_number(row.cells[at]) for row in below)
        if cell and numeric and not any(map(is_number, cells)):
            raise fault(table.path, line, f"{shown(cell)} is neither a known column name nor like the rows. {expected}")
