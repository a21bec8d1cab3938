import numpy as np

from tests.cases import Case, dense, table

test_diagonals = table(
    Case("diag", dense(3), k=-1, expect=lambda x: np.diag(x, -1)),
    Case("diag", dense(3, 5), k=3, expect=lambda x: np.diag(x, 3)),
    Case("diag", dense(5, 2), k=-1, expect=lambda x: np.diag(x, -1)),
    Case("diag", dense(3, 2, 4), k=1, axis1=-1, axis2=0, expect=lambda x: x.diagonal(1, 2, 0)),
    Case("linalg.extractdiag", dense(2, 3, 3), offset=-1, expect=lambda x: x.diagonal(-1, 1, 2)),
    Case("linalg.makediag", dense(2, 3), offset=2, expect=lambda x: np.stack([np.diag(row, 2) for row in x])),
    Case("linalg.extracttrian", dense(2, 3, 3), expect=lambda x: x[:, *np.tril_indices(3)]),
    Case("linalg.extracttrian", dense(3, 3), lower=False, expect=lambda x: x.T[np.tril_indices(3)]),
    Case("linalg.extracttrian", dense(4, 4), offset=1, expect=lambda x: x.T[np.tril_indices(4, -1)]),
    Case("linalg.maketrian", dense(3), offset=-1, expect=lambda x: np.array([[0, 0, 0], [x[0], 0, 0], [*x[1:], 0]])),
)
