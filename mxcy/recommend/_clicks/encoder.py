"""Turning the rows of a log into a network's `ids` and `values`."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcy.recommend._clicks.layout import INDEX_BITS, LIBFFM, MOST_FIELDS, Layout
from mxcy.recommend._clicks.log import ClickLog
from mxcy.recommend._clicks.reading import read_like
from mxcy.recommend._clicks.spool import Rows, csr
from mxcy.recommend._clicks.vocabulary import Vocabulary
from mxcy.recommend._text import InputError, log


class Encoder(ABC):
    """A row has `fields`, of which the first `numbers` are continuous.

    The network's tables have one row for each field, which serves the features that have none of their own, and then
    one for each key of the `vocabulary`. `seen` and `unknown` count the features that `encode` meets.
    """

    fields, numbers = 1, 0

    def __init__(self, layout: Layout) -> None:
        self.layout, self.vocabulary = layout, Vocabulary()
        self.seen = self.unknown = 0

    def __len__(self) -> int:
        return self.fields + len(self.vocabulary)

    def read(self, source: Any, labelled: bool, sep: str | None) -> ClickLog:
        """Read rows like the training rows."""
        return read_like(self.layout, source, labelled, sep)

    def aligned(self, clicks: ClickLog) -> ClickLog:
        """Return a log in the form that `encode` takes, or raise an error if it is unlike the training rows."""
        if clicks.layout.format != self.layout.format:
            raise InputError(
                f"{clicks.name} is {clicks.layout.format}, and the model was trained on {self.layout.format}."
            )
        return clicks

    def learn(self, clicks: ClickLog, min_count: int, most: int) -> None:
        """Add the log's features to the vocabulary."""
        entries = map(self.entries, clicks.blocks())
        self.vocabulary, overflowed = self.vocabulary.extended(entries, min_count, most, clicks._team)
        if overflowed:
            log.warning(
                f"{clicks.name} has more than {most:,} features, so the rarest get no weights. Raise max_features."
            )

    def state(self) -> dict[str, Any]:
        """Return what is learnt, as arrays and values for JSON."""
        layout = dataclasses.asdict(self.layout)
        return {"layout": layout, "keys": self.vocabulary.keys, "scales": self.vocabulary.scales}

    @abstractmethod
    def entries(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the keys and the values of the rows' features."""

    @abstractmethod
    def encode(self, rows: Rows) -> Rows:
        """Return the rows with their features looked up."""

    @abstractmethod
    def inputs(self, encoded: Rows) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield ids, values and labels: once, or in several pieces if they would be too large."""

    def _find(self, keys: np.ndarray) -> np.ndarray:
        positions = self.vocabulary.find(keys)
        self.seen, self.unknown = self.seen + positions.size, self.unknown + int(np.count_nonzero(positions < 0))
        return positions


class EntryEncoder(Encoder):
    """For rows of keys and values, which are divided by their largest magnitude in training. Unknown keys add nothing.

    libffm's keys have a field, and all others are in one.
    """

    MOST_PLACES = 1 << 20

    def __init__(self, layout: Layout, fields: int = 1) -> None:
        super().__init__(layout)
        if type(fields) is not int or not 1 <= fields <= MOST_FIELDS:
            raise ValueError(f"it has {fields} fields")
        self.fields = fields

    @classmethod
    def fitted(cls, clicks: ClickLog) -> "EntryEncoder":
        own = max((int(rows.features[0].indices.max(initial=-1)) for rows in clicks.blocks()), default=-1)
        if (largest := max(clicks._team.gather(own))) < 0:
            raise InputError(f"{clicks.name}: no row has a feature.")
        return cls(clicks.layout, 1 + (largest >> INDEX_BITS) * (clicks.layout.format == LIBFFM))

    def state(self) -> dict[str, Any]:
        return super().state() | {"fields": self.fields}

    def entries(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return rows.features[0].indices.astype(np.uint64), rows.features[0].data

    def encode(self, rows: Rows) -> Rows:
        keys, values = self.entries(rows)
        positions = self._find(keys)
        known = positions >= 0
        positions, indptr = positions[known], np.append(0, known.cumsum())[rows.features[0].indptr]
        # A field that first appears in `partial_fit` joins the last.
        fields = np.minimum(keys[known] >> np.uint64(INDEX_BITS), self.fields - 1).astype(np.int64)
        columns = fields << 32 | positions + self.fields
        return Rows(rows.labels, (csr(values[known] / self.vocabulary.scales[positions], columns, indptr),))

    def inputs(self, encoded: Rows) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        matrix, count = encoded.features[0], len(encoded.labels)
        columns = matrix.indices.astype(np.int64, copy=False)
        bags = np.repeat(np.arange(count) * self.fields, np.diff(matrix.indptr)) + (columns >> 32)
        sizes = np.bincount(bags, minlength=count * self.fields)
        # Few widths make few shapes, each of which is compiled once.
        width = 1 << int(max(sizes.max(), 1) - 1).bit_length()
        if count > 1 and len(sizes) * width > self.MOST_PLACES:
            for half in np.array_split(np.arange(count), 2):
                yield from self.inputs(encoded.select(half))
            return
        places = bags * width + np.arange(len(bags)) - (sizes.cumsum() - sizes)[bags]
        ids, values = (np.zeros((count, self.fields, width), dtype) for dtype in (np.int32, np.float32))
        ids.ravel()[places], values.ravel()[places] = columns & 0xFFFFFFFF, matrix.data
        yield ids, values, encoded.labels
