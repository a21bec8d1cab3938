"""A method that a program overrides is called, on the quick ways too."""

import pytest

import mxcy as mx
from mxcy import gluon, nd
from mxcy.gluon import nn


class Doubled(gluon.Parameter):
    def data(self, ctx=None):
        return 2 * super().data(ctx)


def subclassed(layer):
    layer.weight = Doubled(layer.weight.name, shape=(1, 1), init="ones")
    layer.initialize()


def changed_class(layer):
    layer.initialize()
    layer(nd.ones((1, 1)))
    layer.weight.__class__ = Doubled


def patched(layer):
    layer.initialize()
    layer(nd.ones((1, 1)))
    plain = layer.weight.data
    layer.weight.data = lambda ctx=None: 2 * plain(ctx)


@pytest.mark.parametrize("override", [subclassed, changed_class, patched])
@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("space", ["nd", "np"])
def test_the_values_of_a_parameter_come_from_its_data_method(override, hybridize, space):
    net = nn.HybridSequential()
    net.add(nn.Dense(1, use_bias=False, in_units=1, weight_initializer="ones"), nn.HybridLambda(lambda F, x: x))
    net.hybridize(hybridize)
    override(net[0])
    trainer, seen = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.125}), []
    for _ in range(3):
        with mx.autograd.record():
            result = net(getattr(mx, space).ones((1, 1)))
        result.backward()
        trainer.step(1)
        seen.append(float(result))
    assert seen == [2, 1.5, 1]


def test_a_parent_asks_its_children_for_their_parameters(tmp_path):
    class Private(nn.Dense):
        def collect_params(self, select=None):
            return super().collect_params(".*weight")

        def _collect_params_with_prefix(self, prefix=""):
            return {f"{prefix}.renamed": self.weight}

    net = nn.Sequential()
    net.add(Private(1, in_units=1))
    assert list(net.collect_params().values()) == [net[0].weight]
    net.initialize()
    net.save_parameters(tmp_path / "net.params")
    assert list(nd.load(tmp_path / "net.params")) == ["0.renamed"]


@pytest.mark.parametrize("contexts", [[mx.cpu()], [mx.cpu(0), mx.cpu(1)]])
def test_a_trainer_takes_the_gradients_that_a_parameter_lists(contexts):
    class Pruned(gluon.Parameter):
        def list_grad(self):
            return [grad * nd.array([0, 1], grad.context) for grad in super().list_grad()]

    weight = Pruned("weight", shape=(2,), init="zeros")
    weight.initialize(ctx=contexts)
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 1})
    for slope in (1, 2):
        with mx.autograd.record():
            heads = [copy * slope for copy in weight.list_data()]
        mx.autograd.backward(heads)
        trainer.step(len(contexts))
    assert [copy.asnumpy().tolist() for copy in weight.list_data()] == [[0, -3]] * len(contexts)
