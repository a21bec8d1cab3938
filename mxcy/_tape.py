"""The autograd tape. An array's `_source` is the step that made it, and which of the step's outputs it is."""

import itertools
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, cast

from mxcy._core.array import Array, Spec, shares_memory
from mxcy._core.dispatch import invoke, is_recording, set_recorder, set_recording, set_training
from mxcy.base import MXNetError
from mxcy.graph.gradient import derivative_of
from mxcy.graph.node import Entry, Node
from mxcy.ops.binary import ADD
from mxcy.ops.elementwise import Full, ZerosLike
from mxcy.ops.operator import Operator

Source = tuple["Step", int]
_serials = itertools.count()


class Step:
    """Something that made arrays. It is `tracked` if a gradient may have to flow back through it."""

    __slots__ = ("parents", "serial", "specs", "tracked", "wanted")
    name = "an operator"

    def __init__(self, inputs: Iterable[Any], outputs: Sequence[Any]) -> None:
        self.parents: list[Source] = [array._source or _mark_constant(array) for array in inputs]
        self.wanted = tuple([step.tracked for step, _ in self.parents])
        self.tracked: bool = True in self.wanted
        self.serial = next(_serials)
        self.specs: list[Spec] = [array._spec for array in outputs]
        for index, array in enumerate(outputs):
            array._source = (self, index)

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


class Kept:
    """Arrays that a step needs for `backward`, with the proof that they have not changed since."""

    __slots__ = ("arrays", "versions")

    def __init__(self, arrays: Iterable[Any]) -> None:
        # Views off the tape: a step that held its own outputs would be freed only by the cycle collector.
        self.arrays = [array._view(array._spec) for array in arrays]
        self.versions = [array._version for array in self.arrays]

    def unchanged(self, user: str) -> list[Any]:
        for array, version in zip(self.arrays, self.versions):
            if array._version != version:
                raise MXNetError(
                    f"An array of {array._spec} that the gradient of {user} needs was overwritten after it was "
                    "recorded. Call backward first, or overwrite a copy."
                )
        return self.arrays


class OperatorStep(Step):
    __slots__ = ("derivative", "kept", "op")

    def __init__(self, op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        super().__init__(inputs, outputs)
        self.op = op
        self.kept: Kept | None = None
        if self.tracked and type(op).gradient is not Operator.gradient:
            self.derivative = derivative_of(op, tuple([array._spec for array in inputs]), self.wanted)
            values = inputs + outputs
            self.kept = Kept([values[position] for position in self.derivative.kept])

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.op.name

    def backward(self, grads: list[Any], targets: list[Any] | None) -> Sequence[Any]:
        if self.kept is None:
            return super().backward(grads, targets)
        derivative, parents = self.derivative, self.parents
        kept = self.kept.unchanged(self.op.name)
        if recorded := is_recording():
            # Back on the tape, so that the gradient can itself be differentiated.
            kept = [array._view(array._spec) for array in kept]
            for array, position in zip(kept, derivative.kept):
                array._source = parents[position] if position < len(parents) else (self, position - len(parents))
        arriving = [filled(self.specs[at], 0) if grads[at] is None else grads[at] for at in derivative.needed_grads]
        computed = derivative.run(arriving + kept, targets and [targets[at] for at in derivative.receivers], recorded)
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
    def check_overwrite(op: Operator, target: Any) -> None:
        if is_tracked(target):
            raise MXNetError(
                f"{op.name}: an array that gradients flow through cannot be changed in place while recording. "
                "Write `x = x + y` for `x += y`, or make the change inside autograd.pause()."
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


def filled(spec: Spec, value: float) -> Any:
    """Return a dense constant in the shape and data type of `spec`."""
    return invoke(Full(spec.shape, spec.ctx, spec.dtype, value), ())


def _reachable(heads: Sequence[Source]) -> tuple[list[Step], dict[Step, int]]:
    """Return the tracked steps behind `heads`, latest first, and how often each one's outputs are used."""
    uses: dict[Step, int] = {}
    stack = [step for step, _ in heads]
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
        stack += [parent for (parent, _), wanted in zip(step.parents, step.wanted) if wanted]
    return sorted(uses, key=attrgetter("serial"), reverse=True), uses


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
    return cast(Any, grad).astype(head.dtype, copy=False)


def _is_overwritten(array: Any, steps: Sequence[Step]) -> bool:
    """Whether walking `steps` writes a gradient into the memory of `array`."""
    return any(isinstance(step, Leaf) and shares_memory(array, step.grad) for step in steps)


def propagate(
    heads: Sequence[Any], head_grads: Sequence[Any], retain: bool, variables: Sequence[Any] | None = None
) -> list[Any]:
    """Walk the tape backwards. Return the gradients of `variables`, or with none fill the leaves' gradient arrays."""
    seeds = [_seed(head, grad) for head, grad in zip(heads, head_grads)]
    steps, uses = _reachable([head._source for head in heads])
    grads: dict[Source, Any] = {}
    for head, given, seed in zip(heads, head_grads, seeds):
        if seed is given and not variables and _is_overwritten(seed, steps):
            seed = seed.copy()
        grads[head._source] = ADD.same_shape(grads[head._source], seed) if head._source in grads else seed
    asked = {array._source: None for array in variables or ()}
    if any(source is None or source[0] not in uses for source in asked):
        raise MXNetError("The heads were not computed from every one of the variables, or one lacks attach_grad.")

    leaves = []
    for step in steps:
        if isinstance(step, Leaf):
            leaves.append(step)
            continue
        arriving = [grads.pop((step, index), None) for index in range(len(step.specs))]
        if asked:
            asked.update({(step, index): grad for index, grad in enumerate(arriving) if (step, index) in asked})
        if any(grad is not None for grad in arriving):
            targets = None if variables else [_target(parent, uses) for parent, _ in step.parents]
            for source, wanted, grad in zip(step.parents, step.wanted, step.backward(arriving, targets)):
                if wanted and grad is not None:
                    grads[source] = ADD.same_shape(grads[source], grad) if source in grads else grad
        if not retain:
            step.release()

    if variables:
        return [grads.get(array._source, asked[array._source]) for array in variables]
    for leaf in leaves:
        leaf.receive(grads.get((leaf, 0)))
    return []


def _target(parent: Step, uses: dict[Step, int]) -> Any:
    return parent.grad if type(parent) is Leaf and parent.request == "write" and uses.get(parent) == 1 else None


class Scope:
    """Sets recording and training mode for a `with` block. None leaves a mode as it is."""

    __slots__ = ("_previous", "_recording", "_training")

    def __init__(self, recording: bool | None, training: bool | None) -> None:
        self._recording, self._training = recording, training
        self._previous: list[tuple[bool | None, bool | None]] = []

    def __enter__(self) -> None:
        recording, training = self._recording, self._training
        self._previous.append(
            (
                None if recording is None else set_recording(recording),
                None if training is None else set_training(training),
            )
        )

    def __exit__(self, *exception: object) -> None:
        recording, training = self._previous.pop()
        if recording is not None:
            set_recording(recording)
        if training is not None:
            set_training(training)
