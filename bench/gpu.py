"""Time the GPU back end beside PyTorch on the same GPU, against its targets. Run `python -m bench.gpu`."""

import argparse
import itertools
import math
import statistics
import sys
import time
import traceback
from typing import NamedTuple

import numpy as np

import mxcy as mx
from bench import gpu_operators, gpu_sasrec, programs
from bench.problems import BATCH_COUNT, Problem, scaled
from bench.recommenders import generated, timed

# Batches that fill a large GPU. The tables and layers are those of the CPU's benchmarks.
BATCHES = {"mf": 262_144, "fm": 65_536, "bags": 16_384, "dlrm": 32_768}
TABLE_ROWS, WIDTH, BAG = 10_000_000, 64, 20
# The rows that a step touches: many for the bandwidth, and a batch's worth for the comparison with a dense step.
MANY_ROWS, BATCH_ROWS = 1_000_000, 65_536
STATES = {"sgd": 0, "adagrad": 1, "adam": 2}
# Calls go round this many sets of ids, so that they do not find their rows in the cache.
ID_SETS = 4
ROUNDS = 5
RECOMMENDERS, RATINGS, EPOCHS = ("als", "lightgcn", "sasrec", "two-tower", "bpr", "mf"), 1_000_000, 2
NO_PEER = "SKIPPED beside PyTorch, which is missing or sees no GPU"


class Figure(NamedTuple):
    name: str
    seconds: float
    ratio: float | None = None
    target: float | None = None
    of: str = ""

    def __str__(self):
        line = f"{self.name:28}{self.seconds * 1e3:10.3f} ms"
        if self.ratio is None:
            return f"{line}  {self.of}"
        line += f"{self.ratio:9.2f} x {self.of:30}"
        return line + f" target {self.target:<4} {'MISSED' if self.is_missed else 'met'}" if self.target else line

    @property
    def is_missed(self):
        return math.isnan(self.seconds) or bool(self.target and self.ratio < self.target)


def seconds_per_call(call, calls, rounds, wait=mx.nd.waitall):
    """Return the median over `rounds`, after as many to warm up. The time includes that of Python."""
    times = []
    for _ in range(2 * rounds):
        wait()
        start = time.perf_counter()
        for number in range(calls):
            call(number)
        wait()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times[rounds:])


def training(name, scale, calls, rounds, torch):
    problem = Problem(name, scale)
    problem.batch = scaled(BATCHES[name], scale)
    step = getattr(programs, problem.model)(mx, problem)
    losses = [step(number) for number in range(3)]
    ours = seconds_per_call(step, calls, rounds)
    if torch is None:
        return Figure(name, ours, of=NO_PEER)
    from bench import programs_torch

    with torch.device("cuda"):
        step = getattr(programs_torch, problem.model)("torch", problem)
    np.testing.assert_allclose([step(number) for number in range(3)], losses, 2e-2, err_msg=f"{name} differs")
    return Figure(name, ours, seconds_per_call(step, calls, rounds, torch.cuda.synchronize) / ours, 2, "PyTorch")


def sasrec(scale, calls, rounds, torch):
    ours = seconds_per_call(gpu_sasrec.with_mxcy(mx, scale), calls, rounds)
    if torch is None:
        return Figure("sasrec", ours, of=NO_PEER)
    theirs = seconds_per_call(gpu_sasrec.with_torch(torch, scale), calls, rounds, torch.cuda.synchronize)
    return Figure("sasrec", ours, theirs / ours, 2, "PyTorch")


def kernels(scale, calls, rounds):
    rng, rows = np.random.default_rng(0), scaled(TABLE_ROWS, scale)
    table, dense_grad = (mx.nd.random.uniform(shape=(rows, WIDTH)) for _ in range(2))
    row_bytes = 4 * WIDTH

    def seconds_of(call):
        return seconds_per_call(call, calls, rounds)

    copy, flat = mx.nd.empty(table.size), table.reshape(-1)
    seconds = seconds_of(lambda number: mx.nd.reshape(table, flat.shape, out=copy))
    bandwidth = 2 * rows * row_bytes / seconds
    yield Figure("copy", seconds, of=f"{bandwidth / 1e9:.0f} GB/s, read plus written")

    bags = scaled(BATCH_ROWS, scale) * 2
    ids = [mx.nd.array(rng.integers(0, rows, (bags, BAG)), dtype="int32") for _ in range(ID_SETS)]
    seconds = seconds_of(
        lambda number: mx.nd.contrib.EmbeddingBag(ids[number % ID_SETS], table, input_dim=rows, output_dim=WIDTH)
    )
    moved = bags * (BAG * (row_bytes + 4) + row_bytes)
    yield Figure("pooled lookup", seconds, moved / seconds / bandwidth, 0.6, "the copy's bandwidth")

    def gradients(count):
        chosen = (mx.nd.array(rng.choice(rows, count, replace=False), dtype="int64") for _ in range(ID_SETS))
        return [mx.nd.sparse.retain(dense_grad, each) for each in chosen]

    touched = scaled(MANY_ROWS, scale)
    many, few = gradients(touched), gradients(scaled(BATCH_ROWS, scale))
    for name, states in STATES.items():
        update = mx.optimizer.get_updater(mx.optimizer.create(name))

        def timed_with(grads, update=update):
            return seconds_of(lambda number: update(0, grads[number % len(grads)], table))

        seconds, moved = timed_with(many), touched * (row_bytes * (3 + 2 * states) + 8)
        yield Figure(f"{name}, {touched} rows", seconds, moved / seconds / bandwidth, 0.6, "the copy's bandwidth")
        seconds = timed_with(few)
        yield Figure(
            f"{name}, {few[0].indices.size} rows", seconds, timed_with([dense_grad]) / seconds, 30, "the dense update"
        )


def operator(name, rounds, torch):
    case = gpu_operators.CASES[name]
    ours = seconds_per_call(case.with_mxcy(), case.calls, rounds)
    theirs = seconds_per_call(case.with_torch(torch), case.calls, rounds, torch.cuda.synchronize)
    return Figure(name, ours, theirs / ours, of="PyTorch")


def recommender(name, scale):
    """A fit with a given number of epochs. The one before it compiles the kernels."""
    rows = mx.recommend.Interactions(*generated(scaled(RATINGS, scale)))

    def seconds_on(ctx):
        with ctx:
            return timed(mx.recommend.models()[name](epochs=EPOCHS, ctx=ctx).fit, rows)[1]

    _, ours = seconds_on(mx.gpu()), seconds_on(mx.gpu())
    return Figure(f"fit of {name}", ours, seconds_on(mx.cpu()) / ours, of="this machine's CPU")


def _guarded(name, find):
    """One failure should not cost the other figures."""
    try:
        yield from find()
    except Exception as error:
        traceback.print_exc()
        yield Figure(name, math.nan, of=f"FAILED with {type(error).__name__}")


def figures(scale=1.0, calls=BATCH_COUNT, rounds=ROUNDS, torch=None):
    with mx.gpu():
        yield from _guarded("kernels", lambda: kernels(scale, calls, rounds))
        yield from _guarded("sasrec", lambda: [sasrec(scale, calls, rounds, torch)])
        for name in BATCHES:
            # CuPy's pool would keep from PyTorch what the larger tables took.
            mx.gpu().empty_cache()
            yield from _guarded(name, lambda name=name: [training(name, scale, calls, rounds, torch)])


def further_figures(scale, torch):
    """Those that have no target."""
    with mx.gpu():
        for name in gpu_operators.CASES if torch else ():
            yield from _guarded(name, lambda name=name: [operator(name, ROUNDS, torch)])
    for name in RECOMMENDERS:
        yield from _guarded(name, lambda name=name: [recommender(name, scale)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the tables and batches, for a quick trial")
    scale = parser.parse_args().scale
    try:
        import torch
    except ImportError:
        torch = None
    torch, is_missed = torch if torch and torch.cuda.is_available() else None, False
    for figure in itertools.chain(figures(scale, torch=torch), further_figures(scale, torch)):
        print(figure, flush=True)
        is_missed |= figure.is_missed
    return is_missed


if __name__ == "__main__":
    sys.exit(main())
