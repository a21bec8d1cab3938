"""The labels of a click log."""

from collections.abc import Callable

import numpy as np

from mxcy.recommend._text import InputError


class Labels:
    """Turns the labels of one log into 0 and 1, a block at a time. The first 0 or -1 rules out the other."""

    def __init__(self, advice: str = "") -> None:
        self._advice = advice
        self._negative: float | None = None

    def binary(self, labels: np.ndarray, fault: Callable[[int, str], InputError]) -> np.ndarray:
        if self._negative is None and len(negatives := labels[(labels == 0) | (labels == -1)]):
            self._negative = float(negatives[0])
        if (wrong := (labels != 1) & (labels != self._negative)).any():
            row = int(wrong.argmax())
            raise fault(row, f"the label is {labels[row]:g}, and labels must be 0 and 1, or -1 and 1{self._advice}")
        return (labels == 1).astype(np.float32)
