"""Row_sparse weights that are updated on a store are never seen in an old state."""

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from mxcy import nd, sym
from tests.module.models import ONE, THREE, assert_close

ROWS = 20
# Each sample has three features of its own, so a batch needs rows that the one before did not.
X = scipy.sparse.csr_matrix(np.kron(np.eye(6), [1, 2, -1]) @ np.eye(18, ROWS), dtype="float32")
Y = np.arange(6, dtype="float32")[:, None]
# Row 0 is zero, so it is not stored at first.
START = np.arange(ROWS, dtype="float32")[:, None] / 10
BATCHES = slice(0, 3), slice(3, 6), slice(1, 4)


def batch(rows):
    return mx.io.DataBatch([nd.sparse.array(X[rows])], [nd.array(Y[rows])])


def ready(contexts, store):
    score = sym.dot(sym.var("data", stype="csr"), sym.var("w", stype="row_sparse", shape=(ROWS, 1)))
    module = mx.mod.Module(sym.LinearRegressionOutput(score, sym.var("y")), label_names=["y"], context=contexts)
    module.bind([("data", (3, ROWS))], [("y", (3, 1))])
    module.init_params(arg_params={"w": nd.array(START).tostype("row_sparse")})
    module.init_optimizer(store, "sgd", {"learning_rate": 0.1, "momentum": 0.5})
    return module


def lazily_trained():
    weight, speed = START.copy(), np.zeros_like(START)
    for rows in BATCHES:
        used = X[rows].indices
        speed[used] = 0.5 * speed[used] - 0.1 * (X[rows].T @ (X[rows] @ weight - Y[rows]) / 3)[used]
        weight[used] += speed[used]
    return weight


ROW_IDS = {
    "forgotten": None,
    "right": lambda batch: {"w": batch.data[0].indices},
    "wrong": lambda batch: {"w": nd.array([ROWS - 1])},
}


@pytest.mark.parametrize("contexts", [ONE, THREE], ids=["one", "three"])
@pytest.mark.parametrize("row_ids", ROW_IDS)
def test_every_view_of_the_weights_is_current(contexts, row_ids, tmp_path, lane):
    store, expected = mx.kv.create("local"), lazily_trained()
    module = ready(contexts, store)
    for rows in BATCHES:
        if ROW_IDS[row_ids]:
            module.prepare(batch(rows), ROW_IDS[row_ids])
        module.forward_backward(batch(rows))
        module.update()

    assert_close(module.predict(mx.io.NDArrayIter(X, batch_size=4), sparse_row_id_fn=ROW_IDS[row_ids]), X @ expected)
    assert_close(module.get_params()[0]["w"], expected)
    module.save_checkpoint(tmp_path / "net", 0)
    saved = mx.model.load_params(tmp_path / "net", 0)[0]["w"]
    assert saved.stype == "row_sparse"
    assert_close(saved, expected)
    store.row_sparse_pull("w", saved, row_ids=nd.arange(ROWS))
    assert_close(saved, expected)


@pytest.mark.parametrize("contexts", [ONE, THREE], ids=["one", "three"])
def test_a_change_on_either_side_shows_on_the_other(contexts):
    store, out = mx.kv.create("device"), nd.zeros((ROWS, 1))
    module = ready(contexts, store)
    module.set_params({"w": nd.ones((ROWS, 1))}, {})
    store.pull("w", out)
    assert_close(out, np.ones((ROWS, 1)))
    store.push("w", (out * 30).tostype("row_sparse"))
    assert_close(module.predict(X), X @ np.zeros((ROWS, 1)))


@pytest.mark.parametrize(
    ("row_ids", "message"), [({"w": nd.array([ROWS])}, f"row id {ROWS} "), ({"v": nd.array([0])}, "rows of 'v'")]
)
def test_prepare_checks_the_ids(row_ids, message):
    with pytest.raises(mx.MXNetError, match=message):
        ready(ONE, "local").prepare(batch(BATCHES[0]), lambda _: row_ids)


def test_two_modules_cannot_take_one_key():
    store = mx.kv.create()
    ready(ONE, store)
    with pytest.raises(mx.MXNetError, match="store of its own"):
        ready(ONE, store)


def test_a_dense_embedding_with_sparse_gradients_is_updated_lazily():
    net = sym.MakeLoss(sym.Embedding(sym.var("data"), input_dim=4, output_dim=1, sparse_grad=True, name="table"))
    module = mx.mod.Module(net, label_names=None, context=THREE)
    ids = mx.io.NDArrayIter(nd.array([1, 3, 1], dtype="int32"), batch_size=3)
    settings = {"learning_rate": 1, "wd": 0.5, "rescale_grad": 1}
    module.fit(ids, eval_metric="loss", optimizer_params=settings, initializer=mx.init.One(), num_epoch=1)
    assert_close(module.get_params()[0]["table_weight"], [[1], [-1.5], [1], [-0.5]])
