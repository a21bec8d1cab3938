"""A recurrent layer's loop over time, with one product and one kernel for each step.

Projections and clipped cells are left to the CPU's expansion, which takes the steps with ordinary operators.
"""

from collections.abc import Sequence
from typing import Any

from mxcy._core.kernel import Kernel
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.formulas import Map, Walk
from mxcy.gpu.kernels.matrix import multiply
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.rnn import GATES, Recurrence, RecurrenceGradient, kept_width

RNN = Source("rnn.cu", T=REALS)


def _at(time: int, sequence: Dense) -> Any:
    return sequence + time * (sequence.spec.size // sequence.spec.shape[0])


class _Pass:
    """What both directions have in common. The states change in the outputs that are to hold their last values."""

    def __init__(self, device: Device, op: Recurrence, given: Dense, tensors: Sequence[Dense]) -> None:
        mode, self.hidden, count = op.network.mode, op.network.state_size, len(op.network.state_widths)
        named, (self.first_output, *later) = dict(zip(op.carried, tensors)), tensors[len(op.carried) :]
        self.weight, self.active = named["weight"], named.get("active")
        self.states, self.extras = later[:count], later[count:]
        steps, self.batch, _ = given.spec.shape
        self.width, self.size = GATES[mode] * self.hidden, self.batch * self.hidden
        self.times = range(steps)[:: -1 if op.reverse else 1]
        self._sizes = [list(GATES).index(mode), self.batch, self.hidden, self.width, kept_width(mode, self.hidden)]
        for state, first in zip(self.states, tensors):
            device.copy(state, first, self.size)

    def step(self, time: int, reserve: Sequence[Dense]) -> list[Any]:
        """Return the fields of a `Step`."""
        active = _at(time, self.active).values if self.active else [None, 0]
        kept = [_at(time, each) for each in reserve] or [None, None]
        return [*self._sizes, *active, *[*self.states, None][:2], *kept]


def _forward(device: Device, op: Recurrence, sums: Dense, bias: Dense, *others: Dense) -> None:
    run, kernel = _Pass(device, op, sums, others), RNN("advance", T=sums.dtype)
    product = device.scratch(run.batch * run.width, sums.dtype)
    for time in run.times:
        multiply(device, 1, run.batch, run.width, run.hidden, run.states[0], False, run.weight, True, product)
        arrays = _at(time, sums), product, bias, _at(time, run.first_output)
        device.launch(kernel, blocks_for(run.size), run.step(time, run.extras), *arrays)


def _backward(
    device: Device, op: RecurrenceGradient, grad: Dense, previous: Dense, kept: Dense, *others: Dense
) -> None:
    run, kernel = _Pass(device, op.forward, grad, others), RNN("retreat", T=grad.dtype)
    product, recalled = device.scratch(run.size, grad.dtype), run.extras[0] if run.extras else run.first_output
    device.clear(product, run.size)
    for time in reversed(run.times):
        arrays = _at(time, grad), product, _at(time, run.first_output), _at(time, recalled)
        device.launch(kernel, blocks_for(run.size), run.step(time, (previous, kept)), *arrays)
        multiply(device, 1, run.batch, run.hidden, run.width, arrays[-1], False, run.weight, False, product)
    Map([("add", 0, 1)], [run.size], [Walk(grad.dtype, [1])] * 3)(device, run.states[0], product, run.states[0])


@gpu_kernel(Recurrence)
@gpu_kernel(RecurrenceGradient)
def one_pass(op: Recurrence | RecurrenceGradient, inputs: Specs, outputs: Specs) -> Kernel | None:
    network = (op if isinstance(op, Recurrence) else op.forward).network
    if (network.projection_size, network.lstm_state_clip_min) != (None, None) or outputs[0].dtype.name not in REALS:
        return None
    return Launcher(_forward if isinstance(op, Recurrence) else _backward)
