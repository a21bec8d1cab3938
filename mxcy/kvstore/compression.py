"""Two-bit gradient compression: each value travels as 0 or as plus or minus a threshold, and the rest waits."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy.base import DENSE, MXNetError
from mxcy.dense import NDArray


class Compressor:
    """Rounds gradients, and adds what that has left of each one to the next from the same place."""

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold
        self._residuals: dict[Any, NDArray] = {}

    def rounded(self, place: Any, grad: NDArray) -> NDArray:
        """Return what is to be sent for `grad`. Sparse and integer arrays are sent as they are."""
        if grad.stype != DENSE or np.dtype(grad.dtype).kind != "f":
            return grad
        owed = grad + self._residuals[place] if place in self._residuals else grad
        sent = ((owed >= self.threshold) - (owed <= -self.threshold)) * self.threshold
        # A rest that is not finite would never be used up, and would decide all that is sent from then on.
        rest = owed - sent
        self._residuals[place] = nd.where(rest.abs() < math.inf, rest, rest.zeros_like())
        return sent


def compressor_for(compression_params: Mapping[str, Any] | None) -> Compressor | None:
    """Return what the settings ask for: {"type": "2bit", "threshold": 0.5}, or with the type "none" nothing."""
    if not compression_params:
        return None
    kind, threshold = compression_params.get("type"), compression_params.get("threshold", 0.5)
    if kind not in ("2bit", "none") or compression_params.keys() - {"type", "threshold"}:
        raise MXNetError(f"Gradient compression takes the type '2bit' or 'none' and a threshold: {compression_params}.")
    if not 0 < float(threshold) < math.inf:
        raise MXNetError(f"The threshold of gradient compression must be above 0, not {threshold!r}.")
    return Compressor(float(threshold)) if kind == "2bit" else None


def to_bits(rounded: np.ndarray) -> np.ndarray:
    """Return rounded values in two bits each: first whether they are positive, and then whether they are negative."""
    return np.concatenate([np.packbits(rounded > 0), np.packbits(rounded < 0)])


def from_bits(bits: np.ndarray, count: int, threshold: float, dtype: np.dtype) -> np.ndarray:
    """Undo `to_bits`."""
    positive, negative = np.unpackbits(bits.reshape(2, -1), axis=1, count=count).view(np.int8)
    return (positive - negative) * dtype.type(threshold)
