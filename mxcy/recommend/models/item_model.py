"""What all models that rank items offer."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self, Unpack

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
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, UnknownIdError, counted, log
from mxcy.recommend.models.base import Model, on_snapshot
from mxcy.recommend.models.options import in_range
from mxcy.recommend.serving._ranking import named
from mxcy.recommend.serving.catalogue import Catalogue
from mxcy.recommend.serving.evaluation import Scorer
from mxcy.recommend.serving.index import Index
from mxcy.recommend.serving.rankings import Batches, Ranking, Rankings
from mxcy.recommend.serving.rules import UNSEEN, Mask, RuleOptions, checked_k, filter_of
from mxcy.recommend.serving.scores import ProductScores, Scores, TiledScores, batch_rows
from mxcy.recommend.storage import Savable, within
from mxcy.recommend.threads import derived

# Items in their order, or the weight of each.
History = Iterable[Id] | Mapping[Id, float]


class ItemModel(Model):
    """A model of `items`, which may have vectors. Each ranking call takes the options of `Rules`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.items, self.item_features = Ids(), FeatureMatrix.empty()
        # The recall that `build_index` was asked for, and by the kind of request each index that reached it.
        self._recall = 1.0
        self._indexes: dict[str, Index] = {}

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

    def build_index(self, recall: float = 0.95) -> Self:
        """Rank through an approximate index that finds this share of the exact top 10, and return the model.

        It needs the `index` extra. It is saved with the model and built anew in an update. 1 or `fit` removes it.
        """
        self.require_fitted()
        draft = self._draft()
        draft._recall = in_range("recall", recall, 0.1, 1.0)
        if not draft._holds_vectors:
            raise InputError("An index needs float vectors on the CPU of one process.")
        return self._publish(draft)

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

    # The index

    def _indexable(self, kind: str) -> Catalogue:
        """Return what the requests of a kind search."""
        return self._angles

    def _typical(self, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, Mask]]:
        """Yield each kind of request that an index can serve, with some queries."""
        asked = sampled(self._themselves, rng)
        if not isinstance(scores := self.likeness(asked.rows), ProductScores) or scores.catalogue is not self._angles:
            raise InputError(f"{self.name} does not rank by vectors of its own, so it can have no index.")
        yield "similar", scores.queries, UNSEEN.mask(asked)

    def _draft(self) -> Self:
        draft = super()._draft()
        draft._indexes = {}
        return draft

    def _fit(self, data: object, folder: Path | None = None, resume: bool = False) -> None:
        self._recall = 1.0
        super()._fit(data, folder, resume)

    def _publish(self, draft: Self) -> Self:
        draft._forget()
        indexes = {}
        if draft._recall < 1 and draft._holds_vectors:
            for kind, queries, mask in draft._typical(np.random.default_rng(self.seed)):
                if index := Index.built(draft._indexable(kind), queries, mask, draft._recall, self.seed):
                    indexes[kind] = index
                    log.info(f"For {kind}, the index reads {index.probes} of {len(index.centroids):,} lists.")
                else:
                    log.info(f"For {kind}, no index at that recall would beat the exact scan, which stays.")
        draft._indexes = indexes
        return super()._publish(draft)

    def _stored(self) -> tuple[State, dict[str, Savable]]:
        description, arrays = super()._stored()
        for kind, index in self._indexes.items():
            arrays |= {f"index/{kind}/{name}": values for name, values in index.arrays().items()}
        return description | ({"recall": self._recall} if self._recall < 1 else {}), arrays

    def _adopt_index(self, saved: State, arrays: Mapping[str, np.ndarray]) -> None:
        recall = in_range("recall", saved.get("recall", 1), 0.1, 1.0)
        try:
            for kind in "recommend", "similar":
                if (own := within(arrays, f"index/{kind}/")) and self._holds_vectors:
                    self._indexes[kind] = Index.stored(self._indexable(kind), own)
            self._recall = recall
        except ImportError as error:
            log.warning(f"Ranking by the exact scan, without the model's index. {error}")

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
        if not self._holds_vectors:
            return _unit(self.item_vectors(codes)).asnumpy()
        return (index.exact if (index := self._indexes.get("similar")) else self._angles).directions(codes)

    def _cosines(self, directions: np.ndarray) -> Scores:
        if self._holds_vectors:
            return ProductScores(directions, self._indexes.get("similar") or self._angles)
        queries = self.on_ctx(directions)
        return TiledScores(
            lambda codes: mx.nd.dot(queries, _unit(self.item_vectors(codes)), False, True), len(self.items)
        )

    def _rows_of(self, block: mx.gluon.Block, codes: np.ndarray | None, count: int) -> NDArray:
        # A table is not copied, since it may be large, or a mapped file.
        if codes is None and type(block) is mx.gluon.nn.Embedding:
            return block.weight.data()[:count]
        return block(self.on_ctx(np.arange(count, dtype=np.int32) if codes is None else codes))


def sampled(past: Past, rng: np.random.Generator) -> Histories:
    """Return enough of some users to measure a recall on."""
    return Histories(past, np.sort(rng.permutation(past.seen.shape[0])[:1000]).astype(np.int32))


def _unit(vectors: NDArray) -> NDArray:
    return mx.nd.broadcast_div(vectors, mx.nd.maximum(vectors.norm(axis=1, keepdims=True), 1e-30))
