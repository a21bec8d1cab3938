"""A symbol as a function of arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mxcy._core.array import Kept
from mxcy._core.dispatch import is_recording, is_training
from mxcy._tape import Step, filled, is_tracked, spec_of_array
from mxcy.base import MXNetError, as_list
from mxcy.dense import NDArray
from mxcy.graph.compile import Options, Program
from mxcy.graph.gradient import differentiate
from mxcy.graph.infer import close_shapes
from mxcy.graph.lower import is_pure
from mxcy.graph.node import Entry, Node, in_order, specialize, transform, variable
from mxcy.graph.recipe import Recipe
from mxcy.ops.attributes import kind_of
from mxcy.ops.elementwise import Copy

__all__ = ["CachedOp"]

_FLAGS = {
    "static_alloc": bool,
    "static_shape": bool,
    "inline_limit": int,
    "forward_bulk_size": int,
    "backward_bulk_size": int,
}
# Compiling takes as long as many runs. After the first few kinds of input, only a kind that comes again is compiled.
_COMPILED_AT_ONCE = 4
_MOST_PROGRAMS = 64
_MOST_SIGHTINGS = 1024


class CachedOp:
    """Runs a symbol on arrays, given in the order of its `list_inputs`. It may be called from several threads.

    `flags` holds `static_alloc`, which keeps temporary memory between calls, `static_shape`, which compiles for every
    new shape at once, and `forward_bulk_size` and `backward_bulk_size`, the most steps in one task of the engine.
    A graph of at most `inline_limit` operators (2) keeps its inputs, so that `create_graph` can pass through it.
    """

    def __init__(self, sym: Any, flags: Mapping[str, Any] | Iterable[tuple[str, Any]] = ()) -> None:
        given = {name: value for name, value in dict(flags).items() if value is not None}
        if unknown := given.keys() - _FLAGS.keys():
            raise MXNetError(f"CachedOp has no flag {min(unknown)!r}. It takes {', '.join(_FLAGS)}.")
        settings = {name: kind_of(_FLAGS[name]).convert(value) for name, value in given.items()}
        self._static_shape = settings.pop("static_shape", False)
        inline_limit = settings.pop("inline_limit", 2)
        self._options = Options(**settings)
        self._heads: Sequence[Entry] = sym._heads
        self._variables = [node.outputs[0] for node in in_order(self._heads) if node.op is None]
        operators = [node.op for node in in_order(self._heads) if node.op]
        self._is_dynamic = any(op.dynamic for op in operators)
        self._can_repeat = len(operators) <= inline_limit and all(is_pure(op) and not op.modal for op in operators)
        self._programs: dict[tuple[Any, ...], Program] = {}
        self._sightings: set[tuple[Any, ...]] = set()
        self._recipe: Recipe | None = None

    def __call__(self, *args: NDArray, out: Any = None) -> Any:
        """Return the one output, or a list of them. With `out`, write them there."""
        recording = is_recording()
        try:
            wanted = tuple(map(is_tracked, args)) if recording else ()
            key = (is_training(), wanted, *map(spec_of_array, args))
        except AttributeError:
            raise TypeError("CachedOp takes NDArrays.") from None
        program = self._programs.get(key) or self._compile(key)
        if program is None:
            outputs = self._run_unplanned(args)
        else:
            outputs, saved = program.forward(args)
            if recording:
                _ProgramStep(self, program, args, outputs, saved)
        if out is not None:
            for output, target in zip(outputs, as_list(out), strict=True):
                output.copyto(target)
            return out
        return outputs[0] if len(outputs) == 1 else outputs

    def _compile(self, key: tuple[Any, ...]) -> Program | None:
        training, wanted, *specs = key
        if len(specs) != len(self._variables):
            names = ", ".join(entry.node.name for entry in self._variables)
            raise MXNetError(f"The symbol takes {len(self._variables)} arrays ({names}), not {len(specs)}.")
        if self._is_dynamic:
            return None
        heads = close_shapes(self._heads, {entry: spec.shape for entry, spec in zip(self._variables, specs)})
        may_wait = heads is self._heads and not self._static_shape and len(self._programs) >= _COMPILED_AT_ONCE
        if may_wait and key not in self._sightings:
            if len(self._sightings) >= _MOST_SIGHTINGS:
                self._sightings.clear()
            self._sightings.add(key)
            return None
        program = Program(self._variables, heads, specs, training=training, wanted=wanted, options=self._options)
        for stale in list(self._programs)[: 1 - _MOST_PROGRAMS]:
            self._programs.pop(stale, None)
            self._sightings.discard(stale)
        self._programs[key] = program
        return program

    def _run_unplanned(self, arrays: Sequence[NDArray]) -> list[NDArray]:
        if self._recipe is None:
            # A head that is an input, or that is there twice, still has to be an array of its own.
            shared = [head.node.op is None or head in self._heads[:at] for at, head in enumerate(self._heads)]
            heads = [Node(Copy(), (head,)).outputs[0] if copy else head for head, copy in zip(self._heads, shared)]
            self._recipe = Recipe(self._variables, heads)
        return self._recipe.run(arrays)


class _ProgramStep(Step):
    __slots__ = ("function", "inputs", "kept", "program")
    name = "a hybridized block"

    def __init__(
        self, function: CachedOp, program: Program, inputs: Sequence[NDArray], outputs: list[NDArray], saved: list[Any]
    ) -> None:
        super().__init__(inputs, outputs)
        self.function, self.program, self.kept = function, program, Kept(saved)
        self.inputs = Kept(inputs) if function._can_repeat else None

    def backward(self, grads: list[Any], targets: list[Any] | None) -> Sequence[Any]:
        arriving = [filled(spec, 0) if grad is None else grad for spec, grad in zip(self.specs, grads)]
        if is_recording():
            return self._recorded_backward(arriving)
        return self.program.backward(self.kept.unchanged(self.name), arriving, targets)

    def _recorded_backward(self, arriving: list[Any]) -> list[Any]:
        """Compute the gradients from the inputs again, operator by operator, so that they are on the tape."""
        if self.inputs is None:
            raise MXNetError(
                "create_graph cannot pass through a hybridized block with more operators than its inline_limit, or "
                "with ones that have a state or a training mode. Call hybridize(False) on it."
            )
        arrays = [array.detach() for array in self.inputs.unchanged(self.name)]
        for array, parent in zip(arrays, self.parents):
            array._source = parent
        inputs, seeds = ([variable(array._spec) for array in each] for each in (arrays, arriving))
        typed = dict(zip(self.function._variables, inputs))
        heads = close_shapes(self.function._heads, {entry: each.shape for entry, each in typed.items()})
        found = differentiate(specialize(heads, typed, False, arrays[0].context), seeds, inputs)
        grads = {at: grad for at, grad in enumerate(found) if grad is not None and self.wanted[at]}
        computed = dict(zip(grads, Recipe(inputs + seeds, list(grads.values())).run(arrays + arriving)))
        return list(map(computed.get, range(len(inputs))))

    def trace(self, inputs: Sequence[Entry]) -> Sequence[Entry]:
        known = dict(zip(self.function._variables, inputs))
        return transform(self.function._heads, lambda node, operands: Node(node.op, operands).outputs, known)

    def release(self) -> None:
        self.parents, self.tracked, self.inputs = [], False, None
        del self.kept
