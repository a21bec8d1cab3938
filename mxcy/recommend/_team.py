"""The processes that train one model together."""

from collections.abc import Callable
from typing import Any, TypeVar

import mxcy as mx
from mxcy.recommend._text import InputError

_Result = TypeVar("_Result")


class Team:
    """The ranks of an MPI job, if `kvstore` names a dist store, and otherwise this process alone."""

    def __init__(self, kvstore: Any = None) -> None:
        if isinstance(kvstore, mx.kv.DistKVStore):
            raise InputError("Give a model the name of a dist store: each of its Trainers needs one of its own.")
        self.is_distributed = isinstance(kvstore, str) and kvstore.lower().startswith("dist")
        self._store = mx.kv.create(kvstore) if self.is_distributed else None
        self.rank: int = self._store.rank if self._store else 0
        self.size: int = self._store.num_workers if self._store else 1

    def gather(self, value: Any) -> list[Any]:
        """Wait for all ranks, and return each one's plain `value`."""
        return self._store.gather(value) if self._store else [value]

    def lead(self, action: Callable[[], _Result]) -> _Result:
        """Call `action` on rank 0 alone, and return its plain result on all, so that they decide alike."""
        return self.gather(None if self.rank else action())[0]
