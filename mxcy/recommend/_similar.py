"""What all models with a vector for each item offer."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend._arrays import to_ndarray
from mxcy.recommend._ids import Ids, several
from mxcy.recommend._model import Model
from mxcy.recommend._pairs import matrix_of
from mxcy.recommend._text import InputError, counted, log
from mxcy.recommend._top_k import Scorer, checked_k, top_k

Ranking = list[tuple[str, float]]


class ItemModel(Model):
    """A model whose `items` have vectors."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.items = Ids()

    @abstractmethod
    def item_vectors(self) -> Any:
        """Return the NDArray with a row for each of `items`."""

    def item_embeddings(self, items: Iterable[Any] | None = None) -> np.ndarray:
        """Return a copy of the vectors of some items, or of all `items` in their order."""
        self.require_fitted()
        vectors = self.item_vectors()
        return (vectors if items is None else vectors.take(self.on_ctx(self.items.codes(items, "item")))).asnumpy()

    def similar(self, item: Any, k: int = 10) -> Ranking:
        """Return the `k` other items whose vectors have the largest cosine with this item's, and those cosines."""
        self.require_fitted()
        return self._nearest(self.items.codes([item], "item"), k)

    def on_ctx(self, values: Any) -> Any:
        """Return a NumPy array or a SciPy matrix as an NDArray on the model's context, in the same data type."""
        return to_ndarray(values, self.context)

    def _for_items(self, block: Any, codes: np.ndarray | None = None) -> Any:
        # A table is not copied, since it may be large, or a mapped file.
        if codes is None and type(block) is mx.gluon.nn.Embedding:
            return block.weight.data()[: len(self.items)]
        return block(self.on_ctx(np.arange(len(self.items), dtype=np.int32) if codes is None else codes))

    def _nearest(self, codes: np.ndarray, k: int) -> Ranking:
        vectors = self.item_vectors()
        query = _unit(_unit(vectors.take(self.on_ctx(codes))).sum(axis=0, keepdims=True))
        return self._best(lambda _, tile: mx.nd.dot(query, _unit(vectors[tile]), transpose_b=True), k, codes)

    def _best(self, score: Scorer, k: int, without: np.ndarray) -> Ranking:
        """Return the ranking for one query."""
        masked = matrix_of(np.zeros_like(without), without, np.ones(len(without)), (1, len(self.items)))
        ((_, codes, scores),) = top_k(score, np.zeros(1, np.int32), len(self.items), checked_k(k), masked)
        return self._named(codes[0], scores[0])

    def _named(self, codes: np.ndarray, scores: np.ndarray) -> Ranking:
        return [(self.items[code], score) for code, score in zip(codes.tolist(), scores.tolist()) if code >= 0]

    def _history(self, items: Iterable[Any]) -> np.ndarray:
        """Return the code of each item, or -1 for those that are unknown, which are reported."""
        self.require_fitted()
        codes = self.items.find(several(items))
        if (unknown := int((codes < 0).sum())) == len(codes):
            raise InputError("The history has no item that training saw.")
        if unknown:
            log.warning(f"Training never saw {unknown:,} of the history's {counted(len(codes), 'item')}.")
        return codes


def _unit(vectors: Any) -> Any:
    return mx.nd.broadcast_div(vectors, mx.nd.maximum(vectors.norm(axis=1, keepdims=True), 1e-30))
