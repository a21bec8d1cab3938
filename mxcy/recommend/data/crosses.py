"""Feature crosses: how often each combination of two fields' values had either label."""

import itertools

import numpy as np

from mxcy.recommend.data._keys import KeyTable, mixed
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.rows import Rows
from mxcy.recommend.data.scales import agreement
from mxcy.recommend.data.state import State

MOST_FIELDS, MOST_CROSSES, MOST_KEYS = 48, 24, 1 << 23
# Crosses are chosen on a sample, in which all of them together have this many values.
SCREENED_VALUES = 1 << 25
# In standard errors, of which chance gives one cross in a thousand about 3.
LEAST_AGREEMENT = 4
# A rate is drawn towards the mean label as if by so many more rows: few for rare keys, and many for frequent ones.
SMOOTHING = 2, 20
STATISTICS = 1 + len(SMOOTHING)


class CrossCounts:
    """For each of the `pairs` of fields, the `counts` of the labels 0 and 1 by the `keys` of its values.

    A field is a column of `leading_ids`, and a pair of a field with itself is that field alone. This never changes.
    """

    def __init__(self, pairs: np.ndarray, keys: np.ndarray | None = None, counts: np.ndarray | None = None) -> None:
        self.pairs, self.keys = pairs, np.empty(0, np.uint64) if keys is None else keys
        # The last row serves the keys that were never counted.
        self.counts = np.zeros((1, 2), np.float32) if counts is None else counts
        self._table = KeyTable(len(self.keys))
        self._table.add(self.keys)
        if (pairs.shape[1:], pairs.dtype, self.counts.shape) != ((2,), np.int64, (len(self._table) + 1, 2)):
            raise ValueError("its crosses do not match their counts")

    def __reduce__(self) -> tuple[type["CrossCounts"], tuple[np.ndarray, ...]]:
        return CrossCounts, (self.pairs, self.keys, self.counts)

    def state(self) -> State:
        return {"pairs": self.pairs, "keys": self.keys, "counts": self.counts}

    def added(self, clicks: ClickLog, fields: int) -> "CrossCounts":
        """Return the counts with those of more rows. Once there are `MOST_KEYS`, no other key is counted."""
        table, counts = KeyTable(len(self.keys)), self.counts[:-1].copy()
        table.add(self.keys)
        for rows in clicks.blocks():
            keys = self._keys_of(rows, fields).ravel()
            places = table.add(keys) if len(table) < MOST_KEYS else table.find(keys)
            if len(table) > len(counts):
                counts = np.pad(counts, ((0, 2 * len(table) - len(counts)), (0, 0)))
            labels = np.repeat(rows.labels == 1, len(self.pairs))
            np.add.at(counts.ravel(), (2 * places + labels)[places >= 0], _weights(rows, len(self.pairs))[places >= 0])
        return CrossCounts(self.pairs, table.keys(), np.pad(counts[: len(table)], ((0, 1), (0, 0))))

    def statistics(self, rows: Rows, fields: int, mean: float, counted: bool = False) -> np.ndarray:
        """Return for each row and pair the log of its count, and its log odds over the mean label's.

        Rows that were `counted` are left out of their own counts, so that they look like new ones.
        """
        counts = self.counts.take(self._table.find(self._keys_of(rows, fields).ravel()), axis=0)
        negatives, positives = counts.reshape(-1, len(self.pairs), 2).transpose(2, 0, 1)
        if counted:
            weights, labels = _weights(rows, 1)[:, None], rows.labels[:, None]
            negatives = np.maximum(negatives - weights * (1 - labels), 0)
            positives = np.maximum(positives - weights * labels, 0)
        odds = (np.log((positives / mean + prior) / (negatives / (1 - mean) + prior)) for prior in SMOOTHING)
        return np.hstack([np.log1p(negatives + positives) / 4, *odds])

    def _keys_of(self, rows: Rows, fields: int) -> np.ndarray:
        ids, salts = leading_ids(rows, fields).astype(np.uint64), mixed(np.arange(1, len(self.pairs) + 1))
        return (ids.take(self.pairs[:, 0], axis=1) << np.uint64(32) | ids.take(self.pairs[:, 1], axis=1)) ^ salts


def leading_ids(rows: Rows, fields: int) -> np.ndarray:
    """Return the fields of coded rows that can be crossed: a table's single ids, or else the first of each field."""
    return first_entries(rows, fields) if rows.ranks is None else rows.cells


def first_entries(rows: Rows, fields: int) -> np.ndarray:
    """Return the id of the first entry in each field, or 0."""
    ids, keys = np.zeros((len(rows.labels), fields), np.int32), rows.entries.keys[::-1]
    ids[rows.entries.rows[::-1], keys >> np.uint64(32)] = keys.astype(np.int32)
    return ids


def telling_pairs(clicks: ClickLog, fields: int) -> np.ndarray:
    """Return the pairs of fields whose values tell more about the label together than apart, and those fields alone."""
    count = SCREENED_VALUES // max(min(fields, MOST_FIELDS) ** 2 // 2, fields)
    *columns, labels = clicks.sample(lambda _, rows: np.c_[leading_ids(rows, fields), rows.labels == 1], count).T
    residuals, codes = labels - labels.mean(), [_numbered(column) for column in columns]
    # A network learns the crosses of fields with few values by itself.
    varied = sorted(range(len(codes)), key=lambda at: -codes[at].max())[:MOST_FIELDS]
    apart = {at: _less_effect(codes[at], residuals) for at in varied}
    scores = {
        (a, b): agreement(_numbered(codes[a] << 32 | codes[b]), _less_effect(codes[b], apart[a]))
        for a, b in itertools.combinations(varied, 2)
    }
    best = [pair for pair in sorted(scores, key=lambda pair: -scores[pair]) if scores[pair] > LEAST_AGREEMENT]
    alone = [(at, at) for at in sorted(set(itertools.chain(*best[:MOST_CROSSES])))]
    return np.array(best[:MOST_CROSSES] + alone, np.int64).reshape(-1, 2)


def _numbered(values: np.ndarray) -> np.ndarray:
    return KeyTable().add(values.astype(np.uint64)).astype(np.int64)


def _less_effect(groups: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    return residuals - (np.bincount(groups, residuals) / (np.bincount(groups) + SMOOTHING[-1]))[groups]


def _weights(rows: Rows, repeats: int) -> np.ndarray:
    return np.repeat(np.ones(len(rows.labels), np.float32) if rows.weights is None else rows.weights, repeats)
