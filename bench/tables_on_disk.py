"""A table on disk against the same in memory, and incremental checkpoints: `python -m bench.tables_on_disk`.

Matrix factorization with long-tailed ids, none of whose batches comes twice. Each run is a process of its own.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

import mxcy as mx
from bench.measure import peak_resident_bytes

ITEMS, DIM, BATCH, STEPS_IN_A_ROUND = 200_000, 64, 4096, 100
RUNS = {"memory": "in memory", "new": "on disk, from the initializer", "loaded": "on disk, all rows in the file"}


class Factorization(mx.gluon.HybridBlock):
    def __init__(self, users):
        super().__init__(prefix="mf_")
        with self.name_scope():
            self.user, self.item = (mx.gluon.nn.Embedding(rows, DIM, sparse_grad=True) for rows in (users, ITEMS))

    def hybrid_forward(self, F, user, item, rating):
        return F.square(F.sum(self.user(user) * self.item(item), axis=1) - rating)


def long_tailed(rng, limit):
    """The chance of an id falls with its rank, and the ranks are scattered over the table."""
    ranks = np.exp(rng.random(BATCH) * np.log(limit)).astype(np.int64) - 1
    return mx.nd.array(ranks * 2_654_435_761 % limit, dtype=np.int64)


def timed(action):
    start = time.perf_counter()
    action()
    mx.nd.waitall()
    return time.perf_counter() - start


def measure(options, folder):
    users, rng = int(options.table_gb * 1e9) // (4 * DIM), np.random.default_rng(0)
    on_disk = mx.kv.tables_on_disk(folder, int(options.cache_gb * 1e9))
    with contextlib.nullcontext() if options.run == "memory" else on_disk:
        mx.random.seed(0)
        net = Factorization(users)
        net.initialize()
    net.hybridize()
    if options.run == "loaded":
        net.save_parameters(folder / "first.params")
        net.load_parameters(folder / "first.params")
        (folder / "first.params").unlink()
    trainer = mx.gluon.Trainer(net.collect_params(), options.optimizer, {"learning_rate": 0.05})

    def seconds_of_a_round():
        batches = [
            (long_tailed(rng, users), long_tailed(rng, ITEMS), mx.nd.array(rng.random(BATCH)))
            for _ in range(STEPS_IN_A_ROUND)
        ]
        start = time.perf_counter()
        for batch in batches:
            with mx.autograd.record():
                loss = net(*batch)
            loss.backward()
            trainer.step(BATCH)
        mx.nd.waitall()
        return time.perf_counter() - start

    seconds = [seconds_of_a_round() for _ in range(options.steps // STEPS_IN_A_ROUND)]
    # By the last third, the cache is full and evicts.
    result = {"step": np.mean(seconds[-len(seconds) // 3 :]) / STEPS_IN_A_ROUND, "saves": []}
    errors = net(long_tailed(rng, users), long_tailed(rng, ITEMS), mx.nd.zeros(BATCH))
    result["checksum"] = zlib.crc32(errors.asnumpy())
    for rounds in (0, 1, 10) if options.checkpoints else ():
        for _ in range(rounds):
            seconds_of_a_round()
        result["saves"].append(timed(lambda: trainer.save_sharded(folder / "checkpoint", incremental=True)))
    return result | {"peak": peak_resident_bytes()}


def report():
    print("| table | step, ms | speed | peak, GB | same result | seconds to save all, 100 steps, 1,000 steps |")
    print("| --- " * 6 + "|")
    first = None
    for run, name in RUNS.items():
        command = [sys.executable, "-m", "bench.tables_on_disk", *sys.argv[1:], f"--run={run}"]
        found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        first = first or found
        cells = f"{found['step'] * 1e3:.2f}", f"{first['step'] / found['step']:.2f}", f"{found['peak'] / 1e9:.2f}"
        same, saves = found["checksum"] == first["checksum"], ", ".join(f"{each:.2f}" for each in found["saves"])
        print(f"| {' | '.join([name, *cells, 'yes' if same else 'no', saves])} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table-gb", type=float, default=8, help="the weights of the users, without their state")
    parser.add_argument("--cache-gb", type=float, default=1)
    parser.add_argument("--optimizer", default="adagrad", help="with adagrad, the run in memory needs twice the table")
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--checkpoints", action="store_true", help="also time a whole checkpoint and two increments")
    parser.add_argument("--folder", help="where the files go, by default the temporary folder")
    parser.add_argument("--run", choices=RUNS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.run:
        with tempfile.TemporaryDirectory(dir=given.folder) as temporary:
            print(json.dumps(measure(given, Path(temporary))))
    else:
        report()
