"""From a detection model's rows to labelled boxes on the image that was given."""

from typing import Any, NamedTuple

import numpy as np

from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.infer._checkpoint import Graph, Weights
from mxcy.infer._images import Box, Picture, Preprocessing, batches, is_single
from mxcy.infer._labels import Labels, read_labels
from mxcy.infer._predictor import Predictor, require_positive


class Detection(NamedTuple):
    """An object's label or else its class number, its score, and its (left, top, right, bottom) in pixels."""

    label: Any
    score: float
    box: Box


class ObjectDetector(Predictor):
    """A `Predictor` that finds objects in images, which `preprocessing` turns into its one input.

    The model gives rows of (class, score, left, top, right, bottom), as `MultiBoxDetection` does, or classes, scores
    and boxes as three outputs. A class below 0 marks an unused row. `relative` says that boxes are fractions of the
    input, not its pixels; by default that holds for a model with one output. `labels` leave out the background.
    """

    def __init__(
        self,
        symbol: Graph,
        params: Weights,
        ctx: Context | None = None,
        *,
        preprocessing: Preprocessing,
        labels: Labels = None,
        relative: bool | None = None,
        batch_size: int | None = 32,
        **options: Any,
    ) -> None:
        super().__init__(symbol, params, ctx, batch_size=batch_size, **options)
        self._preprocessing, self._labels = preprocessing, read_labels(labels)
        self._relative = len(self.output_names) == 1 if relative is None else relative

    def detect(self, images: Any, threshold: float = 0.5, top_k: int | None = None) -> Any:
        """Return the objects in an image that score at least `threshold`, the best first, and `top_k` at most.

        Images are as for `ImageClassifier.classify`, and a collection of them gives a list of results.
        """
        require_positive("top_k", top_k)
        results = []
        for values, pictures in batches(images, self._preprocessing, self._batch_size):
            for rows, picture in zip(self._rows(self._outputs(values)), pictures, strict=True):
                rows = rows[(rows[:, 0] >= 0) & (rows[:, 1] >= threshold)]
                results.append(self._detections(rows[np.argsort(-rows[:, 1], kind="stable")[:top_k]], picture))
        return results[0] if is_single(images) else results

    def _rows(self, outputs: list[np.ndarray]) -> np.ndarray:
        columns = [np.atleast_3d(output) for output in outputs]
        if [each.shape[2:] for each in columns] not in ([(6,)], [(1,), (1,), (4,)]):
            found = ", ".join(f"{name} {output.shape}" for name, output in zip(self.output_names, outputs))
            raise ValueError(
                "A detector gives (images, rows, 6), or classes, scores and boxes as three outputs. "
                f"This one gives {found}. Choose others with outputs=."
            )
        rows = np.concatenate(columns, axis=2, dtype=np.float64)
        if np.isnan(rows).any():
            raise MXNetError("The model's detections hold NaN.")
        return rows

    def _detections(self, rows: np.ndarray, picture: Picture) -> list[Detection]:
        corners = rows[:, 2:].reshape(-1, 2, 2) / (1 if self._relative else picture.size)
        start, stop = np.reshape(picture.window, (2, 2))
        boxes = np.clip(start + corners * (stop - start), 0, picture.original).reshape(-1, 4)
        labels = [int(number) for number in rows[:, 0]]
        if self._labels is not None:
            if max(labels, default=-1) >= len(self._labels):
                raise ValueError(f"The model found class {max(labels)}, and there are only {len(self._labels)} labels.")
            labels = [self._labels[number] for number in labels]
        return [Detection(*found) for found in zip(labels, rows[:, 1].tolist(), map(tuple, boxes.tolist()))]
