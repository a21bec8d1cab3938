"""Implicit feedback by alternating least squares."""

from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend._factorization import Factorization, table
from mxcy.recommend._interactions import Interactions
from mxcy.recommend._model import LARGEST_DIM, option
from mxcy.recommend._pairs import Pairs, matrix_of
from mxcy.recommend._recommender import Recommender
from mxcy.recommend._search import Trial, climb
from mxcy.recommend._text import InputError

SOLVER_STEPS = 3


class ALS(Recommender, name="als"):
    """Fits 1 to the pairs that were seen and 0 to all others, after Hu, Koren and Volinsky.

    A seen pair weighs `1 + alpha * log2(1 + n)`, where n counts its rows, or with `use_ratings` sums their ratings.
    `regularization` is the ridge on each vector.
    """

    dim: int | None = option(None, 1, LARGEST_DIM)
    regularization: float | None = option(None, 0.0)
    alpha: float | None = option(None, 0.0)
    use_ratings: bool = False

    defaults = {"dim": 64, "regularization": 32.0, "alpha": 2.0}
    patience, most_epochs, epochs_without_search = 2, 15, 10

    def build(self) -> Any:
        """Return a `Factorization` without biases."""
        dim = self.setting["dim"]
        return Factorization(table("user_factors", len(self.users), dim), table("item_factors", len(self.items), dim))

    def train_epoch(self, examples: Pairs, rng: np.random.Generator) -> float:
        """Solve for the users of the examples, given the items, and then for their items. Return the items' loss."""
        tables = self.network.user.weight.data(), self.network.item.weight.data()
        for (codes, strengths), solved, fixed in zip(self._sides(examples), tables, tables[::-1]):
            solved[codes], losses = self._solve(strengths, fixed, solved[codes], SOLVER_STEPS)
        return float(losses.sum().asscalar()) / examples.seen.nnz

    def _sides(self, examples: Pairs) -> list[tuple[Any, Any]]:
        """Return the codes of the examples' users with their whole rows of `seen`, and the same for their items."""
        if "als" not in examples.derived:
            strengths = examples.seen.copy()
            strengths.data = np.log2(1 + strengths.data)
            sides = (examples.users, strengths), (examples.items, strengths.T.tocsr())
            occurring = ((np.flatnonzero(np.bincount(codes)), matrix) for codes, matrix in sides)
            examples.derived["als"] = [(self.on_ctx(codes), self.on_ctx(matrix[codes])) for codes, matrix in occurring]
        return examples.derived["als"]

    def embed_history(self, items: np.ndarray) -> Any:
        """Solve for one more user."""
        row = self.on_ctx(matrix_of(np.zeros_like(items), items, np.ones(len(items)), (1, len(self.items))))
        dim = self.setting["dim"]
        return self._solve(row, self.item_vectors(), mx.nd.zeros((1, dim), self.context), 2 * dim)[0]

    def _solve(self, strengths: Any, fixed: Any, start: Any, steps: int) -> Any:
        ridge = mx.nd.full(len(start), self.setting["regularization"], self.context)
        return mx.nd.contrib.als_solve(strengths * self.setting["alpha"], fixed, start, ridge, steps=steps)

    def values(self, rows: Interactions) -> np.ndarray:
        """Return ones, or with `use_ratings` the ratings."""
        if not self.use_ratings:
            return super().values(rows)
        if rows.ratings is None or rows.ratings.min() < 0:
            raise InputError("With use_ratings, each row needs a rating that is not negative.")
        return rows.ratings

    def search(self, trial: Trial) -> None:
        """Search the regularisation, the weight of seen pairs and the length of the vectors."""
        climb(trial, self.defaults, {"regularization": [2.0**n for n in range(-2, 12)]})
