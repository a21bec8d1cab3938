"""Recurrent layers, and the operators on padded sequences."""

from typing import Any

import numpy as np

from mxcy._core.array import from_numpy
from mxcy.base import MXNetError
from mxcy.context import cpu
from mxcy.onnx._export.builder import Builder, Tensor, writes
from mxcy.onnx._export.nn import within_length

# ONNX's operator, and where each of its gates is among ours.
_MODES = {"lstm": ("LSTM", [0, 3, 1, 2]), "gru": ("GRU", [1, 0, 2]), "rnn_tanh": ("RNN", [0]), "rnn_relu": ("RNN", [0])}


@writes("RNN")
def recurrent(g: Builder, op: Any, x: Tensor, parameters: Tensor, *states: Any) -> list[str]:
    if op.projection_size is not None or op.lstm_state_clip_min is not None:
        raise MXNetError("ONNX's LSTM has no projection, and cannot clip its cells")
    lengths = g.cast(states[-1], np.int32) if op.use_sequence_length else None
    (name, gates), sides = _MODES[op.mode], op.directions
    settings = {"hidden_size": op.state_size, "direction": "bidirectional" if op.bidirectional else "forward"}
    settings["linear_before_reset"] = 1 if op.mode == "gru" else None
    settings["activations"] = ["Relu"] * sides if op.mode == "rnn_relu" else None
    passes = op.unpacked(from_numpy(g.known(parameters), cpu()), x.shape[2])

    def stacked(layer: int, role: str) -> np.ndarray:
        arrays = [getattr(each, role).asnumpy() for each in passes[layer * sides :][:sides]]
        return np.stack([each.reshape(len(gates), -1)[gates].reshape(each.shape) for each in arrays])

    data: Any = x
    lasts = []
    for layer in range(op.num_layers):
        biases = np.concatenate([stacked(layer, "i2h_bias"), stacked(layer, "h2h_bias")], axis=1)
        weights = stacked(layer, "i2h_weight"), stacked(layer, "h2h_weight"), biases
        firsts = [g.cut(state, 0, layer * sides, (layer + 1) * sides) for state in states[: len(op.state_widths)]]
        steps, *last = g(name, data, *weights, lengths, *firsts, outputs=1 + len(firsts), **settings)
        data = g("Reshape", g("Transpose", steps, perm=[0, 2, 1, 3]), [0, 0, sides * op.state_size])
        lasts.append(last)
    return [data, *(g("Concat", *kind, axis=0) for kind in zip(*lasts))][: op.visible_outputs]


def _beside_batch(g: Builder, op: Any, x: Tensor, lengths: Tensor) -> str:
    """Return the lengths in the shape that broadcasts against `x`."""
    return g("Reshape", g.cast(lengths, np.int64), [-1 if axis == 1 - op.axis else 1 for axis in range(x.ndim)])


@writes("SequenceMask")
def mask(g: Builder, op: Any, x: Tensor, lengths: Tensor | None = None) -> Any:
    if lengths is None:
        return x
    return g("Where", within_length(g, x, op.axis, _beside_batch(g, op, x, lengths)), x, x.like(op.value))


@writes("SequenceLast")
def last(g: Builder, op: Any, x: Tensor, lengths: Tensor | None = None) -> str:
    steps = g.cut(x, op.axis, -1, None)
    if lengths is not None:
        places = g("Expand", g("Sub", _beside_batch(g, op, x, lengths), 1), g("Shape", steps))
        steps = g("GatherElements", x, places, axis=op.axis)
    return g("Squeeze", steps, axes=[op.axis])


@writes("SequenceReverse")
def reverse(g: Builder, op: Any, x: Tensor, lengths: Tensor | None = None) -> str:
    counts = g("Expand", g.length(x, op.axis), g.length(x, 1 - op.axis)) if lengths is None else lengths
    return g("ReverseSequence", x, g.cast(counts, np.int64), time_axis=op.axis, batch_axis=1 - op.axis)
