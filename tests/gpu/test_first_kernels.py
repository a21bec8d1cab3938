"""One kernel of each source file against the CPU, and the command: what a GPU runs first."""

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy.cli import main
from mxcy.gpu import device, source
from mxcy.ops.special import Polygamma
from tests.gpu.test_dense import assert_agree

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")
VALUES = np.random.default_rng(0).uniform(0.1, 1, (4, 6))


def ids(x):
    return nd.array([[3, 0], [3, 3]], x.context)


def lengths(x):
    return nd.array([1, 4], x.context)


def looked_up(x):
    return nd.Embedding(ids(x), x, 4, 6, sparse_grad=True)


def updated(optimizer, x):
    with mx.autograd.pause():
        mx.optimizer.get_updater(mx.optimizer.create(optimizer))(0, x.tostype("row_sparse"), weight := x.copy())
    return x * weight


def solved(x):
    with mx.autograd.pause():
        vectors = nd.contrib.als_solve(x.tostype("csr"), x.T[:, :2], x[:, :2], x[:, 0], steps=1)[0]
    return x[:, :2] * vectors


def quantized(x):
    with mx.autograd.pause():
        layer = mx.gluon.nn.Dense(3, in_units=6)
        layer.initialize(mx.init.Constant(0.5))
        calibration = {"calib_data": [(x.as_in_context(mx.cpu()), None)], "calib_mode": "naive"}
        scores = mx.contrib.quantization.quantize_net(layer, ctx=x.context, **calibration)(x)
    return x[:, :3] * scores


def replayed(x):
    """An input that keeps moving is copied through a fixed buffer."""
    block = mx.gluon.nn.HybridLambda(lambda F, x: F.tanh(x))
    block.hybridize()
    return nd.add_n(*map(block, [x * factor for factor in range(9)]))


def normalised(x):
    ones, zeros = nd.ones(6, x.context), nd.zeros(6, x.context)
    return nd.BatchNorm(x, ones, zeros, zeros.copy(), ones.copy())


# For each file in mxcy/gpu/kernels, a function of `VALUES` that launches one of its kernels.
FUNCTIONS = {
    "attention": lambda x: nd.contrib.attention(*[x.reshape(1, 4, 6)] * 3, causal=True),
    "bags": lambda x: nd.contrib.EmbeddingBag(ids(x), x, input_dim=4, output_dim=6, mode="mean"),
    "binary": lambda x: x.tostype("row_sparse") + (2 * x).tostype("row_sparse"),
    "convolution": lambda x: nd.Convolution(
        x.reshape(1, 2, 12), x.reshape(4, 2, 3), None, 3, num_filter=4, no_bias=True
    ),
    "copies": replayed,
    "creation": lambda x: x * nd.arange(6, ctx=x.context),
    "cross_entropy": lambda x: nd.contrib.cross_entropy(x, ids(x).reshape(-1)),
    "diagonals": lambda x: nd.linalg.extracttrian(x[:, :4]),
    "elementwise": lambda x: x * x.tanh(),
    "embedding": looked_up,
    "factorization": solved,
    "grouping": looked_up,
    "indexing": lambda x: x.take(ids(x)),
    "int8": quantized,
    "loss": lambda x: nd.SoftmaxOutput(x, ids(x).reshape(-1)),
    "nn": lambda x: x.softmax(),
    "normalization": normalised,
    "optimizer": lambda x: updated("adagrad", x),
    "ordering": lambda x: x.topk(k=2, ret_typ="value"),
    "patterns": lambda x: x * x.detach().tostype("csr").tostype("default"),
    "pooling": lambda x: nd.Pooling(x.reshape(1, 1, 4, 6), (2, 2)),
    "random": lambda x: x * (abs(nd.random.uniform(shape=4000, ctx=x.context).mean() - 0.5) < 0.05),
    "reduce": lambda x: x.sum(axis=0),
    "rnn": lambda x: nd.RNN(
        x.reshape(4, 2, 3), x.reshape(-1)[:14], x[0, :4].reshape(1, 2, 2), None, None, 2, 1, mode="rnn_tanh"
    ),
    "rows": looked_up,
    "sequence": lambda x: nd.SequenceLast(x.reshape(4, 2, 3), lengths(x), True),
    "special": Polygamma(1),
    "standardization": lambda x: nd.LayerNorm(x, x[0], x[1]),
    "tiled_losses": lambda x: nd.contrib.linear_cross_entropy(x, x, ids(x).reshape(-1)),
    "updates": lambda x: updated("lamb", x),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in source.FOLDER.glob("*.cu")))
def test_a_kernel_of_each_file_agrees_with_the_cpu(monkeypatch, name):
    assert name in FUNCTIONS, f"FUNCTIONS needs an entry that launches a kernel of {name}.cu"
    launched, compiled = set(), device.Device.compiled
    monkeypatch.setattr(device.Device, "compiled", lambda self, kernel: launched.add(kernel) or compiled(self, kernel))
    assert_agree(FUNCTIONS[name], VALUES, tolerance=2e-3)
    own_text = source.read(f"{name}.cu").rpartition("#include")[2].partition("\n")[2]
    assert any(own_text in kernel.text for kernel in launched)


def test_the_command_trains_on_generated_clicks(counts, tmp_path):
    """LibSVM needs no other package to be read. A feature below 5 means a click."""
    rows = (f"{int(row % 10 < 5)} {1 + row % 10}:1 {11 + row % 7}:1\n" for row in range(200))
    (tmp_path / "clicks.libsvm").write_text("".join(rows))
    options = ["--model", "fm", "--out", str(tmp_path / "model"), "--epochs", "3", "--batch-size", "32", "--ctx", "gpu"]
    assert not main(["train", str(tmp_path / "clicks.libsvm"), *options])
    assert counts["launches"]
    chances = mx.recommend.load(tmp_path / "model").predict(str(tmp_path / "clicks.libsvm"))
    assert min(chances[:5]) > max(chances[5:10])
