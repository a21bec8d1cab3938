"""Bayesian personalised ranking, against the hardest of several negatives."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np

from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.models.factorization import Factorization, squared_norms, table
from mxcy.recommend.models.gradient import Batch, GradientModel, Optimizer, Tensor, weighted
from mxcy.recommend.models.options import LARGEST_DIM, option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.training.search import Trial, climb

# This many rows share their candidates, so that one small product of matrices scores them all.
GROUP = 8


class BPR(Recommender, GradientModel, name="bpr"):
    """Learns to score each positive of a user above an item that is none.

    That one is the best scored of `negatives` random items. Most random items are ranked low already and teach little,
    so a hard one improves the top of the list. With 1, this is the original method of Rendle et al.
    """

    dim: int = option(64, 1, LARGEST_DIM, help="the length of a vector of factors")
    negatives: int | None = option(None, 1, 1024, help="how many random items compete with each positive")

    defaults = {"learning_rate": 0.07, "regularization": 0.035, "negatives": 16}
    most_epochs, epochs_without_search = 16, 12

    def build(self) -> Factorization:
        """Return a `Factorization` with a bias for items."""
        users, items = len(self.users), len(self.items)
        factors = table("user_factors", users, self.dim), table("item_factors", items, self.dim)
        return Factorization(*factors, item_bias=table("item_bias", items, 1, 0))

    def batches(self, examples: Feedback, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield users, their items, the candidates of each group of rows, and which of those are their positives."""
        pairs = examples.positive_pairs(rng)
        for users, items, _, weights in pairs.shuffled(self.rows_per_batch(len(pairs.users)), rng, GROUP):
            candidates = rng.integers(
                len(self.items), size=(len(users) // GROUP, self.setting["negatives"]), dtype=np.int32
            )
            seen = examples.is_positive(users.reshape(-1, GROUP, 1), candidates[:, None])
            yield weighted((users, items, candidates, seen.astype(np.float32)), weights)

    def loss(self, F: ModuleType, users: Tensor, items: Tensor, candidates: Tensor, seen: Tensor) -> Tensor:
        """Return the logistic loss of each item's lead over the hardest candidate, and the penalty on the factors."""
        network = self.network
        user = network.user(users)
        scores = F.batch_dot(user.reshape((-4, -1, GROUP, 0)), network.item(candidates), transpose_b=True)
        scores = network.with_biases(F, scores, items=candidates.expand_dims(1))
        places = F.argmax(scores - 1e30 * seen, axis=2).reshape((-1,))
        both = F.concat(items, F.pick(F.repeat(candidates, GROUP, axis=0), places), dim=0)
        liked, other = F.split(network.item(both), num_outputs=2, axis=0)
        products = F.concat(F.sum(user * liked, axis=1), F.sum(user * other, axis=1), dim=0)
        high, low = F.split(network.with_biases(F, products, items=both), num_outputs=2, axis=0)
        penalty = squared_norms(F, user) + squared_norms(F, liked) + squared_norms(F, other)
        losses = F.Activation(low - high, "softrelu") + 0.5 * self.setting["regularization"] * penalty
        return losses * (1 - F.pick(seen.reshape((-3, 0)), places))

    def optimizers(self) -> list[Optimizer]:
        """Use AdaGrad."""
        options = {"learning_rate": self.setting["learning_rate"], "eps": 0.005}
        return [(self.network.collect_params(), "adagrad", options)]

    def search(self, trial: Trial) -> None:
        """Search the regularisation, and how hard the negatives are."""
        climb(trial, self.defaults, {"regularization": (0.001, 0.004, 0.015, 0.035, 0.08), "negatives": (1, 4, 16, 48)})
