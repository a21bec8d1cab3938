"""The autograd tape. An array's `_source` is the step that made it, and which of the step's outputs it is."""

import functools
import itertools
import weakref
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, cast

from mxcy._core.array import Array, Kept, Spec, shares_memory
from mxcy._core.dispatch import Scope as Scope
from mxcy._core.dispatch import invoke, is_recording, set_recorder
from mxcy.base import CSR, MXNetError
from mxcy.graph.gradient import derivative_of
from mxcy.graph.node import Entry, Node
from mxcy.ops.binary import ADD
from mxcy.ops.elementwise import Full, ZerosLike
from mxcy.ops.operator import Operator

Source = tuple["Step", int]
_serials = itertools.count()
_serial_of = attrgetter("serial")
spec_of_array = attrgetter("_spec")


class Step:
    """Something that made arrays. It is `tracked` if a gradient may have to flow back through it."""

    __slots__ = ("parents", "serial", "specs", "tracked", "wanted")
    name = "an operator"

    def __init__(self, inputs: Iterable[Any], outputs: Sequence[Any]) -> None:
        # Plain loops: this runs for every recorded operator, and a comprehension is a call of its own.
        self.parents: list[Source] = []
        self.specs: list[Spec] = []
        wanted = []
        for array in inputs:
            source = array._source or _mark_constant(array)
            self.parents.append(source)
            wanted.append(source[0].tracked)
        self.wanted = tuple(wanted)
        self.tracked: bool = True in wanted
        self.serial = next(_serials)
        for array in outputs:
            array._source = (self, len(self.specs))
            self.specs.append(array._spec)

    def backward(self, grads: list[Any], targets: list[Any] | None) -> Sequence[Any]:
        """Return one gradient for each input, given one for each output. None stands for zero in both.

        `targets` may hold, for each input, an array that the gradient is going to be copied to. A step can save that
        copy by writing it there, and returning that array.
        """
        raise MXNetError(f"{self.name} cannot be differentiated.")

    def trace(self, inputs: Sequence[Entry]) -> Sequence[Entry]:
        """Return the step as part of a symbol's graph."""
        raise MXNetError(f"{self.name} cannot be part of a symbol.")

    def release(self) -> None:
        """Let go of what was kept for `backward`. From now on the outputs count as constants."""
        self.parents, self.tracked = [], False


class Leaf(Step):
    """An array that no recorded step made. `fresh` says that `backward` has written `grad` since it was last reset."""

    __slots__ = ("fresh", "grad", "request")

    def __init__(self, array: Any, grad: Any = None, request: str = "null") -> None:
        if request not in ("write", "add", "null"):
            raise ValueError(f"grad_req must be 'write', 'add' or 'null', not {request!r}.")
        super().__init__((), (array,))
        self.tracked = request != "null"
        self.grad, self.request, self.fresh = grad, request, False

    def receive(self, grad: Any) -> None:
        if grad is None:
            if self.request == "write":
                invoke(ZerosLike(), (self.grad,), self.grad)
        elif self.request == "add":
            invoke(
                ADD.same_shape,
                (self.grad, grad if grad.dtype == self.grad.dtype else grad.astype(self.grad.dtype)),
                self.grad,
            )
        elif grad is not self.grad:
            self.grad._assign(grad)
        self.fresh = True


class OperatorStep(Step):
    __slots__ = ("derivative", "kept", "op", "originals", "whole")
    # Only the step of a view has it: the array that the view looks into.
    whole: weakref.ref[Any]

    def __init__(self, op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        super().__init__(inputs, outputs)
        self.op = op
        self.kept: Kept | None = None
        if self.tracked and type(op).gradient is not Operator.gradient:
            self.derivative = derivative_of(op, tuple(map(spec_of_array, inputs)), self.wanted)
            values = inputs + outputs
            self.kept = Kept(map(values.__getitem__, self.derivative.kept))
            if self.derivative.has_csr:
                self.originals = [weakref.ref(values[at]) for at in self.derivative.kept]

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.op.name

    def backward(self, grads: list[Any], targets: list[Any] | None) -> Sequence[Any]:
        if self.kept is None:
            return super().backward(grads, targets)
        derivative, parents = self.derivative, self.parents
        kept = self.kept.unchanged(self.op.name)
        if derivative.has_csr:
            # What was derived from a matrix, such as its order by column, is known by the program's own handle.
            pairs = zip((original() for original in self.originals), kept)
            kept = [own if own is not None and own.stype == CSR and shares_memory(own, x) else x for own, x in pairs]
        if recorded := is_recording():
            # Back on the tape, so that the gradient can itself be differentiated.
            kept = [array._view(array._spec) for array in kept]
            for array, position in zip(kept, derivative.kept):
                array._source = parents[position] if position < len(parents) else (self, position - len(parents))
        arriving, chosen = [], None
        for at in derivative.needed_grads:
            arriving.append(filled(self.specs[at], 0) if grads[at] is None else grads[at])
        if targets:
            chosen = list(map(targets.__getitem__, derivative.receivers))
        computed = derivative.run(arriving + kept, chosen, recorded)
        results = [None] * len(parents)
        for position, grad in zip(derivative.receivers, computed):
            results[position] = grad
        return results

    def trace(self, inputs: Sequence[Entry]) -> Sequence[Entry]:
        return Node(self.op.without_mode(), inputs).outputs

    def release(self) -> None:
        self.parents, self.tracked, self.kept = [], False, None


class _Recorder:
    """What dispatch calls while recording."""

    record = OperatorStep

    @staticmethod
    def check_overwrite(op: Operator, inputs: tuple[Any, ...], target: Any) -> None:
        if is_tracked(target):
            raise MXNetError(
                f"{op.name}: an array that gradients flow through cannot be changed in place while recording. "
                "Write `x = x + y` for `x += y`, or make the change inside autograd.pause()."
            )
        if _views_a_live_array(target) and any(map(is_tracked, inputs)):
            raise MXNetError(
                "The gradient of a value that is assigned to a view would not reach the whole array. Assign to that "
                "array itself: write `x[i] = x[i] + y` for `x[i] += y`, and `x[i, j] = y` for `x[i][j] = y`."
            )

    @staticmethod
    def hand_over(result: Any, target: Any) -> None:
        if target._spec is not result._spec and is_tracked(result):
            raise MXNetError(f"While recording, out must be {result._spec} like the result, not {target._spec}.")
        target._source = result._source


set_recorder(_Recorder)


def _mark_constant(array: Any) -> Source:
    Leaf(array)
    return array._source


def is_tracked(array: Any) -> bool:
    return array._source is not None and array._source[0].tracked


def _views_a_live_array(array: Any) -> bool:
    """Whether `array` is a recorded view, at any remove, of an array that the program can still use."""
    source = array._source
    while source and hasattr(step := source[0], "whole"):
        if step.whole() is not None:
            return True
        source = step.parents and step.parents[0]
    return False


@functools.lru_cache(maxsize=256)
def _fill(spec: Spec, value: float) -> Operator:
    return Full(spec.shape, spec.ctx, spec.dtype, value)


def filled(spec: Spec, value: float) -> Any:
    """Return a dense constant in the shape and data type of `spec`."""
    return invoke(_fill(spec, value), ())


def _reachable(heads: Sequence[Any]) -> tuple[list[Step], dict[Step, int]]:
    """Return the tracked steps behind `heads`, latest first, and how often each one's outputs are used."""
    uses: dict[Step, int] = {}
    stack = [head._source[0] for head in heads]
    while stack:
        step = stack.pop()
        if step in uses:
            uses[step] += 1
            continue
        if not step.tracked:
            raise MXNetError(
                f"An earlier backward pass has freed the part of the graph that holds {step.name}. "
                "Give that pass retain_graph=True, or give all heads to one call of autograd.backward."
            )
        uses[step] = 1
        for parent, _ in itertools.compress(step.parents, step.wanted):
            stack.append(parent)
    return sorted(uses, key=_serial_of, reverse=True), uses


def _seed(head: Any, grad: Any) -> Any:
    if not is_tracked(head):
        raise MXNetError(
            "There is nothing to differentiate: the array was not computed inside autograd.record() from arrays "
            "with attach_grad, or an earlier backward pass without retain_graph=True has freed its graph."
        )
    if grad is None:
        return filled(head._spec, 1)
    if not isinstance(grad, Array):
        raise TypeError(f"A head gradient must be an NDArray or None, not {type(grad).__name__}.")
    if grad._spec.shape != head.shape:
        raise MXNetError(f"A head of the shape {head.shape} cannot take a gradient of the shape {grad._spec.shape}.")
    return grad if grad._spec is head._spec else cast(Any, grad).astype(head.dtype, copy=False)


def _is_overwritten(array: Any, steps: Sequence[Step]) -> bool:
    """Whether walking `steps` writes a gradient into the memory of `array`."""
    for step in steps:  # noqa: SIM110  (a generator costs more than the loop)
        if isinstance(step, Leaf) and shares_memory(array, step.grad):
            return True
    return False


def propagate(
    heads: Sequence[Any],
    head_grads: Sequence[Any],
    retain: bool,
    variables: Sequence[Any] | None = None,
    allow_unused: bool = False,
) -> list[Any]:
    """Walk the tape backwards. Return the gradients of `variables`, or with none fill the leaves' gradient arrays."""
    seeds = list(map(_seed, heads, head_grads))
    steps, uses = _reachable(heads)
    # For each step, the gradients of its outputs so far.
    arrived: dict[Step, list[Any]] = {}
    for head, given, seed in zip(heads, head_grads, seeds):
        is_at_risk = seed is given and not variables and _is_overwritten(seed, steps)
        _add(arrived, head._source, seed.copy() if is_at_risk else seed)
    asked = {array._source[0] if array._source else None for array in variables} if variables else set()
    if not (allow_unused or asked <= uses.keys()):
        raise MXNetError("The heads were not computed from every one of the variables, or one lacks attach_grad.")

    leaves = []
    for step in steps:
        if type(step) is Leaf:
            leaves.append(step)
            continue
        if grads := arrived.get(step) if step in asked else arrived.pop(step, None):
            targets = None if variables else _targets(step, uses)
            for source, wanted, grad in zip(step.parents, step.wanted, step.backward(grads, targets)):
                if wanted and grad is not None:
                    _add(arrived, source, grad)
        if not retain:
            step.release()

    if variables:
        sources = (array._source or (None, 0) for array in variables)
        return [arrived[step][at] if step in arrived else None for step, at in sources]
    for leaf in leaves:
        leaf.receive(arrived[leaf][0] if leaf in arrived else None)
    return []


def _add(arrived: dict[Step, list[Any]], source: Source, grad: Any) -> None:
    step, index = source
    grads = arrived.get(step) or arrived.setdefault(step, [None] * len(step.specs))
    grads[index] = grad if grads[index] is None else ADD.same_shape(grads[index], grad)


def _targets(step: Step, uses: dict[Step, int]) -> list[Any]:
    """Return the gradient arrays that nothing but this step's results will be put into."""
    targets = []
    for parent, _ in step.parents:
        is_sole = type(parent) is Leaf and parent.request == "write" and uses.get(parent) == 1
        targets.append(parent.grad if is_sole else None)  # type: ignore[attr-defined]
    return targets
