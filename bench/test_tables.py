"""Growing, float16 and quantized tables, each against what it stands in for."""

import operator

import numpy as np
import pytest

import mxcy as mx
from bench import timing
from bench.problems import BATCH_COUNT, Problem, scaled
from mxcy import gluon, nd
from mxcy.contrib.quantization import QuantizedEmbeddingBag

# Odd, so that it scatters ids over 64 bits and keeps them distinct.
SCATTER = np.int64(0x2545F4914F6CDD1D)


def seconds_of_step(step):
    run = timing.finishing(step)
    return lambda: timing.warm_seconds_of(run)


def factorization(problem, tables, ids_of):
    """Return an eager step on two tables. `ids_of(ids, number)` makes the ids of step `number` from a batch's."""
    net = gluon.nn.Sequential()
    net.add(*tables)
    trainer, batches = gluon.Trainer(net.collect_params(), "adagrad"), problem.id_batches()

    def step(number):
        ids, _, labels = batches[number % BATCH_COUNT]
        users, items = (nd.array(ids_of(each.ravel(), number), dtype="int64") for each in ids)
        with mx.autograd.record():
            loss = ((net[0](users) * net[1](items)).sum(axis=1) - nd.array(labels)).square()
        loss.backward()
        trainer.step(problem.batch)

    for number in range(BATCH_COUNT):
        step(number)
    return step


@pytest.mark.parametrize("ids", ["known", "evicting"])
def test_growing_over_fixed(ids, scale, check_time):
    problem = Problem("mf", scale)
    fixed = [gluon.nn.Embedding(rows, problem.dim, sparse_grad=True) for rows in problem.tables]
    growing = [gluon.nn.GrowingEmbedding(problem.dim, max_rows=rows) for rows in problem.tables]
    for table in fixed + growing:
        table.initialize()
    for table, rows in zip(growing, problem.tables):
        with mx.autograd.train_mode():
            for part in np.array_split(np.arange(rows), 16):
                table(part * SCATTER)

    def scattered(values, number):
        values = values * SCATTER
        if ids == "evicting":
            # One id in fifty was never seen.
            values[::50] += number + 1
        return values

    step = factorization(problem, growing, scattered)
    ratio = check_time(step, seconds_of_step(factorization(problem, fixed, lambda values, number: values)))
    assert ids == "evicting" or ratio.value < 1.5 or scale < 1


@pytest.mark.parametrize("function", [operator.add, operator.mul, operator.truediv], ids=lambda each: each.__name__)
def test_float16_over_numpy(function, scale, check_time):
    values = np.random.default_rng(0).uniform(1, 2, (2, scaled(1_000_000, scale))).astype(np.float16)
    arrays = [nd.array(each, dtype="float16") for each in values]
    ratio = check_time(lambda _: function(*arrays), lambda: timing.warm_seconds_of(lambda: function(*values)))
    assert ratio.value < 1 / 8 or scale < 1


def pooling(problem, kind):
    bag = gluon.nn.EmbeddingBag(problem.tables[0], problem.dim, dtype="float16" if kind == "float16" else "float32")
    bag.initialize()
    if kind.startswith("int"):
        bag = QuantizedEmbeddingBag.from_block(bag, int(kind[3:]))
    batches = [nd.array(ids[0].ravel(), dtype="int64") for ids, _, _ in problem.id_batches()]
    offsets = nd.arange(0, problem.batch * problem.bag, problem.bag, dtype="int64")
    return lambda number: bag(batches[number % BATCH_COUNT], offsets)


def updating(problem, dtype):
    weight, grads = nd.ones((problem.tables[0], problem.dim), dtype=dtype), []
    for ids, _, _ in problem.id_batches():
        rows = np.unique(ids[0])
        parts = problem.values("gradient", len(rows), problem.dim), rows
        grads.append(nd.sparse.row_sparse_array(parts, weight.shape, dtype=dtype))
    update = mx.optimizer.get_updater(mx.optimizer.AdaGrad())
    return lambda number: update(0, grads[number % BATCH_COUNT], weight)


@pytest.mark.parametrize(
    ("build", "kind"),
    [(pooling, "float16"), (pooling, "int8"), (pooling, "int4"), (updating, "float16")],
    ids=lambda each: getattr(each, "__name__", each),
)
def test_narrow_table_over_float32(build, kind, scale, check_time):
    problem = Problem("bags", scale)
    check_time(build(problem, kind), seconds_of_step(build(problem, "float32")))
