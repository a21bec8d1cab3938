"""Orders in which to read a data set."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mxcy.base import one_of
from mxcy.io._batch import positive

__all__ = ["BatchSampler", "FilterSampler", "RandomSampler", "Sampler", "SequentialSampler"]


class Sampler:
    """The base class of samplers, which define `__iter__` over indices and, if they know it, `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise TypeError(f"{type(self).__name__} must define __iter__.")

    def __len__(self) -> int:
        raise TypeError(f"{type(self).__name__} must define __len__.")


class _Listed(Sampler):
    _indices: range | list[int]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class SequentialSampler(_Listed):
    """`length` indices in order, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._indices = range(start, start + length)


class RandomSampler(_Listed):
    """The indices below `length`, in a new order for each pass, drawn from `numpy.random`."""

    def __init__(self, length: int) -> None:
        self._indices = range(length)

    def __iter__(self) -> Iterator[int]:
        order = np.random.permutation(len(self))
        # Python's integers take five times the memory, so they are made as needed.
        return itertools.chain.from_iterable(order[at : at + 4096].tolist() for at in range(0, len(order), 4096))


class FilterSampler(_Listed):
    """The indices of the samples of `dataset` for which `fn` is true."""

    def __init__(self, fn: Callable[[Any], Any], dataset: Any) -> None:
        self._indices = [at for at in range(len(dataset)) if fn(dataset[at])]


class BatchSampler(Sampler):
    """Lists of `batch_size` indices from `sampler`.

    `last_batch` decides on those that do not fill a list: "keep" yields them, "discard" leaves them out, and
    "rollover" starts the next pass with them.
    """

    def __init__(self, sampler: Any, batch_size: int, last_batch: str = "keep") -> None:
        one_of("last_batch", last_batch, ("keep", "discard", "rollover"))
        self._sampler, self._batch_size, self._last_batch = sampler, positive("batch_size", batch_size), last_batch
        self._carried: list[Any] = []

    def __iter__(self) -> Iterator[list[Any]]:
        indices, self._carried = itertools.chain(self._carried, self._sampler), []
        while batch := list(itertools.islice(indices, self._batch_size)):
            if len(batch) == self._batch_size or self._last_batch == "keep":
                yield batch
            elif self._last_batch == "rollover":
                self._carried = batch

    def __len__(self) -> int:
        extra = self._batch_size - 1 if self._last_batch == "keep" else len(self._carried)
        return (len(self._sampler) + extra) // self._batch_size
