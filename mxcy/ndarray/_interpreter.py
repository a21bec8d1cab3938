"""Running part of a graph operator by operator, on a tape of its own, where it cannot be one compiled program."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mxcy._tape import Leaf, Scope, is_tracked, propagate
from mxcy.dense import NDArray
from mxcy.graph.node import Entry, Node
from mxcy.graph.recipe import Recipe
from mxcy.ops.elementwise import Copy


class Recording(NamedTuple):
    """One run of a function, which the caller's tape knows nothing of. A result may be None."""

    operands: list[NDArray]
    results: list[Any]

    def gradients(self, head_grads: Sequence[NDArray | None]) -> list[NDArray | None]:
        """Return each operand's gradient, or None where it is zero. A head gradient of None means ones."""
        pairs = [(head, grad) for head, grad in zip(self.results, head_grads) if head is not None and is_tracked(head)]
        with Scope(False, None):
            return propagate([x for x, _ in pairs], [grad for _, grad in pairs], True, self.operands, allow_unused=True)


def record(
    function: Callable[[list[NDArray]], list[Any]], arrays: Sequence[NDArray], wanted: Sequence[bool], training: bool
) -> Recording:
    operands = [array.detach() for array in arrays]
    for array, want in zip(operands, wanted):
        if want:
            Leaf(array, None, "write")
    with Scope(any(wanted), training):
        return Recording(operands, function(operands))


class Interpreter:
    """Stands in for an executor's `Program` when some shapes depend on values. It keeps the latest run."""

    def __init__(
        self, variables: Sequence[Entry], heads: Sequence[Entry], training: bool, wanted: Sequence[bool]
    ) -> None:
        self._recipe = Recipe(variables, [Node(Copy(), (head,)).outputs[0] for head in heads])
        self._training, self._wanted = training, wanted
        self.output_specs, self.gradient_specs = (None,) * len(heads), (None,) * len(variables)

    def forward(self, arrays: Sequence[NDArray], targets: object = None) -> tuple[list[NDArray], list[NDArray]]:
        self._latest = record(self._recipe.run, arrays, self._wanted, self._training)
        return [result.detach() for result in self._latest.results], []

    def backward(self, saved: object, head_grads: Sequence[Any], targets: object = None) -> list[Any]:
        return self._latest.gradients(head_grads)

    def describe(self) -> str:
        return "Some shapes depend on values, so the graph runs operator by operator.\n"
