import numpy as np
import pytest
from scipy import signal, special

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import nn


def pairs(x):
    return x.reshape(*x.shape[:-1], -1, 2)


LAYERS = [
    (lambda: nn.LeakyReLU(0.1), 2, lambda x: np.maximum(x, 0.1 * x)),
    (lambda: nn.PReLU(in_channels=4), 3, lambda x: np.maximum(x, 0.25 * x)),
    (lambda: nn.ELU(2), 2, lambda x: np.where(x > 0, x, 2 * np.expm1(x))),
    (nn.SELU, 2, lambda x: np.where(x > 0, 1.050701 * x, 1.758099 * np.expm1(x))),
    (nn.GELU, 2, lambda x: x * special.ndtr(x)),
    (lambda: nn.Swish(2), 2, lambda x: x * special.expit(2 * x)),
    (lambda: nn.Dropout(0.5), 2, lambda x: x),
    (lambda: nn.BatchNorm(epsilon=3, gamma_initializer=mx.init.Constant(5)), 3, lambda x: x * 2.5),
    (nn.MaxPool1D, 3, lambda x: pairs(x).max(-1)),
    (lambda: nn.MaxPool3D((1, 1, 3), None, 0, True), 5, lambda x: np.stack([x[..., :3].max(-1), x[..., 3]], -1)),
    (lambda: nn.AvgPool1D(3, 4, 1, "NCW", False, False), 3, lambda x: x[..., :2].mean(-1, keepdims=True)),
    (lambda: nn.AvgPool2D((1, 2)), 4, lambda x: pairs(x).mean(-1)),
    (lambda: nn.GlobalMaxPool2D("NHWC"), 4, lambda x: x.max((1, 2), keepdims=True)),
    (nn.GlobalAvgPool3D, 5, lambda x: x.mean((2, 3, 4), keepdims=True)),
    (
        lambda: nn.Conv2D(1, 3, activation="relu", weight_initializer="ones"),
        4,
        lambda x: np.maximum(0, signal.correlate(x, np.ones((1, 4, 3, 3)), "valid")),
    ),
    (
        lambda: nn.Conv1D(2, 1, groups=2, layout="NWC", use_bias=False, weight_initializer="ones"),
        3,
        lambda x: pairs(x).sum(-1),
    ),
]


@pytest.mark.parametrize(("make", "ndim", "expect"), LAYERS)
@pytest.mark.parametrize("hybridize", [False, True])
def test_a_layer_computes_its_function(make, ndim, expect, hybridize, rng):
    x, layer = rng.normal(size=(4,) * ndim), make()
    layer.initialize()
    layer.hybridize(hybridize)
    np.testing.assert_allclose(layer(nd.array(x)).asnumpy(), expect(x), 1e-5, 1e-5)
    assert repr(layer).startswith(type(layer).__name__)


def trained_network(hybridize, images):
    mx.random.seed(3)
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(4, 3, padding=1), nn.BatchNorm(), nn.PReLU(), nn.MaxPool2D(), nn.Dropout(0.2), nn.Dense(2))
    net.initialize()
    net(images)
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
    for _ in range(3):
        with autograd.record():
            loss = nd.log_softmax(net(images)) * -nd.eye(2)
        loss.backward()
        trainer.step(2)
    return net


def test_a_network_trains_alike_when_hybridized_and_survives_export(rng, tmp_path):
    images = nd.array(rng.normal(size=(2, 3, 4, 4)))
    eager, compiled = (trained_network(hybridize, images) for hybridize in (False, True))
    assert compiled.collect_params()["net_batchnorm0_running_mean"].data().asnumpy().all()
    assert compiled.collect_params()["net_conv0_weight"].shape == (4, 3, 3, 3)
    np.testing.assert_allclose(compiled(images).asnumpy(), eager(images).asnumpy(), 1e-4, 1e-5)
    compiled.export(tmp_path / "net")
    loaded = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", ["data"], tmp_path / "net-0000.params")
    np.testing.assert_allclose(loaded(images).asnumpy(), eager(images).asnumpy(), 1e-4, 1e-5)


def test_batch_norm_keeps_float32_parameters_for_float16_data():
    layer = nn.BatchNorm(center=False)
    layer.cast("float16")
    layer.initialize()
    assert layer(nd.ones((2, 3), dtype="float16")).dtype == np.float16
    assert (layer.gamma.data().dtype, layer.beta.grad_req) == (np.float32, "null")


@pytest.mark.parametrize("options", [{"layout": "NCW"}, {"strides": (1, 2, 3)}, {"in_channels": 3, "groups": 2}])
def test_settings_that_do_not_fit_are_refused(options):
    with pytest.raises(ValueError, match=r"takes|groups"):
        nn.Conv2D(2, 3, **options)
