"""How a recommender scores all items for a batch of users: by vectors, or by its network on every pair."""

from collections.abc import Iterator

import numpy as np

import mxcy as mx
from mxcy.ndarray import NDArray
from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.data.arrays import PREDICTION_ROWS, viewed
from mxcy.recommend.data.histories import Histories, Past
from mxcy.recommend.data.matrices import dense_product, totals, with_values
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.factorization import Factorization
from mxcy.recommend.models.interaction_model import InteractionModel
from mxcy.recommend.models.item_model import sampled
from mxcy.recommend.serving._ranking import select
from mxcy.recommend.serving.catalogue import Catalogue
from mxcy.recommend.serving.onnx import Scoring, scoring_pairs
from mxcy.recommend.serving.rules import UNSEEN, Mask
from mxcy.recommend.serving.scores import DenseScores, ProductScores, Scores, TiledScores, batch_rows
from mxcy.recommend.threads import derived

NEIGHBOURS = 20
# Each query's vector, and what it adds to all its scores.
Queries = tuple[np.ndarray, np.ndarray | None]


class UserModel(InteractionModel):
    """Gives `scores` for the users that training saw, and for strangers by their histories."""

    def scores(self, histories: Histories) -> Scores:
        """Return the scores of all items for a batch of users."""
        if not self._has_vectors:
            return TiledScores(lambda codes: self._score_every_pair(histories, codes), len(self.items))
        queries, offsets = self.queries(histories)
        if self._holds_vectors:
            return ProductScores(queries, self._indexes.get("recommend") or self._catalogue, offsets)
        on_ctx = self.on_ctx(queries.astype(np.float32, copy=False))

        def score(codes: np.ndarray) -> NDArray:
            biases = self.item_biases(codes)
            scores = mx.nd.FullyConnected(on_ctx, self.item_vectors(codes), biases, len(codes), biases is None)
            return scores if offsets is None else mx.nd.broadcast_add(scores, self.on_ctx(offsets[:, None]))

        return TiledScores(score, len(self.items))

    def signals(self, histories: Histories) -> list[Scores]:
        """Return the scores, or the parts that they are made of, for `auto` to blend."""
        return [self.scores(histories)]

    def dense(self, scores: np.ndarray) -> Scores:
        """Return a matrix of users by items as `scores` does. Ties go to the more popular item."""
        return DenseScores(scores, self._ties)

    def queries(self, histories: Histories) -> Queries:
        """Return the vectors of a batch of users, whose products with `item_vectors` are the scores."""
        if (users := histories.users) is None:
            return self.embed_history(histories), None
        if self._user_table is not None:
            return self._user_table[users], None if self._user_biases is None else self._user_biases[users]
        bias = self._factorization().user_bias
        return self.user_vectors(users).asnumpy(), None if bias is None else bias(self.on_ctx(users)).asnumpy().ravel()

    def embed_history(self, histories: Histories) -> np.ndarray:
        """Return a vector for each stranger: by default a mean over the users who are most alike."""
        likeness = dense_product(histories.positives(), self._audiences) ** 2 / np.maximum(1, np.diff(self.seen.indptr))
        nearest, weights = select(likeness.astype(np.float32), NEIGHBOURS, Mask(histories.rows))
        vectors = self.user_vectors(nearest.ravel()).asnumpy().reshape(*nearest.shape, -1)
        return np.einsum("un,und->ud", weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30), vectors)

    def user_vectors(self, codes: np.ndarray) -> NDArray:
        """Return the vectors of some users."""
        return self._factorization().user(self.on_ctx(codes))

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return the vectors of some items, or of all `items`."""
        return self._rows_of(self._factorization().item, codes, len(self.items))

    def item_biases(self, codes: np.ndarray | None = None) -> NDArray | None:
        """Return what each of those items adds to a score, or None."""
        bias = self._factorization().item_bias
        return None if bias is None else self._rows_of(bias, codes, len(self.items)).reshape(-1)

    def inputs(self, users: np.ndarray, items: np.ndarray) -> list[NDArray]:
        """Return the network's arguments for pairs of codes."""
        return [self.on_ctx(users), self.on_ctx(items)]

    def scoring(self) -> Scoring:
        """Score the pairs of "users" and "items", which are their codes."""
        return super().scoring() if self.network is None else scoring_pairs(self.network)

    @derived
    def _has_vectors(self) -> bool:
        return isinstance(self.network, Factorization)

    @derived
    def _scores_pairs(self) -> bool:
        """Whether the network takes `inputs`."""
        return self.network is not None

    @derived
    def _past(self) -> Past:
        return Past(self.seen, self.polarity, self.timeline)

    @derived
    def _nobody(self) -> Histories:
        empty = Timeline(np.zeros(2, int), np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0))
        return Past.of_strangers(empty, self.polarity, len(self.items)).everyone()

    @derived
    def _counts(self) -> np.ndarray:
        """How many users have each item as a positive."""
        return totals(self.seen.indices, len(self.items), lambda run: self.seen.data[run] > 0)

    @derived
    def _recent_counts(self) -> np.ndarray:
        return self.trend.counts if self.trend else self._counts

    @derived
    def _popularity(self) -> list[np.ndarray]:
        """The logarithms of the counts and of the recent counts over their means, which hold as a log grows."""
        counts = (each.astype(np.float64) for each in (self._counts, self._recent_counts))
        return [np.log(0.05 + each / max(each.mean(), 1e-30)) for each in counts]

    @derived
    def _ties(self) -> np.ndarray:
        return np.argsort(np.argsort(-self._counts, kind="stable")).astype(np.int32)

    @derived
    def _audiences(self) -> SparseRows:
        return SparseRows(with_values(self.seen, self.seen.data > 0).T.tocsr())

    @derived
    def _catalogue(self) -> Catalogue:
        return Catalogue(self._item_matrix, None if (biases := self.item_biases()) is None else viewed(biases))

    @derived
    def _user_table(self) -> np.ndarray | None:
        """The users' vectors, where they are simply the rows of a table on the host."""
        is_plain = type(self).user_vectors is UserModel.user_vectors and self._holds_vectors
        is_table = is_plain and type(self._factorization().user) is mx.gluon.nn.Embedding
        return viewed(self._rows_of(self.network.user, None, len(self.users))) if is_table else None

    @derived
    def _user_biases(self) -> np.ndarray | None:
        bias = self._factorization().user_bias
        return None if bias is None else viewed(self._rows_of(bias, None, len(self.users))).ravel()

    def _indexable(self, kind: str) -> Catalogue:
        return self._catalogue if kind == "recommend" else super()._indexable(kind)

    def _typical(self, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, Mask]]:
        yield from super()._typical(rng)
        if self._has_vectors:
            asked = sampled(self._past, rng)
            yield "recommend", np.ascontiguousarray(self.queries(asked)[0], np.float32), UNSEEN.mask(asked)

    def _factorization(self) -> Factorization:
        if not isinstance(self.network, Factorization):
            raise InputError(f"This {self.name} model is no Factorization, so it has no vectors.")
        return self.network

    def _stranger(self, codes: np.ndarray, numbers: np.ndarray | None) -> Histories:
        """The numbers of a history are its ratings where the model goes by those, and otherwise its weights."""
        polarity, strengths = self.polarity, np.ones(len(codes), np.float32)
        if numbers is not None:
            is_positive = numbers > 0 if polarity.min_rating is None else numbers >= polarity.min_rating
            if not is_positive.any():
                raise InputError("The history has no positive: each of its numbers is 0 or less, or below min_rating.")
            strengths, polarity = (
                (is_positive * np.where(numbers > 0, numbers, 1)).astype(np.float32),
                polarity._replace(weighted=True),
            )
        rows = Timeline(np.array([0, len(codes)]), codes, strengths, np.empty(0))
        return Histories(Past.of_strangers(rows, polarity, len(self.items)), np.zeros(1, np.int32))

    def _score_every_pair(self, histories: Histories, codes: np.ndarray) -> NDArray:
        if (users := histories.users) is None:
            self._factorization()
        scores = self._pair_scores(np.repeat(np.asarray(users), len(codes)), np.tile(codes, len(histories.rows)))
        return self.on_ctx(scores.astype(np.float32).reshape(len(histories.rows), -1))

    def _pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores, known = np.full(len(users), np.nan), np.flatnonzero((users >= 0) & (items >= 0))
        if not self._scores_pairs:
            scores[known] = self._scores_of(Histories(self._past, users[known]), items[known])
            return scores
        for start in range(0, len(known), PREDICTION_ROWS):
            rows = known[start : start + PREDICTION_ROWS]
            scores[rows] = self.network(*self.inputs(users[rows], items[rows])).asnumpy().reshape(len(rows))
        return scores

    def _scores_of(self, asked: Histories, items: np.ndarray) -> np.ndarray:
        """Return the score of one item for each history. Each user is scored once."""
        (users, places), scores = np.unique(asked.rows, return_inverse=True), np.empty(len(items))
        order, step = np.argsort(places, kind="stable"), batch_rows(len(self.items))
        starts = range(0, len(users), step)
        for start, pairs in zip(starts, np.split(order, places[order].searchsorted(starts[1:]))):
            batch = self.scores(Histories(asked.past, users[start : start + step].astype(np.int32)))
            scores[pairs] = batch.at(places[pairs] - start, items[pairs])
        return scores
