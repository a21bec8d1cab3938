"""The rankings of many users or items, computed a batch at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mxcy.recommend.data.ids import Ids
from mxcy.recommend.serving._ranking import named
from mxcy.recommend.serving.tables import Column, Table
from mxcy.recommend.storage import StrPath

Ranking = list[tuple[str, float]]
# Yields the codes and the scores of each batch of the queries, in their order.
Batches = Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]


class Rankings(Iterator[tuple[str, Ranking]]):
    """An iterator of pairs of an id and its ranking, or a table with a row for each ranked item.

    Either is computed as it is read, so memory does not grow with it. The table's columns are the two `titles`, with
    ids in the type that they came in, "rank" from 1, and "score". pyarrow, polars and DuckDB read it as a stream.

    The queries are the `codes` of `ids`. Where there are `fallbacks`, they mark the queries that the model does not
    know, and that got popular items; the table then has the column "fallback" too.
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

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table().stream()

    def to_pandas(self) -> Any:
        """Return the whole table as a DataFrame."""
        return self._table().to_pandas()

    def write(self, path: StrPath) -> None:
        """Write the table to a .parquet, .csv or .tsv file. If that fails, an older file stays whole."""
        self._table().write(path)

    def _table(self) -> Table:
        columns: dict[str, Column] = dict(zip(self.titles, (self.ids, self.items)))
        columns |= {"rank": np.int32, "score": np.float32} | ({} if self.fallbacks is None else {"fallback": np.bool_})
        return Table(columns, self._rows)

    def _rows(self) -> Iterator[list[np.ndarray]]:
        done = 0
        for codes, scores in self.batches():
            queries, places = np.nonzero(filled := codes >= 0)
            marks = [] if self.fallbacks is None else [self.fallbacks[done + queries]]
            yield [self.codes[done + queries], codes[filled], places + 1, scores[filled], *marks]
            done += len(codes)

    def _named(self) -> Iterator[tuple[str, Ranking]]:
        done = 0
        for codes, scores in self.batches():
            yield from zip(self.ids.texts(self.codes[done : done + len(codes)]), named(codes, scores, self.items.names))
            done += len(codes)
