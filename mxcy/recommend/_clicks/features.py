"""The features of a table's cells. Saved models depend on these definitions, which docs/recommenders.md gives."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcy.recommend import _cells
from mxcy.recommend._clicks.encoder import Encoder
from mxcy.recommend._clicks.layout import CATEGORIES, DATES, EMPTY, NUMBERS, Layout, are_quantiles, is_missing
from mxcy.recommend._clicks.log import ClickLog
from mxcy.recommend._clicks.spool import Rows
from mxcy.recommend._text import InputError, log, shown

SAMPLED_ROWS, SAMPLED_CELLS = 1 << 16, 1 << 21


@dataclasses.dataclass
class Scale:
    """How a column of numbers is spread. `counts` have a long tail. With `exact`, each number is also a category."""

    percentiles: list[float]
    counts: bool
    exact: bool

    def __post_init__(self) -> None:
        if not (are_quantiles(self.percentiles, 99) and isinstance(self.counts, bool) and isinstance(self.exact, bool)):
            raise ValueError("the spread of a column of numbers makes no sense")

    @classmethod
    def fitted(cls, name: str, cells: np.ndarray, labels: np.ndarray) -> "Scale":
        values, labels = cells[~np.isnan(cells)], labels[~np.isnan(cells)]
        if not len(values):
            return cls([0.0] * 99, False, False)
        percentiles = np.percentile(values, np.arange(1, 100), method="lower")
        # Ages, years and times have no long tail.
        whole = bool((values == values.round()).all())
        counts = whole and bool(values.max() / 8 >= max(1, percentiles[49]))
        # An id may matter only together with another, which its own labels cannot show.
        like_id = whole and (name.endswith("id") or (not counts and 2 * len(np.unique(values)) <= len(values)))
        exact = like_id or _acts_as_id(values, np.searchsorted(percentiles[9::10], values), labels)
        return cls(percentiles.tolist(), counts, exact)

    def ranks(self, cells: np.ndarray) -> np.ndarray:
        """Return each number's place among the training numbers, from -2 to 2, and 0 for other cells."""
        places = np.searchsorted(self.percentiles, cells, "left") + np.searchsorted(self.percentiles, cells, "right")
        return np.where(np.isnan(cells), 0, 2 * places / len(self.percentiles) - 2)

    def buckets(self, cells: np.ndarray) -> np.ndarray:
        if self.counts:
            return np.sign(cells) * (np.frexp(np.abs(cells) + 1)[1] - 1)
        return np.searchsorted(self.percentiles[9::10], cells)


def _acts_as_id(values: np.ndarray, buckets: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rows with the same number agree on the label more than their decile explains, by five sigma."""
    residuals = labels - (np.bincount(buckets, labels) / np.maximum(1, np.bincount(buckets)))[buckets]
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    sums, squares, fourths = (np.bincount(groups, residuals**power) for power in (1, 2, 4))
    # Sums over pairs of rows in a group, which have the mean 0 if the number says nothing more.
    agreement, variance = ((sums**2 - squares) / sizes).sum(), 2 * ((squares**2 - fourths) / sizes**2).sum()
    return bool(agreement > 5 * np.sqrt(max(variance, 1e-9)))


class TableEncoder(Encoder):
    """Each column of numbers has a continuous field for its rank. Then each column has one field for each token."""

    def __init__(self, layout: Layout, spreads: list[Scale]) -> None:
        super().__init__(layout)
        numeric = [at for at, field in enumerate(layout.fields) if field.kind == NUMBERS]
        if len(spreads) != len(numeric):
            raise ValueError("its columns of numbers do not match their percentiles")
        self.spreads, self.numbers = dict(zip(numeric, spreads)), len(numeric)
        self.fields = self.numbers + len(list(self._tokens(np.empty((0, len(layout.fields))))))

    @classmethod
    def fitted(cls, clicks: ClickLog) -> "TableEncoder":
        fields = clicks.layout.fields
        wanted = min(SAMPLED_ROWS, SAMPLED_CELLS // len(fields))
        sample = clicks.part(0, -(-len(clicks) // wanted))._gathered()
        numeric = [(field.name, at) for at, field in enumerate(fields) if field.kind == NUMBERS]
        return cls(
            clicks.layout, [Scale.fitted(name, sample.features[0][:, at], sample.labels) for name, at in numeric]
        )

    def state(self) -> dict[str, Any]:
        return super().state() | {"spreads": list(map(dataclasses.asdict, self.spreads.values()))}

    def aligned(self, clicks: ClickLog) -> ClickLog:
        names, order = super().aligned(clicks).columns, []
        for field in self.layout.fields:
            advice = "Read it with the model's `read`"
            if field.name not in names:
                raise InputError(
                    f"{clicks.name} lacks the training file's column {shown(field.name)}, or it is empty. {advice}."
                )
            order.append(names.index(field.name))
            if (kind := clicks.layout.fields[order[-1]].kind) != field.kind:
                problem = f"{clicks.name} has {kind} in column {shown(field.name)}, where training had {field.kind}"
                if DATES in (kind, field.kind):
                    raise InputError(f"{problem}. {advice}.")
                if kind == CATEGORIES:
                    log.warning(f"{problem}.")
        if order == list(range(len(names))):
            return clicks
        return clicks.view(lambda _, rows: Rows(rows.labels, (rows.features[0].take(order, axis=1),)))

    def entries(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        keys = self._keys(rows).ravel()
        return keys, np.ones(len(keys), np.float32)

    def encode(self, rows: Rows) -> Rows:
        positions, shape = self._find(self._keys(rows)), (len(rows.labels), self.fields)
        ids, values = np.empty(shape, np.int32), np.ones(shape, np.float32)
        ids[:] = np.arange(self.fields)
        np.copyto(ids[:, self.numbers :], positions + self.fields, where=positions >= 0)
        for field, (at, scale) in enumerate(self.spreads.items()):
            values[:, field] = scale.ranks(rows.features[0][:, at])
        return Rows(rows.labels, (ids, values))

    def inputs(self, encoded: Rows) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        ids, values = encoded.features
        yield ids[..., None], values[..., None], encoded.labels

    def _keys(self, rows: Rows) -> np.ndarray:
        tokens = np.stack(list(self._tokens(rows.features[0])), axis=1)
        salts = _cells.mixed(np.arange(1, tokens.shape[1] + 1, dtype=np.uint64))
        return tokens ^ salts

    def _tokens(self, table: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the bits of a token for each row, once for each field that is not continuous."""
        for at, field in enumerate(self.layout.fields):
            cells, bits = table[:, at], table.view(np.uint64)[:, at]
            if field.kind == CATEGORIES:
                yield bits
                continue
            is_text, texts = np.isnan(cells), np.where(is_missing(bits), EMPTY, bits)
            cells = np.where(is_text, 0, cells)
            if field.kind == DATES:
                days = cells // 86400
                tokens = [days, days % 7, cells // 3600 % 24]
            else:
                tokens = [self.spreads[at].buckets(cells)] + [cells] * self.spreads[at].exact
            for numbers in tokens:
                yield np.where(is_text, texts, (numbers + 0.0).view(np.uint64))
