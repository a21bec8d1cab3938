import contextlib
import gc
import itertools
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy._core import engine, trace
from mxcy._core.array import borrow
from tests.processes import PATIENCE, output_of


@contextlib.contextmanager
def settings(threads=2, inline_limit=0.0, bulk_size=0):
    previous = mx.engine.set_num_threads(threads), engine.set_inline_limit(inline_limit)
    try:
        with mx.engine.bulk(bulk_size):
            yield
    finally:
        engine.set_inline_limit(previous[1])
        mx.engine.set_num_threads(previous[0])


@contextlib.contextmanager
def held(reads=(), writes=()):
    """Keep arrays busy from another thread, as a long kernel would, until the block ends."""
    taken, done = threading.Event(), threading.Event()
    holder = threading.Thread(target=borrow, args=(lambda *views: (taken.set(), done.wait(PATIENCE)), reads, writes))
    holder.start()
    assert taken.wait(PATIENCE)
    try:
        yield
    finally:
        done.set()
        holder.join()


def look_up(*ids):
    """A native kernel that fails when it runs, if an id is not 0, 1 or 2."""
    return nd.Embedding(nd.array(ids), nd.array([[10], [20], [30]]), input_dim=3, output_dim=1)


# Random programs


def run_program(xp, seed, length, steps=150):
    """Run seeded reads and writes on a few arrays and their views, and return all that was read. `xp` is nd or np."""
    rng = np.random.default_rng(seed)
    arrays = [xp.array(rng.uniform(-1, 1, 2 * length).astype(np.float32)) for _ in range(5)]
    seen = []

    def window():
        start = int(rng.integers(length + 1))
        return arrays[rng.integers(len(arrays))][start : start + length]

    for action in rng.integers(8, size=steps):
        target, a, b = window(), window(), window()
        if action == 0:
            target[:] = a
        elif action == 1:
            target[:] = a * b - 0.25
        elif action == 2:
            target -= a
            target *= 0.5
        elif action == 3:
            target[:] = float(rng.integers(-4, 5)) / 4
        elif action == 4:
            xp.negative(a, out=target)
        elif action == 5:
            arrays[rng.integers(len(arrays))] = xp.clip(arrays[rng.integers(len(arrays))] * 1.5, -1, 1)
        elif action == 6:
            seen.append(a + b)
        elif rng.random() < 0.3:
            seen.append(np.array(a))
    return np.concatenate([np.array(array) for array in seen + arrays])


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("bulk_size", [0, 7, 1000])
@pytest.mark.parametrize("inline_limit", [0, math.inf], ids=["queued", "inline"])
def test_random_programs_give_the_bits_of_serial_execution(threads, bulk_size, inline_limit):
    with settings(threads, inline_limit, bulk_size):
        for seed in range(4):
            np.testing.assert_array_equal(run_program(nd, seed, 9), run_program(np, seed, 9))


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("length", [20_000, 70_000])
def test_programs_that_mix_the_lanes_and_split_into_chunks(threads, length):
    with settings(threads, inline_limit=10_000):
        np.testing.assert_array_equal(run_program(nd, 0, length, 60), run_program(np, 0, length, 60))


def test_sums_and_random_numbers_do_not_depend_on_the_thread_count(rng):
    values = nd.array(rng.normal(size=(600, 500)))

    def results(threads):
        with settings(threads):
            mx.random.seed(3)
            arrays = values.sum(), values.sum(axis=0), nd.random.normal(shape=100_000)
            return [array.asnumpy().tobytes() for array in arrays]

    assert results(1) == results(2) == results(4)


def test_python_threads_run_their_own_programs(lane):
    with ThreadPoolExecutor(4) as pool:
        for seed, result in enumerate(pool.map(lambda seed: run_program(nd, seed, 50), range(8))):
            np.testing.assert_array_equal(result, run_program(np, seed, 50))


@pytest.mark.parametrize("threads", [1, 3])
def test_python_threads_lose_no_update_and_see_none_half_done(threads):
    total = nd.zeros(40_000)

    def add_and_look(_):
        for _ in range(40):
            total.__iadd__(1)
            assert np.ptp(total.asnumpy()) == 0

    with settings(threads), ThreadPoolExecutor(4) as pool:
        list(pool.map(add_and_look, range(4)))
    assert (total.asnumpy() == 160).all()


# What waits for what


def test_independent_work_passes_work_that_is_held_up():
    busy, free = nd.ones(3), nd.ones(3)
    with settings(), held(writes=(busy,)):
        blocked = busy + 1
        assert (free + 2).asnumpy().tolist() == [3, 3, 3]
        assert engine.pending_count() >= 2
    assert blocked.asnumpy().tolist() == [2, 2, 2]


def test_readers_share_an_array_and_a_writer_waits_for_them():
    shared = nd.ones(1)
    with settings(), held(reads=(shared,)):
        assert (shared + 1).asscalar() == 2
        shared += 10
        after = shared + 1
        assert engine.pending_count() >= 3
    assert after.asscalar() == 12


def test_workers_finish_work_that_nobody_waits_for():
    with settings():
        result = nd.ones(1000) + 1
        for _ in range(PATIENCE * 1000):
            if not engine.pending_count():
                break
            threading.Event().wait(0.001)
        assert engine.pending_count() == 0
    assert result.sum().asscalar() == 2000


def test_two_kernels_run_at_the_same_time():
    arrays = [nd.ones(2_000_000) for _ in range(8)]

    def overlapped():
        nd.waitall()
        trace.take_events()
        with mx.engine.bulk(len(arrays)):
            for array in arrays:
                nd.sin(array, out=array)
        nd.waitall()
        spans = sorted((start, end) for _, _, start, end, _ in trace.take_events()[0])
        return any(later[0] < earlier[1] for earlier, later in itertools.pairwise(spans))

    with settings(threads=4):
        trace.set_active(trace.CATEGORIES["imperative"])
        try:
            assert any(overlapped() for _ in range(200))
        finally:
            trace.set_active(0)


def test_a_bulk_is_held_back_until_a_wait():
    x = nd.array([1])
    with settings(bulk_size=10):
        results = [x + i for i in range(5)]
        threading.Event().wait(0.01)
        assert engine.pending_count() == 5
        assert [result.asscalar() for result in results] == [1, 2, 3, 4, 5]


def test_the_bulk_size_is_restored_and_belongs_to_its_thread():
    with mx.engine.bulk(5), ThreadPoolExecutor(1) as pool:
        assert pool.submit(mx.engine.set_bulk_size, 9).result() == 0
        assert mx.engine.set_bulk_size(6) == 5
    assert mx.engine.set_bulk_size(0) == 0
    with pytest.raises(ValueError, match="-1"):
        mx.engine.set_bulk_size(-1)


def test_pending_work_is_bounded():
    total, most = nd.zeros(1), 0
    with settings(bulk_size=10**6):
        for _ in range(3000):
            total += 1
            most = max(most, engine.pending_count())
    assert 100 < most <= 1025
    assert total.asscalar() == 3000


def test_pending_work_outlives_the_compiled_graph_that_it_came_from():
    x = mx.sym.var("x")
    with settings(bulk_size=100):
        results = [nd.CachedOp(mx.sym.dot(x + 1, x.T).sum())(nd.ones((n, 3))) for n in range(1, 9)]
        gc.collect()
        others = [nd.zeros((n, 7, 7)) for n in range(50)]
        assert [result.asscalar() for result in results] == [6 * n * n for n in range(1, 9)]
        assert not any(other.asnumpy().any() for other in others)


# Errors


def test_an_error_is_raised_at_the_wait_and_only_once(lane):
    rows = look_up(0, 7)
    with pytest.raises(mx.MXNetError, match=r"Embedding.*7"):
        rows.wait_to_read()
    rows.wait_to_read()
    nd.waitall()
    with pytest.raises(mx.MXNetError, match="no values"):
        rows.asnumpy()
    assert look_up(2).asscalar() == 30


def test_an_error_passes_to_dependants_and_spares_the_rest(lane):
    unrelated = nd.ones(2) * 3
    dependant = (look_up(7) * 2).sum() + 1
    assert unrelated.asnumpy().tolist() == [3, 3]
    with pytest.raises(mx.MXNetError, match=r"Embedding.*7"):
        dependant.asnumpy()


def test_an_update_with_failed_values_leaves_its_target_whole(lane):
    weight = nd.ones((1, 1))
    weight += look_up(7)
    with pytest.raises(mx.MXNetError, match="Embedding"):
        weight.asnumpy()
    weight += look_up(0)
    assert weight.asscalar() == 11


def test_waitall_raises_every_error_that_nobody_has_seen(lane):
    look_up(7)
    look_up(8)
    with pytest.raises(mx.MXNetError) as caught:
        nd.waitall()
    assert "7" in str(caught.value) and "8" in str(caught.value)
    nd.waitall()


def test_very_many_errors_are_each_found_on_their_arrays(lane):
    failed = [look_up(100 + i) for i in range(100)]
    for i, array in enumerate(failed):
        with pytest.raises(mx.MXNetError, match=str(100 + i)):
            array.wait_to_read()


def test_the_error_of_a_python_kernel_is_carried_too(lane):
    out = nd.ones(1)
    borrow(lambda view: 1 / 0, (), (out,), deferring_as="divide")
    with pytest.raises(mx.MXNetError, match="divide: division by zero"):
        (out + 1).asnumpy()


def test_a_shape_error_is_raised_at_the_call(lane):
    with pytest.raises(mx.MXNetError, match="broadcast"):
        nd.ones(2) + nd.ones(3)


# Settings


def test_the_naive_engine_finishes_and_raises_at_the_call():
    program = """
        big = nd.ones(3_000_000) + 1
        print(mx._core.engine.pending_count())
        try:
            nd.ones(2**50)
        except mx.MXNetError:
            print("raised", big.max().asscalar())
    """
    assert output_of(program, MXNET_ENGINE_TYPE="NaiveEngine", MXCY_NUM_THREADS="2") == ["0", "raised", "2.0"]


def test_the_thread_count_comes_from_the_environment():
    assert output_of("print(mx.engine.num_threads())", MXCY_NUM_THREADS="3", OMP_NUM_THREADS="5") == ["3"]
    assert output_of("print(mx.engine.num_threads())", MXCY_NUM_THREADS="", OMP_NUM_THREADS="5") == ["5"]


def test_the_thread_count_can_change_under_pending_work():
    total = nd.zeros(50_000)
    with settings():
        for count in (4, 1, 3, 1, 2) * 4:
            total += 1
            mx.engine.set_num_threads(count)
            assert mx.engine.num_threads() == count
        with pytest.raises(ValueError, match="threads"):
            mx.engine.set_num_threads(0)
    assert (total.asnumpy() == 20).all()
