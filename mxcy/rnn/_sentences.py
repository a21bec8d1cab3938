"""Sentences as numbers, in batches of like length for a language model."""

import bisect
import itertools
import random
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy import ndarray as nd
from mxcy.base import MXNetError, as_dtype, changed_by_cast, one_of
from mxcy.io import DataBatch, DataDesc, DataIter
from mxcy.io._batch import positive

__all__ = ["BucketSentenceIter", "encode_sentences"]


def encode_sentences(
    sentences: Iterable[Iterable[Hashable]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Hashable = "\n",
    start_label: int = 0,
    unknown_token: Hashable | None = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """Return each sentence as a list of numbers, and the dict that gives a token's number.

    Without `vocab`, tokens are numbered from `start_label` on, and `invalid_key` gets `invalid_label`. With it, a
    token that it lacks counts as `unknown_token`, which is added if need be.
    """
    numbers = {invalid_key: invalid_label} if vocab is None else vocab
    taken = {invalid_label, *numbers.values()}
    free = (number for number in itertools.count(start_label) if number not in taken)

    def number_of(token: Hashable) -> int:
        if token not in numbers and vocab is not None:
            if unknown_token is None:
                raise ValueError(f"The vocabulary lacks {token!r}. Pass an unknown_token for such tokens.")
            token = unknown_token
        if token not in numbers:
            numbers[token] = next(free)
        return numbers[token]

    return [list(map(number_of, sentence)) for sentence in sentences], numbers


class BucketSentenceIter(DataIter):
    """Shuffled batches of sentences, each padded with `invalid_label` to the shortest of `buckets` that holds it.

    A token's label is the next token. By default each length with `batch_size` sentences is a bucket. Longer sentences
    are left out with a warning, and each bucket's last few that fill no batch sit out the epoch. `layout` is "NT", or
    "TN" for time first. It draws from Python's and NumPy's generators.
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Iterable[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(positive("batch_size", batch_size))
        self.layout, self.dtype, self.invalid_label = one_of("layout", layout, ("NT", "TN")), dtype, invalid_label
        self.data_name, self.label_name = data_name, label_name
        common = (length for length, count in Counter(map(len, sentences)).items() if length and count >= batch_size)
        lengths = sorted(set(buckets or common))
        groups: dict[int, list[Sequence[int]]] = {}
        for sentence in sentences:
            groups.setdefault(bisect.bisect_left(lengths, len(sentence)), []).append(sentence)
        too_long = groups.pop(len(lengths), [])
        if not groups:
            raise ValueError(f"No sentence fits into the buckets {lengths}. Pass longer ones as buckets.")
        if too_long:
            warnings.warn(f"{len(too_long)} sentences are longer than {lengths[-1]}, and are left out.", stacklevel=2)
        self.buckets = [lengths[at] for at in sorted(groups)]
        self.data = [self._padded(groups[at], lengths[at]) for at in sorted(groups)]
        self.default_bucket_key = self.buckets[-1]
        self.provide_data, self.provide_label = self._descriptions(self.default_bucket_key)
        # Each batch's bucket and first row.
        self.idx = [
            (at, start)
            for at, rows in enumerate(self.data)
            for start in range(0, len(rows) - batch_size + 1, batch_size)
        ]
        self.reset()

    def _padded(self, sentences: list[Sequence[int]], length: int) -> np.ndarray:
        """Return one more column than `length`, for the last label."""
        rows = np.full((len(sentences), length + 1), self.invalid_label, np.float64)
        for row, sentence in zip(rows, sentences):
            row[: len(sentence)] = sentence
        if (lost := rows[changed_by_cast(rows, as_dtype(self.dtype))]).size:
            raise MXNetError(f"{as_dtype(self.dtype)} cannot hold the token {lost[0]:.0f}. Pass a wider dtype.")
        return rows.astype(self.dtype)

    def _descriptions(self, length: int) -> list[list[DataDesc]]:
        shape = (self.batch_size, length) if self.layout == "NT" else (length, self.batch_size)
        return [[DataDesc(name, shape, layout=self.layout)] for name in (self.data_name, self.label_name)]

    def reset(self) -> None:
        """Shuffle the batches and the sentences, and start the next epoch."""
        random.shuffle(self.idx)
        for rows in self.data:
            np.random.shuffle(rows)
        self.curr_idx = 0

    def next(self) -> DataBatch:
        """Return the next batch, or raise StopIteration."""
        if self.curr_idx == len(self.idx):
            raise StopIteration
        at, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        rows = self.data[at][start : start + self.batch_size]
        data, label = (
            [nd.array(x if self.layout == "NT" else x.T, dtype=x.dtype)] for x in (rows[:, :-1], rows[:, 1:])
        )
        return DataBatch(data, label, 0, None, self.buckets[at], *self._descriptions(self.buckets[at]))
