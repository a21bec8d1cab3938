"""Which features have weights: the most frequent, found in bounded memory."""

from collections.abc import Iterable

import numpy as np

from mxcy.recommend import _cells


class Vocabulary:
    """Distinct 64-bit keys, each with the largest magnitude of its values. New keys go after the old ones."""

    def __init__(self, keys: np.ndarray | None = None, scales: np.ndarray | None = None) -> None:
        self.keys = np.empty(0, np.uint64) if keys is None else keys
        self.scales = np.empty(0, np.float32) if scales is None else scales
        if (self.keys.dtype, self.keys.ndim) != (np.uint64, 1) or self.scales.shape != self.keys.shape:
            raise ValueError("its features do not match their scales")
        self._index = _cells.KeyIndex(self.keys)

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's position, or -1."""
        return self._index.find(keys.ravel()).reshape(keys.shape)

    def extended(
        self, entries: Iterable[tuple[np.ndarray, np.ndarray]], min_count: int, most: int
    ) -> tuple["Vocabulary", bool]:
        """Return a vocabulary of up to `most` keys, and whether it was too small. `entries` are keys and their values.

        A new key must occur `min_count` times. Counts are exact while there are at most twice `most` new keys. Beyond
        that the rarest are forgotten from time to time, and start again from 0.
        """
        room, overflowed = max(most - len(self), 0), False
        tallies, waiting = [_Tally.of(np.empty(0, np.uint64), np.empty(0, np.float32))], 0
        for keys, values in entries:
            new = self.find(keys) < 0
            tallies.append(_Tally.of(keys[new], values[new]))
            # Merging costs as much as the tally is long, so it waits for a batch in proportion.
            if (waiting := waiting + len(tallies[-1].keys)) > len(tallies[0].keys) // 2:
                merged = _Tally.merged(tallies)
                overflowed |= len(merged.keys) > 2 * room
                tallies, waiting = [merged.most_frequent(2 * room, 1)], 0
        merged = _Tally.merged(tallies)
        overflowed |= int((merged.counts >= min_count).sum()) > room
        kept = merged.most_frequent(room, min_count)
        scales = np.where(kept.largest > 0, kept.largest, 1)
        return Vocabulary(np.concatenate([self.keys, kept.keys]), np.concatenate([self.scales, scales])), overflowed


class _Tally:
    """Ascending keys, with how often each occurs and the largest magnitude that it has."""

    def __init__(self, keys: np.ndarray, counts: np.ndarray, largest: np.ndarray) -> None:
        self.keys, self.counts, self.largest = keys, counts, largest

    @classmethod
    def of(cls, keys: np.ndarray, values: np.ndarray) -> "_Tally":
        return cls.merged([cls(keys, np.ones(len(keys), np.int64), np.abs(values))])

    @classmethod
    def merged(cls, tallies: list["_Tally"]) -> "_Tally":
        keys, counts, largest = map(np.concatenate, zip(*((each.keys, each.counts, each.largest) for each in tallies)))
        order = keys.argsort()
        keys = keys[order]
        starts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
        return cls(keys[starts], np.add.reduceat(counts[order], starts), np.maximum.reduceat(largest[order], starts))

    def most_frequent(self, most: int, min_count: int) -> "_Tally":
        kept = np.flatnonzero(self.counts >= min_count)
        if len(kept) > most:
            kept = np.sort(kept[np.argsort(-self.counts[kept], kind="stable")[:most]])
        return _Tally(self.keys[kept], self.counts[kept], self.largest[kept])
