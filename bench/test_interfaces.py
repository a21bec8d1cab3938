"""The same features through each interface: Gluon, eager and hybridized, Module, files and the command."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from bench.problems import scaled
from mxcy import gluon, nd
from mxcy.contrib.quantization import quantize_net
from mxcy.gluon import nn

OPTIMIZERS = [name for name, cls in mx.optimizer.Optimizer.opt_registry.items() if cls.__module__.startswith("mxcy.")]


def values(scale, rows, *rest):
    return nd.random.normal(shape=(scaled(rows, scale), *rest))


def ids(scale, below, rows, *rest):
    return nd.random.randint(0, below, (scaled(rows, scale), *rest))


def matrix(rows, columns, per_row):
    made = scipy.sparse.random_array(
        (rows, columns), density=min(1, per_row / columns), random_state=np.random.default_rng(0)
    )
    return nd.sparse.array(made, dtype="float32")


def mlp():
    net = nn.HybridSequential()
    net.add(nn.Dense(256, "relu"), nn.BatchNorm(), nn.Dropout(0.2), nn.Dense(128, "relu"), nn.Dense(10))
    return net


class Propagation(gluon.HybridBlock):
    def __init__(self, nodes):
        super().__init__()
        self.table = self.params.get("table", shape=(nodes, 64))

    def hybrid_forward(self, F, links, table):
        near = F.dot(links, table)
        return table + near + F.dot(links, near)


# Each gives a block and its inputs.
BLOCKS = {
    "mlp": lambda s: (mlp(), values(s, 512, 256)),
    "csr_dense": lambda s: (nn.Dense(64), matrix(scaled(2048, s), 20_000, 40)),
    "embedding": lambda s: (nn.Embedding(100_000, 32, sparse_grad=True), ids(s, 100_000, 2048, 8)),
    "embedding_bag": lambda s: (nn.EmbeddingBag(100_000, 32), ids(s, 100_000, 2048, 8)),
    "convolution": lambda s: (nn.Conv2D(32, 3, padding=1), values(s, 16, 16, 32, 32)),
    "lstm": lambda s: (gluon.rnn.LSTM(128), values(s, 30, 32, 128)),
    "transformer": lambda s: (nn.TransformerEncoderLayer(64, 2, causal=True), values(s, 32, 100, 64)),
    "wide_softmax": lambda s: (nn.LinearCrossEntropy(10_000), values(s, 1024, 64), ids(s, 10_000, 1024)),
    "propagation": lambda s: (Propagation(scaled(20_000, s)), matrix(scaled(20_000, s), scaled(20_000, s), 20)),
}


@pytest.mark.parametrize("training", [False, True], ids=["inference", "training"])
@pytest.mark.parametrize("hybridize", [False, True], ids=["eager", "hybridized"])
@pytest.mark.parametrize("name", BLOCKS)
def test_block(name, hybridize, training, scale, check_time):
    block, *inputs = BLOCKS[name](scale)
    block.initialize()
    block.hybridize(hybridize)
    trainer = gluon.Trainer(block.collect_params(), "adam")

    def train(number):
        with mx.autograd.record():
            out = block(*inputs)
        out.backward()
        trainer.step(len(out))

    check_time(train if training else lambda number: block(*inputs))


@pytest.mark.parametrize("kind", ["dense", "lazy", "float16", "multi_precision"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer(name, kind, scale, check_time):
    dtype = "float32" if kind in ("dense", "lazy") else "float16"
    weight = values(scale, 10_000 if kind == "dense" else 200_000, 32).astype(dtype)
    grad = (
        weight.copy()
        if kind == "dense"
        else nd.sparse.retain(weight.tostype("row_sparse"), ids(scale, len(weight), 8192))
    )
    update = mx.optimizer.get_updater(mx.optimizer.create(name, multi_precision=kind == "multi_precision"))
    check_time(lambda number: update(0, grad, weight), seconds=0.2)


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_module(method, scale, check_time):
    rows = mx.io.NDArrayIter(values(scale, 4096, 256), ids(scale, 10, 4096).astype("float32"), scaled(256, scale))
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mlp()(mx.sym.var("data")), name="softmax"))
    module.fit(rows, num_epoch=1)
    check_time(lambda number: module.fit(rows, num_epoch=1) if method == "fit" else module.predict(rows))


@pytest.mark.parametrize("mode", ["none", "naive"])
def test_quantized_mlp(mode, scale, check_time):
    net, batch = mlp(), values(scale, 512, 256)
    net.initialize()
    net(batch)
    quantized = quantize_net(net, calib_mode=mode, calib_data=batch)
    check_time(lambda number: quantized(batch))


@pytest.mark.parametrize("action", ["save_parameters", "load_parameters", "save_states", "load_states"])
def test_files(action, scale, check_time, tmp_path):
    table, path = nn.Embedding(scaled(50_000, scale), 32), str(tmp_path / "file")
    table.initialize()
    trainer = gluon.Trainer(table.collect_params(), "adam")
    with mx.autograd.record():
        table(nd.zeros(1)).backward()
    trainer.step(1)
    owner = table if action.endswith("parameters") else trainer
    getattr(owner, action.replace("load", "save"))(path)
    check_time(lambda number: getattr(owner, action)(path))


@pytest.mark.parametrize("arguments", ["-c import mxcy", "-m mxcy --help"], ids=["import", "help"])
def test_start(arguments, check_time):
    command = [sys.executable, *arguments.split(maxsplit=1 if arguments.startswith("-c") else -1)]
    check_time(lambda number: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))
