"""Small models that run alike in one process on whole batches, and on several ranks on their parts."""

import numpy as np
import scipy.sparse

import mxcy as mx
from mxcy import nd
from mxcy.gluon import nn

ROWS, WIDTH, BATCH, STEPS = 203, 6, 24, 5
OPTIMIZERS = {
    "sgd": {"learning_rate": 0.5, "momentum": 0.9, "wd": 0.01},
    "adagrad": {"learning_rate": 0.1, "eps": 1e-3},
    "adam": {"learning_rate": 0.02, "epsilon": 1e-4},
}


class Ranker(mx.gluon.HybridBlock):
    """Tables with ids from the inputs and from within the graph, one used twice, and one that pools."""

    def __init__(self):
        super().__init__(prefix="ranker_")
        with self.name_scope():
            self.users = nn.Embedding(ROWS, WIDTH, sparse_grad=True, weight_initializer=mx.init.Normal(0.3))
            self.items = mx.gluon.contrib.nn.SparseEmbedding(ROWS + 8, WIDTH, weight_initializer=mx.init.Xavier())
            self.tags = nn.EmbeddingBag(3, WIDTH, "mean", sparse_grad=True)
            self.hidden = nn.Dense(5, "tanh", in_units=4 * WIDTH)
            self.out = nn.Dense(1)

    def hybrid_forward(self, F, users, pairs, tags):
        first, second = (self.items(F.reshape(F.slice_axis(pairs, 1, at, at + 1), (-1,))) for at in (0, 1))
        return self.out(self.hidden(F.stack(self.users(users), first, second, self.tags(tags), axis=1)))


class Linear(mx.gluon.Block):
    """A block that names its rows itself."""

    def __init__(self):
        super().__init__(prefix="linear_")
        self.weight = self.params.get("weight", shape=(ROWS, 1), stype="row_sparse", grad_stype="row_sparse")

    def forward(self, users, pairs, tags):
        return nd.Embedding(users, self.weight.row_sparse_data(users), ROWS, 1, sparse_grad=True)


def batch(step, rank=0, ranks=1, lengths=None):
    """Return a rank's rows of a step. One process leaves out the rows of the ranks whose `lengths` are used up."""
    rng = np.random.default_rng(step)
    ids = [rng.integers(0, 40, BATCH) * 5, rng.integers(0, ROWS + 8, (BATCH, 2)), rng.integers(0, 3, (BATCH, 4))]
    rows = np.arange(rank, BATCH, ranks)
    if lengths:
        rows = rows[step < np.array(lengths)[rows % len(lengths)]]
    columns = zip([*ids, rng.normal(size=BATCH)], ["int64", "float32", "int32", "float32"])
    return [nd.array(values[rows], dtype=dtype) for values, dtype in columns]


def start(optimizer, store, model=Ranker, hybridize=True, dtype="float32", seed=0, ctx=None, **options):
    mx.random.seed(seed)
    net = model()
    net.cast(dtype)
    net.initialize(ctx=ctx)
    net.hybridize(hybridize)
    net(*[each.as_in_context(ctx[0] if ctx else mx.cpu()) for each in batch(0)[:3]])
    settings = OPTIMIZERS[optimizer] | {"multi_precision": dtype == "float16"}
    return net, mx.gluon.Trainer(net.collect_params(), optimizer, settings, kvstore=store, **options)


def train(net, trainer, steps=range(STEPS), **part):
    contexts = next(iter(net.collect_params().values())).list_ctx()
    for step in steps:
        for *ids, target in zip(*(mx.gluon.utils.split_and_load(each, contexts) for each in batch(step, **part))):
            with mx.autograd.record():
                loss = (net(*ids).reshape(-1).astype("float32") - target) ** 2
            loss.backward()
        trainer.step(BATCH)


def weights_of(net):
    return {name: parameter.list_data()[-1].asnumpy() for name, parameter in net.collect_params().items()}


def machine(store, rank=0, ranks=1):
    """Return a Module with a factorization machine on CSR rows, and a lookup in a weight that is declared dense."""
    data = mx.sym.var("data", stype="csr")
    factors = mx.sym.var("v", shape=(ROWS, 3), stype="row_sparse", init=mx.init.Normal(0.2))
    squares = mx.sym.dot(mx.sym.square(data), mx.sym._internal._square_sum(factors, axis=1, keepdims=True))
    pairs = mx.sym.sum(mx.sym.square(mx.sym.dot(data, factors)), axis=1, keepdims=True) - squares
    users = mx.sym.Embedding(mx.sym.var("users"), input_dim=ROWS, output_dim=2, sparse_grad=True, name="users")
    score = pairs + mx.sym.FullyConnected(users, num_hidden=1, name="out")
    module = mx.mod.Module(mx.sym.LinearRegressionOutput(score, mx.sym.var("label")), ["data", "users"], ["label"])
    module.bind([("data", (BATCH // ranks, ROWS)), ("users", (BATCH // ranks,))], [("label", (BATCH // ranks, 1))])
    mx.random.seed(rank)
    module.init_params(mx.init.Uniform(0.3))
    module.init_optimizer(store, "adagrad", OPTIMIZERS["adagrad"])
    return module


def train_machine(module, steps=range(STEPS), rank=0, ranks=1):
    for step in steps:
        users, _, _, target = batch(step, rank, ranks)
        rows = scipy.sparse.random(BATCH, ROWS, 0.03, "csr", np.float32, np.random.default_rng(step))[rank::ranks]
        data = mx.io.DataBatch([nd.sparse.array(rows), users], [target.reshape(-1, 1)])
        module.prepare(data, sparse_row_id_fn=lambda data: {"v": data.data[0].indices})
        module.forward_backward(data)
        module.update()


def weights_of_module(module):
    return {name: array.asnumpy() for name, array in module.get_params()[0].items()}


def clipped_dense(store, rank=0, ranks=1, steps=STEPS, lengths=None):
    """Train a dense network in the two halves of a step, with clipping between them."""
    mx.random.seed(rank)
    net = nn.Dense(1, in_units=4, prefix="dense_")
    net.initialize()
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", OPTIMIZERS["adam"], store, update_on_kvstore=False)
    for step in range(steps):
        *_, tags, target = batch(step, rank, ranks, lengths)
        with mx.autograd.record():
            loss = (net(tags.astype("float32")).reshape(-1) - target) ** 2
        loss.backward()
        trainer.allreduce_grads()
        mx.gluon.utils.clip_global_norm([each.grad() for each in net.collect_params().values()], 5.0)
        trainer.update(1)
    return net
