"""Making a graph from one eager call, by logging the operators that it runs.

The call sees real arrays, so shapes, indexing and broadcasting mean what they always do. Arrays are recognised by
their memory, since views are made without an operator.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mxcy._core import logbook
from mxcy._core.dispatch import invoke, invoke_all, is_recording, is_training
from mxcy._tape import Leaf, Source, is_tracked
from mxcy.base import as_list
from mxcy.context import Context
from mxcy.graph.infer import is_open
from mxcy.graph.node import Entry, Node, variable
from mxcy.ndarray import NDArray
from mxcy.ops.elementwise import BlockGrad, Convert
from mxcy.ops.operator import Operator
from mxcy.ops.view import View

# After this many bytes of results, the log lets go of those that the call has dropped.
_SWEEP_BYTES = 1 << 24


class _Unrepeatable(Exception):
    pass


class _Made(NamedTuple):
    """An array that the call was given or has computed. Holding it keeps its address from being used again."""

    array: NDArray
    entry: Entry
    carries_gradient: bool


def _source_of(array: NDArray) -> Source | None:
    """Return the array's place on the tape, if an operator that reads it now passes a gradient back."""
    return array._source if is_recording() and is_tracked(array) else None


def _applied(op: Operator, inputs: Sequence[Entry]) -> tuple[Entry, ...]:
    return Node(op, inputs, op.name).outputs


class Log:
    """The graph of what has run on `inputs`. Other arrays that it reads, such as weights, are `captured`.

    If the graph would not do what the call did, `refusal` says why. The call itself goes on unharmed.
    """

    def __init__(self, inputs: Sequence[NDArray], ctx: Context) -> None:
        self.refusal: str | None = None
        self.captured: dict[Entry, NDArray] = {}
        # The blocks and parameters that the call has used, in or outside the tree that was called.
        self.sources: list[Any] = []
        self.ctx, self._training = ctx, is_training()
        self._by_address: dict[int, list[_Made]] = {}
        self._by_source: dict[Source, Entry] = {}
        self._unswept_bytes = 0
        self._outside: dict[tuple[Any, ...], Entry] = {}
        self.inputs = [variable(name=f"data{position}") for position in range(len(inputs))]
        for array, entry in zip(inputs, self.inputs):
            self._note(array, entry)

    def spoil(self, reason: str) -> None:
        self.refusal = self.refusal or reason
        # What has been computed so far can go.
        self._by_address, self._by_source = {}, {}

    def run(self, op: Operator, inputs: tuple[Any, ...], out: Any) -> Sequence[NDArray]:
        """Run an operator as `invoke_all` does, or with `out` as `invoke`, and log it."""
        with logbook.kept_in(None):
            operands = self.entries_of([each for each in inputs if isinstance(each, NDArray)])
            outputs = invoke_all(op, inputs) if out is None else as_list(invoke(op, inputs, out))
            try:
                if self.refusal is None:
                    self._log(op, inputs, operands, outputs, overwrites=out is not None)
            except _Unrepeatable as reason:
                self.spoil(str(reason))
        return outputs

    def entries_of(self, arrays: Sequence[NDArray]) -> list[Entry]:
        try:
            return [] if self.refusal else list(map(self._entry_of, arrays))
        except _Unrepeatable as reason:
            self.spoil(str(reason))
            return []

    def _log(
        self, op: Operator, inputs: Sequence[Any], operands: list[Entry], outputs: Sequence[Any], overwrites: bool
    ) -> None:
        if any(array.context != self.ctx for array in (*inputs, *outputs)):
            raise _Unrepeatable("it uses several contexts")
        if op.modal and is_training() != self._training:
            raise _Unrepeatable("it switches between training and prediction")
        if any(inputs[at]._address in self._by_address for at in op.mutated):
            raise _Unrepeatable(f"{op.name} changes an array that is no parameter")
        if getattr(op, "_scalar", False):
            entries = _applied(View(()), _applied(op.replace(_scalar=False), operands))
        else:
            entries = _applied(op, operands)
        if is_open(entries[0].node):
            raise _Unrepeatable("it makes an empty array")
        if type(op) is View and outputs[0]._address == inputs[0]._address:
            if source := _source_of(outputs[0]):
                self._by_source[source] = entries[0]
            return
        for array, entry in zip(outputs, entries):
            if overwrites:
                self._forget_overwritten(array)
                entry = _applied(Convert(array.dtype), (entry,))[0]
            self._note(array, entry)

    def _forget_overwritten(self, array: NDArray) -> None:
        found = self._by_address.pop(array._address, [])
        if len(found) != 1 or found[0].array._spec is not array._spec or found[0].entry in self.inputs:
            raise _Unrepeatable("it writes into an input, a lasting array, or a part of an array")

    def _note(self, array: NDArray, entry: Entry) -> None:
        if source := _source_of(array):
            self._by_source[source] = entry
        self._by_address.setdefault(array._address, []).append(_Made(array.detach(), entry, source is not None))
        self._unswept_bytes += array._spec.nbytes
        if self._unswept_bytes > _SWEEP_BYTES:
            self._by_address = {at: made for at, made in self._by_address.items() if not made[0].array._is_alone}
            self._unswept_bytes = 0

    def has_made(self, array: NDArray) -> bool:
        return array._address in self._by_address

    def _entry_of(self, array: NDArray) -> Entry:
        source, candidates = _source_of(array), self._by_address.get(array._address)
        if source in self._by_source:
            return self._by_source[source]
        if source and (candidates or type(source[0]) is not Leaf):
            raise _Unrepeatable("it records a step that is no operator, such as an autograd.Function")
        if candidates is None:
            key = array._address, array._offset, array._spec, source
            if key not in self._outside:
                self._outside[key] = variable(name=f"captured{len(self._outside)}")
                self.captured[self._outside[key]] = array if source else array.detach()
            return self._outside[key]
        for whole, entry, carries_gradient in reversed(candidates):
            if (steps := steps_to_part(whole, array)) is not None:
                for op in [BlockGrad()] * carries_gradient + steps:
                    entry = _applied(op, (entry,))[0]
                return entry
        raise _Unrepeatable("it reads memory in another data type")


def steps_to_part(whole: NDArray, part: NDArray) -> list[Operator] | None:
    """For two arrays on one storage, return the operators that give `part`, or None if `whole` does not hold it."""
    start, spec = part._offset - whole._offset, whole._spec
    if part._spec is spec and not start:
        return []
    if part._spec.replace(spec.shape) is spec and 0 <= start <= spec.nbytes - part._spec.nbytes:
        return [View(part.shape, start // spec.dtype.itemsize)]
    return None
