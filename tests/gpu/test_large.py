"""Arrays of more than 2^31 values, and millions of repeated ids. The answers are exact, and the host holds little.

They have that size only with MXCY_LARGE_GPU_TESTS, which needs 25 GB on the GPU.
"""

import os

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from mxcy import nd

IS_LARGE = bool(os.environ.get("MXCY_LARGE_GPU_TESTS"))
ROWS, WIDTH, IDS = (2**25 + 1001, 64, 6_000_000) if IS_LARGE else (1201, 8, 3000)
# Around the 2^31st value, and at both ends.
PROBES = np.array([0, 1, ROWS - 1002, ROWS - 1001, ROWS - 1000, ROWS - 1])

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")


@pytest.fixture(autouse=True)
def room(gpu):
    gpu.empty_cache()
    if (free := mx.context.gpu_memory_info(0)[0]) < 2.9 * 4 * ROWS * WIDTH:
        pytest.skip(f"the GPU has only {free / 1e9:.0f} GB free")


def rows_with(ids):
    return ids[:, None] % 251 + np.arange(WIDTH)


def table():
    """Return `rows_with` of all ids. A row that an index of 32 bits would take for another differs from that."""
    return (nd.arange(ROWS, dtype="int64") % 251).astype("float32").reshape(-1, 1) + nd.arange(WIDTH).reshape(1, -1)


def probed(array):
    return np.concatenate([array[int(row) : int(row) + 1].asnumpy() for row in PROBES])


@pytest.mark.parametrize(
    ("function", "expect"),
    [
        (lambda x: x * 2, lambda x: x * 2),
        (lambda x: x.astype("float16"), lambda x: x),
        (lambda x: x.copy(), lambda x: x),
        (lambda x: x.sum(axis=1), lambda x: x.sum(axis=1)),
        (lambda x: x.argmax(axis=1), lambda x: x.argmax(axis=1)),
        (lambda x: x.flip(axis=1), lambda x: x[:, ::-1]),
        (lambda x: x.log_softmax().round(), lambda x: x - x.max(axis=1, keepdims=True)),
        (lambda x: nd.dot(x, nd.ones((WIDTH, 2))), lambda x: x @ np.ones((WIDTH, 2))),
    ],
    ids=["scale", "cast", "copy", "sum", "argmax", "flip", "log_softmax", "dot"],
)
def test_the_last_rows_are_computed(function, expect):
    found = probed(function(table()))
    np.testing.assert_array_equal(found, expect(rows_with(PROBES)))


def test_a_reduction_of_all_sees_the_last_value():
    values = table()
    values[ROWS - 1, WIDTH - 1] = 1000
    assert (values.max().asscalar(), values.max(axis=0).asnumpy()[-1]) == (1000, 1000)


def test_random_values_reach_the_end():
    rows = probed(nd.random.uniform(1, 2, (ROWS, WIDTH)))
    assert 1 <= rows.min() < rows.max() < 2 and len(np.unique(rows, axis=0)) == len(PROBES)


def test_the_last_rows_are_looked_up():
    values, ids = table(), nd.array(PROBES, dtype="int64")
    batch = scipy.sparse.csr_array((np.ones(len(PROBES), np.float32), PROBES, np.arange(len(PROBES) + 1)))
    results = [
        nd.Embedding(ids, values, ROWS, WIDTH),
        nd.contrib.EmbeddingBag(ids.reshape(-1, 1), values, input_dim=ROWS, output_dim=WIDTH),
        values.take(ids),
        nd.sparse.retain(values, ids).data,
        nd.dot(nd.sparse.array(batch), values),
    ]
    for found in results:
        np.testing.assert_array_equal(found.asnumpy(), rows_with(PROBES))


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])
def test_a_step_with_many_repeated_ids_changes_just_their_rows(rng, optimizer):
    # Half of the batch is the last row, and the rest is long-tailed from the end.
    ids = np.where(rng.random(IDS) < 0.5, ROWS - 1, ROWS - (ROWS ** rng.random(IDS)).astype(np.int64))
    distinct, counts = np.unique(ids, return_counts=True)
    weight = table()
    weight.attach_grad(stype="row_sparse")
    with mx.autograd.record():
        looked_up = nd.Embedding(nd.array(ids, dtype="int64"), weight, ROWS, WIDTH, sparse_grad=True)
    looked_up.backward()
    del looked_up
    np.testing.assert_array_equal(weight.grad.indices.asnumpy(), distinct)
    assert (weight.grad.data.asnumpy() == counts[:, None]).all()

    mx.optimizer.get_updater(mx.optimizer.create(optimizer, learning_rate=1))(0, weight.grad, weight)
    checked = np.union1d(PROBES, distinct[:: max(1, len(distinct) // 1000)])
    steps = np.where(np.isin(checked, distinct), counts[np.searchsorted(distinct, checked)], 0)
    expected = rows_with(checked) - (steps if optimizer == "sgd" else np.sign(steps))[:, None]
    np.testing.assert_allclose(weight.take(nd.array(checked, dtype="int64")).asnumpy(), expected, 0, 1e-4)
