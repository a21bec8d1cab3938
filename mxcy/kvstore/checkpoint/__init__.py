"""Checkpoints of which each rank writes its own part, and which any number of ranks can read.

A folder holds `checkpoint.json`, and the files of raw little-endian values that it names: one for each rank that wrote,
and as many again for each increment. It is replaced last, and only then are the files that it no longer names removed.
"""

from mxcy.kvstore.checkpoint.changes import Changes
from mxcy.kvstore.checkpoint.holdings import Holdings, Item
from mxcy.kvstore.checkpoint.reading import load, read_lazily, read_sharded, shapes_in
from mxcy.kvstore.checkpoint.writing import fold_checkpoint, save

__all__ = ["Changes", "Holdings", "Item", "fold_checkpoint", "load", "read_lazily", "read_sharded", "save", "shapes_in"]
