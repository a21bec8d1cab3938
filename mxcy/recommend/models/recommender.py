"""The base of the models that rank items for users."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self, Unpack

import numpy as np

import mxcy as mx
from mxcy.ndarray import NDArray
from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.data.arrays import PREDICTION_ROWS, viewed
from mxcy.recommend.data.features import Features
from mxcy.recommend.data.feedback import Feedback, without_zeros
from mxcy.recommend.data.histories import Histories, Past
from mxcy.recommend.data.ids import Id, Ids, encode, several
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.matrices import dense_product, matrix_of, merged, with_values
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError, counted, log
from mxcy.recommend.metrics import Metrics
from mxcy.recommend.models.base import on_snapshot
from mxcy.recommend.models.factorization import Factorization
from mxcy.recommend.models.interaction_model import InteractionModel
from mxcy.recommend.models.item_model import History
from mxcy.recommend.serving._ranking import select
from mxcy.recommend.serving.catalogue import Catalogue
from mxcy.recommend.serving.evaluation import Truth, by_counts, by_own_counts
from mxcy.recommend.serving.onnx import Scoring, scoring_pairs
from mxcy.recommend.serving.rankings import Ranking, Rankings
from mxcy.recommend.serving.rules import ANY, UNSEEN, Mask, RuleOptions, checked_k, filter_of
from mxcy.recommend.serving.scores import DenseScores, ProductScores, Scores, TiledScores, batch_rows
from mxcy.recommend.threads import derived
from mxcy.recommend.training import validation

VALIDATION_K, VALIDATION_SHARE = 20, 0.15
# Validation ranks all items for as many users as make this many scores, within these limits.
VALIDATION_SCORES, VALIDATION_USERS = 1 << 26, (2048, 8192)
NEIGHBOURS, MOST_EXPLAINED = 20, 200
# Each query's vector, and what it adds to all its scores.
Queries = tuple[np.ndarray, np.ndarray | None]


class Recommender(InteractionModel):
    """Ranks items for the users that training saw, and for strangers by their histories.

    A model without a network defines `scores`. A network that is a `Factorization` ranks by products of vectors and
    has embeddings, and any other is called on every pair of a user's and an item's code.
    """

    metric = f"ndcg@{VALIDATION_K}"
    higher_is_better = True
    # Whether it is validated on items that come again too.
    ranks_repeats = False

    # Using it

    @on_snapshot
    def recommend(self, user: Id, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the user's best `k` items with their scores, by default without those that the user has seen."""
        return self._ranking(
            self.scores, Histories(self._past, np.array([self.users.index(user, "user")], np.int32)), k, rules
        )

    @on_snapshot
    def recommend_many(
        self, users: Iterable[Id] | None = None, k: int = 10, *, fallback: bool = False, **rules: Unpack[RuleOptions]
    ) -> Rankings:
        """Return what `recommend` gives for each of some users, by default all.

        With `fallback`, a user that training never saw gets the popular items, and is marked in the result.
        """
        if users is None or not fallback:
            asked = self._past.everyone() if users is None else Histories(self._past, self.users.codes(users, "user"))
            batches, marks = self._batches(self.scores, asked, k, rules), np.zeros(len(asked.rows), bool)
            return Rankings(("user", "item"), self.users, asked.rows, self.items, batches, marks if fallback else None)
        ids, places = encode(several(users))
        ids = ids.as_integers() if self.users.numbers is not None else Ids(ids)
        codes = self.users.find(ids)[places]
        known = self._batches(self.scores, Histories(self._past, np.maximum(codes, 0)), k, rules)
        (popular,) = self._batches(by_counts(self._recent_counts), self._nobody, k, rules)()

        def filled() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            done = 0
            for best, scores in known():
                unknown, done = codes[done : done + len(best)] < 0, done + len(best)
                best[unknown], scores[unknown] = popular
                yield best, scores

        return Rankings(("user", "item"), ids, places, self.items, filled, codes < 0)

    @on_snapshot
    def recommend_for(self, history: History, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the best `k` items for a user that training never saw, such as a session.

        `history` has the user's items, oldest first, or a dict with the rating or the weight of each. Ids that training
        never saw are left out.
        """
        return self._ranking(self.scores, self._stranger(*self._history(history)), k, rules)

    @on_snapshot
    def explain(self, user: Id, item: Id, k: int = 5) -> Ranking:
        """Return the `k` items of the user's history that add most to the score of `item`, and what each adds.

        That is how far the score that `recommend_for` gives falls without the item. Of a long history, the latest or
        strongest 200 items are tried.
        """
        code, asked = self.items.index(item, "item"), Histories(self._past, np.array([self.users.index(user, "user")]))
        seen = asked.strengths()
        own = asked.timeline() if self.sequential else Timeline(seen.indptr, seen.indices, seen.data, np.empty(0))
        order = np.argsort(-own.weights, kind="stable") if not self.sequential else slice(None, None, -1)
        tried = np.array([-1, *dict.fromkeys(own.items[order].tolist())][: MOST_EXPLAINED + 1])
        copies = own._replace(times=np.empty(0)).take(np.zeros(len(tried), int))
        pasts = Past.of_strangers(copies.where(copies.items != tried[copies.users]), self.polarity, len(self.items))
        rows = np.arange(len(tried), dtype=np.int32)
        scores = self._scores_of(Histories(pasts, rows), np.full(len(tried), code))
        gains = scores[0] - scores[1:]
        best = np.argsort(-gains, kind="stable")[: checked_k(k)]
        return list(zip(self.items.texts(tried[1:][best]), gains[best].tolist()))

    @on_snapshot
    def user_embeddings(self, users: Iterable[Id] | None = None) -> np.ndarray:
        """Return a copy of the vectors of some users, or of all `users` in their order."""
        codes = np.arange(len(self.users), dtype=np.int32) if users is None else self.users.codes(users, "user")
        return self.user_vectors(codes).asnumpy()

    @on_snapshot
    def predict(self, data: object) -> np.ndarray:
        """Return the score of each row's user and item, or NaN if training never saw one of them."""
        return self._pair_scores(*self._known(data, "Their score is NaN."))

    @on_snapshot
    def evaluate(self, data: object, k: int | Sequence[int] = 10, **rules: Unpack[RuleOptions]) -> Metrics:
        """Return NDCG, recall, precision, MAP, hit rate, MRR, novelty and coverage at each `k`, beside the baselines'.

        Each is the mean over the users that training saw too. The items of a user's positive rows are relevant.
        """
        ks = [checked_k(each) for each in (k if isinstance(k, Iterable) else [k])] or [checked_k(0)]
        truth, counts = self._truth(data if isinstance(data, Interactions) else self.read(data), rules), self._counts
        simple = {"popularity": by_counts(counts)}
        if self.trend:
            simple["recent popularity"] = by_counts(self.trend.counts)
        if truth.filter.keep_seen or truth.filter.only_seen:
            simple["each user's most frequent items"] = by_own_counts(self._ties)
        baselines = {name: truth.figures(rule, ks, counts)[0] for name, rule in simple.items()}
        strongest = max(baselines, key=lambda name: baselines[name][f"ndcg@{ks[0]}"])
        figures, errors = truth.figures(self.scores, ks, counts)
        return Metrics(figures, baselines[strongest], strongest, errors, baselines)

    def add_items(self, features: Features) -> Self:
        """Add items that have features and no rows yet, or give known items new features, and return the model."""
        self.require_fitted()
        draft = self._draft()
        draft._describe("item", Ids(), features)
        if unknown := len(features) - int((draft.items.find(list(features)) >= 0).sum()):
            raise InputError(
                f"{self.name} cannot place {counted(unknown, 'new item')} by features. two-tower and sasrec can."
            )
        draft._widen()
        return self._publish(draft)

    # Scoring

    def scores(self, histories: Histories) -> Scores:
        """Return the scores of all items for a batch of users."""
        if not self._has_vectors:
            return TiledScores(lambda codes: self._score_every_pair(histories, codes), len(self.items))
        queries, offsets = self.queries(histories)
        if self._holds_vectors:
            return ProductScores(queries, self._catalogue, offsets)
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
        positives = self.polarity.confidence(self.seen)
        return np.bincount(positives.indices, positives.data, len(self.items)).astype(np.float32)

    @derived
    def _recent_counts(self) -> np.ndarray:
        return self.trend.counts if self.trend else self._counts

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
        is_plain = type(self).user_vectors is Recommender.user_vectors and self._holds_vectors
        is_table = is_plain and type(self._factorization().user) is mx.gluon.nn.Embedding
        return viewed(self._rows_of(self.network.user, None, len(self.users))) if is_table else None

    @derived
    def _user_biases(self) -> np.ndarray | None:
        bias = self._factorization().user_bias
        return None if bias is None else viewed(self._rows_of(bias, None, len(self.users))).ravel()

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

    # Rows

    def _known(self, data: object, outcome: str) -> tuple[np.ndarray, np.ndarray]:
        users, items = self._encoded(data if isinstance(data, Interactions) else self.read(data, labelled=False))
        if (users < 0).any() or (items < 0).any():
            counts = f"{(users < 0).sum():,} have a user and {(items < 0).sum():,} an item"
            log.warning(f"Of {counted(len(users), 'row')}, {counts} that training never saw. {outcome}")
        return users, items

    def _truth(self, rows: Interactions, rules: RuleOptions) -> Truth:
        if not (positive := self._strengths(rows) > 0).any():
            raise InputError("None of these rows is a positive, so there is nothing to test.")
        rows, chosen = rows if positive.all() else rows[positive], filter_of(rules, self.items, self.item_features)
        (users, items), codes = self._encoded(rows), self.users.find(rows.user_ids)
        counts = np.zeros(len(self.users), np.int64)
        counts[codes[codes >= 0]] = np.diff(rows.to_matrix().indptr)[codes >= 0]
        if not counts.any():
            raise InputError("Training saw none of the users in these rows.")
        if (codes < 0).any():
            log.info(f"Training never saw {(codes < 0).sum():,} of {counted(len(codes), 'user')}. They are left out.")
        known = (users >= 0) & (items >= 0)
        relevant = matrix_of(users[known], items[known], np.ones(known.sum()), self.seen.shape)
        if not (chosen.keep_seen or chosen.only_seen) and (repeated := relevant.multiply(self.seen).nnz):
            advice = "They count as missed, unless seen items are ranked too: keep_seen=True or --keep-seen"
            log.warning(f"Training saw {counted(repeated, 'pair')} of these rows. {advice}.")
        return Truth(Histories(self._past, np.flatnonzero(counts).astype(np.int32)), relevant, counts, chosen)

    # Training

    def hold_out(self, examples: Feedback, rng: np.random.Generator) -> tuple[Feedback, Truth] | None:
        """Hold out rows in the way that the user split them, or else the latest, or else random pairs."""
        if len(examples) < validation.FEWEST_ROWS:
            return None
        most = int(np.clip(VALIDATION_SCORES // len(self.items), *VALIDATION_USERS))
        held = validation.held_rows(examples, VALIDATION_SHARE, rng, most)
        truth = self._validation_truth(kept := examples.only(~held), examples.only(held), self.ranks_repeats)
        users = np.sort(rng.permutation(truth.histories.rows)[:most])
        return (kept, truth._replace(histories=Histories(truth.histories.past, users))) if len(users) else None

    def validate(self, held_out: Truth) -> float:
        """Return the NDCG on the rows that are held out."""
        return held_out.figures(self.scores, [VALIDATION_K])[0][self.metric]

    def _validation_truth(self, kept: Feedback, held: Feedback, repeats: bool) -> Truth:
        relevant = held.positives
        if not repeats:
            relevant = without_zeros(relevant - relevant.multiply(with_values(kept.seen, np.ones(kept.seen.nnz))))
        counts = np.diff(relevant.indptr)
        users = np.flatnonzero(np.minimum(counts, np.diff(kept.positives.indptr))).astype(np.int32)
        return Truth(Histories(Past.of(kept, self.sequential), users), relevant, counts, ANY if repeats else UNSEEN)

    def _widen(self) -> None:
        """Make room for items that have no rows."""
        if len(self.items) == self.seen.shape[1]:
            return
        self.seen = merged(self.seen, type(self.seen)((len(self.users), len(self.items)), dtype=np.float32))
        if self.trend:
            self.trend = self.trend._replace(
                counts=np.pad(self.trend.counts, (0, len(self.items) - len(self.trend.counts)))
            )
        self._grow(sum(len(curve.loss) for curve in self.history))
