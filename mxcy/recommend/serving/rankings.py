"""The rankings of many users or items, computed a batch at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from mxcy.recommend.data.ids import Ids
from mxcy.recommend.serving._ranking import named

Ranking = list[tuple[str, float]]
# Yields the codes and the scores of each batch of the queries, in their order.
Batches = Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]


class Rankings(Iterator[tuple[str, Ranking]]):
    """An iterator of pairs of an id and its ranking. Memory does not grow with them.

    The queries are the `codes` of `ids`, and `titles` name those and the ranked `items`. Where there are `fallbacks`,
    they mark the queries that the model does not know, and that got popular items.
    """

    def __init__(
        self,
        titles: tuple[str, str],
        ids: Ids,
        codes: np.ndarray,
        items: Ids,
        batches: Batches,
        fallbacks: np.ndarray | None = None,
    ) -> None:
        self.titles, self.ids, self.codes, self.items = titles, ids, codes, items
        self.batches, self.fallbacks = batches, fallbacks
        self._pairs = self._named()

    def __next__(self) -> tuple[str, Ranking]:
        return next(self._pairs)

    def _named(self) -> Iterator[tuple[str, Ranking]]:
        done = 0
        for codes, scores in self.batches():
            yield from zip(self.ids.texts(self.codes[done : done + len(codes)]), named(codes, scores, self.items.names))
            done += len(codes)
