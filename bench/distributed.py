"""Two ranks against one on `dlrm`, with one thread each: `python -m bench.distributed [--torch=PYTHON] [--scale=X]`.

PyTorch keeps whole tables on every rank and sums their sparse gradients with gloo, as DistributedDataParallel does.
"""

import argparse
import contextlib
import itertools
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.measure import peak_resident_bytes
from bench.problems import BATCH_COUNT, Problem
from tests.distributed.jobs import launch

NAP_SECONDS = 0.05


class Job(NamedTuple):
    name: str
    ranks: int
    divisor: int = 1
    joined: bool = True


JOBS = [
    Job("one process, with no dist store", 1, joined=False),
    Job("one rank", 1),
    Job("two ranks", 2),
    Job("two ranks, sharing one batch", 2, divisor=2),
    # What the machine allows.
    Job("two processes that exchange nothing", 2, joined=False),
]


def with_mxcy(problem, rank, job):
    """Return the step, and a function that gives the bytes of tables and their states, and the bytes sent."""
    import mxcy as mx
    from bench import programs

    store = problem.kvstore = mx.kv.create("dist_sync") if job.joined else "device"
    step = programs.dlrm(mx, problem)
    # All that the pool holds between steps, so gradients and activations count against the tables.
    return step, lambda: (mx.engine.memory_stats().used_bytes, store.bytes_sent if job.joined else 0)


def with_torch(problem, rank, job):
    import torch
    from torch import distributed
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    from bench import programs_torch

    def sum_gradients(optimizer, *_):
        grads = [parameter.grad for parameter in optimizer.param_groups[0]["params"]]
        dense = [grad for grad in grads if not grad.is_sparse]
        bucket = torch.cat([grad.flatten() for grad in dense])
        # One at a time: with several sparse sums under way, gloo has ended with a corrupt heap.
        for part in [bucket, *(grad for grad in grads if grad.is_sparse)]:
            distributed.all_reduce(part)
        for grad, total in zip(dense, bucket.split([grad.numel() for grad in dense])):
            grad.copy_(total.view_as(grad))

    torch.set_num_threads(1)
    if job.joined:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        distributed.init_process_group("gloo", f"file://{problem.folder}/meeting", rank=rank, world_size=job.ranks)
        register_optimizer_step_pre_hook(sum_gradients)
    return programs_torch.dlrm("torch", problem), lambda: (0, 0)


def run_rank(options):
    rank, folder, job = int(os.environ["PMI_RANK"]), Path(options.folder), JOBS[options.job]
    (folder / f"{os.getpid()}.pid").touch()
    problem = Problem("dlrm", options.scale, folder=options.folder)
    problem.batch //= job.divisor
    program = {"mxcy": with_mxcy, "torch": with_torch}[options.library]
    step, measure = program(problem, rank, job)
    numbers = itertools.count(rank * BATCH_COUNT // job.ranks)
    for turn in range(1 + options.rounds):
        while not (folder / f"turn-{turn}").exists():
            time.sleep(NAP_SECONDS)
        # The first step waits for the other rank to wake, and refills the caches.
        step(next(numbers))
        sent_before, start = measure()[1], time.perf_counter()
        for _ in range(BATCH_COUNT):
            step(next(numbers))
        seconds, (held, sent) = time.perf_counter() - start, measure()
        result = {
            "seconds": seconds / BATCH_COUNT,
            "rows": problem.batch,
            "held": held,
            "resident": peak_resident_bytes(),
            "sent": (sent - sent_before) / BATCH_COUNT,
        }
        (folder / f"{rank}.part").write_text(json.dumps(result))
        (folder / f"{rank}.part").rename(folder / f"{turn}-{rank}.json")


def signal_ranks(folder, number):
    for file in folder.glob("*.pid"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(file.stem), number)


def take_turn(turn, folder, ranks, running):
    """Let a job run, and return the worst of its ranks' figures.

    It is then stopped. The polling of waiting jobs would cost nothing beside one process, but take time from two.
    """
    (folder / f"turn-{turn}").touch()
    signal_ranks(folder, signal.SIGCONT)
    files = [folder / f"{turn}-{rank}.json" for rank in range(ranks)]
    while not all(file.exists() for file in files):
        if running.done() and running.result().returncode:
            raise RuntimeError(running.result().stderr)
        time.sleep(NAP_SECONDS)
    signal_ranks(folder, signal.SIGSTOP)
    results = [json.loads(file.read_text()) for file in files]
    return {name: max(result[name] for result in results) for name in results[0]}


def measure_in_turns(library, python, jobs, options):
    """Return each job's figures for every round. All stay alive, so that a change in the machine's speed meets all."""
    with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(len(jobs)) as pool:
        started = []
        for job in jobs:
            number = JOBS.index(job)
            folder = Path(root, str(number))
            folder.mkdir()
            flags = {"library": library, "folder": folder, "job": number, "scale": options.scale}
            arguments = [f"--{name}={value}" for name, value in (flags | {"rounds": options.rounds}).items()]
            running = pool.submit(
                launch, job.ranks, "-m", "bench.distributed", *arguments, python=python, patience=3600
            )
            started.append((folder, job.ranks, running))
        try:
            rounds = [[take_turn(turn, *each) for each in started] for turn in range(1 + options.rounds)]
        finally:
            # After a failure, the other jobs must not wait for their turns.
            for folder, _, _ in started:
                for turn in range(1 + options.rounds):
                    (folder / f"turn-{turn}").touch()
                signal_ranks(folder, signal.SIGCONT)
    return list(zip(*rounds[1:]))


def report(options):
    print(
        "| library | job | rows a rank | step, ms | rate over the first | quartiles | held, MB | peak, MB | sent, MB |"
    )
    print("| --- " * 9 + "|")
    for library, python in {"mxcy": sys.executable, "torch": options.torch}.items():
        jobs = JOBS if library == "mxcy" else [JOBS[0], JOBS[2]]
        measured = measure_in_turns(library, os.path.expanduser(python), jobs, options) if python else []
        for job, results in zip(jobs, measured):
            found = {name: statistics.median(result[name] for result in results) for name in results[0]}
            ratios = [
                job.ranks * own["rows"] / own["seconds"] / (one["rows"] / one["seconds"])
                for own, one in zip(results, measured[0])
            ]
            low, middle, high = (f"{ratio:.2f}" for ratio in np.percentile(ratios, [25, 50, 75]))
            sizes = (f"{found[name] / 1e6:.1f}" if found[name] else "" for name in ("held", "resident", "sent"))
            timing = f"{found['seconds'] * 1e3:.1f}", middle, f"{low} to {high}"
            print(f"| {' | '.join([library, job.name, str(results[0]['rows']), *timing, *sizes])} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", help="an interpreter that has PyTorch")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the work, for a quick trial")
    parser.add_argument("--rounds", type=int, default=20, help="how many turns each job takes; the medians count")
    for name, kind in (("--library", str), ("--folder", str), ("--job", int)):
        parser.add_argument(name, type=kind, help=argparse.SUPPRESS)
    given = parser.parse_args()
    (run_rank if given.library else report)(given)
