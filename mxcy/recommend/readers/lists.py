"""Files with a user and their items on each line, or with the items of a session."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.matrices import row_numbers
from mxcy.recommend.messages import InputError, log, shown
from mxcy.recommend.readers.cells import Cells, TextCells
from mxcy.recommend.readers.division import own_parts
from mxcy.recommend.readers.interaction_tables import InteractionTable
from mxcy.recommend.readers.roles import Roles
from mxcy.recommend.readers.sources import Source
from mxcy.recommend.readers.tables import Block, Table
from mxcy.recommend.readers.words import word_blocks


def read_lists(source: Source, keeps_all: bool) -> Interactions:
    rows = InteractionTable(Roles(_ListTable(source), {"user": 1, "item": 2}), None, keeps_all).read()
    user, item = shown(rows.user_ids[0]), shown(rows.item_ids[0])
    if source.format == "sessions":
        log.info(f"{source.name}: each line is the items ({item}) of a session, which counts as a user ({user}).")
        return rows
    # In such a file each user has one line, whereas many sessions start with the same item.
    if "format" not in source.dialect and np.count_nonzero(np.diff(rows.user_codes)) >= len(rows.user_ids) * len(
        source.files
    ):
        cause = "several lines start with the same word, which may be a user, or the first item of a session"
        raise InputError(f"{source.name}: {cause}. Say which, with the format 'lists' or 'sessions'.")
    log.info(f"{source.name}: each line is a user ({user}) and then their items ({item}).")
    return rows


class _ListTable(Table):
    """Has a row of a user and an item for each item. A session's id is its place, so that no other file has it."""

    separator = " "

    def __init__(self, source: Source) -> None:
        super().__init__(source, None, 2)

    def _sample(self, position: int) -> Cells:
        return TextCells.of([])

    def pending(self, positions: Sequence[int]) -> Iterator[Callable[[], Block]]:
        return (functools.partial(self._pairs, *lines) for lines in word_blocks(own_parts(self.source)))

    def _pairs(self, block: Block, firsts: np.ndarray) -> Block:
        words, rows = block.columns[0], row_numbers(firsts)
        if self.source.format == "sessions":
            sessions = TextCells.of([block.place(first) for first in firsts[:-1].tolist()])
            return block._replace(columns={0: sessions.take(rows), 1: words})
        is_item = np.ones(len(words), bool)
        is_item[firsts[:-1]] = False
        return block._replace(columns={0: words.take(firsts[rows]), 1: words}).take(is_item)
