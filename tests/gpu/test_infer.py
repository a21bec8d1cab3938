from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mxcy import sym
from mxcy.infer import Predictor


def test_threads_share_a_predictor_on_the_gpu(gpu, rng):
    rows = sym.Embedding(sym.var("ids"), input_dim=9, output_dim=4, name="table")
    table, requests = rng.random((9, 4), "float32"), [rng.integers(9, size=(1 + n % 3, 2)) for n in range(24)]
    predictor = Predictor(rows.sum(1).tanh(), {"table_weight": table}, gpu)
    assert predictor._weights["table_weight"].context == gpu
    with ThreadPoolExecutor(8) as pool:
        for ids, found in zip(requests, pool.map(predictor.predict, requests)):
            np.testing.assert_allclose(found, np.tanh(table[ids].sum(1)), rtol=1e-5)
