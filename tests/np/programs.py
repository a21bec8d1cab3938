"""Small programs on `np`, `npx` and Gluon, in the manner of textbooks. Each returns the numbers that it arrives at.

Run under MXNet, as `python -m tests.np.programs`, this records MXNet's.
"""

import json
import math
from pathlib import Path

import numpy

RECORDING = Path(__file__).with_name("programs_from_mxnet.json")
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def noise(mx, *shape, seed=0):
    return mx.np.array(numpy.random.RandomState(seed).randn(*shape), "float32")


def ids(mx, limit, *shape, seed=0):
    return mx.np.array(numpy.random.RandomState(seed).randint(0, limit, shape), "float32")


def train(mx, net, loss, hybridize, optimizer="sgd", rate=0.1):
    """Return the losses of a few steps from the same weights, and of a prediction after them."""
    net.initialize()
    loss()
    for seed, parameter in enumerate(net.collect_params(".*weight").values()):
        parameter.set_data(noise(mx, *parameter.shape, seed=seed) * 0.3)
    net.hybridize(hybridize)
    trainer, seen = mx.gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": rate}), []
    for _ in range(3):
        with mx.autograd.record():
            losses = loss()
        losses.backward()
        trainer.step(losses.size)
        assert type(losses) is mx.np.ndarray
        seen.append(float(losses.mean()))
    return [*seen, loss().mean().item()]


@program
def softmax_regression_by_hand(mx, hybridize):
    np, x, y = mx.np, noise(mx, 8, 2, 3), ids(mx, 4, 8).astype("int32")
    weights = [noise(mx, 6, 4, seed=1), np.zeros(4)]
    for each in weights:
        each.attach_grad()
    seen = []
    for _ in range(3):
        with mx.autograd.record():
            odds = np.exp(np.dot(x.reshape((-1, weights[0].shape[0])), weights[0]) + weights[1])
            chances = odds / odds.sum(1, keepdims=True)
            losses = -np.log(chances[range(len(chances)), y])
        losses.backward()
        norm = math.sqrt(sum((each.grad**2).sum() for each in weights))
        for each in weights:
            each.grad[:] *= 1 / norm
            each[:] = each - 0.5 * each.grad
        right = chances.argmax(axis=1).astype(y.dtype) == y
        seen += [float(losses.sum()), float(right.astype(y.dtype).sum())]
    return seen


@program
def convolutional_network(mx, hybridize):
    nn, net = mx.gluon.nn, mx.gluon.nn.HybridSequential()
    net.add(nn.Conv2D(3, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(), nn.Conv2DTranspose(2, 2))
    net.add(nn.LeakyReLU(0.1), nn.GlobalAvgPool2D(), nn.Flatten(), nn.Dense(4, "tanh"), nn.LayerNorm(), nn.Dense(3))
    x, y, loss = noise(mx, 4, 2, 6, 6), ids(mx, 3, 4), mx.gluon.loss.SoftmaxCrossEntropyLoss()
    return train(mx, net, lambda: loss(net(x), y), hybridize)


@program
def hybrid_forward_with_np(mx, hybridize):
    class Gated(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(5, -1), allow_deferred_init=True)
            self.out_weight = self.params.get("out_weight", shape=(-1, 2), allow_deferred_init=True)
            self.gate = mx.gluon.nn.Dense(1)

        def hybrid_forward(self, F, x, weight, out_weight):
            hidden = F.npx.relu(F.npx.fully_connected(x, weight, num_hidden=5, no_bias=True))
            return F.np.dot(F.np.where(hidden > 0.1, hidden, -hidden) * F.npx.sigmoid(self.gate(x)), out_weight)

    net, x, y, loss = Gated(), noise(mx, 6, 3), noise(mx, 6, 2, seed=1), mx.gluon.loss.L2Loss()
    return train(mx, net, lambda: loss(net(x), y), hybridize, "adam", 0.05)


@program
def attention_with_a_plain_forward(mx, hybridize):
    np, npx, nn = mx.np, mx.npx, mx.gluon.nn

    class Attention(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.table, self.mix, self.out = nn.Embedding(9, 4), nn.Dense(12, flatten=False), nn.Dense(9)
            self.places = np.zeros((1, 20, 4))
            self.places[:, :, 0::2] = np.sin(np.arange(20).reshape(-1, 1) / np.power(100, np.arange(0, 4, 2) / 4))

        def forward(self, tokens, lengths):
            x = self.table(tokens) + self.places[:, : tokens.shape[1], :].as_in_ctx(tokens.ctx)
            heads = self.mix(x).reshape(*x.shape[:2], 2, -1).transpose(0, 2, 1, 3).reshape(-1, x.shape[1], 6)
            query, key, value = np.split(heads, 3, axis=2)
            scores = npx.batch_dot(query, key, transpose_b=True) / math.sqrt(query.shape[-1])
            limits = lengths.repeat(2, axis=0).repeat(scores.shape[1])
            masked = npx.sequence_mask(scores.reshape(-1, scores.shape[-1]), limits, True, value=-1e6, axis=1)
            return self.out((npx.softmax(masked).reshape(scores.shape) @ value)[:, -1].reshape(len(x), -1))

    net, tokens, lengths, loss = Attention(), ids(mx, 9, 3, 5), np.array([5, 2, 3]), mx.gluon.loss.SoftmaxCELoss()
    return train(mx, net, lambda: loss(net(tokens, lengths), tokens[:, 0]), hybridize, rate=0.5)


@program
def sequence_to_sequence(mx, hybridize):
    np, npx, gluon = mx.np, mx.npx, mx.gluon

    class MaskedLoss(gluon.loss.SoftmaxCELoss):
        def forward(self, scores, labels, lengths):
            weights = npx.sequence_mask(np.expand_dims(np.ones_like(labels), axis=-1), lengths, True, axis=1)
            return super().forward(scores, labels, weights)

    class Translator(gluon.nn.Block):
        def __init__(self):
            super().__init__()
            self.table, self.out = gluon.nn.Embedding(7, 3), gluon.nn.Dense(7, flatten=False)
            self.encoder, self.decoder = gluon.rnn.GRU(4, 2), gluon.rnn.LSTM(4, bidirectional=True)

        def forward(self, tokens):
            x = self.table(tokens).swapaxes(0, 1)
            _, state = self.encoder(x, self.encoder.begin_state(batch_size=x.shape[1], ctx=x.ctx))
            context = np.broadcast_to(state[0][-1], (x.shape[0], *state[0].shape[1:]))
            return self.out(self.decoder(np.concatenate((npx.one_hot(tokens.T, 7), context), 2))).swapaxes(0, 1)

    net, tokens, loss = Translator(), ids(mx, 7, 3, 4), MaskedLoss()
    return train(mx, net, lambda: loss(net(tokens), tokens, np.array([4, 1, 2])), hybridize, "adagrad")


@program
def factorization_machine(mx, hybridize):
    np, nn = mx.np, mx.gluon.nn

    class Machine(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.factors, self.linear, self.out = nn.Embedding(12, 3), nn.Embedding(12, 1), nn.Dense(1)

        def forward(self, x):
            pairs = np.sum(self.factors(x), axis=1) ** 2 - np.sum(self.factors(x) ** 2, axis=1)
            return self.out(self.linear(x).sum(1)) + 0.5 * pairs.sum(1, keepdims=True)

    net, loss = Machine(), mx.gluon.loss.SigmoidBinaryCrossEntropyLoss()
    batches = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(ids(mx, 12, 6, 3), ids(mx, 2, 6)), 4)
    x, y = (mx.gluon.utils.split_and_load(each, [mx.cpu()])[0] for each in next(iter(batches)))
    seen = train(mx, net, lambda: loss(net(x), y), hybridize, "rmsprop", 0.01)
    metrics = mx.metric.RMSE(), mx.metric.Accuracy()
    metrics[0].update([y], [net(x).reshape(-1)])
    metrics[1].update([y], [net(x)[:, 0] > 0])
    return seen + [float(each.get()[1]) for each in metrics]


@program
def own_layer_and_initializer(mx, hybridize):
    np = mx.np

    class Clipped(mx.init.Initializer):
        def _init_weight(self, name, data):
            data[:] = noise(mx, *data.shape)
            data *= np.abs(data) >= 0.5

    class Linear(mx.gluon.nn.Block):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(3, 2))
            self.fixed = self.params.get_constant("fixed", np.array([1, 2]))

        def forward(self, x):
            x = np.dot(x, self.weight.data(ctx=x.ctx)) * self.fixed.data()
            while np.abs(x).sum() > 1:
                x = x / 2
            return x.sum()

    net = Linear()
    net.initialize(Clipped())
    net.weight.data()[:] += 1
    net.weight.data()[0, 0] = 4
    with mx.autograd.record():
        total = net(noise(mx, 2, 3))
    total.backward()
    return [total.item(), *net.weight.data().reshape(-1).tolist(), *net.weight.grad().reshape(-1).tolist()]


@program
def losses(mx, hybridize):
    x, y, seen = noise(mx, 3, 4), mx.np.sign(noise(mx, 3, 4, seed=1)), []
    for name in ("L1Loss", "L2Loss", "SigmoidBCELoss"):
        loss = getattr(mx.gluon.loss, name)()
        loss.hybridize(hybridize)
        seen += loss(x, y).tolist() + loss(x[0], y[0]).tolist()
    return seen


def on_symbols_too(np, npx, x):
    rows = np.concatenate([npx.relu(x) * 2 + 1, 1 - np.exp(-x) / (np.abs(x) + 3), 2**x - x**2 % 3], axis=1)
    cube = npx.reshape(rows.reshape(-1, 12), (-2, -6, 3, -1)).transpose(0, 2, 1)
    pairs = np.matmul(cube, np.flip(cube, 1).swapaxes(1, 2))[:, 0]
    return np.stack([pairs, npx.sigmoid(cube.sum(axis=2) - cube.mean(axis=2)) + cube.max(axis=2)], 1).T


if __name__ == "__main__":
    import mxnet

    mxnet.npx.set_np()
    found = {name: each(mxnet, False) for name, each in PROGRAMS.items()}
    graph = on_symbols_too(mxnet.sym.np, mxnet.sym.npx, mxnet.sym.var("data").as_np_ndarray())
    RECORDING.write_text(json.dumps(found | {"graph": json.loads(graph.tojson())}) + "\n")
