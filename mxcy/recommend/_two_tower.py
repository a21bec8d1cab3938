"""Two towers over ids and side features, trained by sampled softmax."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mxcy import gluon, init, sym
from mxcy.recommend._factorization import FACTOR_SCALE, Factorization, squared_norms, table
from mxcy.recommend._gradient import GradientModel
from mxcy.recommend._ids import Ids, encode, id_text
from mxcy.recommend._interactions import Features, Interactions
from mxcy.recommend._model import LARGEST_DIM, option
from mxcy.recommend._onnx import Scoring, scoring_pairs
from mxcy.recommend._pairs import Pairs, matrix_of, matrix_state, stored_matrix
from mxcy.recommend._recommender import Recommender
from mxcy.recommend._search import Trial, climb
from mxcy.recommend._text import InputError, log

# An id is hidden this often, so that its features learn to do without it.
ID_DROPOUT = 0.2
# This many rows share their negatives, so that one small product of matrices scores them all.
GROUP = 32


class Tower(gluon.HybridBlock):
    """A vector for the id, plus those of its features by their weights, plus a hidden layer's correction."""

    def __init__(self, name: str, ids: int, features: int, dim: int, hidden: int) -> None:
        super().__init__(prefix=f"{name}_")
        # An id with no interactions keeps the zeros that it starts with, and so is its features alone.
        self.ids = table(f"{name}_factors", ids, dim, 0 if features else FACTOR_SCALE)
        if features:
            start = init.Normal(FACTOR_SCALE)
            self.table = self.params.get("features", shape=(features, dim), init=start, grad_stype="row_sparse")
        self.layers = gluon.nn.HybridSequential() if hidden else None
        if self.layers is not None:
            self.layers.add(gluon.nn.Dense(hidden, "relu", in_units=dim), gluon.nn.Dense(dim, in_units=hidden))

    def hybrid_forward(self, F: Any, codes: Any, features: Any = None, table: Any = None) -> Any:
        vectors = self.ids(codes)
        if table is not None:
            vectors = F.Dropout(vectors, ID_DROPOUT, axes=(1,)) + F.dot(features, table)
        return vectors if self.layers is None else vectors + self.layers(vectors)


class Towers(Factorization):
    """A `Factorization` whose codes are followed by the CSR rows of their features, for each side that has any."""

    def hybrid_forward(self, F: Any, *inputs: Any) -> Any:
        cut = 1 + hasattr(self.user, "table")
        products = F.sum(self.user(*inputs[:cut]) * self.item(*inputs[cut:]), axis=-1)
        return self.with_biases(F, products, inputs[0], inputs[cut])


class _SideFeatures:
    """The `names` of the features of one side, and a CSR `matrix` with a row of their weights for each id."""

    def __init__(self, names: Ids | None = None, matrix: Any = None) -> None:
        self.names, self.matrix = names or Ids(), matrix

    def updated(self, ids: Ids, given: Features) -> "_SideFeatures":
        """Return the features of `ids`: those that are given, or else the present ones."""
        described = [_weights(features) for features in given.values()]
        found, columns = encode([name for weights in described for name in weights])
        names, codes = self.names.extended(found), ids.codes(given)
        if not names:
            return self
        rows, columns = np.repeat(codes, list(map(len, described))), names.find(found)[columns]
        values = np.array([weight for weights in described for weight in weights.values()], np.float32)
        if not np.isfinite(values).all():
            raise InputError("The weights of features must be finite numbers.")
        if self.matrix is not None:
            old = self.matrix.tocoo()
            kept = ~np.isin(old.row, codes)
            rows, columns, values = (
                np.r_[old.row[kept], rows],
                np.r_[old.col[kept], columns],
                np.r_[old.data[kept], values],
            )
        return _SideFeatures(names, matrix_of(rows, columns, values, (len(ids), len(names))))

    def inputs(self, codes: np.ndarray) -> list[Any]:
        return [codes, self.matrix[codes]] if self.names else [codes]


def _weights(features: Any) -> Mapping[Any, float]:
    if isinstance(features, Mapping):
        return features
    names = dict.fromkeys([features] if isinstance(features, str | int) else features)
    return dict.fromkeys(sorted(map(id_text, names)), max(1, len(names)) ** -0.5)


class TwoTower(Recommender, GradientModel, name="two-tower"):
    """Learns which item a user meets, by a softmax over that item and `negatives` others, drawn by their counts.

    The features from `Interactions.with_features` are part of the vectors, so ids that have only features get
    recommendations, and are recommended. With `hidden`, each tower has a layer of that many units.
    """

    dim: int = option(64, 1, LARGEST_DIM)
    hidden: int = option(0, 0, LARGEST_DIM)
    negatives: int = option(32, 1, 4096)

    defaults = {"learning_rate": 0.1, "regularization": 0.1}
    most_epochs, epochs_without_search = 20, 10

    def __post_init__(self) -> None:
        super().__post_init__()
        self._features: dict[str, _SideFeatures] = {}

    def build(self) -> Any:
        """Return the towers, and a bias for items."""
        user, item = (
            Tower(side, len(ids), len(self._features[side].names), self.dim, self.hidden)
            for side, ids in (("user", self.users), ("item", self.items))
        )
        bias = table("item_bias", len(self.items), 1, 0)
        # A bias has to travel to the log of its item's count, much further than a factor goes.
        bias.weight.lr_mult = 4
        return Towers(user, item, item_bias=bias)

    def batches(self, examples: Pairs, rng: np.random.Generator) -> Iterator[list[Any]]:
        """Yield the inputs of the towers for the users, their items and the negatives, and how to correct for those."""
        log_counts, pool = np.log(np.maximum(examples.popularity, 1), dtype=np.float32), examples.seen.indices
        users, items = self._features["user"], self._features["item"]
        for rows, real in examples.groups(self.rows_per_batch(len(examples)), GROUP, rng):
            drawn = pool[rng.integers(len(pool), size=len(rows) // GROUP * self.negatives)]
            codes = np.concatenate(
                [examples.items[rows].reshape(-1, GROUP), drawn.reshape(-1, self.negatives)], 1
            ).ravel()
            yield [*users.inputs(examples.users[rows]), *items.inputs(codes), log_counts[codes], real]

    def loss(self, F: Any, *batch: Any) -> Any:
        """Return the cross-entropy of each user's item among the negatives, and the penalty on the vectors."""
        *inputs, log_counts, real = batch
        network, cut = self.network, 1 + bool(self._features["user"].names)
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
        return (entropy.reshape((-1,)) + penalty.reshape((-1,))) * real

    def optimizers(self) -> list[tuple[Any, str, dict[str, Any]]]:
        """Use AdaGrad, with an epsilon that keeps the steps of rare ids small."""
        options = {"learning_rate": self.setting["learning_rate"], "eps": 0.1}
        return [(self.network.collect_params(), "adagrad", options)]

    def search(self, trial: Trial) -> None:
        """Search the regularisation."""
        climb(trial, self.defaults, {"regularization": (0.003, 0.01, 0.04, 0.1, 0.2, 0.4)})

    def inputs(self, users: np.ndarray, items: np.ndarray) -> list[Any]:
        """Return the codes of the users and their features, and the same for the items."""
        return self._inputs("user", users) + self._inputs("item", items)

    def user_vectors(self, codes: np.ndarray) -> Any:
        """Return what the user tower makes of some users."""
        return self.network.user(*self._inputs("user", codes))

    def item_vectors(self, codes: np.ndarray | None = None) -> Any:
        """Return what the item tower makes of some items, or of all."""
        codes = np.arange(len(self.items), dtype=np.int32) if codes is None else codes
        return self.network.item(*self._inputs("item", codes))

    def scoring(self) -> Scoring:
        """Score the pairs of "users" and "items", which are their codes, from what the towers make of every id."""
        everyone = np.arange(len(self.users), dtype=np.int32)
        tables = {"user_vectors": self.user_vectors(everyone), "item_vectors": self.item_vectors()}

        def score(*codes: Any) -> Any:
            user, item = (sym.take(sym.var(name), each, mode="raise") for name, each in zip(tables, codes))
            return self.network.with_biases(sym, sym.sum(user * item, axis=-1), *codes)

        return scoring_pairs(score)._replace(tables=tables)

    def _inputs(self, side: str, codes: np.ndarray) -> list[Any]:
        return list(map(self.on_ctx, self._features[side].inputs(codes)))

    def _learn(self, rows: Interactions, afresh: bool) -> None:
        ids, features = {}, {}
        sides = (
            ("user", self.users, rows.user_ids, rows.user_features),
            ("item", self.items, rows.item_ids, rows.item_features),
        )
        for side, known, met, given in sides:
            old, described = _SideFeatures() if afresh else self._features[side], encode(list(given))[0]
            if len(described) < len(given):
                raise InputError(f"The features name one {side} twice, as a number and as text.")
            if given and afresh and (described.find(met) < 0).all():
                log.warning(f"No {side} of the interactions has features. Their ids may be spelled differently.")
            ids[side] = (met if afresh else known.extended(met)).extended(described)
            features[side] = old.updated(ids[side], given)
            if features[side].names and not (afresh or old.names):
                raise InputError(f"The model was trained without {side} features, so partial_fit cannot add any.")
        self.users, self.items, self._features = ids["user"], ids["item"], features

    def state(self) -> dict[str, Any]:
        """Add the features."""
        state = super().state()
        for side, features in self._features.items():
            state[f"{side}_features"] = list(features.names)
            state |= matrix_state(f"{side}_features", features.matrix) if features.names else {}
        return state

    def restore(self, state: dict[str, Any]) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        for side, ids in (("user", self.users), ("item", self.items)):
            names = Ids(state[f"{side}_features"])
            matrix = stored_matrix(state, f"{side}_features", (len(ids), len(names))) if names else None
            self._features[side] = _SideFeatures(names, matrix)
