"""Models that one library exports, and the other loads and runs."""

import numpy as np


def _stacked(mx, *layers):
    net = mx.gluon.nn.HybridSequential()
    net.add(*layers)
    return net


def convnet(mx):
    nn = mx.gluon.nn
    layers = nn.Conv2D(4, 3, padding=1), nn.BatchNorm(), nn.PReLU(), nn.MaxPool2D(), nn.Conv2DTranspose(2, 2)
    return _stacked(mx, *layers, nn.Dropout(0.5), nn.Dense(3), nn.LayerNorm()), (2, 3, 6, 6)


def recurrent(mx):
    rnn = mx.gluon.rnn
    return _stacked(mx, mx.gluon.nn.Embedding(9, 3), rnn.LSTM(2, 2, bidirectional=True), rnn.GRU(2)), (4, 2)


def resnet(mx):
    vision = mx.gluon.model_zoo.vision
    return vision.ResNetV2(vision.BottleneckV2, [1, 1], [4, 4, 8], classes=3), (1, 3, 32, 32)


def mobilenet(mx):
    return mx.gluon.model_zoo.vision.MobileNetV2(0.125, classes=3), (1, 3, 32, 32)


def sparse(mx):
    def pooled(F, ids):
        rows = F.sparse.cast_storage(ids > 4, stype="csr")
        return F.sparse.dot(rows, F.ones((3, 2))) + F.sparse.sum(rows, axis=1, keepdims=True).tile((1, 2))

    net = mx.gluon.contrib.nn.HybridConcurrent()
    net.add(_stacked(mx, mx.gluon.nn.Embedding(9, 2, sparse_grad=True), mx.gluon.nn.Flatten()))
    net.add(mx.gluon.nn.HybridLambda(pooled))
    return net, (4, 3)


def control_flow(mx):
    class Loops(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            with self.name_scope():
                self.step = mx.gluon.nn.Dense(3, "tanh", in_units=3)

        def hybrid_forward(self, F, x):
            steps, last = F.contrib.foreach(lambda v, state: (v + state, self.step(v + state)), x, x.sum(0))
            _, (grown,) = F.contrib.while_loop(lambda v: v.abs().sum() < 40, lambda v: ([], [v * 2]), [last], 8)
            return F.contrib.cond(steps.sum() > 0, lambda: grown + 1, lambda: grown - 1)

    return Loops(), (4, 2, 3)


MODELS = {each.__name__: each for each in (convnet, recurrent, resnet, mobilenet, sparse, control_flow)}


def _input(mx, name):
    return mx.nd.array(np.random.RandomState(0).randint(0, 9, MODELS[name](mx)[1]))


def export(mx, name, folder):
    """Write the model's files, with seeded weights of few bits, and return its output."""
    net, x = MODELS[name](mx)[0], _input(mx, name)
    net.initialize()
    net.hybridize()
    net(x)
    for key, each in net.collect_params().items():
        wave = np.cos(np.arange(np.prod(each.shape)) % 23).reshape(each.shape).round(1)
        each.set_data(mx.nd.array(1 + wave / 2 if key.endswith(("var", "gamma")) else wave / 3))
    out = net(x)
    net.export(str(folder / name))
    net.save_parameters(str(folder / f"{name}.params"))
    arrays = {stype: out.flatten().tostype(stype) for stype in ("csr", "row_sparse")}
    mx.nd.save(str(folder / f"{name}.arrays"), arrays)
    return [out, out, out, *arrays.values()]


def _predicted(mx, prefix, x):
    module = mx.mod.Module.load(prefix, 0, label_names=None)
    module.bind([("data", x.shape)], for_training=False)
    module.forward(mx.io.DataBatch([x]))
    return module.get_outputs()[0]


def load(mx, name, folder):
    """Return the outputs of the exported graph as a block and as a module, and of the saved parameters and arrays."""
    x, prefix = _input(mx, name), str(folder / name)
    block = mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")
    # MXNet's Module cannot bind a while_loop, even from its own file.
    is_unbindable = (mx.__name__, name) == ("mxnet", "control_flow")
    predicted = block(x) if is_unbindable else _predicted(mx, prefix, x)
    net = MODELS[name](mx)[0]
    net.load_parameters(f"{prefix}.params")
    arrays = mx.nd.load(f"{prefix}.arrays")
    return [block(x), predicted, net(x), arrays["csr"], arrays["row_sparse"]]
