"""Forms of weights that are worth keeping from call to call, such as a reordered copy."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar

from mxcy._core import backlog
from mxcy._core.array import Array
from mxcy.ops.operator import Operator, Value


class Memo:
    """The results of `compute(arrays)` for the latest arrays, until one of them is written."""

    def __init__(self) -> None:
        # Replaced as a whole, so that threads need no lock.
        self._latest: tuple[list[weakref.ref], list[int | None], list[Any]] = [], [None], []

    def __call__(self, arrays: Sequence[Any], compute: Callable[[Sequence[Any]], list[Any]]) -> list[Any]:
        stamps = [array._stamp for array in arrays]
        sources, known, results = self._latest
        is_same = stamps == known and None not in stamps and all(kept() is x for kept, x in zip(sources, arrays))
        if not is_same or any(result._stamp is None for result in results):
            results = compute(arrays)
            # Work that is put off may yet be dropped, and its results would then never get values.
            if not backlog.held:
                self._latest = [weakref.ref(array) for array in arrays], stamps, results
        return results


# By the `id` of each living weight, since arrays compare value by value.
_memos: dict[int, tuple[Operator, Memo]] = {}


class Preparing(Operator):
    """A graph for inference keeps this operator's result, and all that leads to it, until a weight changes.

    One for training does so where the result follows from CSR matrices alone.
    """

    @property
    def form(self) -> Hashable:
        """Equal for operators of one type that make the same result of the same weight."""
        return tuple(self.attributes.values())

    def kept(self, weight: Value) -> Value:
        """Apply the operator. Eager code gets the same array again, so it must only read it."""
        if not isinstance(weight, Array):
            return self(weight)
        op, memo = _memos.get(id(weight), (None, None))
        if memo is None:
            weakref.finalize(weight, _memos.pop, id(weight), None)
        if op is not self or memo is None:
            memo = Memo()
            _memos[id(weight)] = self, memo
        return memo([weight], lambda arrays: [self(*arrays)])[0]


class OfLatest(Preparing):
    """Eager code keeps the result for the latest array only, since there may be many, such as a data set's batches."""

    _latest_id: ClassVar[int] = 0

    def kept(self, weight: Value) -> Value:
        if isinstance(weight, Array) and id(weight) != OfLatest._latest_id:
            if OfLatest._latest_id in _memos:
                _memos[OfLatest._latest_id] = self, Memo()
            OfLatest._latest_id = id(weight)
        return super().kept(weight)
