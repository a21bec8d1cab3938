"""Reading interactions, and the side features of users and items, from tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mxcy.recommend import _cells
from mxcy.recommend._ids import Ids
from mxcy.recommend._interactions import LARGEST_RATING, Interactions
from mxcy.recommend._source import Source
from mxcy.recommend._table import POINT, Column, Record, Table, is_number, name_key
from mxcy.recommend._team import Team
from mxcy.recommend._text import InputError, counted, log, shown

# Each may also end in "id".
NAMES = {
    "user": ("user", "uid", "customer", "member", "visitor", "reviewer"),
    "item": ("item", "iid", "movie", "film", "product", "book", "song", "track", "game", "article", "isbn", "asin"),
    "rating": ("rating", "score", "stars"),
    "time": ("time", "timestamp", "date", "datetime", "ts", "createdat", "ratedat"),
}
MOST_NUMBERS_AS_CATEGORIES = 10

Name = str | int | None


def read_interactions(
    source: Any,
    *,
    user: Name = None,
    item: Name = None,
    rating: Name = None,
    time: Name = None,
    sep: str | None = None,
    kvstore: str | None = None,
) -> Interactions:
    """Return the rows of a text table, a Parquet file, a DataFrame or a SciPy matrix.

    Columns are found by their usual names, or without a header are user, item, rating and time. The arguments name
    others, by name or by number from 1. For `rating` and `time`, True demands the column and False leaves it unread.
    With the name of a dist store as `kvstore`, all ranks call this: each parses a part of a table, and gets all rows.
    """
    given = {"user": user, "item": item, "rating": rating, "time": time}
    named = {role: str(name) for role, name in given.items() if name is not None and not isinstance(name, bool)}
    if hasattr(source, "tocoo"):
        if named or sep or time:
            raise InputError("A matrix has users as its rows and items as its columns, and no others to name.")
        rows = Interactions.from_matrix(source)
        rows.ratings = None if rating is False else rows.ratings
        return rows
    table = Table(Source.of(source, Team(kvstore)), sep)
    required = {"user", "item", *named, *(role for role, name in given.items() if name is True)}
    positions = _locate(table, named, required, [role for role in NAMES if role in required or given[role] is None])
    time_position = positions.pop("time", None)
    columns = dict(zip(positions, table.read(list(positions.values()))))
    users, items = (_ids(table, columns[role], positions[role], role) for role in ("user", "item"))
    rows = Interactions.from_codes(users, items, _ratings(table, columns["rating"]) if "rating" in columns else None)
    rows.columns = named | ({"sep": sep} if sep else {})
    try:
        rows.times = None if time_position is None else _times(table, time_position)
    except InputError as error:
        if "time" in required:
            raise
        rows._fault_in_times = str(error)
    return rows


def read_like_training(source: Any, remembered: dict[str, Any], given: dict[str, Any]) -> Interactions:
    """Read with the `remembered` arguments where none are `given`. An error tells of those, since they may not fit."""
    try:
        return read_interactions(source, **remembered | given)
    except InputError as error:
        if used := [f"{role}={name!r}" for role, name in remembered.items() if name and role not in given]:
            raise InputError(f"{error} It was read like the training file, with {', '.join(used)}.") from None
        raise


def read_features(
    source: Any, *, id: Name = None, columns: Sequence[str | int] | None = None, sep: str | None = None
) -> dict[str, list[str]]:
    """Return the categories of each id in a table with a header, for `Interactions.with_features`.

    The column `id` is by default the one that is named like a user, an item or `id`, or else the first.
    A cell may hold several categories, between `|`. Among many different numbers, a number stands for its decile.
    """
    table = Table(source, sep)
    widest = max(sum(map(bool, record.cells)) for record in table.head)
    table.use_header(next(record for record in table.head if sum(map(bool, record.cells)) == widest))
    key = _id_column(table) if id is None else table.position(id)
    every = [at for at, name in enumerate(table.top.cells) if name and at != key]
    positions = every if columns is None else list(map(table.position, columns))
    first, *others = table.read([key, *positions])
    ids, codes = _ids(table, first, key, "id")
    if is_number(table.top.cells[key]):
        raise table.source.fault(table.top.line, "a table of features needs a header, and this row starts with an id")
    features: list[list[str]] = [[] for _ in ids]
    for position, column in zip(positions, others):
        name = name_key(table.top.cells[position])
        categories = [[f"{name}={part}" for part in parts if part] for parts in _categories(table, column)]
        for code, word in zip(codes.tolist(), column.codes.tolist()):
            features[code] += categories[word]
    return dict(zip(ids, features))


def _id_column(table: Table) -> int:
    plain = [at for at, name in enumerate(table.top.cells) if name_key(name) == "id"]
    found = plain or _matches(table.top, "user") + _matches(table.top, "item") or [0]
    if len(found) > 1 and 0 not in found:
        cause = f"both {table.title(found[0])} and {table.title(found[1])} may be the id. Put it first, or pass id="
        raise table.source.fault(table.top.line, cause)
    return min(found)


def _categories(table: Table, column: Column) -> list[list[str]]:
    if not all(is_number(word) for word in column.words if word):
        return [[part.strip() for part in word.split("|")] for word in column.words]
    numbers = table.numbers(column)
    if len(np.unique(numbers)) <= MOST_NUMBERS_AS_CATEGORIES:
        return [[] if np.isnan(number) else [f"{number:.15g}"] for number in numbers]
    deciles = np.searchsorted(np.nanquantile(numbers[column.codes], np.arange(1, 10) / 10), numbers)
    return [[] if np.isnan(number) else [f"decile {decile + 1}"] for number, decile in zip(numbers, deciles)]


# Cells


def _ids(table: Table, column: Column, position: int, role: str) -> tuple[Ids, np.ndarray]:
    words = np.array(column.words, object)
    if "" in column.words:
        raise table.fault(column.first_row(words == ""), f"the {role} is empty")
    if not table.source.typed:
        if (broken := np.array(["\n" in word for word in column.words])).any():
            raise table.fault(column.first_row(broken), f"the {role} goes on over several lines. Check its quotes")
        if table.header and table.header.cells[position] in column.words:
            raise table.fault(column.first_row(words == table.header.cells[position]), "the header appears again")
    column = table.ids(column, role)
    return Ids(column.words), column.codes


def _ratings(table: Table, column: Column) -> np.ndarray:
    values = table.required_numbers(column, "rating")
    if (too_large := np.abs(values) > LARGEST_RATING).any():
        raise table.fault(int(too_large.argmax()), f"the rating is beyond ±{LARGEST_RATING:g}")
    return values


def _times(table: Table, position: int) -> np.ndarray:
    # Nearly all times differ, so plain numbers are taken without first making a word of each.
    parts, are_plain = [np.empty(0)], True
    for block in table.blocks():
        values, spellings = _cells.numbers(*block.column(position))
        if not (are_plain := not (np.isnan(values).any() or (spellings | POINT != POINT).any())):
            break
        parts.append(values)
    if all(table.team.gather(are_plain)):
        return table.team.joined(np.concatenate(parts))
    return table.times(*table.read([position]))


# Columns


def _locate(table: Table, named: dict[str, str], required: set[str], roles: list[str]) -> dict[str, int]:
    """Return the position of each role's column, if there is one."""
    if header := table.header or _header_of(table, named):
        table.use_header(header)
    positions = {role: table.position(name) for role, name in named.items()}
    for role in [role for role in roles if role not in named]:
        found = _matches(table.top, role) if header else _by_order(table, role, named)
        found = [at for at in found if at not in positions.values() or not (header or role in ("rating", "time"))]
        if len(found) == 1:
            positions[role] = found[0]
        elif found and (role != "time" or role in required):
            cause = f"both {table.title(found[0])} and {table.title(found[1])} may be the {role}. Say which"
            raise table.source.fault(table.top.line, f"{cause}, with --{role} or {role}=")
        elif role in required and header:
            cause = f"the header has no {role} column. Name it one of {', '.join(NAMES[role])}"
            raise table.source.fault(table.top.line, f"{cause}, or pass --{role} or {role}=")
    if not header:
        _check_first_row(table, positions, required, named)
    for role, position in positions.items():
        if (other := next(each for each, at in positions.items() if at == position)) != role:
            cause = f"{table.title(position)} cannot be both the {role} and the {other}"
            raise table.source.fault(table.top.line, cause)
    return positions


def _matches(record: Record, role: str) -> list[int]:
    keys = [name_key(cell).replace("-", "") for cell in record.cells]
    found = [at for at, key in enumerate(keys) if key in NAMES[role] or key.removesuffix("id") in NAMES[role]]
    # "item_id" goes before "movie", and "rating" before "score".
    return [at for at in found if keys[at].startswith(role)] or found


def _header_of(table: Table, named: dict[str, str]) -> Record | None:
    names = {name_key(name) for name in named.values() if not name.isdecimal()}
    if names:
        return max(table.head, key=lambda record: len(names.intersection(map(name_key, record.cells))))
    partial = None
    for record in table.head:
        if sum(bool(_matches(record, role)) for role in NAMES) >= 2:
            return record
        if len(record.cells) >= 3 and is_number(record.cells[2]):
            break
        if record is table.head[0] and any(_matches(record, role) for role in NAMES):
            partial = record
    if not partial and {"user", "item"} <= named.keys() and _odd_cell(table, range(len(table.top.cells))):
        log.info(f"{table.path}: line {table.top.line} is taken as the header.")
        return table.top
    return partial


def _by_order(table: Table, role: str, named: dict[str, str]) -> list[int]:
    cells, position = table.top.cells, list(NAMES).index(role)
    if role in ("rating", "time"):
        if named.keys() & {"user", "item"}:
            return []
        # A third column that starts like a date is no rating.
        if len(cells) > 2 and not any(cells[3:]) and not is_number(cells[2]) and sum(map(str.isdigit, cells[2])) > 4:
            return [2] if role == "time" else []
        if role == "time" and not any(cells[3:4]):
            return []
    return [position] if position < len(cells) else []


def _odd_cell(table: Table, positions: Any) -> str | None:
    """Return a cell of a first row of text that stands above numbers."""
    cells, below = table.top.cells, table.head[1:]
    for at in positions if below and not any(map(is_number, cells)) else ():
        if cells[at] and all(len(row.cells) > at and is_number(row.cells[at]) for row in below):
            return cells[at]
    return None


def _check_first_row(table: Table, positions: dict[str, int], required: set[str], named: dict[str, str]) -> None:
    line, cells = table.top
    expected = "Without a header that names the user and the item, a row is user, item, rating and an optional time"
    unexplained = any(cells[max(4, *(at + 1 for at in positions.values())) :]) and not {"user", "item"} <= named.keys()
    if unexplained or not required <= positions.keys():
        advice = "Check the separator: sep= or --sep" if len(cells) == 1 else expected
        raise table.source.fault(line, f"the row has {counted(len(cells), 'cell')}. {advice}")
    # Unknown names above rows of numbers are a header all the same, and must not get a prediction.
    if odd := _odd_cell(table, range(min(3, len(cells)))):
        raise table.source.fault(line, f"{shown(odd)} is neither a known column name nor like the rows. {expected}")
