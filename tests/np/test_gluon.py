import copy
import json
import pickle

import numpy
import pytest

import mxcy as mx
from mxcy import gluon, nd, np, npx
from mxcy.gluon import nn, rnn
from tests.np import programs
from tests.np.checks import assert_alike, leaves

pytestmark = pytest.mark.usefixtures("numpy_mode")


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_program_arrives_at_mxnets_numbers(name, hybridize):
    expected = json.loads(programs.RECORDING.read_text())[name]
    assert programs.PROGRAMS[name](mx, hybridize) == pytest.approx(expected, 2e-4, 1e-6)


def _side_by_side(kind):
    block = kind()
    block.add(nn.Dense(2), nn.Dense(3))
    return block


LAYERS = {
    "attention": lambda: nn.TransformerEncoderLayer(4, 2, 8),
    "bag": lambda: nn.EmbeddingBag(3, 2, mode="mean"),
    "concurrent": lambda: _side_by_side(gluon.contrib.nn.Concurrent),
    "growing": lambda: nn.GrowingEmbedding(2),
    "hybrid_concurrent": lambda: _side_by_side(gluon.contrib.nn.HybridConcurrent),
    "hybrid_lambda": lambda: nn.HybridLambda("tanh"),
    "lambda": lambda: nn.Lambda("tanh"),
    "lstm": lambda: rnn.LSTM(2),
    "padded": lambda: nn.Embedding(3, 2, padding_idx=1),
    "prelu": nn.PReLU,
    "resize": lambda: gluon.data.vision.transforms.Resize(2),
    "crop": lambda: gluon.data.vision.transforms.CenterCrop(2),
    "shuffle": lambda: gluon.contrib.nn.PixelShuffle1D(3),
}


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_gives_the_kind_of_array_that_it_got(name, hybridize):
    layer, x = LAYERS[name](), programs.ids(mx, 3, 2, 3, 4)
    x = x[0] if name == "bag" else x
    layer.initialize()
    layer.hybridize(hybridize)
    for _ in range(2):
        found = layer(x)
        assert type(found) is np.ndarray
        with mx.np_shape(False), mx.np_array(False):
            expected = layer(x.as_nd_ndarray())
        assert type(expected) is nd.NDArray
        assert_alike(found, expected.asnumpy())


@pytest.mark.parametrize("name", sorted(set(gluon.loss.__all__) - {"Loss", "CTCLoss"}))
def test_a_loss_is_the_same_as_on_nd(name):
    x = programs.noise(mx, 3, 4)
    others = {"Triplet": (x * 2, -x), "CosineE": (x + 1, np.ones(3)), "Softmax": (np.array([0, 3, 1]),)}
    given, loss = (x, *others.get(name[:7], (abs(x),))), getattr(gluon.loss, name)()
    found, expected = loss(*given), loss(*(each.as_nd_ndarray() for each in given))
    assert type(found) is np.ndarray
    assert_alike(found, expected.asnumpy())


def test_a_cell_of_ones_own_gets_np_arrays_when_it_is_unrolled():
    class Running(rnn.HybridRecurrentCell):
        def state_info(self, batch_size=0):
            return [{"shape": (batch_size, 2)}]

        def hybrid_forward(self, F, x, states):
            total = F.np.where(x > 0, states[0] + x, 0) * (x[:, :1] > -9)
            return total, [total]

    cell = rnn.SequentialRNNCell()
    cell.add(rnn.ResidualCell(Running()))
    cell.hybridize()
    outputs, states = cell.unroll(3, np.array([[[1, 1], [2, -1], [3, 1]]]), merge_outputs=True)
    assert (outputs.tolist(), states[0].tolist()) == ([[[2, 2], [5, -1], [9, 2]]], [[6, 1]])
    assert type(rnn.LSTMCell(2).begin_state(3, np.zeros)[0]) is np.ndarray


@pytest.mark.parametrize("hybridize", [False, True])
def test_gradients_stay_sparse(hybridize):
    class Scorer(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(50, 2, sparse_grad=True, weight_initializer="ones")

        def forward(self, pairs):
            return (self.table(pairs[:, 0]) * self.table(pairs[:, 1])).sum(axis=1)

    net = Scorer()
    net.initialize()
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5})
    for pair in ([3, 7], [9, 4]):
        with mx.autograd.record():
            net(np.array([pair], "int64")).backward()
        assert net.table.weight.grad().indices.asnumpy().tolist() == sorted(pair)
        trainer.step(1)
    assert np.nonzero(net.table.weight.data()[:, 0] == 0.5)[0].tolist() == [3, 4, 7, 9]


@pytest.mark.parametrize("options", [{}, {"num_workers": 1}, {"num_workers": 1, "thread_pool": True}])
def test_a_loader_gives_np_arrays(options):
    rows = gluon.data.ArrayDataset(np.arange(8).reshape(4, 2), numpy.arange(4))
    batches = list(
        gluon.data.DataLoader(rows.transform_first(lambda x: x[x > 2].sum() + npx.is_np_array()), 2, **options)
    )
    assert {type(each) for each in leaves(batches)} == {np.ndarray}
    assert [[each.tolist() for each in batch] for batch in batches] == [[[1, 4], [0, 1]], [[10, 14], [2, 3]]]


@pytest.mark.parametrize("init", ["xavier", "orthogonal", "normal", "msraprelu", "bilinear", mx.init.Constant([1, 2])])
def test_initializers_give_the_same_values(init):
    found = []
    for active in (True, False):
        with mx.np_array(active):
            mx.random.seed(1)
            numpy.random.seed(1)
            parameter = gluon.Parameter("weight", shape=(2, 2, 2, 2), init=init)
            parameter.initialize()
            found.append(parameter.data())
    assert list(map(type, found)) == [np.ndarray, nd.NDArray]
    assert_alike(found[0], found[1].asnumpy())


@pytest.mark.parametrize("options", [{"kvstore": "local"}, {"kvstore": "local", "update_on_kvstore": True}])
def test_training_on_two_contexts(options, tmp_path):
    contexts, net = [mx.cpu(0), mx.cpu(1)], nn.Dense(1, use_bias=False, weight_initializer="zeros")
    net.initialize(ctx=contexts)
    trainer = gluon.Trainer(net.collect_params(), "nag", {"learning_rate": 1}, **options)
    with mx.autograd.record():
        outputs = list(map(net, gluon.utils.split_and_load(numpy.float32([[3, 0], [0, 4]]), contexts)))
    mx.autograd.backward(outputs)
    assert gluon.utils.clip_global_norm(net.weight.list_grad(), 2.5) == 5
    trainer.step(1)
    net.save_parameters(tmp_path / "net.params")
    net.load_parameters(tmp_path / "net.params", contexts)
    for values in net.weight.list_data():
        assert_alike(values, [numpy.float32([[-1.5, -2]])])


def test_use_np_holds_for_a_class_alone():
    npx.reset_np()

    @mx.use_np
    class Scaled(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.scale = self.params.get("scale", shape=(2,), init="ones")

        def forward(self, x):
            assert npx.is_np_array() and npx.is_np_shape()
            return x @ self.scale.data()

    net = Scaled()
    net.initialize()
    net.hybridize()
    assert [net(np.array([1, 2])).item() for _ in range(2)] == [3, 3]
    assert type(net.scale.data()) is np.ndarray and not npx.is_np_array()
    with pytest.raises(ValueError, match="needs shape=True"):
        npx.set_np(shape=False)


def test_a_network_can_be_copied_after_it_has_run():
    net = nn.HybridSequential()
    net.add(nn.Dense(2), nn.Dense(1))
    net.initialize()
    net.hybridize()
    expected = net(np.ones((1, 3)))
    for other in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert_alike(other(np.ones((1, 3))), expected)
        assert type(other[0].weight.data()) is np.ndarray


def test_a_graph_that_mxnet_made_with_np_is_read_and_can_be_saved_again():
    graph, x = (
        mx.sym.load_json(json.dumps(json.loads(programs.RECORDING.read_text())["graph"])),
        programs.noise(mx, 2, 4),
    )
    for symbol in (graph, mx.sym.load_json(graph.tojson())):
        assert_alike(gluon.SymbolBlock(symbol, mx.sym.var("data"))(x), programs.on_symbols_too(np, npx, x))


@pytest.mark.parametrize("name", ["acc", "top_k_accuracy", "f1", "mcc", "mae", "rmse", "ce", "nll_loss", "loss", "pcc"])
def test_a_metric_is_the_same_as_on_nd(name):
    labels, scores, found = np.array([0, 1, 1, 0]), npx.softmax(programs.noise(mx, 4, 2)), []
    for convert in (np.ndarray.as_np_ndarray, np.ndarray.as_nd_ndarray):
        metric = mx.metric.create(name, **{"top_k": 2} if "top" in name else {})
        metric.update([convert(labels)], [convert(scores[:, 0] if name in ("mae", "rmse") else scores)])
        found.append(metric.get()[1])
    assert found[0] == found[1]


def test_an_operator_hook_sees_a_recurrent_layer_that_makes_its_own_states():
    layer, seen = rnn.GRU(2), []
    layer.initialize()
    layer.hybridize()
    layer.register_op_hook(lambda name, operator, array: seen.append(operator))
    assert layer(np.ones((3, 1, 2))).shape == (3, 1, 2) and "RNN" in seen


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_layer_may_be_wrapped_in_a_forward_of_ones_own(hybridize):
    class Clipped(gluon.contrib.nn.PixelShuffle1D):
        def forward(self, x):
            return super().forward(x * (x > 1))[0, 0]

    layer = Clipped(2)
    layer.hybridize(hybridize)
    assert [layer(np.arange(4).reshape(1, 2, 2)).tolist() for _ in range(2)] == [[0, 2, 0, 3]] * 2
