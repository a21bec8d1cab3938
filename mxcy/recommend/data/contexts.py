"""Tokens, and the windows around them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Tokens are mixed this many at a time, taken in pieces from all over the data.
TOKENS_IN_A_CHUNK, TOKENS_IN_A_PIECE = 1 << 18, 256


class Tokens(NamedTuple):
    """Known tokens in the model's codes, and the number of the sequence that each is in."""

    codes: np.ndarray
    sequences: np.ndarray

    def only(self, kept: np.ndarray) -> "Tokens":
        return Tokens(self.codes[kept], self.sequences[kept])

    def own_part(self, rank: int, ranks: int) -> "Tokens":
        run = slice(len(self.codes) * rank // ranks, len(self.codes) * (rank + 1) // ranks)
        return Tokens(self.codes[run], self.sequences[run])

    def cut(self, places: np.ndarray) -> "Tokens":
        """Return the tokens at ascending places. A gap between two places ends a sequence."""
        sequences = self.sequences[places]
        starts = (np.diff(places, prepend=places[:1]) > 1) | (np.diff(sequences, prepend=sequences[:1]) != 0)
        return Tokens(self.codes[places], starts.cumsum(dtype=np.int32))

    def chunks(self, chances: np.ndarray, rng: np.random.Generator) -> Iterator["Tokens"]:
        """Yield each token with the chance of its code. The cuts between pieces move from one call to the next."""
        starts = rng.permutation(np.arange(-rng.integers(TOKENS_IN_A_PIECE), len(self.codes), TOKENS_IN_A_PIECE))
        step = TOKENS_IN_A_CHUNK // TOKENS_IN_A_PIECE
        for first in range(0, len(starts), step):
            places = (np.sort(starts[first : first + step])[:, None] + np.arange(TOKENS_IN_A_PIECE)).ravel()
            chunk = self.cut(places[(places >= 0) & (places < len(self.codes))])
            chunk = chunk if chances.min() >= 1 else chunk.only(rng.random(len(chunk.codes)) < chances[chunk.codes])
            if len(chunk.codes):
                yield chunk

    def runs(self, length: int, window: int) -> "Tokens":
        """Return a row for each run of `length` tokens, with `window` more on each side. Padding is in sequence -1."""
        padding = window, window + -len(self.codes) % length
        padded = np.pad(self.codes, padding), np.pad(self.sequences, padding, constant_values=-1)
        return Tokens(*(sliding_window_view(each, length + 2 * window)[::length] for each in padded))


def nearness(length: int, window: int) -> np.ndarray:
    """Return for each token of a run, and each place of its row, the chance that a random reach spans the two."""
    distances = np.abs(np.arange(length)[:, None] + window - np.arange(length + 2 * window))
    return np.where(distances, np.maximum(window + 1 - distances, 0) / window, 0).astype(np.float32)
