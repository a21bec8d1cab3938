"""A model's weight, with one copy and one gradient on each context."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from mxcy import initializer, symbol
from mxcy import ndarray as nd
from mxcy._core import logbook
from mxcy._core.array import from_numpy, spec_of
from mxcy._core.dispatch import invoke, is_recording
from mxcy._tape import Scope
from mxcy.base import DENSE, ROW_SPARSE, STYPES, MXNetError, as_dtype
from mxcy.context import Context, current_context
from mxcy.dense.array import NDArray, zeros_of
from mxcy.gluon._changes import SETUP, Watchers, traced_blocks
from mxcy.kvstore.arrays import checked_rows, checksum, ids_for, rows_of
from mxcy.kvstore.launcher import has_other_ranks
from mxcy.kvstore.tables.disk import Disk, active_disk
from mxcy.kvstore.tables.in_file import InFile
from mxcy.kvstore.tables.lazy_init import LazyInit, lazy_init_for
from mxcy.kvstore.tables.remote import Sharded, Table, Unfetched, fetch_rows, whole_of
from mxcy.kvstore.tables.row_fetch import warn_of_whole
from mxcy.numpy._handles import as_nd, as_numpy
from mxcy.ops.elementwise import ZerosLike
from mxcy.symbol import Symbol
from mxcy.util import as_chosen, is_np_array, is_np_shape

__all__ = ["Constant", "DeferredInitializationError", "Parameter"]

Contexts = Context | Sequence[Context] | None


class DeferredInitializationError(MXNetError):
    """A parameter has no values yet, because its shape follows from the first batch."""


class _Deferred(NamedTuple):
    contexts: list[Context]
    init: Any
    default_init: Any


def context_list(ctx: Contexts) -> list[Context]:
    contexts = [current_context()] if ctx is None else [ctx] if isinstance(ctx, Context) else list(ctx)
    if not contexts or not all(isinstance(each, Context) for each in contexts) or len(set(contexts)) < len(contexts):
        raise ValueError(f"ctx must be a context or a list of different ones, not {ctx!r}.")
    return contexts


class Parameter:
    """A named array that a `Trainer` updates. It has no values until `initialize`.

    A length of 0 in `shape` is unknown; with `allow_deferred_init`, the first batch decides it. `grad_req` says
    whether `backward` overwrites the gradient ("write"), adds to it ("add") or leaves it out ("null"). `lr_mult` and
    `wd_mult` scale the learning rate and weight decay. `stype` and `grad_stype` are the storage types of the values
    and the gradient.
    """

    # In an MPI job or on disk, where a table's rows come from.
    # Its `_arrays` are then empty, and only carry the gradients.
    _table: Table | None = None
    # Set for a table that has been in a `tables_on_disk` block.
    _disk: Disk | None = None
    # The dist store and the key that new values have to go to.
    _home: tuple[Any, int] | None = None
    # The latest copy of a sharded table that was handed out, with its count of writes and its checksum.
    _lent: tuple[NDArray, int, int] | None = None
    # Whether it was made or initialized under `npx.set_np`, and so hands out `mx.np` arrays. It holds NDArrays.
    _is_numpy = False

    def __init__(
        self,
        name: str,
        grad_req: str = "write",
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = DENSE,
        grad_stype: str = DENSE,
    ) -> None:
        if stype not in STYPES or grad_stype not in STYPES:
            raise ValueError(f"Parameter {name!r}: stype and grad_stype must be among {', '.join(STYPES)}.")
        self.name, self.lr_mult, self.wd_mult, self.init = name, lr_mult, wd_mult, init
        self._allow_deferred_init, self._differentiable = allow_deferred_init, differentiable
        self._stype, self._grad_stype, self._dtype = stype, grad_stype, as_dtype(dtype)
        self._is_numpy = is_np_array()
        self._arrays: list[NDArray] = []
        # The array, if there is exactly one and `data` returns it: the case that calls are quick for.
        self._only: NDArray | None = None
        self._deferred: _Deferred | None = None
        self._variable: tuple[dict[str, Any], Symbol] | None = None
        self._watchers = Watchers()
        self._shape: tuple[int, ...] | None = None
        self._grad_req = "null"
        self.shape, self.grad_req = shape, grad_req

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name} (shape={self.shape}, dtype={self.dtype})"

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _BUILT_IN or name == "__class__":
            self._hold(self._arrays)

    def _overrides(self, *methods: str) -> bool:
        """Whether the program has replaced one of these methods, which the quick ways then have to call."""
        return any(getattr(getattr(self, name), "__func__", None) is not _BUILT_IN[name] for name in methods)

    def _shown(self, value: Any) -> Any:
        return as_numpy(value) if self._is_numpy else value

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_variable": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # Copies of arrays are off the tape.
        self._adopt([array.detach() for array in self._arrays])
        # A table that was still in its file arrives whole.
        if isinstance(whole := state.get("_table"), NDArray):
            self._spread(whole, self.list_ctx())

    # Description

    @property
    def shape(self) -> Any:
        """The length of each axis, as far as it is known. Setting it fills in unknown lengths."""
        if self._shape is not None and is_np_shape():
            return tuple(length or -1 for length in self._shape)
        return self._shape

    @shape.setter
    def shape(self, shape: int | Sequence[int] | None) -> None:
        if shape is not None:
            self._shape = self._merged(tuple(map(int, np.atleast_1d(shape))))

    def _merged(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        known = self._shape
        if known is None:
            return shape
        if len(known) != len(shape) or any(old > 0 and new > 0 and old != new for old, new in zip(known, shape)):
            raise ValueError(f"Parameter {self.name!r} has the shape {known}, which does not fit {shape}.")
        return tuple(old if old > 0 else new for old, new in zip(known, shape))

    @property
    def _has_shape(self) -> bool:
        return self._shape is not None and all(length > 0 for length in self._shape)

    @property
    def dtype(self) -> Any:
        """The data type. Setting it is `cast`."""
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self.cast(dtype)

    @property
    def grad_req(self) -> str:
        """One of "write", "add" and "null". Changing it starts the gradient again from zero."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        if request not in ("write", "add", "null"):
            raise ValueError(f"Parameter {self.name!r}: grad_req must be 'write', 'add' or 'null', not {request!r}.")
        if self._differentiable and request != self._grad_req:
            self._grad_req = request
            self._adopt(self._arrays)

    @property
    def is_sharded(self) -> bool:
        """Whether its rows are on the ranks of an MPI job, or on disk. `row_sparse_data` then fetches some of them."""
        return self._table is not None

    def var(self) -> Symbol:
        """Return the variable that stands for the parameter in symbols."""
        # A trace has no use for an initializer, whose text can be a whole table.
        spelled = traced_blocks.get() is None and isinstance(self.init, initializer.Initializer)
        facts: dict[str, Any] = {
            "name": self.name,
            "shape": self.shape,
            "dtype": self._dtype,
            "stype": self._stype,
            "lr_mult": self.lr_mult,
            "wd_mult": self.wd_mult,
            "init": self.init.dumps() if spelled else self.init if isinstance(self.init, str) else None,
        }
        if self._variable is None or self._variable[0] != facts:
            self._variable = facts, symbol.var(**facts)
        return self._variable[1]

    # Getting values

    def initialize(
        self, init: Any = None, ctx: Contexts = None, default_init: Any = None, force_reinit: bool = False
    ) -> None:
        """Make the values on each context, with `init`, or else the parameter's own, or else `default_init`.

        The last resort is `Uniform()`. If the shape is not known yet, that happens on the first batch.
        """
        if self._arrays and not force_reinit:
            warnings.warn(f"Parameter {self.name!r} keeps the values it has. Pass force_reinit=True.", stacklevel=2)
            return
        if not self._has_shape and not self._allow_deferred_init:
            raise ValueError(
                f"Parameter {self.name!r} cannot be initialized with the shape {self._shape}. "
                "Give its whole shape, or allow_deferred_init=True."
            )
        self._is_numpy |= is_np_array()
        default_init = initializer.create("uniform" if default_init is None else default_init)
        chosen = next(each for each in (init, self.init, default_init) if each is not None)
        plan = _Deferred(context_list(ctx), initializer.create(chosen), default_init)
        if self._has_shape:
            self._fill(plan)
        else:
            self._deferred = plan

    def _finish_deferred_init(self) -> None:
        with SETUP:
            if self._deferred is None:
                return
            if not self._has_shape:
                raise DeferredInitializationError(
                    f"The shape of parameter {self.name!r} does not follow from the batch: it is still {self._shape}. "
                    "Give it to the layer, as with in_units or in_channels."
                )
            self._fill(self._deferred)

    def _fill(self, plan: _Deferred) -> None:
        spec = spec_of(self.shape, self._dtype, self._stype, plan.contexts[0])
        if self._stays_out_of_memory() and (rule := lazy_init_for(plan.init, self.name, spec)):
            self._give_away(rule, plan.contexts)
            return
        with Scope(False, None):
            array = zeros_of(spec)
            # A Gluon parameter's name never picks the method, so the initializer comes as the variable's own.
            desc = initializer.InitDesc(self.name, {"__init__": plan.init}, plan.default_init)
            is_plain = isinstance(plan.default_init, initializer.Initializer)
            (plan.default_init if is_plain else initializer.Initializer())(desc, self._shown(array))
        self._spread(array, plan.contexts)

    @property
    def _is_table(self) -> bool:
        """Whether a dist store shards it."""
        return ROW_SPARSE in (self._stype, self._grad_stype) and self._dtype.kind == "f"

    def _find_disk(self) -> Disk | None:
        """Take over the disk of an open `tables_on_disk` block, if this table can live there."""
        can = self._grad_stype == ROW_SPARSE and self._is_table and len(self._shape or ()) != 1
        if (disk := active_disk.get()) and can and not hasattr(self, "_row_keepers"):
            self._disk = disk
        return self._disk

    def _stays_out_of_memory(self) -> bool:
        """Whether its first values are left as a rule or in their file, until a Trainer takes the rows."""
        return self._is_table and bool(self._find_disk() or has_other_ranks())

    def _give_away(self, rows: Table | NDArray, contexts: list[Context]) -> None:
        """Keep no values here: `rows` tells where they are, or they go to the store that has the table."""
        if self._home is not None and rows is not self._table:
            self._home[0]._set(self._home[1], rows)
        elif not isinstance(rows, NDArray):
            self._table = rows
        self._deferred = None
        with Scope(False, None):
            self._adopt([zeros_of(spec_of(self.shape, self._dtype, ROW_SPARSE, ctx)) for ctx in contexts])

    def _take_whole(self) -> None:
        """Hold all of a table in this process."""
        if (table := self._table) is not None:
            whole = whole_of(table, self._arrays[0]._spec.replace(stype=self._stype))
            self._table = self._home = None
            self._move(whole)

    def _move(self, place: Table | NDArray) -> None:
        """Have the same values in another place. The gradients stay, and what is recorded still reaches them."""
        earlier = self._arrays
        if isinstance(place, NDArray):
            self._spread(place, self.list_ctx())
        else:
            self._give_away(place, self.list_ctx())
        for array, other in zip(self._arrays, earlier):
            array._source = other._source

    def _spread(self, array: NDArray, contexts: list[Context]) -> None:
        """Take over an array that nobody else holds, and copy it to the contexts that it is not on."""
        if isinstance(self._table, Sharded):
            self._give_away(array, contexts)
            return
        self._table, self._is_numpy = None, self._is_numpy or is_np_array()
        with Scope(False, None):
            array = as_nd(array).astype(self._dtype, copy=False)
            array = array if array.stype == self._stype else array.tostype(self._stype)
            self._shape = array.shape
            self._adopt([array.as_in_context(ctx) for ctx in contexts])
        self._deferred = None

    def _adopt(self, arrays: list[NDArray]) -> None:
        for array in arrays:
            array.attach_grad(self._grad_req, self._grad_stype)
        # Only now can another thread find them, so it never sees one without its gradient.
        self._hold(arrays)

    def _hold(self, arrays: list[NDArray]) -> None:
        logbook.spoil("it gives a parameter new arrays")
        is_plain = len(arrays) == 1 and self._table is None and not self._overrides("data")
        self._arrays, self._only = arrays, arrays[0] if is_plain else None
        self._watchers.notify()

    def set_data(self, data: Any) -> None:
        """Overwrite the values on every context with a copy of `data`, in the parameter's data and storage type."""
        contexts = self.list_ctx()
        if not isinstance(data, NDArray):
            data = from_numpy(np.asarray(data, self._dtype), contexts[0])
        data = as_nd(data)
        self._check_fits(data)
        with Scope(False, None):
            if self._home is not None:
                self._home[0]._set(self._home[1], data)
            elif self._table is not None or not self._arrays:
                self._spread(data.copy(), contexts)
            else:
                for array in self._arrays:
                    array._assign(data)

    def _load_init(self, data: NDArray, ctx: Contexts = None) -> None:
        """MXNet programs call this to give values to a parameter that may not be initialized."""
        self._check_fits(data)
        if not self._arrays:
            self.shape = data.shape
            self.initialize("zeros", ctx or (self._deferred.contexts if self._deferred else None))
        self.set_data(data)

    def _check_fits(self, data: Any) -> None:
        if self._merged(data.shape) != data.shape:
            raise ValueError(f"Parameter {self.name!r} has the shape {self._shape}, which does not fit {data.shape}.")

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move the parameter to other contexts."""
        if self._deferred is not None:
            self._deferred = self._deferred._replace(contexts=context_list(ctx))
        elif self._table is not None:
            self._give_away(self._table, context_list(ctx))
        elif not self._arrays:  # GluonCV tries every parameter, and catches this class.
            raise ValueError(f"Parameter {self.name!r} is not initialized. Give its contexts to initialize().")
        else:
            self._spread(self._reduce(), context_list(ctx))

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the values to `dtype`. The gradient starts again from zero."""
        if as_dtype(dtype) != self._dtype:
            if self._home is not None:
                raise MXNetError(f"Parameter {self.name!r} is in a dist store. Cast it before the Trainer is made.")
            self._dtype = as_dtype(dtype)
            with Scope(False, None):
                self._adopt([array.astype(dtype) for array in self._arrays])

    # Reading

    def list_data(self) -> list[NDArray]:
        """Return the values on each context. Those of a sharded table are a copy, which must not be written."""
        if isinstance(self._table, LazyInit | InFile):
            self._take_whole()
        return self._shown([self._values_of(array) for array in self._held()])

    def _values_of(self, array: NDArray) -> NDArray:
        if book := logbook.current():
            book.sources.append(self)
        if self._table is None:
            return array
        logbook.spoil("it fetches a sharded table")
        self._check_lent()
        if is_recording():
            warn_of_whole(self.name)
        whole = whole_of(self._table, array._spec.replace(stype=self._stype))
        whole._source, self._lent = array._source, (whole, whole._version, checksum(whole))
        self._watchers.notify()
        return whole

    def _check_lent(self) -> None:
        lent, self._lent = self._lent, None
        # Showing an array to NumPy counts as a write too.
        if lent and lent[0]._version != lent[1] and checksum(lent[0]) != lent[2]:
            raise MXNetError(
                f"The table {self.name!r} is sharded or on disk, so writing to data() changed a copy. Use set_data."
            )

    def _held(self) -> list[NDArray]:
        if self._deferred is not None and not self._arrays:
            raise DeferredInitializationError(
                f"Parameter {self.name!r} has no values yet, because its shape follows from the first batch. "
                "Call the block once, or give the shape to the layer, as with in_units."
            )
        if not self._arrays:
            raise MXNetError(f"Parameter {self.name!r} is not initialized. Call initialize() on the outermost block.")
        return list(self._arrays)

    def list_ctx(self) -> list[Context]:
        """Return the contexts that the parameter is on, or is going to be on."""
        deferred = self._deferred
        return list(deferred.contexts) if deferred else [array.context for array in self._held()]

    def data(self, ctx: Context | None = None) -> NDArray:
        """Return the values on `ctx`: by default the only copy, or of several the one on the current context."""
        if ctx is None and self._only is not None and not logbook.open_books:
            return as_numpy(self._only) if self._is_numpy else self._only
        if isinstance(self._table, LazyInit | InFile):
            self._take_whole()
        return self._shown(self._values_of(self._held_on(ctx)))

    def _held_on(self, ctx: Context | None) -> NDArray:
        if ctx is None and len(self._arrays) == 1:
            return self._arrays[0]
        ctx = ctx or current_context()
        for array in self._arrays or as_nd(self.list_data()):
            if array.context == ctx:
                return array
        raise MXNetError(f"Parameter {self.name!r} is on {self.list_ctx()}, and not on {ctx}. See reset_ctx.")

    def grad(self, ctx: Context | None = None) -> NDArray:
        """Return the gradient on `ctx`."""
        return self._grad_of(self._held_on(ctx))

    def list_grad(self) -> list[NDArray]:
        """Return the gradient on each context."""
        return [self._grad_of(array) for array in self._held()]

    def _grad_of(self, array: NDArray) -> NDArray:
        if array.grad is None:
            raise MXNetError(f"Parameter {self.name!r} has no gradient, because its grad_req is 'null'.")
        return self._shown(array.grad)

    def zero_grad(self) -> None:
        """Set the gradient to zero, as is needed after each step with `grad_req="add"`."""
        with Scope(False, None):
            for array in self._arrays:
                if (grad := array.grad) is not None:
                    invoke(ZerosLike(), (grad,), grad)

    def row_sparse_data(self, row_id: NDArray) -> NDArray:
        """Return a row_sparse parameter on the context of `row_id`, with only the rows that it names.

        Gradients with respect to the result go to the parameter.
        """
        return self._rows(self._held_on(row_id.context), row_id)

    def list_row_sparse_data(self, row_id: NDArray) -> list[NDArray]:
        """Return `row_sparse_data` on each context."""
        return [self._rows(array, row_id) for array in self._held()]

    def _rows(self, array: NDArray, row_id: NDArray) -> NDArray:
        if ROW_SPARSE not in (self._stype, self._grad_stype if self._table else None):
            raise MXNetError(f"Parameter {self.name!r} has the storage type {self._stype!r}. Use data().")
        with Scope(False, None):
            owner = f"Parameter {self.name!r}"
            if self._table is None:
                rows = rows_of(array, ids_for(array, row_id, owner))
            else:
                (rows,) = fetch_rows([(self._table, array._spec, [checked_rows(row_id, len(array), owner)])])
        rows._source = array._source
        return rows

    def _savable(self) -> NDArray | Unfetched:
        """Return `_reduce`, but leave a table where it is until it is written."""
        if self._table is None:
            return self._reduce()
        return Unfetched(self._table, self._arrays[0]._spec.replace(stype=self._stype))

    def _reduce(self) -> NDArray:
        """Return one value to keep. Copies can differ, as running statistics do, so it is their mean."""
        if self._table is not None:
            return whole_of(self._table, self._arrays[0]._spec.replace(stype=self._stype))
        first, *others = as_nd(self.list_data())
        if not others or self._stype != DENSE or self._dtype.kind != "f":
            return first.detach()
        with Scope(False, None):
            # In this form the mean of equal copies is exact.
            gaps = [other.as_in_context(first.context) for other in others]
            gaps = [nd.where(other == first, nd.zeros_like(first), other - first) for other in gaps]
            return first + nd.add_n(*gaps) / (len(others) + 1)


_BUILT_IN = {name: vars(Parameter)[name] for name in ("data", "list_data", "list_grad")}


class Constant(Parameter):
    """A parameter that `initialize` sets to `value`, and that training leaves alone."""

    def __init__(self, name: str, value: Any) -> None:
        self.value: NDArray = value if isinstance(value, NDArray) else as_chosen(nd.array(value))
        super().__init__(
            name,
            shape=self.value.shape,
            dtype=self.value.dtype,
            init=initializer.Constant(self.value),
            differentiable=False,
            stype=self.value.stype,
        )
