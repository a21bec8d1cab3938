import numpy as np
import pytest

import mxcy as mx
from mxcy import nd

TABLE = np.array([[10.0], [0], [30], [40]])


def rows(values, indices, ctx=None, count=4):
    return nd.sparse.row_sparse_array((np.array(values, "float32"), indices), shape=(count, 1), ctx=ctx)


def no_rows(ctx=None, count=4):
    return nd.sparse.zeros("row_sparse", (count, 1), ctx)


def pulled(store, key, shape):
    out = nd.zeros(shape)
    store.pull(key, out)
    return out.asnumpy().tolist()


@pytest.fixture(params=["local", "device"])
def store(request, lane):
    return mx.kv.create(request.param)


def test_a_store_describes_itself():
    store = mx.kv.create("DEVICE")
    assert (store.type, store.rank, store.num_workers, store.is_capable("optimizer")) == ("device", 0, 1, True)


@pytest.mark.parametrize("key", [3, "w", np.int64(3)])
def test_push_replaces_the_value_by_the_sum_over_contexts(store, key):
    store.init(key, nd.ones(2))
    store.push(key, [nd.array([1, 2], mx.cpu(1)), nd.array([3, 4], mx.cpu(2))])
    outs = [nd.zeros(2, mx.cpu(3)), nd.zeros(2, dtype="float64")]
    store.pull(key, outs)
    assert [out.asnumpy().tolist() for out in outs] == [[4, 6]] * 2


def test_the_store_keeps_copies(store):
    value = nd.ones(2)
    store.init(0, value)
    value[:] = 5
    assert pulled(store, 0, 2) == [1, 1]
    store.push(0, value)
    value[:] = 7
    assert pulled(store, 0, 2) == [5, 5]


def test_a_repeated_key_is_summed(store):
    store.init(["a", "b"], [nd.zeros(1), nd.zeros(1)])
    store.push(["a", "b", "a"], [nd.array([1]), [nd.array([2]), nd.array([4])], nd.array([8])])
    assert (pulled(store, "a", 1), pulled(store, "b", 1)) == ([9], [6])


def test_broadcast_and_pushpull(store):
    parts = [nd.zeros(2, mx.cpu(at)) for at in range(2)]
    store.broadcast(0, nd.array([1, 2]), parts)
    store.pushpull(0, parts)
    assert [part.asnumpy().tolist() for part in parts] == [[2, 4]] * 2


def test_sparse_gradients_stay_sparse(store):
    store.init(0, nd.array(TABLE))
    out = no_rows()
    store.pushpull(0, [rows([[1], [0]], [0, 2]), rows([[2]], [0], mx.cpu(1))], out)
    assert (out.indices.asnumpy().tolist(), out.data.asnumpy().tolist()) == ([0, 2], [[3], [0]])


def test_dense_and_sparse_values_add_up(store):
    store.init(0, nd.zeros((4, 1)))
    store.push(0, [rows([[1]], [1]), nd.array(TABLE)])
    assert pulled(store, 0, (4, 1)) == [[10], [1], [30], [40]]


def test_pull_says_when_it_skips_a_sparse_array(store):
    store.init(0, nd.array(TABLE).tostype("row_sparse"))
    out = no_rows()
    with pytest.warns(UserWarning, match="ignore_sparse=False"):
        store.pull(0, out)
    assert not out.asnumpy().any()
    store.pull(0, out, ignore_sparse=False)
    np.testing.assert_array_equal(out.asnumpy(), TABLE)


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_row_sparse_pull_gives_just_the_rows_asked_for(store, stype, dtype):
    store.init("w", nd.array(TABLE).tostype(stype))
    outs = [rows([[7]], [0]), no_rows(mx.cpu(1))]
    store.row_sparse_pull("w", outs, row_ids=[nd.array([[3, 1], [3, 2]], dtype=dtype), nd.array([], dtype=dtype)])
    assert (outs[0].indices.asnumpy().tolist(), outs[0].data.asnumpy().tolist()) == ([1, 2, 3], [[0], [30], [40]])
    assert outs[1].indices.size == 0


def test_row_ids_may_be_for_all_for_each_key_or_for_each_array(store):
    store.init([0, 1], [nd.array(TABLE).tostype("row_sparse")] * 2)
    ids = [nd.array([row]) for row in range(4)]
    for row_ids, expected in [(ids[3], [3] * 4), (ids[:2], [0, 0, 1, 1]), ([ids[:2], ids[2:]], [0, 1, 2, 3])]:
        outs = [no_rows() for _ in range(4)]
        store.row_sparse_pull([0, 1], [outs[:2], outs[2:]], row_ids=row_ids)
        assert [out.indices.asscalar() for out in outs] == expected


def test_pulling_rows_never_touches_the_whole_table(store):
    count = 2**40
    store.init(0, rows([[5], [6]], [7, count - 1], count=count))
    out = no_rows(count=count)
    store.row_sparse_pull(0, out, row_ids=nd.array([count - 1], dtype="int64"))
    assert out.data.asnumpy().tolist() == [[6]]


@pytest.mark.parametrize("bad", [4, -1, 1.5, np.nan])
def test_a_bad_row_id_is_an_error_and_changes_nothing(store, bad):
    store.init(0, nd.array(TABLE).tostype("row_sparse"))
    out = rows([[7]], [0])
    with pytest.raises(mx.MXNetError, match=rf"row id {bad} at position 1 .* \[0, 4\)"):
        store.row_sparse_pull(0, out, row_ids=nd.array([1, bad]))
    assert out.data.asnumpy().tolist() == [[7]]


def test_an_updater_gets_each_key_and_may_scale_its_input(store):
    seen = []

    def update(key, gradient, weight):
        seen.append(key)
        gradient *= 2
        weight += gradient

    store.init(["a", 1], [nd.ones(1), nd.ones(1)])
    store._set_updater(update)
    gradient = nd.array([3])
    store.push(["a", 1], [gradient, [gradient, gradient]])
    assert (seen, pulled(store, "a", 1), pulled(store, 1, 1)) == (["a", 1], [7], [13])


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_the_optimizer_on_the_store_is_lazy(store, stype):
    store.init("w", nd.array(TABLE).tostype(stype))
    store.set_optimizer(mx.optimizer.SGD(learning_rate=1, wd=0.5))
    store.push("w", [rows([[1], [2]], [1, 2]), rows([[3]], [2], mx.cpu(1))])
    assert pulled(store, "w", (4, 1)) == [[10], [-1], [10], [40]]


def test_all_keys_reach_the_updater_in_one_call(monkeypatch):
    calls = []
    monkeypatch.setattr(mx.optimizer.Updater, "__call__", lambda self, keys, grads, weights: calls.append(keys))
    store = mx.kv.create()
    store.init([4, 2], [nd.ones(1)] * 2)
    store.set_optimizer(mx.optimizer.SGD())
    store.push([4, 2], [nd.ones(1)] * 2)
    assert calls == [[4, 2]]


@pytest.mark.parametrize("name", ["local", "device"])
def test_compression_rounds_each_context_and_keeps_the_rest(name):
    store, out = mx.kv.create(name), nd.zeros(5)
    store.set_gradient_compression({"type": "2bit", "threshold": 0.5})
    store.init(0, out)
    # What MXNet's device store gives.
    for expected in ([0, 1, -1, 1, -1], [1, 1, -1, 1, -1]):
        store.pushpull(0, [nd.array([0.3, 0.5, -0.5, 2, -0.7], mx.cpu(at)) for at in range(2)], out)
        assert out.asnumpy().tolist() == expected


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_compression_forgets_a_gradient_that_is_not_finite(dtype):
    store, out = mx.kv.create(), nd.zeros(4, dtype=dtype)
    store.set_gradient_compression({"type": "2bit", "threshold": 0.5})
    store.init(0, out)
    for grad, expected in ([np.nan, np.inf, -np.inf, 0.3], [0, 1, -1, 0]), ([0.5, 0, 0.5, 0.3], [1, 0, 1, 1]):
        store.pushpull(0, [nd.array(grad, mx.cpu(at), dtype) for at in range(2)], out)
        assert out.asnumpy().tolist() == expected


def test_a_trainer_compresses_what_it_sums():
    (weight := mx.gluon.Parameter("weight", shape=2, init="zeros")).initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    trainer = mx.gluon.Trainer([weight], "sgd", {"learning_rate": 1}, compression_params={"type": "2bit"})
    with mx.autograd.record():
        losses = [values * nd.array([0.1, 7], values.context) for values in weight.list_data()]
    mx.autograd.backward(losses)
    trainer.step(1)
    assert [values.asnumpy().tolist() for values in weight.list_data()] == [[0, -1]] * 2


def test_optimizer_states_carry_a_run_into_another_store(tmp_path):
    def adam_store(weight):
        store = mx.kv.create()
        store.init("w", nd.array(weight))
        store.set_optimizer(mx.optimizer.Adam(learning_rate=0.1))
        return store

    first = adam_store([1, 2])
    first.push("w", nd.array([1, -3]))
    first.save_optimizer_states(tmp_path / "states")
    second = adam_store(pulled(first, "w", 2))
    second.load_optimizer_states(tmp_path / "states")
    for store in (first, second):
        store.push("w", nd.array([-2, 1]))
    assert pulled(first, "w", 2) == pulled(second, "w", 2)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda store: store.init([1, 0], [nd.ones(2)] * 2), "key 0 is initialized twice"),
        (lambda store: store.push([0, 1], [nd.zeros(2)] * 2), "key 1 is not in the store"),
        (lambda store: store.push(0, nd.zeros(3)), r"shape \(2,\), not \(3,\)"),
        (lambda store: store.pushpull(0, nd.zeros(2), nd.zeros(3)), r"shape \(2,\), not \(3,\)"),
        (lambda store: store.push([0, 0], [nd.zeros(2)]), "2 keys and 1 values"),
        (lambda store: store.push(0, np.zeros(2)), "needs an NDArray"),
        (lambda store: store.pull(0.5, nd.zeros(2)), "integer or a string"),
        (lambda store: store.row_sparse_pull(0, nd.zeros(2), row_ids=nd.zeros(1)), "into row_sparse arrays"),
        (lambda store: store.save_optimizer_states("unused"), "set_optimizer first"),
        (lambda store: store.set_gradient_compression({"type": "1bit"}), "takes the type '2bit'"),
        (lambda store: store.set_gradient_compression({"type": "2bit", "threshold": 0}), "above 0"),
        (lambda store: mx.kv.create("dist_other"), "no store named"),
        (lambda store: mx.kv.create("locl"), "no store named 'locl'"),
    ],
)
def test_misuse_is_named_and_changes_nothing(misuse, message):
    store = mx.kv.create()
    store.init(0, nd.ones(2))
    with pytest.raises((mx.MXNetError, TypeError), match=message):
        misuse(store)
    assert pulled(store, 0, 2) == [1, 1]
    store.init(1, nd.ones(2))
