"""Describing a batch, cutting it up among contexts, and joining the parts."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy import ndarray
from mxcy.base import MXNetError
from mxcy.dense import NDArray
from mxcy.io import DataDesc
from mxcy.kvstore.arrays import seen_from
from mxcy.metric import EvalMetric


def described(shapes: Sequence[Any], names: Sequence[str] | None = None) -> list[DataDesc]:
    """Return `DataDesc`s or (name, shape) pairs as the former. If `names` is given, they must be those."""
    descs = [
        DataDesc(item[0], tuple(item[1]), getattr(item, "dtype", np.float32), getattr(item, "layout", "NCHW"))
        for item in shapes
    ]
    if names is not None and sorted(desc.name for desc in descs) != sorted(names):
        raise ValueError(f"The module's inputs are {list(names)}, and the shapes are for {[x.name for x in descs]}.")
    return descs


def as_array(values: Any) -> NDArray:
    """Return an NDArray as it is, and copy a NumPy or SciPy array into one with no loss."""
    if isinstance(values, NDArray):
        return values
    if hasattr(values, "tocsr"):
        return ndarray.sparse.array(values, dtype=_holding(values.dtype))
    values = np.asarray(values)
    return ndarray.array(values, dtype=_holding(values.dtype))


def _holding(dtype: np.dtype) -> Any:
    return np.int64 if dtype.kind in "iu" else dtype


def batch_axis(desc: DataDesc) -> int:
    """Return the axis along which an input is cut, or -1 if every context gets all of it."""
    return DataDesc.get_batch_axis(desc.layout) if desc.shape else -1


def batch_size(inputs: Sequence[DataDesc], must_agree: bool = False) -> int:
    """Return the length of the first input's batch axis."""
    sizes = {desc.name: desc.shape[batch_axis(desc)] for desc in inputs if batch_axis(desc) >= 0}
    if must_agree and len(set(sizes.values())) != 1:
        raise MXNetError(f"To divide a batch among contexts, its inputs need one batch size. They have {sizes}.")
    return next(iter(sizes.values()), 1)


def shares(size: int, work_loads: Sequence[float]) -> list[slice]:
    """Return each context's rows of a batch. Some may get none."""
    ends = list(itertools.accumulate(round(size * load / sum(work_loads)) for load in work_loads))
    ends = [min(end, size) for end in ends[:-1]] + [size]
    return [slice(begin, end) for begin, end in zip([0, *ends], ends)]


def part_of(array: NDArray, axis: int, rows: slice) -> NDArray:
    """Return some rows along `axis`, or with a negative axis the whole array."""
    if axis < 0 or rows.stop - rows.start == array.shape[axis]:
        return array
    return array[rows] if axis == 0 else ndarray.slice_axis(array, axis, rows.start, rows.stop)


def joined(parts: Sequence[NDArray], axis: int = 0) -> NDArray:
    """Return parts as one array on the first one's context. With a negative axis they are all alike."""
    if len(parts) == 1 or axis < 0:
        return parts[0]
    arrays = [seen_from(parts[0].context, part) for part in parts]
    return ndarray.concat(*arrays, dim=axis) if parts[0].ndim else ndarray.stack(*arrays)


class Padding(NamedTuple):
    """A batch has `size` rows along `axis` of its data, and the last `pad` of them only fill it."""

    pad: int
    size: int
    axis: int
    # The length of the axes before `axis`, if an array that joins them with it is known to keep their order.
    steps: int = 1

    def cut_from(self, array: NDArray) -> NDArray:
        """Return the rows of labels or outputs that belong to real rows, or all if they do not follow the batch.

        An array with k times the rows of a batch that runs along axis 0 has k for each, one after the other.
        """
        if not self.pad or self.axis < 0:
            return array
        if self.steps > 1 and array.shape[:1] == (self.steps * self.size,):
            return array.reshape(self.steps, self.size, -1)[:, : -self.pad].reshape(-1, *array.shape[1:])
        if array.shape[self.axis : self.axis + 1] == (self.size,):
            return part_of(array, self.axis, slice(0, self.size - self.pad))
        if array.ndim and (array.shape[0] == self.size or (self.axis == 0 and array.shape[0] % self.size == 0)):
            return array[: (self.size - self.pad) * (array.shape[0] // self.size)]
        return array


class PaddingCutter(EvalMetric):
    """Stands in for a metric during one padded batch, and hands it only the real rows."""

    def __init__(self, target: EvalMetric, padding: Padding) -> None:
        super().__init__(target.name)
        self._target, self._padding = target, padding

    def within(self, rows: slice) -> "PaddingCutter | None":
        """Return the stand-in for one context's rows, or None if all of those are padding."""
        size, pad = rows.stop - rows.start, max(0, rows.stop - (self._padding.size - self._padding.pad))
        return PaddingCutter(self._target, self._padding._replace(pad=pad, size=size)) if pad < size else None

    def update(self, labels: Any, preds: Any) -> None:
        self._target.update(*(list(map(self._padding.cut_from, arrays)) for arrays in (labels, preds)))

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        label, pred = ({name: self._padding.cut_from(x) for name, x in arrays.items()} for arrays in (label, pred))
        self._target._update_short(label, pred, 1 - self._padding.pad / self._padding.size)
