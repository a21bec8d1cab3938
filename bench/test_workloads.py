"""Whole steps: their time, their memory, and how both scale."""

import pytest

import mxcy as mx
from bench import programs, timing
from bench.baseline import Figure
from bench.problems import BATCH_COUNT, TRAINING, WORKLOADS, Problem
from mxcy._core.threads import default_thread_count


def build(problem):
    return getattr(programs, problem.model)(mx, problem)


def peak_megabytes(problem):
    """Return the pool's peak over a round of the batches. One thread makes it the same every time."""
    with timing.threads(1):
        before = mx.engine.memory_stats().used_bytes
        step = build(problem)
        mx.engine.memory_stats(reset_peak=True)
        for number in range(BATCH_COUNT):
            step(number)
        return (mx.engine.memory_stats().peak_bytes - before) / 1e6


def extra_megabytes(problem):
    """Return the peak, less what the tables and AdaGrad's sums of their size take."""
    shapes = [(rows, problem.dim) for rows in problem.tables]
    shapes = shapes or [(problem.features, width) for width in (1, problem.dim) if width]
    before = mx.engine.memory_stats().used_bytes
    tables = [mx.nd.zeros(shape) for shape in shapes]
    if not problem.tables:
        tables = [(table + 1).tostype("row_sparse") for table in tables]
    taken = (mx.engine.memory_stats().used_bytes - before) / 1e6
    del tables
    return peak_megabytes(problem) - 2 * taken


@pytest.mark.parametrize("name", WORKLOADS)
def test_step(name, scale, check_time, tmp_path):
    check_time(build(Problem(name, scale, folder=tmp_path)))


@pytest.mark.parametrize("name", ["topk", "spmm", "spmm_t"])
def test_peak_memory(name, scale, check):
    check(Figure(peak_megabytes(Problem(name, scale))))


@pytest.mark.parametrize("name", TRAINING)
def test_memory_besides_the_tables(name, scale, check):
    check(Figure(extra_megabytes(Problem(name, scale))))


@pytest.mark.skipif(default_thread_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("name", ["mf", "fm", "bags", "dlrm", "topk"])
def test_two_threads_over_one(name, scale, check_time):
    step = build(Problem(name, scale))
    run = timing.finishing(lambda number: step(number + BATCH_COUNT // 2))

    def on_one_thread():
        with timing.threads(1):
            return timing.warm_seconds_of(run)

    check_time(step, on_one_thread)


def vocabularies(name, scale):
    """Return a workload with a tenth of its vocabulary and with all of it, on batches of as many distinct ids."""
    problems = Problem(name, scale / 10), Problem(name, scale / 10, spread=10)
    for problem in problems:
        problem.batch = Problem(name, scale).batch
    return problems


@pytest.mark.parametrize("name", ["mf", "mf_eager", "fm"])
def test_time_at_tenfold_vocabulary(name, scale, check_time):
    small, large = map(build, vocabularies(name, scale))
    run = timing.finishing(small)
    # The larger table misses the caches more often. Anything that goes through it would take several times as long.
    assert check_time(large, lambda: timing.warm_seconds_of(run)).value < 1.5


@pytest.mark.parametrize("name", ["mf", "mf_eager", "fm"])
def test_extra_memory_is_flat_at_tenfold_vocabulary(name, scale):
    small, large = map(extra_megabytes, vocabularies(name, scale))
    assert large < 1.1 * small
