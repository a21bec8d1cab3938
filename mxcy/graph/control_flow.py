"""Operators that hold graphs: loops and choices. Their attributes are those of MXNet's JSON."""

import abc
import functools
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from mxcy.base import MXNetError
from mxcy.graph.infer import infer_types, relate_shapes
from mxcy.graph.lower import is_pure
from mxcy.graph.node import Entry, in_order
from mxcy.ops.attributes import Ints
from mxcy.ops.inference import UNKNOWN, Shape, Type, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Value, register


class Subgraph:
    """A function from `variables`, in the order of `Symbol.list_inputs`, to `_heads`."""

    def __init__(self, heads: Sequence[Entry]) -> None:
        self._heads = tuple(heads)
        self.nodes = in_order(heads)
        self.variables = [node.outputs[0] for node in self.nodes if node.op is None]

    def __repr__(self) -> str:
        return f"<graph of {len(self.nodes)} nodes>"


class Call(NamedTuple):
    """A subgraph, and for each of its variables the position of the operator's input that feeds it."""

    graph: Subgraph
    places: Sequence[int]


class ControlFlow(Operator):
    """Its last output has no values. It takes the record of a run to the backward pass of the same call."""

    inputs = ()
    generated = False
    modal = stateful = True
    graph_count: ClassVar[int]
    # The number of subgraphs and inputs together.
    num_args: int
    num_outputs: int
    _graphs: tuple[Subgraph, ...]
    _training: bool = False

    @property
    @abc.abstractmethod
    def calls(self) -> Sequence[Call]: ...

    @abc.abstractmethod
    def links(self, inputs: Sequence[Type], outputs: Sequence[Type]) -> Iterator[tuple[Call, Sequence[Type]]]:
        """Yield each call with the outputs whose types its heads have."""

    def check(self) -> None:
        if len(self._graphs) != self.graph_count:
            raise MXNetError(f"needs {self.graph_count} subgraphs, and has {len(self._graphs)}.")
        count = self.num_args - self.graph_count
        fed = {place for call in self.calls for place in call.places}
        if not 0 < count == len(fed) or fed != set(range(count)):
            raise MXNetError("there must be inputs, and the subgraphs must use all of them and no others.")
        if any(len(call.places) != len(call.graph.variables) for call in self.calls):
            raise MXNetError("each variable of a subgraph needs one input.")
        if len(self._graphs[-1]._heads) != self.num_outputs:
            raise MXNetError(f"there are {self.num_outputs} outputs, and {len(self._graphs[-1]._heads)} results.")

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return tuple(f"arg{position}" for position in range(self.num_args - self.graph_count))

    @property
    def outputs(self) -> tuple[str, ...]:
        count = self.num_outputs
        return (*(("output",) if count == 1 else (f"output{position}" for position in range(count))), "record")

    @property
    def visible_outputs(self) -> int:
        return self.num_outputs

    @functools.cached_property
    def mutated(self) -> Sequence[int]:
        steps = [node for graph in self._graphs for node in graph.nodes if node.op]
        changed = {node.inputs[at] for node in steps for at in node.op.in_mode(self._training).mutated}
        return sorted({at for graph, places in self.calls for x, at in zip(graph.variables, places) if x in changed})

    @functools.cached_property
    def repeatable(self) -> bool:
        """Whether it predicts, and would give the same again. Then it keeps nothing, and `backward` runs it anew."""
        ops = (node.op.in_mode(False) for graph in self._graphs for node in graph.nodes if node.op)
        return not self._training and all(op.repeatable if isinstance(op, ControlFlow) else is_pure(op) for op in ops)

    def in_mode(self, training: bool) -> Operator:
        return self.replace(_training=training)

    def without_mode(self) -> Operator:
        return self.in_mode(False)

    def dtypes(self, *types: Type) -> None:
        types[-1].require(np.float32)
        inputs = types[: len(self.used_inputs)]
        for (graph, places), outputs in self.links(inputs, types[len(inputs) : -1]):
            found = infer_types(graph._heads, {x: inputs[at].dtype for x, at in zip(graph.variables, places)})
            for entry, outer in (*zip(graph.variables, (inputs[at] for at in places)), *zip(graph._heads, outputs)):
                outer.require(found[entry].dtype)

    def gradient(self, *values: Value) -> Gradients:
        count = len(self.outputs)
        grads, inputs, record = values[: count - 1], values[count:-count], values[-1]
        changed = self.mutated
        # Read again, so that nothing overwrites them before the backward pass.
        kept = {at: value for at, value in enumerate(inputs) if at not in changed}
        results = dict(zip(kept, Backward(self, len(kept)).all_outputs(record, *grads, *kept.values())))
        return [results[at] if at in kept and x.dtype.kind == "f" else None for at, x in enumerate(inputs)]


def _relate(call: Call, inputs: Sequence[Shape], results: Sequence[Shape]) -> None:
    graph, places = call
    relate_shapes(graph._heads, [*zip(graph.variables, (inputs[at] for at in places)), *zip(graph._heads, results)])


def _relate_condition(call: Call, inputs: Sequence[Shape]) -> None:
    condition = Shape("the condition")
    _relate(call, inputs, [condition])
    if condition.complete and condition.size != 1:
        raise MXNetError(f"the condition must be one value, and has the shape {condition[:]}.")


class Loop(ControlFlow):
    """The body's first `num_out_data` results are stacked. The others are the states of the next turn."""

    num_out_data: int

    @property
    @abc.abstractmethod
    def states(self) -> Sequence[int]:
        """The positions of the inputs that are the first states."""

    def check(self) -> None:
        super().check()
        if self.num_out_data < 0 or self.num_out_data + len(set(self.states)) != self.num_outputs:
            raise MXNetError("the body must return as many states as it takes.")

    def links(self, inputs: Sequence[Type], outputs: Sequence[Type]) -> Iterator[tuple[Call, Sequence[Type]]]:
        yield from ((call, ()) for call in self.calls[:-1])
        yield self.calls[-1], outputs
        for at, last in zip(self.states, outputs[self.num_out_data :]):
            same_type(inputs[at], last)

    def relate_body(self, inputs: Sequence[Shape], outputs: Sequence[Shape], turns: int) -> None:
        stacks, states = outputs[: self.num_out_data], [inputs[at] for at in self.states]
        for first, last in zip(states, outputs[self.num_out_data :]):
            same_shape(first, last)
        items = [Shape(stack.label, stack.dims and stack.dims[1:]) for stack in stacks]
        _relate(self.calls[-1], inputs, items + states)
        for stack, item in zip(stacks, items):
            if item.dims is not None:
                stack.require(turns, *item)
        for first, last in zip(states, outputs[self.num_out_data :]):
            same_shape(first, last)


@register("_foreach")
class ForEach(Loop):
    """Run a body for each item of the first inputs. Then come the states, and then the body's other inputs."""

    graph_count = 1
    # For each of these three groups of inputs, the positions of its variables among those of the body.
    in_data_locs: Ints
    in_state_locs: Ints
    remain_locs: Ints

    def check(self) -> None:
        variables = self.in_data_locs + self.in_state_locs + self.remain_locs
        if not self.in_data_locs or sorted(variables) != list(range(len(variables))):
            raise MXNetError("there must be data, and each variable of the body needs one input.")
        super().check()

    @property
    def calls(self) -> Sequence[Call]:
        variables = self.in_data_locs + self.in_state_locs + self.remain_locs
        return [Call(self._graphs[0], sorted(range(len(variables)), key=variables.__getitem__))]

    @property
    def states(self) -> Sequence[int]:
        return range(len(self.in_data_locs), len(self.in_data_locs) + len(self.in_state_locs))

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(0)
        data, count = shapes[: len(self.in_data_locs)], len(self.used_inputs)
        turns = next((each[0] for each in data if each.dims is not None and each[0] is not UNKNOWN), UNKNOWN)
        items = [Shape(each.label, None if each.dims is None else each[1:] or (1,)) for each in data]
        self.relate_body([*items, *shapes[len(data) : count]], shapes[count:-1], turns)
        for each, item in zip(data, items):
            if each.dims is not None:
                each.require(turns, *item[: len(each) - 1])


@register("_while_loop")
class WhileLoop(Loop):
    """Run the second graph for as long as the first is true, at most `max_iterations` times."""

    graph_count = 2
    max_iterations: int
    cond_input_locs: Ints
    func_input_locs: Ints
    # The positions of the states among the variables of the body.
    func_var_locs: Ints

    def check(self) -> None:
        if self.max_iterations < 0 or not all(0 <= at < len(self.func_input_locs) for at in self.func_var_locs):
            raise MXNetError("max_iterations cannot be negative, and each loop variable must be one of the body's.")
        super().check()
        if len(self._graphs[0]._heads) != 1:
            raise MXNetError("the condition must be one value.")

    @property
    def calls(self) -> Sequence[Call]:
        return list(map(Call, self._graphs, (self.cond_input_locs, self.func_input_locs)))

    @property
    def states(self) -> Sequence[int]:
        return [self.func_input_locs[at] for at in self.func_var_locs]

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(0)
        count = len(self.used_inputs)
        self.relate_body(shapes[:count], shapes[count:-1], self.max_iterations)
        _relate_condition(self.calls[0], shapes[:count])


@register("_cond")
class Cond(ControlFlow):
    """Run the second graph if the first is true, and else the third."""

    graph_count = 3
    cond_input_locs: Ints
    then_input_locs: Ints
    else_input_locs: Ints

    def check(self) -> None:
        super().check()
        if [len(graph._heads) for graph in self._graphs[:2]] != [1, self.num_outputs]:
            raise MXNetError("the condition must be one value, and both branches must have equally many results.")

    @property
    def calls(self) -> Sequence[Call]:
        return list(map(Call, self._graphs, (self.cond_input_locs, self.then_input_locs, self.else_input_locs)))

    def links(self, inputs: Sequence[Type], outputs: Sequence[Type]) -> Iterator[tuple[Call, Sequence[Type]]]:
        return zip(self.calls, ((), outputs, outputs))

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(0)
        count = len(self.used_inputs)
        for branch in self.calls[1:]:
            _relate(branch, shapes[:count], shapes[count:-1])
        _relate_condition(self.calls[0], shapes[:count])


class Backward(Operator):
    """The gradients of the `count` inputs that `forward` leaves unchanged.

    It takes the record, the gradients of the outputs, and then those inputs.
    """

    name = "_backward_control_flow"
    variadic = True
    stateful = True
    forward: ControlFlow
    count: int

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("gradient",) * self.count

    def shapes(self, *shapes: Shape) -> None:
        for value, grad in zip(shapes[-2 * self.count :], shapes[-self.count :]):
            same_shape(value, grad)

    def dtypes(self, *types: Type) -> None:
        for value, grad in zip(types[-2 * self.count :], types[-self.count :]):
            same_type(value, grad)
