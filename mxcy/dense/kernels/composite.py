"""The one kernel of all operators that are defined by other operators."""

from mxcy._core.kernel import expansion
from mxcy.ops.composite import Composite
from mxcy.ops.operator import Value


@expansion(Composite)
def composed(op: Composite, *inputs: Value) -> Value:
    return op.compose(*inputs)
