import gc
import multiprocessing
import os
import random
import signal
import threading
import time

import numpy as np
import pytest
import scipy.sparse as sp

import mxcy as mx
from mxcy import nd
from mxcy.gluon import data
from mxcy.gluon.contrib.data import IntervalSampler
from tests.processes import output_of

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
MODES = {"inline": {}, "processes": {"num_workers": 2}, "threads": {"num_workers": 2, "thread_pool": True}}
modes = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
ROWS = np.arange(21.0).reshape(7, 3) % 4


def numbers(count, change=int):
    return data.SimpleDataset(range(count)).transform(change)


def flat(batches):
    return [value for batch in batches for value in batch.asnumpy().tolist()]


@modes
@pytest.mark.parametrize("by_sample", [False, True])
def test_batches_keep_values_data_types_and_sparseness(mode, by_sample):
    ids = np.arange(7) + 2**40
    columns = ROWS, nd.array(ROWS), nd.array(ROWS).tostype("csr"), sp.csc_array(ROWS), nd.array(ids, dtype="int64")
    dataset = data.ArrayDataset(*columns, ids.tolist())
    loader = data.DataLoader(
        dataset.transform_first(np.copy) if by_sample else dataset, 3, sampler=[6, 0, 0, 2], **mode
    )
    for batch, rows in zip(list(loader), ([6, 0, 0], [2]), strict=True):
        assert [part.stype for part in batch[1:4]] == ["default", "csr", "csr"]
        assert [np.dtype(part.dtype).str[1:] for part in batch] == ["f8", "f4", "f4", "f8", "i8", "i8"]
        assert [part.asnumpy().tolist() for part in batch] == [ROWS[rows].tolist()] * 4 + [ids[rows].tolist()] * 2


def test_anything_that_batchify_returns_arrives_and_stays():
    def batchify(samples):
        rows = nd.sparse.row_sparse_array((np.ones((1, 2)), samples), (9, 2))
        return {"rows": rows, "none": nd.sparse.zeros("csr", (2, 2)), "grows": np.full(4 ** samples[0], samples[0])}

    for at, batch in enumerate(list(data.DataLoader(range(9), 1, batchify_fn=batchify, num_workers=1))):
        assert (batch["rows"].indices.asnumpy().tolist(), batch["none"].data.size) == ([at], 0)
        assert batch["grows"].shape == (4**at,) and (batch["grows"] == at).all()


@modes
def test_passes_that_overlap_or_are_abandoned_do_not_mix(mode):
    loader = data.DataLoader(numbers(11), 2, pin_memory=True, **mode)
    assert next(iter(loader)).context == mx.cpu_pinned()
    first, second = zip(*zip(loader, loader))
    assert flat(first) == flat(second) == flat(loader) == list(range(11))


def test_workers_start_once_and_leave_nothing():
    gc.collect()
    before = len(os.listdir("/dev/fd")), multiprocessing.active_children()
    loader = data.DataLoader(numbers(8, lambda _: os.getpid()), 2, num_workers=2)
    workers = set(flat(loader))
    assert len(workers - {os.getpid()}) == 2 and set(flat(loader)) == workers
    next(iter(loader))
    del loader
    assert (len(os.listdir("/dev/fd")), multiprocessing.active_children()) == before


def test_a_program_may_end_with_batches_on_their_way():
    program = """
        passes = [iter(mx.gluon.data.DataLoader(range(99), 2, num_workers=2, thread_pool=kind)) for kind in (0, 1)]
        print(*(len(next(each)) for each in passes))
    """
    assert output_of(program) == ["2", "2"]


@modes
def test_an_exception_is_raised_at_its_batch(mode):
    loader = data.DataLoader(numbers(4, lambda x: 6 // (2 - x)), 1, **mode)
    for _ in range(2):
        batches = iter(loader)
        assert flat([next(batches), next(batches)]) == [3, 6]
        with pytest.raises(ZeroDivisionError):
            next(batches)


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), mx.MXNetError, "signal 9"),
        (lambda: os._exit(3), mx.MXNetError, "status 3"),
        (lambda: time.sleep(60), TimeoutError, "no batch"),
    ],
)
def test_a_lost_worker_is_reported_and_the_next_pass_works(fault, error, cause):
    faults = [fault]
    dataset = numbers(4, lambda x: faults[0]() if faults and x == 2 else x)
    loader = data.DataLoader(dataset, 1, num_workers=2, timeout=2 if error is TimeoutError else None)
    with pytest.raises(error, match=cause):
        list(loader)
    faults.clear()
    assert flat(loader) == [0, 1, 2, 3]


def test_a_slow_thread_times_out():
    done = threading.Event()
    with pytest.raises(TimeoutError):
        list(data.DataLoader(numbers(1, lambda _: done.wait()), 1, timeout=0.01, **MODES["threads"]))
    done.set()


def test_workers_draw_fresh_numbers_that_follow_the_seed():
    dataset = numbers(4, lambda _: [random.random(), np.random.random(), float(nd.random.uniform())])

    def two_epochs(workers):
        mx.random.seed(3)
        loader = data.DataLoader(dataset, 1, num_workers=workers)
        return flat([*loader, *loader])

    assert two_epochs(1) == two_epochs(2) and len(np.unique(two_epochs(2))) == 24


def test_prefetch_bounds_the_work_ahead_and_auto_reload_begins_it():
    asked = []

    class Noting(data.Sampler):
        def __iter__(self):
            return (asked.append(at) or [at] for at in range(9))

    loader = data.DataLoader(range(9), batch_sampler=Noting(), prefetch=3, auto_reload=True, **MODES["threads"])
    assert asked == [0, 1, 2]
    assert flat(loader) == list(range(9)) and asked[9:] == [0, 1, 2]
    loader.clean()
    assert flat(loader) == list(range(9)) and len(asked) == 24


@pytest.mark.parametrize(
    ("last", "epochs"),
    [("keep", [[[0, 1], [2]]] * 2), ("discard", [[[0, 1]]] * 2), ("rollover", [[[0, 1]], [[2, 0], [1, 2]]])],
)
def test_the_last_batch(last, epochs):
    sampler = data.BatchSampler(data.SequentialSampler(3), 2, last)
    for expected in epochs:
        assert (len(sampler), list(sampler)) == (len(expected), expected)


def test_views_of_a_data_set():
    dataset = data.ArrayDataset(np.arange(7))
    assert [flat(data.DataLoader(dataset.shard(3, at), 2)) for at in range(3)] == [[0, 1, 2], [3, 4], [5, 6]]
    assert list(dataset.filter(lambda x: x % 2).take(2).transform(lambda x: -x, lazy=False)) == [-1, -3]
    assert list(dataset.sample(IntervalSampler(7, 3))) == [0, 3, 6, 1, 4, 2, 5]
    assert len(IntervalSampler(7, 3, rollover=False)) == 3
    with pytest.raises(ValueError, match="lengths"):
        data.ArrayDataset([1], [1, 2])
    with pytest.raises(ValueError, match="shuffle"):
        data.DataLoader(dataset, 2, shuffle=True, sampler=[0])
