"""What was read, as plain values to compare."""

import re

import numpy as np
import pytest

from mxcy.recommend import InputError, Source
from mxcy.recommend.data.rows import Rows
from mxcy.recommend.readers.delimited import TextTable


def refused(message):
    return pytest.raises(InputError, match=re.escape(message))


def listed(rows):
    """Return interactions as tuples of a user, an item, and those of rating, time and weight that there are."""
    ids = rows.user_ids.texts(rows.user_codes), rows.item_ids.texts(rows.item_codes)
    return list(zip(*ids, *(each.tolist() for each in (rows.ratings, rows.times, rows.weights) if each is not None)))


def joined(clicks):
    return Rows.joined(list(clicks.blocks()))


def content(clicks):
    """Return a log's columns, and the bits of its labels, cells and entries."""
    rows, kinds = joined(clicks), [(field.name, field.kind) for field in clicks.layout.fields]
    return kinds, [each.tobytes() for each in (rows.labels, rows.cells, *rows.entries)]


def column(clicks, name):
    return np.concatenate([rows.cells[:, clicks.columns.index(name)] for rows in clicks.blocks()]).tolist()


def cells(path, kvstore=None, **dialect):
    """Return all rows of a table of text, as lists of texts."""
    table = TextTable(Source(path, kvstore, **dialect))
    blocks = table.map(lambda block: zip(*(each.words() for each in block.columns.values())), range(table.width))
    return [list(row) for rows in blocks for row in rows]
