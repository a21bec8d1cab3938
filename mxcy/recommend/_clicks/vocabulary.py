"""Which features have weights: the most frequent, found in bounded memory."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from mxcy.recommend import _cells
from mxcy.recommend._team import ALONE, Team

# Keys are counted in memory up to twice the vocabulary's room, or up to this many.
FEWEST_IN_MEMORY = 4096
_BUCKETS = 4096
_RECORD = np.dtype([("keys", np.uint64), ("counts", np.int64), ("largest", np.float32)])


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
        self, entries: Iterable[tuple[np.ndarray, np.ndarray]], min_count: int, most: int, team: Team = ALONE
    ) -> tuple["Vocabulary", bool]:
        """Return a vocabulary of up to `most` keys, and whether it was too small. `entries` are keys and their values.

        A new key must occur `min_count` times. Counts are exact, so the result is the same in any order of the entries,
        and however the ranks of a `team` share them.
        """
        room, frequent, kept = max(most - len(self), 0), 0, _NO_KEYS
        in_memory = max(2 * room, FEWEST_IN_MEMORY)
        with tempfile.TemporaryFile(prefix="mxcy-") as file:
            runs = _Runs(file)
            for tally in self._tallies(entries, in_memory):
                runs.add(tally)
            for tally in runs.totals(in_memory, team):
                frequent += int((tally.counts >= min_count).sum())
                kept = _Tally.merged([kept, tally.most_frequent(room, min_count)]).most_frequent(room, 1)
        if team.size > 1:
            # One rank's keys at a time, so that memory does not grow with the ranks.
            own, kept = kept.records(), _NO_KEYS
            for rank in range(team.size):
                theirs = team.joined(own if rank == team.rank else own[:0])
                kept = _Tally.of_records([kept.records(), theirs]).most_frequent(room, 1)
        overflowed = sum(team.gather(frequent)) > room
        scales = np.where(kept.largest > 0, kept.largest, 1)
        return Vocabulary(np.concatenate([self.keys, kept.keys]), np.concatenate([self.scales, scales])), overflowed

    def _tallies(self, entries: Iterable[tuple[np.ndarray, np.ndarray]], most: int) -> Iterator["_Tally"]:
        """Count the new keys, and start again whenever there are more than `most`."""
        tallies, waiting = [_NO_KEYS], 0
        for keys, values in entries:
            new = self.find(keys) < 0
            tallies.append(_Tally.of(keys[new], values[new]))
            # Merging costs as much as the tally is long, so it waits for a batch in proportion.
            if (waiting := waiting + len(tallies[-1].keys)) > len(tallies[0].keys) // 2:
                tallies, waiting = [_Tally.merged(tallies)], 0
                if len(tallies[0].keys) > most:
                    yield tallies.pop()
                    tallies = [_NO_KEYS]
        yield _Tally.merged(tallies)


class _Tally:
    """Ascending keys, with how often each occurs and the largest magnitude that it has."""

    def __init__(self, keys: np.ndarray, counts: np.ndarray, largest: np.ndarray) -> None:
        self.keys, self.counts, self.largest = keys, counts, largest

    @classmethod
    def of(cls, keys: np.ndarray, values: np.ndarray) -> "_Tally":
        return cls.merged([cls(keys, np.ones(len(keys), np.int64), np.abs(values))])

    @classmethod
    def of_records(cls, parts: list[np.ndarray]) -> "_Tally":
        return cls.merged([cls(*(records[name] for name in _RECORD.names or ())) for records in parts])

    def records(self) -> np.ndarray:
        records = np.empty(len(self.keys), _RECORD)
        records["keys"], records["counts"], records["largest"] = self.keys, self.counts, self.largest
        return records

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


_NO_KEYS = _Tally.of(np.empty(0, np.uint64), np.empty(0, np.float32))


class _Runs:
    """Tallies in a file. A key's hash gives it a bucket, and each run has where its buckets begin, and then those."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts, self._length = file, list[int](), 0

    def add(self, tally: _Tally) -> None:
        buckets = (_cells.mixed(tally.keys) % np.uint64(_BUCKETS)).astype(np.uint16)
        self._starts.append(self._file.tell())
        self._file.write(np.append(0, np.bincount(buckets, minlength=_BUCKETS).cumsum()).astype(np.int64).data)
        self._file.write(tally.records()[buckets.argsort(kind="stable")].view(np.uint8).data)
        self._length += len(buckets)

    def totals(self, size: int, team: Team) -> Iterator[_Tally]:
        """Yield the counts in the runs of all ranks, about `size` keys at a time. Each key comes once, to one rank."""
        rounds = -(-min(-(-sum(team.gather(self._length)) // size), _BUCKETS) // team.size)
        spans = itertools.pairwise(np.linspace(0, _BUCKETS, rounds * team.size + 1).astype(int).tolist())
        for _ in range(rounds):
            yield _Tally.of_records(team.exchange([self._read(*next(spans)) for _ in range(team.size)]))

    def _read(self, first: int, end: int) -> np.ndarray:
        parts = []
        for start in self._starts:
            self._file.seek(start + 8 * first)
            bounds = np.frombuffer(self._file.read(8 * (end - first + 1)), np.int64)[[0, -1]] * _RECORD.itemsize
            self._file.seek(start + 8 * (_BUCKETS + 1) + bounds[0])
            parts.append(self._file.read(bounds[1] - bounds[0]))
        return np.frombuffer(b"".join(parts), _RECORD)
