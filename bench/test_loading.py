"""An epoch of each way of loading data."""

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx


def drain(batches):
    for _ in batches:
        pass
    mx.nd.waitall()


@pytest.mark.parametrize("workers", [0, 2])
def test_sparse_loader(workers, scale, check_time):
    rows = max(1, int(50_000 * scale))
    features = scipy.sparse.random_array(
        (rows, 100_000), density=4e-4, dtype="float32", random_state=np.random.default_rng(0)
    )
    dataset = mx.gluon.data.ArrayDataset(features, np.zeros(rows, "float32"))
    loader = mx.gluon.data.DataLoader(dataset, 4096, shuffle=True, num_workers=workers)
    check_time(lambda *_: drain(loader))


def test_csv(scale, check_time, tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.random.default_rng(0).random((max(1, int(10_000 * scale)), 40)), "%.6f", ",")
    check_time(lambda *_: drain(mx.io.CSVIter(tmp_path / "rows.csv", (40,), batch_size=1024)))
