"""Timing a step in turns with a reference, and slowing it to see that this notices."""

import contextlib
import functools
import itertools
import time

import numpy as np

import mxcy as mx
from bench.baseline import Figure

SECONDS_PER_FIGURE = 1.0
FEWEST_ROUNDS = 11
# Long enough to wake the workers and refill the caches after the other side's turn.
WARMING_SECONDS = 0.002


def seconds_of(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def warm_up(function):
    deadline = time.perf_counter() + WARMING_SECONDS
    while time.perf_counter() < deadline:
        function()


def warm_seconds_of(function):
    warm_up(function)
    return seconds_of(function)


def finishing(step):
    """Turn `step(number)` into a function that runs the next step to its end."""
    numbers = itertools.count()

    def run():
        step(next(numbers))
        mx.nd.waitall()

    return run


@functools.cache
def _numpy_work():
    rng = np.random.default_rng(0)
    table, ids = rng.random((250_000, 32), np.float32), rng.integers(250_000, size=(16, 4096))
    rows, batches = np.empty((4096, 32), np.float32), itertools.cycle(ids)

    def work():
        # No BLAS: its threads would go on spinning into the step's turn.
        for _ in range(2):
            np.take(table, next(batches), axis=0, out=rows, mode="clip")
            np.exp(rows, out=rows)
        for row in rows[:500]:
            row + row

    return work


def numpy_reference():
    """Time fixed work that has no part of mxcy in it: scattered reads, vector arithmetic and the interpreter."""
    return warm_seconds_of(_numpy_work())


def _plain_rounds(target, setup, rounds):
    for _ in range(rounds):
        setup()
        target()


def time_against(reference, run, seconds, rounds_of=_plain_rounds):
    """Return the time of `run()` as a multiple of the seconds that `reference()` returns.

    It takes about `seconds`. `rounds_of` is the loop, such as pytest-benchmark's `pedantic`.
    """
    ours, theirs = [], []

    def prepare():
        theirs.append(reference())
        warm_up(run)

    for _ in range(2):
        round_seconds = seconds_of(lambda: (prepare(), run()))
    theirs.clear()
    rounds = max(FEWEST_ROUNDS, int(seconds / round_seconds))
    rounds_of(lambda: ours.append(seconds_of(run)), setup=prepare, rounds=rounds)
    return Figure.of_rounds(ours, theirs)


@contextlib.contextmanager
def threads(count):
    previous = mx.engine.set_num_threads(count)
    try:
        yield
    finally:
        mx.engine.set_num_threads(previous)


def stretched(run, factor):
    """Return a function that takes `factor` times as long as `run`."""

    def slower():
        start = time.perf_counter()
        deadline = start + factor * seconds_of(run)
        while time.perf_counter() < deadline:
            pass

    return run if factor == 1 else slower
