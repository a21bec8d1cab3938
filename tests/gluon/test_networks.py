"""Layers, operators and whole models against what MXNet computed for them."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import nn
from mxcy.gluon.model_zoo import vision
from tests.gluon import networks

RECORDED = json.loads((networks.FOLDER / "networks.json").read_text())


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("name", networks.NETWORKS)
def test_names_values_and_gradients_are_those_of_mxnet(name, hybridize):
    found, expected = networks.results(mx, name, hybridize), RECORDED[name]
    assert (found["names"], found["shapes"]) == (expected["names"], expected["shapes"])
    assert_allclose(found["sums"], expected["sums"], 1e-3, 2e-3 if "resnet" in name else 1e-4)


@pytest.mark.parametrize("name", networks.MODELS)
def test_the_zoo_has_the_names_and_shapes_of_mxnet(name):
    assert networks.fingerprint(mx, name) == RECORDED[name]


def test_a_recurrent_model_from_mxnet_loads_by_structure_and_as_a_graph():
    net, (data,) = networks.prepared(mx, "lstm")
    loaded = gluon.rnn.LSTM(2, 2, "NTC", bidirectional=True, prefix="other_")
    loaded.load_parameters(networks.FOLDER / "lstm.params")
    assert_allclose(loaded(data).asnumpy(), net(data).asnumpy())
    graph = gluon.SymbolBlock.imports(
        networks.FOLDER / "lstm-symbol.json", "data", networks.FOLDER / "lstm-0000.params"
    )
    assert_allclose(graph(data).asnumpy()[..., 0], nd.relu(net(data)).asnumpy(), 1e-4)


def test_pretrained_weights_come_from_a_local_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no mobilenet0\.25\.params .* give its folder as root"):
        vision.mobilenet0_25(pretrained=True, root=tmp_path)
    net, images = vision.get_model("MobileNet0.25", classes=3), nd.random.uniform(shape=(1, 3, 32, 32))
    net.initialize(mx.init.Xavier(magnitude=12))
    expected = net(images).asnumpy()
    net.save_parameters(tmp_path / "mobilenet0.25-0123abcd.params")
    assert_allclose(vision.mobilenet0_25(classes=3, pretrained=True, root=tmp_path)(images).asnumpy(), expected)
    with pytest.raises(ValueError, match="resnet18_v1"):
        vision.get_model("resnet19")


class Scaled(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.dense, self.factors = nn.Dense(2), self.params.get_constant("factors", [[2, 3]])

    def hybrid_forward(self, F, x, factors):
        return F.broadcast_mul(self.dense(x), factors)


@pytest.mark.parametrize(
    ("save", "load"), [("save_parameters", "load_parameters"), ("save_params", "load_params"), ("save", "load")]
)
def test_saved_values_match_whatever_the_prefix(save, load, tmp_path):
    net, other, x = Scaled(prefix="one_"), Scaled(prefix="another_"), nd.ones((1, 3))
    net.initialize(mx.init.Normal(1))
    with autograd.record():
        out = net(x)
    out.backward()
    gluon.Trainer(net.collect_params(), "sgd", {"wd": 1}).step(1)
    getattr(net, save)(tmp_path / "net")
    getattr(other, load)(tmp_path / "net")
    assert_allclose(other(x).asnumpy(), net.dense(x).asnumpy() * [2, 3])


def test_load_hybridizes_what_was_saved_so(tmp_path):
    net, other = (networks.stack(nn.Sequential(), nn.Dense(2), nn.Dense(1)) for _ in range(2))
    net.initialize()
    net[1].hybridize()
    expected = net(x := nd.ones((1, 3))).asnumpy()
    net.save(tmp_path / "net")
    other.load(tmp_path / "net")
    other[1].export(tmp_path / "top")
    top = gluon.SymbolBlock.imports(tmp_path / "top-symbol.json", "data", tmp_path / "top-0000.params")
    assert_allclose(top(other[0](x)).asnumpy(), expected)
    with pytest.raises(mx.MXNetError, match="Call hybridize"):
        other[0].export(tmp_path / "bottom")


def test_single_arrays_load_as_in_mxnets_tutorials():
    layer = nn.Dense(2, use_bias=False)
    layer.weight._load_init(nd.ones((2, 3)), ctx=mx.cpu(1))
    assert layer(nd.ones((1, 3), mx.cpu(1))).asnumpy().tolist() == [[3, 3]]
    assert layer.weight.list_ctx() == [mx.cpu(1)]


def test_load_refuses_a_model_of_other_classes(tmp_path):
    networks.stack(nn.Sequential(), nn.ELU()).save(tmp_path / "net")
    with pytest.raises(ValueError, match="another model: it has no 'selu1'"):
        networks.stack(nn.Sequential(), nn.SELU()).load(tmp_path / "net")


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_batch_norm_that_runs_twice_tracks_the_batches_in_their_order(hybridize):
    norm = nn.BatchNorm(momentum=0.5)
    twice = nn.HybridLambda(lambda F, x: norm(x) + norm(x * 10))
    twice.register_child(norm)
    norm.initialize()
    norm(nd.ones((1, 1)))
    twice.hybridize(hybridize)
    with autograd.record():
        twice(nd.array([[1], [3]]))
    assert norm.running_mean.data().asscalar() == 2 / 4 + 20 / 2


def test_the_metric_loss_takes_its_weight_and_batch_axis(rng):
    first, second = nd.array(rng.normal(size=(3, 2))), nd.array(rng.normal(size=(3, 2)))
    turned = gluon.loss.SDMLLoss(weight=3, batch_axis=1)(first.T, second.T)
    assert_allclose(turned.asnumpy(), 3 * gluon.loss.SDMLLoss()(first, second).asnumpy(), 1e-5)


def test_the_fused_initializer_fills_each_gate():
    vector, own = nd.ones(40), mx.init.FusedRNN(None, 2, 1, "lstm", forget_bias=2).dumps()
    mx.init.Constant(3)(mx.init.InitDesc("lstm_parameters", {"__init__": own}), vector)
    assert vector.asnumpy().tolist() == [3] * 24 + [0, 0, 2, 2, 0, 0, 0, 0] * 2
    mx.init.FusedRNN(mx.init.Orthogonal(1), 2, 1, "lstm")("rnn_weight", vector)
    recurrent = vector.asnumpy()[8:24].reshape(4, 2, 2)
    assert_allclose(recurrent @ recurrent.mT, [np.eye(2)] * 4, atol=1e-6)
