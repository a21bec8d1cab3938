"""What all models that rank items offer."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Unpack

import numpy as np
from scipy.sparse import csr_array

import mxcy as mx
from mxcy.ndarray import NDArray
from mxcy.recommend.data.arrays import to_ndarray, viewed
from mxcy.recommend.data.features import FeatureMatrix
from mxcy.recommend.data.feedback import Polarity
from mxcy.recommend.data.histories import Histories, Past
from mxcy.recommend.data.ids import Id, Ids, several
from mxcy.recommend.data.interactions import LARGEST_RATING
from mxcy.recommend.messages import InputError, UnknownIdError, counted, log
from mxcy.recommend.models.base import Model, on_snapshot
from mxcy.recommend.serving._ranking import named
from mxcy.recommend.serving.catalogue import Catalogue
from mxcy.recommend.serving.evaluation import Scorer
from mxcy.recommend.serving.rankings import Batches, Ranking, Rankings
from mxcy.recommend.serving.rules import RuleOptions, checked_k, filter_of
from mxcy.recommend.serving.scores import ProductScores, Scores, TiledScores, batch_rows
from mxcy.recommend.threads import derived

# Items in their order, or the weight of each.
History = Iterable[Id] | Mapping[Id, float]


class ItemModel(Model):
    """A model of `items`, which may have vectors. Each ranking call takes the options of `Rules`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.items, self.item_features = Ids(), FeatureMatrix.empty()

    @on_snapshot
    def similar(self, item: Id, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the `k` other items that are most like one: for models with vectors, by their cosine."""
        code = np.array([self.items.index(item, "item")], np.int32)
        return self._ranking(self._likeness, Histories(self._themselves, code), k, rules)

    @on_snapshot
    def similar_many(self, of: Iterable[Id] | None = None, k: int = 10, **rules: Unpack[RuleOptions]) -> Rankings:
        """Return what `similar` gives for each `of` some items, by default all."""
        asked = self._themselves.everyone() if of is None else Histories(self._themselves, self.items.codes(of, "item"))
        batches = self._batches(self._likeness, asked, k, rules)
        return Rankings(("item", "similar"), self.items, asked.rows, self.items, batches)

    @on_snapshot
    def item_embeddings(self, items: Iterable[Id] | None = None) -> np.ndarray:
        """Return a copy of the vectors of some items, or of all `items` in their order."""
        return self.item_vectors(None if items is None else self.items.codes(items, "item")).asnumpy()

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return the vectors of some items, or of all `items`."""
        raise InputError(f"This {self.name} model has no vectors.")

    def likeness(self, codes: np.ndarray) -> Scores:
        """Return how much all items are like each of some."""
        return self._cosines(self._directions(codes))

    def on_ctx(self, values: np.ndarray | csr_array | NDArray) -> NDArray:
        """Return a NumPy array or a SciPy matrix as an NDArray on the model's context, in the same data type."""
        return to_ndarray(values, self.context)

    # Ranking

    def _ranking(self, score: Scorer, history: Histories, k: int, rules: RuleOptions) -> Ranking:
        """Return that of one query."""
        chosen = filter_of(rules, self.items, self.item_features)
        return named(*chosen.best(score(history).best, checked_k(k), chosen.mask(history)), self.items.names)[0]

    def _batches(self, score: Scorer, asked: Histories, k: int, rules: RuleOptions) -> Batches:
        """Check a request, and return what computes it, as often as it is called."""
        chosen, k, step = filter_of(rules, self.items, self.item_features), checked_k(k), batch_rows(len(self.items))

        def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for start in range(0, len(asked.rows), step):
                some = asked.take(slice(start, start + step))
                yield chosen.best(score(some).best, k, chosen.mask(some))

        return batches

    def _history(self, history: History) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the codes of the known items of a history, and their numbers if it has any."""
        if hasattr(history, "to_dict") and np.asarray(history).dtype.kind in "iuf":
            raise InputError("A Series of numbers may hold weights or items. Give its to_dict(), or its tolist().")
        codes, numbers = self.items.find(list(history) if isinstance(history, Mapping) else several(history)), None
        if isinstance(history, Mapping):
            numbers = np.array(list(history.values()), float)
            if not (np.abs(numbers) <= LARGEST_RATING).all():
                raise InputError(f"The numbers of a history must be finite, and within {LARGEST_RATING:g} of 0.")
        if (known := codes >= 0).all() and len(codes):
            return codes, numbers
        if not known.any():
            raise UnknownIdError("The history has no item that training saw.")
        log.warning(f"Training never saw {(~known).sum():,} of the history's {counted(len(codes), 'item')}.")
        return codes[known], None if numbers is None else numbers[known]

    def _likeness(self, asked: Histories) -> Scores:
        return self.likeness(asked.rows)

    @derived
    def _themselves(self) -> Past:
        """Each item as a user who has seen it alone."""
        codes = np.arange(len(self.items) + 1, dtype=np.int32)
        seen = csr_array((np.ones(len(self.items), np.float32), codes[:-1], codes), (len(self.items),) * 2)
        return Past(seen, Polarity(), None, known=False)

    # Vectors

    @derived
    def _holds_vectors(self) -> bool:
        """Whether the items' vectors are served from the host's memory. Otherwise they pass in tiles."""
        parameters = [] if self.network is None else self.network.collect_params().values()
        is_elsewhere = self.context.device_type == "gpu" or any(each.is_sharded for each in parameters)
        return self.network is None or not (is_elsewhere or self._bits or self._team.size > 1)

    @derived
    def _item_matrix(self) -> np.ndarray:
        return viewed(self.item_vectors())

    @derived
    def _angles(self) -> Catalogue:
        return Catalogue(self._item_matrix, cosine=True)

    def _directions(self, codes: np.ndarray) -> np.ndarray:
        return self._angles.directions(codes) if self._holds_vectors else _unit(self.item_vectors(codes)).asnumpy()

    def _cosines(self, directions: np.ndarray) -> Scores:
        if self._holds_vectors:
            return ProductScores(directions, self._angles)
        queries = self.on_ctx(directions)
        return TiledScores(
            lambda codes: mx.nd.dot(queries, _unit(self.item_vectors(codes)), False, True), len(self.items)
        )

    def _rows_of(self, block: mx.gluon.Block, codes: np.ndarray | None, count: int) -> NDArray:
        # A table is not copied, since it may be large, or a mapped file.
        if codes is None and type(block) is mx.gluon.nn.Embedding:
            return block.weight.data()[:count]
        return block(self.on_ctx(np.arange(count, dtype=np.int32) if codes is None else codes))


def _unit(vectors: NDArray) -> NDArray:
    return mx.nd.broadcast_div(vectors, mx.nd.maximum(vectors.norm(axis=1, keepdims=True), 1e-30))
