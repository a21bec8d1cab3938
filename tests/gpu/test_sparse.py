"""The sparse kernels at sizes that take several tiles, passes and levels."""

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from mxcy import nd
from mxcy.gpu.kernels import patterns

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")


def gradient_of(ids, grad, rows):
    return mx.ops.embedding.ScatterRows((rows, grad.shape[1]), 1, 0)(nd.array(ids, dtype="int64"), nd.array(grad))


@pytest.mark.parametrize(
    ("count", "rows", "width"), [(1, 1, 1), (2048, 256, 4), (2049, 257, 3), (70_000, 10**6, 1), (5000, 2**40, 8)]
)
def test_each_ids_rows_are_summed(gpu, warp_order, rng, count, rows, width):
    # Half of the batch is one id, whose run spans three levels of chunks.
    ids = np.where(rng.random(count) < 0.5, rows // 2, (rows ** rng.random(count)).astype(np.int64) % rows)
    grad = rng.integers(-8, 8, (count, width)).astype(np.float32)
    distinct, positions = np.unique(ids, return_inverse=True)
    expected = np.zeros((len(distinct), width))
    np.add.at(expected, positions, grad)
    found = gradient_of(ids, grad, rows)
    np.testing.assert_array_equal(found.indices.asnumpy(), distinct)
    np.testing.assert_array_equal(found.data.asnumpy(), expected)


def test_sums_have_the_same_bits_in_every_run(gpu, rng, monkeypatch):
    ids, grad = rng.zipf(1.5, 5000) % 1000, rng.normal(size=(5000, 4))
    first = gradient_of(ids, grad, 1000).data.asnumpy()
    monkeypatch.setattr("tests.gpu.emulation.machine.backwards", True)
    np.testing.assert_array_equal(gradient_of(ids, grad, 1000).data.asnumpy(), first)


PROGRAMS = {
    "sum": lambda a, b: a + b,
    "difference": lambda a, b: a - b * 2,
    "product": lambda a, b: a * b,
    "transpose": lambda a, b: a.T,
    "matrix product": lambda a, b: a @ b.T,
    "slice": lambda a, b: a[5:200:3, 290:7:-2],
    "rows": lambda a, b: a[[7, 7, 0, 210]],
    "columns": lambda a, b: a[:, [7, 7, 0, 210]],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_large_matrices_agree_with_scipy(gpu, warp_order, name):
    pair = [scipy.sparse.csr_array(scipy.sparse.random(220, 300, 0.04, random_state=seed)) for seed in (0, 1)]
    found = PROGRAMS[name](*map(nd.sparse.array, pair))
    assert (found.stype, found.context) == ("csr", gpu)
    np.testing.assert_allclose(found.asscipy().toarray(), PROGRAMS[name](*pair).toarray(), 1e-12)


def test_long_row_sparse_arrays_are_cast_added_and_retained(gpu, warp_order, rng):
    a, b = (rng.integers(1, 9, (7000, 2)) * (rng.random((7000, 1)) < 0.4) for _ in range(2))
    total = nd.array(a).tostype("row_sparse") + nd.array(b).tostype("csr").tostype("row_sparse")
    np.testing.assert_array_equal(total.indices.asnumpy(), np.flatnonzero((a + b).any(1)))
    ids = rng.integers(0, 7000, 3000)
    np.testing.assert_array_equal(total.retain(nd.array(ids)).asnumpy(), (a + b) * np.isin(range(7000), ids)[:, None])
    np.testing.assert_array_equal(total.sum(axis=0).asnumpy(), (a + b).sum(0))


def test_a_count_too_large_to_guess_is_waited_for(gpu, monkeypatch):
    monkeypatch.setattr(patterns, "MOST_GUESSED", 10)
    np.testing.assert_array_equal(nd.eye(9).tostype("csr").asnumpy(), np.eye(9))


def test_unsorted_parts_are_settled_and_malformed_ones_refused(gpu):
    assert nd.sparse.row_sparse_array(([[1], [2], [3]], [3, 0, 3]), (4, 1)).asnumpy().ravel().tolist() == [2, 0, 0, 4]
    with pytest.raises(mx.MXNetError, match="column 4"):
        nd.dot(nd.sparse.csr_matrix(([1.0], [4], [0, 1]), (1, 4)), nd.ones((4, 1)))


@pytest.mark.parametrize(
    ("bad", "dtype", "message"),
    [
        (4, "int32", r"id 4 at position 1 is outside \[0, 4\)"),
        (-1, "int64", "id -1 at position 1 is outside"),
        (1.5, "float32", "id 1.5 at position 1 is not a whole number"),
        (np.nan, "float64", "at position 1 is not a whole number"),
    ],
)
def test_a_bad_id_is_named(gpu, bad, dtype, message):
    ids, table = nd.array([0, bad, 2], dtype=dtype), nd.ones((4, 2))
    for name, run in (
        ("Embedding", lambda: nd.Embedding(ids, table, 4, 2)),
        ("retain", lambda: nd.sparse.retain(table, ids)),
    ):
        result = run()
        with pytest.raises(mx.MXNetError, match=f"{name}: .*{message}"):
            result.asnumpy()


@pytest.mark.parametrize("offsets", [[1, 2], [0, 3, 2], [0, 9], [0, 0.5], []])
def test_bad_offsets_are_reported_and_touch_nothing_else(gpu, offsets):
    table = nd.ones((4, 2))
    table.attach_grad()
    with mx.autograd.record():
        sums = nd.contrib.EmbeddingBag(
            nd.array([0, 1, 2]), table, nd.array(offsets), input_dim=4, output_dim=2, use_offsets=True
        )
    sums.backward()
    with pytest.raises(mx.MXNetError, match="offsets must be"):
        nd.waitall()


@pytest.mark.parametrize("width", [3, 40])
def test_least_squares_agree_with_the_cpu(warp_order, rng, width):
    matrix = scipy.sparse.random(5, 50, 0.4, "csr", random_state=0)
    given = rng.normal(size=(50, width)), rng.normal(size=(5, width)), rng.random(5)

    def solved(ctx, sign=1):
        dense = (nd.array(each, ctx, "float64") for each in given)
        return [each.asnumpy() for each in nd.contrib.als_solve(nd.sparse.array(matrix * sign, ctx), *dense)]

    for found, expected in zip(solved(mx.gpu()), solved(mx.cpu())):
        np.testing.assert_allclose(found, expected, 1e-8, 1e-8)
    with pytest.raises(mx.MXNetError, match="must not be negative"):
        solved(mx.gpu(), -1)


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
@pytest.mark.parametrize(("rows", "value"), [(3, np.nan), (3, np.inf), (3, 1e30), (0, 0)])
def test_take_refuses_what_no_mode_can_make_a_row_of(gpu, stype, rows, value):
    with mx.np_shape(), pytest.raises(mx.MXNetError, match="cannot be an index" if rows else "length 0|empty"):
        nd.take(nd.ones((rows, 2)).tostype(stype), nd.array([value])).asnumpy()
