"""Reading the side features of users or items."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from mxcy.recommend.data.missing import MISSING_WORDS, TRUTHS
from mxcy.recommend.messages import InputError, counted, log
from mxcy.recommend.ranks import ALONE
from mxcy.recommend.readers.cells import Cells
from mxcy.recommend.readers.columns import IdColumn, Marks, date_order, refuse_rounded
from mxcy.recommend.readers.headers import MOST, holds_dates, open_table
from mxcy.recommend.readers.names import is_like_id
from mxcy.recommend.readers.roles import Roles
from mxcy.recommend.readers.sources import Dialect, Source
from mxcy.recommend.readers.tables import Block, Name, Table

MOST_NUMBERS_AS_CATEGORIES = 10


def read_features(
    source: object, *, id: Name | None = None, columns: Sequence[Name] | None = None, **dialect: Unpack[Dialect]
) -> dict[str, list[str]]:
    """Return the categories of each id in a table, as `column=value`, for `Interactions.with_features`.

    The column `id` is by default the one that is named `id` or like a user or an item, or else the first. A list, or
    `a|b|c`, is several categories. Among many different numbers or dates, each stands for its decile.
    """
    columns = [columns] if isinstance(columns, str | int) else columns
    table = open_table(Source.of(source, None, **dialect), [id, "id", *(columns or ())], presumed=True)
    roles = Roles(table, {"id": id})
    named = [at for at, key in enumerate(table.keys) if key == "id"] or roles.by_name("user") + roles.by_name("item")
    roles.choose("id", [0] if 0 in named or not named else named)
    titles, key = table.keys or [str(at + 1) for at in range(table.width)], roles["id"]
    positions = [at for at in roles.free if titles[at]] if columns is None else list(map(table.position, columns))
    whole = list(table.map(lambda block: block, list(dict.fromkeys([key, *positions]))))
    if not whole:
        raise table.fault("there are no data rows")
    if not (blocks := [kept for block in whole if len((kept := block.take(~block.columns[key].missing())).lines)]):
        raise InputError(f"{table.name}: no row has an id.")
    column = IdColumn("id", False, table.names[key] if table.names and table.separator else None)
    ids, codes = column.finish(np.concatenate([column.codes(block, block.columns[key]) for block in blocks]), ALONE)
    features: list[list[str]] = [[] for _ in range(len(ids))]
    for position in positions:
        words = _words(table, blocks, position)
        categories = {word: [f"{titles[position]}={part}" for part in _parts(word)] for word in set(words)}
        for code, word in zip(codes.tolist(), words):
            features[code] += categories[word]
    roles.report(f" The features are in {counted(len(positions), 'column')}.")
    if lacking := sum(len(block.lines) for block in whole) - len(codes):
        log.warning(f"{table.name}: left out {counted(lacking, 'row')} without an id.")
    return dict(zip(ids, features))


def _parts(word: str) -> list[str]:
    return [part for part in map(str.strip, word.split("|")) if part not in MISSING_WORDS]


def _words(table: Table, blocks: list[Block], position: int) -> list[str]:
    """Return a column's cells, with each number or date spelled as the category that it stands for."""
    cells = [block.columns[position] for block in blocks]
    words = [word for each in cells for word in each.words()]
    holds_ids = bool(table.names and is_like_id(table.names[position]))
    numbers = _dates(table, cells, position)
    if numbers is None:
        marks, parts = Marks(), [np.empty(len(each)) for each in cells]
        for block, each, part in zip(blocks, cells, parts):
            if holds_ids:
                refuse_rounded(block, each, f"in {table.title(position)}, the id")
            marks.add(block, each, each.read(part, ids_are_text=True))
        numbers = np.concatenate(parts)
        filled = sum(np.count_nonzero(~each.missing()) for each in cells)
        if np.isfinite(numbers).sum() <= MOST * filled or any("|" in word for word in words):
            return [TRUTHS.get(word, word) for word in words]
        marks.check(table)
    rows = np.flatnonzero(np.isfinite(numbers))
    distinct, codes = np.unique(numbers[rows], return_inverse=True)
    if holds_ids or len(distinct) <= MOST_NUMBERS_AS_CATEGORIES:
        names = [f"{number:.15g}" for number in distinct.tolist()]
    else:
        deciles = np.searchsorted(np.quantile(numbers[rows], np.arange(1, 10) / 10), distinct)
        names = [f"decile {decile + 1}" for decile in deciles.tolist()]
    for row, code in zip(rows.tolist(), codes.tolist()):
        words[row] = names[code]
    return words


def _dates(table: Table, cells: list[Cells], position: int) -> np.ndarray | None:
    """Return a column as seconds since 1970, if it holds dates in a known order."""
    if not holds_dates(table.sample(position)):
        return None
    month_first, doubt = date_order(table, position)
    return None if doubt else np.concatenate([each.dates()[int(month_first)] for each in cells])
