"""The kernels of the loops and choices in a graph. They run its subgraphs in the loops on arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mxcy._core.array import attach, attached
from mxcy._core.kernel import PythonKernel, kernel
from mxcy._tape import Scope
from mxcy.dense import NDArray
from mxcy.graph.control_flow import Backward, Call, Cond, ControlFlow, ForEach, Subgraph, WhileLoop
from mxcy.graph.recipe import Recipe
from mxcy.ndarray._control_flow import as_arguments, foreach, while_loop
from mxcy.ndarray._interpreter import Recording, record
from mxcy.ndarray.cached_op import CachedOp
from mxcy.ndarray.creation import zeros
from mxcy.ops.operator import Operator


@functools.lru_cache(maxsize=256)
def _function_of(graph: Subgraph) -> Callable[[list[NDArray]], list[NDArray]]:
    if any(node.op and type(node.op).gradient is Operator.gradient for node in graph.nodes):
        # Compiling would ask for that gradient at once, and the tape does only if it is needed.
        return Recipe(graph.variables, graph._heads).run
    compiled = CachedOp(graph)
    return lambda arrays: list(as_arguments(compiled(*arrays)))


def _run(op: ControlFlow, inputs: Sequence[NDArray]) -> list[Any]:
    """Return the outputs. Those that no turn of a loop has made are None."""

    def call(which: Call, places: Sequence[int] = (), arrays: Sequence[NDArray] = ()) -> list[NDArray]:
        current = dict(zip(places, arrays))
        return _function_of(which.graph)([current.get(at, inputs[at]) for at in which.places])

    calls = op.calls
    if isinstance(op, Cond):
        return call(calls[1] if call(calls[0])[0] else calls[2])
    assert isinstance(op, ForEach | WhileLoop)
    count, states = op.num_out_data, op.states
    varying = range(states.stop) if isinstance(states, range) else states

    def turn(*arrays: NDArray) -> tuple[Any, Any]:
        results = call(calls[-1], varying, arrays)
        return results[:count], results[count:]

    first = [inputs[at] for at in states]
    if isinstance(op, ForEach):
        stacks, last = foreach(lambda items, held: turn(*items, *held), inputs[: len(op.in_data_locs)], first)
    else:
        stacks, last = while_loop(lambda *held: call(calls[0], states, held)[0], turn, first, op.max_iterations)
    return [*(stacks or [None] * count), *last]


def _recorded(op: ControlFlow, inputs: Sequence[NDArray]) -> Recording:
    wanted = [array._spec.dtype.kind == "f" and at not in op.mutated for at, array in enumerate(inputs)]
    return record(functools.partial(_run, op), inputs, wanted, op._training)


def _fill(targets: Sequence[NDArray], results: Sequence[NDArray | None]) -> None:
    for target, result in zip(targets, results):
        if result is None:
            zeros(target.shape, target.context, target.dtype, out=target)
        else:
            target._assign(result)


def _forward(op: ControlFlow, inputs: tuple[NDArray, ...], outputs: tuple[NDArray, ...], seed: int) -> None:
    with inputs[0].context, Scope(False, False):
        recording = None if op.repeatable else _recorded(op, inputs)
        _fill(outputs, recording.results if recording else _run(op, [array.detach() for array in inputs]))
    attach(outputs[-1], recording)


def _backward(op: Backward, inputs: tuple[NDArray, ...], outputs: tuple[NDArray, ...], seed: int) -> None:
    with inputs[0].context, Scope(False, op.forward._training):
        recording = attached(inputs[0]) or _recorded(op.forward, inputs[-op.count :])
        grads = recording.gradients(inputs[1 : -op.count])
        _fill(outputs, [grad for at, grad in enumerate(grads) if at not in op.forward.mutated])


kernel(ControlFlow, None, ...)(lambda op, inputs, outputs: PythonKernel(_forward))
kernel(Backward, None, ...)(lambda op, inputs, outputs: PythonKernel(_backward))
