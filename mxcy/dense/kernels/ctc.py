"""The CTC loss and its gradient, in logarithms, for all sequences at once.

A label of n classes has 2n + 1 states: its classes, with a blank before, between and after them.
"""

import numpy as np

from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.dense.kernels.sequence import checked_lengths
from mxcy.ops.ctc import CTCLoss


def _states(op: CTCLoss, label: np.ndarray, lengths: np.ndarray | None, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the class of each state, and the length of each label."""
    blank, padding = (0, 0) if op.blank_label == "first" else (classes - 1, -1)
    label = label.astype(np.float64)
    if lengths is None:
        lengths = (np.cumsum(label == padding, 1) == 0).sum(1)
    lengths = checked_lengths(lengths, 0, label.shape[1], "label_lengths")
    used = np.arange(label.shape[1], like=label) < lengths[:, None]
    is_class = (label >= 0) & (label < classes) & (label != blank) & (label == np.floor(label))
    if (wrong := label[used & ~is_class]).size:
        raise MXNetError(f"the label {wrong[0]} is not one of the {classes} classes, or is the blank, {blank}.")
    states = np.full_like(label, blank, np.int64, shape=(len(label), 2 * label.shape[1] + 1))
    states[:, 1::2] = np.where(used, label, blank)
    return states, lengths


def _spread(scores: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """Return what reaches each state from itself, from the one before, and at the cost `jumps` from two before."""
    reached = scores.copy()
    reached[:, 1:] = np.logaddexp(reached[:, 1:], scores[:, :-1])
    reached[:, 2:] = np.logaddexp(reached[:, 2:], scores[:, :-2] + jumps)
    return reached


@numpy_kernel(CTCLoss)
def ctc_loss(op: CTCLoss, data: np.ndarray, label: np.ndarray, *lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps, batch, classes = data.shape
    if not classes:
        raise MXNetError("data needs at least one class, the blank.")
    sequences = np.arange(batch, like=data)[:, None]
    durations = (
        checked_lengths(lengths[0], 0, steps, "data_lengths")[:, None] if op.use_data_lengths else sequences * 0 + steps
    )
    states, counts = _states(op, label, lengths[-1] if op.use_label_lengths else None, classes)
    shifted = data.astype(np.float64) - data.max(2, keepdims=True)
    log_chances = shifted - np.log(np.exp(shifted).sum(2, keepdims=True))
    emitted, jumps = log_chances[:, sequences, states], np.where(states[:, 2:] != states[:, :-2], 0, -np.inf)
    numbers = np.arange(states.shape[1], like=data)

    # `visits` gets the log probability of the paths up to and with each state, and then that of all through it.
    visits, ahead = np.empty_like(emitted), np.where(numbers + sequences * 0 == 0, 0, -np.inf)
    for time in range(steps):
        ahead = visits[time] = np.where(time < durations, _spread(ahead, jumps) + emitted[time], ahead)
    total = _spread(ahead, jumps)[sequences, 2 * counts[:, None]]
    behind = np.where(numbers == 2 * counts[:, None], 0, -np.inf)
    for time in reversed(range(steps)):
        onward = _spread(behind[:, ::-1], jumps[:, ::-1])[:, ::-1]
        visits[time] += onward
        behind = np.where(time < durations, onward + emitted[time], behind)

    times = np.arange(steps, like=data)[:, None, None]
    places = ((times * batch + sequences) * classes + states).ravel()
    expected = np.bincount(places, np.exp(visits - total).ravel(), data.size).reshape(data.shape)
    return -total[:, 0], np.where((times < durations) & (total != -np.inf), np.exp(log_chances) - expected, 0)
