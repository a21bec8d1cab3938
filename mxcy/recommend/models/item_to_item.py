"""Models in which each item of a history votes for others."""

from abc import abstractmethod

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.matrices import dense_product
from mxcy.recommend.models.closed_form import ClosedForm, Weights
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.serving.scores import DenseScores, Scores
from mxcy.recommend.threads import derived


class ItemToItem(Recommender, ClosedForm):
    """Scores a user by `votes(histories) @ similarities`. A subclass defines `similarities`."""

    @abstractmethod
    def similarities(self, feedback: Feedback) -> csr_array:
        """Return the matrix that has in row i what item i adds to the score of each other item."""

    def votes(self, histories: Histories) -> csr_array:
        """Return how much each item of each history counts."""
        return histories.positives()

    def learn(self, examples: Feedback) -> Weights:
        """Return the `similarities`."""
        return {"similarities": self.similarities(examples)}

    def shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Return the shape of the similarities."""
        return {"similarities": (len(self.items), len(self.items))}

    def scores(self, histories: Histories) -> Scores:
        """Return the sums of the votes."""
        return self.dense(dense_product(self.votes(histories), self._similarities))

    def likeness(self, codes: np.ndarray) -> Scores:
        """Return the items' similarities. An item that has none with another is not like it at all."""
        rows = dense_product(self._themselves.seen[codes], self._similarities)
        return DenseScores(np.where(rows == 0, -np.inf, rows), self._ties)

    @derived
    def _similarities(self) -> SparseRows:
        return SparseRows(self.weights["similarities"])
