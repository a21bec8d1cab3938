"""Recurrent layers, unrolled over time, since ONNX allows more than the fused operator computes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mxcy.graph.node import Entry
from mxcy.graph.onnx.converters.elementwise import clipped
from mxcy.graph.onnx.converters.matrix import matmul
from mxcy.graph.onnx.table import CONVERTERS, converts
from mxcy.graph.onnx.values import filled, transposed, where
from mxcy.ops.composite import shaped
from mxcy.ops.matrix import Dot
from mxcy.ops.slicing import SliceAxis, Stack
from mxcy.ops.unary import tanh

MOST_STEPS = 4096
Function: TypeAlias = Callable[[Entry], Entry]
# Takes one step's sums over the input, the states, the recurrent weights and biases, and the activations.
Cell: TypeAlias = Callable[..., list[Entry]]
_OWN_ACTIVATIONS: dict[str, Callable[..., Entry]] = {
    "Affine": lambda x, alpha=1.0, beta=0.0: x * alpha + beta,
    "ScaledTanh": lambda x, alpha=1.0, beta=1.0: tanh(x * beta) * alpha,
}
_times_transpose = Dot(False, True)


def _item(x: Entry, at: int) -> Entry:
    return shaped(SliceAxis(0, at, at + 1)(x), x.shape[1:])


def _parts(x: Entry, count: int, axis: int = -1) -> list[Entry]:
    size = x.shape[axis] // count
    return [SliceAxis(axis, at * size, (at + 1) * size)(x) for at in range(count)]


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[Function]:
    """Each function that has an alpha or a beta takes the next one."""
    waiting, functions = {"alpha": list(alphas), "beta": list(betas)}, list[Function]()
    for name in names:
        function = _OWN_ACTIVATIONS.get(name) or CONVERTERS[name].function
        takes = waiting if name in _OWN_ACTIVATIONS else CONVERTERS[name].parameters
        settings = {key: values.pop(0) for key, values in waiting.items() if values and key in takes}
        functions.append(functools.partial(function, **settings))
    return functions


def _unrolled(
    cell: Cell,
    defaults: list[str],
    operands: Sequence[Any],
    state_count: int,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> list[Entry]:
    given: list[Any] = [*operands, *[None] * (8 - len(operands))]
    x, weights, recurrent, biases, lengths, *others = given
    x, *starts = (transposed(each, (1, 0, 2)) if layout and each else each for each in (x, *others[:state_count]))
    (steps, batch, _), width = x.shape, recurrent.shape[2]
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    if hidden_size not in (None, width) or not 0 < steps <= MOST_STEPS:
        raise ValueError(f"hidden_size must fit the weights, and there must be 1 to {MOST_STEPS} steps")
    functions = _activations(activations or defaults * len(backwards), activation_alpha, activation_beta)
    passes = []
    for side, is_backward in enumerate(backwards):
        bias = filled((2 * weights.shape[1],), 0, x.dtype) if biases is None else _item(biases, side)
        input_bias, own_bias = _parts(bias, 2)
        sums = matmul(x, transposed(_item(weights, side), (1, 0))) + input_bias
        states = [filled((batch, width), 0, x.dtype) if each is None else _item(each, side) for each in starts]
        own = _item(recurrent, side), own_bias, *functions[side * len(defaults) :][: len(defaults)]
        peepholes = {} if others[2] is None else {"peepholes": _parts(_item(others[2], side), 3)}
        limited = functools.partial(clipped, low=clip and -clip, high=clip)
        outputs = {}
        for step in range(steps)[:: -1 if is_backward else 1]:
            news = cell(_item(sums, step), states, limited, *own, **peepholes)
            outputs[step] = news[0]
            if lengths is not None:
                is_inside = shaped(lengths, (batch, 1)) > step
                outputs[step] = where(is_inside, news[0], 0)
                news = [where(is_inside, new, old) for new, old in zip(news, states)]
            states = news
        passes.append([Stack(0)(*(outputs[step] for step in range(steps))), *states])
    sequences, *finals = zip(*passes)
    results = Stack(1)(*sequences)
    return [transposed(results, (2, 0, 1, 3)) if layout else results, *(Stack(layout)(*each) for each in finals)]


@converts("RNN")
def plain(*operands: Entry | None, **settings: Any) -> list[Entry]:
    def cell(sums: Entry, states: list[Entry], limited: Function, r: Entry, bias: Entry, f: Function) -> list[Entry]:
        return [f(limited(sums + _times_transpose(states[0], r) + bias))]

    return _unrolled(cell, ["Tanh"], operands, 1, **settings)


@converts("GRU")
def gru(*operands: Entry | None, linear_before_reset: int = 0, **settings: Any) -> list[Entry]:
    def cell(sums: Entry, states: list[Entry], limited: Function, r: Entry, bias: Entry, *fs: Function) -> list[Entry]:
        (state,), (f, g) = states, fs
        given, own = _parts(sums, 3), _parts(_times_transpose(state, r) + bias, 3)
        update, reset = (f(limited(given[gate] + own[gate])) for gate in range(2))
        if linear_before_reset:
            carried = reset * own[2]
        else:
            carried = _times_transpose(reset * state, _parts(r, 3, 0)[2]) + _parts(bias, 3)[2]
        return [(1 - update) * g(limited(given[2] + carried)) + update * state]

    return _unrolled(cell, ["Sigmoid", "Tanh"], operands, 1, **settings)


@converts("LSTM")
def lstm(*operands: Entry | None, input_forget: int = 0, **settings: Any) -> list[Entry]:
    def cell(
        sums: Entry, states: list[Entry], limited: Function, r: Entry, bias: Entry, *fs: Function, peepholes: Any = None
    ) -> list[Entry]:
        (state, memory), (f, g, h) = states, fs
        # In the order input, output, forget, candidate, which the peepholes follow.
        parts = _parts(sums + _times_transpose(state, r) + bias, 4)

        def gate(at: int, seen: Entry) -> Entry:
            return f(limited(parts[at] if peepholes is None else parts[at] + peepholes[at] * seen))

        admitted = gate(0, memory)
        memory = (1 - admitted if input_forget else gate(2, memory)) * memory + admitted * g(limited(parts[3]))
        return [gate(1, memory) * h(memory), memory]

    return _unrolled(cell, ["Sigmoid", "Tanh", "Tanh"], operands, 2, **settings)
