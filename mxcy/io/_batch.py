"""A batch, the description of its arrays, and the protocol of iterators."""

from collections.abc import Iterable, Sequence
from operator import index
from typing import Any, NamedTuple, Self

import numpy as np


class _NameAndShape(NamedTuple):
    name: str
    shape: tuple[int, ...]


class DataDesc(_NameAndShape):
    """The pair (name, shape) of one input, which also knows its `dtype` and `layout`.

    A layout has a letter for each axis, and N marks the axis of the batch.
    """

    dtype: Any
    layout: str | None

    def __new__(cls, name: str, shape: Any, dtype: Any = np.float32, layout: str | None = "NCHW") -> Self:
        desc = super().__new__(cls, name, shape)
        desc.dtype, desc.layout = dtype, layout
        return desc

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Return the position of N in `layout`: 0 for no layout, and -1 for a layout without N."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Iterable[tuple[str, Any]], types: Iterable[tuple[str, Any]] | None) -> list["DataDesc"]:
        """Return descriptions from (name, shape) pairs and, optionally, (name, dtype) pairs."""
        if types is None:
            return [DataDesc(name, shape) for name, shape in shapes]
        dtypes = dict(types)
        return [DataDesc(name, shape, dtypes[name]) for name, shape in shapes]


class DataBatch:
    """Lists of data and label arrays, whose last `pad` rows only fill the batch.

    `index` holds the rows' numbers. `bucket_key`, `provide_data` and `provide_label` are for a BucketingModule.
    """

    def __init__(
        self,
        data: Sequence[Any] | None,
        label: Sequence[Any] | None = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Sequence[Any] | None = None,
        provide_label: Sequence[Any] | None = None,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if not isinstance(arrays, list | tuple | None):
                raise TypeError(f"The {name} of a batch is a list of arrays, not {type(arrays).__name__}.")
        self.data: Any = data
        self.label: Any = label
        self.pad, self.index, self.bucket_key = pad, index, bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        data, label = ([array.shape for array in arrays] if arrays else None for arrays in (self.data, self.label))
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """The base class of iterators. One pass is an epoch, and `reset` starts the next.

    A subclass defines either `next`, or `iter_next` and the `get` methods. Module also needs `provide_data` and
    `provide_label`, two lists of `DataDesc`.
    """

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def reset(self) -> None:
        """Start the next epoch."""

    def next(self) -> DataBatch:
        """Return the next batch, or raise StopIteration."""
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one."""
        raise TypeError(f"{type(self).__name__} must define next, or iter_next and getdata.")

    def getdata(self) -> Any:
        """Return the data of the current batch."""
        raise TypeError(f"{type(self).__name__} must define getdata.")

    def getlabel(self) -> Any:
        """Return the labels of the current batch, if there are any."""

    def getindex(self) -> Any:
        """Return the numbers of the current batch's rows, if they are known."""

    def getpad(self) -> Any:
        """Return how many rows at the end of the current batch are padding."""


def positive(name: str, value: int) -> int:
    """Return an argument that has to be a whole number above 0."""
    if index(value) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}.")
    return index(value)
