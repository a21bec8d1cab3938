"""oneDNN against our own kernels. The tables in operators/test_convolution.py also run both ways."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import scipy

import mxcy as mx
from mxcy import autograd, nd
from mxcy.dense.onednn import convolution, library
from mxcy.gluon import nn
from tests.graph.compiled import compile_function
from tests.onednn import forget_kernels, overrun_roles, without_onednn
from tests.operators.test_convolution import convolve

pytestmark = pytest.mark.skipif(library.load() is None, reason="oneDNN is not installed")


def block_of(F, x, weight, gamma, beta, mean, variance, second):
    x = F.Convolution(x, weight, kernel=(3, 3), pad=(1, 1), num_filter=16, no_bias=True)
    x = F.Activation(F.BatchNorm(x, gamma, beta, mean, variance, fix_gamma=False), "relu")
    x = F.Pooling(x, kernel=(2, 2), stride=(2, 2))
    return x + F.Convolution(x, second, kernel=(1, 1), num_filter=16, no_bias=True)


@pytest.fixture
def arrays(rng):
    shapes = [(2, 3, 8, 8), (16, 3, 3, 3), *[16] * 4, (16, 16, 1, 1)]
    return [nd.array(rng.uniform(0.1 if shape == 16 else -1, 1, shape)) for shape in shapes]


def test_a_graph_fuses_and_keeps_its_layout(arrays):
    program, _ = compile_function(block_of, arrays, training=False)
    once, always = program.describe().split("forward:")
    assert once.count("_onednn_reorder") == 2
    assert "_onednn_reorder" not in always
    assert "_onednn_convolution(forward, relu)" in always
    assert always.count("transpose") == 2


@pytest.mark.parametrize("changed", range(7))
@pytest.mark.parametrize("how", ["assign", "view", "dlpack", "replace"])
def test_a_changed_input_is_noticed(arrays, changed, how):
    program, _ = compile_function(block_of, arrays, training=False)
    shared = np.from_dlpack(arrays[changed]) if how == "dlpack" else None
    for run in (lambda: program.forward(arrays)[0][0], lambda: block_of(nd, *arrays)):
        run().wait_to_read()
        if how == "assign":
            arrays[changed] *= 2
        elif how == "view":
            arrays[changed][1:2][:] += 3
        elif how == "dlpack":
            shared *= 2
        else:
            arrays[changed] = arrays[changed] * 2
        expected = block_of(nd, *(array.astype("float64") for array in arrays))
        np.testing.assert_allclose(run().asnumpy(), expected.asnumpy(), 1e-4, 1e-4)


def test_weights_on_numpy_memory_are_read_anew():
    weight = np.ones((16, 1, 1), np.float32)
    array = nd.from_numpy(weight)
    weight.flags.writeable = True
    for value in (1, 2):
        weight[:] = value
        assert nd.Convolution(nd.ones((1, 1, 4)), array, kernel=1, num_filter=16, no_bias=True).min() == value


def gradients(values, head, **options):
    arrays = [nd.array(each) for each in values]
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        out = nd.Convolution(*arrays, num_filter=len(values[1]), **options)
    out.backward(nd.array(head))
    return [each.asnumpy() for each in (out, *(array.grad for array in arrays))]


@pytest.mark.parametrize(
    ("shape", "filters", "options"),
    [
        ((1, 16, 61, 47), 32, {"kernel": (3, 3), "pad": (1, 1)}),
        ((1, 8, 130, 64), 24, {"kernel": (5, 3), "pad": (3, 0), "stride": (2, 1), "dilate": (2, 1)}),
        ((11, 32, 14, 14), 130, {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)}),
        ((3, 48, 20, 20), 48, {"kernel": (3, 3), "pad": (1, 1), "num_group": 48}),
        ((2, 32, 2000), 64, {"kernel": (4,), "stride": (3,), "num_group": 2}),
        ((1, 8, 13, 12, 11), 20, {"kernel": (3, 3, 3), "pad": (1, 1, 1)}),
    ],
)
def test_work_in_parts_gives_the_same_values_and_gradients(rng, shape, filters, options):
    shapes = shape, (filters, shape[1] // options.get("num_group", 1), *options["kernel"]), filters
    values = [rng.normal(size=each) for each in shapes]
    expected = convolve(*values, **options)
    head = rng.normal(size=expected.shape)
    found = gradients(values, head, **options)
    with without_onednn():
        own = gradients(values, head, **options)
    for first, second in zip([*found, own[0]], [*own, expected]):
        np.testing.assert_allclose(first, second, atol=1e-5 * np.abs(second).max())


@pytest.mark.parametrize("channels", [1, 4, 7, 8, 12, 48])
def test_the_weight_gradient_of_a_strided_pointwise_convolution_stays_within_its_memory(rng, channels):
    def watched(parts, *others, run=convolution.Primitives):
        for primitive, roles in parts:
            assert library.WEIGHTS_GRADIENT not in roles or not overrun_roles(primitive, roles)
        return run(parts, *others)

    data, head = rng.normal(size=(3, channels, 20, 20)), rng.normal(size=(3, 8, 10, 10))
    forget_kernels()
    with mock.patch.object(convolution, "Primitives", watched):
        found = gradients([data, np.ones((8, channels, 1, 1))], head, kernel=(1, 1), stride=(2, 2), no_bias=True)[2]
    np.testing.assert_allclose(found[..., 0, 0], np.einsum("nfyx,ncyx->fc", head, data[..., ::2, ::2]), atol=1e-3)


def test_nan_passes_through_the_fused_activation():
    net = nn.Conv2D(16, 1, activation="relu")
    net.initialize()
    net.hybridize()
    assert np.isnan(net(nd.full((1, 3, 2, 2), np.nan)).asnumpy()).all()


PROGRAM = """
import hashlib, os, threading, mxcy as mx
mx.random.seed(0)
x, w = mx.nd.random.normal(shape=(5, 32, 40, 40)), mx.nd.random.normal(shape=(32, 32, 3, 3))
run = lambda: mx.nd.Convolution(x, w, kernel=(3, 3), num_filter=32, no_bias=True).asnumpy().tobytes()
first = run()
if not (child := os.fork()):
    os._exit(run() != first)
assert os.waitpid(child, 0)[1] == 0
print(hashlib.sha256(first).hexdigest(), mx.runtime.Features().is_enabled("mkldnn"))
"""


def run_with(**environment):
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


def test_threads_and_forks_do_not_change_the_bits():
    one, three = (run_with(MXCY_NUM_THREADS=count).stdout for count in "13")
    assert one == three
    assert one.endswith("True\n")


def test_the_setting_chooses_the_library():
    assert run_with(MXCY_ONEDNN="0").stdout.endswith("False\n")
    assert run_with(MXCY_ONEDNN=library.load().path).stdout.endswith("True\n")
    assert "oneDNN cannot be loaded" in run_with(MXCY_ONEDNN="missing.so").stderr


def test_features_and_info_report_it(capsys):
    from mxcy.cli import main

    assert main(["info"]) == 0
    report = capsys.readouterr().out
    assert library.load().path in report
    simd = np.show_config(mode="dicts")["SIMD Extensions"]["found"]
    assert ("AVX" in report) == ("AVX2" in simd or "X86_V3" in simd)
    assert f"with {64 if 'USE64BITINT' in str(scipy.show_config(mode='dicts')) else 32}-bit integers" in report
    with without_onednn():
        assert not mx.runtime.Features().is_enabled("ONEDNN")
    with pytest.raises(RuntimeError, match="no feature 'warp'"):
        mx.runtime.Features().is_enabled("warp")


@pytest.mark.parametrize("transpose_b", [False, True])
def test_large_products_and_their_gradients(rng, transpose_b):
    x, weight, bias, head = (rng.normal(size=shape) for shape in [(515, 520), (530, 520), 530, (515, 530)])
    arrays = [nd.array(each) for each in (x, weight, bias)]
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        out = nd.FullyConnected(*arrays, num_hidden=530)
    out.backward(nd.array(head))
    product = nd.dot(arrays[0], arrays[1] if transpose_b else arrays[1].T, transpose_b=transpose_b)
    found = out, product, arrays[0].grad, arrays[1].grad
    for array, expected in zip(found, (x @ weight.T + bias, x @ weight.T, head @ weight, head.T @ x)):
        np.testing.assert_allclose(array.asnumpy(), expected, atol=1e-3)
    program, _ = compile_function(lambda F, *inputs: F.FullyConnected(*inputs, num_hidden=530), arrays)
    assert "_onednn_convolution" in program.describe()


@pytest.mark.parametrize(
    "function",
    [
        lambda F, x: F.LRN(x, nsize=5, alpha=0.5),
        lambda F, x: F.Pooling(x, kernel=(3, 2), stride=(2, 2), pad=(1, 0), pool_type="avg"),
        lambda F, x: F.Pooling(x, kernel=(3, 3), pad=(1, 1), pool_type="avg", count_include_pad=False),
    ],
)
def test_large_images_give_what_float64_gives(rng, function):
    values, results = rng.normal(size=(7, 20, 37, 31)), []
    values[6, 3, 4, 5] = np.nan
    for dtype in ("float32", "float64"):
        x = nd.array(values, dtype=dtype)
        x.attach_grad()
        with autograd.record():
            out = function(nd, x)
        out.backward(out)
        results.append([out.asnumpy(), x.grad.asnumpy()])
    for found, expected in zip(*results):
        np.testing.assert_allclose(found, expected, 1e-4, 1e-5)
