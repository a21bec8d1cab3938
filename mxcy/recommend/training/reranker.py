"""Learning to rerank lists of candidates from their features."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import mxcy as mx
from mxcy import gluon
from mxcy.recommend.data.reranker import rerank

HIDDEN = 48, 24
LISTS_IN_A_BATCH, LEARNING_RATE, WEIGHT_DECAY = 32, 0.006, 0.1
LISTS_FOR_A_CORRECTING_STEP = 8
Weights = dict[str, np.ndarray]


class Lists(NamedTuple):
    """The `features` of each user's candidates, which of those are `real`, and what a hit of each `gains`.

    A user's hits gain as much as they would add to the NDCG if they came first.
    """

    features: np.ndarray
    real: np.ndarray
    gains: np.ndarray
    users: np.ndarray

    def take(self, rows: np.ndarray) -> "Lists":
        return Lists(*(each[rows] for each in self))

    def losses(self, scores: np.ndarray) -> np.ndarray:
        """Return each list's softmax cross-entropy."""
        scores = np.where(self.real, scores - scores.max(axis=1, keepdims=True), -80)
        return (self.gains * (np.log(np.exp(scores).sum(axis=1, keepdims=True)) - scores)).sum(axis=1)

    def ndcg(self, scores: np.ndarray, k: int) -> np.ndarray:
        """Return each list's NDCG, where `k` is what the gains were made for."""
        order = np.argsort(np.where(self.real, -scores, np.inf), axis=1, kind="stable")[:, :k]
        return np.take_along_axis(self.gains, order, 1) @ (1 / np.log2(np.arange(order.shape[1]) + 2))


class _Loss(gluon.HybridBlock):
    """An MLP beside a linear part, and the softmax cross-entropy of each list."""

    def __init__(self, features: int, is_deep: bool) -> None:
        super().__init__(prefix="")
        self.is_deep = is_deep
        self.first = gluon.nn.Dense(HIDDEN[0], "relu", flatten=False, in_units=features)
        self.second = gluon.nn.Dense(HIDDEN[1], "relu", flatten=False, in_units=HIDDEN[0])
        self.last, self.direct = (
            gluon.nn.Dense(1, None, False, False, weight_initializer="zeros", in_units=each)
            for each in (HIDDEN[1], features)
        )

    def hybrid_forward(self, F: ModuleType, features: Any, offsets: Any, gains: Any) -> Any:
        scores = self.direct(features) + (self.last(self.second(self.first(features))) if self.is_deep else 0)
        return -F.sum(F.log_softmax(scores.reshape((0, 0)) + offsets) * gains)


def learn_reranker(
    lists: Lists, columns: np.ndarray, is_deep: bool, steps: int, seed: int, beside: Weights | None = None
) -> Weights:
    """Return the weights for `rerank`, of which only those for the features that `columns` marks are not 0.

    They learn what has to be added to the scores of the weights `beside`.
    """
    rng, sample = np.random.default_rng(seed), lists.features[:: 1 + len(lists.features) // 512]
    means, spreads = sample.mean(axis=(0, 1)), sample.std(axis=(0, 1))
    scales = np.where(columns & (spreads > 1e-4), 1 / np.maximum(spreads, 1e-4), 0).astype(np.float32)
    with mx.random.seeded(seed), mx.cpu():
        network = _Loss(len(scales), is_deep)
        network.initialize(mx.init.Xavier())
        network.hybridize(static_alloc=True)
        trainer = gluon.Trainer(network.collect_params(), "adamw", {"wd": WEIGHT_DECAY})
        for step in range(steps):
            features, real, gains, _ = lists.take(rng.integers(len(lists.gains), size=LISTS_IN_A_BATCH))
            offsets = np.where(real, rerank(beside, features) if beside else np.float32(0), -1e9)
            features -= means
            features *= scales
            with mx.autograd.record():
                loss = network(*map(mx.nd.from_numpy, (features, offsets, gains)))
            loss.backward()
            trainer.set_learning_rate(LEARNING_RATE * (1 if is_deep else 2) * (1 - step / steps))
            trainer.step(LISTS_IN_A_BATCH, ignore_stale_grad=True)
            if step % 4 == 0:
                loss.wait_to_read()
    first, second, last, direct = (
        each.weight.data().asnumpy().T for each in (network.first, network.second, network.last, network.direct)
    )
    first = first * scales[:, None]
    first_bias, second_bias = (
        each.bias.data().asnumpy() for each in (network.first, network.second) if each.bias is not None
    )
    biases = {"first_bias": first_bias - means @ first, "second_bias": second_bias}
    return {
        "first": first,
        "second": second.copy(),
        "last": last[:, 0].copy(),
        "direct": direct[:, 0] * scales,
        **biases,
    }


def corrected(weights: Weights, lists: Lists, seed: int) -> Weights:
    """Return a reranker whose linear part has moved towards some more lists, and the further the more they are."""
    columns, steps = np.ones(lists.features.shape[2], bool), len(lists.gains) // LISTS_FOR_A_CORRECTING_STEP
    correction = learn_reranker(lists, columns, False, steps, seed, beside=weights)
    return weights | {"direct": weights["direct"] + correction["direct"]}


def linear_reranker(direct: np.ndarray) -> Weights:
    """Return the weights for `rerank` that give a plain sum of the features."""
    zeros = {name: np.zeros(shape, np.float32) for name, shape in shapes_for(len(direct)).items()}
    return zeros | {"direct": direct.astype(np.float32)}


def shapes_for(features: int) -> dict[str, tuple[int, ...]]:
    layers = {"first": (features, HIDDEN[0]), "first_bias": HIDDEN[:1], "second": HIDDEN, "second_bias": HIDDEN[1:]}
    return {**layers, "last": HIDDEN[1:], "direct": (features,)}


def judged(weights: Weights, lists: Lists, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each list's loss and NDCG."""
    scores = np.concatenate(
        [rerank(weights, part) for part in np.array_split(lists.features, 1 + len(lists.gains) // 64)]
    )
    return lists.losses(scores), lists.ndcg(scores, k)
