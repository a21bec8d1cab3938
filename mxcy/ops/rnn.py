"""The fused recurrent network, and the pass over time that each of its layers makes in each direction."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias

from mxcy.base import MXNetError
from mxcy.ops.binary import ADD
from mxcy.ops.composite import shaped
from mxcy.ops.elementwise import as_type, full_like
from mxcy.ops.inference import UNKNOWN, Shape, Type, require_real, same_shape, same_type
from mxcy.ops.matrix import Dot, FullyConnected
from mxcy.ops.nn import Dropout, Modal
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register
from mxcy.ops.sequence import as_rows
from mxcy.ops.slicing import Concat, SliceAxis
from mxcy.ops.view import View

Mode: TypeAlias = Literal["rnn_relu", "rnn_tanh", "lstm", "gru"]
# An LSTM's gates are in the order input, forget, candidate, output, and a GRU's are reset, update, candidate.
GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}
MOST_LAYERS = 1024


class Weights(NamedTuple):
    """What one layer has for one direction: the arrays, or their shapes. `h2r` is the projection."""

    i2h_weight: Any
    h2h_weight: Any
    h2r_weight: Any
    i2h_bias: Any
    h2h_bias: Any


def flat_order(passes: list[Weights]) -> list[Any]:
    """Return the parts in the order of the one vector that holds them: all matrices, and then all biases."""
    return [part for kind in (slice(3), slice(3, 5)) for each in passes for part in each[kind] if part is not None]


@register("RNN")
class RNN(Modal):
    """Run `num_layers` recurrent layers over `data`, which has the axes (time, batch, features).

    `parameters` is one vector: for each layer and direction the input, recurrent and projection matrices, and after
    all of those the input and recurrent biases. `state`, and an LSTM's `state_cell`, have the axes (layers x
    directions, batch, width); `state_outputs` also returns their last values. In training, each layer's output but
    the last is dropped with the probability `p`. With `use_sequence_length`, padding gives zeros and changes no state.

    An LSTM can project its output to `projection_size` values, and clip its cells to a range. With
    `lstm_state_clip_nan`, a cell that is NaN becomes the lower bound.
    """

    inputs = ("data", "parameters", "state", "state_cell", "sequence_length")
    random = True
    state_size: int
    num_layers: int
    bidirectional: bool = False
    mode: Mode
    p: float = 0.0
    state_outputs: bool = False
    projection_size: int | None = None
    lstm_state_clip_min: float | None = None
    lstm_state_clip_max: float | None = None
    lstm_state_clip_nan: bool = False
    use_sequence_length: bool = False
    _training: bool | None = None

    def check(self) -> None:
        Dropout(self.p)
        if min(self.state_size, self.width) < 1 or not 1 <= self.num_layers <= MOST_LAYERS:
            raise MXNetError(f"the sizes must be positive, and num_layers between 1 and {MOST_LAYERS}.")
        low, high = self.lstm_state_clip_min, self.lstm_state_clip_max
        if (low, high) != (None, None) and (low is None or high is None or not low <= high):
            raise MXNetError(f"the cells cannot be clipped to the range from {low} to {high}.")
        if self.mode != "lstm" and (low, self.projection_size) != (None, None):
            raise MXNetError("only an LSTM has a projection and clipping.")

    @property
    def width(self) -> int:
        """The length of one direction's output."""
        return self.state_size if self.projection_size is None else self.projection_size

    @property
    def directions(self) -> int:
        return 1 + self.bidirectional

    @property
    def state_widths(self) -> tuple[int, ...]:
        return (self.width, self.state_size) if self.mode == "lstm" else (self.width,)

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: 2 + len(self.state_widths)] + self.inputs[4:] * self.use_sequence_length

    @property
    def visible_outputs(self) -> int:
        return 1 + self.state_outputs * len(self.state_widths)

    @property
    def outputs(self) -> tuple[str, ...]:
        visible = ("output", "state_output", "statecell_output")[: self.visible_outputs]
        return visible + ("reserve",) * (len(self.reserve_widths()) if self._training else 0)

    def reserve_widths(self) -> list[int]:
        """The last axis of each array that `run` keeps for the gradient. Time and the batch are the others."""
        between = [self.directions * self.width] * (2 if self.p else 1)
        layer = [self.width, kept_width(self.mode, self.state_size)] * self.directions
        return layer + (between + layer) * (self.num_layers - 1)

    def weight_shapes(self, features: int) -> list[Weights]:
        """Return the shapes for each layer and direction."""
        sums = GATES[self.mode] * self.state_size
        projection = None if self.projection_size is None else (self.width, self.state_size)
        inputs = [features] * self.directions + [self.directions * self.width] * self.directions * (self.num_layers - 1)
        return [Weights((sums, count), (sums, self.width), projection, (sums,), (sums,)) for count in inputs]

    def unpacked(self, parameters: Value, features: int) -> list[Weights]:
        """Return views of `parameters` for each layer and direction."""
        shapes, start = self.weight_shapes(features), 0

        def take(shape: tuple[int, ...] | None) -> Value:
            nonlocal start
            if shape is None:
                return None
            start += math.prod(shape)
            return View(shape, start - math.prod(shape))(parameters)

        matrices = [list(map(take, each[:3])) for each in shapes]
        return [Weights(*own, *map(take, each[3:])) for own, each in zip(matrices, shapes)]

    def shapes(self, data: Shape, parameters: Shape, *others: Shape) -> None:
        data.require(UNKNOWN, UNKNOWN, UNKNOWN)
        steps, batch, features = data
        parameters.require(sum(map(math.prod, flat_order(self.weight_shapes(features)))))
        out, *results = others[len(self.used_inputs) - 2 :]
        out.require(steps, batch, self.directions * self.width)
        for states in (others, results[: self.visible_outputs - 1]):
            for state, width in zip(states, self.state_widths):
                state.require(self.num_layers * self.directions, batch, width)
        if self.use_sequence_length:
            others[len(self.state_widths)].require(batch)
        for reserve, width in zip(results[self.visible_outputs - 1 :], self.reserve_widths()):
            reserve.require(steps, batch, width)
        if not steps:
            raise MXNetError(f"data has the shape {data[:]}, and needs at least one step.")

    def dtypes(self, *types: Type) -> None:
        others = list(types)
        lengths = others.pop(len(self.used_inputs) - 1) if self.use_sequence_length else others[0]
        same_type(*others)
        require_real(*others)
        if lengths.dtype is None:
            lengths.require(others[0].dtype)

    def _activity(self, data: Value, others: tuple[Value, ...]) -> list[Value]:
        """Return the last input of each `Recurrence`, if it has one."""
        if not self.use_sequence_length:
            return []
        return [as_type(ActiveSteps(data.shape[0])(others[len(self.state_widths)]), data.dtype)]

    def _pass(self, position: int, keeps: bool) -> "Recurrence":
        """Return the operator for one layer and direction."""
        return Recurrence(self.replace(_training=None), position % self.directions == 1, keeps)

    def run(self, keeps: bool, data: Value, parameters: Value, *others: Value) -> tuple[list[Value], list[Value]]:
        """Return the output with the last states, and with `keeps` the reserve."""
        weights, active = self.unpacked(parameters, data.shape[2]), self._activity(data, others)
        count, last_states, reserve = len(self.state_widths), [], []
        for layer in range(self.num_layers):
            if layer:
                data, *mask = Dropout(self.p, _training=bool(self._training)).all_outputs(data)
                reserve += [data, *mask]
            halves = []
            for at in range(layer * self.directions, (layer + 1) * self.directions):
                own = weights[at]
                sums = FullyConnected(own.i2h_bias.size, flatten=False)(data, own.i2h_weight, own.i2h_bias)
                states = [item(state, at) for state in others[:count]]
                out, *rest = self._pass(at, keeps).all_outputs(sums, own.h2h_bias, *states, *_shared(own, active))
                halves.append(out)
                last_states.append(rest[:count])
                reserve += rest[count:]
            data = _joined(halves, 2)
        return [data, *(map(_stacked, zip(*last_states)) if self.state_outputs else ())], reserve

    def gradient(self, *values: Value) -> Gradients:
        (grad, *state_grads), values = values[: self.visible_outputs], values[len(self.outputs) :]
        data, parameters, *others = inputs = values[: len(self.used_inputs)]
        # Prediction keeps nothing. It has no dropout, so running it again gives the same values.
        reserve = list(values[len(inputs) + self.visible_outputs :]) or self.run(True, *inputs)[1]
        state_grads = state_grads or [full_like(state, 0) for state in others[: len(self.state_widths)]]
        weights, active = self.unpacked(parameters, data.shape[2]), self._activity(data, inputs[2:])
        weight_grads = list(weights)
        first_grads: list[list[Value]] = [[] for _ in weights]
        for layer in reversed(range(self.num_layers)):
            kept = [reserve.pop() for _ in range(2 * self.directions)][::-1]
            mask = reserve.pop() if layer and self.p and self._training else None
            source, shares = reserve.pop() if layer else data, []
            for direction in range(self.directions):
                at, (previous, gates) = layer * self.directions + direction, kept[2 * direction : 2 * direction + 2]
                half = grad
                if self.bidirectional:
                    half = SliceAxis(2, direction * self.width, (direction + 1) * self.width)(grad)
                arriving = [item(each, at) for each in state_grads]
                sums_grad, *rest = RecurrenceGradient(self._pass(at, True)).all_outputs(
                    half, previous, gates, *arriving, *_shared(weights[at], active)
                )
                first_grads[at] = rest[: len(arriving)]
                weight_grads[at] = self._weight_gradients(as_rows(source), as_rows(previous), sums_grad, rest[-1])
                shares.append(Dot()(sums_grad, weights[at].i2h_weight))
            grad = ADD.same_shape(*shares) if self.bidirectional else shares[0]
            grad = grad if mask is None else grad * mask
        flat = _joined([shaped(part, (part.size,)) for part in flat_order(weight_grads)], 0)
        return grad, flat, *map(_stacked, zip(*first_grads)), *[None] * self.use_sequence_length

    def _weight_gradients(self, source: Value, previous: Value, sums_grad: Value, extra: Value) -> Weights:
        """Each is one product or sum over all steps. `extra` is the last output of `RecurrenceGradient`."""
        product, input_side = Dot(transpose_a=True), as_rows(sums_grad)
        recurrent_side, bias_grad = as_rows(extra) if self.mode == "gru" else input_side, input_side.sum(0)
        return Weights(
            product(input_side, source),
            product(recurrent_side, previous),
            None if self.projection_size is None else extra,
            bias_grad,
            recurrent_side.sum(0) if self.mode == "gru" else bias_grad,
        )


def _shared(weights: Weights, active: list[Value]) -> list[Value]:
    return [weights.h2h_weight, *([] if weights.h2r_weight is None else [weights.h2r_weight]), *active]


def item(stack: Value, position: int) -> Value:
    return View(stack.shape[1:], position * math.prod(stack.shape[1:]))(stack)


def _joined(parts: list[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else Concat(axis)(*parts)


def _stacked(parts: tuple[Value, ...]) -> Value:
    return _joined([shaped(part, (1, *part.shape)) for part in parts], 0)


def kept_width(mode: str, hidden: int) -> int:
    """Return how many values of one step and sequence the gradient needs, besides the state before that step.

    They are an LSTM's gates and then its earlier cell; a GRU's gates and then the recurrent part of its candidate; or
    a plain network's output.
    """
    return hidden * {"lstm": 5, "gru": 4}.get(mode, 1)


class Recurrence(Operator):
    """One layer of `network` in one direction, from `sums`, which are the inputs' share of the gates at every step.

    It returns the output and the last states. With `keeps` there follow each step's earlier state and `kept_width`.
    """

    name = "_recurrence"
    network: RNN
    reverse: bool
    keeps: bool

    @property
    def carried(self) -> tuple[str, ...]:
        """The inputs that it has in common with its gradient. `active` is 0 at padding, and else 1."""
        network = self.network
        optional = ("projection",) * (network.projection_size is not None) + ("active",) * network.use_sequence_length
        return (*("state", "cell")[: len(network.state_widths)], "weight", *optional)

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return "sums", "bias", *self.carried

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output", *self.carried[: len(self.network.state_widths)], *("previous", "kept") * self.keeps

    def shapes(self, sums: Shape, *others: Shape) -> None:
        network, (out, *results) = self.network, others[-len(self.outputs) :]
        out.require(*sums[:2], network.width)
        for state, width in zip(results, network.state_widths):
            state.require(sums[1], width)
        for reserve, width in zip(results[len(network.state_widths) :], network.reserve_widths()):
            reserve.require(*sums[:2], width)


class RecurrenceGradient(Operator):
    """The gradients of the sums and first states of `forward`, from those of its output and last states.

    A last output follows for a GRU, the gradient of the recurrent sums, and for a projection, its gradient.
    """

    name = "_recurrence_gradient"
    forward: Recurrence

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return "grad", "previous", "kept", *self.forward.carried

    @property
    def outputs(self) -> tuple[str, ...]:
        network = self.forward.network
        has_extra = network.mode == "gru" or network.projection_size is not None
        return "sums", *self.forward.carried[: len(network.state_widths)], *("extra",) * has_extra

    def shapes(self, grad: Shape, *others: Shape) -> None:
        network, (sums, *results) = self.forward.network, others[-len(self.outputs) :]
        sums.require(*grad[:2], GATES[network.mode] * network.state_size)
        for state, width in zip(results, network.state_widths):
            state.require(grad[1], width)
        if network.mode == "gru":
            same_shape(sums, results[-1])
        elif network.projection_size is not None:
            results[-1].require(network.width, network.state_size)


class ActiveSteps(Stepwise):
    """True for each of the `steps` that lies within its sequence. A length that they cannot hold is an error."""

    name = "_active_steps"
    inputs = ("sequence_length",)
    steps: int

    def shapes(self, lengths: Shape, out: Shape) -> None:
        out.require(self.steps, lengths[0])

    def dtypes(self, lengths: Type, out: Type) -> None:
        out.require(bool)
