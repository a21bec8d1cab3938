"""The small network of a blend, as arrays. Training judges it, and serving runs it."""

from collections.abc import Mapping

import numpy as np


def rerank(weights: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """Return what the network of `training/reranker.py` makes of features along the last axis."""
    flat = features.reshape(-1, features.shape[-1])
    hidden = np.maximum(flat @ weights["first"] + weights["first_bias"], 0)
    hidden = np.maximum(hidden @ weights["second"] + weights["second_bias"], 0)
    return (hidden @ weights["last"] + flat @ weights["direct"]).reshape(features.shape[:-1])
