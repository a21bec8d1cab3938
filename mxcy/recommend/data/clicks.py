"""Labelled rows of features, in bounded memory."""

import copy
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mxcy.recommend.data import splits
from mxcy.recommend.data._keys import mixed
from mxcy.recommend.data.layout import Layout
from mxcy.recommend.data.rows import Rows
from mxcy.recommend.data.splits import Split
from mxcy.recommend.data.spool import Spool
from mxcy.recommend.messages import InputError, counted
from mxcy.recommend.ranks import ALONE, Team
from mxcy.recommend.threads import ordered_map

# Rows are mixed in a buffer of at most this many values, however many rows it was meant to hold.
MOST_BUFFERED = 1 << 23
# An even sample of this many rows places a split, and one of fewer shows whether equal rows are copies.
SAMPLED_KEYS, COMPARED_ROWS = 1 << 16, 1 << 11
# They are copies if chance would give a row fewer equals than this.
CHANCE_EQUALS = 0.1
# So many pairs of equal rows with different labels may be mistakes among copies.
FEWEST_DISAGREEING = 4

# Gives an array with one row for each row of a block, from the numbers of those rows and the block.
PerRow = Callable[[np.ndarray, Rows], np.ndarray]


class ClickLog:
    """The rows that `read_clicks` read. Those of a long log stay on disk, and pass through memory a block at a time.

    `len` counts them, and `columns` names a table's features. Splits and parts are views of the same rows.

    Of a log that was read with `kvstore`, each rank has one run of the rows. `len` counts those of all ranks, and all
    call `mean_label`, `split` and `part` together. `labels`, like a model's predictions, are of this rank's rows.
    """

    def __init__(self, blocks: Spool, layout: Layout, name: str, labelled: bool, team: Team = ALONE) -> None:
        self.layout, self.name, self.labelled, self.team = layout, name, labelled, team
        self.has_times = self.has_users = False
        # As in `Interactions`.
        self.fault_in_times = ""
        self.split_by: Split | None = None
        self._fill(blocks.__getitem__, blocks.sizes)

    def _fill(self, block: Callable[[int], Rows], sizes: Sequence[int]) -> "ClickLog":
        self._block, self._starts = block, [0, *itertools.accumulate(sizes)]
        self._filled = np.flatnonzero(sizes).tolist()
        # How many rows each rank has.
        self.counts = self.team.gather(self._starts[-1])
        return self

    def __len__(self) -> int:
        return sum(self.counts)

    def __repr__(self) -> str:
        kinds = [field.kind for field in self.layout.fields]
        columns = ", ".join(f"{counted(kinds.count(kind), 'column')} of {kind}" for kind in sorted(set(kinds)))
        return f"{counted(len(self), 'row')} with {columns or 'sparse features'}"

    @property
    def columns(self) -> list[str]:
        """The names of a table's features, without letter case, spaces and underscores."""
        return [field.name for field in self.layout.fields]

    def labels(self) -> np.ndarray:
        """Return all the labels as 0 and 1."""
        self.require_labels()
        return np.concatenate([np.empty(0, np.float32), *(rows.labels for rows in self.blocks())])

    def mean_label(self) -> float:
        """Return the share of the rows, by weight, whose label is 1. Raise an error if none can be learnt from."""
        self.require_labels()
        own = sum((np.bincount(rows.labels == 1, rows.weights, 2) for rows in self.blocks()), np.zeros(2))
        negatives, positives = np.sum(self.team.gather(own.tolist()), axis=0).tolist()
        if not (negatives and positives):
            raise InputError(f"{self.name}: every row has the same label, so there is nothing to learn.")
        return positives / (negatives + positives)

    def require_labels(self) -> None:
        """Raise an error unless the rows have labels."""
        if not self.labelled:
            raise InputError(f"{self.name} was read without labels.")

    def split(self, test: float | None = None, by: Split = "random", seed: int = 0) -> tuple["ClickLog", "ClickLog"]:
        """Return training rows and test rows, like `Interactions.split`.

        Without a column of times, the order of the rows is their time. "user" and "last" need a column of users, and
        hold a few numbers for each row in memory.
        """
        size = splits.checked_size(test, by)
        if by in ("time", "last") and self.fault_in_times:
            raise InputError(self.fault_in_times)
        if by in ("user", "last"):
            held = self._of_each_user(size, by, seed)
            return self._parts(lambda numbers, _: held[numbers], by)
        identities = self._identities() if by == "random" else _times

        def keys(numbers: np.ndarray, rows: Rows) -> np.ndarray:
            return splits.random_keys(identities(numbers, rows), seed) if by == "random" else _times(numbers, rows)

        lowest = splits.threshold(self.sample(keys, SAMPLED_KEYS), size)
        return self._parts(lambda numbers, rows: keys(numbers, rows) >= lowest, by)

    def random_folds(self, folds: int, seed: int = 0) -> Iterator[tuple["ClickLog", "ClickLog"]]:
        """Yield training and test rows, so that each row is tested once."""
        identities = self._identities()

        def parts(fold: int) -> tuple["ClickLog", "ClickLog"]:
            return self._parts(lambda *block: splits.fold_of(identities(*block), folds, seed) == fold, "random")

        return map(parts, range(folds))

    def part(self, index: int, parts: int) -> "ClickLog":
        """Return every `parts`-th row, from row `index` on. The parts differ in length by at most one row."""
        if not 0 <= operator.index(index) < operator.index(parts):
            raise InputError(f"A part's index must be in [0, {parts}), not {index}.")
        return self._where({at: np.packbits(self._numbers(at) % parts == index) for at in self._filled})

    # For models

    def blocks(self) -> Iterator[Rows]:
        """Yield the rows in order."""
        return map(self._block, self._filled)

    def mapped(self, change: Callable[[Rows], Rows]) -> Iterator[Rows]:
        """Yield the changed blocks in order. Several threads read and change them."""
        return ordered_map(lambda at: change(self._block(at)), self._filled)

    def shuffled(self, batch_size: int, buffer_rows: int, rng: np.random.Generator) -> Iterator[Rows]:
        """Yield each row once, in batches. Blocks enter a buffer in random order, and their rows are mixed there."""
        waiting: list[Rows] = []
        count = size = 0
        for left, number in enumerate(rng.permutation(self._filled).tolist(), 1 - len(self._filled)):
            waiting.append(block := self._block(number))
            count, size = count + len(block.labels), size + block.cells.size + len(block.entries.keys)
            if left and (count < 2 * batch_size or (count < buffer_rows and size < MOST_BUFFERED)):
                continue
            rows, order, waiting = Rows.joined(waiting), rng.permutation(count), []
            # The rows that are left over join a whole batch, so that the epoch's last batch is never tiny.
            kept = max(count - batch_size - count % batch_size, 0)
            yield from map(rows.select, order[:kept].reshape(-1, batch_size))
            waiting, count, size = [rows := rows.select(order[kept:])], count - kept, 0
        if count:
            yield from map(rows.select, np.array_split(np.arange(count), -(-count // batch_size)))

    def rewritten(self, change: Callable[[Rows], Rows]) -> "ClickLog":
        """Return a log of the changed blocks, which are stored anew."""
        spool = Spool(self.mapped(change))
        return copy.copy(self)._fill(spool.__getitem__, spool.sizes)

    def view(self, change: Callable[[Rows], Rows]) -> "ClickLog":
        """Return a log of the same rows, whose blocks are changed as they are read."""
        view = copy.copy(self)
        view._block = lambda number: change(self._block(number))
        return view

    def sample(self, values: PerRow, count: int) -> np.ndarray:
        """Return the `values` of at most `count` evenly spaced rows, which are the same on any number of ranks."""
        step, parts = -(-len(self) // count), []
        for at in self._filled:
            numbers = self._numbers(at)
            if len(chosen := np.arange(-numbers[0] % step, len(numbers), step)):
                parts.append(values(numbers[chosen], self._block(at).select(chosen)))
        return self.team.joined_parts(parts)

    def checksum(self) -> int:
        """Return a sum over all values and their places, which is the same however the rows are divided."""
        total = 0
        for at in self._filled:
            rows, places = self._block(at), mixed(self._numbers(at) + 1)
            for part in (rows.labels, rows.weights, rows.times):
                places = places if part is None else mixed(places ^ part.view(f"u{part.itemsize}"))
            total += int(mixed(places ^ rows.digests()).sum())
        return sum(self.team.gather(total)) % 2**64

    # Splitting

    def _numbers(self, block: int) -> np.ndarray:
        """Return the numbers of a block's rows among those of all ranks."""
        return np.arange(self._starts[block], self._starts[block + 1]) + sum(self.counts[: self.team.rank])

    def _identities(self) -> PerRow:
        """Return what gives copies of a row the same number, and other rows different ones.

        Where a few features take a few values, equal rows are independent events, and a test needs them on both sides.
        """
        sample, chance = self.sample(lambda _, rows: rows.comparable(), COMPARED_ROWS), float(len(self))
        for column in sample.T:
            counts = np.unique(column, return_counts=True)[1]
            chance *= (counts * (counts - 1)).sum() / max(len(column) * (len(column) - 1), 1)
        are_copies = chance < CHANCE_EQUALS and not self._equal_rows_disagree()
        return (lambda _, rows: rows.digests()) if are_copies else lambda numbers, _: numbers

    def _equal_rows_disagree(self) -> bool:
        """Whether rows with equal features often have different labels, which copies never do."""
        digests, labels = self.sample(lambda _, rows: np.c_[rows.digests(), rows.labels == 1], SAMPLED_KEYS).T
        _, groups, sizes = np.unique(digests, return_inverse=True, return_counts=True)
        positives, share = np.bincount(groups, labels), labels.mean()
        disagreeing, if_unrelated = positives @ (sizes - positives), sizes @ (sizes - 1) * share * (1 - share)
        return bool(disagreeing > max(FEWEST_DISAGREEING, if_unrelated / 4))

    def _of_each_user(self, size: float, by: Split, seed: int) -> np.ndarray:
        if not self.has_users:
            raise InputError(f"To split by {by!r}, name the column of the user.")
        users = np.unique(self.sample(lambda _, rows: np.asarray(rows.users), len(self)), return_inverse=True)[1]
        times = self.sample(_times, len(self)) if self.has_times else None
        identities = mixed(self.sample(self._identities(), len(self))) + users.astype(np.uint64)
        return splits.held_out(by, size, seed, users, identities, times)

    def _parts(self, in_test: PerRow, by: Split) -> tuple["ClickLog", "ClickLog"]:
        marks = {at: np.packbits(in_test(self._numbers(at), self._block(at))) for at in self._filled}
        train, test = self._where({at: ~bits for at, bits in marks.items()}), self._where(marks)
        if not (len(train) and len(test)):
            raise InputError(f"Splitting the {counted(len(self), 'row')} of {self.name} by {by} leaves a part empty.")
        train.split_by = by
        return train, test

    def _where(self, marks: dict[int, np.ndarray]) -> "ClickLog":
        """Return a view of the rows that have a bit set in their block's marks."""

        def kept(at: int) -> np.ndarray:
            return np.flatnonzero(np.unpackbits(marks[at], count=self._starts[at + 1] - self._starts[at]))

        sizes = [len(kept(at)) if at in marks else 0 for at in range(len(self._starts) - 1)]
        return copy.copy(self)._fill(lambda at: self._block(at).select(kept(at)), sizes)


def _times(numbers: np.ndarray, rows: Rows) -> np.ndarray:
    return numbers if rows.times is None else rows.times
