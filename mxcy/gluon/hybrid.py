"""Blocks that can run as compiled graphs."""

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

from mxcy import ndarray as nd
from mxcy import symbol
from mxcy._core import logbook
from mxcy._core.dispatch import is_training
from mxcy._core.logbook import open_books
from mxcy._files import StrPath, together
from mxcy._tape import Scope
from mxcy.base import MXNetError
from mxcy.gluon import _tables
from mxcy.gluon._changes import SETUP, traced_blocks
from mxcy.gluon._exporting import logged_symbol
from mxcy.gluon._replay import Replays
from mxcy.gluon._tracing import ONE, Graphs, Nesting, OpHook, Trace, flatten
from mxcy.gluon._unknown_lengths import find_lengths
from mxcy.gluon.block import Block
from mxcy.gluon.parameter import Parameter
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.ndarray import NDArray
from mxcy.numpy._handles import as_nd, as_numpy
from mxcy.symbol import Symbol
from mxcy.symbol.symbol import NeedsArrays

__all__ = ["HybridBlock"]

_MOST_NESTINGS = 64


class HybridBlock(Block):
    """A block that defines `hybrid_forward(F, x, *args, **parameters)`, where `F` is `mx.nd` or `mx.sym`.

    It runs eagerly until `hybridize`. Its parameters arrive as keywords, under their attribute names. A block for
    `mx.np` arrays may define a plain `forward` in its place, and take its parameters' values from their `data()`.
    """

    # Whether mxcy wrote what the block computes, and all that runs around that. Such code takes NDArrays and symbols.
    _has_built_in_body = _has_built_in_call = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._has_built_in_call = _is_built_in(cls.__call__) and _is_built_in(cls.forward)
        cls._has_plain_forward = not cls._has_built_in_call and not _defines(cls, "hybrid_forward")
        cls._has_built_in_body = _is_built_in(cls.hybrid_forward) and not cls._has_plain_forward

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self._active = False
        self._flags: dict[str, Any] = {}
        self._graphs, self._replays = Graphs(), Replays()
        self._op_hook: OpHook | None = None

    def hybrid_forward(self, *args: Any, **parameters: Any) -> Any:
        """Compute the block's result with the functions of `F`, the first argument."""
        raise TypeError(f"{type(self).__name__} must define hybrid_forward.")

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Make a hybrid block a child, named by its position unless `name` is given."""
        if not isinstance(block, HybridBlock):
            raise ValueError(
                f"The children of a HybridBlock must be hybrid too, and {type(block).__name__} is not. "
                "For Sequential, use HybridSequential."
            )
        super().register_child(block, name)

    def hybridize(  # type: ignore[override]
        self,
        active: bool = True,
        backend: str | None = None,
        clear: bool = True,
        static_alloc: bool = False,
        static_shape: bool = False,
        inline_limit: int = 2,
        forward_bulk_size: int | None = None,
        backward_bulk_size: int | None = None,
    ) -> None:
        """From the next call on, trace `hybrid_forward` with symbols and run the compiled graph.

        On `mx.np` arrays, the graph is made of the operators that the first call with each kind of input runs. The
        options are those of `nd.CachedOp`. Graphs are always traced anew, so `clear` changes nothing. The only
        `backend` is None.
        """
        if backend is not None:
            raise MXNetError(f"There is no backend {backend!r}. Leave it out: every graph is optimized.")
        flags = {
            "static_alloc": static_alloc,
            "static_shape": static_shape,
            "inline_limit": inline_limit,
            "forward_bulk_size": forward_bulk_size,
            "backward_bulk_size": backward_bulk_size,
        }
        self._flags = {key: value for key, value in flags.items() if value is not None}
        self._active = bool(active)
        self._graphs.by_structure.clear()
        self._replays = Replays()
        super().hybridize(active, **flags)

    def register_op_hook(self, callback: Callable[[str, str, Any], Any] | None, monitor_all: bool = False) -> None:
        """See `Block.register_op_hook`."""
        self._op_hook = None if callback is None else OpHook(callback, monitor_all)
        super().register_op_hook(callback, monitor_all)

    # Calling

    def forward(self, x: Any, *args: Any) -> Any:
        """Run `hybrid_forward`, or the graph that was compiled from it, on arrays or on symbols."""
        if open_books:
            pass
        elif self._active:
            ready = self._graphs.by_classes.get((is_training(), type(x), *map(type, args)))
            if ready is not None:
                return ready[0]((x, *args, *ready[1]))
            if replay := self._replays.ready_for(args := (x, *args)):
                return replay(args)
            return self._forward_any(args)
        elif isinstance(x, NDArray) and not x._is_numpy:
            if _tables.IN_JOB and self._children and _tables.ahead.get() is None:
                with _tables.fetched_ahead(self, (x, *args)):
                    return HybridBlock.forward(self, x, *args)
            values = {}
            for name, parameter in self._reg_params.items():
                if (array := parameter._only) is None:
                    break
                values[name] = array
            else:
                return self.hybrid_forward(nd, x, *args, **values)
        elif isinstance(x, NDArray) and self._graphs.is_all_built_in:
            return as_numpy(HybridBlock.forward(self, as_nd(x), *as_nd(args)))
        return self._forward_any((x, *args))

    def _call_plain_forward(self, *args: Any) -> Any:
        if not open_books:
            if self._active and (replay := self._replays.ready_for(args)):
                return replay(args)
            if not (self._active or self._reg_params):
                return self.forward(*args)
        first = _first_value(args)
        if not isinstance(first, NDArray):
            return self.forward(*args)
        if any(each._deferred for each in self._reg_params.values()) and _defines(type(self), "infer_shape"):
            self._finish_deferred(list(self._reg_params.values()), args)
        if self._is_logged() or not (self._active and first._is_numpy) or self._op_hook:
            return self.forward(*args)
        return self._replays.call(self, self.forward, args)

    def _is_logged(self) -> bool:
        """Whether a block above logs this call, which then has to run operator by operator."""
        if book := logbook.current():
            book.sources += [self, *self._reg_params.values()]
        return book is not None

    def _is_all_built_in(self) -> bool:
        graphs = self._graphs
        if graphs.is_all_built_in is None:
            with SETUP:
                blocks: list[Any] = [each for _, each in self._walk()]
                for each in blocks:
                    each._watchers.add(graphs)
                below = (each._has_built_in_body and each._has_built_in_call for each in blocks[1:])
                graphs.is_all_built_in = self._has_built_in_body and all(below)
        return bool(graphs.is_all_built_in)

    def _forward_any(self, args: tuple[Any, ...]) -> Any:
        first = _first_value(args)
        if first is None:
            raise ValueError(
                f"{type(self).__name__} needs an NDArray or a symbol, and got "
                f"{', '.join(type(each).__name__ for each in args)}. Make an array with mx.nd.array."
            )
        if isinstance(first, Symbol):
            return self._on_symbols(args)
        if self._is_logged() or not self._active:
            return self._run_eagerly(*args)
        if self._graphs.takes_symbols and (not first._is_numpy or self._is_all_built_in()):
            try:
                return self._run_graph(args)
            except NeedsArrays:
                self._graphs.takes_symbols = False
        return self._run_eagerly(*args) if self._op_hook else self._replays.call(self, self._run_eagerly, args)

    def _run_eagerly(self, *args: Any) -> Any:
        first = _first_value(args)
        if first._is_numpy and self._is_all_built_in():
            return as_numpy(self._run_eagerly(*as_nd(args)))
        self._finish_deferred(list(self._reg_params.values()), args)
        values = {name: _values_beside(first, parameter) for name, parameter in self._reg_params.items()}
        if any(parameter._table is not None for parameter in self._reg_params.values()):
            logbook.spoil("it fetches the rows of a sharded table")
            values |= _tables.own_rows(self, first, args)
        if first._is_numpy:
            return as_numpy(self.hybrid_forward(nd, *args, **{name: as_numpy(each) for name, each in values.items()}))
        return self.hybrid_forward(nd, *args, **values)

    def _on_symbols(self, args: Sequence[Any]) -> Any:
        if (blocks := traced_blocks.get()) is not None:
            blocks.append(self)
        variables = {name: parameter.var() for name, parameter in self._reg_params.items()}
        with self.name_scope():
            return self.hybrid_forward(symbol, *args, **variables)

    def _input_names(self, count: int) -> list[str]:
        return ["data"] if count == 1 else [f"data{position}" for position in range(count)]

    def _run_graph(self, args: tuple[Any, ...]) -> Any:
        arrays: list[Any] = []
        nesting, graphs = flatten(args, arrays), self._graphs
        if not all(isinstance(array, NDArray) for array in arrays):
            raise ValueError(f"{type(self).__name__} got both arrays and symbols.")
        with SETUP:
            run, parameters = graphs.by_nesting.get((is_training(), nesting)) or self._compile(nesting, args)
            values = tuple([_values_beside(arrays[0], parameter) for parameter in parameters])
            if graphs.last_nesting != nesting:
                # The quick way does not note its nesting, so it is open to the latest one alone.
                graphs.by_classes.clear()
                graphs.last_nesting = nesting
            if arrays[0]._is_numpy:
                run = _giving_numpy(run)
            if set(nesting) == {ONE} and all(
                len(each._arrays) == 1 and not each._overrides("data") for each in parameters
            ):
                graphs.by_classes[is_training(), *map(type, args)] = run, values
        return run((*arrays, *values))

    def _compile(self, nesting: Nesting, args: tuple[Any, ...]) -> tuple[Callable[..., Any], list[Parameter]]:
        trace, graphs = Trace(self, nesting), self._graphs
        parameters = list(trace.parameters.values())
        self._finish_deferred(parameters, args)
        if len(graphs.by_nesting) >= _MOST_NESTINGS:
            graphs._forget()
        hook = self._op_hook
        op = graphs.op_for(trace.symbol, self._flags) if hook is None else hook.op_for(trace.symbol)
        compiled = graphs.by_nesting[is_training(), nesting] = _tables.with_rows(trace, trace.caller(op)), parameters
        for source in (*trace.blocks, *parameters):
            source._watchers.add(graphs)
        return compiled

    # Inference

    def _finish_deferred(self, parameters: list[Parameter], args: tuple[Any, ...]) -> None:
        if any(parameter._deferred for parameter in parameters):
            with SETUP, logbook.kept_in(None):
                if any(parameter._deferred and not parameter._has_shape for parameter in parameters):
                    self.infer_shape(*args)
                for parameter in parameters:
                    parameter._finish_deferred_init()

    def infer_shape(self, *args: Any) -> None:
        """Fill in the unknown lengths of the parameters' shapes, given example inputs."""
        arrays: list[Any] = []
        first = _first_value(args)
        with SETUP:
            if not getattr(first, "_is_numpy", False) or self._is_all_built_in():
                try:
                    trace = Trace(self, flatten(args, arrays))
                except NeedsArrays:
                    pass
                else:
                    for parameter, shape in trace.infer("infer_shape_partial", [array.shape for array in arrays]):
                        parameter.shape = shape
                    return
            if self._has_plain_forward:
                with Scope(False, False):
                    self.forward(*args)
            else:
                find_lengths(functools.partial(self.hybrid_forward, nd, *args), self._reg_params, first.context)

    def infer_type(self, *args: Any) -> None:
        """Give the parameters the data types that go with example inputs. Those that do not follow stay as they are."""
        arrays: list[Any] = []
        with SETUP:
            trace = Trace(self, flatten(args, arrays))
            trace.drop_declared_types()
            for parameter, dtype in trace.infer("infer_type_partial", [array.dtype for array in arrays]):
                parameter.cast(dtype)

    @property
    def _last_nesting(self) -> Nesting:
        return self._graphs.last_nesting if self._active else None

    def _hybridize_for(self, nesting: Nesting) -> None:
        self._active, self._graphs.last_nesting = True, nesting
        self._graphs.by_classes.clear()

    def export(self, path: StrPath, epoch: int = 0, remove_amp_cast: bool = True) -> None:
        """Write the inference graph to `PATH-symbol.json` and the values to `PATH-0000.params`, where 0 is `epoch`.

        The block must have been called since `hybridize`. One input is named "data"; several are "data0", "data1"
        and so on. `SymbolBlock.imports`, Module and MXNet read the files.
        """
        if self._replays.example is not None:
            function = self.forward if self._has_plain_forward else self._run_eagerly
            graph, values = logged_symbol(self, function, *self._replays.example)
        elif self._graphs.last_nesting is not None:
            with SETUP, Scope(None, False):
                trace = Trace(self, self._graphs.last_nesting)
            graph, values = trace.symbol, {name: each._savable() for name, each in trace.parameters.items()}
        else:
            raise MXNetError("Call hybridize() and then the block itself, so that export knows its inputs.")
        states = set(graph.list_auxiliary_states())
        with together():
            named = {f"{'aux' if name in states else 'arg'}:{name}": each for name, each in values.items()}
            nd.save(f"{os.fspath(path)}-{epoch:04d}.params", named)
            graph.save(f"{os.fspath(path)}-symbol.json", remove_amp_cast)


def _is_built_in(method: Any) -> bool:
    return str(getattr(method, "__module__", "")).startswith("mxcy.")


def _defines(cls: type, method: str) -> bool:
    """Whether a subclass has its own version of a method. `use_np` wraps the inherited ones too."""
    return inspect.unwrap(getattr(cls, method)) is not vars(HybridBlock)[method]


def _first_value(args: Sequence[Any]) -> Any:
    for each in args:
        value = _first_value(each) if isinstance(each, list | tuple) else each
        if isinstance(value, NDArray | Symbol):
            return value
    return None


def _giving_numpy(run: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda arrays: as_numpy(run(arrays))


def _values_beside(array: NDArray, parameter: Parameter) -> NDArray:
    if parameter._only is not None:
        return parameter._only
    if parameter._overrides("data"):
        return as_nd(parameter.data(array.context if len(parameter._arrays) > 1 else None))
    return parameter._arrays[0] if len(parameter._arrays) == 1 else parameter._held_on(array.context)
