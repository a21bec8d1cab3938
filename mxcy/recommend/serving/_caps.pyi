import numpy as np

from mxcy.recommend.data._products import SparseRows

def within_caps(codes: np.ndarray, k: int, categories: SparseRows, caps: np.ndarray) -> np.ndarray: ...
