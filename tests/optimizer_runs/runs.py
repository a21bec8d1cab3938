"""Steps of each optimizer and update operator. Run by MXNet's interpreter, this writes `from_mxnet.json`."""

import json
from pathlib import Path

import numpy as np

RESULTS = Path(__file__).with_name("from_mxnet.json")
COMMON = {"wd": 0.05, "rescale_grad": 0.5, "clip_gradient": 0.4}
OPTIMIZERS = [
    ("adadelta", {}),
    ("adamax", {}),
    ("dcasgd", {"lamda": 3}),
    ("ftml", {}),
    ("lamb", {}),
    ("lamb", {"lower_bound": 0.1, "upper_bound": 0.5, "bias_correction": False}),
    ("lars", {"eta": 0.5, "eps": 0.1}),
    (
        "lars",
        {"eta": 0.5, "momentum": 0.8, "momentum_correction": False, "param_idx2name": {0: "a_weight", 1: "a_gamma"}},
    ),
    ("lars", {"eta": 0.5, "momentum": 0.8}),
    ("lbsgd", {"momentum": 0.8}),
    ("lbsgd", {"batch_scale": 2, "warmup_epochs": 1, "updates_per_epoch": 5}),
    ("lbsgd", {"batch_scale": 3, "warmup_strategy": "sqrt", "updates_per_epoch": 2, "begin_epoch": 2, "momentum": 0.8}),
    ("lbsgd", {"batch_scale": 2, "warmup_strategy": "power2", "updates_per_epoch": 2}),
    ("lbsgd", {"batch_scale": 2, "warmup_strategy": "lars", "momentum": 0.8}),
    ("nag", {}),
    ("nag", {"momentum": 0.8}),
    ("nadam", {}),
    ("rmsprop", {}),
    ("rmsprop", {"centered": True, "clip_weights": 0.9}),
    ("signum", {"momentum": 0}),
    ("signum", {"wd_lh": 0.2}),
]
# The name, the number of states, and the attributes besides `COMMON`.
OPERATORS = [
    ("nag_mom_update", 1, {"lr": 0.1, "momentum": 0.8}),
    ("signsgd_update", 0, {"lr": 0.1}),
    ("signum_update", 1, {"lr": 0.1, "momentum": 0.8, "wd_lh": 0.2}),
    ("rmsprop_update", 1, {"lr": 0.1, "clip_weights": 0.9}),
    ("rmspropalex_update", 3, {"lr": 0.1}),
    ("ftml_update", 3, {"lr": 0.1, "t": 3, "clip_grad": 0.4}),
    ("lamb_update_phase1", 2, {"t": 3}),
    ("mp_lamb_update_phase1", 2, {"t": 3, "bias_correction": False}),
    ("mp_sgd_update", 0, {"lr": 0.1}),
    ("mp_sgd_mom_update", 1, {"lr": 0.1, "momentum": 0.8}),
    ("mp_nag_mom_update", 1, {"lr": 0.1, "momentum": 0.8}),
]


def values(number):
    return np.sin(np.arange(1, 5).reshape(2, 2) * (number + 1.3))


def run_optimizer(mx, name, options, scheduled):
    schedule = mx.lr_scheduler.FactorScheduler(1, 0.8) if scheduled else None
    settings = {"learning_rate": 0.1, "lr_scheduler": schedule, **COMMON} if scheduled else {}
    update = mx.optimizer.get_updater(mx.optimizer.create(name, **settings, **options))
    # MXNet corrects the momentum of LARS for the first weight alone.
    count = 1 if name == "lars" and "momentum_correction" not in options else 2
    weights = [mx.nd.array(values(-at)) for at in range(count)]
    for step in range(6):
        for at, weight in enumerate(weights):
            update(at, mx.nd.array(values(2 * step + at + 1)), weight)
    return [weight.asnumpy() for weight in weights]


def operands(mx, name, state_count):
    narrow = "float16" if name.startswith("mp_") else "float32"
    weight, grad = (mx.nd.array(values(at), dtype=narrow) for at in range(2))
    states = [mx.nd.array(abs(values(2 + at)) + (at == 0)) for at in range(state_count)]
    return [weight, grad, *states, *([mx.nd.array(values(0))] if narrow == "float16" else [])]


def attributes_of(name, attributes):
    return {**COMMON, **attributes} if name != "ftml_update" else {"wd": 0.05, "rescale_grad": 0.5, **attributes}


def run_operator(mx, name, state_count, attributes):
    inputs = operands(mx, name, state_count)
    result = getattr(mx.nd, name)(*inputs, **attributes_of(name, attributes), out=None if "lamb" in name else inputs[0])
    return [array.asnumpy() for array in (result, *inputs[2:])]


def run_lamb_phase2(mx):
    array, found = mx.nd.array, []
    for norms, bounds in (((3, 2), {}), ((0, 2), {}), ((3, 0), {}), ((0, 2), {"lower_bound": 1, "upper_bound": 2})):
        r1, r2, g, master = array(norms[:1]), array(norms[1:]), array(values(1)), array(values(0))
        found.append(mx.nd.lamb_update_phase2(master, g, r1, r2, lr=0.1, **bounds).asnumpy())
        narrow = mx.nd.mp_lamb_update_phase2(master.astype("float16"), g, r1, r2, master, lr=0.1, **bounds)
        found.append(narrow.asnumpy())
    return found


def runs(mx):
    """Return the functions that compute each result, by name."""
    found = {"lamb_update_phase2": lambda: run_lamb_phase2(mx)}
    for at, case in enumerate(OPTIMIZERS):
        for scheduled in (False, True):
            found[f"{case[0]}-{at}{'-scheduled' * scheduled}"] = lambda a=(*case, scheduled): run_optimizer(mx, *a)
    return found | {case[0]: lambda case=case: run_operator(mx, *case) for case in OPERATORS}


if __name__ == "__main__":
    import mxnet

    results = {name: np.ravel(run()).astype(float).round(6).tolist() for name, run in runs(mxnet).items()}
    RESULTS.write_text(json.dumps(results) + "\n")
