import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import nn
from tests.gluon import programs

TWO = [mx.cpu(0), mx.cpu(1)]


def lookup(layer, ids):
    with autograd.record():
        rows = layer(nd.array(ids))
    rows.backward()
    return rows


def test_names_and_saved_parameters_are_mxnets(tmp_path):
    net = programs.model(mx)
    assert list(net.collect_params()) == programs.recorded("names")
    assert list(net.collect_params(".*bias")) == ["net_dense0_bias"]
    net.save_parameters(tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes() == (programs.FOLDER / "attributes.params").read_bytes()


@pytest.mark.parametrize("file", ["attributes.params", "net-0000.params"])
def test_files_from_mxnet_load(file):
    net = programs.model(mx)
    net.initialize("zeros", force_reinit=True)
    net.load_parameters(programs.FOLDER / file, ctx=TWO)
    assert_allclose(net(nd.array(programs.IDS, ctx=TWO[1])).asnumpy(), programs.recorded("output"), rtol=1e-5)


def test_a_failed_load_changes_nothing(tmp_path):
    layer = nn.Dense(2, in_units=3)
    layer.initialize("ones")
    good = {"weight": nd.zeros((2, 3)), "bias": nd.zeros(2)}
    for saved, message in [
        (good | {"bias": nd.zeros(5)}, r"\(5,\)"),
        (good | {"bias": nd.zeros(2, dtype="float64")}, "cast_dtype"),
        (good | {"other": nd.zeros(1)}, "ignore_extra"),
        ({"weight": good["weight"]}, "lacks 'bias'"),
    ]:
        nd.save(tmp_path / "bad", saved)
        with pytest.raises(ValueError, match=message):
            layer.load_parameters(tmp_path / "bad")
        assert layer.weight.data().asnumpy().all()


@pytest.mark.parametrize(("source", "dtype"), [("current", "float32"), ("saved", "float64")])
def test_loading_needs_no_initialize_and_can_cast(tmp_path, source, dtype):
    nd.save(tmp_path / "saved", {"weight": nd.ones((2, 3), dtype="float64")})
    layer = nn.Dense(2, use_bias=False)
    layer.load_parameters(tmp_path / "saved", cast_dtype=True, dtype_source=source)
    assert_array_equal(layer(nd.ones((1, 3), dtype=dtype)).asnumpy(), np.full((1, 2), 3, dtype), strict=True)


def test_shared_parameters_are_one_and_are_saved_once(tmp_path):
    net = nn.Sequential()
    net.add(first := nn.Dense(2, in_units=2), nn.Dense(2, params=first.params))
    net.initialize()
    assert net[1].weight is first.weight
    net.save_parameters(tmp_path / "saved", deduplicate=True)
    assert len(nd.load(tmp_path / "saved")) == 2
    net.load_parameters(tmp_path / "saved")
    with pytest.raises(ValueError, match="shape"):
        nn.Dense(3, params=first.params)


def test_values_are_copied_in():
    values, parameters = nd.ones(2), gluon.ParameterDict("p_")
    loaded, assigned = parameters.get("a"), gluon.Parameter("b", allow_deferred_init=True)
    parameters.load_dict({"a": values}, restore_prefix="p_")
    assigned.initialize()
    assigned.set_data(values)
    values[:] = 5
    assert loaded.data().asnumpy().tolist() == assigned.data().asnumpy().tolist() == [1, 1]


def test_missing_values_are_explained():
    layer = nn.Dense(2)
    with pytest.raises(mx.MXNetError, match="initialize"):
        layer(nd.ones((1, 3)))
    layer.initialize()
    with pytest.raises(gluon.DeferredInitializationError):
        layer.weight.data()
    with pytest.raises(ValueError, match="ndarray"):
        layer(np.ones((1, 3)))
    layer(nd.ones((1, 3)))
    with pytest.raises(mx.MXNetError, match=r"cpu\(1\)"):
        layer.weight.data(mx.cpu(1))
    with pytest.warns(UserWarning, match="force_reinit"):
        layer.initialize()


def test_blocks_in_a_plain_list_are_reported():
    net = gluon.Block()
    net.layers = [nn.Dense(1)]
    with pytest.warns(UserWarning, match="Block.layers"):
        net.collect_params()


@pytest.mark.parametrize("hybridize", [False, True])
def test_sparse_gradients_start_empty_accumulate_and_clear(hybridize):
    layer = nn.Embedding(4, 1, sparse_grad=True)
    layer.initialize()
    layer.hybridize(hybridize)
    assert layer.weight.grad().indices.size == 0
    layer.weight.grad_req = "add"
    lookup(layer, [1, 2])
    lookup(layer, [2, 3])
    assert layer.weight.grad().asnumpy().ravel().tolist() == [0, 1, 2, 1]
    layer.collect_params().zero_grad()
    assert layer.weight.grad().indices.size == 0
    assert lookup(layer, []).shape == (0, 1)
    with pytest.raises(mx.MXNetError, match="4"):
        layer(nd.array([1, 4])).asnumpy()


def test_row_sparse_data_holds_the_named_rows_and_leads_to_the_gradient():
    table = gluon.Parameter("table", shape=(5, 2), init="ones", stype="row_sparse", grad_stype="row_sparse")
    table.initialize()
    ids = nd.array([3, 1, 3])
    with autograd.record():
        rows = table.row_sparse_data(ids)
        result = nd.Embedding(ids, rows, 5, 2, sparse_grad=True)
    result.backward()
    assert rows.indices.asnumpy().tolist() == [1, 3]
    assert table.grad().asnumpy()[:, 0].tolist() == [0, 1, 0, 2, 0]
    with pytest.raises(mx.MXNetError, match="row id 5"):
        table.row_sparse_data(nd.array([5]))


def test_constants_are_not_trained():
    class Shift(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.shift = self.params.get_constant("shift", [1, 2])

        def hybrid_forward(self, F, x, shift):
            return x + shift

    block = Shift()
    block.initialize("zeros")
    block.hybridize()
    block.collect_params().setattr("grad_req", "write")
    assert block.shift.grad_req == "null"
    assert block(nd.ones(2)).asnumpy().tolist() == [2, 3]


def test_copies_on_several_contexts_are_saved_as_their_mean(tmp_path):
    parameters = gluon.ParameterDict()
    parameters.get("mean", shape=1, grad_req="null").initialize("ones", TWO)
    parameters["mean"].data(TWO[1])[:] = 2
    parameters.save(tmp_path / "saved")
    assert nd.load(tmp_path / "saved")["mean"].asscalar() == 1.5


def test_hooks_run_in_order_until_detached():
    layer, seen = nn.HybridLambda("negative"), []
    layer.hybridize()
    with (
        layer.register_forward_hook(lambda block, inputs, result: seen.append(result.asscalar())),
        layer.register_forward_pre_hook(lambda block, inputs: seen.append(inputs[0].asscalar())),
    ):
        layer(nd.ones(1))
    layer(nd.ones(1))
    assert seen == [1, -1]


def test_summary_counts_parameters_and_leaves_the_block_hybridized(capsys):
    net = programs.model(mx)
    net.hybridize()
    net.summary(nd.array(programs.IDS))
    printed = " ".join(capsys.readouterr().out.split())
    assert "Embedding-1 (4, 2, 3) 21" in printed and "Total params: 53" in printed
    assert net._active


def test_a_deep_copy_trains_on_its_own():
    net = programs.model(mx)
    net.hybridize()
    net(nd.array(programs.IDS))
    before, twin = programs.weights(net), copy.deepcopy(net)
    programs.steps(mx, twin, gluon.Trainer(twin.collect_params(), "sgd"), [0])
    assert programs.weights(net) == before != programs.weights(twin)


def test_split_data_gives_the_first_parts_the_remainder():
    data = np.arange(16).reshape(2, 8)
    parts = gluon.utils.split_data(nd.array(data), 3, batch_axis=-1, even_split=False)
    assert [part.asnumpy().tolist() for part in parts] == [part.tolist() for part in np.array_split(data, 3, 1)]
    assert [part.context for part in gluon.utils.split_and_load(data, TWO)] == TWO
    with pytest.raises(ValueError, match="even_split"):
        gluon.utils.split_data(nd.array(data), 3)


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(("limit", "factor"), [(1, 0.2), (9, 1)])
def test_clipping_scales_dense_and_sparse_arrays_together(check, limit, factor):
    dense, rows = nd.array([3]), nd.array([[0], [4], [0]]).tostype("row_sparse")
    assert float(gluon.utils.clip_global_norm([dense, rows], limit, check)) == 5
    assert_allclose([dense.asscalar(), rows.data.asscalar()], [3 * factor, 4 * factor], rtol=1e-6)


def test_a_csr_batch_splits_without_becoming_dense():
    parts = gluon.utils.split_and_load(nd.array(np.eye(4)).tostype("csr"), TWO)
    assert [(part.stype, part.context) for part in parts] == [("csr", ctx) for ctx in TWO]
    assert_array_equal(parts[1].asnumpy(), np.eye(4)[2:])


@pytest.mark.parametrize("kind", ["Concurrent", "HybridConcurrent"])
def test_a_slice_of_concurrent_blocks_keeps_the_axis(kind):
    blocks = getattr(gluon.contrib.nn, kind)(axis=0)
    blocks.add(*(gluon.contrib.nn.Identity() for _ in range(3)))
    assert blocks[:2](nd.ones((1, 5))).shape == (2, 5)
