"""Dense kernels against the CPU's, at the sizes where they change their ways, and whole networks."""

import numpy as np
import pytest
from scipy import special, stats

import mxcy as mx
from mxcy import gluon, nd
from mxcy.contrib.quantization import quantize_net
from mxcy.gpu.kernels import convolution, cross_entropy, ordering
from mxcy.ops.indexing import Put
from mxcy.ops.ordering import TopKOfDot
from mxcy.ops.special import Polygamma
from tests.cases import as_list
from tests.operators import test_cross_entropy
from tests.operators.test_random import assert_follows

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")


def assert_agree(function, *values, tolerance=1e-4, gradient=True):
    """Compare the results on both devices, and the gradients of the floating-point inputs."""

    def run(ctx):
        arrays = [nd.array(each, ctx, "float32" if each.dtype.kind == "f" else each.dtype) for each in values]
        varied = [array for array in arrays if gradient and array.dtype == np.float32]
        for array in varied:
            array.attach_grad()
        with mx.autograd.record():
            results = as_list(function(*arrays))
        if varied:
            results[0].backward(nd.array(np.random.default_rng(1).normal(size=results[0].shape), ctx))
        return [array.asnumpy() for array in results + [array.grad for array in varied]]

    for found, expected in zip(run(mx.gpu()), run(mx.cpu()), strict=True):
        np.testing.assert_allclose(found, expected, tolerance, tolerance)


@pytest.mark.parametrize("shape", [(3, 2100, 1), (5, 300, 1), (70, 9, 1), (2, 600, 3), (130, 2, 130)], ids=str)
def test_lines_of_any_length_are_normalised(warp_order, rng, shape):
    data, gamma, beta = rng.normal(3, 2, shape), *rng.normal(size=(2, shape[1]))
    assert_agree(lambda x: nd.softmax(x, axis=1) + nd.log_softmax(x, axis=1), data)
    assert_agree(lambda *x: nd.LayerNorm(*x, axis=1, eps=0.1, output_mean_var=True), data, gamma, beta, tolerance=1e-3)
    assert_agree(lambda x: nd.L2Normalization(x, mode="channel"), data)
    labels = rng.integers(-1, shape[1], shape[::2])
    assert_agree(lambda *x: nd.contrib.cross_entropy(*x, axis=1, label_smoothing=0.1), data, labels)


def test_a_product_of_float16_is_summed_in_float32(gpu):
    """The partial sums pass float16's largest value."""
    terms = nd.array(np.repeat([[64, -64, 1]], 4096, 1), dtype="float16")
    ones = nd.ones((terms.size, 8), dtype="float16")
    assert (nd.dot(terms, ones).asnumpy() == 4096).all()
    assert (nd.batch_dot(nd.stack(terms, terms), nd.stack(ones, ones)).asnumpy() == 4096).all()


@pytest.mark.parametrize(("groups", "filters"), [(1, 3), (2, 6), (4, 4), (4, 8)])
@pytest.mark.parametrize(
    "window", [{"kernel": (1, 1)}, {"kernel": (3, 2), "stride": (2, 1), "dilate": (1, 3)}], ids=str
)
def test_a_batch_is_convolved_in_parts(monkeypatch, rng, groups, filters, window):
    data, weight = rng.normal(size=(5, 4, 7, 8)), rng.normal(size=(filters, 4 // groups, *window["kernel"]))
    monkeypatch.setattr(convolution, "MATRIX_BYTES", 2000 if window["kernel"] == (1, 1) else 4000)
    options = window | {"pad": (window["kernel"][0] // 2, 0), "num_filter": filters, "num_group": groups}
    assert_agree(lambda *x: nd.Convolution(*x, **options), data, weight, rng.normal(size=filters))


def test_pooling_gives_the_gradient_to_the_first_nan():
    data = np.array([[[1, np.nan, 5, np.nan, 2, 2, -np.inf, -np.inf, -np.inf]]])
    assert_agree(lambda x: nd.Pooling(x, kernel=3, stride=2), data)


@pytest.mark.parametrize(("length", "k"), [(17000, 1), (17000, 7), (300, 128), (300, 129), (700, 0)])
def test_runs_of_a_line_are_merged(warp_order, rng, length, k):
    data = rng.choice([np.nan, np.inf, -0.0, *range(-300, 300)], (length, 2))
    assert_agree(lambda x: nd.topk(x, 0, k, "both", is_ascend=length == 300), data, tolerance=0)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_product_is_ranked_some_rows_at_a_time(monkeypatch, rng, transposed):
    monkeypatch.setattr(ordering, "SCORE_BYTES", 3 * 50 * 4)
    lhs, rhs = rng.integers(-9, 9, (7, 4)) * 1.0, rng.integers(-9, 9, (50, 4) if transposed else (4, 50)) * 1.0
    assert_agree(TopKOfDot(transposed, 5, False, "both"), lhs, rhs, tolerance=0, gradient=False)


@pytest.mark.parametrize("axis", [0, 1])
def test_popular_positions_get_all_of_their_gradient(warp_order, rng, axis):
    assert_agree(lambda x, at: nd.take(x, at, axis, "wrap"), rng.normal(size=(8, 12)), rng.zipf(1.5, 500) % 40 - 20)


def test_the_last_value_for_a_row_stays(warp_order, rng):
    assert_agree(Put(), rng.normal(size=(9, 4)), rng.integers(0, 8, 600), rng.normal(size=(600, 4)), tolerance=0)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_clipping_makes_no_index_of_what_is_not_finite(gpu, value):
    with pytest.raises(mx.MXNetError, match=f"value {value} at position 1 cannot be an index"):
        nd.take(nd.ones((3, 2)), nd.array([1, value])).asnumpy()


def test_a_bad_row_leaves_an_array_as_it_was(gpu):
    data = nd.ones((3, 2))
    result = Put()(data, nd.array([1, 3]), nd.zeros((2, 2)))
    with pytest.raises(mx.MXNetError, match="index 3 at position 1"):
        nd.waitall()
    assert result.asnumpy().all()


@pytest.mark.parametrize(
    ("name", "parameters", "distribution"),
    [
        ("poisson", (10,), stats.poisson(10)),
        ("poisson", (3e4,), stats.poisson(3e4)),
        ("gamma", (0.2, 2), stats.gamma(0.2, scale=2)),
        ("negative_binomial", (40, 0.1), stats.nbinom(40, 0.1)),
    ],
)
def test_the_samplers_other_branches_follow_their_distributions(gpu, name, parameters, distribution):
    assert_follows(getattr(nd.random, name)(*parameters, shape=100_000).asnumpy(), distribution)


def test_classes_beyond_one_block_are_drawn_in_proportion(gpu, warp_order):
    drawn = nd.random.multinomial(nd.arange(1400) % 2, 20000).asnumpy()
    assert (drawn % 2).all()
    assert_follows(drawn // 2, stats.randint(0, 700))


def test_a_seed_repeats_the_values_in_any_order_of_threads(gpu, monkeypatch):
    def draw(seed, backwards):
        monkeypatch.setattr("tests.gpu.emulation.machine.backwards", backwards)
        mx.random.seed(seed)
        return [nd.random.gamma(shape=300).asnumpy().tolist(), nd.shuffle(nd.arange(200)).asnumpy().tolist()]

    assert draw(1, False) == draw(1, True) != draw(2, False)


@pytest.mark.parametrize("order", [1, 2, 5])
def test_the_derivatives_of_digamma_are_scipys(gpu, order):
    points = np.array([1e-3, 0.5, 1, 7.3, 1e6, 0, -3, -0.25, -40.7, np.inf, np.nan])
    found = Polygamma(order)(nd.array(points, dtype="float64")).asnumpy()
    np.testing.assert_allclose(found, special.polygamma(order, points), 1e-12)


def convnet(dropout=0):
    layers = gluon.nn
    return (4, 3, 8, 8), [
        layers.Conv2D(4, 3, padding=1, use_bias=False),
        layers.BatchNorm(),
        layers.Activation("relu"),
        layers.MaxPool2D(3, 2),
        layers.Conv2D(4, 3, padding=1, groups=4, activation="relu"),
        layers.Conv2DTranspose(4, 2, 2),
        layers.Dropout(dropout),
        layers.GlobalAvgPool2D(),
        layers.Dense(3),
    ]


def lstm(dropout=0):
    recurrent = gluon.rnn.LSTM(5, 2, "NTC", dropout, bidirectional=True)
    return (4, 6, 3), [recurrent, gluon.nn.LayerNorm(), gluon.nn.Dense(3)]


def training(ctx, shape, layers, compiled):
    """Return a network, and a function that takes a step on a new batch."""
    rng, net, loss = np.random.default_rng(0), gluon.nn.HybridSequential(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.add(*layers)
    net.initialize(ctx=ctx)
    net(nd.zeros(shape, ctx))
    for parameter in net.collect_params().values():
        parameter.set_data(nd.array(rng.uniform(-0.5, 0.5, parameter.shape) + ("var" in parameter.name), ctx))
    net.hybridize(compiled, static_alloc=True)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.2, "momentum": 0.9})

    def step():
        with mx.autograd.record():
            losses = loss(net(nd.array(rng.normal(size=shape), ctx)), nd.array(rng.integers(0, 3, shape[0]), ctx))
        losses.backward()
        trainer.step(shape[0])

    return net, step


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("network", [convnet, lstm])
def test_a_network_learns_what_it_learns_on_the_cpu(network, compiled):
    def learned(ctx):
        net, step = training(ctx, *network(), compiled)
        for _ in range(8 if compiled else 2):
            step()
        return np.concatenate([each.data().asnumpy().ravel() for each in net.collect_params().values()])

    np.testing.assert_allclose(learned(mx.gpu()), learned(mx.cpu()), 1e-3, 1e-4)


@pytest.mark.parametrize("network", [convnet, lstm])
def test_a_step_with_dropout_never_waits(counts, network):
    _, step = training(mx.gpu(), *network(0.5), True)
    counts.clear()
    step()
    assert counts["launches"] and not counts["waits"]


def test_a_quantized_network_gives_the_cpus_scores(rng):
    shape, layers = convnet()
    net, images = training(mx.cpu(), shape, layers, True)[0], nd.array(rng.normal(size=shape))

    def scores(ctx):
        quantized = quantize_net(net, calib_data=[(images, None)], calib_mode="naive", ctx=ctx)
        return quantized(images.as_in_context(ctx)).asnumpy()

    np.testing.assert_allclose(scores(mx.gpu()), scores(mx.cpu()), 0, 2e-3)


def test_the_loss_of_a_product_adds_up_its_panels(gpu, monkeypatch, rng):
    monkeypatch.setattr(cross_entropy, "PANEL_SCORES", 1)
    test_cross_entropy.test_the_gradients_in_training_are_those_of_the_whole_scores(rng, 40, 9, 129, False)


@pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")
@pytest.mark.parametrize("compiled", [False, True])
def test_a_transformer_with_gelu_and_a_tiled_loss_follows_the_cpu_under_adamw(compiled):
    def trained(ctx):
        rng, layer = (
            np.random.default_rng(0),
            gluon.nn.TransformerEncoderLayer(4, 2, 6, 0, activation="gelu", causal=True),
        )
        loss = gluon.nn.LinearCrossEntropy(5, label_smoothing=0.1)
        x, labels = nd.array(rng.normal(size=(2, 3, 4)), ctx), nd.array([[0, 4, -1], [2, 2, 1]], ctx)
        parameters = layer.collect_params()
        parameters.update(loss.collect_params())
        parameters.initialize(ctx=ctx)
        loss(layer(x), labels)
        for parameter in parameters.values():
            parameter.set_data(nd.array(rng.uniform(-1, 1, parameter.shape), ctx))
        layer.hybridize(compiled)
        trainer = gluon.Trainer(parameters, "adamw", {"learning_rate": 0.1, "wd": 0.1, "epsilon": 1e-3})
        for _ in range(2):
            with mx.autograd.record():
                losses = loss(layer(x), labels)
            losses.backward()
            trainer.step(1)
        return np.concatenate([parameter.data().asnumpy().ravel() for parameter in parameters.values()])

    np.testing.assert_allclose(trained(mx.gpu()), trained(mx.cpu()), 0, 1e-3)
