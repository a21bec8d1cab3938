"""Between an optimizer's states as the ranks hold them, and as one process would."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mxcy._core.array import borrow, spec_of
from mxcy.base import DENSE
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.dense.array import zeros_of
from mxcy.kvstore.mpi.job import NOTHING
from mxcy.kvstore.mpi.server import STATE_ROWS, STATES, Server, Value
from mxcy.kvstore.tables.in_file import InFile, in_memory
from mxcy.kvstore.tables.remote import pieces_of
from mxcy.kvstore.tables.states import mapped_state
from mxcy.ndarray.serialization import InPieces
from mxcy.optimizer import Optimizer, Updater

# Sends a request about some values to every rank, and returns their replies in order.
Ask = Callable[[list[Value], dict[str, Any]], list[np.ndarray]]


def merged(server: Server, request: Callable[[list[Value]], dict[str, Any]]) -> Updater:
    """Return the whole states, to be saved. Those of tables are fetched in pieces while they are written."""
    own, values, ranks = server.updater, list(server.values.values()), range(server.job.size)

    def ask(wanted: list[Value], details: dict[str, Any]) -> list[np.ndarray]:
        replies = server.job.ask(dict.fromkeys(ranks, (request(wanted) | details, NOTHING)))
        return [replies[rank] for rank in ranks]

    whole, parts = Updater(own.optimizer), [Updater(Optimizer()) for _ in ranks]
    # What this rank holds too is taken from here: an owner may answer before the sums of the last step have reached it.
    for part, reply in zip(parts, ask([value for value in values if value.array is None], {"mode": STATES})):
        part.set_states(reply.tobytes())
    for value in values:
        holder, index = parts[value.owner] if value.array is None else own, value.index
        if index in holder.states:
            state = holder.states[index]
            whole.states[index] = _in_pieces(value, state, ask) if value.is_table else state
        if index in holder._counts:
            whole._counts[index] = holder._counts[index]
    return whole


def _in_pieces(value: Value, state: Any, ask: Ask) -> Any:
    """Return a table's whole state, given this rank's shard of it."""
    numbers, length = itertools.count(), value.spec.shape[0]

    def pieces(shard: NDArray, number: int) -> Iterator[np.ndarray]:
        left = length
        for piece in pieces_of(shard._spec, -(-length // len(shard))):
            replies = ask([value], {"mode": STATE_ROWS, "array": number, "rows": [piece.start, piece.stop]})
            rows = np.stack([reply.reshape(piece.stop - piece.start, -1) for reply in replies], axis=1)
            yield (rows := rows.reshape(-1, rows.shape[2])[:left])
            left -= len(rows)

    def whole(shard: NDArray) -> InPieces:
        spec = shard._spec.replace((length, *shard.shape[1:]), stype=DENSE)
        return InPieces(spec, functools.partial(pieces, shard, next(numbers)))

    return mapped_state(whole, state, len(value.array))


def keep_own(values: Iterable[Value], rank: int, ranks: int, contents: dict[Any, Any]) -> dict[Any, Any]:
    """Return what an `Updater` saved, with one rank's part of the states. Arrays that are `InFile` are read here."""

    def shard(whole: NDArray | InFile) -> NDArray:
        rows_of = whole.rows if isinstance(whole, InFile) else whole.asnumpy().__getitem__
        spec = spec_of((-(-whole.shape[0] // ranks), *whole.shape[1:]), whole.dtype, DENSE, cpu())

        def fill(target: np.ndarray) -> None:
            for piece in pieces_of(spec):
                ids = np.arange(piece.start * ranks + rank, min(piece.stop * ranks, whole.shape[0]), ranks)
                target[piece][: len(ids)] = rows_of(ids)

        borrow(fill, (), (array := zeros_of(spec),))
        return array

    states = contents["states"]
    for value in values:
        if value.array is None:
            states.pop(value.index, None)
        elif value.is_table and value.index in states:
            states[value.index] = mapped_state(shard, states[value.index], value.spec.shape[0])
    return mapped_state(in_memory, contents)
