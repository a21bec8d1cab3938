"""Which features have weights: the most frequent, found in bounded memory."""

import itertools
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from mxcy.recommend.data._counts import TALLY, Counter
from mxcy.recommend.data._keys import KeyTable, mixed
from mxcy.recommend.data.spool import scratch_file
from mxcy.recommend.ranks import ALONE, Team

# Keys are counted in memory up to twice the vocabulary's room, or up to this many.
FEWEST_IN_MEMORY = 1 << 21
_BUCKETS = 4096
# Keys, and their values unless those are all 1.
Occurrences = tuple[np.ndarray, np.ndarray | None]


class Vocabulary:
    """Distinct 64-bit keys, each with the largest magnitude of its values. New keys go after the old ones."""

    def __init__(self, keys: np.ndarray | None = None, scales: np.ndarray | None = None) -> None:
        self.keys = np.empty(0, np.uint64) if keys is None else keys
        self.scales = np.empty(0, np.float32) if scales is None else scales
        if (self.keys.dtype, self.keys.ndim) != (np.uint64, 1) or self.scales.shape != self.keys.shape:
            raise ValueError("its features do not match their scales")
        self._table = KeyTable(len(self.keys))
        self._table.add(self.keys)
        if len(self._table) < len(self.keys):
            raise ValueError("its features are not distinct")

    def __reduce__(self) -> tuple[type["Vocabulary"], tuple[np.ndarray, np.ndarray]]:
        return Vocabulary, (self.keys, self.scales)

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's position, or -1."""
        return self._table.find(keys.ravel()).reshape(keys.shape)

    def extended(
        self, occurrences: Iterable[Occurrences], min_count: int, most: int, team: Team = ALONE
    ) -> tuple["Vocabulary", bool]:
        """Return a vocabulary of up to `most` keys, and whether it was too small.

        A new key must occur `min_count` times. Counts are exact, so the result is the same in any order of the keys,
        and however the ranks of a `team` share them.
        """
        room, frequent, kept = max(most - len(self), 0), 0, np.empty(0, TALLY)
        for counter in self._totals(occurrences, max(2 * room, FEWEST_IN_MEMORY), team):
            # The highest count that still leaves more keys than there is room for. Rarer ones need no copy.
            least = int((counter.histogram()[::-1].cumsum() > room).sum()) - 1
            tallies = counter.tallies(max(min_count, least))
            frequent += len(tallies)
            kept = _most_frequent(np.concatenate([kept, tallies]) if len(kept) else tallies, room)
        if team.size > 1:
            # One rank's keys at a time, so that memory does not grow with the ranks.
            own, kept = kept, kept[:0]
            for rank in range(team.size):
                kept = _most_frequent(np.concatenate([kept, team.joined(own if rank == team.rank else own[:0])]), room)
        # To sort the keys alone and then find their places is quicker than an argsort.
        grown = Vocabulary(np.concatenate([self.keys, np.sort(kept["key"])]), np.pad(self.scales, (0, len(kept))))
        grown.scales[grown.find(kept["key"].copy())] = np.where(kept["largest"] > 0, kept["largest"], 1)
        return grown, sum(team.gather(frequent)) > room

    def _totals(self, occurrences: Iterable[Occurrences], in_memory: int, team: Team) -> Iterator[Counter]:
        """Yield the counts of the new keys. Each comes once, to one rank."""
        with scratch_file() as file:
            runs, counter = _Runs(file), Counter()
            for keys, values in occurrences:
                new = self.find(keys) < 0 if len(self) else slice(None)
                counter.add(keys[new], None if values is None else values[new])
                if len(counter) > in_memory:
                    runs.add(counter.tallies())
                    counter = Counter()
            if team.size == 1 and not file.tell():
                yield counter
                return
            runs.add(counter.tallies())
            del counter
            yield from runs.totals(in_memory, team)


def _most_frequent(tallies: np.ndarray, most: int) -> np.ndarray:
    """Among keys that are equally frequent, the lowest are kept."""
    if not 0 < most < len(tallies):
        return tallies[:most]
    counts = tallies["count"].copy()
    least = np.sort(counts)[-most]
    above, tied = tallies.compress(counts > least), tallies.compress(counts == least)
    highest = np.sort(tied["key"])[most - len(above) - 1]
    return np.concatenate([above, tied.compress(tied["key"] <= highest)])


class _Runs:
    """Tallies in a file. A key's hash gives it a bucket, and each run has where its buckets begin, and then those."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts, self._length = file, list[int](), 0

    def add(self, tallies: np.ndarray) -> None:
        buckets = (mixed(tallies["key"]) % np.uint64(_BUCKETS)).astype(np.uint16)
        self._starts.append(self._file.tell())
        self._file.write(np.append(0, np.bincount(buckets, minlength=_BUCKETS).cumsum()).astype(np.int64).data)
        self._file.write(tallies.take(buckets.argsort(kind="stable")).view(np.uint8).data)
        self._length += len(buckets)

    def totals(self, size: int, team: Team) -> Iterator[Counter]:
        """Yield the counts in the runs of all ranks, about `size` keys at a time. Each key comes once, to one rank."""
        rounds = -(-min(-(-sum(team.gather(self._length)) // size), _BUCKETS) // team.size)
        spans = itertools.pairwise(np.linspace(0, _BUCKETS, rounds * team.size + 1).astype(int).tolist())
        for _ in range(rounds):
            counter = Counter()
            for tallies in team.exchange([self._read(*next(spans)) for _ in range(team.size)]):
                counter.merge(tallies)
            yield counter

    def _read(self, first: int, end: int) -> np.ndarray:
        parts = []
        for start in self._starts:
            self._file.seek(start + 8 * first)
            bounds = np.frombuffer(self._file.read(8 * (end - first + 1)), np.int64)[[0, -1]] * TALLY.itemsize
            self._file.seek(start + 8 * (_BUCKETS + 1) + bounds[0])
            parts.append(self._file.read(bounds[1] - bounds[0]))
        return np.frombuffer(b"".join(parts), TALLY)
