"""Giving the shards of a table rank 0's values, a few megabytes at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcy._core.array import borrow, from_parts, to_numpy
from mxcy.base import ROW_SPARSE
from mxcy.dense import NDArray
from mxcy.kvstore._routing import split, summed
from mxcy.kvstore.blueprint import Blueprint
from mxcy.kvstore.job import Job
from mxcy.kvstore.server import Value
from mxcy.kvstore.tables import Sharded, Table, on_host, pieces_of


def fill_table(job: Job, value: Value, source: NDArray | Table, purpose: str) -> None:
    """Every rank calls this. A table that another store has sharded is shared with it, and not copied."""
    rule = job.agree(purpose, source if isinstance(source, Blueprint) else None)[0]
    if value.array is None:
        value.make_shard(job.size)
    if rule is not None:
        blueprint = Blueprint(*rule)
        for places in pieces_of(value.array._spec):
            _write_rows(value.array, places, blueprint.rows(np.arange(places.start, places.stop) * job.size + job.rank))
    elif isinstance(source, Sharded):
        value.array = source.value.array
    else:
        value.array[:] = 0
        pieces = (
            _parcels(on_host(source), value, job.size) if isinstance(source, NDArray) and not job.rank else iter(())
        )
        while (parcel := job.meet(purpose, None, next(pieces, None))[0].body).size:
            (rows,) = summed([parcel], [value.array], [value.gradient_spec])
            _write_rows(value.array, to_numpy(rows.indices), to_numpy(rows.data))


def _write_rows(shard: NDArray, places: Any, rows: np.ndarray) -> None:
    borrow(lambda values: values.__setitem__(places, rows), (), (shard,))


def _parcels(whole: Any, value: Value, ranks: int) -> Iterator[list[np.ndarray]]:
    is_sparse = whole.stype == ROW_SPARSE
    count = borrow(lambda parts: len(parts[1]), (whole,)) if is_sparse else len(whole)
    for piece in pieces_of(value.spec.replace((count, *whole.shape[1:]))):

        def cut(parts: Any, piece: slice = piece) -> NDArray:
            if is_sparse:
                return from_parts(value.spec, parts[0][piece], parts[1][piece])
            return from_parts(value.spec, parts[piece], np.arange(piece.start, piece.stop))

        yield split([borrow(cut, (whole,))], ranks)
