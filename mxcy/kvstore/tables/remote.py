"""Tables that are not in this process as a whole, and getting the rows that a batch needs of them."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy._core.array import Spec, borrow, from_numpy, from_parts, to_numpy
from mxcy._core.dispatch import invoke, is_recording
from mxcy._tape import Scope
from mxcy.base import CSR, DENSE, ROW_SPARSE, MXNetError
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.dense.array import zeros_of
from mxcy.kvstore.arrays import checked_rows
from mxcy.kvstore.tables.in_file import InFile
from mxcy.kvstore.tables.lazy_init import LazyInit
from mxcy.ndarray.serialization import InPieces
from mxcy.ops.embedding import Group
from mxcy.ops.indexing import Take
from mxcy.ops.slicing import Concat

_PIECE_VALUES = 1 << 20


class Sharded(NamedTuple):
    """A table in a dist store."""

    store: Any
    value: Any


class Cached(ABC):
    """A table that keeps some of its rows in memory."""

    @abstractmethod
    def fetch(self, grouped_ids: NDArray, for_training: bool) -> NDArray:
        """Return a row_sparse array on the host. Only rows that are fetched `for_training` enter the cache."""


Table = LazyInit | InFile | Sharded | Cached
# A table, the row_sparse spec that its rows should have, and arrays of ids or CSR batches.
Wanted = tuple[Table, Spec, Sequence[Any]]
_groupers: dict[int, Group] = {}


def on_host(array: NDArray) -> NDArray:
    return array.copyto(cpu()) if array._spec.ctx.device_type == "gpu" else array


def pieces_of(spec: Spec, shards: int = 1) -> Iterator[slice]:
    """Cut the rows into runs that take a few megabytes each, in all of the `shards` together."""
    step = max(1, _PIECE_VALUES // max(1, shards * math.prod(spec.shape[1:])))
    return (slice(start, min(start + step, spec.shape[0])) for start in range(0, spec.shape[0], step))


def ids_in_pieces(spec: Spec) -> Iterator[np.ndarray]:
    return (np.arange(piece.start, piece.stop) for piece in pieces_of(spec))


def all_rows(rows: Callable[[np.ndarray], np.ndarray], spec: Spec) -> Iterator[np.ndarray]:
    """Yield a table in pieces, given what reads some of its rows."""
    return map(rows, ids_in_pieces(spec))


def rows_at(source: Any, ids: np.ndarray) -> np.ndarray:
    """Return the rows with int64 ids of an array, or of a table of this process."""
    if not isinstance(source, NDArray):
        return source.rows(ids)
    with Scope(False, None):
        return to_numpy(on_host(Take()(source, from_numpy(ids, source.context))))


def _joined(sources: Sequence[Any]) -> Any:
    """Return one array on the host that has all the ids."""
    arrays: list[Any] = [on_host(each) if isinstance(each, NDArray) else from_numpy(each, cpu()) for each in sources]
    if len(arrays) == 1:
        return arrays[0]
    arrays = [array.indices if array.stype == CSR else array for array in arrays]
    dtype = arrays[0].dtype if len({array.dtype for array in arrays}) == 1 else np.float64
    flat = [array._view(array._spec.replace((array.size,), ctx=cpu())).astype(dtype, copy=False) for array in arrays]
    return invoke(Concat(dim=0), tuple(flat))


def _grouped(ids: NDArray, count: int) -> NDArray:
    return invoke(_groupers.get(count) or _groupers.setdefault(count, Group(count)), (ids,))


def fetch_rows(wanted: Sequence[Wanted]) -> list[NDArray]:
    """Return a row_sparse array of the named rows of each table. The tables of a store share one exchange."""
    results: list[Any] = [None] * len(wanted)
    by_store: dict[Any, tuple[list[int], list[Any], list[NDArray]]] = {}
    for_training = is_recording()
    with Scope(False, None):
        for at, (table, spec, sources) in enumerate(wanted):
            ids = _joined(sources)
            if isinstance(table, Cached):
                _check_ids([table], [grouped := _grouped(ids, spec.shape[0])])
                results[at] = table.fetch(grouped, for_training)
                continue
            if not isinstance(table, Sharded):
                rows = np.unique(checked_rows(ids.indices if ids.stype == CSR else ids, spec.shape[0], "A table"))
                results[at] = from_parts(spec.replace(ctx=cpu()), table.rows(rows), rows)
                continue
            positions, values, groups = by_store.get(table.store) or by_store.setdefault(table.store, ([], [], []))
            positions.append(at)
            values.append(table.value)
            groups.append(_grouped(ids, spec.shape[0]))
        for store, (positions, values, groups) in by_store.items():
            _check_ids(values, groups)
            for at, rows in zip(positions, store._fetch(values, groups)):
                results[at] = rows
        return [rows if rows._spec is spec else _as_in(spec, rows) for rows, (_, spec, _) in zip(results, wanted)]


def _as_in(spec: Spec, rows: NDArray) -> NDArray:
    return rows.astype(spec.dtype, copy=False).as_in_context(spec.ctx)


def _check_ids(values: list[Any], groups: list[NDArray]) -> None:
    for value, group in zip(values, groups):
        try:
            group.wait_to_read()
        except MXNetError as error:
            raise MXNetError(f"{value.name!r}: {str(error).removeprefix(f'{Group.name}: ')}") from None


def whole_of(table: Table, spec: Spec) -> NDArray:
    """Return a copy of all of a table, with the given spec. Other ranks need not ask for it too."""
    host = spec.replace(stype=ROW_SPARSE, ctx=cpu())
    with Scope(False, None):
        whole = zeros_of(host.replace(stype=DENSE))
        for ids in ids_in_pieces(spec):
            (rows,) = fetch_rows([(table, host, [ids])])
            borrow(lambda parts, values: values.__setitem__(parts[1], parts[0]), (rows,), (whole,))
        return (whole if spec.stype == DENSE else whole.tostype(ROW_SPARSE)).as_in_context(spec.ctx)


class Unfetched(InPieces):
    """Stands for all of a table. It is saved a few megabytes at a time, and only `copy` makes it whole."""

    def __init__(self, table: Table, spec: Spec) -> None:
        super().__init__(spec, functools.partial(_fetched_pieces, table, spec))
        self._table = table

    def __len__(self) -> int:
        return self.spec.shape[0]

    def copy(self) -> NDArray:
        return whole_of(self._table, self.spec)


class FileRows(InPieces):
    """Lets an `InFile` be saved again."""

    def __init__(self, source: InFile) -> None:
        self.rows, self.copy = source.rows, source.copy
        super().__init__(source.spec, functools.partial(all_rows, source.rows, source.spec))


def _fetched_pieces(table: Table, spec: Spec) -> Iterator[np.ndarray]:
    host = spec.replace(stype=ROW_SPARSE, ctx=cpu())
    for ids in ids_in_pieces(spec):
        with Scope(False, None):
            rows: Any = fetch_rows([(table, host, [ids])])[0]
        yield to_numpy(rows.data)
