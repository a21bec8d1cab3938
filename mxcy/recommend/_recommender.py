"""The base of the models that learn from interactions, and rank items for users."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend._arrays import PREDICTION_ROWS
from mxcy.recommend._factorization import Factorization
from mxcy.recommend._ids import Ids
from mxcy.recommend._interaction_files import read_interactions, read_like_training
from mxcy.recommend._interactions import Interactions
from mxcy.recommend._onnx import Scoring, scoring_pairs
from mxcy.recommend._pairs import Pairs, Truth, matrix_of, matrix_state, stored_matrix
from mxcy.recommend._similar import ItemModel, Ranking
from mxcy.recommend._text import InputError, counted, log
from mxcy.recommend._top_k import Scorer, by_product, checked_k, top_k
from mxcy.recommend.metrics import Metrics

FEWEST_ROWS_TO_SEARCH = 200
VALIDATION_K = 20
# Validation ranks all items for as many users as make this many scores, within these limits.
VALIDATION_SCORES, VALIDATION_USERS = 1 << 25, (1024, 8192)
NEIGHBOURS = 20


class Recommender(ItemModel):
    """A model of `users` and `items`, whose network scores pairs of their codes. `seen` is the matrix of who met what.

    Wherever it takes data, that is `Interactions` or anything that `read_interactions` reads. Unless a subclass says
    otherwise, each row is a sign of liking, whatever its rating. A network that is a `Factorization` ranks by one
    product of matrices and has embeddings, and any other is called on every pair.
    """

    _validation_share = 0.15
    metric = f"ndcg@{VALIDATION_K}"
    higher_is_better = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.users = Ids()
        self.seen: Any = None
        self._columns: dict[str, Any] = {}

    # Using it

    def recommend(self, user: Any, k: int = 10, *, keep_seen: bool = False) -> Ranking:
        """Return the user's best `k` items with their scores, without those that training saw with this user."""
        return next(self.recommend_many([user], k, keep_seen=keep_seen))[1]

    def recommend_many(
        self, users: Iterable[Any] | None = None, k: int = 10, *, keep_seen: bool = False
    ) -> Iterator[tuple[str, Ranking]]:
        """Yield each of the users, by default all, with what `recommend` returns. Memory does not grow with them."""
        self.require_fitted()
        codes = np.arange(len(self.users), dtype=np.int32) if users is None else self.users.codes(users, "user")
        blocks = top_k(self.scorer(), codes, len(self.items), checked_k(k), None if keep_seen else self.seen)
        return ((self.users[user], self._named(*best)) for block in blocks for user, *best in zip(*block))

    def recommend_for(self, history: Iterable[Any], k: int = 10) -> Ranking:
        """Return the best `k` other items for a user that training never saw, and who liked the items in `history`."""
        codes = self._history(history)
        codes = np.unique(codes[codes >= 0])
        vector = self.embed_history(codes)
        return self._best(by_product(lambda _: vector, self.item_vectors(), self.item_biases()), k, codes)

    def user_embeddings(self, users: Iterable[Any] | None = None) -> np.ndarray:
        """Return a copy of the vectors of some users, or of all `users` in their order."""
        self.require_fitted()
        codes = np.arange(len(self.users), dtype=np.int32) if users is None else self.users.codes(users, "user")
        return self.user_vectors(codes).asnumpy()

    def predict(self, data: Any) -> np.ndarray:
        """Return the score of each row's user and item, or NaN if training never saw one of them."""
        return self._pair_scores(*self._known(self._rows(data, rating=False), "Their score is NaN."))

    def evaluate(self, data: Any, k: int = 10) -> Metrics:
        """Return NDCG, recall, precision and MAP of the first `k` unseen items, beside those of the most popular ones.

        Each is the mean over the users that training saw too. All items of a user's rows count as relevant.
        """
        self.require_fitted()
        truth, k = self._truth(self._rows(data)), checked_k(k)
        popularity = np.bincount(self.seen.indices, minlength=len(self.items)).astype(np.float32)
        popular = by_product(lambda users: mx.nd.ones((len(users), 1), self.context), self.on_ctx(popularity[:, None]))
        return Metrics(truth.figures(self.scorer(), k), truth.figures(popular, k), "popularity")

    def read(self, source: Any, **columns: Any) -> Interactions:
        """Return `read_interactions` of a source, with the columns that were named for training unless others are."""
        remembered: dict[str, Any] = {"time": False, **({} if hasattr(source, "tocoo") else self._columns)}
        if not isinstance(source, str | os.PathLike) or os.fspath(source).lower().endswith((".parquet", ".pq")):
            remembered.pop("sep", None)
        given = {role: name for role, name in columns.items() if name is not None}
        given = {role: remembered.get(role) or name if name is True else name for role, name in given.items()}
        return read_like_training(source, remembered, given)

    # Scoring

    def user_vectors(self, codes: np.ndarray) -> Any:
        """Return the NDArray with the vectors of some users."""
        return self._factorization().user(self.on_ctx(codes))

    def item_vectors(self, codes: np.ndarray | None = None) -> Any:
        """Return the NDArray with the vectors of some items, or of all `items`."""
        return self._for_items(self._factorization().item, codes)

    def item_biases(self, codes: np.ndarray | None = None) -> Any:
        """Return the NDArray with what each of those items adds to a score, or None."""
        bias = self._factorization().item_bias
        return None if bias is None else self._for_items(bias, codes).reshape(-1)

    def embed_history(self, items: np.ndarray) -> Any:
        """Return a vector, as a row, for a user of these items: by default a mean over those who are most alike."""
        wanted = np.zeros(len(self.items), np.float32)
        wanted[items] = 1
        met = self.seen.copy()
        met.data[:] = 1
        likeness = (met @ wanted) ** 2 / np.maximum(1, np.diff(met.indptr)).astype(np.float32)
        nearest = np.argsort(-likeness, kind="stable")[:NEIGHBOURS].astype(np.int32)
        if not (total := likeness[nearest].sum()):
            raise InputError("No user of the training data has met an item of the history.")
        return mx.nd.dot(self.on_ctx(likeness[None, nearest] / total), self.user_vectors(nearest))

    def inputs(self, users: np.ndarray, items: np.ndarray) -> list[Any]:
        """Return the network's arguments for pairs of codes, as NDArrays."""
        return [self.on_ctx(users), self.on_ctx(items)]

    def scorer(self) -> Scorer:
        """Return a function that gives the NDArray of scores for an array of users' codes and a slice of the items."""
        network = self.network
        if not isinstance(network, Factorization):
            return self._score_every_pair
        score: Scorer = self._score_fetched
        if self._team.size == 1:
            score = by_product(self.user_vectors, self.item_vectors(), self.item_biases())
        if network.user_bias is None:
            return score
        return lambda users, items: mx.nd.broadcast_add(score(users, items), network.user_bias(self.on_ctx(users)))

    def scoring(self) -> Scoring:
        """Score the pairs of "users" and "items", which are their codes."""
        return scoring_pairs(self.network)

    def _score_fetched(self, users: np.ndarray, items: slice) -> Any:
        """Fetch only these items from the other ranks, since all of them may not fit here."""
        codes = np.arange(items.start, items.stop, dtype=np.int32)
        return by_product(self.user_vectors, self.item_vectors(codes), self.item_biases(codes))(users, slice(None))

    def _score_every_pair(self, users: np.ndarray, items: slice) -> Any:
        codes = np.arange(items.start, items.stop, dtype=np.int32)
        scores = self._pair_scores(np.repeat(users, len(codes)), np.tile(codes, len(users)))
        return self.on_ctx(scores.astype(np.float32).reshape(len(users), -1))

    def _pair_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores, known = np.full(len(users), np.nan), np.flatnonzero((users >= 0) & (items >= 0))
        for start in range(0, len(known), PREDICTION_ROWS):
            rows = known[start : start + PREDICTION_ROWS]
            scores[rows] = self.network(*self.inputs(users[rows], items[rows])).asnumpy().reshape(len(rows))
        return scores

    def _factorization(self) -> Any:
        if not isinstance(self.network, Factorization):
            raise InputError(f"The network of this {self.name} model is no Factorization, so it has no vectors.")
        return self.network

    # Rows

    def _rows(self, data: Any, **columns: Any) -> Interactions:
        return data if isinstance(data, Interactions) else self.read(data, **columns)

    def _encoded(self, rows: Interactions) -> tuple[np.ndarray, np.ndarray]:
        return self.users.find(rows.user_ids)[rows.user_codes], self.items.find(rows.item_ids)[rows.item_codes]

    def _known(self, rows: Interactions, outcome: str) -> tuple[np.ndarray, np.ndarray]:
        self.require_fitted()
        users, items = self._encoded(rows)
        if (users < 0).any() or (items < 0).any():
            counts = f"{(users < 0).sum():,} have a user and {(items < 0).sum():,} an item"
            log.warning(f"Of {counted(len(rows), 'row')}, {counts} that training never saw. {outcome}")
        return users, items

    def _truth(self, rows: Interactions) -> Truth:
        users, items = self._encoded(rows)
        counts, codes = np.zeros(len(self.users), np.int64), self.users.find(rows.user_ids)
        counts[codes[codes >= 0]] = np.diff(rows.to_matrix().indptr)[codes >= 0]
        if not counts.any():
            raise InputError("Training saw none of the users in these rows.")
        if (codes < 0).any():
            log.info(f"Training never saw {(codes < 0).sum():,} of {counted(len(codes), 'user')}. They are left out.")
        known = (users >= 0) & (items >= 0)
        relevant = matrix_of(users[known], items[known], np.ones(known.sum()), self.seen.shape)
        if repeated := relevant.multiply(self.seen).nnz:
            log.warning(
                f"Training saw {counted(repeated, 'pair')} of these rows. They are masked, and count as missed."
            )
        return Truth(np.flatnonzero(counts).astype(np.int32), relevant, counts, self.seen)

    # Training

    def values(self, rows: Interactions) -> np.ndarray:
        """Return the number that is kept of each row. Those of the same pair add up in `seen`."""
        if rows.ratings is not None and rows.ratings.min() <= 0 and rows.ratings.max() <= 1:
            log.warning(
                f"{self.name} takes every row as a liking, also with a rating of 0 or less. Leave such rows out."
            )
        return np.ones(len(rows), np.float32)

    def examples(self, users: np.ndarray, items: np.ndarray, values: np.ndarray) -> Pairs:
        """Return what training sees of some rows: by default each pair once."""
        entries = matrix_of(users, items, values, self.seen.shape).tocoo()
        return Pairs(entries.row, entries.col, entries.data, self.seen)

    def prepare(self, data: Any) -> Pairs:
        """Learn the ids from the beginning."""
        rows = (
            data if isinstance(data, Interactions) else read_interactions(data, time=False, kvstore=self._team.kvstore)
        )
        examples = self._absorb(rows, afresh=True)
        self._columns = {role: name for role, name in rows.columns.items() if role != "time"}
        return examples

    def extend(self, data: Any) -> Pairs:
        """Add the new ids after the known ones."""
        return self._absorb(self._rows(data, kvstore=self._team.kvstore), afresh=False)

    def _absorb(self, rows: Interactions, afresh: bool) -> Pairs:
        if not len(rows):
            raise InputError("There are no rows to train on.")
        values = self.values(rows)
        self._learn(rows, afresh)
        users, items = self._encoded(rows)
        entries = [users, items, values]
        if not afresh:
            old = self.seen.tocoo()
            entries = list(map(np.concatenate, zip((old.row, old.col, old.data), entries)))
        self.seen = matrix_of(entries[0], entries[1], entries[2], (len(self.users), len(self.items)))
        return self.examples(users, items, values)

    def _learn(self, rows: Interactions, afresh: bool) -> None:
        if rows.user_features or rows.item_features:
            log.warning(f"{self.name} makes no use of the side features of these rows. two-tower does.")
        self.users = rows.user_ids if afresh else self.users.extended(rows.user_ids)
        self.items = rows.item_ids if afresh else self.items.extended(rows.item_ids)

    def hold_out(self, examples: Pairs, rng: np.random.Generator) -> tuple[Pairs, Any] | None:
        """Hold out random pairs of some of the users."""
        held = rng.random(len(examples)) < self._validation_share
        held_counts, kept_counts = (np.bincount(examples.users[each], None, len(self.users)) for each in (held, ~held))
        wanted = np.clip(VALIDATION_SCORES // len(self.items), *VALIDATION_USERS)
        users = np.sort(rng.permutation(np.flatnonzero(held_counts * kept_counts))[:wanted])
        if len(examples) < FEWEST_ROWS_TO_SEARCH or not len(users):
            return None
        held &= np.isin(examples.users, users)
        kept = examples.only(~held)
        return kept, Truth(users.astype(np.int32), examples.only(held).seen, held_counts, kept.seen)

    def validate(self, held_out: Any) -> float:
        """Return the NDCG on the pairs that are held out."""
        return held_out.figures(self.scorer(), VALIDATION_K)[self.metric]

    def fingerprint(self, examples: Pairs) -> Iterator[Any]:
        """Yield the pairs and their values."""
        yield from (examples.users, examples.items, examples.values)

    def state(self) -> dict[str, Any]:
        """Return the ids, who met what, and how the file was read."""
        ids = {"users": list(self.users), "items": list(self.items)}
        return {**ids, "columns": self._columns, **matrix_state("seen", self.seen)}

    def restore(self, state: dict[str, Any]) -> None:
        """Take over what `state` returned."""
        self.users, self.items = Ids(state["users"]), Ids(state["items"])
        self._columns = {role: str(name) for role, name in state["columns"].items()}
        if not self._columns.keys() <= {"user", "item", "rating", "sep"} or not len(self.users) * len(self.items):
            raise ValueError("it has no ids, or names columns that do not exist")
        self.seen = stored_matrix(state, "seen", (len(self.users), len(self.items)))
