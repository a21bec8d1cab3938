"""A symbol that is bound to arrays, and so can run. `Symbol.bind` and `Symbol.simple_bind` make one."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy._core.array import Kept, Spec, from_numpy
from mxcy._tape import Leaf, Scope
from mxcy.base import DENSE, MXNetError, as_list, changed_by_cast
from mxcy.context import Context
from mxcy.dense.array import NDArray, zeros_of
from mxcy.graph.compile import Options, Program
from mxcy.graph.infer import as_tuple, close_shapes, infer_shapes
from mxcy.graph.integers import integers_to_keep
from mxcy.graph.naming import Variables, name_of, visible_outputs
from mxcy.graph.node import Entry, Node, in_order, specialize, transform, variable
from mxcy.graph.placement import places_of
from mxcy.ndarray._interpreter import Interpreter
from mxcy.ops.elementwise import BlockGrad

__all__ = ["Executor"]

_MOST_VARIANTS = 32
# The types that hold whole numbers which float32 cannot.
_ID_TYPES = (np.int32, np.int64, np.float64)


class Arrays(NamedTuple):
    """What a symbol is bound to. A gradient is None where none is wanted."""

    args: list[NDArray]
    grads: list[Any]
    aux: list[NDArray]


class _Variant(NamedTuple):
    """How to run on arrays of certain specs: convert some, run `program`, and show the `watched` results."""

    conversions: dict[int, Spec]
    program: Program | Interpreter
    watched: list[tuple[str, int]]
    differentiable: bool


class Executor:
    """Runs a symbol on `arg_arrays` and `aux_arrays`, into `outputs` and `grad_arrays`. Every run reuses them."""

    def __init__(
        self,
        handle: Arrays,
        symbol: Any,
        ctx: Context,
        grad_req: Sequence[str],
        group2ctx: Mapping[str, Context] | None = None,
    ) -> None:
        """`grad_req` has one request for each argument."""
        self._places = places_of(symbol._heads, ctx, group2ctx)
        self.arg_arrays, self.aux_arrays = handle.args, handle.aux
        self._symbol, self._ctx, self._requests, self._group2ctx = symbol, ctx, list(grad_req), group2ctx
        self._heads = _kept_by(self, symbol._heads)
        self._named = Variables(symbol._heads)
        self._variables = self._named.arguments + self._named.auxiliary
        self._wanted = tuple(request != "null" for request in self._requests) + (False,) * len(self.aux_arrays)
        self._bind_gradients(handle.grads)

        specs = [array._spec for array in self.arg_arrays + self.aux_arrays]
        typed = {entry: variable(spec, entry.node.name) for entry, spec in zip(self._variables, specs)}
        self._is_dynamic = any(node.op and node.op.dynamic for node in in_order(self._heads))
        heads = self._heads if self._is_dynamic else specialize(self._heads_for(specs), typed, False, ctx, self._places)
        self._output_specs = [head._spec for head in heads]
        ops = [node.op for node in in_order(heads) if node.op]
        self._inference_repeats = not any(op.random or op.stateful or op.mutated for op in ops)
        self._outputs: list[Any] = [None] * len(heads)
        self._variants: dict[tuple[Any, ...], _Variant] = {}
        self._monitor: tuple[Callable[[str, NDArray], None], bool] | None = None
        self._last: tuple[_Variant, Kept] | None = None
        # A module's way to put the rows of sharded tables among the arrays of each run.
        self._supply: Callable[[list[NDArray]], None] | None = None

    # The arrays

    def _bind_gradients(self, grads: list[Any]) -> None:
        self.grad_arrays = grads
        self._leaves = [
            (at, Leaf(self.arg_arrays[at].detach(), grads[at], request))
            for at, request in enumerate(self._requests)
            if request != "null"
        ]
        self._targets = [grad if request == "write" else None for grad, request in zip(grads, self._requests)]
        self._targets += [None] * len(self.aux_arrays)

    def _gradient_specs(self) -> list[Spec | None]:
        """Return, for each argument that wants one, the gradient array that `backward` can write without a copy."""
        if not self._leaves:
            return [None] * len(self.arg_arrays)
        computed = self._variant(self.arg_arrays + self.aux_arrays, True, True).program.gradient_specs
        return [
            array._spec.replace(stype=(spec or array._spec).stype) if want else None
            for array, spec, want in zip(self.arg_arrays, computed, self._wanted)
        ]

    @property
    def outputs(self) -> list[NDArray]:
        """The results of the latest `forward`, or zeros before the first. The next one overwrites them."""
        if self._outputs[0] is None:
            if self._is_dynamic:
                raise MXNetError("The shapes of the outputs depend on values. Call forward first.")
            with Scope(False, None):
                self._outputs = list(map(zeros_of, self._output_specs))
        return list(self._outputs)

    @property
    def arg_dict(self) -> dict[str, NDArray]:
        """`arg_arrays` by name."""
        return _by_name(self._named.arguments, self.arg_arrays)

    @property
    def grad_dict(self) -> dict[str, Any]:
        """`grad_arrays` by the name of the argument."""
        return _by_name(self._named.arguments, self.grad_arrays)

    @property
    def aux_dict(self) -> dict[str, NDArray]:
        """`aux_arrays` by name."""
        return _by_name(self._named.auxiliary, self.aux_arrays)

    @property
    def output_dict(self) -> dict[str, NDArray]:
        """`outputs` by name."""
        return _by_name(self._symbol._heads, self.outputs)

    def copy_params_from(
        self,
        arg_params: Mapping[str, NDArray],
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy values into the bound arrays. A name that the symbol lacks is an error, unless `allow_extra_params`."""
        for params, arrays, kind in ((arg_params, self.arg_dict, "argument"), (aux_params, self.aux_dict, "state")):
            for name, values in (params or {}).items():
                if name in arrays:
                    _copy_in(name, values, arrays[name])
                elif not allow_extra_params:
                    raise ValueError(f"The symbol has no {kind} {name!r}. Pass allow_extra_params=True to skip it.")

    # Running

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[NDArray]:
        """Compute and return `outputs`. Keywords are NDArrays or NumPy arrays to copy into the arguments first."""
        if kwargs:
            arrays = self.arg_dict
            if unknown := kwargs.keys() - arrays.keys():
                raise TypeError(f"The symbol has no argument {min(unknown)!r}.")
            for name, values in kwargs.items():
                _copy_in(name, values, arrays[name])
        return self._forward_with({}, is_train)

    def _forward_with(self, stand_ins: Mapping[int, NDArray], is_train: bool = False) -> list[NDArray]:
        """Run with `stand_ins`, uncopied, in the place of the `arg_arrays` at those positions.

        One of another data type, storage type or context is converted first, except for integers that the graph only
        uses as ids. Another shape is compiled for, and gives new `outputs`.
        """
        arrays = self.arg_arrays + self.aux_arrays
        for position, array in stand_ins.items():
            arrays[position] = array
        # Dropped first, so that this run can reuse the memory of the last one's activations.
        self._last = None
        variant = self._variant(arrays, is_train, is_train or (bool(self._leaves) and not self._inference_repeats))
        for position, spec in variant.conversions.items():
            arrays[position] = _converted(self._variables[position].node.name, arrays[position], spec)
        if self._supply is not None:
            self._supply(arrays)
        if variant.watched:
            saved = self._forward_watched(variant, arrays)
        else:
            self._outputs, saved = variant.program.forward(arrays, self._outputs)
        if self._leaves:
            self._last = variant, Kept(saved if variant.differentiable else arrays)
        return list(self._outputs)

    def _forward_watched(self, variant: _Variant, arrays: list[NDArray]) -> list[Any]:
        assert self._monitor
        count = len(self._outputs)
        results, saved = variant.program.forward(
            arrays, self._outputs + [None] * (len(variant.program.output_specs) - count)
        )
        self._outputs = results[:count]
        values = arrays + results
        for name, position in variant.watched:
            self._monitor[0](name, values[position])
        return saved

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Differentiate the latest `forward` into `grad_arrays`, in the mode that it ran in, whatever `is_train`.

        `out_grads` weighs the outputs: one array, a list, or a dict by output name. An output with none counts as
        weighted by ones.
        """
        if not self._leaves:
            return
        if self._last is None:
            raise MXNetError("Call forward before backward.")
        variant, kept = self._last
        head_grads = [None] * len(self._outputs) if out_grads is None else self._head_grads(out_grads)
        saved = kept.unchanged("the executor's latest forward")
        if not variant.differentiable:
            # That run kept no activations, and changed no state, so it can be repeated to get them.
            variant = self._variant(saved, False, True)
            saved = variant.program.forward(saved)[1]
        if variant.watched:
            head_grads += [None] * (len(variant.program.output_specs) - len(head_grads))
        grads = variant.program.backward(saved, head_grads, self._targets)
        for position, leaf in self._leaves:
            if grads[position] is not leaf.grad:
                with Scope(False, None):
                    leaf.receive(grads[position])

    def _head_grads(self, given: Any) -> list[Any]:
        names = list(map(name_of, self._symbol._heads))
        if isinstance(given, Mapping):
            if unknown := given.keys() - set(names):
                raise MXNetError(f"The symbol has no output {min(unknown)!r}. It has {', '.join(names)}.")
            given = [given.get(name) for name in names]
        grads = as_list(given)
        if not all(grad is None or isinstance(grad, NDArray) for grad in grads):
            raise TypeError("out_grads must be NDArrays.")
        if grads and len(grads) != len(names):
            raise MXNetError(f"There are {len(names)} outputs, and out_grads has {len(grads)} arrays.")
        return grads or [None] * len(names)

    # Compiling

    def _heads_for(self, specs: Sequence[Spec]) -> Sequence[Entry]:
        return close_shapes(self._heads, {entry: spec.shape for entry, spec in zip(self._variables, specs)})

    def _variant(self, arrays: Sequence[NDArray], training: bool, differentiable: bool) -> _Variant:
        key: tuple[Any, ...] = (training, differentiable, *[array._spec for array in arrays])
        variant = self._variants.get(key)
        if variant is None:
            if len(self._variants) >= _MOST_VARIANTS:
                del self._variants[next(iter(self._variants))]
            variant = self._variants[key] = self._compile(key[2:], bool(training), differentiable)
        return variant

    def _compile(self, offered: Sequence[Spec], training: bool, differentiable: bool) -> _Variant:
        heads = self._heads if self._is_dynamic else self._heads_for(offered)
        specs = self._specs_for(heads, offered)
        watched: list[tuple[str, int]] = []
        if self._monitor:
            heads, watched = _with_internals(self._variables, heads, self._monitor[1])
        wanted = self._wanted if differentiable else ()
        options = Options(static_alloc=True)
        program: Program | Interpreter
        if self._is_dynamic:
            program = Interpreter(self._variables, heads, training, wanted)
        else:
            program = Program(
                self._variables,
                heads,
                specs,
                training=training,
                wanted=wanted,
                options=options,
                ctx=self._ctx,
                places=self._places,
            )
        conversions = {at: spec for at, spec in enumerate(specs) if spec is not offered[at]}
        return _Variant(conversions, program, watched, differentiable)

    def _specs_for(self, heads: Sequence[Entry], offered: Sequence[Spec]) -> list[Spec]:
        """Return the bound specs with the offered shapes, and with the offered integer types where they do no harm."""
        arrays = self.arg_arrays + self.aux_arrays
        specs = {entry: array._spec.replace(spec.shape) for entry, array, spec in zip(self._variables, arrays, offered)}
        integers = {
            entry: bound.replace(dtype=spec.dtype)
            for (entry, bound), spec in zip(specs.items(), offered)
            if spec.dtype != bound.dtype
            and spec.dtype in _ID_TYPES
            and bound.dtype.kind == "f"
            and bound.stype == DENSE
        }
        if integers and not self._is_dynamic:
            wanted = {entry for entry, want in zip(self._variables, self._wanted) if want}
            specs |= integers_to_keep(heads, specs, integers, wanted)
        return list(specs.values())

    def reshape(self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any) -> "Executor":
        """Return an executor for the given shapes of arguments, on the same memory wherever that is large enough.

        `partial_shaping` lets arguments that were not named change their shape too, and `allow_up_sizing` lets an
        array grow, into new memory that starts as zeros.
        """
        arrays = self.arg_arrays + self.aux_arrays
        given = self._named.match(kwargs)
        shapes = infer_shapes(self._symbol._heads, given)
        if open_ended := {entry: x.shape for entry, x in zip(self._variables, arrays) if not shapes[entry].complete}:
            shapes = infer_shapes(self._symbol._heads, open_ended | given)

        def resized(entry: Entry, array: Any) -> Any:
            shape, name = as_tuple(shapes[entry]), entry.node.name
            if array is None or shape == array.shape:
                return array
            change = f"{name!r} would change from {array.shape} to {shape}"
            if entry not in given and not partial_shaping:
                raise MXNetError(f"{change}, and is not among the given shapes. Pass partial_shaping=True.")
            if math.prod(shape) > array.size and not allow_up_sizing:
                raise MXNetError(f"{change}, which needs more memory. Pass allow_up_sizing=True.")
            return recycled(array, array._spec.replace(shape))

        arguments, states = self._named.arguments, self._named.auxiliary
        groups = (arguments, self.arg_arrays), (arguments, self.grad_arrays), (states, self.aux_arrays)
        handle = Arrays(*(list(map(resized, entries, group)) for entries, group in groups))
        reshaped = Executor(handle, self._symbol, self._ctx, self._requests, self._group2ctx)
        reshaped._monitor = self._monitor
        if not self._is_dynamic:
            reshaped._outputs = list(map(recycled, self.outputs, reshaped._output_specs))
        return reshaped

    # Looking inside

    def set_monitor_callback(self, callback: Callable[[str, NDArray], None] | None, monitor_all: bool = False) -> None:
        """Have `forward` call `callback(name, array)` for each operator's outputs, and with `monitor_all` its inputs.

        Keeping every result costs memory and most fusions. None ends the monitoring.
        """
        self._monitor = None if callback is None else (callback, monitor_all)
        self._variants.clear()

    def debug_str(self) -> str:
        """Return the compiled steps and their memory: those of training if any gradient is wanted."""
        training = bool(self._leaves)
        return self._variant(self.arg_arrays + self.aux_arrays, training, training).program.describe()

    def get_optimized_symbol(self) -> Any:
        """Return the symbol as it was bound. The compiler's fused steps are no operators: `debug_str` shows them."""
        return self._symbol


def recycled(array: NDArray | None, spec: Spec) -> NDArray:
    """Return an array of `spec`: on the memory of `array` if it fits there, and else new zeros."""
    if array is not None:
        if array._spec is spec:
            return array
        if spec.stype == DENSE and array.size >= spec.size and array._spec is spec.replace(array.shape):
            return array._view(spec)
    with Scope(False, None):
        return zeros_of(spec)


def _kept_by(executor: Executor, heads: Sequence[Entry]) -> Sequence[Entry]:
    """Return the graph, on the same variables, with operators whose state belongs to `executor`."""

    def rebuild(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        return (Node(node.op.kept_by(executor), inputs, node.name, node.attrs) if node.op else node).outputs

    return transform(heads, rebuild)


def _by_name(entries: Sequence[Entry], arrays: Sequence[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for entry, array in zip(entries, arrays):
        if named.setdefault(name_of(entry), array) is not array:
            raise ValueError(f"The symbol has several arrays named {name_of(entry)!r}. Give each its own name.")
    return named


def _copy_in(name: str, values: Any, target: NDArray) -> None:
    if not isinstance(values, NDArray | np.ndarray):
        raise TypeError(f"{name} must be an NDArray or a NumPy array, not {type(values).__name__}.")
    if values.shape != target.shape:
        raise MXNetError(f"{name} is bound with the shape {target.shape}, not {values.shape}. Use reshape.")
    _check_integers(name, values, target._spec.dtype)
    with Scope(False, None):
        source = values if isinstance(values, NDArray) else from_numpy(values.astype(target.dtype), target.context)
        target._assign(source)


def _converted(name: str, array: NDArray, spec: Spec) -> NDArray:
    _check_integers(name, array, spec.dtype)
    with Scope(False, None):
        array = array.astype(spec.dtype, copy=False).as_in_context(spec.ctx)
        return array if array.stype == spec.stype else array.tostype(spec.stype)


def _check_integers(name: str, values: Any, dtype: np.dtype) -> None:
    """Raise if `values` holds an integer that `dtype` cannot."""
    source = np.dtype(values.dtype)
    if source.kind not in "iu" or source == dtype or source.itemsize < dtype.itemsize:
        return
    exact = np.asarray(values if getattr(values, "stype", DENSE) == DENSE else values.data)
    if (changed := exact[changed_by_cast(exact, dtype)]).size:
        raise MXNetError(f"{name} is bound as {dtype}, which cannot hold {changed[0]}. Bind it as {source}.")


def _with_internals(
    variables: Sequence[Entry], heads: Sequence[Entry], inputs_too: bool
) -> tuple[list[Entry], list[tuple[str, int]]]:
    """Add every result to `heads`, without a gradient. Also return names, with positions in variables + heads."""
    steps = [node for node in in_order(heads) if node.op]
    internals = [entry for node in steps for entry in visible_outputs(node)]
    positions = {entry: at for at, entry in enumerate([*variables, *heads, *internals])}
    watched = []
    for node in steps:
        for role, entry in zip(node.op.input_names(len(node.inputs)), node.inputs) if inputs_too else ():
            watched.append((f"{node.name}_{role}", positions[entry]))
        watched += [(name_of(entry), positions[entry]) for entry in visible_outputs(node)]
    return [*heads, *(Node(BlockGrad(), (entry,)).outputs[0] for entry in internals)], watched
