"""Single operators, the cost of a call, and the readers. A case takes `Inputs`, and returns what is to be timed."""

import functools
import itertools

import numpy as np
import pytest

import mxcy as mx
from bench.problems import Problem, scaled
from mxcy import nd
from mxcy._core import engine
from mxcy.recommend import read_clicks, read_interactions

call = functools.partial


class Inputs:
    """Arrays of the sizes that training meets. The first axis shrinks with the scale."""

    def __init__(self, scale, folder):
        self.scale, self.folder = scale, folder
        self.log = Problem("fm", scale)

    def dense(self, rows, *rest):
        return nd.random.uniform(shape=(scaled(rows, self.scale), *rest))

    def table(self, width):
        return nd.random.uniform(shape=(self.log.features, width))

    @functools.cached_property
    def batches(self):
        return self.log.log_batches()[:4]

    def rotating(self, prepare, function):
        """Return a call of `function` on each of a few batches in turn, as `prepare(columns, values)` makes them."""
        prepared = itertools.cycle([prepare(columns, values) for columns, values, _ in self.batches])
        return lambda: function(next(prepared))

    def on_ids(self, function):
        return self.rotating(lambda columns, values: nd.array(columns, dtype="int64"), function)

    def on_csr(self, function):
        return self.rotating(lambda *parts: nd.sparse.array(self.log.as_csr(*parts)), function)

    def on_gradients(self, width, function):
        def gradient(columns, values):
            rows = np.unique(columns)
            stored = self.log.values("gradient", len(rows), width)
            return nd.sparse.row_sparse_array((stored, rows), shape=(self.log.features, width))

        return self.rotating(gradient, function)


def compiled(build, **arrays):
    symbol = build(*map(mx.sym.var, arrays))
    return call(nd.CachedOp(symbol), *(arrays[name] for name in symbol.list_inputs()))


def lookup(x):
    return x.on_ids(call(nd.Embedding, weight=x.table(16), input_dim=x.log.features, output_dim=16))


def pooled_lookup(x):
    table = x.table(16)
    pool = nd.CachedOp(mx.sym.Embedding(mx.sym.var("ids"), input_dim=len(table), output_dim=16).sum(axis=1))
    return x.on_ids(lambda ids: pool(ids, table))


def lookup_gradient(x):
    table = x.table(16)
    table.attach_grad(stype="row_sparse")

    def recorded(columns, values):
        with mx.autograd.record():
            return nd.Embedding(nd.array(columns, dtype="int64"), table, len(table), 16, sparse_grad=True)

    head_grad = nd.ones((x.log.batch, x.log.fields, 16))
    return x.rotating(recorded, lambda rows: rows.backward(head_grad, retain_graph=True))


def update(name, x, sparse=True, **settings):
    updater = mx.optimizer.get_updater(mx.optimizer.create(name, **settings))
    weight = x.table(32) if sparse else x.dense(1000, 500)
    if sparse:
        return x.on_gradients(32, lambda grad: updater(0, grad, weight))
    return call(updater, 0, x.dense(1000, 500), weight)


def row_sparse_sum(x):
    other = x.on_gradients(16, lambda grad: grad)
    other()
    return x.on_gradients(16, lambda grad: grad + other())


def retain(x):
    return x.on_ids(
        call(lambda table, ids: nd.sparse.retain(table, ids.reshape(-1)), x.table(16).tostype("row_sparse"))
    )


def recurrent(kind, x, training=False):
    layer, sequences = getattr(mx.gluon.rnn, kind)(256, input_size=256), x.dense(35, 32, 256)
    layer.initialize()
    layer.hybridize()

    def train():
        with mx.autograd.record():
            outputs = layer(sequences)
        outputs.backward()

    return train if training else call(layer, sequences)


KERNELS = {
    "add": lambda x: call(nd.add, x.dense(2048, 256), x.dense(2048, 256)),
    "broadcast_mul": lambda x: call(nd.multiply, x.dense(2048, 256), x.dense(1, 256)),
    "sigmoid": lambda x: call(nd.sigmoid, x.dense(2048, 256)),
    "fused_chain": lambda x: compiled(
        lambda a, b: mx.sym.relu(a * b + 1) * a, a=x.dense(2048, 256), b=x.dense(2048, 256)
    ),
    "to_float16": lambda x: call(nd.cast, x.dense(2048, 256), "float16"),
    "sum_of_rows": lambda x: call(nd.sum, x.dense(4096, 256), axis=0),
    "sum_within_rows": lambda x: call(nd.sum, x.dense(16384, 64), axis=1),
    "transpose": lambda x: call(nd.transpose, x.dense(2048, 256)),
    "concat": lambda x: call(nd.concat, *(x.dense(2048, 64) for _ in range(8)), dim=1),
    "softmax": lambda x: call(nd.softmax, x.dense(512, 1000)),
    "topk": lambda x: call(nd.topk, x.dense(64, 50_000), k=10),
    "normal": lambda x: call(nd.random.normal, shape=scaled(500_000, x.scale)),
    "fully_connected": lambda x: call(nd.FullyConnected, x.dense(2048, 512), nd.ones((128, 512)), nd.ones(128), 128),
    "batch_dot": lambda x: call(nd.batch_dot, *[x.dense(2048, 27, 32)] * 2, transpose_b=True),
    "layer_norm": lambda x: compiled(mx.sym.LayerNorm, a=x.dense(2048, 256), b=nd.ones(256), c=nd.ones(256)),
    "lstm_training": call(recurrent, "LSTM", training=True),
    "gru_training": call(recurrent, "GRU", training=True),
    "lookup": lookup,
    "pooled_lookup": pooled_lookup,
    "lookup_gradient": lookup_gradient,
    "csr_dot_vector": lambda x: x.on_csr(call(nd.dot, rhs=x.table(1))),
    "csr_dot": lambda x: x.on_csr(call(nd.dot, rhs=x.table(16))),
    "csr_dot_odd_width": lambda x: x.on_csr(call(nd.dot, rhs=x.table(10))),
    "csr_transposed_dot": lambda x: x.on_csr(call(nd.dot, rhs=x.dense(2048, 16), transpose_a=True)),
    "csr_sum": lambda x: x.on_csr(lambda rows: rows + rows.square()),
    "to_csr": lambda x: call(nd.cast_storage, x.dense(2048, 256) < 0.1, "csr"),
    "row_sparse_sum": row_sparse_sum,
    "retain": retain,
    "lazy_sgd": call(update, "sgd"),
    "lazy_momentum": call(update, "sgd", momentum=0.9),
    "lazy_adam": call(update, "adam"),
    "lazy_adagrad": call(update, "adagrad"),
    "lazy_row_adagrad": call(update, "groupadagrad"),
    "lazy_ftrl": call(update, "ftrl"),
    "dense_adam": call(update, "adam", sparse=False),
}


def differentiate(a):
    with mx.autograd.record():
        b = a * a
    b.backward()


def queued(a):
    previous = engine.set_inline_limit(0)
    a + a
    engine.set_inline_limit(previous)


CALLS = {
    "arithmetic": lambda a: lambda: a + a,
    "scalar": lambda a: lambda: a * 2,
    "keywords": lambda a: call(nd.sum, a, axis=1, keepdims=True),
    "view": lambda a: lambda: a[1:3],
    "from_numpy": lambda a: call(nd.array, a.asnumpy()),
    "asnumpy": lambda a: a.asnumpy,
    "queued": lambda a: call(queued, a),
    "record_and_backward": lambda a: call(differentiate, a),
    "compiled": lambda a: compiled(lambda a: mx.sym.relu(a + 1).sum(axis=1), a=a),
}


def shuffled_epoch(data, x):
    iterator = mx.io.NDArrayIter(data, batch_size=scaled(2048, x.scale), shuffle=True)

    def epoch():
        iterator.reset()
        for _ in iterator:
            pass

    return epoch


def shuffled_libsvm(x):
    log = Problem("libsvm", x.scale / 4, folder=x.folder)
    reader = call(mx.io.LibSVMIter, log.write_libsvm(), (log.features,), batch_size=log.batch, shuffle=True)
    return lambda: sum(1 for _ in reader())


def load(x):
    nd.save(x.folder / "table.params", [x.dense(100_000, 64)])
    return call(nd.load, x.folder / "table.params")


def table_file(x, header, *ranges):
    """Return the name of a CSV file of whole numbers, with one (low, high) for each column."""
    path, shape = str(x.folder / "table.csv"), (scaled(50_000, x.scale), len(ranges))
    np.savetxt(path, np.random.default_rng(0).integers(*zip(*ranges), shape), "%d", ",", header=header, comments="")
    return path


def ratings(x):
    return call(read_interactions, table_file(x, "user,item,rating", (0, 5000), (0, 2000), (1, 6)))


def clicks(x):
    return call(read_clicks, table_file(x, "clicked,site,ad,hour", (0, 2), (0, 500), (0, 5000), (0, 24)))


READERS = {
    "arrays": lambda x: shuffled_epoch(x.dense(100_000, 32), x),
    "csr_arrays": lambda x: shuffled_epoch(nd.concat(*[x.on_csr(lambda rows: rows)()] * 8, dim=0), x),
    "shuffled_libsvm": shuffled_libsvm,
    "ratings": ratings,
    "clicks": clicks,
    "load": load,
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, scale, check_time, tmp_path):
    run = KERNELS[name](Inputs(scale, tmp_path))
    check_time(lambda number: run())


@pytest.mark.parametrize("name", CALLS)
def test_hundred_calls(name, check_time):
    array = nd.ones((4, 4))
    array.attach_grad()
    run = CALLS[name](array)

    def step(number):
        for _ in range(100):
            run()

    check_time(step)


@pytest.mark.parametrize("name", READERS)
def test_reader(name, scale, check_time, tmp_path):
    run = READERS[name](Inputs(scale, tmp_path))
    check_time(lambda number: run())
