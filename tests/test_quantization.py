import numpy as np
import pytest

import mxcy as mx
from examples.mnist_convnet import accuracy
from mxcy import gluon, nd
from mxcy.contrib.quantization import quantize_model, quantize_net
from mxcy.contrib.quantization._calibration import Observed
from mxcy.gluon import nn

MODES = ["none", "naive", "entropy"]


class Residual(nn.HybridSequential):
    def hybrid_forward(self, F, x):
        return F.relu(x + super().hybrid_forward(F, x))


@pytest.fixture
def images(rng):
    return nd.array(rng.normal(size=(24, 3, 12, 12)))


@pytest.fixture
def net(rng, images):
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        residual = Residual(prefix="")
        residual.add(nn.Conv2D(8, 3, padding=1, groups=8), nn.Conv2D(8, 1))
        net.add(nn.Conv2D(20, 3, padding=1, use_bias=False), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())
        net.add(nn.Conv2D(8, 3, padding=1), residual, nn.AvgPool2D(), nn.Flatten(), nn.Dropout(0.5))
        net.add(nn.Dense(70), nn.BatchNorm(), nn.Activation("relu"), nn.Dense(5))
    net.initialize(mx.init.Xavier())
    net(images)
    for parameter in net.collect_params(".*(bias|batchnorm)").values():
        parameter.set_data(nd.array(rng.uniform(0.3, 1, parameter.shape)))
    return net


def error(found, expected):
    return float((found - expected).norm().asscalar() / (expected - expected.mean(0)).norm().asscalar())


def operators(block):
    return [node.op.name for node in mx.graph.node.in_order(block._symbol._heads) if node.op]


@pytest.mark.parametrize("mode", MODES)
def test_a_quantized_block_is_close_and_survives_saving(net, images, mode, tmp_path):
    loader = [(images[at : at + 8], None) for at in (0, 8, 16)]
    quantized = quantize_net(net, calib_data=loader, calib_mode=mode)
    scores = quantized(images)
    assert 0 < error(scores, net(images)) < 0.15
    names = operators(quantized)
    counts = [names.count(name) for name in ("_int8_convolution", "_int8_fully_connected", "_int8_pooling")]
    assert counts == [3, 2, 0 if mode == "none" else 2]
    assert "BatchNorm" not in names
    quantized.export(tmp_path / "net")
    loaded = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data", tmp_path / "net-0000.params")
    assert loaded.params["net_conv2_fwd_quantized_weight"].data().dtype == np.int8
    np.testing.assert_array_equal(loaded(images).asnumpy(), scores.asnumpy())


@pytest.mark.parametrize("granularity", ["channel-wise", "tensor-wise"])
def test_a_quantized_symbol_runs_in_a_module(net, images, granularity, tmp_path):
    net.hybridize()
    expected = net(images)
    net.export(tmp_path / "net")
    batches = mx.io.NDArrayIter(images, batch_size=10)
    model = mx.model.load_checkpoint(str(tmp_path / "net"), 0)
    quantized = quantize_model(*model, calib_data=batches, quantize_granularity=granularity)
    scales = quantized[1]["net_conv2_fwd_quantized_scale"].asnumpy()
    assert len(set(scales)) == (20 if granularity == "channel-wise" else 1)
    mx.model.save_checkpoint(str(tmp_path / "int8"), 0, *quantized)
    module = mx.mod.Module.load(str(tmp_path / "int8"), 0, label_names=None)
    module.bind(batches.provide_data, for_training=False)
    assert error(module.predict(batches), expected) < (0.15 if granularity == "channel-wise" else 0.25)


def test_excluded_layers_stay_float32(net, images):
    some = quantize_net(net, exclude_layers=["net_dense1"], exclude_layers_match=["conv[13]"])
    assert [operators(some).count(name) for name in ("Convolution", "FullyConnected")] == [3, 1]
    none = quantize_net(net, exclude_operators=["Convolution", "FullyConnected"])
    assert error(none(images), net(images)) < 1e-5


def test_only_the_first_examples_calibrate(net, images):
    spoilt = nd.concat(images, images * np.nan, dim=0)
    quantize_net(net, calib_data=[spoilt], calib_mode="naive", num_calib_examples=24)
    with pytest.raises(ValueError, match="not finite on the calibration data"):
        quantize_net(net, calib_data=[spoilt], calib_mode="naive", num_calib_examples=25)


def test_entropy_cuts_off_outliers_and_naive_keeps_them(rng):
    observed = Observed("x")
    for values in (rng.normal(size=50_000) / 10, rng.normal(size=50_000), np.array([40.0])):
        observed.add(np.maximum(values, 0))
    assert observed.grid(False).tolist() == pytest.approx([40 / 127, 0])
    assert 2 < observed.grid(True)[0] * 127 < 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calib_mode": "best"}, "calib_mode must be one of"),
        ({"calib_mode": "naive"}, "needs calib_data"),
        ({"calib_mode": "naive", "calib_data": []}, "no example"),
        ({"exclude_layers": ["conv9"]}, "no node of that name"),
    ],
)
def test_bad_options_are_refused(net, options, message):
    with pytest.raises(ValueError, match=message):
        quantize_net(net, **options)


@pytest.mark.parametrize("mode", MODES[:2])
def test_nan_is_an_error(net, images, mode):
    quantized = quantize_net(net, calib_data=images, calib_mode=mode)
    with pytest.raises(mx.MXNetError, match="NaN"):
        quantized(images * np.nan).asnumpy()


def test_the_mnist_convnet_loses_at_most_half_a_point(trained_convnet):
    net, digits, labels = trained_convnet
    least = accuracy(net, digits[8000:], labels[8000:]) - 0.005
    for mode in MODES:
        quantized = quantize_net(net, calib_data=digits[:500], calib_mode=mode)
        assert accuracy(quantized, digits[8000:], labels[8000:]) >= least


@pytest.mark.parametrize("kind", ["images", "rows"])
def test_by_default_a_large_value_does_not_change_the_other_rows(net, images, kind):
    if kind == "rows":
        net = nn.Dense(5, flatten=False, in_units=12)
        net.initialize()
    quantized, spoilt = quantize_net(net), images.copy()
    spoilt[0, 0, 0, 0] = 1e4
    alone, beside = (quantized(batch).reshape((-1, 5))[1:] for batch in (images, spoilt))
    np.testing.assert_array_equal(beside.asnumpy(), alone.asnumpy())
    assert error(beside, net(spoilt).reshape((-1, 5))[1:]) < 0.15
