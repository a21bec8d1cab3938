"""Which rows have changed since the last incremental checkpoint.

A lazy optimizer changes the rows of its gradient. Any other write shows in an array's count of writes, and then the
whole weight counts as changed.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy.base import ROW_SPARSE
from mxcy.dense import NDArray
from mxcy.kvstore.checkpoint.holdings import Holdings, Item
from mxcy.kvstore.tables.states import leaves_of


def arrays_of(source: Any, updater: Any, slot: Any) -> list[Any]:
    """Return what holds a weight's values, and then each array of its state."""
    return [source, *leaves_of(getattr(updater, "states", {}).get(slot))]


def _stamps(arrays: list[Any]) -> list[int | None]:
    # Of the tables outside memory, only one on disk can be written.
    return [array._stamp if isinstance(array, NDArray) else getattr(array, "version", 0) for array in arrays]


class _Followed:
    def __init__(self, arrays: list[Any], rows: int) -> None:
        self.arrays, self.stamps, self.is_changed = arrays, _stamps(arrays), np.zeros(rows, bool)

    def is_of(self, arrays: list[Any]) -> bool:
        return len(arrays) == len(self.arrays) and all(map(operator.is_, arrays, self.arrays))

    def is_intact(self) -> bool:
        return None not in self.stamps and self.stamps == _stamps(self.arrays)


class Changes:
    """It follows nothing until `start`, which a save calls with the id of the checkpoint that it has committed."""

    def __init__(self) -> None:
        self.since: str | None = None
        self._followed: dict[Any, _Followed] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Changes, ()

    def start(self, holdings: Holdings, checkpoint_id: str) -> None:
        self.since, self._followed = checkpoint_id, {}
        for item in holdings.written:
            arrays = arrays_of(item.source, holdings.updater, item.slot)
            shapes = [array.shape if isinstance(array, NDArray) else item.spec.shape for array in arrays]
            if all(shape and shape[0] == shapes[0][0] for shape in shapes):
                self._followed[item.slot] = _Followed(arrays, shapes[0][0])

    def rows_of(self, item: Item, updater: Any) -> np.ndarray | None:
        """Return the places of the changed rows in what this rank holds of a weight, or None if any may have."""
        followed = self._followed.get(item.slot)
        if followed and followed.is_of(arrays_of(item.source, updater, item.slot)) and followed.is_intact():
            return np.flatnonzero(followed.is_changed)
        return None

    def step(
        self, update: Callable[..., None], optimizer: Any, slots: Sequence[Any], grads: Sequence[Any], weights: Any
    ) -> None:
        """Call `update(slots, grads, weights)`, and note the rows that `optimizer` changes in it."""
        if not self._followed:
            update(slots, grads, weights)
            return
        # Out of the list until the step is noted, so that after an error they count as wholly changed.
        taken = [(slot, grad, self._followed.pop(slot, None)) for slot, grad in zip(slots, grads)]
        kept = [(slot, grad, x) for slot, grad, x in taken if x and grad.stype == ROW_SPARSE and x.is_intact()]
        update(slots, grads, weights)
        for slot, grad, followed in kept if optimizer._is_lazy() else ():
            followed.is_changed[grad.indices.asnumpy()] = True
            followed.stamps, self._followed[slot] = _stamps(followed.arrays), followed
