"""The fused recurrent network from its passes, and each pass step by step from ordinary operators.

The second serves every device, data type and option that `recurrence.pyx` has no loop for.
"""

from collections.abc import Sequence

import numpy as np

from mxcy._core.array import Spec
from mxcy._core.kernel import Expansion, Kernel, expansion, kernel
from mxcy.dense.kernels.adapters import numpy_kernel, widened
from mxcy.dense.kernels.recurrence import native_pass
from mxcy.dense.kernels.sequence import checked_lengths
from mxcy.ops.binary import EQUAL
from mxcy.ops.elementwise import Clip, Where, full_like
from mxcy.ops.matrix import Dot, FullyConnected
from mxcy.ops.operator import Value
from mxcy.ops.rnn import RNN, ActiveSteps, Recurrence, RecurrenceGradient, item
from mxcy.ops.sequence import as_rows
from mxcy.ops.slicing import Concat, SliceChannel, Stack
from mxcy.ops.unary import relu, sigmoid, square, tanh


@expansion(RNN)
def rnn(op: RNN, *inputs: Value) -> list[Value]:
    results, reserve = op.run(bool(op._training), *inputs)
    return results + reserve if op._training else results


@numpy_kernel(ActiveSteps)
def active_steps(op: ActiveSteps, lengths: np.ndarray) -> np.ndarray:
    return np.arange(op.steps, like=lengths)[:, None] < checked_lengths(lengths, 0, op.steps, "RNN: sequence_length")


@kernel(Recurrence)
@kernel(RecurrenceGradient)
def one_pass(op: Recurrence | RecurrenceGradient, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Kernel:
    if outputs[0].dtype == np.float16:
        return widened(outputs)
    forward = op if isinstance(op, Recurrence) else op.forward
    is_plain = (forward.network.projection_size, forward.network.lstm_state_clip_min) == (None, None)
    if is_plain and outputs[0].dtype == np.float32 and outputs[0].ctx.device_type != "gpu":
        return native_pass(forward, op is not forward, outputs[0].shape)
    return Expansion(forward_steps if op is forward else backward_steps)


def _clipped(network: RNN, cell: Value) -> Value:
    low, high = network.lstm_state_clip_min, network.lstm_state_clip_max
    if low is None:
        return cell
    return Where()(
        EQUAL(cell, cell), Clip(low, high)(cell), full_like(cell, low if network.lstm_state_clip_nan else np.nan)
    )


def _step(network: RNN, sums: Value, recurrent: Value, states: Sequence[Value]) -> tuple[list[Value], list[Value]]:
    """Return the next states, before any projection, and what the gradient needs."""
    if network.mode == "lstm":
        let_in, forget, candidate, let_out = SliceChannel(4)(sums + recurrent)
        let_in, forget, candidate, let_out = gates = sigmoid(let_in), sigmoid(forget), tanh(candidate), sigmoid(let_out)
        cell = _clipped(network, forget * states[1] + let_in * candidate)
        return [let_out * tanh(cell), cell], [*gates, states[1]]
    if network.mode == "gru":
        given, recalled = SliceChannel(3)(sums), SliceChannel(3)(recurrent)
        reset, update = sigmoid(given[0] + recalled[0]), sigmoid(given[1] + recalled[1])
        candidate = tanh(given[2] + reset * recalled[2])
        return [candidate + update * (states[0] - candidate)], [reset, update, candidate, recalled[2]]
    state = (relu if network.mode == "rnn_relu" else tanh)(sums + recurrent)
    return [state], [state]


def _step_gradient(network: RNN, grads: Sequence[Value], previous: Value, kept: Value) -> tuple[Value, Value, Value]:
    """Return the gradient of the sums, that of the earlier cell or a GRU's earlier state, and one more array.

    That is an LSTM's output before its projection, or the gradient of a GRU's recurrent sums.
    """
    grad = grads[0]
    if network.mode == "lstm":
        let_in, forget, candidate, let_out, earlier = SliceChannel(5)(kept)
        free = forget * earlier + let_in * candidate
        cell = _clipped(network, free)
        squashed = tanh(cell)
        cell_grad = grads[1] + grad * let_out * (1 - square(squashed))
        cell_grad = cell_grad if cell is free else cell_grad * EQUAL(cell, free)
        sums_grad = Concat()(
            cell_grad * candidate * let_in * (1 - let_in),
            cell_grad * earlier * forget * (1 - forget),
            cell_grad * let_in * (1 - square(candidate)),
            grad * squashed * let_out * (1 - let_out),
        )
        return sums_grad, cell_grad * forget, let_out * squashed
    if network.mode == "gru":
        reset, update, candidate, recalled = SliceChannel(4)(kept)
        candidate_grad = grad * (1 - update) * (1 - square(candidate))
        gates = candidate_grad * recalled * reset * (1 - reset), grad * (previous - candidate) * update * (1 - update)
        return Concat()(*gates, candidate_grad), grad * update, Concat()(*gates, candidate_grad * reset)
    return (relu if network.mode == "rnn_relu" else tanh).gradient(grad, None, kept), None, None


class _Pass:
    """The inputs that both directions have in common, by name."""

    def __init__(self, op: Recurrence, carried: Sequence[Value], steps: int) -> None:
        named = dict(zip(op.carried, carried))
        self.states = list(carried[: len(op.network.state_widths)])
        self.weight, self.projection, self.active = named["weight"], named.get("projection"), named.get("active")
        self.times = range(steps)[:: -1 if op.reverse else 1]

    def masked(self, time: int, value: Value, at_padding: Value = None) -> Value:
        if self.active is None or value is None:
            return value
        return Where()(item(self.active, time), value, full_like(value, 0) if at_padding is None else at_padding)

    def advance(self, time: int, states: Sequence[Value]) -> None:
        self.states = [self.masked(time, new, old) for new, old in zip(states, self.states)]


def _over_time(steps: dict[int, list[Value]]) -> list[Value]:
    return [Stack()(*values) for values in zip(*(steps[time] for time in range(len(steps))))]


def forward_steps(op: Recurrence, sums: Value, bias: Value, *carried: Value) -> list[Value]:
    run, steps = _Pass(op, carried, sums.shape[0]), {}
    for time in run.times:
        recurrent = FullyConnected(bias.size)(run.states[0], run.weight, bias)
        states, kept = _step(op.network, item(sums, time), recurrent, run.states)
        if run.projection is not None:
            states[0] = Dot(transpose_b=True)(states[0], run.projection)
        steps[time] = [run.masked(time, states[0]), *((run.states[0], Concat()(*kept)) if op.keeps else ())]
        run.advance(time, states)
    out, *reserve = _over_time(steps)
    return [out, *run.states, *reserve]


def backward_steps(op: RecurrenceGradient, grad: Value, previous: Value, kept: Value, *carried: Value) -> list[Value]:
    network, run, steps = op.forward.network, _Pass(op.forward, carried, grad.shape[0]), {}
    for time in reversed(run.times):
        total = item(grad, time) + run.states[0]
        grads = [total if run.projection is None else Dot()(total, run.projection), *run.states[1:]]
        sums_grad, direct, extra = _step_gradient(network, grads, item(previous, time), item(kept, time))
        if network.mode == "gru":
            results, states = [sums_grad, extra], [Dot()(extra, run.weight) + direct]
        else:
            results = [sums_grad] if run.projection is None else [sums_grad, total, extra]
            states = [Dot()(sums_grad, run.weight), direct]
        steps[time] = [run.masked(time, each) for each in results]
        run.advance(time, states)
    sums_grad, *extras = _over_time(steps)
    if run.projection is not None:
        extras = [Dot(transpose_a=True)(*map(as_rows, extras))]
    return [sums_grad, *run.states, *extras]
