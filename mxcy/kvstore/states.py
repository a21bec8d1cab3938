"""Between an optimizer's states as the ranks hold them, and as one process would."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from mxcy._core.array import from_numpy
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.kvstore.server import Value
from mxcy.optimizer import Optimizer, Updater


def _mapped(change: Callable[..., NDArray], rows: int, *states: Any) -> Any:
    """Return the first of some like states, with `change` of their arrays wherever those have `rows` rows."""
    first = states[0]
    if isinstance(first, list | tuple):
        return type(first)(_mapped(change, rows, *parts) for parts in zip(*states))
    return change(*states) if isinstance(first, NDArray) and first.shape[:1] == (rows,) else first


def merged(values: Iterable[Value], saved: Sequence[bytes], optimizer: Any) -> Updater:
    """Return the whole states, given each rank's `get_states`."""
    whole, parts = Updater(optimizer), [Updater(Optimizer()) for _ in saved]
    for part, content in zip(parts, saved):
        part.set_states(content)
    for value in values:
        holder, index = parts[value.owner], value.index
        if index not in holder.states:
            continue

        def interleaved(*shards: NDArray, rows: int = value.spec.shape[0] if value.is_table else 0) -> NDArray:
            stacked = np.stack([shard.asnumpy() for shard in shards], axis=1)
            return from_numpy(stacked.reshape(-1, *stacked.shape[2:])[:rows], cpu())

        whole.states[index] = holder.states[index]
        if value.is_table:
            whole.states[index] = _mapped(interleaved, len(value.array), *(part.states[index] for part in parts))
        if index in holder._counts:
            whole._counts[index] = holder._counts[index]
    return whole


def keep_own(values: Iterable[Value], updater: Updater, rank: int, ranks: int) -> None:
    """Cut the whole states that `updater` has been given down to one rank's part."""

    def shard(array: NDArray) -> NDArray:
        own = array.asnumpy()[rank::ranks]
        spare = np.zeros((-(-len(array) // ranks) - len(own), *own.shape[1:]), own.dtype)
        return from_numpy(np.concatenate([own, spare]), cpu())

    for value in values:
        if value.array is None:
            updater.states.pop(value.index, None)
        elif value.is_table and value.index in updater.states:
            updater.states[value.index] = _mapped(shard, value.spec.shape[0], updater.states[value.index])
