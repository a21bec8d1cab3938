"""Small files that an earlier mxcy saved, with the values that it computed from what it had in memory.

`python -m tests.saved.samples` saves the samples that have no folder yet. A folder is never written again: a new
version of a format gets a sample with a new name.
"""

import json
from pathlib import Path

import numpy as np

import mxcy as mx
from mxcy import autograd, gluon, nd, recommend
from mxcy.contrib import amp, quantization

HERE = Path(__file__).parent
IDS = [[1, 2], [4, 1]]
CLICKS = {
    "table": "clicked,ad,price,day\n"
    + "".join(f"{row % 2},a{row % 4},{row % 5}.5,2024-01-{row + 1:02}\n" for row in range(12)),
    "bags": "clicked,ad,past,bought\n"
    + "".join(f"{row % 2},a{row % 4},a{row % 3}|a3,{row % 3 // 2}\n" for row in range(12)),
    "libsvm": "1 1:1 70:0.5\n0 2:1 70:2\n1 1:1\n0 2:1 3:1\n",
    "libffm": "1 0:1:1 1:7:0.5\n0 0:2:1 1:7:2\n1 0:1:1\n0 0:2:1 1:3:1\n",
}


def tower(dtype="float32"):
    net = gluon.nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(gluon.nn.Embedding(5, 16, sparse_grad=True), gluon.nn.Dense(2, in_units=32))
    net.cast(dtype)
    net.initialize(mx.init.Normal(0.5))
    return net


class Arrays:
    def write(self, folder):
        values = np.array([[0, 1, 0], [0, 0, 0], [2, 0, 3]])
        arrays = {dtype.name: nd.array(values, dtype=dtype) for dtype in mx.base.DTYPES}
        arrays |= {stype: nd.array(values).tostype(stype) for stype in ("csr", "row_sparse")}
        nd.save(folder / "arrays.params", arrays)
        with mx.np_shape():
            single = nd.array([1.5])[0]
            nd.save(folder / "literal.params", [single])
        return [each.asnumpy() for each in (*arrays.values(), single)]

    def read(self, folder):
        arrays = *nd.load(folder / "arrays.params").values(), *nd.load(folder / "literal.params")
        return [each.asnumpy() for each in arrays]


class Exported:
    def __init__(self, quantized):
        self.quantized = quantized

    def write(self, folder):
        net = gluon.nn.HybridSequential(prefix="net_")
        net.add(gluon.nn.Conv2D(2, 2), gluon.nn.BatchNorm(), gluon.nn.Activation("relu"), gluon.nn.Dense(2))
        net.initialize(mx.init.Normal(0.5))
        net.hybridize()
        net(self.images())
        if self.quantized:
            net = quantization.quantize_net(net, calib_mode="naive", calib_data=mx.io.NDArrayIter(self.images()))
            net.hybridize()
        result = net(self.images())
        net.export(folder / "net")
        return [result.asnumpy()]

    def read(self, folder):
        net = gluon.SymbolBlock.imports(folder / "net-symbol.json", "data", folder / "net-0000.params")
        return [net(self.images()).asnumpy()]

    def images(self):
        return nd.arange(18).reshape(2, 1, 3, 3) / 9 - 1


class Tables:
    def __init__(self, bits):
        self.bits = bits

    def network(self):
        quantization.quantize_tables(net := tower(), self.bits)
        return net

    def write(self, folder):
        (net := self.network()).save(folder / "net")
        return [net(nd.array(IDS)).asnumpy()]

    def read(self, folder):
        (net := self.network()).load(folder / "net")
        return [net(nd.array(IDS)).asnumpy()]


class Growing:
    def ids(self):
        return nd.array([2**60, -3, 7, 2**60], dtype="int64")

    def write(self, folder):
        table = gluon.nn.GrowingEmbedding(2, max_rows=8)
        table.initialize()
        with autograd.record():
            table(self.ids())
        table.save_parameters(folder / "table.params")
        return [table(self.ids()).asnumpy()]

    def read(self, folder):
        table = gluon.nn.GrowingEmbedding(2, max_rows=8)
        table.load_parameters(folder / "table.params")
        return [table(self.ids()).asnumpy()]


class States:
    """Its values are the weights one step after saving, which depend on every part of the state."""

    def __init__(self, optimizer, dtype="float32", scaled=False, sharded=False, **options):
        self.optimizer, self.dtype, self.options = optimizer, dtype, options
        self.scaled, self.sharded = scaled, sharded

    def start(self, **options):
        net = gluon.nn.Embedding(5, 2, sparse_grad=self.optimizer in ("sgd", "adagrad", "adam"), prefix="table_")
        net.cast(self.dtype)
        net.initialize(mx.init.Normal(0.5))
        trainer = gluon.Trainer(net.collect_params(), self.optimizer, self.options | options)
        if self.scaled:
            amp.init_trainer(trainer)
        return net, trainer

    def step(self, net, trainer, seed=1):
        mx.random.seed(seed)
        with autograd.record():
            loss = (net(nd.array(IDS)) - seed).square()
            if self.scaled:
                with amp.scale_loss(loss, trainer) as scaled:
                    scaled.backward()
            else:
                loss.backward()
        trainer.step(2)
        return [net.weight.data().asnumpy(), amp.loss_scale(trainer) if self.scaled else 1]

    def write(self, folder):
        net, trainer = self.start(learning_rate=0.3, lr_scheduler=mx.lr_scheduler.FactorScheduler(1, 0.9))
        for _ in range(6 if self.scaled else 2):
            self.step(net, trainer, 2)
        if self.sharded:
            trainer.save_sharded(folder)
        else:
            net.save_parameters(folder / "net.params")
            trainer.save_states(folder / "net.states")
        return self.step(net, trainer)

    def read(self, folder):
        net, trainer = self.start()
        if self.sharded:
            trainer.load_sharded(folder)
        else:
            net.load_parameters(folder / "net.params")
            trainer.load_states(folder / "net.states")
        return self.step(net, trainer)


class Recommender:
    def __init__(self, name, rows="pairs", bits=None, **options):
        self.name, self.rows, self.bits, self.options = name, rows, bits, options

    def data(self, folder):
        if self.rows in CLICKS:
            return folder / "rows.txt"
        if self.rows == "events":
            rows = np.arange(600)
            return recommend.Interactions(rows % 75, (rows % 75 % 3) * 9 + rows**2 % 13, 1 + rows % 5, 3600 * rows)
        return recommend.Interactions(["ann", "ann", "bo", "bo", "cy"], ["007", "7", "7", "é", "007"], [5, 3, 4, 1, 2])

    def values(self, model, folder):
        if self.name == "skipgram":
            return [model.item_embeddings()]
        if self.rows == "events":
            rankings = model.recommend(3, 3), model.recommend(3, 3, keep_seen=True), model.recommend_for([1, 4], 3)
            return [model.predict(self.data(folder)[:9]), *([score for _, score in each] for each in rankings)]
        ranking = [] if self.rows in CLICKS else [[score for _, score in model.recommend("cy")]]
        return [model.predict(self.data(folder)), *ranking]

    def write(self, folder):
        if self.rows in CLICKS:
            self.data(folder).write_text(CLICKS[self.rows])
        model = recommend.models()[self.name](**self.options).fit(self.data(folder))
        (model.quantize(self.bits) if self.bits else model).save(folder / "model")
        return self.values(model, folder)

    def read(self, folder):
        return self.values(recommend.load(folder / "model"), folder)


class TwoStage(Recommender):
    def data(self, folder):
        users = ["ann", "ann", "bo", "bo", "cy", "dee", "ann", "cy", "dee", "bo"]
        rows = recommend.Interactions(users, list("abbcadecbe"), times=range(10))
        return rows.with_features({"cy": ["age=young"]}, {"b": ["size=big"]}).with_context({"device": "ppdpdpdpdp"})


SMALL = {"epochs": 3, "dim": 2}
FACTORS = "mf", "bpr", "als", "two-tower", "lightgcn", "sasrec"
COUNTS = "popular", "item-knn", "ease", "graph-filter", "transitions", "repeat"
OPTIMIZERS = "adadelta adagrad adam adamax ftml ftrl groupadagrad lamb nadam rmsprop signum".split()  # noqa: SIM905
SAMPLES = {
    "arrays-2-and-3": Arrays(),
    "export-10901": Exported(quantized=False),
    "export-10901-int8": Exported(quantized=True),
    "tables-1-int8": Tables(8),
    "tables-1-int4": Tables(4),
    "growing-1": Growing(),
    **{f"states-1-{name}": States(name) for name in OPTIMIZERS},
    **{f"states-1-{name}": States(name, momentum=0.9) for name in ("sgd", "nag", "dcasgd", "lars", "lbsgd")},
    "states-1-master-weights": States("adam", "float16", multi_precision=True),
    "states-1-roots": States("adagrad", "float16", stochastic_rounding=True),
    "states-1-loss-scale": States("sgd", "float16", scaled=True, multi_precision=True),
    "sharded-1": States("adam", sharded=True),
    "model-2-popular": Recommender("popular"),
    **{f"model-2-{name}": Recommender(name, **SMALL) for name in ("mf", "bpr", "als", "two-tower")},
    "model-2-skipgram": Recommender("skipgram", min_count=1, subsample=0, **SMALL),
    "model-2-mf-float16": Recommender("mf", dtype="float16", **SMALL),
    "model-2-mf-int4": Recommender("mf", bits=4, epochs=3, dim=8),
    "model-2-linear": Recommender("linear", "libsvm", epochs=3),
    "model-2-fm": Recommender("fm", "libffm", **SMALL),
    **{f"model-2-{name}": Recommender(name, "table", hidden=(3,), **SMALL) for name in ("wide-deep", "deepfm")},
    "model-2-dlrm": Recommender("dlrm", "table", hidden=(3,), linear=False, **SMALL),
    "model-2-dlrm-linear": Recommender("dlrm", "table", hidden=(3,), **SMALL),
    **{f"model-3-{name}": Recommender(name, "table", hidden=(3,), **SMALL) for name in ("dcn", "final-mlp")},
    "model-3-din": Recommender("din", "bags", hidden=(3,), **SMALL),
    "model-3-mmoe": Recommender("mmoe", "bags", hidden=(3,), other_labels=["bought"], **SMALL),
    "model-3-skipgram-subwords": Recommender("skipgram", subsample=0, subwords=True, cbow=True, **SMALL),
    "model-3-two-stage": TwoStage(
        "two-stage", retriever="popular", ranker="linear", context_columns="device", epochs=3
    ),
    "model-3-ffm": Recommender("ffm", "libffm", **SMALL),
    **{f"model-3-{name}": Recommender(name, "table", hidden=(3,), **SMALL) for name in ("wide-deep", "deepfm", "dlrm")},
    "model-3-linear": Recommender("linear", "libsvm", epochs=3),
    "model-3-fm": Recommender("fm", "libffm", **SMALL),
    "model-3-skipgram": Recommender("skipgram", min_count=1, subsample=0, **SMALL),
    **{f"model-3-{name}": Recommender(name, "events", **SMALL) for name in FACTORS},
    **{f"model-3-{name}": Recommender(name, "events", epochs=1) for name in COUNTS},
    "model-3-auto": Recommender("auto", "events", effort=1),
    "model-3-auto-clicks": Recommender("auto", "table", effort=1),
}

if __name__ == "__main__":
    for name, sample in SAMPLES.items():
        if not (HERE / name).exists():
            (HERE / name).mkdir()
            values = [np.asarray(each).tolist() for each in sample.write(HERE / name)]
            (HERE / name / "values.json").write_text(json.dumps(values) + "\n")
