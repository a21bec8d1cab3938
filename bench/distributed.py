"""Two ranks against one on `dlrm`, with one thread each: `python -m bench.distributed [--torch=PYTHON] [--scale=X]`.

PyTorch keeps whole tables on every rank and sums their sparse gradients with gloo, as DistributedDataParallel does.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time

from bench.measure import peak_resident_bytes
from bench.problems import BATCH_COUNT, Problem
from tests.distributed.jobs import launch

WARM_STEPS, STEPS = BATCH_COUNT, 10 * BATCH_COUNT


def with_mxcy(problem, rank, ranks):
    """Return the step, and a function that gives the bytes of tables and their states, and the bytes sent."""
    import mxcy as mx
    from bench import programs

    store = problem.kvstore = mx.kv.create("dist_sync") if ranks > 1 else "device"
    step = programs.dlrm(mx, problem)
    # All that the pool holds between steps, so gradients and activations count against the tables.
    return step, lambda: (mx.engine.memory_stats().used_bytes, store.bytes_sent if ranks > 1 else 0)


def with_torch(problem, rank, ranks):
    import torch
    from torch import distributed
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    from bench import programs_torch

    def sum_gradients(optimizer, *_):
        grads = [parameter.grad for parameter in optimizer.param_groups[0]["params"]]
        dense = [grad for grad in grads if not grad.is_sparse]
        bucket = torch.cat([grad.flatten() for grad in dense])
        parts = [bucket, *(grad for grad in grads if grad.is_sparse)]
        for work in [distributed.all_reduce(part, async_op=True) for part in parts]:
            work.wait()
        for grad, total in zip(dense, bucket.split([grad.numel() for grad in dense])):
            grad.copy_(total.view_as(grad))

    torch.set_num_threads(1)
    if ranks > 1:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        distributed.init_process_group("gloo", f"file://{problem.folder}/meeting", rank=rank, world_size=ranks)
        register_optimizer_step_pre_hook(sum_gradients)
    return programs_torch.dlrm("torch", problem), lambda: (None, None)


def run_rank(options):
    rank, ranks = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
    problem = Problem("dlrm", options.scale, folder=options.folder)
    problem.batch //= options.divisor
    step, measure = {"mxcy": with_mxcy, "torch": with_torch}[options.library](problem, rank, ranks)
    times, count = [], WARM_STEPS + max(2, int(STEPS * min(options.scale, 1)))
    for number in range(count):
        if number == WARM_STEPS:
            times, sent_before = [], measure()[1]
        start = time.perf_counter()
        step(number + rank * BATCH_COUNT // ranks)
        times.append(time.perf_counter() - start)
    held, sent = measure()
    result = {
        "seconds": statistics.median(times),
        "rows": problem.batch,
        "held": held,
        "resident": peak_resident_bytes(),
        "sent": sent and (sent - sent_before) / len(times),
    }
    with open(f"{options.folder}/{rank}.json", "w") as file:
        json.dump(result, file)


def run_job(library, python, ranks, divisor, scale):
    """Return the worst of the ranks' figures."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--library={library}", f"--folder={folder}", f"--divisor={divisor}", f"--scale={scale}"
        done = launch(ranks, "-m", "bench.distributed", *flags, python=python, patience=900)
        if done.returncode:
            sys.exit(f"{library} failed:\n{done.stderr}")
        results = []
        for rank in range(ranks):
            with open(f"{folder}/{rank}.json") as file:
                results.append(json.load(file))
    return {name: max(result[name] or 0 for result in results) for name in results[0]}


def report(options):
    print(
        "| library | ranks | rows a rank | step, ms | rows a second | over one rank | held, MB | peak, MB | sent, MB |"
    )
    print("| --- " * 9 + "|")
    for library, python in {"mxcy": sys.executable, "torch": options.torch}.items():
        first, jobs = None, [(1, 1), (2, 1), (2, 2)] if python else []
        # In turns, so that a change in the machine's speed meets all of them.
        rounds = [
            [run_job(library, os.path.expanduser(python), *job, options.scale) for job in jobs]
            for _ in range(options.rounds)
        ]
        for (ranks, _), results in zip(jobs, zip(*rounds)):
            found = {name: statistics.median(result[name] for result in results) for name in results[0]}
            rate = ranks * found["rows"] / found["seconds"]
            first = first or rate
            sizes = (f"{found[name] / 1e6:.1f}" if found[name] else "" for name in ("held", "resident", "sent"))
            timing = f"{found['seconds'] * 1e3:.2f}", f"{rate:,.0f}", f"{rate / first:.2f}"
            print(f"| {' | '.join([library, str(ranks), str(found['rows']), *timing, *sizes])} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", help="an interpreter that has PyTorch")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the work, for a quick trial")
    parser.add_argument("--rounds", type=int, default=3, help="how often each job runs; the medians count")
    for name, kind in (("--library", str), ("--folder", str), ("--divisor", int)):
        parser.add_argument(name, type=kind, help=argparse.SUPPRESS)
    given = parser.parse_args()
    (run_rank if given.library else report)(given)
