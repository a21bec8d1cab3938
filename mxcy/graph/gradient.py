"""Differentiation of graphs, and of single operators for the tape. Both use the operators' own rules."""

import functools
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from mxcy._core.array import Spec
from mxcy._core.dispatch import runs_before_a_plan
from mxcy._core.plan import Plan
from mxcy.base import CSR, DENSE
from mxcy.graph.eager import plan_of
from mxcy.graph.fuse import fuse_elementwise
from mxcy.graph.lower import lower
from mxcy.graph.node import Entry, Node, in_order, transform, variable
from mxcy.graph.recipe import Recipe
from mxcy.ops.binary import ADD
from mxcy.ops.elementwise import as_type, full_like
from mxcy.ops.operator import Operator

_spec_of = attrgetter("_spec")


def _input_gradients(op: Operator, *values: Entry) -> Sequence[Entry | None]:
    result = op.gradient(*values)
    if callable(result):
        count = len(op.outputs)
        return pull_back(result, values[count:-count], values[:count])
    return _as_sequence(result)


def _as_sequence(result: Any) -> Sequence[Any]:
    return result if isinstance(result, tuple | list) else (result,)


def pull_back(function: Callable[..., Any], inputs: Sequence[Entry], grads: Sequence[Entry]) -> list[Entry | None]:
    """Return the gradients of `inputs`, given those of `function(*inputs)`."""
    # On stand-ins, so that the walk ends at the inputs, and one that comes twice gets two gradients.
    given = (*inputs, *grads)
    stand_ins = [variable(entry._spec) for entry in given]
    operands = stand_ins[: len(inputs)]
    heads = [as_type(head, grad.dtype) for head, grad in zip(_as_sequence(function(*operands)), grads, strict=True)]
    found = differentiate(heads, stand_ins[len(inputs) :], operands)

    def copy(node: Node, sources: tuple[Entry, ...]) -> Sequence[Entry]:
        return Node(node.op, sources, node.name, specs=[entry._spec for entry in node.outputs]).outputs

    copies = iter(transform([grad for grad in found if grad is not None], copy, dict(zip(stand_ins, given))))
    return [None if grad is None else next(copies) for grad in found]


def differentiate(heads: Sequence[Entry], head_grads: Sequence[Entry], wanted: Sequence[Entry]) -> list[Entry | None]:
    """Return the gradients of the `wanted` variables, as more nodes of the same graph. None stands for zero."""
    order = in_order(heads)
    tracked = {entry.node for entry in wanted}
    for node in order:
        if any(entry.node in tracked for entry in node.inputs):
            tracked.add(node)

    grads: dict[Entry, Entry] = {}

    def contribute(entry: Entry, grad: Entry | None) -> None:
        if grad is not None and entry.node in tracked:
            grads[entry] = ADD.same_shape(grads[entry], grad) if entry in grads else grad

    for head, grad in zip(heads, head_grads):
        contribute(head, grad)
    for node in reversed(order):
        if node.op and any(entry in grads for entry in node.outputs):
            arriving = [grads[entry] if entry in grads else full_like(entry, 0) for entry in node.outputs]
            leaving = _input_gradients(node.op, *arriving, *node.inputs, *node.outputs)
            for entry, input_grad in zip(node.inputs, leaving, strict=True):
                contribute(entry, input_grad)
    return [grads.get(entry) for entry in wanted]


class Derivative:
    """An operator's gradient rule, traced once, which shows what has to be kept for it.

    `run` takes the gradients of the outputs at `needed_grads`, and then the values at `kept`, which counts through
    the inputs and then the outputs. It returns the gradients of the inputs at `receivers`.
    """

    def __init__(self, op: Operator, specs: tuple[Spec, ...], wanted: tuple[bool, ...]) -> None:
        outputs = op.infer(specs)
        values = [variable(spec) for spec in specs + outputs]
        grads = [variable(spec.replace(stype=DENSE)) for spec in outputs]
        traced = zip(_input_gradients(op, *grads, *values), wanted, strict=True)
        results = {position: grad for position, (grad, want) in enumerate(traced) if want and grad is not None}
        heads = list(results.values())
        read = {*heads, *(entry for step in in_order(heads) for entry in step.inputs)}
        self.receivers = tuple(results)
        self.needed_grads = tuple(position for position, entry in enumerate(grads) if entry in read)
        self.kept = tuple(position for position, entry in enumerate(values) if entry in read)
        self._variables = [entry for entry in (*grads, *values) if entry in read]
        self._specs = [entry._spec for entry in self._variables]
        self._heads = heads
        self._as_written = Recipe(self._variables, heads)
        self._runs_left = runs_before_a_plan(specs + outputs)
        # As written, a product finds the columns of its matrix already grouped.
        self.has_csr = any(spec.stype == CSR for spec in self._specs)

    @functools.cached_property
    def _compiled(self) -> Plan | Recipe:
        lowered = lower(self._heads)
        plan = plan_of(self._variables, lowered)
        return plan or Recipe(self._variables, fuse_elementwise(lowered, set(self._variables)))

    def run(self, arrays: list[Any], targets: Sequence[Any] | None, recorded: bool) -> list[Any]:
        """Compiling pays only for a rule that recurs. It holds for the traced specs, and cannot be differentiated."""
        self._runs_left -= 1
        if recorded or self.has_csr or self._runs_left > 0 or list(map(_spec_of, arrays)) != self._specs:
            return self._as_written.run(arrays, targets)
        return self._compiled.run(arrays, targets)


derivative_of = functools.lru_cache(maxsize=4096)(Derivative)
