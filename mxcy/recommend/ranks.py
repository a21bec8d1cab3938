"""The processes that read one input, and train one model, together."""

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np

import mxcy as mx
from mxcy.recommend.messages import InputError

_Result = TypeVar("_Result")


class Team:
    """The ranks of an MPI job, if `kvstore` names a dist store, and otherwise this process alone.

    All ranks call its methods, in the same order.
    """

    def __init__(self, kvstore: object = None) -> None:
        if not isinstance(kvstore, str | None) and isinstance(kvstore, mx.kv.DistKVStore):
            raise InputError("Give a model the name of a dist store: each of its Trainers needs one of its own.")
        self.kvstore = kvstore if isinstance(kvstore, str) and kvstore.lower().startswith("dist") else None
        self.is_distributed = self.kvstore is not None
        self._store = mx.kv.create(self.kvstore) if self.kvstore else None
        self.rank: int = self._store.rank if self._store else 0
        self.size: int = self._store.num_workers if self._store else 1

    def gather(self, value: _Result) -> list[_Result]:
        """Wait for all ranks, and return each one's plain `value`."""
        return self._store.gather(value) if self._store else [value]

    def lead(self, action: Callable[[], _Result]) -> _Result:
        """Call `action` on rank 0 alone, and return its plain result on all, so that they decide alike."""
        return cast(_Result, self.gather(None if self.rank else action())[0])

    def together(self, action: Callable[[], _Result]) -> _Result:
        """Return what `action` gives here. If it finds bad input on any rank, all raise the first such rank's error."""
        if self.size == 1:
            return action()
        try:
            result, problem = action(), None
        except InputError as error:
            problem = str(error)
        if problems := list(filter(None, self.gather(problem))):
            raise InputError(problems[0])
        return result

    def exchange(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Send each rank its array, and return those that came."""
        return self._store.exchange(arrays) if self._store else list(arrays)

    def joined(self, array: np.ndarray) -> np.ndarray:
        """Return the arrays of all ranks, one after another."""
        return array if self.size == 1 else np.concatenate(self.exchange([array] * self.size))

    def joined_parts(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Return the parts of all ranks as one array. A rank may have none, as long as one has."""
        kinds = self.gather((parts[0].dtype.str, parts[0].shape[1:]) if parts else None)
        dtype, shape = next(filter(None, kinds))
        return self.joined(np.concatenate([np.empty((0, *shape), dtype), *parts]))

    def share(self, count: int) -> tuple[int, int]:
        """Return where this rank's run of `count` things begins and ends."""
        return count * self.rank // self.size, count * (self.rank + 1) // self.size


ALONE = Team()
