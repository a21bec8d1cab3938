"""Closed-form filters on the graph of users and items."""

import numpy as np
from scipy.sparse import csr_array

import mxcy as mx
from mxcy.ndarray import NDArray
from mxcy.recommend.data._products import SparseRows, spread
from mxcy.recommend.data.arrays import to_ndarray
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.graphs import normalized, singular_vectors
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.matrices import dense_product, with_values
from mxcy.recommend.models.closed_form import ClosedForm, Weights
from mxcy.recommend.models.options import LARGEST_DIM, option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.serving.catalogue import Catalogue
from mxcy.recommend.serving.scores import ProductScores, Scores
from mxcy.recommend.threads import derived

DIMS = 16, 32, 64, 128, 256, 448
FEW_HISTORIES = 4


class GraphFilter(Recommender, ClosedForm, name="graph-filter"):
    """Spreads a history over the normalised item-item graph, and adds its projection on `dim` singular vectors.

    That is GF-CF (Shen et al., 2021). With `sharpening`, it takes off that share of one more hop, as BSPM does (Choi et
    al., 2023), which lowers the items that are near everything.
    """

    dim: int | None = option(None, 1, LARGEST_DIM, search=DIMS, start=128, help="the length of a vector of factors")
    low_pass: float | None = option(
        None, 0.0, search=(0.0, 0.1, 0.3, 0.7, 1.5, 4.0), start=0.3, help="the weight of the singular vectors"
    )
    sharpening: float | None = option(
        None, 0.0, search=(0.0, 0.5, 0.8, 1.0, 1.2), start=0.5, help="how much of one more hop is taken off"
    )

    def learn(self, examples: Feedback) -> Weights:
        """Return the normalised graph, the roots of the items' degrees, and the leading singular vectors."""
        if "graph" not in examples.derived:
            examples.derived["graph"] = normalized(examples.positives)
        graph, dim = examples.derived["graph"], self.setting["dim"]
        if (key := ("singular vectors", dim, self.seed)) not in examples.derived:
            examples.derived[key] = singular_vectors(graph, dim, np.random.default_rng(self.seed))
        return {"graph": graph, "roots": np.sqrt(examples.popularity), "vectors": examples.derived[key]}

    def shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Return those of what `learn` returns."""
        items = len(self.items)
        return {"graph": (len(self.users), items), "roots": (items,), "vectors": (items, None)}

    def scores(self, histories: Histories) -> Scores:
        """Return the filtered histories."""
        positives, sharpening = histories.positives(), self.setting["sharpening"]
        scores = self._hop(positives)
        scores += (self.setting["low_pass"] * self._projections(positives)) @ self._item_matrix.T
        return self.dense(scores - sharpening * self._further(scores) if sharpening else scores)

    def signals(self, histories: Histories) -> list[Scores]:
        """Return one hop, that less a second hop, and the projections on all and on a quarter of the vectors."""
        positives = histories.positives()
        near, projections = self._hop(positives), self._projections(positives)
        products = (ProductScores(projections[:, : each.vectors.shape[1]], each) for each in self._catalogues)
        return [self.dense(near), self.dense(near - self._further(near)), *products]

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return the items' singular vectors, times the roots of their degrees."""
        rows = slice(None) if codes is None else codes
        return mx.nd.from_numpy(self.weights["vectors"][rows] * self.weights["roots"][rows, None])

    def _projections(self, positives: csr_array) -> np.ndarray:
        roots = np.maximum(self.weights["roots"][positives.indices], 1e-6)
        return with_values(positives, positives.data / roots) @ self.weights["vectors"]

    def _hop(self, positives: csr_array) -> np.ndarray:
        users = dense_product(positives, self._columns_of_graph)
        # A few histories reach a small part of the graph. Many share one pass over all of it.
        if len(users) < FEW_HISTORIES:
            return spread(users, self._rows_of_graph)
        return mx.nd.dot(self._graphs[1], to_ndarray(users, mx.cpu()).T).T.asnumpy()

    def _further(self, scores: np.ndarray) -> np.ndarray:
        if len(scores) < FEW_HISTORIES:
            return spread(spread(scores, self._columns_of_graph), self._rows_of_graph)
        users = mx.nd.dot(self._graphs[0], to_ndarray(scores, mx.cpu()).T)
        return mx.nd.dot(self._graphs[1], users).T.asnumpy()

    @derived
    def _graphs(self) -> list[NDArray]:
        return [to_ndarray(each, mx.cpu()) for each in (self.weights["graph"], csr_array(self.weights["graph"].T))]

    @derived
    def _rows_of_graph(self) -> SparseRows:
        return SparseRows(self.weights["graph"])

    @derived
    def _columns_of_graph(self) -> SparseRows:
        return SparseRows(csr_array(self.weights["graph"].T))

    @derived
    def _catalogues(self) -> list[Catalogue]:
        vectors = self._item_matrix
        return [Catalogue(vectors), Catalogue(vectors[:, : -(-vectors.shape[1] // 4)])]
