"""From a model's scores to its most likely labels."""

from typing import Any, NamedTuple

import numpy as np

from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.graph.node import Node
from mxcy.infer._checkpoint import Graph, Weights
from mxcy.infer._images import Preprocessing, batches, is_single
from mxcy.infer._labels import Labels, read_labels
from mxcy.infer._predictor import Predictor, require_positive

_PROBABILITIES = {"softmax", "softmin", "SoftmaxActivation", "SoftmaxOutput", "sigmoid", "LogisticRegressionOutput"}


class Prediction(NamedTuple):
    """A class, by its label or else its number, and its probability."""

    label: Any
    score: float


def _gives_probabilities(node: Node) -> bool:
    while node.op and (node.op.reshapes or node.op.name in ("Cast", "amp_cast")):
        node = node.inputs[0].node
    return bool(node.op) and (node.op.name in _PROBABILITIES or getattr(node.op, "act_type", None) == "sigmoid")


class Classifier(Predictor):
    """A `Predictor` whose one output has a score for each class, or a single score for the second of two classes.

    `labels` are the names of the classes, or the path of a text file with one on each line. `softmax` turns the scores
    into probabilities. By default it is on, unless the model ends in a softmax or a sigmoid.
    """

    def __init__(
        self,
        symbol: Graph,
        params: Weights,
        ctx: Context | None = None,
        *,
        labels: Labels = None,
        softmax: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__(symbol, params, ctx, **options)
        if len(self.output_names) != 1:
            raise ValueError(f"A classifier has one output. Choose it with outputs=, from {self.output_names}.")
        self._labels = read_labels(labels)
        self._softmax = not _gives_probabilities(self._graph._heads[0].node) if softmax is None else softmax

    def classify(self, /, *arrays: Any, top_k: int | None = 5, **named: Any) -> list[list[Prediction]]:
        """Return the `top_k` classes of each example, or with None all of them, the most likely first."""
        require_positive("top_k", top_k)
        scores = self._scores(self.predict(*arrays, **named))
        labels = range(scores.shape[1]) if self._labels is None else self._labels
        if len(labels) != scores.shape[1]:
            raise ValueError(f"The model has {scores.shape[1]} classes, and there are {len(labels)} labels.")
        best = np.argsort(-scores, axis=1, kind="stable")[:, :top_k]
        rows = zip(best.tolist(), np.take_along_axis(scores, best, 1).tolist())
        return [[Prediction(labels[index], score) for index, score in zip(*row)] for row in rows]

    def _scores(self, output: np.ndarray) -> np.ndarray:
        lengths = [length for length in output.shape[1:] if length != 1] or [1]
        if not output.ndim or len(lengths) > 1:
            raise ValueError(f"A classifier's output has a row of scores for each example, and is {output.shape}.")
        scores = output.reshape(len(output), *lengths).astype(np.float64)
        if lengths == [1]:
            scores = np.hstack([np.zeros_like(scores) if self._softmax else 1 - scores, scores])
        if not (finite := np.isfinite(scores.max(1))).all():
            raise MXNetError(f"The scores of example {finite.argmin()} are not finite.")
        if self._softmax:
            scores = np.exp(scores - scores.max(1, keepdims=True))
            scores /= scores.sum(1, keepdims=True)
        return scores


class ImageClassifier(Classifier):
    """A `Classifier` of images, which `preprocessing` turns into its one input."""

    def __init__(
        self,
        symbol: Graph,
        params: Weights,
        ctx: Context | None = None,
        *,
        preprocessing: Preprocessing,
        batch_size: int | None = 32,
        **options: Any,
    ) -> None:
        super().__init__(symbol, params, ctx, batch_size=batch_size, **options)
        self._preprocessing = preprocessing

    def classify(self, images: Any, top_k: int | None = 5) -> Any:  # type: ignore[override]
        """Return the predictions for an image, or for a collection of images a list of those.

        An image is a uint8 array of the shape (height, width[, channels]), a Pillow image, a path, or a file's bytes.
        """
        results = []
        for values, _ in batches(images, self._preprocessing, self._batch_size):
            results += super().classify(values, top_k=top_k)
        return results[0] if is_single(images) else results
