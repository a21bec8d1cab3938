from collections.abc import Sequence

import numpy as np

from mxcy.recommend.serving.rules import Mask

BLOCK: int
INSTRUCTIONS: int

def select(scores: np.ndarray, k: int, mask: Mask, ties: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]: ...
def narrowed(
    codes: np.ndarray, scores: np.ndarray, k: int, mask: Mask, items: int
) -> tuple[np.ndarray, np.ndarray]: ...
def named(codes: np.ndarray, scores: np.ndarray, names: Sequence[str]) -> list[list[tuple[str, float]]]: ...

class Scan:
    def __init__(
        self,
        vectors: np.ndarray,
        biases: np.ndarray | None,
        weights: np.ndarray | None,
        order: np.ndarray,
        bytes: np.ndarray,
        facts: np.ndarray,
        bounds: np.ndarray,
        instructions: int,
    ) -> None: ...
    def best(
        self, queries: np.ndarray, k: int, mask: Mask, candidates: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def scores_at(self, queries: np.ndarray, rows: np.ndarray, codes: np.ndarray) -> np.ndarray: ...
