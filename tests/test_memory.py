import gc
import sys
import weakref

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy._core.array import expose, spec_of, wrap_numpy
from mxcy.engine import memory_stats
from tests.processes import output_of

MEGABYTE = 2**20


def megabytes(count):
    return nd.ones(count * MEGABYTE, dtype="uint8")


@pytest.fixture
def before():
    """The bytes in use, once earlier tests' garbage and cached blocks are gone."""
    gc.collect()
    mx.engine.release_memory()
    return memory_stats(reset_peak=True).used_bytes


def test_statistics_follow_an_array_through_its_life(before, lane):
    array = megabytes(4)
    assert memory_stats()[:3] == (before + 4 * MEGABYTE, before + 4 * MEGABYTE, 0)
    del array
    assert memory_stats(reset_peak=True)[:3] == (before, before + 4 * MEGABYTE, 4 * MEGABYTE)
    assert memory_stats().peak_bytes == before


@pytest.mark.parametrize("size", [1, 64, 65, 1000, 4097, 2 * MEGABYTE - 1, 2 * MEGABYTE + 1])
def test_blocks_are_aligned_and_at_most_a_quarter_too_large(before, size):
    array = nd.ones(size, dtype="uint8")
    assert size <= memory_stats().used_bytes - before <= max(64, 1.25 * size)
    view = expose(array, False)
    assert view.ctypes.data % 64 == 0 and view.all()


@pytest.mark.parametrize("size", [MEGABYTE, 2 * MEGABYTE])
def test_large_blocks_start_at_different_places_in_a_megabyte_and_hold_all_their_bytes(before, size):
    arrays = [nd.full(size, number, dtype="uint8") for number in range(64)]
    views = [expose(array, False) for array in arrays]
    assert all((view == number).all() for number, view in enumerate(views))
    places = np.sort([view.ctypes.data % MEGABYTE for view in views[:4]])
    assert np.diff(places).min() >= 256


def test_a_freed_block_is_used_again(before):
    megabytes(1).wait_to_read()
    first = memory_stats()
    megabytes(1).wait_to_read()
    second = memory_stats()
    assert second.requests - first.requests == second.reused - first.reused > 0
    assert second.cached_bytes == first.cached_bytes


@pytest.mark.parametrize("release", [mx.engine.release_memory, mx.cpu().empty_cache])
def test_releasing_empties_the_cache_and_spares_live_arrays(before, release):
    kept = megabytes(1)
    megabytes(3)
    assert memory_stats().cached_bytes >= 3 * MEGABYTE
    release()
    assert memory_stats().cached_bytes == 0
    assert kept.asnumpy().all()


def test_the_cache_stays_under_its_limit(before):
    previous = mx.engine.set_cache_limit(3 * MEGABYTE)
    try:
        for size in (1, 2, 8, 3, 1, 2):
            megabytes(size)
            assert 0 < memory_stats().cached_bytes <= 3 * MEGABYTE
    finally:
        assert mx.engine.set_cache_limit(previous) == 3 * MEGABYTE
    with pytest.raises(ValueError, match="-1"):
        mx.engine.set_cache_limit(-1)


def test_a_view_keeps_its_memory_alive(before):
    view = megabytes(1)[5:10]
    assert memory_stats().used_bytes == before + MEGABYTE
    assert view.asnumpy().tolist() == [1] * 5
    del view
    assert memory_stats().used_bytes == before


def test_a_chain_of_pending_results_needs_two_blocks_and_not_one_for_each(before, lane):
    array = nd.ones(MEGABYTE // 4)
    with mx.engine.bulk(100):
        for _ in range(30):
            array = array + 1
    assert memory_stats().peak_bytes - before < 4 * MEGABYTE
    assert array.max().asscalar() == 31


def test_sparse_results_failed_work_and_recorded_work_leak_nothing(before, lane):
    def work():
        x = nd.array(np.eye(40))
        x.attach_grad()
        with mx.autograd.record():
            loss = nd.exp(x * x).sum()
        loss.backward(retain_graph=True)
        (x.tostype("csr") * 2).wait_to_read()
        x.grad.tostype("row_sparse").wait_to_read()
        with pytest.raises(mx.MXNetError):
            (x + nd.ones(2**50).sum()).wait_to_read()

    gc.disable()
    try:
        work()
        assert memory_stats().used_bytes == before
    finally:
        gc.enable()


def test_borrowed_memory_lives_until_pending_work_is_done_and_no_longer(lane):
    values = np.ones(1000, np.float32)
    alive = weakref.ref(values)
    with mx.engine.bulk(10):
        result = wrap_numpy(values, mx.cpu()) + 1
        del values
    nd.waitall()
    assert alive() is None
    assert (result.asnumpy() == 2).all()


def test_a_missing_data_type_means_float32_and_does_not_stand_in_for_float64():
    default = spec_of((3, 17), None, "default", mx.cpu())
    assert (default.dtype, spec_of((3, 17), "float64", "default", mx.cpu()).dtype) == (np.float32, np.float64)


@pytest.mark.parametrize("length", [2**46, 2**58])
def test_running_out_of_memory_is_an_error_that_names_the_size(before, lane, length):
    with pytest.raises(mx.MXNetError, match=f"out of memory.* {4 * length} bytes"):
        nd.ones(length).sum().asscalar()
    assert memory_stats().used_bytes == before
    assert nd.ones(3).sum().asscalar() == 3


def test_a_shape_beyond_any_memory_is_refused_at_the_call():
    with pytest.raises(mx.MXNetError, match="too large"):
        nd.ones((2**40, 2**40))


LIMITS = """
        import resource

        def leave_room(megabytes):
            mx.engine.release_memory()
            mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            hard = resource.getrlimit(resource.RLIMIT_AS)[1]
            resource.setrlimit(resource.RLIMIT_AS, (mapped + megabytes * 2**20, hard))

        def fits(compute, *arguments):
            try:
                compute(*arguments).wait_to_read()
            except mx.MXNetError as error:
                assert "out of memory" in str(error), error
                return False
            return True
"""
needs_limits = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and a limit on the address space")


@needs_limits
def test_cached_blocks_are_given_up_before_memory_counts_as_exhausted():
    program = """
        nd.zeros(2**18).wait_to_read()
        leave_room(100)
        print(*(fits(nd.zeros, megabytes * 2**18) for megabytes in (64, 56, 128, 64)))
    """
    assert output_of(LIMITS + program, MXCY_NUM_THREADS="1") == ["True", "True", "False", "True"]


@needs_limits
def test_blas_never_asks_for_memory_that_is_not_there():
    """It would hang or end the process: when it is loaded, and at each thread's first large product."""
    program = """
        small, large = nd.eye(2, dtype="float64"), nd.eye(600, dtype="float64")
        nd.waitall()
        leave_room(20)
        print(fits(nd.linalg.inverse, small))
        leave_room(60)
        print(fits(nd.dot, small, small), fits(nd.gammaln, small))
        leave_room(10_000)
        import scipy.linalg
        leave_room(20)
        print(fits(nd.dot, small, small))
        leave_room(10_000)
        print(fits(nd.dot, small, small))
        leave_room(20)
        print(fits(nd.dot, large, large), nd.dot(large, large).sum().asscalar())
    """
    assert " ".join(output_of(LIMITS + program, MXCY_NUM_THREADS="2")) == "True False False False True True 600.0"


@needs_limits
def test_the_profiler_counts_the_events_that_it_has_no_memory_for():
    program = """
        from mxcy._core import trace

        x, limits = nd.ones(1), resource.getrlimit(resource.RLIMIT_AS)
        trace.set_active(trace.CATEGORIES["imperative"])
        leave_room(2)
        for _ in range(100_000):
            x *= x
        resource.setrlimit(resource.RLIMIT_AS, limits)
        events, lost = trace.take_events()
        print(lost > 0, len(events) + lost)
    """
    assert output_of(LIMITS + program, MXCY_NUM_THREADS="1") == ["True", "100000"]
