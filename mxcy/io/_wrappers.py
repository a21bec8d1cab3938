"""Iterators over other iterators."""

import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextvars import copy_context
from typing import Any

from mxcy.base import MXNetError, as_list
from mxcy.io._batch import DataBatch, DataDesc, DataIter


class _Wrapper(DataIter):
    current_batch: Any = None

    def next(self) -> DataBatch:
        """Return the next batch, or raise StopIteration."""
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Any:
        """Return the data arrays of the current batch."""
        return self.current_batch.data

    def getlabel(self) -> Any:
        """Return the label arrays of the current batch."""
        return self.current_batch.label

    def getindex(self) -> Any:
        """Return the numbers of the current batch's rows, if they are known."""
        return self.current_batch.index

    def getpad(self) -> Any:
        """Return how many rows at the end of the current batch are padding."""
        return self.current_batch.pad


class ResizeIter(_Wrapper):
    """Epochs of `size` batches from `data_iter`, which starts again at its end, and with `reset_internal` at ours."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal, self.cur = data_iter, size, reset_internal, 0
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key

    def reset(self) -> None:
        """Start the next epoch."""
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one."""
        if self.cur >= self.size:
            return False
        if (batch := _next_of(self.data_iter)) is None:
            self.data_iter.reset()
            if (batch := _next_of(self.data_iter)) is None:
                raise MXNetError("The iterator to be resized has no batches.")
        self.current_batch, self.cur = batch, self.cur + 1
        return True


class PrefetchingIter(_Wrapper):
    """Reads the next batch of one or more iterators in threads, and joins their arrays into one batch.

    `rename_data` and `rename_label` hold a dict of new names for each iterator.
    """

    def __init__(
        self,
        iters: Any,
        rename_data: Sequence[Mapping[str, str]] | None = None,
        rename_label: Sequence[Mapping[str, str]] | None = None,
    ) -> None:
        self.iters = as_list(iters)
        if not self.iters or any(len(names) != len(self.iters) for names in (rename_data, rename_label) if names):
            raise ValueError("PrefetchingIter needs at least one iterator, and to rename, one dict for each.")
        self.rename_data, self.rename_label = rename_data, rename_label
        super().__init__(self.provide_data[0][1][0])
        self._ahead = [_Fetch(each) for each in self.iters]

    @property
    def provide_data(self) -> list[DataDesc]:
        """The descriptions of all the iterators' data arrays."""
        return _renamed([each.provide_data for each in self.iters], self.rename_data)

    @property
    def provide_label(self) -> list[DataDesc]:
        """The descriptions of all the iterators' label arrays."""
        return _renamed([each.provide_label or [] for each in self.iters], self.rename_label)

    def reset(self) -> None:
        """Start the next epoch."""
        for fetch, each in zip(self._ahead, self.iters):
            fetch.join()
            each.reset()
        self._ahead = [_Fetch(each) for each in self.iters]

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one. An iterator's error is raised here."""
        batches = [fetch.result() for fetch in self._ahead]
        if all(batch is None for batch in batches):
            return False
        if any(batch is None or batch.pad != batches[0].pad for batch in batches):
            raise MXNetError("The iterators of a PrefetchingIter do not have the same number of rows.")
        first = batches[0]
        self.current_batch = DataBatch(
            [array for batch in batches for array in batch.data],
            [array for batch in batches for array in batch.label or ()],
            first.pad,
            first.index,
            first.bucket_key,
            _renamed([b.provide_data or each.provide_data for b, each in zip(batches, self.iters)], self.rename_data),
            _renamed(
                [b.provide_label or each.provide_label for b, each in zip(batches, self.iters)], self.rename_label
            ),
        )
        self._ahead = [_Fetch(each) for each in self.iters]
        return True


class _Fetch(threading.Thread):
    """A thread for one batch, so that none outlives its iterator or is missed after a fork."""

    running: "weakref.WeakSet[_Fetch]" = weakref.WeakSet()

    def __init__(self, source: Any) -> None:
        super().__init__()
        self._source, self._variables = source, copy_context()
        self._batch: Any = None
        self._error: BaseException | None = None
        self.running.add(self)
        self.start()

    def run(self) -> None:
        try:
            self._batch = self._variables.run(_next_of, self._source)
        except BaseException as error:
            self._error = error

    def result(self) -> Any:
        self.join()
        if self._error:
            raise self._error
        return self._batch

    @classmethod
    def finish_all(cls) -> None:
        if not isinstance(threading.current_thread(), cls):
            for fetch in list(cls.running):
                fetch.join()


os.register_at_fork(before=_Fetch.finish_all)


def _next_of(source: Any) -> Any:
    try:
        return source.next()
    except StopIteration:
        return None


def _renamed(descriptions: list[Any], names: Sequence[Mapping[str, str]] | None) -> list[DataDesc]:
    return [
        DataDesc(new.get(desc[0], desc[0]), desc[1], **getattr(desc, "__dict__", {}))
        for some, new in zip(descriptions, names or [{}] * len(descriptions))
        for desc in some or ()
    ]
