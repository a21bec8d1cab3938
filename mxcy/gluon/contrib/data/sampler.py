"""Sampling at a stride."""

import itertools
from collections.abc import Iterator

from mxcy.gluon.data.sampler import Sampler

__all__ = ["IntervalSampler"]


class IntervalSampler(Sampler):
    """Every `interval`-th index below `length`, from 0, and with `rollover` then from 1, and so on through all."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        if not 1 <= interval <= length:
            raise ValueError(f"interval must be from 1 to the length, {length}, and not {interval}.")
        self._runs = [range(start, length, interval) for start in range(interval if rollover else 1)]

    def __iter__(self) -> Iterator[int]:
        return itertools.chain.from_iterable(self._runs)

    def __len__(self) -> int:
        return sum(map(len, self._runs))
