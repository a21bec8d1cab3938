"""Bayesian personalised ranking, against the hardest of several negatives."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcy.recommend._factorization import Factorization, squared_norms, table
from mxcy.recommend._gradient import GradientModel
from mxcy.recommend._model import LARGEST_DIM, option
from mxcy.recommend._pairs import Pairs
from mxcy.recommend._recommender import Recommender
from mxcy.recommend._search import Trial, climb


class BPR(Recommender, GradientModel, name="bpr"):
    """Learns to score each item that a user met above one that the user did not.

    That one is the best scored of `negatives` random items. Most random items are ranked low already and teach little,
    so a hard one improves the top of the list. With 1, this is the original method of Rendle et al.
    """

    dim: int = option(64, 1, LARGEST_DIM)
    negatives: int | None = option(None, 1, 1024)

    defaults = {"learning_rate": 0.1, "regularization": 0.03, "negatives": 8}

    def build(self) -> Any:
        """Return a `Factorization` with a bias for items."""
        users, items = len(self.users), len(self.items)
        factors = table("user_factors", users, self.dim), table("item_factors", items, self.dim)
        return Factorization(*factors, item_bias=table("item_bias", items, 1, 0))

    def batches(self, examples: Pairs, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield users, their items, and for each a row of candidates for the negative."""
        for rows in examples.batches(self.rows_per_batch(len(examples)), rng):
            users, items = examples.users[rows], examples.items[rows]
            yield users, items, examples.unseen(users, self.setting["negatives"], items, rng)

    def loss(self, F: Any, users: Any, items: Any, candidates: Any) -> Any:
        """Return the logistic loss of each item's lead over the hardest candidate, and the penalty on the factors."""
        network = self.network
        user = network.user(users)

        def scores(codes: Any, vectors: Any) -> Any:
            products = F.batch_dot(vectors, user.expand_dims(2)).reshape((0, 0))
            return network.with_biases(F, products, items=codes)

        hardest = F.pick(candidates, F.argmax(scores(candidates, network.item(candidates)), axis=1))
        both = F.stack(items, hardest, axis=1)
        vectors = network.item(both)
        liked, other = F.split(scores(both, vectors), num_outputs=2, axis=1, squeeze_axis=True)
        penalty = squared_norms(F, user) + squared_norms(F, F.flatten(vectors))
        return F.Activation(other - liked, "softrelu") + 0.5 * self.setting["regularization"] * penalty

    def optimizers(self) -> list[tuple[Any, str, dict[str, Any]]]:
        """Use AdaGrad, with an epsilon that keeps the steps of rare ids small."""
        options = {"learning_rate": self.setting["learning_rate"], "eps": 0.1}
        return [(self.network.collect_params(), "adagrad", options)]

    def search(self, trial: Trial) -> None:
        """Search the regularisation, and how hard the negatives are."""
        climb(trial, self.defaults, {"regularization": (0.003, 0.01, 0.03, 0.1), "negatives": (1, 3, 8, 24)})
