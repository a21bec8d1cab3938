"""Running a hybrid block on symbols, and calling the compiled result on arrays."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from mxcy import ndarray as nd
from mxcy import symbol
from mxcy.base import MXNetError
from mxcy.gluon._changes import traced_blocks
from mxcy.gluon.parameter import Parameter
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.graph.infer import close_shapes
from mxcy.graph.node import Node, in_order
from mxcy.graph.recipe import Recipe
from mxcy.ndarray import NDArray
from mxcy.symbol import Symbol

# How values are nested: `ONE` for an array or a symbol, None for None, and a tuple of nestings for a list.
Nesting: TypeAlias = Any
ONE = 1
_MOST_STRUCTURES = 4


def flatten(value: Any, leaves: list[Any]) -> Nesting:
    """Append the arrays or symbols in `value` to `leaves`, and return how they were nested."""
    if value is None:
        return None
    if isinstance(value, list | tuple) or (isinstance(value, Symbol) and len(value) > 1):
        return tuple([flatten(each, leaves) for each in value])
    if not isinstance(value, NDArray | Symbol):
        raise ValueError(
            f"A block that is hybridized or infers shapes takes and returns arrays, None, and lists of them, and not "
            f"{type(value).__name__}. Make other values attributes of the block."
        )
    leaves.append(value)
    return ONE


def nest(nesting: Nesting, leaves: Iterator[Any]) -> Any:
    if isinstance(nesting, tuple):
        return [nest(each, leaves) for each in nesting]
    return nesting and next(leaves)


def as_saved(nesting: Nesting) -> Any:
    """Return a nesting as MXNet's files spell it."""
    return list(map(as_saved, nesting)) if isinstance(nesting, tuple) else -1 if nesting is None else 0


def from_saved(saved: Any) -> Nesting:
    if isinstance(saved, list):
        return tuple(map(from_saved, saved))
    if saved not in (0, -1):
        raise ValueError(f"{saved!r:.40} stands for neither an array nor None")
    return None if saved else ONE


def _size(nesting: Nesting) -> int:
    return sum(map(_size, nesting)) if isinstance(nesting, tuple) else nesting or 0


class Trace:
    """What a block computes from arguments that are nested in one way."""

    def __init__(self, block: Any, nesting: Nesting) -> None:
        self.input_names: list[str] = block._input_names(_size(nesting))
        self.blocks: list[Any] = [each for _, each in block._walk()]
        token = traced_blocks.set(self.blocks)
        try:
            result = block._on_symbols(nest(nesting, map(symbol.var, self.input_names)))
        finally:
            traced_blocks.reset(token)
        outputs: list[Any] = []
        self.result_nesting = flatten(result, outputs)
        if not outputs or not all(isinstance(output, Symbol) for output in outputs):
            raise TypeError(f"{type(block).__name__}.hybrid_forward must compute its result with F.")
        self.symbol = symbol.Group(outputs)

        known = ParameterDict()
        for each in dict.fromkeys(self.blocks):
            for parameter in each._own_parameters():
                known.update({parameter.name: parameter})
        self.variable_names = self.symbol.list_inputs()
        for name in self.variable_names:
            if (name in known) == (name in self.input_names):
                kind = "both an input and" if name in known else "neither an input nor"
                raise MXNetError(f"The graph of {block.name!r} has a variable {name!r} that is {kind} a parameter.")
        self.parameters: dict[str, Parameter] = {name: known[name] for name in self.variable_names if name in known}

    def infer(self, method: str, facts: Sequence[Any]) -> Iterator[tuple[Parameter, Any]]:
        """Yield what `infer_shape_partial` or `infer_type_partial` finds for parameters, given the inputs' facts."""
        given = {name: fact for name, fact in zip(self.input_names, facts) if name in self.variable_names}
        arguments, _, states = getattr(self.symbol, method)(**given)
        for name, fact in zip(self.symbol.list_arguments() + self.symbol.list_auxiliary_states(), arguments + states):
            if name in self.parameters and fact:
                yield self.parameters[name], fact

    def drop_declared_types(self) -> None:
        self.symbol = symbol.load_json(self.symbol.tojson(remove_amp_cast=False))
        for node in in_order(self.symbol._heads):
            node.attrs.pop("__dtype__", None)

    def caller(self, op: Callable[..., Any]) -> Callable[[tuple[NDArray, ...]], Any]:
        """Make a `CachedOp` a function of one tuple: the flattened arguments, and then the arrays of `parameters`."""
        nesting = self.result_nesting
        places = {name: place for place, name in enumerate([*self.input_names, *self.parameters])}
        order = [places[name] for name in self.variable_names]
        # With fewer than two items, `itemgetter` would not return a tuple.
        pick = itemgetter(*order) if len(order) > 1 else lambda arrays: [arrays[place] for place in order]
        if nesting == ONE:
            return lambda arrays: op(*pick(arrays))

        def run(arrays: tuple[NDArray, ...]) -> Any:
            outputs = op(*pick(arrays))
            return nest(nesting, iter(outputs if isinstance(outputs, list) else [outputs]))

        return run


class OpHook(NamedTuple):
    callback: Callable[[str, str, NDArray], Any]
    with_inputs: bool

    def op_for(self, graph: Symbol) -> Callable[..., Any]:
        """Return a stand-in for `CachedOp` that reports every step."""
        variables = [node.outputs[0] for node in in_order(graph._heads) if node.op is None]

        def run(*arrays: NDArray) -> Any:
            heads = close_shapes(graph._heads, {entry: array.shape for entry, array in zip(variables, arrays)})
            outputs = Recipe(variables, heads).run(arrays, observe=self._observe)
            return outputs[0] if len(outputs) == 1 else outputs

        return run

    def _observe(self, node: Node, inputs: tuple[NDArray, ...], outputs: tuple[NDArray, ...]) -> None:
        seen = list(zip(node.op.input_names(len(inputs)), inputs)) if self.with_inputs else []
        for role, array in (*seen, *zip(node.op.outputs, outputs)):
            self.callback(f"{node.name}_{role}", node.op.name, array.detach())


class Graphs:
    """A block's compiled traces. They are dropped when a block or parameter that they were made from changes."""

    def __init__(self) -> None:
        # By training mode and nesting: the function, and the parameters that it needs.
        self.by_nesting: dict[tuple[bool, Nesting], tuple[Callable[..., Any], list[Parameter]]] = {}
        # By training mode and the arguments' classes, if those are all arrays and each parameter has one copy.
        self.by_classes: dict[tuple[Any, ...], tuple[Callable[..., Any], tuple[NDArray, ...]]] = {}
        # These outlive changes, so that setting an attribute that the graph does not depend on compiles nothing.
        self.by_structure: dict[tuple[Any, ...], nd.CachedOp] = {}
        self.last_nesting: Nesting = None
        # Whether `hybrid_forward` and all blocks below are mxcy's own, or None until that is asked.
        self.is_all_built_in: bool | None = None
        # False once `hybrid_forward` has asked for `F.np` or `F.npx`, which symbols lack.
        self.takes_symbols = True
        # For eager calls in an MPI job: how to fetch the rows of sharded tables.
        self.fillers: dict[tuple[Any, ...], Any] = {}

    def op_for(self, graph: Symbol, flags: dict[str, Any]) -> nd.CachedOp:
        order = in_order(graph._heads)
        numbers = {entry: at for at, entry in enumerate(entry for node in order for entry in node.outputs)}
        steps = [(node.op, node.name, *[numbers[entry] for entry in node.inputs]) for node in order]
        structure = (*steps, *[numbers[head] for head in graph._heads])
        if structure not in self.by_structure:
            if len(self.by_structure) >= _MOST_STRUCTURES:
                self.by_structure.clear()
            self.by_structure[structure] = nd.CachedOp(graph, flags)
        return self.by_structure[structure]

    def _forget(self) -> None:
        self.by_classes.clear()
        self.by_nesting.clear()
        self.fillers.clear()
        self.is_all_built_in = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Graphs, (), {"last_nesting": self.last_nesting}
