"""Self-attention over the items of a user or a session."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np

from mxcy import gluon, init
from mxcy.ndarray import NDArray
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.state import State
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.data.windows import padded, training_windows, widths_for
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.gradient import Batch, GradientModel, Optimizer, Tensor, weighted
from mxcy.recommend.models.options import LARGEST_DIM, option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.models.tower import Tower, described
from mxcy.recommend.models.user_model import Queries
from mxcy.recommend.serving.evaluation import Truth
from mxcy.recommend.serving.scores import Scores
from mxcy.recommend.threads import derived
from mxcy.recommend.training.run import Run
from mxcy.recommend.training.search import Stopping

# Each position also gets averages of the items so far, in which each counts this many times as much as the next.
DECAYS = 0.5, 0.85
# Repeats get a head of their own if this share of the rows are such.
REPEATS = 0.02
# An update replays this many other histories for each that has new rows.
REPLAY = 4


class Network(gluon.HybridBlock):
    """Gives a vector for each position, whose products with the items' vectors score what comes next.

    With `repeats`, the vector also has the logit of the chance that an earlier item comes again, and a query and a
    key that say which (Ren et al., 2019).
    """

    def __init__(self, items: Tower, length: int, dim: int, layers: int, heads: int, dropout: float, repeats: bool):
        super().__init__(prefix="")
        self.items, self.dim, start = items, dim, init.Normal(0.02)
        self.positions = gluon.nn.Embedding(length, dim, weight_initializer=start, prefix="positions_")
        self.averages = gluon.nn.Dense(dim, flatten=False, weight_initializer=start, in_units=len(DECAYS) * dim)
        self.first_norm, self.last_norm = (gluon.nn.LayerNorm(in_channels=dim) for _ in range(2))
        self.dropout, self.layers = gluon.nn.Dropout(dropout), gluon.nn.HybridSequential()
        for _ in range(layers):
            layer = gluon.nn.TransformerEncoderLayer(
                dim, heads, 2 * dim, dropout, attention_dropout=0.0, causal=True, weight_initializer=start
            )
            self.layers.add(layer)
            for projection in layer.attention.query, layer.attention.key, layer.attention.value:
                projection.weight.shape = dim, dim
        self.again = (
            gluon.nn.Dense(2 * dim + 1, None, True, False, weight_initializer=start, in_units=dim) if repeats else None
        )

    def hybrid_forward(self, F: ModuleType, positions: Tensor, decays: Tensor, *items: Tensor) -> Tensor:
        vectors = F.reshape_like(self.items(*items), self.positions(positions))
        vectors = self.dropout(self.first_norm(vectors + self.positions(positions)))
        averages = (F.batch_dot(each, vectors) for each in F.split(decays, len(DECAYS), 1, squeeze_axis=True))
        states = self.last_norm(self.layers(vectors + self.averages(F.concat(*averages, dim=2))))
        return states if self.again is None else F.concat(states, self.again(states), dim=2)


class SASRec(Recommender, GradientModel, name="sasrec"):
    """Predicts each item of a history from the `length` before it, by causal self-attention (Kang and McAuley, 2018).

    The loss is a softmax over all items, or in a larger catalogue over `negatives` of them, corrected for the sampling.
    Item features are part of the items' vectors. Where items come again, it learns how often, and which.
    """

    dim: int = option(64, 1, LARGEST_DIM, help="the length of a vector of factors")
    layers: int = option(1, 1, 32, help="how many layers")
    heads: int = option(2, 1, 64, help="the heads of attention")
    length: int = option(50, 1, 4096, help="how many of the latest items it reads")
    negatives: int = option(2048, 2, 2**24, help="how many random items compete with each positive")
    dropout: float | None = option(
        None, 0.0, 0.95, help="the share of values dropped (default: by the rows an item has)"
    )

    defaults = {"learning_rate": 0.003, "regularization": 0.3}
    sequential, feature_sides = True, ("item",)
    patience, most_epochs, epochs_without_search = 6, 100, 30

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dim % self.heads:
            raise InputError(f"{self.heads} heads cannot share a dim of {self.dim} equally.")

    def prepare(self, data: object) -> Feedback:
        """Learn the ids, and whether items come again."""
        self.ranks_repeats = (feedback := super().prepare(data)).repeats > REPEATS
        return feedback

    def join(self, rows: Feedback, truth: Truth | None) -> None:
        """See `Recommender.join`."""
        self.ranks_repeats = rows.repeats > REPEATS
        super().join(rows, truth)

    def rejoin(self, rows: Feedback) -> None:
        """Go on from the present weights, which costs half of a new start."""
        Run(self, rows).update(-(-self.setting["epochs"] // 2))

    def build(self) -> Network:
        """Return the items' tower and the transformer."""
        names = self.item_features.names
        items = Tower("item", len(self.items), {"features": len(names)} if names else {}, self.dim, 0)
        return Network(
            items, self.length, self.dim, self.layers, self.heads, self.setting["dropout"], self.ranks_repeats
        )

    def batches(self, examples: Feedback, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield the next items as places among some candidates, those candidates, and the network's inputs."""
        timeline = examples.timeline
        if examples.earlier is not None or examples.share is not None:
            timeline = timeline.take(_users_of(examples, rng))
        shares = np.bincount(timeline.items, minlength=len(self.items)) / max(len(timeline.items), 1)
        tokens, scale = self.rows_per_batch(len(timeline.items), most=1024), np.log2(1 + timeline.weights).mean()
        for places, is_real in training_windows(timeline, self.length, tokens, rng):
            items, following = timeline.items[places], timeline.items[places + 1]
            candidates, labels, corrections = self._candidates(following[is_real], shares, rng)
            # An item that has no rows yet is no negative, so that its features alone place it.
            corrections[examples.popularity[candidates] == 0] = -1e4
            (targets := np.full(places.shape, -1, np.int32))[is_real] = labels
            same = [np.tril(following[:, :, None] == items[:, None]).astype(np.float32)] if self.ranks_repeats else []
            batch = (
                targets.ravel(),
                corrections,
                *same,
                *described(self.item_features, candidates),
                *self._inputs(items),
            )
            weights = np.log2(1 + timeline.weights[places + 1]).ravel() / scale if self.polarity.weighted else None
            yield weighted(batch, weights)

    def loss(self, F: ModuleType, *batch: Tensor) -> Tensor:
        """Return the cross-entropy of each position's next item."""
        (targets, corrections), rest = batch[:2], batch[2 + self.ranks_repeats :]
        cut, dim = 1 + len(self.network.items.bags), self.dim
        outputs, candidates = self.network(*rest[cut:]), self.network.items(*rest[:cut])
        states = F.slice_axis(outputs, 2, 0, dim).reshape((-3, 0))
        losses = F.contrib.linear_cross_entropy(states, candidates, targets, corrections, no_bias=False)
        if not self.ranks_repeats:
            return losses
        queries, keys, gate = (
            F.slice_axis(outputs, 2, at * dim, (at + 1) * dim if at < 3 else None) for at in (1, 2, 3)
        )
        is_earlier = F.slice_axis(rest[cut + 1], 1, 1, 2).reshape((0, -3, 0)) > 0
        attention = F.softmax(F.batch_dot(queries, keys, transpose_b=True) * dim**-0.5 + (is_earlier - 1) * 1e9)
        again, gate = F.sum(attention * batch[2], axis=2).reshape((-1,)), F.sigmoid(gate).reshape((-1,))
        return -F.log(gate * again + (1 - gate) * F.exp(-losses) + 1e-30) * F.cast(targets >= 0, "float32")

    def optimizers(self) -> list[Optimizer]:
        """Use Adam, with `regularization` as its decoupled weight decay."""
        options = {"learning_rate": self.setting["learning_rate"], "wd": self.setting["regularization"], "beta2": 0.99}
        return [(self.network.collect_params(), "adamw", options)]

    def train_epoch(self, examples: Feedback, rng: np.random.Generator) -> float:
        """Where the number of epochs is known, the learning rate falls to nothing over their last two thirds."""
        if not self._trainers:
            self._attach()
        curve = self.history[-1]
        left = 1 - (len(curve.loss) + 0.5) / curve.setting.get("epochs", np.inf)
        self._trainers[0].set_learning_rate(self.setting["learning_rate"] * min(1, 1.5 * left))
        return super().train_epoch(examples, rng)

    def scores(self, histories: Histories) -> Scores:
        """Return the logits of the next item, or where items come again the logs of its probabilities."""
        if not self.ranks_repeats:
            return super().scores(histories)
        timeline, dim = histories.timeline(self.length), self.dim
        last, again = (
            np.zeros((len(histories.rows), 3 * dim + 1), np.float32),
            np.zeros(len(timeline.items), np.float32),
        )
        for users, places, is_real, outputs in self._outputs(timeline):
            last[users] = outputs[np.arange(len(users)), is_real.sum(axis=1) - 1]
            logits = np.einsum("ud,upd->up", last[users, dim : 2 * dim], outputs[..., 2 * dim : -1]) * dim**-0.5
            again[places[is_real]] = _softmax(np.where(is_real, logits, -np.inf))[is_real]
        gates, chances = 1 / (1 + np.exp(-last[:, -1].clip(-15, 15))), _softmax(last[:, :dim] @ self._item_matrix.T)
        chances *= 1 - gates[:, None]
        np.add.at(chances, (timeline.users, timeline.items), again * gates[timeline.users])
        return self.dense(np.log(np.maximum(chances, 1e-37, out=chances), out=chances))

    def queries(self, histories: Histories) -> Queries:
        """Return the network's vector at the end of each history."""
        vectors = np.zeros((len(histories.rows), self.dim), np.float32)
        for users, _, is_real, outputs in self._outputs(histories.timeline(self.length)):
            vectors[users] = outputs[np.arange(len(users)), is_real.sum(axis=1) - 1, : self.dim]
        return vectors, None

    def user_vectors(self, codes: np.ndarray) -> NDArray:
        """Return the `queries` of some users."""
        return self.on_ctx(self.queries(Histories(self._past, codes))[0])

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return what the items' tower makes of some items, or of all."""
        codes = np.arange(len(self.items), dtype=np.int32) if codes is None else codes
        return self.network.items(*map(self.on_ctx, described(self.item_features, codes)))

    def item_biases(self, codes: np.ndarray | None = None) -> None:
        """Return none."""

    def state(self) -> State:
        """Add whether items come again."""
        return super().state() | {"repeats": self.ranks_repeats}

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        self.ranks_repeats = state["repeats"] is True

    @derived
    def _has_vectors(self) -> bool:
        return True

    @derived
    def _scores_pairs(self) -> bool:
        return False

    def _starts(self) -> State:
        # Items with few rows are easily learnt by heart.
        rows = len(self.timeline.items) / len(self.items) if self.timeline else 1
        return super()._starts() | {"dropout": round(float(np.interp(np.log10(rows), [1.2, 2.2], [0.5, 0.2])), 2)}

    def _stopping(self, held_out: object) -> Stopping:
        return super()._stopping(held_out)._replace(smoothing=2)

    def _inputs(self, items: np.ndarray) -> Batch:
        positions = np.arange(items.shape[1], dtype=np.int32)
        weights = np.tril(np.power.outer(DECAYS, np.abs(positions[:, None] - positions)))
        averages = (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)
        repeated = (np.broadcast_to(each, (len(items), *each.shape)) for each in (positions, averages))
        return *repeated, *described(self.item_features, items.ravel())

    def _outputs(self, timeline: Timeline) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Yield some users, what `padded` gives for their rows, and the network's outputs."""
        lengths = np.diff(timeline.indptr)
        widths = widths_for(lengths, self.length) * (lengths > 0)
        for width in np.unique(widths[widths > 0]).tolist():
            own, most = np.flatnonzero(widths == width), max(1, 2048 // width)
            for users in np.split(own, range(most, len(own), most)):
                places, is_real = padded(timeline.indptr[users], lengths[users], width)
                # A batch has one of few heights, each of which is compiled once.
                items = np.resize(
                    timeline.items[places], (min(4 ** -(-(len(users) - 1).bit_length() // 2), most), width)
                )
                yield (
                    users,
                    places,
                    is_real,
                    self.network(*map(self.on_ctx, self._inputs(items))).asnumpy()[: len(users)],
                )

    def _candidates(self, targets: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Return the items of a softmax, the places of the targets among them, and minus the log of each one's chance.

        They are the targets, filled up with uniform draws.
        """
        items, count = len(shares), max(self.negatives, 1 << (len(targets) - 1).bit_length())
        if items <= count:
            return np.arange(items, dtype=np.int32), targets, np.zeros(items, np.float32)
        own, labels = np.unique(targets, return_inverse=True)
        drawn = rng.choice(items, count, replace=False)
        candidates = np.r_[own, drawn[~np.isin(drawn, own)][: count - len(own)]].astype(np.int32)
        misses = (1 - shares[candidates]) ** len(targets) * (1 - (count - len(own)) / (items - len(own)))
        return candidates, labels, -np.log1p(-misses).astype(np.float32)


def _users_of(examples: Feedback, rng: np.random.Generator) -> np.ndarray:
    """Return this rank's share of the users that have new rows, and of a sample of the others."""
    users = np.unique(examples.users)
    others = np.setdiff1d(np.arange(examples.shape[0]), users, assume_unique=True)
    return np.r_[users, rng.permutation(others)[: max(REPLAY * len(users), 256)]][examples.share or slice(None)]


def _softmax(logits: np.ndarray) -> np.ndarray:
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits
