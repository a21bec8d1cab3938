"""The items' vectors, prepared once for exact top-k requests."""

import math

import numpy as np

from mxcy.recommend.serving._ranking import BLOCK, INSTRUCTIONS, Scan
from mxcy.recommend.serving.rules import Mask

# Covers the rounding of float32 sums, as a share of a vector's norm.
SLACK = 1e-4
_BLOCKS_AT_ONCE = 256


class Catalogue:
    """Scores a query by its product with each of `vectors`, plus the `biases`; or with `cosine`, by the angle.

    A scan reads an int8 copy, which is a quarter of the size. Its items are in order of their norm, so that the scan
    stops where no later item can get in.
    """

    def __init__(self, vectors: np.ndarray, biases: np.ndarray | None = None, cosine: bool = False) -> None:
        self.vectors = np.ascontiguousarray(vectors, np.float32)
        self.biases = None if biases is None else np.ascontiguousarray(biases, np.float32)
        norms = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        self.weights = 1 / np.maximum(norms, np.float32(1e-30)) if cosine else None
        norms = np.ones_like(norms) if cosine else norms
        offsets = np.zeros_like(norms) if self.biases is None else self.biases
        # A query is about as long as an item, so this puts the items that may score most first.
        order = np.argsort(-(norms * norms.mean() + offsets), kind="stable").astype(np.int32)
        places = np.pad(order, (0, -len(order) % BLOCK), "edge").reshape(-1, BLOCK)
        quads = -(-self.vectors.shape[1] // 4)
        codes = _aligned((len(places), quads, BLOCK, 4))
        facts = np.empty((len(places), 3, BLOCK), np.float32)
        for start in range(0, len(places), _BLOCKS_AT_ONCE):
            blocks = slice(start, start + _BLOCKS_AT_ONCE)
            rows = self.vectors[places[blocks]] * (1 if self.weights is None else self.weights[places[blocks], None])
            scales = np.maximum(np.abs(rows).max(axis=2, keepdims=True) / 127, np.float32(1e-30))
            rounded = np.nan_to_num(np.rint(rows / scales))
            levels = np.pad(rounded + 128, ((0, 0), (0, 0), (0, -rounded.shape[2] % 4)))
            codes[blocks], facts[blocks, 0] = levels.reshape(-1, BLOCK, quads, 4).swapaxes(1, 2), scales[..., 0]
            facts[blocks, 1] = np.linalg.norm(rows - rounded * scales, axis=2) + SLACK * norms[places[blocks]]
        facts[:, 2] = offsets[places] + SLACK * np.abs(offsets[places])
        largest = np.stack([norms[places].max(axis=1) * (1 + SLACK), facts[:, 2].max(axis=1)], axis=1)
        self._bounds = bounds = np.ascontiguousarray(np.fmax.accumulate(largest[::-1])[::-1])
        self._scan = Scan(self.vectors, self.biases, self.weights, order, codes, facts, bounds, INSTRUCTIONS)

    def best(self, queries: np.ndarray, k: int, mask: Mask) -> tuple[np.ndarray, np.ndarray]:
        """Return the codes and the scores of each query's best items. Ties go to the lower code."""
        return self._scan.best(queries, k, mask, mask.few)

    def best_among(self, queries: np.ndarray, k: int, mask: Mask, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `best`, of each query's own candidates. Those of the code -1 are skipped."""
        return self._scan.best(queries, k, mask, codes)

    def items_read(self, queries: np.ndarray, lowest: np.ndarray) -> float:
        """Return how many items the scan reads in the mean, for queries whose lists end with the `lowest` scores."""
        pairs = zip(np.linalg.norm(queries, axis=1), lowest)
        return BLOCK * float(np.mean([(self._bounds @ [norm, 1] >= score).sum() for norm, score in pairs]))

    def scores_at(self, queries: np.ndarray, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the score of each pair of a query's row and an item's code."""
        return self._scan.scores_at(queries, *(np.ascontiguousarray(each, np.int32) for each in (rows, codes)))

    def directions(self, codes: np.ndarray) -> np.ndarray:
        """Return the unit vectors of some items of a catalogue for cosines."""
        assert self.weights is not None
        return self.vectors.take(codes, 0) * self.weights.take(codes)[:, None]


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return room for bytes that starts at a cache line, so that no load of the scan spans two."""
    room = np.empty(math.prod(shape) + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][: math.prod(shape)].reshape(shape)
