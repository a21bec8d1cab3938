"""Programs that run on MXNet and on mxcy alike. To renew `from_mxnet/`, run this file with MXNet 1.9.1."""

import json
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("from_mxnet")


def values(*shape, seed=0):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


SCORES, OTHER, WEIGHTS = values(3, 2) * 3, values(3, 2, seed=1), np.float32([[1], [0.5], [2]])
CHANCES, SIGNS, COUNTS = np.abs(OTHER), np.sign(OTHER), np.float32([[1, 2], [3, 7], [1, 4]])
LOSSES = [
    ("L2Loss", {}, (SCORES, OTHER.ravel())),
    ("L2Loss", {"weight": 3.0, "batch_axis": 1}, (SCORES, OTHER, WEIGHTS)),
    ("L2Loss", {}, (SCORES[:, 0], OTHER[:, :1])),
    ("L1Loss", {"weight": 2.0}, (SCORES, OTHER, WEIGHTS)),
    ("HuberLoss", {"rho": 0.7}, (SCORES, OTHER)),
    ("SigmoidBCELoss", {}, (SCORES * 40, CHANCES, WEIGHTS)),
    ("SigmoidBCELoss", {}, (SCORES, CHANCES, None, OTHER[:1] + 2)),
    ("SigmoidBCELoss", {"from_sigmoid": True}, (np.abs(SCORES) / 3, CHANCES)),
    ("SigmoidBCELoss", {"from_sigmoid": True}, (np.abs(SCORES) / 3, CHANCES, WEIGHTS, OTHER[:1] + 2)),
    ("LogisticLoss", {}, (SCORES, SIGNS)),
    ("LogisticLoss", {"label_format": "binary"}, (SCORES, (SIGNS + 1) / 2)),
    ("SoftmaxCELoss", {"weight": 2.0}, (SCORES, np.float32([1, 0, 1]), WEIGHTS)),
    ("SoftmaxCELoss", {"axis": 1}, (values(3, 4, 2), COUNTS % 4)),
    ("SoftmaxCELoss", {"sparse_label": False, "from_logits": True}, (SCORES, CHANCES)),
    ("KLDivLoss", {}, (SCORES, CHANCES)),
    ("KLDivLoss", {"from_logits": False, "axis": 0}, (SCORES, CHANCES)),
    ("HingeLoss", {"margin": 0.5}, (SCORES, SIGNS)),
    ("SquaredHingeLoss", {}, (SCORES, SIGNS, WEIGHTS)),
    ("TripletLoss", {"weight": 2.0}, (OTHER, SCORES, CHANCES * 2)),
    ("PoissonNLLLoss", {}, (SCORES, COUNTS, WEIGHTS)),
    ("PoissonNLLLoss", {"from_logits": False}, (CHANCES, COUNTS)),
    ("CosineEmbeddingLoss", {"margin": -0.9}, (SCORES, OTHER, np.float32([1, -1, -1]), WEIGHTS)),
]


def loss_and_gradient(mx, name, options, inputs, hybridize=False):
    loss = getattr(mx.gluon.loss, name)(**options)
    loss.hybridize(hybridize)
    arrays = [None if each is None else mx.nd.array(each) for each in inputs]
    arrays[0].attach_grad()
    with mx.autograd.record():
        result = loss(*arrays)
    result.backward()
    return result.asnumpy().tolist(), arrays[0].grad.asnumpy().tolist()


IDS = np.float32([[0, 3], [3, 1], [5, 5], [2, 0]])


def model(mx, ctx=None):
    nn = mx.gluon.nn
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Embedding(7, 3, sparse_grad=True), nn.Flatten(), nn.Dense(4, "tanh"))
        net.add(nn.HybridLambda(lambda F, x: x * 2), nn.Activation("softsign"), nn.Dense(1, use_bias=False))
    net.initialize(ctx=ctx)
    net(mx.nd.array(IDS))
    for seed, parameter in enumerate(net.collect_params().values()):
        parameter.set_data(mx.nd.array(values(*parameter.shape, seed=seed)))
    return net


def steps(mx, net, trainer, batches, contexts=None):
    contexts, loss = contexts or [mx.cpu()], mx.gluon.loss.L2Loss()
    for batch in batches:
        ids, labels = (mx.gluon.utils.split_and_load(x, contexts) for x in ((IDS + batch) % 7, values(4, seed=batch)))
        with mx.autograd.record():
            losses = [loss(net(x), y) for x, y in zip(ids, labels)]
        mx.autograd.backward(losses)
        trainer.step(4)


def weights(net, ctx=None):
    return np.concatenate([each.data(ctx).asnumpy().ravel() for each in net.collect_params().values()]).tolist()


OPTIMIZERS = {
    "sgd": {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01, "rescale_grad": 2.0},
    "adam": {"learning_rate": 0.05, "wd": 0.01},
    "adagrad": {"learning_rate": 0.1, "clip_gradient": 0.05},
}


def trained(mx, optimizer, contexts=None, hybridize=False, **options):
    net = model(mx, contexts)
    net.hybridize(hybridize)
    net[2].weight.lr_mult, net[2].bias.wd_mult = 0.5, 0
    steps(
        mx, net, mx.gluon.Trainer(net.collect_params(), optimizer, OPTIMIZERS[optimizer], **options), range(4), contexts
    )
    return net


SCHEDULES = [
    ("FactorScheduler", (2, 0.5, 0.02, 0.1)),
    ("FactorScheduler", (2, 0.5, 1e-8, 1, 3, 0.1)),
    ("MultiFactorScheduler", ([2, 5], 0.5, 1, 2, 0.1, "constant")),
    ("PolyScheduler", (8, 1, 2, 0.1, 2)),
    ("CosineScheduler", (8, 1, 0.1, 2)),
]


def record(mx):
    FOLDER.mkdir(exist_ok=True)
    net = model(mx)
    net.hybridize()
    results = {
        "output": net(mx.nd.array(IDS)).asnumpy().tolist(),
        "names": list(net.collect_params()),
        "losses": [loss_and_gradient(mx, *case) for case in LOSSES],
        "trained": {name: weights(trained(mx, name)) for name in OPTIMIZERS},
        "schedules": [list(map(getattr(mx.lr_scheduler, name)(*args), range(11))) for name, args in SCHEDULES],
    }
    net.export(str(FOLDER / "net"))
    net.save_parameters(str(FOLDER / "attributes.params"))
    (FOLDER / "results.json").write_text(json.dumps(results) + "\n")


def recorded(key):
    return json.loads((FOLDER / "results.json").read_text())[key]


if __name__ == "__main__":
    import mxnet

    record(mxnet)
