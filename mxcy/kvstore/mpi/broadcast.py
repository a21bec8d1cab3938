"""Starting keys alike on all ranks, with rank 0's values. Those of a table pass a few megabytes at a time."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcy._core.array import borrow, from_parts, to_numpy
from mxcy.base import ROW_SPARSE, MXNetError
from mxcy.dense import NDArray
from mxcy.kvstore.mpi._routing import split, summed
from mxcy.kvstore.mpi.job import NOTHING, Job
from mxcy.kvstore.mpi.server import Value, flattened, unflattened
from mxcy.kvstore.tables.in_file import InFile
from mxcy.kvstore.tables.lazy_init import LazyInit
from mxcy.kvstore.tables.remote import Sharded, on_host, pieces_of


def require_alike(job: Job, kind: str, values: list[Value]) -> None:
    """Raise an error on every rank unless all start the same keys, in the same kind of store."""
    own = [f"store {kind!r}", *[f"key {value.key!r} as {value.spec}{_on_gpu(value)}" for value in values]]
    everyone = job.agree("init", own)
    for rank, theirs in enumerate(everyone):
        for at, (first, other) in enumerate(itertools.zip_longest(everyone[0], theirs, fillvalue="nothing")):
            if first != other:
                name = f" (here {values[at - 1].name!r})" if 0 < at <= len(values) else ""
                raise MXNetError(f"The ranks disagree{name}: rank 0 has {first}, and rank {rank} has {other}.")


def _on_gpu(value: Value) -> str:
    return " on a GPU" if value.spec.ctx.device_type == "gpu" else ""


def fill_dense(job: Job, value: Value, source: NDArray | None, purpose: str) -> None:
    """Every rank calls this, and only rank 0 has a `source`."""
    body = NOTHING if source is None else flattened([source]).view(np.uint8)
    (array,) = unflattened(job.meet(purpose, None, [body] * job.size)[0].body, [value.spec])
    if value.array is not None:
        value.array._assign(array)
    value.spread(array)


def fill_table(job: Job, value: Value, source: Any, purpose: str) -> None:
    """Every rank calls this. A table that another store has sharded is shared with it, and not copied."""
    rule = job.agree(purpose, source if isinstance(source, LazyInit) else None)[0]
    if value.array is None:
        value.make_shard(job.size)
    if rule is not None:
        lazy_init = LazyInit(*rule)
        for places in pieces_of(value.array._spec):
            _write_rows(value.array, places, lazy_init.rows(np.arange(places.start, places.stop) * job.size + job.rank))
    elif isinstance(source, Sharded):
        value.array = source.value.array
    else:
        value.array[:] = 0
        pieces = iter(()) if job.rank or isinstance(source, LazyInit) else _parcels(source, value, job.size)
        while (parcel := job.meet(purpose, None, next(pieces, None))[0].body).size:
            (rows,) = summed([parcel], [value.array], [value.gradient_spec])
            _write_rows(value.array, to_numpy(rows.indices), to_numpy(rows.data))


def _write_rows(shard: NDArray, places: Any, rows: np.ndarray) -> None:
    borrow(lambda values: values.__setitem__(places, rows), (), (shard,))


def _parcels(source: NDArray | InFile, value: Value, ranks: int) -> Iterator[list[np.ndarray]]:
    if isinstance(source, InFile):
        for piece in pieces_of(value.spec):
            ids = np.arange(piece.start, piece.stop)
            yield split([from_parts(value.spec, source.rows(ids), ids)], ranks)
        return
    whole = on_host(source)
    is_sparse = whole.stype == ROW_SPARSE
    count = borrow(lambda parts: len(parts[1]), (whole,)) if is_sparse else len(whole)
    for piece in pieces_of(value.spec.replace((count, *whole.shape[1:]))):

        def cut(parts: Any, piece: slice = piece) -> NDArray:
            if is_sparse:
                return from_parts(value.spec, parts[0][piece], parts[1][piece])
            return from_parts(value.spec, parts[piece], np.arange(piece.start, piece.stop))

        yield split([borrow(cut, (whole,))], ranks)
