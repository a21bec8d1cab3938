"""What follows from the lengths of padded sequences. They are checked on the device, so that no step waits."""

import functools
from typing import Any

from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Describe, Device
from mxcy.gpu.launcher import launcher
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.nn import WithinLength
from mxcy.ops.rnn import ActiveSteps
from mxcy.ops.sequence import SequenceLast, SequenceRows
from mxcy.ops.standardization import around

SEQUENCE = Source("sequence.cu")


@functools.cache
def _describing(subject: str) -> Describe:
    return lambda length, least, most: f"{subject.format(length)} is outside [{least}, {most}]."


def _lengths(device: Device, lengths: Dense, least: int, most: int, subject: str) -> list[Any]:
    return [*lengths.values, least, most, *device.fault(_describing(subject))]


@launcher(WithinLength)
@launcher(ActiveSteps)
def mark_within(device: Device, op: WithinLength | ActiveSteps, lengths: Dense, out: Dense) -> None:
    of_rnn, count = isinstance(op, ActiveSteps), lengths.spec.size
    _, steps, inner = around(out.spec.shape, op.attributes.get("axis", 0))
    fields = _lengths(device, lengths, 0, steps, "RNN: sequence_length holds {}, which" if of_rnn else "the length {}")
    device.launch(SEQUENCE("mark_within"), blocks_for(count * max(1, steps)), fields, count, inner, of_rnn, out)


@launcher(SequenceRows)
def sequence_rows(device: Device, op: SequenceRows, lengths: Dense, out: Dense) -> None:
    only_last, subject = isinstance(op.reader, SequenceLast), op.reader.name + ": sequence_length holds {}, which"
    fields = _lengths(device, lengths, int(only_last), op.steps, subject)
    sizes = lengths.spec.size, 1 if only_last else op.steps, op.reader.attributes["axis"] == 0
    device.launch(SEQUENCE("reversed_rows"), blocks_for(out.spec.size), fields, *sizes, out)
