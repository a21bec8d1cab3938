"""Implicit feedback by alternating least squares."""

import math
from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend._factorization import Factorization, table
from mxcy.recommend._interactions import Interactions
from mxcy.recommend._model import LARGEST_DIM, option
from mxcy.recommend._pairs import Pairs, matrix_of
from mxcy.recommend._recommender import Recommender
from mxcy.recommend._search import Setting, Trial, climb
from mxcy.recommend._text import InputError

SOLVER_STEPS = 3
RIDGE_STEP = 1.35
ALPHAS = (0.5, 2.0, 5.0, 12.0, 30.0)


class ALS(Recommender, name="als"):
    """Fits 1 to the pairs that were seen and 0 to all others, after Hu, Koren and Volinsky.

    A seen pair weighs `1 + alpha * log2(1 + n)`, where n counts its rows, or with `use_ratings` sums their ratings.
    `regularization` is the ridge on each vector. Its default follows from `alpha` and from the items' counts.
    """

    dim: int = option(128, 1, LARGEST_DIM)
    regularization: float | None = option(None, 0.0)
    alpha: float | None = option(None, 0.0)
    use_ratings: bool = False

    defaults = {"regularization": 32.0, "alpha": 5.0}
    patience, most_epochs, epochs_without_search = 2, 10, 10

    def build(self) -> Any:
        """Return a `Factorization` without biases."""
        # Users are solved for first. Items that start much smaller than this would take several epochs to grow.
        scale = math.sqrt(max(1, self.setting["regularization"]) / len(self.items))
        items = table("item_factors", len(self.items), self.dim, scale)
        return Factorization(table("user_factors", len(self.users), self.dim, 0), items)

    def train_epoch(self, examples: Pairs, rng: np.random.Generator) -> float:
        """Solve for the users of the examples, given the items, and then for their items. Return the items' loss."""
        tables = self.network.user.weight.data(), self.network.item.weight.data()
        share = examples.seen.nnz / self.seen.nnz
        for (codes, strengths), solved, fixed in zip(self._sides(examples), tables, tables[::-1]):
            solved[codes], losses = self._solve(strengths, fixed, solved[codes], SOLVER_STEPS, share)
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
        return self._solve(row, self.item_vectors(), mx.nd.zeros((1, self.dim), self.context), 2 * self.dim)[0]

    def _solve(self, strengths: Any, fixed: Any, start: Any, steps: int, share: float = 1) -> Any:
        # The best ridge grows with the root of the data, so a trial on a `share` of it stands for training on all.
        ridge = mx.nd.full(len(start), self.setting["regularization"] * math.sqrt(share), self.context)
        return mx.nd.contrib.als_solve(strengths * self.setting["alpha"], fixed, start, ridge, steps=steps)

    def values(self, rows: Interactions) -> np.ndarray:
        """Return ones, or with `use_ratings` the ratings."""
        if not self.use_ratings:
            return super().values(rows)
        if rows.ratings is None or rows.ratings.min() < 0:
            raise InputError("With use_ratings, each row needs a rating that is not negative.")
        return rows.ratings

    def prepare(self, data: Any) -> Pairs:
        """Learn the ids, and what ridge suits the data."""
        examples = super().prepare(data)
        alpha = ALS.defaults["alpha"] if self.alpha is None else self.alpha
        self.defaults = {"regularization": self._suited_ridge(alpha), "alpha": alpha}  # type: ignore[misc]
        return examples

    def search(self, trial: Trial) -> None:
        """Search the ridge as a multiple of the one that suits `alpha`, and then `alpha`."""

        def relative(setting: Setting) -> float:
            alpha = setting["alpha"] if self.alpha is None else self.alpha
            return trial({"regularization": self._suited_ridge(alpha, setting["step"]), "alpha": alpha})

        climb(relative, {"step": 0, "alpha": ALS.defaults["alpha"]}, {"step": range(-12, 9), "alpha": ALPHAS})

    def _suited_ridge(self, alpha: float, step: int = 0) -> float:
        """The ridge removes the directions that are weaker than it. Those of noise are about the root of a count."""
        counts = np.bincount(self.seen.indices).astype(np.float64)
        weight = 1 + alpha * float(np.log2(1 + self.seen.data).mean())
        return float(f"{weight * math.sqrt(np.square(counts).sum() / counts.sum()) * RIDGE_STEP**step:.3g}")
