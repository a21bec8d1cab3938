import numpy as np
from scipy.sparse import csr_array

class SparseRows:
    def __init__(self, matrix: csr_array) -> None: ...

def dense_product(left: SparseRows, right: SparseRows) -> np.ndarray: ...
def strongest(
    left: SparseRows, right: SparseRows, count: int, row_scales: np.ndarray, column_scales: np.ndarray, shrink: float
) -> tuple[np.ndarray, np.ndarray]: ...
