"""Working on several threads: blocks of rows at once, and values that threads share."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, Generic, TypeVar

import mxcy as mx

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")
# The caller takes the results one by one, so more threads would only hold more blocks.
MOST_THREADS = 8


def ordered_map(function: Callable[[_Block], _Result], blocks: Iterable[_Block]) -> Iterator[_Result]:
    """Like `map`, but a few blocks ahead, on other threads. The first block's error is the first to be raised."""
    threads, blocks = min(mx.engine.num_threads(), MOST_THREADS), iter(blocks)
    yield from map(function, blocks if threads == 1 else islice(blocks, 1))
    if (second := next(blocks, None)) is None:
        return
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(threads, "mxcy-reader") as pool:
        remaining = chain([second], blocks)
        while True:
            try:
                pending.append(pool.submit(function, next(remaining)))
            except StopIteration:
                break
            except Exception:
                yield from map(Future.result, pending)
                raise
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from map(Future.result, pending)


class derived(Generic[_Result]):
    """Like `functools.cached_property`, but without its lock, which a forked child might inherit.

    Two threads may both compute the value. A model forgets these values whenever what it has learnt changes.
    """

    def __init__(self, compute: Callable[[Any], _Result]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Result:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
