import copy

import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, gluon, nd

BUILT_IN = sorted(name for name, cls in mx.optimizer.Optimizer.opt_registry.items() if "mxcy." in cls.__module__)
# SGLD draws its noise in the order of the rows.
BY_ROW = [name for name in BUILT_IN if name != "sgld"]


def growing(*args, ctx=None, **options):
    table = gluon.nn.GrowingEmbedding(*args, **{"weight_initializer": "ones", **options})
    table.initialize(ctx=ctx)
    return table


def learn(table, ids, trainer=None):
    with autograd.record():
        loss = (table(nd.array(ids, dtype="int64")) - 3).square()
    loss.backward()
    if trainer:
        trainer.step(1)


def known(table):
    return sorted(table.known_ids().tolist())


def test_any_ids_get_rows_of_their_own_and_unknown_ones_zeros(rng):
    ids = np.concatenate([[0, -1, -(2**63), 2**63 - 1], np.arange(1, 3000) << 40, rng.integers(2**62, size=3000)])
    table = growing(2, weight_initializer=mx.init.Normal(1))
    with autograd.train_mode():
        first = [table(part).asnumpy() for part in np.array_split(ids, 7)]
    np.testing.assert_array_equal(table(ids[::-1]).asnumpy()[::-1], np.concatenate(first))
    assert len(np.unique(table.rows_of(ids))) == len(np.unique(np.concatenate(first), axis=0)) == len(ids)
    found = table(np.array([[5, 2**64 - 1]], np.uint64)).asnumpy()
    assert found.tolist() == [[[0, 0], first[0][1].tolist()]]
    assert known(table) == sorted(ids)
    assert table(np.empty((0, 0), int)).shape == (0, 0, 2)


@pytest.mark.parametrize("name", BY_ROW)
def test_it_trains_like_a_fixed_table_while_it_grows(rng, name):
    keys = rng.integers(2**63, size=2500)
    fixed, table = gluon.nn.Embedding(2500, 2, weight_initializer="ones", sparse_grad=True), growing(2)
    fixed.initialize()
    trainers = [gluon.Trainer(each.collect_params(), name, {"wd": 0.1}) for each in (fixed, table)]
    for limit in (500, 1500, 2500, 2500):
        batch = rng.integers(limit, size=1500)
        learn(fixed, batch, trainers[0])
        learn(table, keys[batch], trainers[1])
    seen = table.rows_of(keys) >= 0
    assert len(table.weight.data()) > 1536
    np.testing.assert_allclose(table(keys[seen]).asnumpy(), fixed.weight.data().asnumpy()[seen], 1e-4, 1e-6)


@pytest.mark.parametrize("contexts", [[mx.cpu()], [mx.cpu(0), mx.cpu(1)]])
def test_growth_inside_a_recording_keeps_every_gradient(contexts):
    table = growing(1, ctx=contexts)
    table.weight.grad_req = "add"
    trainer = gluon.Trainer(table.collect_params(), "sgd", {"learning_rate": 1})
    for start in (0, 5000):
        with autograd.record():
            few = table(nd.array([7, 7], contexts[0], "int64")).sum()
            many = table(nd.arange(start, start + 3000, ctx=contexts[-1])).sum()
        autograd.backward([few, many])
    trainer.step(1)
    assert table(np.array([7, 8, 5000, 4000])).asnumpy().ravel().tolist() == [-4, 0, 0, 0]
    assert table.rows_of([4000]) == -1


def test_an_id_waits_for_its_count_and_only_training_counts():
    table = growing(1, min_count=3)
    learn(table, [5, 6, 5])
    assert table(np.array([5, 6, 6])).asnumpy().tolist() == [[0]] * 3
    assert table.weight.grad().indices.size == 0
    learn(table, [6, 5, 9, 5])
    assert known(table) == [5]
    assert table.weight.grad().data.asnumpy().tolist() == [[-8]]


@pytest.mark.parametrize(
    ("name", "options", "dtype"),
    [("adagrad", {}, "float32"), ("sgd", {"momentum": 0.9, "multi_precision": True}, "float16")],
)
def test_the_longest_unused_id_leaves_and_its_row_starts_afresh(name, options, dtype):
    table = growing(1, max_rows=3, dtype=dtype)
    trainer = gluon.Trainer(table.collect_params(), name, options)
    learn(table, [10], trainer)
    after_one_step = table(np.array([10])).asscalar()
    for ids in ([20, 30], [20, 10], [40]):
        learn(table, ids, trainer)
    assert known(table) == [10, 20, 40]
    assert table(np.array([40, 30])).asnumpy().ravel().tolist() == [after_one_step, 0]


def test_the_gradient_of_an_evicted_id_reaches_nobody_else():
    table = growing(1, max_rows=2)
    table.weight.grad_req = "add"
    learn(table, [1])
    with autograd.record():
        loss = 100 * table(np.array([2, 1])).sum() + table(np.array([3, 4, 5])).sum()
    loss.backward()
    assert loss.asscalar() == 202
    assert known(table) == [3, 4]
    assert table.weight.grad().asnumpy().tolist() == [[1], [1]]


def test_ids_that_wait_take_bounded_memory_under_a_cap():
    table = growing(1, min_count=2, max_rows=4)
    with autograd.train_mode():
        for start in range(0, 2000, 10):
            table(np.arange(start, start + 10))
    assert len(table.ids.data()) < 50


@pytest.mark.parametrize("way", ["files", "files, states first", "copy"])
def test_a_resumed_run_ends_with_the_same_bits(rng, tmp_path, way):
    def start():
        table = gluon.nn.GrowingEmbedding(3, min_count=2, max_rows=1700, weight_initializer="ones")
        return table, gluon.Trainer(table.collect_params(), "adam")

    batches = [rng.integers(4000, size=1500) for _ in range(8)]
    table, trainer = start()
    table.initialize()
    for batch in batches[:4]:
        learn(table, batch, trainer)
    table.save_parameters(tmp_path / "values")
    trainer.save_states(tmp_path / "states")
    resumed, second = copy.deepcopy((table, trainer)) if way == "copy" else start()
    loads = [lambda: resumed.load_parameters(tmp_path / "values"), lambda: second.load_states(tmp_path / "states")]
    for load in {"files": loads, "files, states first": loads[::-1], "copy": []}[way]:
        load()
    for batch in batches[4:]:
        learn(table, batch, trainer)
        learn(resumed, batch, second)
    np.testing.assert_array_equal(resumed(np.arange(4000)).asnumpy(), table(np.arange(4000)).asnumpy())


def test_blocks_can_share_a_table_and_a_frozen_one_admits_nothing():
    table = growing(1)
    twin = gluon.nn.GrowingEmbedding(1, params=table.params)
    learn(twin, np.arange(2000))
    table.weight.grad_req = "null"
    with autograd.record():
        assert table(np.array([1999, 2000])).asnumpy().tolist() == [[1], [0]]
    with pytest.raises(ValueError, match="same settings"):
        gluon.nn.GrowingEmbedding(1, min_count=2, params=table.params)


def test_format_1_opens():
    table = gluon.nn.GrowingEmbedding(1, min_count=3, prefix="")
    ids = nd.array([[1, 2, 0], [-7, 2, 5], [9, -2, 1], [2**40, 1, 0]], dtype="int64")
    table.collect_params().load_dict({"weight": nd.array([[10], [20]]), "ids": ids})
    assert table(np.array([-7, 9, 2**40])).asnumpy().ravel().tolist() == [20, 0, 10]
    assert (table.ids.data() == ids).asnumpy().all()
    learn(table, [9])
    assert known(table) == [-7, 9, 2**40]


def test_mistakes_are_named(tmp_path):
    table = growing(1)
    with pytest.raises(mx.MXNetError, match="Give them as int64"):
        table(nd.array([2.0**24]))
    with pytest.raises(TypeError, match="64-bit integers"):
        table(np.array(["a"]))
    with pytest.raises(ValueError, match="min_count"):
        growing(1, min_count=0)
    learn(table, np.arange(2000))
    table.save_parameters(tmp_path / "values")
    with pytest.raises(ValueError, match="max_rows is 5"):
        growing(1, max_rows=5).load_parameters(tmp_path / "values")
    saved = nd.load(tmp_path / "values")
    nd.save(tmp_path / "half", {"weight": saved["weight"]})
    saved["ids"][2, 1] = saved["ids"][1, 1]
    nd.save(tmp_path / "values", saved)
    other = growing(1)
    with pytest.raises(ValueError, match="damaged"):
        other.load_parameters(tmp_path / "values")
    nd.save(tmp_path / "huge", {"ids": nd.array([[1, 2**31 - 2, 0]], dtype="int64")})
    other.load_parameters(tmp_path / "huge", allow_missing=True)
    other.load_parameters(tmp_path / "half", allow_missing=True)
    with pytest.raises(mx.MXNetError, match="Load both"):
        other(np.array([1]))


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("check_isfinite", [False, True])
def test_accumulated_and_clipped_gradients_stay_sparse(hybrid, check_isfinite):
    table = gluon.nn.Embedding(100_000, 1, sparse_grad=True)
    table.initialize()
    table.hybridize(hybrid)
    table.weight.grad_req = "add"
    for ids in ([1, 2, 1], [2, 1, 2, 2]):
        with autograd.record():
            out = table(nd.array(ids))
        out.backward()
    grad, other = table.weight.grad(), nd.array([12])
    assert float(gluon.utils.clip_global_norm([grad, other], 6.5, check_isfinite)) == 13
    assert grad.indices.asnumpy().tolist() == [1, 2]
    np.testing.assert_allclose([*grad.data.asnumpy().ravel(), other.asscalar()], [1.5, 2, 6])
    table.weight.zero_grad()
    assert grad.indices.size == 0


def test_a_float16_gradient_is_clipped_by_a_tiny_factor():
    grad = nd.array([[0], [60000]], dtype="float16").tostype("row_sparse")
    gluon.utils.clip_global_norm([grad], 1e-3)
    assert grad.data.asscalar() == np.float16(1e-3)
