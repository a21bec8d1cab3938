"""The baseline that personal recommendations have to beat."""

import numpy as np

import mxcy as mx
from mxcy.ndarray import NDArray
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.trend import Trend
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.closed_form import ClosedForm, Weights
from mxcy.recommend.models.options import option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.models.user_model import Queries
from mxcy.recommend.serving.onnx import Scoring, scoring_pairs
from mxcy.recommend.serving.scores import Scores
from mxcy.recommend.threads import derived

DAY = 86400


class Popular(Recommender, ClosedForm, name="popular"):
    """Scores an item by its number of users, or with a `half_life` by its rows, which count less as they age."""

    half_life: float | None = option(None, 1e-9, help="after this many days, a row counts half")

    def prepare(self, data: object) -> Feedback:
        """With a half-life, the `trend` has that one."""
        feedback = super().prepare(data)
        if self.half_life is not None:
            if feedback.times is None:
                raise InputError("half_life needs the times of the rows. Name their column: time= or --time.")
            self.trend = Trend(np.zeros(0, np.float32), feedback.times.max(), self.half_life * DAY).updated(feedback)
        return feedback

    def learn(self, examples: Feedback) -> Weights:
        """Count."""
        return {"counts": self.trend.counts if self.half_life and self.trend else examples.popularity}

    def shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Return the shape of the counts."""
        return {"counts": (len(self.items),)}

    def queries(self, histories: Histories) -> Queries:
        """Return the vector that all users have."""
        return np.ones((len(histories.rows), 1), np.float32), None

    def user_vectors(self, codes: np.ndarray) -> NDArray:
        """Return a 1 for each user."""
        return mx.nd.ones((len(codes), 1), mx.cpu())

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return each item's count."""
        return mx.nd.array(self.weights["counts"][slice(None) if codes is None else codes, None], mx.cpu())

    def item_biases(self, codes: np.ndarray | None = None) -> None:
        """Return none."""

    def likeness(self, codes: np.ndarray) -> Scores:
        """Refuse: counts say nothing of likeness."""
        raise InputError("popular only counts items, and knows nothing of their likeness. Use item-knn or als.")

    def scoring(self) -> Scoring:
        """Score the pairs of "users" and "items", which are their codes."""

        def score(users: mx.sym.Symbol, items: mx.sym.Symbol) -> mx.sym.Symbol:
            return mx.sym.take(mx.sym.var("counts"), items + 0 * users, mode="raise")

        return scoring_pairs(score)._replace(tables={"counts": self.item_vectors()})

    @derived
    def _has_vectors(self) -> bool:
        return True
