"""Loading batches, ahead of their use if there are workers."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from mxcy.context import Context, cpu_pinned
from mxcy.gluon.data._batchify import default_batchify_fn
from mxcy.gluon.data._workers import Processes, Threads
from mxcy.gluon.data.dataset import batch_of
from mxcy.gluon.data.sampler import BatchSampler, RandomSampler, SequentialSampler
from mxcy.ndarray import NDArray
from mxcy.util import is_np_array, np_array, np_shape

__all__ = ["DataLoader", "default_batchify_fn", "default_mp_batchify_fn"]

default_mp_batchify_fn = default_batchify_fn


class DataLoader:
    """The batches of a data set. Each pass over the loader is an epoch.

    `batch_sampler` gives lists of indices. Without it they are made from `batch_size`, `last_batch` (see
    `BatchSampler`) and either `shuffle` or `sampler`. `batchify_fn` joins a list of samples into a batch.

    `num_workers` processes, or with `thread_pool` threads, work up to `prefetch` batches ahead, by default two each.
    They start with the loader and end with it. Processes see the data set as it was then, and seed the generators of
    mxcy, NumPy and Python for each batch from `mx.random.seed`. A worker's exception is raised at its batch, its death
    raises MXNetError, and a wait of more than `timeout` seconds raises TimeoutError.

    `pin_memory` puts batches on `cpu_pinned(pin_device_id)`. With `auto_reload`, workers begin an epoch before it is
    asked for.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Any = None,
        last_batch: str | None = None,
        batch_sampler: Any = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        auto_reload: bool = False,
    ) -> None:
        if batch_sampler is None:
            if batch_size is None or (shuffle and sampler is not None):
                raise ValueError("Pass batch_size with at most one of shuffle and sampler, or pass batch_sampler.")
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif shuffle or any(given is not None for given in (batch_size, sampler, last_batch)):
            raise ValueError("batch_sampler cannot be combined with batch_size, shuffle, sampler or last_batch.")
        if timeout is not None and timeout <= 0:
            raise ValueError(f"timeout must be positive or None, not {timeout}.")
        self._dataset = dataset  # Programs for MXNet read it, having no public way.
        self._batch_sampler, self._auto_reload = batch_sampler, auto_reload
        self._job = functools.partial(batch_of, dataset, batchify_fn or default_batchify_fn)
        self._is_numpy = is_np_array()
        if self._is_numpy:
            self._job = functools.partial(_with_numpy_arrays, self._job)
        self._pinned = cpu_pinned(pin_device_id) if pin_memory else None
        self._prefetch = max(1, 2 * num_workers if prefetch is None else prefetch)
        self._begun: Iterator[Any] | None = None
        self._workers: Threads | Processes | None = None
        if num_workers > 0:
            self._start: Callable[[], Threads | Processes] = (
                functools.partial(Threads, self._job, num_workers, timeout)
                if thread_pool
                else functools.partial(Processes, self._job, num_workers, -(-self._prefetch // num_workers), timeout)
            )
            self._workers = self._start()
        if auto_reload:
            self.refresh()

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        begun, self._begun = self._begun, None
        return self._deliver(begun if begun and self._workers and self._workers.usable else self._begin())

    def refresh(self) -> None:
        """Have the workers begin the next epoch now, in place of one that they have begun."""
        self._begun = self._begin() if self._workers else None

    def clean(self) -> None:
        """Drop the epoch that `refresh` or `auto_reload` began."""
        self._begun = None

    def _begin(self) -> Iterator[Any]:
        if self._workers is None:
            return (self._job(indices) for indices in self._batch_sampler)
        if not self._workers.usable:
            self._workers = self._start()
        requests = map(self._workers.submit, self._batch_sampler)
        return _results(collections.deque(itertools.islice(requests, self._prefetch)), requests)

    def _deliver(self, batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            batch = _moved(batch, self._pinned) if self._pinned else batch
            yield _mapped(NDArray.as_np_ndarray, batch) if self._is_numpy or is_np_array() else batch
        if self._auto_reload:
            self.refresh()


def _results(ahead: collections.deque[Callable[[], Any]], requests: Iterator[Callable[[], Any]]) -> Iterator[Any]:
    while ahead:
        batch = ahead.popleft()()
        ahead.extend(itertools.islice(requests, 1))
        yield batch


def _with_numpy_arrays(job: Callable[[Any], Any], indices: Any) -> Any:
    """The switches belong to a thread, and a worker is another."""
    with np_shape(), np_array():
        return job(indices)


def _moved(batch: Any, ctx: Context) -> Any:
    return _mapped(lambda array: array.as_in_context(ctx), batch)


def _mapped(change: Callable[[NDArray], NDArray], batch: Any) -> Any:
    if isinstance(batch, NDArray):
        return change(batch)
    if isinstance(batch, Mapping):
        return {key: _mapped(change, part) for key, part in batch.items()}
    if isinstance(batch, list | tuple):
        rebuild: Callable[[Sequence[Any]], Any] = getattr(batch, "_make", type(batch))
        return rebuild([_mapped(change, part) for part in batch])
    return batch
