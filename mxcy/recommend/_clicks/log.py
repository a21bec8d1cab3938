"""Labelled rows of features, which stream from a temporary file."""

import copy
import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mxcy.recommend import _cells
from mxcy.recommend._clicks.layout import Layout
from mxcy.recommend._clicks.spool import Rows, Spool
from mxcy.recommend._interactions import Interactions
from mxcy.recommend._team import ALONE, Team
from mxcy.recommend._text import InputError, counted

# Rows are mixed in a buffer of at most this many values, however many rows it was meant to hold.
MOST_BUFFERED = 1 << 23
# A random split takes its share of each run of this many rows, wherever blocks and the parts of ranks end.
SPLIT_ROWS = 4096
SPLITS = ("random", "time", "user", "last")


class ClickLog:
    """The rows that `read_clicks` read. They stay on disk, and pass through memory a block at a time.

    `len` counts them, and `columns` names a table's features. Splits and parts are views of the same file.

    Of a log that was read with `kvstore`, each rank has one run of the rows. `len` counts those of all ranks, and all
    call `mean_label`, `split` and `part` together. `labels`, like a model's predictions, are of this rank's rows.
    """

    def __init__(
        self, spool: Spool, layout: Layout, name: str, labelled: bool, time: int | None = None, user: int | None = None
    ) -> None:
        self.layout, self.name, self.labelled = layout, name, labelled
        self._time, self._user = time, user
        self._blocks = len(spool)
        self._block: Callable[[int], Rows] = spool.__getitem__
        # The ranks that share the rows, and if there are several, how many each has.
        self._team, self._counts = ALONE, list[int]()

    def _divided(self, team: Team) -> "ClickLog":
        """Make this one rank's part of a log, and return it."""
        self._team, self._counts = team, team.gather(self._starts[-1]) if team.size > 1 else []
        return self

    @functools.cached_property
    def _starts(self) -> list[int]:
        """The number of each block's first row, and then the number of rows, all within this rank's part."""
        return [0, *itertools.accumulate(len(rows.labels) for rows in map(self._block, range(self._blocks)))]

    def __len__(self) -> int:
        return sum(self._counts) if self._counts else self._starts[-1]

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
        """Return the share of the rows whose label is 1. Raise an error if the rows are not fit for training."""
        self.require_labels()
        positives = sum(self._team.gather(sum(int(np.count_nonzero(rows.labels)) for rows in self.blocks())))
        if positives in (0, len(self)):
            raise InputError(f"{self.name}: every row has the same label, so there is nothing to learn.")
        return positives / len(self)

    def require_labels(self) -> None:
        """Raise an error unless the rows have labels."""
        if not self.labelled:
            raise InputError(f"{self.name} was read without labels.")

    def split(self, test: float | None = None, by: str = "random", seed: int = 0) -> tuple["ClickLog", "ClickLog"]:
        """Return training rows and test rows, like `Interactions.split`.

        Without a `time` column, the order of the rows is their time. "user" and "last" need a `user` column, and hold a
        few numbers for each row in memory.
        """
        if by not in SPLITS:
            raise InputError(f"A click log is split by {', '.join(map(repr, SPLITS))}, not by {by!r}.")
        if by in ("user", "last"):
            in_test = self._of_each_user(test, by, seed)
        elif 0 < (share := 0.2 if test is None else test) < 1:
            in_test = self._latest(share) if by == "time" else self._at_random(share, seed)
        else:
            raise InputError(f"test must be between 0 and 1, not {test!r}.")
        parts = self._where(lambda numbers, rows: ~in_test(numbers, rows)), self._where(in_test)
        if not all(map(len, parts)):
            raise InputError(f"Splitting the {counted(len(self), 'row')} of {self.name} by {by} leaves a part empty.")
        return parts

    def part(self, index: int, parts: int) -> "ClickLog":
        """Return every `parts`-th row, from row `index` on. The parts differ in length by at most one row."""
        if not 0 <= operator.index(index) < operator.index(parts):
            raise InputError(f"A part's index must be in [0, {parts}), not {index}.")
        return self._where(lambda numbers, rows: numbers % parts == index)

    # For models

    def blocks(self) -> Iterator[Rows]:
        """Yield the rows in order."""
        return (rows for rows in map(self._block, range(self._blocks)) if len(rows.labels))

    def shuffled(self, batch_size: int, buffer_rows: int, rng: np.random.Generator) -> Iterator[Rows]:
        """Yield each row once, in batches. Blocks enter a buffer in random order, and their rows are mixed there."""
        waiting: list[Rows] = []
        count = size = 0
        for left, number in enumerate(rng.permutation(self._blocks).tolist(), 1 - self._blocks):
            waiting.append(block := self._block(number))
            count, size = count + len(block.labels), size + block.features[0].size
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
        """Return a log of the changed blocks, in a file of its own."""
        spool = Spool(map(change, self.blocks()))
        return ClickLog(spool, self.layout, self.name, self.labelled)._divided(self._team)

    def view(self, change: Callable[[int, Rows], Rows]) -> "ClickLog":
        """Return a log whose blocks are changed as they are read. `change` also gets a block's number."""
        view = copy.copy(self)
        vars(view).pop("_starts", None)
        view._block = lambda number: change(number, self._block(number))
        return view

    def _gathered(self) -> Rows:
        """Return a table's rows from all ranks, in memory."""
        no_rows = Rows(np.empty(0, np.float32), (np.empty((0, len(self.layout.fields))),))
        labels, (cells,) = Rows.joined([no_rows, *self.blocks()])
        return Rows(self._team.joined(labels), (self._team.joined(cells),))

    def _checksum(self) -> int:
        """Return a sum over all values and their places, which is the same however the rows are divided."""
        total = 0
        for numbers, rows in self._numbered():
            for at, part in enumerate((rows.labels, *rows.features)):
                salts = _cells.mixed(numbers.astype(np.uint64) << np.uint64(8) | np.uint64(at))
                if isinstance(part, np.ndarray):
                    values, places = part, salts[:, None] + np.arange(part[0].size, dtype=np.uint64)
                else:
                    values, places = part.data, np.repeat(salts, np.diff(part.indptr)) + part.indices.astype(np.uint64)
                bits = np.ravel(values).view(f"u{values.itemsize}")
                total += int(_cells.mixed(_cells.mixed(places.ravel()) ^ bits).sum())
        return sum(self._team.gather(total)) % 2**64

    # Each way to split returns a function that marks the test rows, given the numbers and the rows of a block.

    def _where(self, wanted: "Marker") -> "ClickLog":
        return self.view(lambda at, rows: rows.select(wanted(self._numbers(at), rows)))._divided(self._team)

    def _at_random(self, share: float, seed: int) -> "Marker":
        def of_run(first: int) -> np.ndarray:
            end = min(first + SPLIT_ROWS, len(self))
            count = round(share * end) - round(share * first)
            return np.random.default_rng([seed, first]).permutation(end - first) < count

        def mark(numbers: np.ndarray, rows: Rows) -> np.ndarray:
            if not len(numbers):
                return np.zeros(0, bool)
            firsts = range(numbers[0] - numbers[0] % SPLIT_ROWS, numbers[-1] + 1, SPLIT_ROWS)
            return np.concatenate(list(map(of_run, firsts)))[numbers - firsts[0]]

        return mark

    def _latest(self, share: float) -> "Marker":
        # An even sample places the moment. Rows of the same time all fall on one side of it.
        step = 1 + len(self) // 65536
        sample = [self._times(numbers, rows)[numbers % step == 0] for numbers, rows in self._numbered()]
        times = np.sort(self._joined(sample, np.float64))
        moment = times[-max(1, round(share * len(times)))]
        return lambda numbers, rows: self._times(numbers, rows) >= moment

    def _of_each_user(self, test: float | None, by: Any, seed: int) -> "Marker":
        if self._user is None:
            raise InputError(f"To split by {by!r}, name the column of the user.")
        cells = [rows.features[0].view(np.int64)[:, self._user].copy() for rows in self.blocks()]
        users = self._joined(cells, np.int64)
        times = self._joined([self._times(*numbered) for numbered in self._numbered()], np.float64)
        # The numbers of the rows go through the split as their ratings.
        chosen = Interactions(users, np.zeros_like(users), np.arange(len(self)), times).split(test, by, seed)[1].ratings
        in_test = np.zeros(len(self), bool)
        in_test[chosen.astype(np.int64)] = True
        return lambda numbers, rows: in_test[numbers]

    def _numbered(self) -> Iterator[tuple[np.ndarray, Rows]]:
        spans = enumerate(itertools.pairwise(self._starts))
        return ((self._numbers(at), self._block(at)) for at, (begin, end) in spans if end > begin)

    def _numbers(self, block: int) -> np.ndarray:
        """Return the numbers of a block's rows among those of all ranks."""
        return np.arange(self._starts[block], self._starts[block + 1]) + sum(self._counts[: self._team.rank])

    def _joined(self, arrays: list[np.ndarray], dtype: type) -> np.ndarray:
        return self._team.joined(np.concatenate([np.empty(0, dtype), *arrays]))

    def _times(self, numbers: np.ndarray, rows: Rows) -> np.ndarray:
        return numbers if self._time is None else rows.features[0][:, self._time].copy()


Marker = Callable[[np.ndarray, Rows], np.ndarray]
