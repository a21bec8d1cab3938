"""The processes that read one input, and train one model, together."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

import mxcy as mx
from mxcy.recommend._text import InputError

_Result = TypeVar("_Result")


class Team:
    """The ranks of an MPI job, if `kvstore` names a dist store, and otherwise this process alone.

    All ranks call its methods, in the same order.
    """

    def __init__(self, kvstore: Any = None) -> None:
        if isinstance(kvstore, mx.kv.DistKVStore):
            raise InputError("Give a model the name of a dist store: each of its Trainers needs one of its own.")
        self.is_distributed = isinstance(kvstore, str) and kvstore.lower().startswith("dist")
        self.kvstore = kvstore if self.is_distributed else None
        self._store = mx.kv.create(kvstore) if self.is_distributed else None
        self.rank: int = self._store.rank if self._store else 0
        self.size: int = self._store.num_workers if self._store else 1

    def gather(self, value: Any) -> list[Any]:
        """Wait for all ranks, and return each one's plain `value`."""
        return self._store.gather(value) if self._store else [value]

    def lead(self, action: Callable[[], _Result]) -> _Result:
        """Call `action` on rank 0 alone, and return its plain result on all, so that they decide alike."""
        return self.gather(None if self.rank else action())[0]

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

    def united(self, words: list[str], codes: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Return the distinct words of all ranks in order of first appearance, and all their codes among those."""
        if self.size == 1:
            return words, codes
        known = dict(zip(dict.fromkeys(itertools.chain.from_iterable(self.gather(words))), itertools.count()))
        return list(known), self.joined(np.fromiter(map(known.get, words), np.int32)[codes])

    def share(self, count: int) -> tuple[int, int]:
        """Return where this rank's run of `count` things begins and ends."""
        return count * self.rank // self.size, count * (self.rank + 1) // self.size


ALONE = Team()
