"""Implicit feedback by alternating least squares."""

import itertools
import math
from collections.abc import Iterator
from typing import cast

import numpy as np
from scipy.sparse import csr_array

import mxcy as mx
from mxcy.ndarray import NDArray
from mxcy.recommend.data.feedback import Feedback, without_zeros
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.matrices import totals, with_values
from mxcy.recommend.data.state import State
from mxcy.recommend.models.factorization import Factorization, table
from mxcy.recommend.models.options import LARGEST_DIM, option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.serving.evaluation import Truth
from mxcy.recommend.threads import derived
from mxcy.recommend.training.run import Run
from mxcy.recommend.training.search import Setting, Trial, climb

SOLVER_STEPS = 3
RIDGE_STEP = 1.35
ALPHAS, DIMS = (0.5, 2.0, 5.0, 12.0, 30.0, 70.0), (32, 64, 128, 256, 512)
# Rows are solved for in runs of about this many pairs. Those of up to `KEPT_RUNS` stay on the context between epochs.
PAIRS_IN_A_RUN, KEPT_RUNS = 1 << 22, 2


class ALS(Recommender, name="als"):
    """Fits 1 to the positive pairs and 0 to all others, after Hu, Koren and Volinsky (2008).

    A positive pair weighs `1 + alpha * log2(1 + n)`, where n sums the weights of its rows. `regularization` is the
    ridge on each vector. Its default follows from `alpha` and from the items' counts. With the name of a dist store as
    `kvstore`, each rank solves for its share of the vectors, and has them all.
    """

    dim: int | None = option(None, 1, LARGEST_DIM, start=128, help="the length of a vector of factors")
    regularization: float | None = option(None, 0.0, help="the strength of the penalty")
    alpha: float | None = option(None, 0.0, start=5.0, help="how much more a positive pair weighs")
    kvstore: str | None = None

    patience, most_epochs, epochs_without_search = 2, 10, 10

    def build(self) -> Factorization:
        """Return a `Factorization` without biases."""
        # Users are solved for first. Items that start much smaller than this would take several epochs to grow.
        scale, dim = math.sqrt(max(1, self.setting["regularization"]) / len(self.items)), self.setting["dim"]
        return Factorization(
            table("user_factors", len(self.users), dim, 0), table("item_factors", len(self.items), dim, scale)
        )

    def train_epoch(self, examples: Feedback, rng: np.random.Generator) -> float:
        """Solve for the users of the examples, given the items, and then for their items. Return the items' loss."""
        tables, team = (self.network.user.weight.data(), self.network.item.weight.data()), self._team
        # The best ridge grows with the root of the data, so a trial on a share of it stands for training on all.
        ridge, alpha = (
            self.setting["regularization"] * math.sqrt(examples.seen.nnz / self.seen.nnz),
            self.setting["alpha"],
        )
        for side, (solved, fixed) in enumerate(zip(tables, tables[::-1])):
            losses, own = list[NDArray](), self._own_codes(examples, side)
            for codes, strengths in self._runs(examples, side):
                ridges = mx.nd.full(len(codes), ridge, self.context)
                solved[codes], loss = mx.nd.contrib.als_solve(
                    strengths * alpha, fixed, solved[codes], ridges, SOLVER_STEPS
                )
                # The next run is prepared meanwhile, but no more: queued runs would be a second copy of all pairs.
                if losses:
                    losses[-1].wait_to_read()
                losses.append(loss.sum())
            if team.size > 1:
                vectors = solved.asnumpy()[own]
                solved[self.on_ctx(team.joined(own))] = self.on_ctx(team.joined(vectors))
        return sum(team.gather(sum(float(loss.asscalar()) for loss in losses))) / examples.seen.nnz

    def _own_codes(self, examples: Feedback, side: int) -> np.ndarray:
        """Return this rank's share of the users, or of the items, that the examples have."""
        if ("als", side) not in examples.derived:
            (occurs := np.zeros(examples.shape[side], bool))[(examples.users, examples.items)[side]] = True
            examples.derived["als", side] = np.flatnonzero(occurs)[self._team.rank :: self._team.size]
        return examples.derived["als", side]

    def _runs(self, examples: Feedback, side: int) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield some of those codes, with their whole rows or columns of `seen`."""
        if (key := ("als", side, self.context)) in examples.derived:
            yield from examples.derived[key]
            return
        if side and "columns" not in examples.derived:
            examples.derived["columns"] = examples.seen.T.tocsr()
        matrix, codes = examples.derived["columns"] if side else examples.seen, self._own_codes(examples, side)
        runs: list[tuple[NDArray, NDArray]] = []
        ends = np.diff(matrix.indptr)[codes].cumsum() // PAIRS_IN_A_RUN
        for run in filter(len, np.split(codes, np.flatnonzero(np.diff(ends)) + 1)):
            runs = [*runs, (self.on_ctx(run), self.on_ctx(_logarithms(matrix[run])))][-KEPT_RUNS:]
            yield runs[-1]
        if ends.max(initial=0) < KEPT_RUNS:
            examples.derived[key] = runs

    def embed_history(self, histories: Histories) -> np.ndarray:
        """Solve exactly for more users."""
        # The import loads SciPy's LAPACK, which a model that serves only its own users never needs.
        from mxcy.recommend.serving._fold_in import fold_in

        seen = histories.strengths()
        items, extras = seen.indices.astype(np.int32), np.float32(self.setting["alpha"]) * np.log2(1 + seen.data)
        runs = itertools.starmap(slice, itertools.pairwise(seen.indptr.tolist()))
        return np.array([fold_in(self._gram, self._item_matrix, items[run], extras[run]) for run in runs])

    @derived
    def _gram(self) -> np.ndarray:
        gram = self._item_matrix.T @ self._item_matrix
        # Without any ridge, the system of a model with more factors than items would be singular.
        gram[np.diag_indices_from(gram)] += max(self.setting["regularization"], 1e-6 * gram.trace() + 1e-12)
        return gram

    def search(self, trial: Trial) -> None:
        """Search the ridge as a multiple of the one that suits `alpha`, then `alpha`, and then `dim`."""

        def relative(setting: Setting) -> float:
            alpha = setting["alpha"] if self.alpha is None else self.alpha
            return trial(
                {"dim": setting["dim"], "regularization": self._suited_ridge(alpha, setting["step"]), "alpha": alpha}
            )

        climb(relative, {**self._starts(), "step": 0}, {"step": range(-12, 9), "alpha": ALPHAS, "dim": DIMS})

    def join(self, rows: Feedback, truth: Truth | None) -> None:
        """Choose `alpha` and the ridge by short trials with fewer factors, of which large data has no time for any."""
        setting = self._completed({})

        def trial(candidate: Setting) -> float:
            ridge = self._suited_ridge(candidate["alpha"], candidate["step"])
            Run(self, rows).finish(
                {"dim": min(setting["dim"], 64), "alpha": candidate["alpha"], "regularization": ridge}, 3
            )
            tried.append((-self.validate(cast(Truth, truth)), candidate["alpha"], ridge))
            return tried[-1][0]

        tried, self.history = list[tuple[float, float, float]](), []
        if truth is not None and rows.seen.nnz <= PAIRS_IN_A_RUN:
            climb(trial, {"alpha": 12.0, "step": 0}, {"step": range(-12, 9, 2), "alpha": ALPHAS})
            _, setting["alpha"], setting["regularization"] = min(tried)
        self.history = []
        Run(self, rows).finish(setting, self.epochs or 6)

    def _starts(self) -> State:
        starts = super()._starts()
        alpha = starts["alpha"] if self.alpha is None else self.alpha
        return starts | {
            "regularization": self._suited_ridge(alpha) if self.seen.nnz and self.regularization is None else 0.0
        }

    def _suited_ridge(self, alpha: float, step: int = 0) -> float:
        """The ridge removes the directions that are weaker than it. Those of noise are about the root of a count."""
        positives = without_zeros(self.seen)
        counts = totals(positives.indices, len(self.items)).astype(np.float64)
        weight = 1 + alpha * float(np.log2(1 + positives.data[:: 1 + positives.nnz // PAIRS_IN_A_RUN]).mean())
        return float(f"{weight * math.sqrt(np.square(counts).sum() / counts.sum()) * RIDGE_STEP**step:.3g}")


def _logarithms(seen: csr_array) -> csr_array:
    return without_zeros(with_values(seen, np.log2(1 + seen.data)))
