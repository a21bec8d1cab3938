"""Matrix factorization of ratings."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from mxcy.recommend._factorization import Factorization, HalfTable, squared_norms, table
from mxcy.recommend._gradient import GradientModel
from mxcy.recommend._interaction_files import read_interactions
from mxcy.recommend._interactions import Interactions
from mxcy.recommend._model import LARGEST_DIM, option
from mxcy.recommend._onnx import Scoring, scoring_pairs
from mxcy.recommend._pairs import Pairs, matrix_of, matrix_state
from mxcy.recommend._recommender import FEWEST_ROWS_TO_SEARCH, Recommender
from mxcy.recommend._search import Trial, climb
from mxcy.recommend._similar import Ranking
from mxcy.recommend._table import without_points
from mxcy.recommend._text import InputError, log
from mxcy.recommend._top_k import Scorer, by_product
from mxcy.recommend.metrics import Metrics, rmse

MOST_VALIDATION_ROWS = 200_000
# How many ratings at the mean the bias of a new user starts with.
BIAS_PRIOR = 5


class MF(Recommender, GradientModel, name="mf"):
    """Predicts ratings: the mean, a bias of the user and one of the item, and the product of their `dim` factors.

    The network sees ratings less their `mean` and divided by their `spread`, so one setting suits any scale. With
    the `dtype` "float16", the factors and their optimizer's state take half the memory.
    """

    dim: int = option(64, 1, LARGEST_DIM)
    dtype: str = "float32"

    _validation_share = 0.1
    metric, higher_is_better = "rmse", False
    defaults = {"learning_rate": 0.07, "regularization": 0.07}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dtype not in ("float32", "float16", np.float32, np.float16):
            raise InputError(f"dtype must be 'float32' or 'float16', not {self.dtype!r}.")
        self.dtype = np.dtype(self.dtype).name

    def build(self) -> Any:
        """Return a `Factorization` with both biases."""
        users, items = len(self.users), len(self.items)
        user, item = table("user_factors", users, self.dim), table("item_factors", items, self.dim)
        stored = HalfTable if self.dtype == "float16" else lambda rows: rows
        return Factorization(
            stored(user), stored(item), table("user_bias", users, 1, 0), table("item_bias", items, 1, 0)
        )

    def batches(self, examples: Pairs, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield users, items and scaled ratings."""
        for rows in examples.batches(self.rows_per_batch(len(examples)), rng):
            yield examples.users[rows], examples.items[rows], examples.values[rows]

    def loss(self, F: Any, users: Any, items: Any, ratings: Any) -> Any:
        """Return half the squared error, and the penalty on the factors."""
        user, item = self.network.user(users), self.network.item(items)
        errors = self.network.with_biases(F, F.sum(user * item, axis=-1), users, items) - ratings
        penalty = self.setting["regularization"] * (squared_norms(F, user) + squared_norms(F, item))
        return 0.5 * (F.square(errors) + penalty)

    def optimizers(self) -> list[tuple[Any, str, dict[str, Any]]]:
        """Use AdaGrad with a large epsilon. That keeps the steps of rare ids small, which regularises them."""
        return [(self.network.collect_params(), "adagrad", {"learning_rate": self.setting["learning_rate"], "eps": 1})]

    def search(self, trial: Trial) -> None:
        """Search the regularisation."""
        climb(trial, self.defaults, {"regularization": (0.002, 0.01, 0.035, 0.07, 0.14, 0.28, 0.56)})

    def hold_out(self, examples: Pairs, rng: np.random.Generator) -> tuple[Pairs, Any] | None:
        """Hold out random rows."""
        if len(examples) < FEWEST_ROWS_TO_SEARCH:
            return None
        held = rng.permutation(len(examples)) < min(self._validation_share * len(examples), MOST_VALIDATION_ROWS)
        return examples.only(~held), examples.only(held)

    def validate(self, held_out: Pairs) -> float:
        """Return the RMSE on the rows that are held out."""
        return self.spread * rmse(held_out.values, self._pair_scores(held_out.users, held_out.items))

    # Ratings

    def predict(self, data: Any) -> np.ndarray:
        """Return each row's rating, within the range of training. An unknown id adds nothing, and is reported."""
        outcome = "Those get the mean rating, plus the bias of the side that is known."
        users, items = self._known(self._rows(data, rating=False), outcome)
        scores = np.nan_to_num(self._pair_scores(users, items), nan=0)
        for side, codes, others in (("user_bias", users, items), ("item_bias", items, users)):
            if (bias := getattr(self.network, side, None)) is not None and (rows := (codes >= 0) & (others < 0)).any():
                scores[rows] = bias(self.on_ctx(codes[rows])).asnumpy().ravel()
        return np.clip(self.mean + self.spread * scores, self.range[0], self.range[1])

    def evaluate(self, data: Any, k: int | None = None) -> Metrics:
        """Return the RMSE beside that of the mean rating, and with `k` the ranking metrics too."""
        rows = self._rows(data, rating=True)
        figures = {"rmse": rmse(self.values(rows), self.predict(rows))}
        baseline = {"rmse": rmse(rows.ratings, self.mean)}
        if k is None:
            return Metrics(figures, baseline, "the mean rating")
        ranking = super().evaluate(rows, k)
        return Metrics(figures | ranking, baseline | ranking.baseline, "the mean rating, or popularity,")

    def scorer(self) -> Scorer:
        """Score by rating. It is not clipped, so that the best items keep their order."""
        if not self.seen.nnz:
            log.warning("This model is from a folder of format 1, which has no seen items to mask. Train it again.")
        score = super().scorer()
        return lambda users, items: score(users, items) * self.spread + self.mean

    def scoring(self) -> Scoring:
        """Give the pairs of "users" and "items", which are their codes, ratings within the range of training."""
        return scoring_pairs(lambda *codes: (self.network(*codes) * self.spread + self.mean).clip(*self.range))

    def recommend_for(self, history: Mapping[Any, float] | Iterable[Any], k: int = 10) -> Ranking:
        """Return the best `k` other items for a new user, from ratings by item. Items in a list get the top rating."""
        if hasattr(history, "to_dict") and np.asarray(history).dtype.kind in "iuf":
            raise InputError("A Series of numbers may hold ratings or items. Give its to_dict(), or its tolist().")
        rated = history if isinstance(history, Mapping) else None
        codes = self._history(history)
        ratings = np.full(len(codes), self.range[1]) if rated is None else np.array(list(rated.values()), np.float64)
        if not np.isfinite(ratings).all():
            raise InputError("The ratings of a history must be finite numbers.")
        codes, ratings = codes[codes >= 0], ratings[codes >= 0]
        vectors, biases, rows = self.item_vectors(), self.item_biases(), self.on_ctx(codes)
        targets = (ratings - self.mean) / self.spread - (0 if biases is None else biases.take(rows).asnumpy())
        # Training's own loss with the items held still is a ridge regression. The last unknown is the user's bias.
        design = np.c_[vectors.take(rows).asnumpy(), np.ones(len(codes))]
        ridge = np.r_[np.full(vectors.shape[1], self.setting["regularization"] * len(codes) + 1e-3), BIAS_PRIOR]
        *factors, bias = np.linalg.solve(design.T @ design + np.diag(ridge), design.T @ targets).tolist()
        score = by_product(lambda _: self.on_ctx(np.array([factors], np.float32)), vectors, biases)
        return self._best(lambda user, items: (score(user, items) + bias) * self.spread + self.mean, k, codes)

    def values(self, rows: Interactions) -> np.ndarray:
        """Return the ratings."""
        if rows.ratings is None:
            raise InputError(f"{self.name} needs ratings, and these rows have none. Name their column, or use als.")
        return rows.ratings

    def prepare(self, data: Any) -> Pairs:
        """Learn the ids and the scale of the ratings."""
        if not isinstance(data, Interactions):
            data = read_interactions(data, rating=True, time=False, kvstore=self._team.kvstore)
        return super().prepare(data)

    def examples(self, users: np.ndarray, items: np.ndarray, values: np.ndarray) -> Pairs:
        """Return every row, with its scaled rating."""
        return Pairs(users, items, ((values - self.mean) / self.spread).astype(np.float32), self.seen)

    def _learn(self, rows: Interactions, afresh: bool) -> None:
        super()._learn(rows, afresh)
        ends = [float(rows.ratings.min()), float(rows.ratings.max())]
        if afresh:
            self.mean, self.spread, self.range = float(rows.ratings.mean()), float(rows.ratings.std()) or 1.0, ends
        self.range = [min(ends[0], self.range[0]), max(ends[1], self.range[1])]

    # Saving

    def state(self) -> dict[str, Any]:
        """Add the scale of the ratings."""
        return super().state() | {"mean": self.mean, "spread": self.spread, "range": self.range}

    def restore(self, state: dict[str, Any]) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        lowest, highest = map(float, state["range"])
        self.mean, self.spread, self.range = float(state["mean"]), float(state["spread"]), [lowest, highest]
        if not (np.isfinite([self.mean, self.spread, *self.range]).all() and self.spread > 0 and lowest <= highest):
            raise ValueError("the scale of its ratings is impossible")

    @classmethod
    def from_format_1(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], ...]:
        """Return the parts of a model of format 1, which did not keep who met what."""
        # Its ids must match what the reader now makes of the same files.
        settings = settings | {side: without_points(settings[side]) for side in ("users", "items")}
        nothing = np.empty(0, np.int32)
        seen = matrix_of(nothing, nothing, nothing, (len(settings["users"]), len(settings["items"])))
        columns = {"rating": settings["label"]} if settings["label"] else {}
        return {"dim": settings["dim"]}, {**settings, "columns": columns, **matrix_state("seen", seen)}, arrays
