"""The bytes of a step of `dlrm` on 2, 4 and 8 hosts, with one rank on each: `python -m bench.traffic`.

The hosts are network namespaces of this machine, so this measures no time.
"""

import sys
import tempfile

import numpy as np

import mxcy as mx
from bench import programs
from bench.problems import BATCH_COUNT, Problem
from tests.distributed.hosts import Hosts, bytes_on_the_link
from tests.distributed.jobs import launch


def run_rank():
    problem = Problem("dlrm")
    store = problem.kvstore = mx.kv.create("dist_sync")
    step, counts = programs.dlrm(mx, problem), []
    for steps in 1, BATCH_COUNT:
        for number in range(steps):
            step(number + store.rank * BATCH_COUNT // store.num_workers)
        store.barrier()
        counts.append(np.array([store.bytes_sent, bytes_on_the_link()]))
    own = [*(counts[1] - counts[0]) / BATCH_COUNT, mx.engine.memory_stats().used_bytes]
    sent, on_the_link, held = np.mean(store.gather(own), axis=0) / 1e6
    if store.rank == 0:
        print(f"| {store.num_workers} | {sent:.2f} | {on_the_link:.2f} | {held:.0f} |")


def report():
    print("| hosts | MB that each sends | MB on its link | MB in use on each |")
    print("| --- " * 4 + "|")
    for count in 2, 4, 8:
        with tempfile.TemporaryDirectory() as folder, Hosts(count, folder) as hosts:
            done = launch(count, "-m", "bench.traffic", "rank", hosts=hosts, patience=900)
        if done.returncode:
            sys.exit(done.stderr)
        print(done.stdout, end="", flush=True)


if __name__ == "__main__":
    (run_rank if sys.argv[1:] == ["rank"] else report)()
