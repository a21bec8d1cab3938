"""SyncBatchNorm on several contexts, against BatchNorm of the whole batch on one."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy._core import backlog
from mxcy.gluon import nn
from mxcy.gluon.contrib.nn import SyncBatchNorm


@pytest.fixture
def contexts():
    return [mx.cpu(0), mx.cpu(1), mx.cpu(2)]


class Branches(gluon.HybridBlock):
    """Norms in a row, side by side, and one that is used twice."""

    def __init__(self, norm):
        super().__init__()
        self.first, self.left, self.right, self.twice = (norm() for _ in range(4))
        self.conv, self.dense = nn.Conv2D(3, 2, use_bias=False), nn.Dense(4)

    def hybrid_forward(self, F, x):
        x = F.tanh(self.first(self.conv(x)))
        x = self.twice(F.tanh(self.left(x)) * self.right(x * x))
        return self.dense(self.twice(F.sin(x)))


def batch(size=7, seed=0):
    rng = np.random.default_rng(seed)
    return nd.array(rng.normal(1, 2, (size, 2, 3, 3))), nd.array(rng.integers(0, 4, size))


def split(array, contexts):
    return gluon.utils.split_and_load(array, contexts, even_split=False)


def one_by_one(forward, parts):
    with autograd.record():
        losses = [forward(*part) for part in parts]
    for loss in losses:
        loss.backward()
    return losses


def together(forward, parts):
    with autograd.record():
        losses = [forward(*part) for part in parts]
    autograd.backward(losses)
    return losses


def in_turn(forward, parts):
    return [one_by_one(forward, [part])[0] for part in parts]


def trained(norm, contexts, passes, hybridize=None):
    """Return the losses and the inputs' gradients of three steps, and then each context's parameters."""
    net, loss, results = Branches(norm), gluon.loss.SoftmaxCrossEntropyLoss(), []
    np.random.seed(0)
    net.initialize(mx.init.Constant(0), contexts)
    net(batch()[0].as_in_context(contexts[0]))
    parameters = list(net.collect_params().values())
    for parameter in parameters:
        parameter.set_data(np.random.uniform(0.2, 1, parameter.shape))
    if hybridize is not None:
        net.hybridize(**hybridize)
        loss.hybridize(**hybridize)
    trainer = gluon.Trainer(parameters, "sgd", {"learning_rate": 0.1})
    for step in range(3):
        images, labels = (split(array, contexts) for array in batch(seed=step))
        for part in images:
            part.attach_grad()
        losses = passes(lambda x, y: loss(net(x), y), list(zip(images, labels)))
        trainer.step(7)
        results += [
            np.concatenate([each.asnumpy() for each in arrays]) for arrays in (losses, [x.grad for x in images])
        ]
    return results, [[each.data(ctx).asnumpy() for each in parameters] for ctx in contexts]


@pytest.fixture(scope="module")
def whole():
    return trained(nn.BatchNorm, [mx.cpu()], together)


@pytest.mark.parametrize(
    ("passes", "hybridize"),
    [(one_by_one, None), (together, None), (in_turn, None), (one_by_one, {}), (together, {"static_alloc": True})],
)
def test_training_on_unequal_parts_is_training_on_the_whole_batch(contexts, whole, passes, hybridize):
    results, copies = trained(lambda: SyncBatchNorm(num_devices=len(contexts)), contexts, passes, hybridize)
    for parameters in copies:
        for found, expected in zip(results + parameters, whole[0] + whole[1][0], strict=True):
            assert_allclose(found, expected, 2e-3, 1e-4)
    assert not backlog.held


@pytest.fixture
def norm(contexts):
    layer = SyncBatchNorm(num_devices=len(contexts), prefix="norm_")
    layer.initialize(ctx=contexts)
    return layer


def assert_trains(norm, contexts):
    images = batch(seed=9)[0]
    outputs = one_by_one(norm, list(zip(split(images, contexts))))
    values = images.asnumpy()
    expected = (values - values.mean((0, 2, 3), keepdims=True)) / values.std((0, 2, 3), keepdims=True)
    assert_allclose(np.concatenate([each.asnumpy() for each in outputs]), expected, 1e-4, 1e-5)
    assert sum(grad.asnumpy() for grad in norm.beta.list_grad()).tolist() == [63, 63]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    "read",
    [
        lambda out, norm: (out * 2)[0].asnumpy(),
        lambda out, norm: out.wait_to_read(),
        lambda out, norm: out.as_in_context(mx.cpu(5)).tostype("row_sparse").indices.asnumpy(),
        lambda out, norm: norm.running_mean.data(out.context).asnumpy(),
        lambda out, norm: nd.waitall(),
    ],
)
def test_reading_too_early_raises_and_the_next_step_works(contexts, norm, read, hybridize):
    norm.hybridize(hybridize)
    part = split(batch()[0], contexts)[0]
    with autograd.record():
        out = norm(part)
    assert (part + 1).asnumpy().shape == part.shape
    with pytest.raises(mx.MXNetError, match=f"'norm_' needs {len(contexts)} contexts, and was reached only on"):
        read(out, norm)
    with pytest.raises(mx.MXNetError, match="no values"):
        out.asnumpy()
    assert_trains(norm, contexts)


def test_prediction_works_again_after_its_folded_weights_were_dropped(contexts):
    net, part = nn.HybridSequential(), split(batch()[0], contexts)[0]
    net.add(nn.Conv2D(3, 2), SyncBatchNorm(num_devices=len(contexts)))
    net.initialize(ctx=contexts)
    net.hybridize()
    expected = net(part).asnumpy()
    with autograd.record():
        net(part)
    with pytest.raises(mx.MXNetError, match="reached only on"):
        net(part).asnumpy()
    assert_allclose(net(part).asnumpy(), expected)


def test_a_step_after_too_few_backward_passes_changes_nothing(contexts, norm):
    trainer, parts = gluon.Trainer(norm.collect_params(), "sgd"), split(batch()[0], contexts)
    with autograd.record():
        outputs = [norm(norm(part)) for part in parts]
    outputs[0].backward()
    with pytest.raises(mx.MXNetError, match="reached only on"):
        trainer.step(1, ignore_stale_grad=True)
    assert not any(beta.asnumpy().any() for beta in norm.beta.list_data())
    assert_trains(norm, contexts)


def test_a_forgotten_call_does_not_join_the_next_batch(contexts, norm):
    with autograd.record():
        norm(split(batch(seed=1)[0], contexts)[0])
        outputs = [norm(part) for part in split(batch()[0], contexts)]
    with pytest.raises(mx.MXNetError, match="reached only on"):
        outputs[-1].asnumpy()


def test_backward_passes_of_different_batches_are_not_mixed(contexts, norm):
    with autograd.record():
        first, second = ([norm(norm(part)) for part in split(batch(seed=seed)[0], contexts)] for seed in (0, 1))
    with pytest.raises(mx.MXNetError, match="different batches"):
        autograd.backward([first[0], *second[1:]])
    assert_trains(norm, contexts)


def test_layers_in_different_orders_are_refused(contexts, norm):
    other = SyncBatchNorm(num_devices=len(contexts))
    other.initialize(ctx=contexts)
    first, *others = split(batch()[0], contexts)
    with autograd.record(), pytest.raises(mx.MXNetError, match="different orders"):
        [norm(other(first)), *(other(norm(part)) for part in others)]
    assert_trains(norm, contexts)


def test_an_input_may_be_overwritten_while_its_readers_wait(contexts, norm):
    parts, shift, outputs = split(batch()[0], contexts), nd.zeros(1, contexts[0]), []
    with autograd.train_mode():
        for part in parts:
            outputs.append(norm(part).sum() + shift.as_in_context(part.context))
            part[:] = 100
            shift += 1
    assert_allclose(sum(each.asscalar() for each in outputs), sum(range(len(contexts))), atol=1e-3)


def test_second_derivatives_are_those_of_the_whole_batch(contexts, norm):
    def curvature(layer, parts):
        for part in parts:
            part.attach_grad()
        with autograd.record():
            slopes = autograd.grad([layer(part).sin() for part in parts], parts, create_graph=True)
            squares = [slope * slope for slope in slopes]
        autograd.backward(squares)
        return np.concatenate([part.grad.asnumpy() for part in parts])

    plain = nn.BatchNorm()
    plain.initialize()
    assert_allclose(curvature(norm, split(batch()[0], contexts)), curvature(plain, [batch()[0]]), 1e-3, 1e-5)


def test_each_context_may_have_its_own_thread(contexts, norm):
    parts, outputs = split(batch()[0], contexts), {}
    expected = one_by_one(lambda x: norm(norm(x)).exp(), list(zip(parts)))

    def work(part):
        (outputs[part.context],) = one_by_one(lambda x: norm(norm(x)).exp(), [(part,)])

    threads = [threading.Thread(target=work, args=(part,)) for part in parts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for each in expected:
        assert_allclose(outputs[each.context].asnumpy(), each.asnumpy())


def test_a_module_shares_the_statistics(contexts):
    def fitted(norm, ctx, **options):
        hidden = norm(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc"), name="norm", **options)
        module = mx.mod.Module(mx.sym.SoftmaxOutput(hidden, name="softmax"), context=ctx)
        weight = nd.array(np.random.default_rng(0).normal(size=(4, 18)))
        module.fit(mx.io.NDArrayIter(*batch(12), 6), num_epoch=1, arg_params={"fc_weight": weight}, allow_missing=True)
        return {name: value.asnumpy() for values in module.get_params() for name, value in values.items()}

    found = fitted(mx.sym.contrib.SyncBatchNorm, contexts, ndev=len(contexts), key="norm")
    for name, expected in fitted(mx.sym.BatchNorm, mx.cpu()).items():
        assert_allclose(found[name], expected, 1e-4, 1e-6)


def test_prediction_needs_no_other_context(contexts, norm):
    assert_allclose(norm(nd.ones((2, 1), contexts[0])).asnumpy(), 1, 1e-4)
