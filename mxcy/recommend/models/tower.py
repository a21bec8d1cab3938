"""Vectors of ids and of what describes them."""

from types import ModuleType

import numpy as np
from scipy.sparse import csr_array

from mxcy import gluon, init
from mxcy.recommend.data.features import FeatureMatrix
from mxcy.recommend.models.factorization import FACTOR_SCALE, table
from mxcy.recommend.models.gradient import Tensor

# An id is hidden this often, so that its features and its history learn to do without it.
ID_DROPOUT, ID_DROPOUT_WITH_HISTORY = 0.2, 0.5


class Tower(gluon.HybridBlock):
    """A vector for the id, plus those of some `bags` by their weights, plus a hidden layer's correction.

    Its inputs are codes and a CSR array for each bag, which is the name and the length of a table.
    """

    def __init__(self, name: str, ids: int, bags: dict[str, int], dim: int, hidden: int) -> None:
        super().__init__(prefix=f"{name}_")
        # An id with no interactions keeps the zeros that it starts with, and so is its features alone.
        self.ids, self.bags = table(f"{name}_factors", ids, dim, 0 if bags else FACTOR_SCALE), list(bags)
        for bag, rows in bags.items():
            start = init.Normal(FACTOR_SCALE)
            setattr(self, bag, self.params.get(bag, shape=(rows, dim), init=start, grad_stype="row_sparse"))
        self.layers = gluon.nn.HybridSequential() if hidden else None
        if self.layers is not None:
            self.layers.add(gluon.nn.Dense(hidden, "relu", in_units=dim), gluon.nn.Dense(dim, in_units=hidden))

    def hybrid_forward(self, F: ModuleType, codes: Tensor, *weights: Tensor, **tables: Tensor) -> Tensor:
        vectors = self.ids(codes)
        if self.bags:
            vectors = F.Dropout(vectors, ID_DROPOUT_WITH_HISTORY if "history" in tables else ID_DROPOUT, axes=(1,))
        for bag, rows in zip(self.bags, weights):
            vectors = vectors + F.dot(rows, tables[bag])
        return self.finish(vectors)

    def finish(self, vectors: Tensor) -> Tensor:
        return vectors if self.layers is None else vectors + self.layers(vectors)


def described(features: FeatureMatrix, codes: np.ndarray) -> list[np.ndarray | csr_array]:
    """Return the inputs of a tower for some codes."""
    return [codes, features.matrix[codes]] if features.names else [codes]
