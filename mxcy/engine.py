"""Settings and statistics of the engine, its threads and its memory pool."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from mxcy._core import engine, memory, threads

__all__ = [
    "MemoryStats",
    "bulk",
    "memory_stats",
    "num_threads",
    "release_memory",
    "set_bulk_size",
    "set_cache_limit",
    "set_num_threads",
]


def set_bulk_size(size: int) -> int:
    """Hand this thread's operators to the workers `size` at a time, or at the next wait. Return the previous size."""
    if size < 0:
        raise ValueError(f"The bulk size cannot be {size}.")
    return engine.set_bulk_size(size)


@contextlib.contextmanager
def bulk(size: int) -> Iterator[None]:
    """Use `set_bulk_size(size)` inside a `with` block."""
    previous = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(previous)


def num_threads() -> int:
    """Return how many threads compute."""
    return threads.thread_count()


def set_num_threads(count: int) -> int:
    """Compute on `count` threads, which never changes a result. Return the previous count."""
    previous = threads.thread_count()
    engine.finish_pending()
    threads.set_thread_count(count)
    return previous


class MemoryStats(NamedTuple):
    """The memory pool's counters. `reused` of the `requests` were served from the cache of free blocks."""

    used_bytes: int
    peak_bytes: int
    cached_bytes: int
    requests: int
    reused: int


def memory_stats(reset_peak: bool = False) -> MemoryStats:
    """Wait for pending work, and return the pool's counters. `reset_peak` starts a new peak from the present use."""
    engine.finish_pending()
    return MemoryStats(*memory.statistics(reset_peak))


def release_memory() -> None:
    """Wait for pending work, and return the pool's free blocks to the operating system."""
    engine.finish_pending()
    memory.release_cached()


def set_cache_limit(size: int) -> int:
    """Let the pool keep at most `size` bytes of free blocks, 512 MiB at first. Return the previous limit."""
    if size < 0:
        raise ValueError(f"The cache limit cannot be {size}.")
    return memory.set_cache_limit(size)
