from typing import Any

import numpy as np

def draw_rows(op: Any, seed: int, block: int, ids: np.ndarray, out: np.ndarray) -> None: ...
