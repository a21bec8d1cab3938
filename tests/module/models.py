"""Small models, and their training written out in NumPy."""

import numpy as np
import scipy.special

import mxcy as mx

ONE, THREE = [mx.cpu()], [mx.cpu(at) for at in range(3)]
_rng = np.random.default_rng(1)
X = _rng.normal(size=(14, 4)).astype("float32")
Y = _rng.integers(0, 3, 14).astype("float32")
START = {
    "hidden_weight": _rng.normal(size=(5, 4)),
    "hidden_bias": _rng.normal(size=5),
    "top_weight": _rng.normal(size=(3, 5)),
    "top_bias": _rng.normal(size=3),
}
SGD = {"learning_rate": 0.5, "momentum": 0.9, "wd": 0.1}


def lower(data):
    return mx.sym.tanh(mx.sym.FullyConnected(data, num_hidden=5, name="hidden"))


def upper(data):
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(data, num_hidden=3, name="top"), name="softmax")


def classifier():
    return upper(lower(mx.sym.var("data")))


def arrays(values):
    return {name: mx.nd.array(each) for name, each in values.items()}


def batch(rows):
    return mx.io.DataBatch([mx.nd.array(X[rows])], [mx.nd.array(Y[rows])])


def ready(contexts=ONE, kvstore="local", bind=None, **options):
    module = mx.mod.Module(classifier(), context=contexts, **options)
    module.bind([("data", (7, 4))], [("softmax_label", (7,))], **bind or {})
    module.init_params(arg_params=arrays(START))
    module.init_optimizer(kvstore, "sgd", SGD)
    return module


def train(module, *batches):
    for rows in batches:
        module.forward_backward(batch(rows))
        module.update()
    return module


def forward(weights, x):
    hidden = np.tanh(x @ weights["hidden_weight"].T + weights["hidden_bias"])
    return hidden, scipy.special.softmax(hidden @ weights["top_weight"].T + weights["top_bias"], axis=1)


def gradients(weights, rows):
    hidden, chances = forward(weights, X[rows])
    top = chances - np.eye(3)[Y[rows].astype(int)]
    low = top @ weights["top_weight"] * (1 - hidden**2)
    return {
        "data": low @ weights["hidden_weight"],
        "hidden_weight": low.T @ X[rows],
        "hidden_bias": low.sum(0),
        "top_weight": top.T @ hidden,
        "top_bias": top.sum(0),
    }


def trained(*batches, fixed=()):
    """The weights after steps of `SGD`, with gradients divided by 7 and no decay of biases."""
    weights, speeds = dict(START), dict.fromkeys(START, 0)
    for rows in batches:
        grads = gradients(weights, rows)
        for name in weights.keys() - fixed:
            speeds[name] = 0.9 * speeds[name] - 0.5 * (grads[name] / 7 + 0.1 * name.endswith("weight") * weights[name])
            weights[name] = weights[name] + speeds[name]
    return weights


def assert_close(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for name in expected:
            assert_close(found[name], expected[name])
    else:
        assert found.shape == np.shape(expected)
        np.testing.assert_allclose(found.asnumpy(), np.asarray(expected), rtol=1e-4, atol=1e-5)
