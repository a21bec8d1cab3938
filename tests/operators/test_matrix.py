import functools
import itertools

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from tests.cases import FLOATS, Case, csr, dense, rsp, table

FLAGS = list(itertools.product([False, True], repeat=2))


def product(name, make_lhs, make_rhs, m, k, n, a=False, b=False, leading=(), **options):
    lhs, rhs = make_lhs(*leading, *((k, m) if a else (m, k))), make_rhs(*leading, *((n, k) if b else (k, n)))

    def expect(x, y):
        return (x.mT if a else x) @ (y.mT if b else y)

    return Case(name, lhs, rhs, transpose_a=a, transpose_b=b, expect=expect, **options)


test_dense_products = table(
    *(product("dot", dense, dense, 3, 4, 5, a, b, dtypes=(*FLOATS, "int32")) for a, b in FLAGS),
    *(product("dot", dense, dense, *sizes, a, b) for a, b in FLAGS for sizes in [(1, 4, 5), (3, 4, 1), (3, 1, 5)]),
    *(product("dot", dense, dense, 210, 150, 300, a, b, dtypes=["float64"]) for a, b in FLAGS),
    *(product("dot", dense, dense, *sizes) for sizes in [(0, 4, 5), (3, 0, 5), (3, 4, 0)]),
    *(product("batch_dot", dense, dense, 3, 4, 5, a, b, (2, 3), dtypes=(*FLOATS, "int32")) for a, b in FLAGS),
    *(product("batch_dot", dense, dense, 27, 33, 21, a, b, (70,)) for a, b in FLAGS),
    Case("dot", dense(4), dense(4), expect=np.dot),
    Case("dot", dense(3, 4), dense(4), expect=np.dot),
    Case("dot", dense(2, 3, 4), dense(4, 5, 2), expect=lambda x, y: np.tensordot(x, y, 1)),
    Case(
        "dot",
        dense(4, 2, 3),
        dense(5, 2, 4),
        transpose_a=True,
        transpose_b=True,
        expect=lambda x, y: np.tensordot(x, y, (0, 2)),
    ),
)

test_fully_connected = table(
    Case(
        "FullyConnected",
        dense(3, 2, 2),
        dense(5, 4),
        dense(5),
        num_hidden=5,
        expect=lambda x, w, b: x.reshape(3, 4) @ w.T + b,
    ),
    Case(
        "FullyConnected",
        dense(3, 2, 4),
        dense(5, 4),
        dense(5),
        num_hidden=5,
        flatten=False,
        expect=lambda x, w, b: x @ w.T + b,
    ),
    Case("FullyConnected", dense(3, 4), dense(1, 4), num_hidden=1, no_bias=True, expect=lambda x, w: x @ w.T),
    Case(
        "FullyConnected",
        dense(400, 60),
        dense(300, 60),
        dense(300),
        num_hidden=300,
        dtypes=["float64"],
        expect=lambda x, w, b: x @ w.T + b,
    ),
)


def test_lengths_that_do_not_meet_are_named():
    with pytest.raises(mx.MXNetError, match="3 values against 4"):
        mx.nd.dot(mx.nd.ones((2, 3)), mx.nd.ones((4, 5)))
    with pytest.raises(mx.MXNetError, match=r"weight has the shape \(5, 4\), where \(5, 3\) is needed"):
        mx.nd.FullyConnected(mx.nd.ones((2, 3)), mx.nd.ones((5, 4)), num_hidden=5, no_bias=True)


test_sparse_products = table(
    *(product("dot", csr, dense, 6, 7, n, dtypes=(*FLOATS, "int32")) for n in (1, 3, 16, 127, 200)),
    *(product("dot", csr, dense, 7, 6, n, True, result="row_sparse") for n in (1, 3, 16, 127)),
    product("dot", csr, rsp, 6, 7, 3),
    product("dot", csr, rsp, 7, 6, 3, True, result="row_sparse"),
    product("dot", csr, functools.partial(rsp, density=1), 6, 7, 3),
    product("dot", csr, functools.partial(rsp, density=0), 6, 7, 3),
    product("dot", functools.partial(csr, density=0.01), functools.partial(rsp, density=0.7), 2, 300, 3),
    product("dot", functools.partial(csr, density=0), dense, 7, 6, 3, True, result="row_sparse"),
    product("dot", csr, dense, 300, 200, 5, True, result="row_sparse", dtypes=["float64"]),
    product("dot", csr, dense, 7, 6, 3, True, forward_stype="default"),
    product("dot", csr, dense, 7, 6, 3, forward_stype="row_sparse", result="row_sparse"),
    *(product("dot", csr, dense, 7, 6, 3, a, True) for a in (False, True)),
    *(product("dot", dense, csr, 4, 6, 5, a, b, result="default" if a else "csr") for a, b in FLAGS),
    *(product("dot", dense, csr, 4, 6, 5, False, b, forward_stype="default") for b in (False, True)),
    *(product("dot", csr, csr, 4, 6, 5, a, b) for a, b in FLAGS),
    *(product("dot", csr, csr, 40, 60, 50, a, b, forward_stype="csr", result="csr") for a, b in FLAGS),
    product("dot", rsp, dense, 4, 6, 5, falls_back=True),
    product("dot", dense, dense, 4, 6, 5, forward_stype="row_sparse", result="row_sparse", falls_back=True),
    Case("FullyConnected", csr(5, 7), dense(3, 7), dense(3), num_hidden=3, expect=lambda x, w, b: x @ w.T + b),
    Case("FullyConnected", csr(5, 7), dense(1, 7), num_hidden=1, no_bias=True, expect=lambda x, w: x @ w.T),
    Case("dot", csr(5, 7), dense(7), expect=np.dot),
    Case("dot", csr(5, 7), dense(5), transpose_a=True, expect=lambda a, b: a.T @ b, result="row_sparse"),
    Case("dot", dense(5), csr(5, 7), expect=np.dot),
    Case("dot", csr(5, 7), dense(7, 2, 3), expect=lambda a, b: np.tensordot(a, b, 1)),
)


@pytest.mark.parametrize("columns", [50, 10**6, 2**44, 2**52])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_transposed_product_follows_the_batch_at_any_width(rng, columns, threads):
    rows, per_row = 40, 900 if columns > 50 else 9
    pool = np.unique(rng.integers(0, columns, 4 * per_row))
    indices = np.concatenate([np.sort(rng.choice(pool, per_row, replace=False)) for _ in range(rows)])
    values, grad = rng.random(indices.size), rng.random((rows, 3))
    parts = values, indices, np.arange(rows + 1) * per_row
    batch = mx.nd.sparse.csr_matrix(parts, shape=(rows, columns), dtype="float64")
    previous = mx.engine.set_num_threads(threads)
    result = mx.nd.dot(batch, mx.nd.array(grad, dtype="float64"), transpose_a=True)
    mx.engine.set_num_threads(previous)

    touched, compact = np.unique(indices, return_inverse=True)
    np.testing.assert_array_equal(result.indices.asnumpy(), touched)
    np.testing.assert_allclose(result.data.asnumpy(), scipy.sparse.csr_array((values, compact, parts[2])).T @ grad)


test_long_sums_and_pairwise_products = table(
    *(product("dot", dense, dense, 33, 5003, 41, a, b, dtypes=["float64"]) for a, b in FLAGS),
    product("dot", dense, dense, 600, 520, 530, dtypes=["float64"], gradient=False),
    *(
        Case(
            lambda F, x: F.batch_dot(x, x, transpose_b=True),
            dense(2, *shape),
            expect=lambda x: x @ x.mT,
            dtypes=["float64"],
        )
        for shape in [(19, 21), (3, 21), (19, 3), (128, 70), (300, 40)]
    ),
)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_are_right_at_every_edge_of_a_tile(rng, dtype):
    for n in [*range(1, 84), 127, 129, 271, 530]:
        m, k, a, b = rng.integers(1, 15) * rng.choice([1, 10]), rng.choice([2, 7, 130, 300]), *rng.integers(2, size=2)
        lhs, rhs = rng.integers(-4, 5, (m, k)), rng.integers(-4, 5, (k, n))
        given = mx.nd.array(lhs.T if a else lhs, dtype=dtype), mx.nd.array(rhs.T if b else rhs, dtype=dtype)
        np.testing.assert_array_equal(mx.nd.dot(*given, a, b).asnumpy(), lhs @ rhs)


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_dense_layer_trains_on_csr_batches_and_sees_its_new_weight(rng, hybridize):
    layer, batch = mx.gluon.nn.Dense(3, "tanh"), scipy.sparse.random_array((4, 9), density=0.3, rng=rng)
    layer.initialize()
    layer.hybridize(hybridize)
    trainer = mx.gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 0.5})
    for _ in range(4):
        found = layer(mx.nd.sparse.array(batch, dtype="float32")).asnumpy()
        expected = np.tanh(batch @ layer.weight.data().asnumpy().T + layer.bias.data().asnumpy())
        np.testing.assert_allclose(found, expected, 1e-5, 1e-6)
        with mx.autograd.record():
            out = layer(mx.nd.sparse.array(batch, dtype="float32"))
        out.backward()
        np.testing.assert_allclose(layer.weight.grad().asnumpy(), (1 - expected**2).T @ batch, 1e-5, 1e-6)
        trainer.step(1)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("residual", [0, 1])
def test_a_matrix_is_transposed_again_only_when_it_has_changed(rng, tmp_path, hybridize, residual):
    block = mx.gluon.nn.HybridLambda(lambda F, a, x: F.dot(a, x) + x if residual else F.dot(a, x))
    block.hybridize(hybridize)
    links, x = mx.nd.sparse.zeros("csr", (6, 6)), mx.nd.ones((6, 2))
    x.attach_grad()
    mx.profiler.set_config(profile_all=True, aggregate_stats=True, filename=str(tmp_path / "profile.json"))
    mx.profiler.set_state("run")
    for step in range(8):
        if step % 4 == 0:
            links[:] = mx.nd.array(rng.integers(2, size=(6, 6))).tostype("csr")
        with mx.autograd.record():
            out = block(links, x)
        out.backward()
        assert x.grad.asnumpy()[:, 0].tolist() == (links.asnumpy().sum(0) + residual).tolist()
    mx.profiler.set_state("stop")
    rows = [line.split() for line in mx.profiler.dumps(reset=True).splitlines()]
    assert [row[1] for row in rows if row[:1] in (["_group"], ["_transpose_csr"])] == ["2"]
