"""Factors that are smoothed over the graph of users and items."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np
from scipy.sparse import csr_array

from mxcy import gluon, init, nd
from mxcy.ndarray import NDArray
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.graphs import normalized
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.matrices import with_values
from mxcy.recommend.models.gradient import Batch, GradientModel, Optimizer, Tensor, weighted
from mxcy.recommend.models.options import LARGEST_DIM, option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.models.user_model import Queries
from mxcy.recommend.threads import derived

# Each step passes over the whole graph, so an epoch has few.
STEPS = 24


class Propagation(gluon.HybridBlock):
    """Gives the means of the users' and the items' factors after 0 to `layers` hops, and the items' before the last."""

    def __init__(self, users: int, items: int, dim: int, layers: int) -> None:
        super().__init__(prefix="")
        self.layers = layers
        self.users = self.params.get("user_factors", shape=(users, dim), init=init.Normal(0.1))
        self.items = self.params.get("item_factors", shape=(items, dim), init=init.Normal(0.1))

    def hybrid_forward(self, F: ModuleType, graph: Tensor, transposed: Tensor, users: Tensor, items: Tensor) -> Tensor:
        hops = [(users, items)]
        for _ in range(self.layers):
            hops.append((F.dot(graph, hops[-1][1]), F.dot(transposed, hops[-1][0])))
        of_users, of_items = zip(*hops)
        return [F.add_n(*each) / len(hops) for each in (of_users, of_items, of_items[:-1])]


class LightGCN(Recommender, GradientModel, name="lightgcn"):
    """Averages factors over `layers` hops of the normalised graph (He et al., 2020).

    It is trained by a softmax over each positive and `negatives` random items that a batch shares, on cosines divided
    by `temperature` (Wu et al., 2024), which learns in far fewer epochs than the paper's pairwise loss.
    """

    dim: int = option(64, 1, LARGEST_DIM, help="the length of a vector of factors")
    layers: int = option(2, 1, 32, help="how many layers")
    negatives: int = option(256, 1, 2**16, help="how many random items compete with each positive")
    temperature: float | None = option(
        None, 1e-3, search=(0.06, 0.09, 0.13, 0.2, 0.3), start=0.13, help="what the cosines of a softmax are divided by"
    )

    defaults = {"learning_rate": 0.03, "regularization": 0.0}
    most_epochs, epochs_without_search = 30, 15

    def __post_init__(self) -> None:
        super().__post_init__()
        # The pairs of the training that is going on, which in a trial are not all.
        self._trained_on: csr_array | None = None

    def build(self) -> Propagation:
        """Return the factors."""
        return Propagation(len(self.users), len(self.items), self.dim, self.layers)

    def batches(self, examples: Feedback, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield users, their items, the negatives and the graph."""
        self._trained_on, pairs = examples.positives, examples.positive_pairs(rng)
        if (key := ("graphs", self.context)) not in examples.derived:
            examples.derived[key] = self._graphs(examples.positives)
        for users, items, _, weights in pairs.shuffled(self.rows_per_batch(len(pairs.users), STEPS, 2**20), rng):
            negatives = rng.integers(len(self.items), size=self.negatives, dtype=np.int32)
            yield weighted((users, items, negatives, *examples.derived[key]), weights)

    def loss(self, F: ModuleType, *batch: Tensor) -> Tensor:
        """Return the cross-entropy of each user's item among the negatives."""
        users, items, _ = (F.L2Normalization(each) for each in self.network(*batch[3:]))
        user = F.take(users, batch[0]) / self.setting["temperature"]
        others = F.take(items, batch[2])
        # The cross-entropy of the first negative, plus its logit, is the log of the sum over them all.
        total = F.contrib.linear_cross_entropy(user, others, F.zeros_like(batch[0]))
        total = total + F.sum(F.broadcast_mul(user, F.slice_axis(others, 0, 0, 1)), axis=1)
        return F.Activation(total - F.sum(user * F.take(items, batch[1]), axis=1), "softrelu")

    def optimizers(self) -> list[Optimizer]:
        """Use Adam, with `regularization` as its decoupled weight decay."""
        options = {"learning_rate": self.setting["learning_rate"], "wd": self.setting["regularization"]}
        return [(self.network.collect_params(), "adamw", options)]

    def queries(self, histories: Histories) -> Queries:
        """Return the users' unit vectors. A stranger has no factors, and gets the hops from the history."""
        if (users := histories.users) is not None:
            return self.user_vectors(users).asnumpy(), None
        positives = histories.positives()
        roots = np.sqrt(np.maximum(self._counts[positives.indices], 1))
        vectors = with_values(positives, positives.data / roots) @ self._for_strangers
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30), None

    def user_vectors(self, codes: np.ndarray) -> NDArray:
        """Return the unit vectors of some users."""
        return nd.L2Normalization(self._vectors[0].take(self.on_ctx(codes)))

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return the unit vectors of some items, or of all."""
        return nd.L2Normalization(self._vectors[1] if codes is None else self._vectors[1].take(self.on_ctx(codes)))

    def item_biases(self, codes: np.ndarray | None = None) -> None:
        """Return none."""

    def _graphs(self, positives: csr_array) -> list[NDArray]:
        graph = normalized(positives)
        return [self.on_ctx(graph), self.on_ctx(graph.T.tocsr())]

    def _build(self) -> None:
        super()._build()
        self._trained_on = None

    @derived
    def _vectors(self) -> list[NDArray]:
        positives = self.polarity.confidence(self.seen) if self._trained_on is None else self._trained_on
        return self.network(*self._graphs(positives))

    @derived
    def _for_strangers(self) -> np.ndarray:
        return self._vectors[2].asnumpy()

    @derived
    def _has_vectors(self) -> bool:
        return True

    @derived
    def _scores_pairs(self) -> bool:
        return False
