import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import nn
from tests.gluon import programs

EXPORTED = programs.FOLDER / "net-symbol.json", "data", programs.FOLDER / "net-0000.params"


class Scaled(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.factor, self.traces = 1, []
        self.body = nn.HybridSequential()
        self.body.add(ones_layer(1))

    def hybrid_forward(self, F, x):
        self.traces.append(F)
        return self.body(x) * self.factor


def ones_layer(value):
    layer = nn.Dense(1, in_units=1)
    layer.initialize(mx.init.Constant(value))
    return layer


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda net: net.body[0].weight.set_data(nd.array([[2]])), 2),
        (lambda net: net.initialize(mx.init.Constant(3), force_reinit=True), 3),
        (lambda net: setattr(net.body[0], "weight", ones_layer(4).weight), 4),
        (lambda net: setattr(net, "body", ones_layer(5)), 5),
        (lambda net: net.body.add(ones_layer(6)), 6),
        (lambda net: setattr(net, "factor", 7), 7),
    ],
)
def test_changes_after_hybridize_are_noticed(change, expected):
    net = Scaled()
    net.hybridize(static_alloc=True, static_shape=True)
    assert [net(nd.ones((1, 1))).asscalar() for _ in range(2)] == [1, 1]
    change(net)
    assert net(nd.ones((1, 1))).asscalar() == expected
    assert len(net.collect_params()) == 2 * (1 + (expected == 6))


def test_a_block_is_traced_once_for_all_shapes_and_values():
    net = Scaled()
    net.hybridize(forward_bulk_size=1, backward_bulk_size=1)
    for rows in range(1, 8):
        net.body[0].weight.set_data(nd.array([[rows]]))
        assert net(nd.ones((rows, 1))).asnumpy().sum() == rows**2
    assert net.traces == [mx.sym]


def test_casting_a_child_and_freezing_are_noticed():
    net, ids = programs.model(mx), nd.array(programs.IDS)
    net.hybridize()
    net(ids)
    for child in net:
        child.cast("float64")
    net[2].weight.grad_req = "null"
    with autograd.record():
        result = net(ids)
    result.backward()
    assert result.dtype == net[0].weight.grad().dtype == np.float64
    assert net[2].weight.data().grad is None
    assert_allclose(result.asnumpy(), programs.recorded("output"), rtol=1e-5)


def test_python_branches_on_the_training_mode_are_followed():
    block = nn.HybridLambda(lambda F, x: x * (2 if autograd.is_training() else 3))
    block.hybridize()
    with autograd.train_mode():
        assert block(nd.ones(1)).asscalar() == 2
    assert block(nd.ones(1)).asscalar() == 3


def test_nested_lists_and_none_go_in_and_out():
    def combine(F, unused, parts, extra):
        total = parts[0] + parts[1][0] if isinstance(parts, list) else parts
        return total if extra is None else (total, [None, [extra * 2]], F.split(extra, 2, axis=0))

    block, x = nn.HybridLambda(combine), nd.array([1, 2])
    block.hybridize()
    for _ in range(2):
        total, (nothing, (doubled,)), (_, second) = block(None, [x, [x * 10]], x)
        assert (total.asnumpy().tolist(), nothing, doubled.asnumpy().tolist()) == ([11, 22], None, [2, 4])
        assert second.asscalar() == 2
        assert block(x * 0, x, None).asnumpy().tolist() == [1, 2]
        assert len(block(x, x, x)) == 3
    with pytest.raises(ValueError, match="int"):
        block(x, x, 3)


@pytest.mark.parametrize("hybridize", [False, True])
def test_threads_share_one_deferred_initialization(hybridize, lane):
    for _ in range(5):
        net, barrier, x = nn.HybridSequential(), threading.Barrier(4), programs.values(2, 3)
        net.add(nn.Dense(4, "relu"), nn.Dense(2))
        net.initialize(mx.init.Normal(1))
        net.hybridize(hybridize, static_alloc=True)

        def call(scale, net=net, barrier=barrier, x=x):
            barrier.wait()
            return [net(nd.array(x * scale)).asnumpy() for _ in range(5)]

        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(call, range(1, 5)))
        first, second = (layer.weight.data().asnumpy() for layer in net)
        for scale, found in enumerate(results, 1):
            assert_allclose(found, [np.maximum(scale * x @ first.T, 0) @ second.T] * 5, rtol=1e-4, atol=1e-5)


def test_shapes_and_types_follow_from_example_inputs():
    layer = nn.Dense(2)
    layer.infer_shape(nd.ones((1, 3, 4)))
    layer.infer_type(nd.ones((1, 12), dtype="float64"))
    assert (layer.weight.shape, layer.weight.dtype) == ((2, 12), np.float64)


def test_an_export_has_mxnets_graph_and_values(tmp_path):
    net = programs.model(mx)
    net.hybridize()
    with pytest.raises(mx.MXNetError, match="hybridize"):
        net.export(tmp_path / "net")
    net(nd.array(programs.IDS))
    net.export(tmp_path / "net")
    ours, theirs = (
        [(node["op"], node["name"], node["inputs"]) for node in json.loads(path.read_text())["nodes"]]
        for path in (tmp_path / "net-symbol.json", EXPORTED[0])
    )
    assert ours == theirs
    assert (tmp_path / "net-0000.params").read_bytes() == EXPORTED[2].read_bytes()


@pytest.mark.parametrize("nested", [False, True])
def test_a_model_from_mxnet_trains_like_the_original(nested):
    net = imported = gluon.SymbolBlock.imports(*EXPORTED)
    if nested:
        net = nn.HybridSequential()
        net.add(imported)
        net.hybridize()
    assert_allclose(net(nd.array(programs.IDS)).asnumpy(), programs.recorded("output"), rtol=1e-5)
    imported.params["net_dense0_weight"].lr_mult, imported.params["net_dense0_bias"].wd_mult = 0.5, 0
    programs.steps(mx, net, gluon.Trainer(net.collect_params(), "sgd", programs.OPTIMIZERS["sgd"]), range(4))
    assert_allclose(programs.weights(net), programs.recorded("trained")["sgd"], atol=2e-5)


def test_a_symbol_block_shares_parameters_and_infers_the_rest():
    net, data = programs.model(mx), mx.sym.var("ids")
    head = mx.sym.FullyConnected(net[:2](data), num_hidden=2, name="head")
    block = gluon.SymbolBlock([head, net(data)], data, net.collect_params())
    block.collect_params("head").initialize()
    extra, original = block(nd.array(programs.IDS))
    assert extra.shape == (4, 2) and block.params["head_weight"].shape == (2, 6)
    assert_allclose(original.asnumpy(), programs.recorded("output"), rtol=1e-5)


@pytest.mark.parametrize("start", [0, 1])
def test_row_sparse_weights_survive_export_and_train(tmp_path, start):
    layer, ids = gluon.contrib.nn.SparseEmbedding(4, 1), nd.array([2, 2, 0])
    layer.initialize(mx.init.Constant(start))
    layer.hybridize()
    layer(ids)
    layer.export(tmp_path / "table", 3)
    block = gluon.SymbolBlock.imports(tmp_path / "table-symbol.json", ["data"], tmp_path / "table-0003.params")
    with autograd.record():
        rows = block(ids)
    rows.backward()
    gluon.Trainer(block.collect_params(), "sgd", {"learning_rate": 1}).step(1)
    (table,) = block.collect_params().values()
    assert table.data().stype == table.grad().stype == "row_sparse"
    assert (table.data().asnumpy().ravel() - start).tolist() == [-1, 0, -2, 0]


def test_auxiliary_states_are_exported_as_such(tmp_path):
    layer, x = nn.BatchNorm(prefix="norm_"), nd.array(programs.values(4, 2))
    layer.initialize()
    layer.hybridize()
    with autograd.record():
        layer(x).backward()
    layer.export(tmp_path / "norm")
    assert nd.load(tmp_path / "norm-0000.params")["aux:norm_running_mean"].asnumpy().all()
    block = gluon.SymbolBlock.imports(tmp_path / "norm-symbol.json", "data", tmp_path / "norm-0000.params")
    assert_allclose(block(x).asnumpy(), layer(x).asnumpy())


def test_an_attribute_that_the_graph_ignores_compiles_nothing():
    net = Scaled()
    net.hybridize()
    for net.step in range(3):
        net(nd.ones((1, 1)))
    assert len(net._graphs.by_structure) == 1


def test_an_operator_hook_sees_each_step_and_gradients_still_flow():
    layer, seen = nn.Dense(1, "relu", use_bias=False, prefix="a_"), []
    layer.initialize("ones")
    layer.hybridize()
    layer(nd.ones((1, 1)))
    layer.register_op_hook(lambda name, op, array: seen.append((name, op, array.asscalar())))
    with autograd.record():
        layer(nd.array([[3]])).backward()
    assert seen == [("a_fwd_output", "FullyConnected", 3), ("a_relu_fwd_output", "Activation", 3)]
    assert layer.weight.grad().asscalar() == 3
