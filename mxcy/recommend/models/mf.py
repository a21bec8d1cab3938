"""Matrix factorization of ratings."""

import dataclasses
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Unpack

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data.feedback import Feedback, Polarity
from mxcy.recommend.data.histories import Histories, Past
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.state import State
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError, refuse
from mxcy.recommend.metrics import Metrics, standard_error
from mxcy.recommend.models.base import on_snapshot
from mxcy.recommend.models.factorization import Factorization, HalfTable, squared_norms, table
from mxcy.recommend.models.gradient import Batch, GradientModel, Optimizer, Tensor, weighted
from mxcy.recommend.models.options import LARGEST_DIM, option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.models.user_model import Queries
from mxcy.recommend.readers.interactions import Columns
from mxcy.recommend.serving.onnx import Scoring, scoring_pairs
from mxcy.recommend.serving.rules import RuleOptions
from mxcy.recommend.serving.scores import Scores, ShiftedScores
from mxcy.recommend.training import validation
from mxcy.recommend.training.search import Trial, climb

VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.1, 200_000
# How many ratings at the mean the bias of a new user starts with.
BIAS_PRIOR = 5


class MF(Recommender, GradientModel, name="mf"):
    """Predicts ratings: the mean, a bias of the user and one of the item, and the product of their `dim` factors.

    The network sees ratings less their `mean` and divided by their `spread`, so one setting suits any scale. With
    the `dtype` "float16", the factors and their optimizer's state take half the memory.
    """

    dim: int = option(64, 1, LARGEST_DIM, help="the length of a vector of factors")
    dtype: str = option("float32", choices=("float32", "float16"), help="the data type of the factors")

    metric, higher_is_better = "rmse", False
    defaults = {"learning_rate": 0.07, "regularization": 0.07}

    def __post_init__(self) -> None:
        self.dtype = np.dtype(self.dtype).name if self.dtype in (np.float32, np.float16) else self.dtype
        super().__post_init__()
        if self.use_ratings is False:
            raise InputError("mf predicts ratings, so it cannot do without them. Use als.")

    def build(self) -> Factorization:
        """Return a `Factorization` with both biases."""
        users, items = len(self.users), len(self.items)
        user, item = table("user_factors", users, self.dim), table("item_factors", items, self.dim)
        stored = HalfTable if self.dtype == "float16" else lambda rows: rows
        return Factorization(
            stored(user), stored(item), table("user_bias", users, 1, 0), table("item_bias", items, 1, 0)
        )

    def batches(self, examples: Feedback, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield users, items and scaled ratings."""
        rows = examples.rated_rows()
        for users, items, ratings, weights in rows.shuffled(self.rows_per_batch(len(rows.users)), rng):
            scaled = (np.asarray(ratings) - self.mean) / self.spread
            yield weighted((users, items, scaled.astype(np.float32)), weights)

    def loss(self, F: ModuleType, users: Tensor, items: Tensor, ratings: Tensor) -> Tensor:
        """Return half the squared error, and the penalty on the factors."""
        user, item = self.network.user(users), self.network.item(items)
        errors = self.network.with_biases(F, F.sum(user * item, axis=-1), users, items) - ratings
        penalty = self.setting["regularization"] * (squared_norms(F, user) + squared_norms(F, item))
        return 0.5 * (F.square(errors) + penalty)

    def optimizers(self) -> list[Optimizer]:
        """Use AdaGrad with a large epsilon. That keeps the steps of rare ids small, which regularises them."""
        return [(self.network.collect_params(), "adagrad", {"learning_rate": self.setting["learning_rate"], "eps": 1})]

    def search(self, trial: Trial) -> None:
        """Search the regularisation."""
        climb(trial, self.defaults, {"regularization": (0.002, 0.01, 0.035, 0.07, 0.14, 0.28, 0.56)})

    def hold_out(self, examples: Feedback, rng: np.random.Generator) -> tuple[Feedback, Feedback] | None:  # type: ignore[override]
        """Hold out rows in the way that the user split them, or else the latest, or else random pairs."""
        if len(examples) < validation.FEWEST_ROWS:
            return None
        held = validation.held_rows(examples, min(VALIDATION_SHARE, MOST_VALIDATION_ROWS / len(examples)), rng)
        # The rows of strangers say nothing of the factors. Where most are such, each user's last row says more.
        if (held & np.isin(examples.users, examples.users[~held])).sum() < held.sum() / 2:
            held = validation.held_rows(dataclasses.replace(examples, split_by="last"), 1, rng)
        return (examples.only(~held), examples.only(held)) if 0 < held.sum() < len(held) else None

    def validate(self, held_out: Feedback) -> float:  # type: ignore[override]
        """Return the RMSE on the rows that are held out."""
        errors = self.mean + self.spread * self._pair_scores(held_out.users, held_out.items) - held_out.ratings
        return float(np.sqrt(np.average(np.square(errors), weights=held_out.weights)))

    # Ratings

    @on_snapshot
    def predict(self, data: object) -> np.ndarray:
        """Return each row's rating, within the range of training. An unknown id adds nothing, and is reported."""
        users, items = self._known(data, "Those get the mean rating, plus the bias of the side that is known.")
        scores = np.nan_to_num(self._pair_scores(users, items), nan=0)
        for side, codes, others in (("user_bias", users, items), ("item_bias", items, users)):
            if (bias := getattr(self.network, side, None)) is not None and (rows := (codes >= 0) & (others < 0)).any():
                scores[rows] = bias(self.on_ctx(codes[rows])).asnumpy().ravel()
        return np.clip(self.mean + self.spread * scores, self.range[0], self.range[1])

    @on_snapshot
    def evaluate(self, data: object, k: int | Sequence[int] | None = None, **rules: Unpack[RuleOptions]) -> Metrics:
        """Return the RMSE beside that of the mean rating, and with `k` the ranking metrics too."""
        rows = data if isinstance(data, Interactions) else self.read(data, rating=True)
        if not len(ratings := self._ratings(rows)) or not (rows.weights is None or rows.weights.any()):
            raise InputError("There are no rows to test on, or all have the weight 0.")
        weights = 1 if rows.weights is None else rows.weights / rows.weights.mean()
        squares, simple = (weights * np.square(each - ratings) for each in (self.predict(rows), self.mean))
        figures, baseline = {"rmse": float(np.sqrt(squares.mean()))}, {"rmse": float(np.sqrt(simple.mean()))}
        errors = {"rmse": standard_error(squares) / (2 * figures["rmse"] or 1)}
        if k is None:
            given = {name: rule for name, rule in rules.items() if rule is not False}
            refuse("mf without k, which is tested on its ratings", **given)
            return Metrics(figures, baseline, "the mean rating", errors)
        ranking = super().evaluate(rows, k, **rules)
        name = f"the mean rating, or {ranking.baseline_name},"
        baselines = {"the mean rating": baseline, **ranking.baselines}
        return Metrics(figures | ranking, baseline | ranking.baseline, name, errors | ranking.errors, baselines)

    def scores(self, histories: Histories) -> Scores:
        """Score by rating. It is not clipped, so that the best items keep their order."""
        return ShiftedScores(super().scores(histories), self.spread, self.mean)

    def scoring(self) -> Scoring:
        """Give the pairs of "users" and "items", which are their codes, ratings within the range of training."""
        return scoring_pairs(lambda *codes: (self.network(*codes) * self.spread + self.mean).clip(*self.range))

    def queries(self, histories: Histories) -> Queries:
        """Solve for strangers: training's own loss, with the items held still, is a ridge regression."""
        if histories.users is not None:
            return super().queries(histories)
        past, solutions = histories.past, []
        ratings = past.seen.data.clip(*self.range) if past.ratings is None else past.ratings
        for row in histories.rows.tolist():
            codes = past.seen.indices[own := slice(*past.seen.indptr[row : row + 2])]
            vectors, biases = (self.item_vectors(codes), self.item_biases(codes)) if len(codes) else (None, None)
            targets = (ratings[own] - self.mean) / self.spread - (0 if biases is None else biases.asnumpy())
            # The last unknown is the user's bias.
            design = np.empty((0, self.dim + 1)) if vectors is None else np.c_[vectors.asnumpy(), np.ones(len(codes))]
            ridge = np.r_[np.full(design.shape[1] - 1, self.setting["regularization"] * len(codes) + 1e-3), BIAS_PRIOR]
            solutions.append(np.linalg.solve(design.T @ design + np.diag(ridge), design.T @ targets))
        solved = np.array(solutions, np.float32)
        return solved[:, :-1], solved[:, -1]

    def _stranger(self, codes: np.ndarray, numbers: np.ndarray | None) -> Histories:
        """Items without ratings get the top one."""
        rows = Timeline(np.array([0, len(codes)]), codes, np.ones(len(codes), np.float32), np.empty(0))
        ratings = np.full(len(codes), self.range[1]) if numbers is None else numbers
        return Past.of_strangers(rows, self.polarity, len(self.items), ratings).everyone()

    def _needed_columns(self) -> Columns:
        return Columns(rating=True)

    def _ratings(self, rows: Interactions) -> np.ndarray:
        if rows.ratings is None:
            raise InputError(f"{self.name} needs ratings, and these rows have none. Name their column, or use als.")
        return rows.ratings

    def _polarity_of(self, rows: Interactions) -> Polarity:
        self._ratings(rows)
        return super()._polarity_of(rows)._replace(by_ratings=True, weighted=rows.weights is not None)

    def _absorb(self, rows: Interactions, earlier: csr_array | None) -> Feedback:
        ratings, feedback = self._ratings(rows), super()._absorb(rows, earlier)
        ends = [float(ratings.min()), float(ratings.max())]
        if earlier is None:
            weights = rows.weights if feedback.strengths.any() else None
            self.mean, self.range = float(np.average(ratings, weights=weights)), ends
            self.spread = float(np.sqrt(np.average(np.square(ratings - self.mean), weights=weights))) or 1.0
        self.range = [min(ends[0], self.range[0]), max(ends[1], self.range[1])]
        return feedback

    # Saving

    def state(self) -> State:
        """Add the scale of the ratings."""
        return super().state() | {"mean": self.mean, "spread": self.spread, "range": self.range}

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        lowest, highest = map(float, state["range"])
        self.mean, self.spread, self.range = float(state["mean"]), float(state["spread"]), [lowest, highest]
        if not (np.isfinite([self.mean, self.spread, *self.range]).all() and self.spread > 0 and lowest <= highest):
            raise ValueError("the scale of its ratings is impossible")
