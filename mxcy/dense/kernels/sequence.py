"""Padded sequences, by selecting and looking up whole rows."""

import numpy as np

from mxcy._core.kernel import expansion
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.composite import shaped
from mxcy.ops.elementwise import Where, full_like
from mxcy.ops.indexing import Take
from mxcy.ops.operator import Value
from mxcy.ops.sequence import SequenceLast, SequenceMask, SequenceReverse, SequenceRows, as_rows, within
from mxcy.ops.shape import Reverse


def checked_lengths(lengths: np.ndarray, least: int, most: int, what: str) -> np.ndarray:
    """Return `lengths` as integers, or raise for one outside its bounds."""
    wide = lengths.astype(np.float64)
    if (outside := lengths[~((wide >= least) & (wide <= most))]).size:
        raise MXNetError(f"{what} holds {outside[0]}, which is outside [{least}, {most}].")
    return lengths.astype(np.int64)


@expansion(SequenceMask)
def sequence_mask(op: SequenceMask, data: Value, lengths: Value = None) -> Value:
    if lengths is None:
        return data
    rows, kept = as_rows(data), within(lengths, data.shape[op.axis], op.axis)
    return shaped(Where()(shaped(kept, (kept.size,)), rows, full_like(rows, op.value)), data.shape)


@expansion(SequenceLast)
def sequence_last(op: SequenceLast, data: Value, lengths: Value = None) -> Value:
    last = op.final_slice(data)(data) if lengths is None else _read(op, data, lengths)
    return shaped(last, (data.shape[1 - op.axis], *data.shape[2:]))


@expansion(SequenceReverse)
def sequence_reverse(op: SequenceReverse, data: Value, lengths: Value = None) -> Value:
    return Reverse(op.axis)(data) if lengths is None else shaped(_read(op, data, lengths), data.shape)


def _read(op: SequenceLast | SequenceReverse, data: Value, lengths: Value) -> Value:
    return Take(mode="raise")(as_rows(data), SequenceRows(op, data.shape[op.axis])(lengths))


@numpy_kernel(SequenceRows)
def sequence_rows(op: SequenceRows, lengths: np.ndarray) -> np.ndarray:
    only_last = isinstance(op.reader, SequenceLast)
    lengths = checked_lengths(lengths, int(only_last), op.steps, f"{op.reader.name}: sequence_length")
    times = np.arange(1 if only_last else op.steps, like=lengths)[:, None]
    times, sequences = np.where(times < lengths, lengths - 1 - times, times), np.arange(len(lengths), like=lengths)
    if op.reader.attributes["axis"] == 0:
        return (times * len(lengths) + sequences).ravel()
    return (sequences * op.steps + times).T.ravel()
