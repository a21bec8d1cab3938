"""What the ranks of the tests' jobs run. A job holds many checks, since starting one takes longer than they do."""

import json
import os
import signal
import socket
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import mxcy as mx
from mxcy import nd
from tests.distributed import models, store_checks
from tests.distributed.models import STEPS, start, train, weights_of


def lengths_for(ranks):
    return [2, STEPS, 0, 3][:ranks]


def training(store):
    """Yield names and weights. Each rank has its own seed, so only rank 0's values can make them right."""
    rank, ranks = store.rank, store.num_workers
    part = {"rank": rank, "ranks": ranks}
    cases = {f"{optimizer}": (optimizer, {}) for optimizer in models.OPTIMIZERS} | {
        "eager": ("adam", {"hybridize": False}),
        "named rows": ("adagrad", {"model": models.Linear}),
        "float16": ("sgd", {"dtype": "float16"}),
        "contexts": ("adam", {"ctx": [mx.cpu(0), mx.cpu(1)]}),
    }
    for name, (optimizer, options) in cases.items():
        net, trainer = start(optimizer, "dist_device_sync", seed=rank, **options)
        train(net, trainer, **part)
        yield name, weights_of(net)

    own = mx.kv.create("dist_sync")
    net, trainer = start("adam", own, seed=rank)
    train(net, trainer, range(lengths_for(ranks)[rank]), **part)
    own.barrier()
    yield "unequal parts", weights_of(net)

    net = models.clipped_dense("dist_sync", rank, ranks, lengths_for(ranks)[rank])
    store.barrier()
    yield "halves", weights_of(net)

    module = models.machine("dist_sync", rank, ranks)
    models.train_machine(module, **part)
    yield "module", models.weights_of_module(module)


def saving(store, folder):
    """Go on from one process's checkpoints, and leave some for another number of ranks."""
    part = {"rank": store.rank, "ranks": store.num_workers}
    net, trainer = start("adam", "dist_sync", seed=7)
    step = trainer.load_sharded(folder / "given")["step"]
    trainer.save_sharded(folder / "left", incremental=True)
    train(net, trainer, [step], **part)
    trainer.save_sharded(folder / "left", {"step": step + 1}, incremental=True)
    train(net, trainer, range(step + 1, STEPS), **part)
    yield "resumed", weights_of(net)
    if store.rank == 0:
        net.save_parameters(folder / "whole.params")

    module = models.machine("dist_sync", **part)
    models.train_machine(module, range(2), **part)
    module.save_sharded(folder / "module", 2)


def everything(folder):
    warnings.simplefilter("error")
    folder, store = Path(folder), mx.kv.create("dist_sync")
    weights = {
        f"{case}/{name}": x
        for each in (training(store), saving(store, folder))
        for case, found in each
        for name, x in found.items()
    }
    np.savez(folder / f"weights{store.rank}.npz", **weights)
    outcomes = {}
    for check in store_checks.CHECKS:
        try:
            check(store.rank, store.num_workers, folder)
            outcomes[check.__name__] = None
        except AssertionError:
            outcomes[check.__name__] = traceback.format_exc()
    (folder / f"checks{store.rank}.json").write_text(json.dumps(outcomes))
    # Neither an exit that is caught nor one with the status 0 is a failure.
    try:
        sys.exit(2)
    except SystemExit as error:
        raise SystemExit(error.code - 2) from None


def resumable(folder, fatal_step):
    """Train with a checkpoint after each step. At `fatal_step` the last rank is killed while it writes its part."""
    folder, store = Path(folder), mx.kv.create("dist_sync")
    net, trainer = start("adagrad", store)
    first = trainer.load_sharded(folder / "checkpoint") if (folder / "checkpoint").exists() else 0
    for step in range(first, STEPS):
        train(net, trainer, [step], rank=store.rank, ranks=store.num_workers)
        if step == int(fatal_step) and store.rank == store.num_workers - 1:
            os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        trainer.save_sharded(folder / "checkpoint", step + 1, incremental=True)
    if store.rank == 0:
        np.savez(folder / "weights.npz", first=first, **weights_of(net))


def on_hosts(folder, last_step):
    """Train with a checkpoint after each step. Before `last_step`, say so, and go on exchanging rows for ever."""
    folder, store = Path(folder), mx.kv.create("dist_sync")
    part = {"rank": store.rank, "ranks": store.num_workers}
    net, trainer = start("adagrad", store)
    first = trainer.load_sharded(folder / "checkpoint") if (folder / "checkpoint").exists() else 0
    places = store.gather([socket.gethostname(), tempfile.gettempdir(), os.getpid()])
    for step in range(first, int(last_step)):
        train(net, trainer, [step], **part)
        trainer.save_sharded(folder / "checkpoint", step + 1, incremental=True)
    if store.rank == 0:
        print(json.dumps({"first": first, "places": places}), flush=True)
    while int(last_step) < STEPS:
        train(net, trainer, [0], **part)


def on_gpus(folder):
    """Train on emulated GPUs: through host buffers, and through a stand-in for NCCL that sums with MPI."""
    from mpi4py import MPI

    from mxcy.gpu import runtime
    from tests.gpu import emulation

    sums, store = [], mx.kv.create("dist_sync")
    rank, ranks = store.rank, store.num_workers

    def all_reduce(source, target, count, kind, operation, stream):
        assert (source, kind, operation) == (target, "float32", "sum") and stream
        assert not (store._job._sends or store._job.open_rounds), "a rank in NCCL can pass no message"
        sums.append(count)
        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, emulation.machine.bytes_at(target, 4 * count).view(np.float32))

    def communicator(count, token, number):
        assert (count, token, number) == (ranks, b"token", rank)
        return SimpleNamespace(allReduce=all_reduce, check_async_error=check_async_error, abort=lambda: sums.clear())

    def check_async_error():
        if nccl.has_failed:
            raise nccl.NcclError("NCCL_ERROR_REMOTE_ERROR")

    nccl = SimpleNamespace(get_unique_id=lambda: b"token", NcclCommunicator=communicator, NCCL_SUM="sum")
    vars(nccl).update({f"NCCL_FLOAT{bits}": f"float{bits}" for bits in (16, 32, 64)})
    nccl.has_failed, nccl.NcclError = False, RuntimeError
    runtime.nccl, runtime.bus_id = lambda: nccl, str
    weights = {}
    with emulation.emulated():
        for case, is_there, card in (("missing", rank == 0, rank), ("shared card", True, 0), ("nccl", True, rank)):
            nccl.available = is_there
            net, trainer = start("adam", "dist_device_sync", seed=rank, ctx=[mx.gpu(card)])
            train(net, trainer, range(lengths_for(ranks)[rank]), rank=rank, ranks=ranks)
            store.barrier()
            assert len(sums) == (STEPS if case == "nccl" else 0)
            weights |= {f"{case}/{name}": values for name, values in weights_of(net).items()}
        if rank == 0:
            alone = start("adam", "local", ctx=[mx.gpu(0)])
            train(*alone, lengths=lengths_for(ranks))
            weights |= {f"alone/{name}": values for name, values in weights_of(alone[0]).items()}
        np.savez(Path(folder) / f"weights{rank}.npz", **weights)
        store.barrier()
        nccl.has_failed = True
        train(net, trainer, [0], rank=rank, ranks=ranks)


def command(fatal_epoch, *arguments):
    """Run the mxcy command with a checkpoint after each epoch. The last rank is killed as `fatal_epoch` begins.

    Pieces and tiles are smaller than the tables, and only als, whose ranks have all vectors, may gather one.
    """
    from mxcy.cli import main
    from mxcy.recommend import Model
    from mxcy.recommend.data import arrays
    from mxcy.recommend.serving import scores
    from mxcy.recommend.training import run

    def gathered(table, spec):
        raise AssertionError(f"A rank has gathered all of {spec}.")

    if not any("--model als" in line for line in arguments):
        mx.gluon.parameter.whole_of = mx.kv.tables.row_fetch.whole_of = gathered
    arrays.VALUES_IN_A_PIECE, mx.kv.tables.remote._PIECE_VALUES, scores.ITEMS_IN_A_TILE = 100, 100, 5

    def epoch(model, examples, number, original=Model._epoch):
        if number == int(fatal_epoch) and model._team.rank == model._team.size - 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(model, examples, number)

    Model._epoch, run.WORK_PER_CHECKPOINT = epoch, -1
    for line in arguments:
        if status := main(line.split()):
            sys.exit(status)


def failing(how):
    """Rank 1 fails, while rank 0 waits for it or is busy for longer than the test waits."""
    if how == "early" and os.environ["PMI_RANK"] == "1":
        sys.exit(3)
    store = mx.kv.create("dist_sync")
    store.init(0, nd.zeros(2))
    if store.rank == 0:
        store.barrier() if how == "exit at a barrier" else time.sleep(600)
    elif how == "raise":
        raise ValueError("no such column")
    else:
        sys.exit(3)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
