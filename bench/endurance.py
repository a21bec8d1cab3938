"""What only a long or a large run shows: `python -m bench.endurance {steps,shapes,table,neighbours} [SCALE]`.

Each prints its figures, and fails if they pass the limit.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import mxcy as mx
from bench import programs
from bench.problems import Problem
from mxcy import gluon, nd

ALLOWED_GROWTH = 1.05
ALLOWED_SLOWDOWN = 2.5
NEIGHBOURS_WORKLOADS = ("mf", "mf_small", "dlrm", "spmm")
NEIGHBOURS_ROUNDS = 20
TURN_SECONDS = 0.5


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def require_flat_memory(step, count):
    """Caches may fill during the first half of the steps. After that, the process must not grow."""
    sizes = []
    for part in np.array_split(np.arange(count), 10):
        for number in part.tolist():
            step(number)
        nd.waitall()
        sizes.append(resident_bytes())
        print(f"{part[-1] + 1:>9,} steps: {sizes[-1] / 1e6:.1f} MB", flush=True)
    if sizes[-1] > ALLOWED_GROWTH * sizes[4]:
        sys.exit(f"Memory grew {sizes[-1] / sizes[4]:.2f}-fold in the second half.")


def training(*layers, optimizer="adagrad", hybridize=True):
    """Return `train(batch)`, which takes a step on the sum of the layers' squared outputs."""
    net = gluon.nn.HybridSequential()
    net.add(*layers, gluon.nn.HybridLambda("square"))
    net.initialize()
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), optimizer)

    def train(batch):
        with mx.autograd.record():
            loss = net(batch)
        loss.backward()
        trainer.step(len(batch))

    return train


def lookups():
    return gluon.nn.Embedding(1000, 8, sparse_grad=True), gluon.nn.Dense(1, flatten=False)


def steps(scale):
    """A million steps, of which every fiftieth is eager, and has Adam's ever new rate."""
    rng = np.random.default_rng(0)
    batches = [nd.array(rng.integers(1000, size=16), dtype="int32") for _ in range(97)]
    compiled, eager = training(*lookups()), training(*lookups(), optimizer="adam", hybridize=False)
    require_flat_memory(lambda number: (compiled if number % 50 else eager)(batches[number % 97]), int(1e6 * scale))


def shapes(scale):
    """Ten thousand shapes, of ids and, one in five, of images. Every seventh comes twice, and so gets a plan."""
    rng, count = np.random.default_rng(0), int(1e4 * scale)
    order = rng.permutation(count)
    on_ids = training(*lookups())
    on_images = training(gluon.nn.Conv2D(8, 3, padding=1, activation="relu"), gluon.nn.GlobalAvgPool2D())
    print("Convolutions run on", "oneDNN." if mx.runtime.Features().is_enabled("MKLDNN") else "mxcy's own kernel.")

    def step(number):
        code = order[number]
        for _ in range(1 if number % 7 else 2):
            if number % 5:
                on_ids(nd.array(rng.integers(1000, size=(1 + code % 100, 1 + code // 100)), dtype="int32"))
            else:
                on_images(nd.ones((1 + code % 10, 4, 1 + code // 10 % 32, 1 + code // 320)))

    require_flat_memory(step, count)


def table(scale):
    """A float16 table of more than 2**31 values, which takes 4.3 GB, learns rows at both of its ends."""
    rows, width = int(2**25 * scale) + 1000, 64
    layer = gluon.nn.Embedding(rows, width, dtype="float16", sparse_grad=True)
    layer.initialize("zeros")
    layer.hybridize()
    trainer = gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 0.25})
    ids = nd.array([0, rows // 2, rows - 500, rows - 1], dtype="int64")
    targets = nd.arange(4 * width, dtype="float16").reshape((4, width)) / 64 + 1
    for _ in range(20):
        with mx.autograd.record():
            loss = (layer(ids) - targets).square()
        loss.backward()
        trainer.step(1)
    error, changed = (
        (layer(ids) - targets).abs().max().asscalar(),
        np.count_nonzero(np.from_dlpack(layer.weight.data())),
    )
    print(f"{rows * width:,} values, {changed} of them changed, largest error {error:.4f}")
    if not error < 0.01 or changed != targets.size:
        sys.exit("The table did not learn exactly the rows of the batch.")


def keep_stepping(workload, scale):
    """For each line that comes, take a turn and print a step's mean time. A median would hide the steps that stall."""
    problem = Problem(workload, scale)
    step = getattr(programs, problem.model)(mx, problem)
    for _ in sys.stdin:
        start, count = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < TURN_SECONDS * min(scale, 1):
            step(count := count + 1)
        print(seconds / count, flush=True)


def slowdown(workload, scale):
    """Return the larger of two processes' mean times together over alone. Taking turns cancels the machine's drift."""

    def turn(*processes):
        for each in processes:
            os.write(each.stdin.fileno(), b"\n")
        return [float(each.stdout.readline()) for each in processes]

    command = [sys.executable, "-c", f"from bench.endurance import keep_stepping; keep_stepping({workload!r}, {scale})"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        turn(first, second)
        rounds = [(turn(first) + turn(second), turn(first, second)) for _ in range(NEIGHBOURS_ROUNDS)]
    alone, together = np.mean(rounds, axis=0)
    return max(together / alone)


def neighbours(scale):
    """Two processes, each with a thread for every core, against one alone. Run it on an idle machine."""
    slowdowns = []
    for workload in NEIGHBOURS_WORKLOADS:
        slowdowns.append(slowdown(workload, scale))
        print(f"{workload}: {slowdowns[-1]:.2f} times as long beside another process", flush=True)
    if max(slowdowns) > ALLOWED_SLOWDOWN:
        sys.exit(f"That is more than {ALLOWED_SLOWDOWN} times.")


def main(name, scale="1"):
    {each.__name__: each for each in (steps, shapes, table, neighbours)}[name](float(scale))


if __name__ == "__main__":
    main(*sys.argv[1:])
