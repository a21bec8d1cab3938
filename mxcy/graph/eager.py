"""Eager work that consists of several kernels becomes a plan once it has recurred often enough to repay that.

Such work is an operator's expansion, or its gradient. The plan gives the same bits in fewer passes over memory.
"""

from collections.abc import Sequence

from mxcy._core.array import Spec
from mxcy._core.dispatch import set_compiler
from mxcy._core.plan import NativeSegment, Plan
from mxcy.base import DENSE
from mxcy.graph.assemble import Assembly, constant_nodes
from mxcy.graph.lower import depends_on_order, is_view, lane_of, lower, root_of
from mxcy.graph.node import Entry, Node, apply, in_order, variable
from mxcy.ops.elementwise import Fill
from mxcy.ops.operator import Operator
from mxcy.ops.prepared import Preparing

# A plan lives as long as its binding, and so must not hold much.
_MOST_STEPS, _MOST_CONSTANT_BYTES = 200, 1 << 14


def _suits_a_plan(node: Node, constant: set[Node]) -> bool:
    if node.op is None or is_view(node.outputs[0]):
        return True
    if node in constant and not isinstance(node.op, Fill):
        return all(entry._spec.nbytes <= _MOST_CONSTANT_BYTES for entry in node.outputs)
    # Eager code keeps what a `Preparing` operator made, which this plan would not.
    is_plain = not (node.op.dynamic or node.op.meets or node.op.stateful or node.op.mutated)
    return is_plain and not isinstance(node.op, Preparing) and lane_of(node) is NativeSegment


def plan_of(variables: Sequence[Entry], lowered: Sequence[Entry]) -> Plan | None:
    """Return one task of native kernels that computes `lowered`, or None if that would be no gain."""
    order = in_order(lowered)
    constant = constant_nodes(order)
    # The plan would copy a result that is an input, and might draw for two random steps in another order.
    copies = len({*map(root_of, lowered), *variables}) < len(lowered) + len(variables)
    draws = sum(bool(node.op and node.op.random) for node in order)
    if copies or draws > 1 or len(order) > _MOST_STEPS or not lowered or depends_on_order(lowered):
        return None
    if not all(_suits_a_plan(node, constant) for node in order):
        return None
    return Assembly(variables, lowered, lowered[0]._spec.ctx, fuse=True, reuse=True, reorder=True).plan(None, False)


def _plan_of_expansion(op: Operator, specs: tuple[Spec, ...]) -> Plan | None:
    # With a sparse array, the expansion may be the dense fallback, which has to go on warning.
    if not specs or any(spec.ctx.device_type == "gpu" or spec.stype != DENSE for spec in specs + op.infer(specs)):
        return None
    variables = [variable(spec) for spec in specs]
    return plan_of(variables, lower(apply(op, variables).outputs))


set_compiler(_plan_of_expansion)
