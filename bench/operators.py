"""Every operator, small and large, forward and backward, eager and hybridized: python -m bench.operators [NAME ...]

The calls are those of the operators' tables of tests. Each time stands beside that of PyTorch's function of the same
name and result, of the table's NumPy answer, and of a copy of as many bytes. The worst come last.
"""

import contextlib
import dataclasses
import functools
import importlib.util
import itertools
import math
import random
import sys
import time
import warnings

import numpy as np

import mxcy as mx
from mxcy._core.dispatch import invoke, runs_before_a_plan
from mxcy.graph.node import Node
from tests.cases import as_list
from tests.odd.trials import KINDS, guessed_trial, valid_trials

# The values in a large call's largest array.
LARGE = 1 << 19
# Lengths grow by these factors in turn, so that rows end up of a usual width.
FACTORS = (16, 8, 4, 4, 2, 2, 2, 2)
LONGEST_SECONDS = 0.05
SIZES, MODES = ("small", "large"), ("eager", "eager_backward", "hybridized", "hybridized_backward")
OPERATORS = {kind.name: kind for kind in KINDS}


def largest_size(trial):
    """Return the size of the call's largest array, or raise if the call is not valid."""
    arrays = trial.arrays()
    specs = [array._spec for array in arrays]
    return max(spec.size for spec in [*specs, *trial.kind(**trial.attributes).infer(tuple(specs))])


def works(trial):
    try:
        if largest_size(trial) > LARGE:
            return False
        run = functools.partial(forward, trial.kind(**trial.attributes), tuple(trial.arrays()))
        return run() is not None and min(seconds_of(run) for _ in range(2)) < LONGEST_SECONDS
    except (mx.MXNetError, mx.StorageFallbackWarning):
        with contextlib.suppress(mx.MXNetError):
            mx.nd.waitall()
        return False


def stretched(trial, length, factor):
    """Yield the call with each axis of `length` repeated: as it is otherwise, and then with its attributes too."""

    def scaled(value):
        if isinstance(value, tuple):
            return tuple(map(scaled, value))
        return value * factor if type(value) is int and value == length else value

    inputs = [(np.tile(x, [factor if n == length else 1 for n in x.shape]), stype) for x, stype in trial.inputs]
    yield dataclasses.replace(trial, inputs=inputs)
    attributes = {name: scaled(value) for name, value in trial.attributes.items()}
    yield dataclasses.replace(trial, inputs=inputs, attributes=attributes, expect=None)


def enlarged(trial):
    for factor in FACTORS:
        shapes = [x.shape for x, _ in trial.inputs] or [trial.attributes.get("shape") or ()]
        for length in sorted({length for shape in shapes for length in shape if length > 1}):
            growth = max(factor ** shape.count(length) for shape in shapes)
            if largest_size(trial) * growth <= LARGE:
                trial = next(filter(works, stretched(trial, length, factor)), trial)
    return trial


@functools.cache
def trial_of(name, size):
    """Return an operator's call, or None if neither its tables nor its rules give one."""
    if size == "large":
        return trial_of(name, "small") and enlarged(trial_of(name, "small"))
    rng, kind = random.Random(name), OPERATORS[name]
    guesses = filter(None, (guessed_trial(rng, kind) for _ in range(10)))

    def plainness(trial):
        shapes = [x.shape for x, _ in trial.inputs] or [(1,)]
        is_odd = any(not x.size or not np.isfinite(x).all() or x.dtype == np.float64 for x, _ in trial.inputs)
        return (
            is_odd,
            sum(stype != "default" for _, stype in trial.inputs),
            len(shapes[0]) < 2,
            math.prod(shapes[0]) > 999,
        )

    with warnings.catch_warnings(action="error", category=mx.StorageFallbackWarning):
        return next(filter(works, itertools.chain(sorted(valid_trials()[kind], key=plainness), guesses)), None)


def forward(op, arrays):
    results = invoke(op, arrays)
    mx.nd.waitall()
    return results


def step_of(trial, mode):
    """Return a function that makes the call and waits for it, or None if the operator cannot run in that way."""
    op, arrays = trial.kind(**trial.attributes), tuple(trial.arrays())
    call = functools.partial(invoke, op, arrays)
    if mode.startswith("hybridized"):
        node = Node(op, [mx.sym.var(f"x{at}")._heads[0] for at in range(len(arrays))])
        call = functools.partial(mx.nd.CachedOp(mx.sym.Symbol(node.outputs[: op.visible_outputs])), *arrays)

    def plain():
        call()
        mx.nd.waitall()

    def with_gradient():
        with mx.autograd.record():
            results = call()
        mx.autograd.backward(results, heads)
        mx.nd.waitall()

    step = with_gradient if mode.endswith("backward") else plain
    try:
        for at, array in enumerate(arrays if step is with_gradient else ()):
            if array._spec.dtype.kind == "f" and array.stype == "default" and at not in op.mutated:
                array.attach_grad()
        heads = [mx.nd.ones(result.shape, dtype=result.dtype) for result in as_list(call())]
        # Until what recurs has been compiled, unless it is so slow that this cannot matter.
        for run in range(runs_before_a_plan(tuple(array._spec for array in arrays)) + 1):
            if seconds_of(step) > 0.001 and run > 3:
                break
    except mx.MXNetError:
        return None
    return step


def seconds_of(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def quickest(function):
    times, deadline = [], time.perf_counter() + 0.005
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(seconds_of(function))
    return min(times)


def peers_of(trial):
    """Return the other ways to do the forward pass, by name."""
    values = [x for x, _ in trial.inputs]
    results = [each.asnumpy() for each in as_list(invoke(trial.kind(**trial.attributes), tuple(trial.arrays())))]
    source = np.ones(sum(x.nbytes for x in values + results) // 2, np.uint8)
    peers = {"copy": source.copy}
    # A view would be no answer, since the operator makes an array of its own.
    candidates = (
        {"NumPy": lambda: [np.require(x, requirements="CO") for x in as_list(trial.expect(*values))]}
        if trial.expect
        else {}
    )
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        if function := getattr(torch, trial.kind.name.removeprefix("broadcast_").removeprefix("elemwise_"), None):
            candidates["PyTorch"] = functools.partial(function, *map(torch.from_numpy, values))
    for name, call in candidates.items():
        # An answer may hold only for the table's own shapes, and a name may mean something else.
        with contextlib.suppress(Exception):
            if seconds_of(call) < 1 and np.allclose(as_list(call())[0], results[0], 1e-3, 1e-3, equal_nan=True):
                peers[name] = call
    return peers


def row_of(name, size):
    """Return how many times slower than its best peer the operator is, and a line of the table."""
    trial = trial_of(name, size)
    ours = [step and quickest(step) for step in (step_of(trial, mode) for mode in MODES)]
    theirs = {peer: quickest(call) for peer, call in peers_of(trial).items()}
    best = min([seconds for peer, seconds in theirs.items() if peer != "copy"] or theirs.values())
    times = [*ours, *map(theirs.get, ("PyTorch", "NumPy", "copy"))]
    columns = "".join(f"{1e6 * seconds:10.1f}" if seconds else f"{'':10}" for seconds in times)
    shapes = " ".join("x".join(map(str, x.shape)) for x, _ in trial.inputs[:3])
    return ours[0] / best, f"{name:40}{columns}{ours[0] / best:8.1f}  {shapes}"


def main(names):
    warnings.simplefilter("ignore")
    print("With no call to time:", *(name for name in names if not trial_of(name, "small")))
    for size in SIZES:
        titles = "eager", "backward", "hybrid", "backward", "PyTorch", "NumPy", "copy"
        print(f"\n{size + ', in microseconds':40}{''.join(f'{title:>10}' for title in titles)}{'ratio':>8}")
        for _, line in sorted(row_of(name, size) for name in names if trial_of(name, "small")):
            print(line)


if __name__ == "__main__":
    main(sys.argv[1:] or list(OPERATORS))
