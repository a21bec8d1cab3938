"""Small models that run on mxcy and on MXNet alike.

Run as a script with MXNet 1.9.1, this writes `fixtures/symbols`: each model's JSON, and what MXNet computes for it.
"""

import json
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parent / "fixtures" / "symbols"


def convnet(mx):
    sym = mx.sym
    net = sym.Convolution(sym.var("data"), kernel=(2, 2), num_filter=2, no_bias=True)
    net = sym.LeakyReLU(sym.BatchNorm(net, fix_gamma=False, name="norm"), act_type="prelu")
    net = sym.Pooling(net, kernel=(2, 2), stride=(1, 1), pool_type="avg").flatten()
    with mx.AttrScope(ctx_group="top"):
        net = sym.FullyConnected(net, num_hidden=3, lr_mult=0.5)
    return sym.SoftmaxOutput(net, name="softmax"), {"data": (2, 1, 4, 4)}


def towers(mx):
    sym = mx.sym
    table = sym.var("table", wd_mult=0, init=mx.init.Normal(0.5))
    user, item = sym.split(sym.var("ids"), num_outputs=2, squeeze_axis=True)
    left, right = (sym.Embedding(each, table, input_dim=3, output_dim=2) for each in (user, item))
    both = sym.concat(left * right, -left, 1 - sym.maximum(right, 0.25) / 2, sym.stop_gradient(right) ** 2)
    hidden = sym.add_n(both, sym.tanh(both)) + sym.zeros((0, 8))
    score = sym.dot(hidden, sym.var("w", shape=(8, 1)))
    heads = [sym.LinearRegressionOutput(score, name="fit"), hidden.reshape((-1, 4)).sum(axis=1)]
    return sym.Group(heads), {"ids": (3, 2)}


def from_2016(mx):
    """A file in the format of MXNet 0.8: it has no version, no auxiliary inputs, and `param` beside `attr`."""

    def node(op, name, *inputs, attr=None, **param):
        record = {"op": op, "param": param, "name": name, "inputs": [[at, 0] for at in inputs]}
        return {**record, "backward_source_id": -1, **({"attr": attr} if attr else {})}

    nodes = [
        node("null", "data", attr={"ctx_group": "first"}),
        node("null", "fc_weight"),
        node("null", "fc_bias", attr={"wd_mult": "0"}),
        node("FullyConnected", "fc", 0, 1, 2, attr={"weight_lr_mult": "2"}, num_hidden="3", no_bias="false"),
        node("null", "bn_gamma"),
        node("null", "bn_beta"),
        node("BatchNorm", "bn", 3, 4, 5, eps="0.01", fix_gamma="0"),
        node("Reshape", "flat", 6, shape="(2L,6L)"),
        node("argmax", "best", 7, axis="-1"),
    ]
    document = {"nodes": nodes, "arg_nodes": [0, 1, 2, 4, 5], "heads": [[7, 0], [8, 0]]}
    return mx.sym.load_json(json.dumps(document)), {"data": (4, 2)}


MODELS = [convnet, towers, from_2016]


def build(model, mx):
    with mx.name.NameManager():
        return model(mx)


def facts(mx, symbol, shapes):
    """Return what a user can see of a symbol, and of one training step on seeded values."""
    wanted = {name: "write" for name in symbol.list_arguments() if name not in ("ids", "softmax_label")}
    executor = symbol.simple_bind(mx.cpu(), wanted, **shapes)
    rng = np.random.RandomState(0)
    for name, array in sorted(executor.arg_dict.items()):
        array[:] = mx.nd.array(rng.uniform(-1, 1, array.shape) if name in wanted else rng.randint(0, 3, array.shape))
    outputs = executor.forward(is_train=True)
    executor.backward([mx.nd.array(rng.uniform(-1, 1, output.shape)) for output in outputs])
    mx.nd.waitall()
    arrays = {**executor.output_dict, **executor.aux_dict, **{f"{k} grad": executor.grad_dict[k] for k in wanted}}
    # MXNet's value for this one disagrees with its own finite differences.
    arrays.pop("leakyrelu0_gamma grad", None)
    notes = {
        name: {key: value for key, value in attrs.items() if key.startswith("__")}
        for name, attrs in symbol.attr_dict().items()
    }
    return {
        "arguments": symbol.list_arguments(),
        "auxiliary": symbol.list_auxiliary_states(),
        "internals": symbol.get_internals().list_outputs(),
        "annotations": {name: attrs for name, attrs in notes.items() if attrs},
        "shapes": [list(map(list, group)) for group in symbol.infer_shape(**shapes)],
        "values": {name: array.asnumpy().astype(float).round(6).ravel().tolist() for name, array in arrays.items()},
    }


if __name__ == "__main__":
    import mxnet

    for each in MODELS:
        built = build(each, mxnet)
        built[0].save(str(FIXTURES / f"{each.__name__}-symbol.json"))
        (FIXTURES / f"{each.__name__}-facts.json").write_text(json.dumps(facts(mxnet, *built), sort_keys=True) + "\n")
