"""The smallest model under the interface: it learns a number for each id. Its data is a pair of arrays."""

import numpy as np

import mxcy as mx
from mxcy import gluon, recommend


class Toy(recommend.GradientModel, name="toy"):
    dim: int = recommend.option(2, 1, 8)

    metric = "rmse"
    defaults = {"learning_rate": 0.3, "regularization": 0.01}
    candidates = ({"regularization": 3.0}, {"regularization": 0.01})
    most_epochs = 4

    def prepare(self, data):
        self.rows = 0
        return self.extend(data)

    def extend(self, data):
        self.rows = max(self.rows, int(data[0].max()) + 1)
        return data

    def state(self):
        return {"rows": self.rows}

    def restore(self, state):
        self.rows = state["rows"]

    def build(self):
        network = gluon.nn.HybridSequential()
        network.add(gluon.nn.Embedding(self.rows, self.dim, sparse_grad=True), gluon.nn.Dropout(0.05))
        network.add(gluon.nn.Dense(1))
        return network

    def batches(self, examples, rng):
        for rows in np.array_split(rng.permutation(len(examples[0])), 8):
            yield examples[0][rows], examples[1][rows]

    def loss(self, F, ids, targets):
        scores = self.network(ids).reshape(-1)
        return F.square(scores - targets) + self.setting["regularization"] * F.square(scores)

    def hold_out(self, examples, rng):
        return [each[40:] for each in examples], [each[:40] for each in examples]

    def validate(self, held_out):
        return recommend.metrics.rmse(held_out[1], self.predict(held_out))

    def predict(self, data):
        return self.network(mx.nd.array(data[0], self.context)).asnumpy().ravel()

    def evaluate(self, data):
        baseline = recommend.metrics.rmse(data[1], 0)
        return recommend.Metrics({"rmse": self.validate(data)}, {"rmse": baseline}, "zero")


def toy_data(ids=20, rows=400, seed=0):
    chosen = np.random.default_rng(seed).integers(ids, size=rows)
    return chosen, np.sin(chosen).astype(np.float32)


def weights_of(model):
    return {name: each.data().asnumpy().tobytes() for name, each in model.network.collect_params().items()}
