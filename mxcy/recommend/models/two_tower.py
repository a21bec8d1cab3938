"""Two towers over ids and side features, trained by sampled softmax."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np
from scipy.sparse import csr_array

from mxcy import sym
from mxcy.ndarray import NDArray
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.matrices import row_numbers, with_values
from mxcy.recommend.models.factorization import Factorization, squared_norms, table
from mxcy.recommend.models.gradient import Batch, GradientModel, Optimizer, Tensor
from mxcy.recommend.models.options import LARGEST_DIM, option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.models.tower import Tower, described
from mxcy.recommend.models.user_model import Queries
from mxcy.recommend.serving.onnx import Scoring, scoring_pairs
from mxcy.recommend.threads import derived
from mxcy.recommend.training.search import Trial, climb

# This many rows share their negatives, so that one small product of matrices scores them all.
GROUP = 32
# A step sees this many random items of each user's history. Their mean, times `HISTORY_SCALE`, is part of the user.
HISTORY_SAMPLE, HISTORY_SCALE = 6, 2.5
# The length of a stranger's step, whose curvature is estimated from this many positives.
STRANGER_STEP, SPREAD_SAMPLE = 7.0, 1 << 15


class Towers(Factorization):
    """A `Factorization` that takes the inputs of the users' tower, and then those of the items'."""

    user: Tower

    def hybrid_forward(self, F: ModuleType, *inputs: Tensor) -> Tensor:
        cut = 1 + len(self.user.bags)
        products = F.sum(self.user(*inputs[:cut]) * self.item(*inputs[cut:]), axis=-1)
        return self.with_biases(F, products, inputs[0], inputs[cut])


class TwoTower(Recommender, GradientModel, name="two-tower"):
    """Learns a user's items by a softmax over each and `negatives` others, which are drawn by their counts.

    The features from `Interactions.with_features` are part of the vectors, so ids that have only features get
    recommendations, and are recommended. With `use_history`, a user's items are part of the user's vector, which so
    serves strangers too. With `hidden`, each tower has a layer of that many units.
    """

    dim: int = option(64, 1, LARGEST_DIM, help="the length of a vector of factors")
    hidden: int = option(0, 0, LARGEST_DIM, help="the units of the hidden layers")
    negatives: int = option(32, 1, 4096, help="how many random items compete with each positive")
    use_history: bool = option(True, help="build a user's vector from the user's items too")

    defaults = {"learning_rate": 0.1, "regularization": 0.1}
    feature_sides = "user", "item"
    most_epochs, epochs_without_search = 20, 10

    def build(self) -> Towers:
        """Return the towers, and a bias for items."""
        bags = [
            {"features": len(each.names)} if each.names else {} for each in (self.user_features, self.item_features)
        ]
        bags[0] |= {"history": len(self.items)} if self.use_history else {}
        sides = ("user", self.users, bags[0]), ("item", self.items, bags[1])
        user, item = (Tower(side, len(ids), own, self.dim, self.hidden) for side, ids, own in sides)
        bias = table("item_bias", len(self.items), 1, 0)
        # A bias has to travel to the log of its item's count, much further than a factor goes.
        bias.weight.lr_mult = 4
        return Towers(user, item, item_bias=bias)

    def batches(self, examples: Feedback, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield the inputs of the towers for the users, their items and the negatives, and how to correct for those."""
        pairs, log_counts = examples.positive_pairs(rng), np.log(np.maximum(examples.popularity, 1), dtype=np.float32)
        for users, items, _, weights in pairs.shuffled(self.rows_per_batch(len(pairs.users)), rng, GROUP):
            # Negatives come from the epoch's own pairs. In an update, its new items are then negatives as often as they
            # are positives, and get the share of the lists that their counts give them.
            drawn = pairs.items[rng.integers(len(pairs.items), size=(len(users) // GROUP, self.negatives))]
            codes = np.concatenate([items.reshape(-1, GROUP), drawn], 1).ravel()
            history = [_sampled_history(examples.positives, users, items, rng)] if self.use_history else []
            towers = *described(self.user_features, users), *history, *described(self.item_features, codes)
            yield *towers, log_counts[codes], np.asarray(weights)

    def loss(self, F: ModuleType, *batch: Tensor) -> Tensor:
        """Return the cross-entropy of each user's item among the negatives, and the penalty on the vectors."""
        *inputs, log_counts, weights = batch
        network, cut = self.network, 1 + len(self.network.user.bags)
        user = network.user(*inputs[:cut]).reshape((-1, GROUP, self.dim))
        items = network.item(*inputs[cut:]).reshape((-1, GROUP + self.negatives, self.dim))
        # Negatives are drawn by their counts. Taking that off makes their softmax an estimate of that over all items.
        biases = network.with_biases(F, -log_counts, items=inputs[cut]).reshape((-1, GROUP + self.negatives))
        item, item_bias = (F.slice_axis(each, axis=1, begin=0, end=GROUP) for each in (items, biases))
        others, other_biases = (F.slice_axis(each, axis=1, begin=GROUP, end=None) for each in (items, biases))
        own = F.sum(user * item, axis=2) + item_bias
        logits = F.broadcast_add(F.batch_dot(user, others, transpose_b=True), other_biases.expand_dims(1))
        entropy = -F.slice_axis(F.log_softmax(F.concat(own.expand_dims(2), logits, dim=2)), axis=2, begin=0, end=1)
        penalty = 0.5 * self.setting["regularization"] * (squared_norms(F, user) + squared_norms(F, item))
        return (entropy.reshape((-1,)) + penalty.reshape((-1,))) * weights

    def train_epoch(self, examples: Feedback, rng: np.random.Generator) -> float:
        """Train, and then place the items that have no rows."""
        loss = super().train_epoch(examples, rng)
        self._place_cold_items(examples.popularity == 0)
        return loss

    def optimizers(self) -> list[Optimizer]:
        """Use AdaGrad, with an epsilon that keeps the steps of rare ids small."""
        options = {"learning_rate": self.setting["learning_rate"], "eps": 0.1}
        return [(self.network.collect_params(), "adagrad", options)]

    def search(self, trial: Trial) -> None:
        """Search the regularisation."""
        climb(trial, self.defaults, {"regularization": (0.003, 0.01, 0.04, 0.1, 0.2, 0.4)})

    def inputs(self, users: np.ndarray, items: np.ndarray) -> list[NDArray]:
        """Return the codes of the users, their features and their histories, and the items with their features."""
        return self._user_inputs(Histories(self._past, users)) + list(
            map(self.on_ctx, described(self.item_features, items))
        )

    def queries(self, histories: Histories) -> Queries:
        """Return what the user tower makes of some users. A stranger has no id, and gets a step towards the history."""
        if histories.users is not None:
            return self.network.user(*self._user_inputs(histories)).asnumpy(), None
        if not self.use_history:
            return super().queries(histories)
        means = _means(histories.positives())
        items, places = np.unique(means.indices, return_inverse=True)
        means = csr_array((means.data, places, means.indptr), (len(histories.rows), len(items)))
        table, codes = self.network.user.history, self.on_ctx(items)
        rows = table.row_sparse_data(codes).data if table.is_sharded else table.data().take(codes)
        vectors = self.network.user.finish(self.on_ctx(means @ rows.asnumpy())).asnumpy()
        centre, whitening = self._spread_of_items
        return vectors + (means @ (self.item_vectors(items).asnumpy() - centre)) @ whitening, None

    @derived
    def _spread_of_items(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the positives' vectors, and what turns a history's distance from it into a damped Newton step."""
        items = self.seen.indices[:: 1 + self.seen.nnz // SPREAD_SAMPLE]
        centre = (vectors := self.item_vectors(items).asnumpy()).mean(axis=0)
        covariance = (vectors - centre).T @ (vectors - centre)
        curvature = covariance * (self.dim / (covariance.trace() + 1e-12)) + np.eye(self.dim) * 0.1
        return centre, (np.linalg.inv(curvature) * (STRANGER_STEP / HISTORY_SCALE)).astype(np.float32)

    def user_vectors(self, codes: np.ndarray) -> NDArray:
        """Return what the user tower makes of some users."""
        return self.network.user(*self._user_inputs(Histories(self._past, codes)))

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return what the item tower makes of some items, or of all."""
        codes = np.arange(len(self.items), dtype=np.int32) if codes is None else codes
        return self.network.item(*map(self.on_ctx, described(self.item_features, codes)))

    def scoring(self) -> Scoring:
        """Score the pairs of "users" and "items", which are their codes, from what the towers make of every id."""
        everyone = np.arange(len(self.users), dtype=np.int32)
        tables = {"user_vectors": self.user_vectors(everyone), "item_vectors": self.item_vectors()}

        def score(*codes: Tensor) -> Tensor:
            user, item = (sym.take(sym.var(name), each, mode="raise") for name, each in zip(tables, codes))
            return self.network.with_biases(sym, sym.sum(user * item, axis=-1), *codes)

        return scoring_pairs(score)._replace(tables=tables)

    def _widen(self) -> None:
        super()._widen()
        self._forget()
        self._place_cold_items(self._counts == 0)

    def _place_cold_items(self, is_cold: np.ndarray) -> None:
        """Give items that have only features the bias of the mean count, since theirs is unknown, and not 0."""
        if self.item_features.names and is_cold.any() and not (weight := self.network.item_bias.weight).is_sharded:
            biases = weight.data().asnumpy()
            biases[is_cold] = np.logaddexp.reduce(biases[~is_cold]) - np.log((~is_cold).sum())
            weight.set_data(self.on_ctx(biases))

    def _user_inputs(self, histories: Histories) -> list[NDArray]:
        history = [_means(histories.positives())] if self.use_history else []
        return list(map(self.on_ctx, described(self.user_features, histories.rows) + history))


def _means(positives: csr_array) -> csr_array:
    lengths = np.diff(positives.indptr)[row_numbers(positives.indptr)]
    return with_values(positives, HISTORY_SCALE / lengths)


def _sampled_history(positives: csr_array, users: np.ndarray, items: np.ndarray, rng: np.random.Generator) -> csr_array:
    """Return an estimate of `_means` for each user, without the item that is to be predicted."""
    firsts, ends = positives.indptr[users, None], positives.indptr[users + 1, None]
    drawn = positives.indices[firsts + (rng.random((len(users), HISTORY_SAMPLE)) * (ends - firsts)).astype(int)]
    is_other = drawn != items[:, None]
    values = is_other * (HISTORY_SCALE / np.maximum(is_other.sum(axis=1, keepdims=True), 1))
    indptr = np.arange(0, drawn.size + 1, HISTORY_SAMPLE)
    sample = csr_array((values.astype(np.float32).ravel(), drawn.ravel(), indptr), (len(users), positives.shape[1]))
    sample.sum_duplicates()
    return sample
