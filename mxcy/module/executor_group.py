"""A symbol bound on several contexts, which divide each batch among them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy._core.array import shares_memory
from mxcy._tape import Scope
from mxcy.base import ROW_SPARSE, MXNetError
from mxcy.context import Context
from mxcy.dense import NDArray
from mxcy.executor import Executor
from mxcy.io import DataDesc
from mxcy.kvstore.arrays import seen_from, total
from mxcy.module.batches import PaddingCutter, as_array, batch_axis, batch_size, joined, part_of, shares
from mxcy.module.tables import Tables, lookup_tables
from mxcy.module.weights import Gradients
from mxcy.symbol import Symbol

_MOST_LAYOUTS = 16


class Placement(NamedTuple):
    """The contexts, each with its share of the work and its `group2ctx`."""

    contexts: list[Context]
    work_loads: list[float]
    groups: list[Mapping[str, Context] | None]


def placement_of(context: Any, work_load_list: Sequence[float] | None, group2ctxs: Any) -> Placement:
    """Check a module's arguments. `group2ctxs` is a dict for each context, or one dict whose values may be lists."""
    contexts = [context] if isinstance(context, Context) else list(context)
    if not all(isinstance(ctx, Context) for ctx in contexts):
        raise TypeError(f"context must be a Context or a list of them, not {context!r}.")
    count = len(contexts)
    work_loads = [1.0] * count if work_load_list is None else list(work_load_list)
    if len(work_loads) != count or min(work_loads) <= 0:
        raise ValueError(f"work_load_list needs a positive number for each of {count} contexts, not {work_loads}.")
    groups = [group2ctxs] * count if isinstance(group2ctxs, Mapping | None) else list(group2ctxs)
    if len(groups) != count:
        raise ValueError(f"group2ctxs has {len(groups)} items for {count} contexts.")
    groups = [
        {name: place if isinstance(place, Context) else place[at % len(place)] for name, place in (each or {}).items()}
        for at, each in enumerate(groups)
    ]
    return Placement(contexts, work_loads, groups)


class _Layout(NamedTuple):
    """The executors for one shape of batch, and the rows that each gets. A context that would get none has neither."""

    data: list[DataDesc]
    labels: list[DataDesc]
    executors: list[Executor]
    rows: list[slice]
    gradients: Gradients
    # For each of data + labels: its shape, and its position among the symbol's arguments unless it is for metrics only.
    shapes: list[tuple[int, ...]]
    positions: list[int | None]


class ExecutorGroup:
    """Every executor runs on the first context's weights, or on another device on copies of them.

    Gradients and auxiliary states are each context's own.
    With `lender`, all of those are the lender's. Other shapes of batch are bound when they come, on the same arrays.
    """

    def __init__(
        self,
        symbol: Symbol,
        placement: Placement,
        param_names: Sequence[str],
        state_names: Sequence[str],
        requests: Mapping[str, str],
        data: list[DataDesc],
        labels: list[DataDesc],
        lender: "ExecutorGroup | None" = None,
    ) -> None:
        self._symbol, self._placement, self._requests = symbol, placement, requests
        self.param_names = list(param_names)
        self._positions = {name: at for at, name in enumerate(symbol.list_arguments())}
        self._dtypes = _input_dtypes(symbol, [x for x in data + labels if x.name in self._positions], param_names)
        self._output_axes = [DataDesc.get_batch_axis(output.attr("__layout__")) for output in symbol]
        self._monitor: tuple[Callable[[str, NDArray], None], bool] | None = None
        self._inputs: Sequence[NDArray] = ()
        # One executor for each context, which lends its arrays to the executors that are made later.
        self._lenders: Sequence[Executor] = lender._lenders if lender else ()
        self._buffers: list[dict[str, NDArray]] = [{} for _ in placement.contexts]
        if lender is not None:
            self._check_lender(lender)
            for buffer, lent in zip(self._buffers, lender._buffers):
                buffer.update({name: lent[name] for name in state_names if name in lent})
        self.tables: Tables = lender.tables if lender else Tables(lookup_tables(symbol, param_names))
        # The version of each weight that the other devices have.
        self._copied: dict[str, int] = {}
        self._layouts: dict[tuple[Any, ...], _Layout] = {}
        self.reshape(data, labels)
        self._lenders = self.execs
        arguments = self.execs[0].arg_dict
        self.weights = {name: arguments[name] for name in param_names}
        self._others_arguments = [executor.arg_dict for executor in self.execs[1:]]
        self.gradients = self._layout.gradients

    # Binding

    def _check_lender(self, lender: "ExecutorGroup") -> None:
        ours, theirs = self._placement.contexts, lender._placement.contexts
        if ours != theirs[: len(ours)]:
            raise MXNetError(f"A module on {ours} cannot share the arrays of one on {theirs}.")
        lent = lender.weights | lender.aux_dict
        if missing := [name for name in self.param_names + self._symbol.list_auxiliary_states() if name not in lent]:
            raise MXNetError(f"The shared module, or the default bucket, has no {missing}.")

    def _bound(self, data: list[DataDesc], labels: list[DataDesc]) -> _Layout:
        inputs = [desc for desc in data + labels if desc.name in self._positions]
        if empty := {desc.name: desc.shape for desc in data if 0 in desc.shape}:
            raise MXNetError(f"A module cannot run on data with no values: {empty}.")
        contexts, work_loads, _ = self._placement
        first = not self._layouts
        rows = shares(batch_size(inputs, len(contexts) > 1), work_loads)
        working = [at for at, part in enumerate(rows) if part.stop > part.start] or [0]
        if first and len(working) < len(contexts):
            raise MXNetError(f"A batch of {rows[-1].stop} leaves no rows for some of the contexts {contexts}.")
        executors: list[Executor] = []
        for at in working:
            shapes = {desc.name: _cut(desc, rows[at]) if len(contexts) > 1 else desc.shape for desc in inputs}
            executors.append(self._executor(at, shapes, executors[0] if executors else None))
        names = [name for name in self.param_names if self._requests[name] != "null"]
        everyone = executors if first else self._lenders
        gradients = Gradients(
            names,
            [everyone[0].arg_arrays[self._positions[name]] for name in names],
            [
                # An idle context's gradient is an old one, unless gradients are being added up.
                [each.grad_arrays[self._positions[name]] for each in (everyone if adds else executors)]
                for name, adds in ((name, self._requests[name] == "add") for name in names)
            ],
        )
        shapes_of, positions = [x.shape for x in data + labels], [self._positions.get(x.name) for x in data + labels]
        return _Layout(data, labels, executors, [rows[at] for at in working], gradients, shapes_of, positions)

    def _executor(self, at: int, shapes: dict[str, Any], first: Executor | None) -> Executor:
        ctx, buffer = self._placement.contexts[at], self._buffers[at]
        lender = self._lenders[at] if self._lenders else None
        if lender is None and first is not None:
            buffer.update({name: seen_from(ctx, first.arg_arrays[self._positions[name]]) for name in self.param_names})
        executor = self._symbol.simple_bind(
            ctx,
            self._requests,
            self._dtypes,
            {name: ROW_SPARSE for name in self.tables.made_sparse if name in self._positions},
            group2ctx=self._placement.groups[at],
            shared_arg_names=self.param_names if lender else None,
            shared_exec=lender,
            shared_buffer=buffer,
            **shapes,
        )
        if self._monitor:
            executor.set_monitor_callback(*self._monitor)
        return executor

    def reshape(self, data: list[DataDesc], labels: list[DataDesc]) -> None:
        key = _key(data, labels)
        self._layout: _Layout = self._layouts.get(key) or self._bound(data, labels)
        self._layouts.pop(key, None)
        self._layouts[key] = self._layout
        if len(self._layouts) > _MOST_LAYOUTS:
            del self._layouts[next(iter(self._layouts))]

    # Running

    def _fit_to(self, data: list[NDArray], labels: list[NDArray]) -> None:
        layout = self._layout
        for descs, arrays in ((layout.data, data), (layout.labels, labels or layout.labels)):
            if len(descs) != len(arrays):
                raise MXNetError(f"The batch has {len(arrays)} arrays for {[desc.name for desc in descs]}.")
        shapes = [array.shape for array in data + labels]
        if shapes == layout.shapes[: len(shapes)]:
            return
        descs = [DataDesc(x.name, shape, x.dtype, x.layout) for x, shape in zip(layout.data + layout.labels, shapes)]
        for desc in () if labels else layout.labels:
            rows = slice(0, batch_size(descs))
            descs.append(
                DataDesc(desc.name, self._label_shape(desc, descs[: len(data)], rows), desc.dtype, desc.layout)
            )
        self.reshape(descs[: len(data)], descs[len(data) :])

    def _label_shape(self, label: DataDesc, data: list[DataDesc], rows: slice) -> tuple[int, ...]:
        """Return the shape that a label would have in a batch that came without it."""
        at = self._positions.get(label.name)
        inferred = () if at is None else self._symbol.infer_shape_partial(**dict(data))[0][at]
        return inferred if inferred and all(inferred) else _cut(label, rows)

    def forward(self, data: Sequence[Any], labels: Sequence[Any], is_train: bool) -> None:
        """Run on the arrays of a batch themselves. Labels that are missing count as zeros."""
        self._inputs = arrays = [array if isinstance(array, NDArray) else as_array(array) for array in (*data, *labels)]
        if [array._spec.shape for array in arrays] != self._layout.shapes or len(data) != len(self._layout.data):
            self._fit_to(arrays[: len(data)], arrays[len(data) :])
        layout = self._layout
        if self.tables.remote:
            self.tables.serve(layout.executors)
        if len(self._lenders) == 1:
            stand_ins = {at: array for at, array in zip(layout.positions, arrays) if at is not None}
            layout.executors[0]._forward_with(stand_ins, is_train)
            return
        self._refresh_copies()
        axes = map(batch_axis, layout.data + layout.labels)
        inputs = [(at, array, axis) for at, array, axis in zip(layout.positions, arrays, axes) if at is not None]
        for executor, rows in zip(layout.executors, layout.rows):
            with Scope(False, None):
                parts = {at: seen_from(executor._ctx, part_of(array, axis, rows)) for at, array, axis in inputs}
            executor._forward_with(parts, is_train)

    def _refresh_copies(self) -> None:
        """Copy the weights that have changed to the devices that cannot read the first context's memory."""
        for name, weight in self.weights.items():
            if self._copied.get(name) == weight._version or name in self.tables.remote:
                continue
            self._copied[name] = weight._version
            for lent in self._others_arguments:
                if not shares_memory(copy := lent[name], weight):
                    with Scope(False, None):
                        copy._assign(weight)

    def backward(self, out_grads: Sequence[Any] | None) -> None:
        layout = self._layout
        self.gradients = layout.gradients
        if out_grads is None or len(layout.executors) == 1:
            for executor in layout.executors:
                executor.backward(out_grads)
            return
        if len(out_grads) != len(self._output_axes):
            raise MXNetError(f"There are {len(self._output_axes)} outputs, and out_grads has {len(out_grads)} arrays.")
        shapes = zip(*([output.shape for output in executor.outputs] for executor in layout.executors))
        parts = [_divided(*each) for each in zip(out_grads, self._output_axes, shapes)]
        for executor, grads in zip(layout.executors, zip(*parts)):
            executor.backward([grad if grad is None else seen_from(executor._ctx, grad) for grad in grads])

    # Results

    @property
    def data_shapes(self) -> list[DataDesc]:
        return self._layout.data

    @property
    def label_shapes(self) -> list[DataDesc]:
        return self._layout.labels

    def outputs(self, merge: bool) -> list[Any]:
        executors = self._layout.executors
        if merge and len(executors) == 1:
            return executors[0].outputs
        parts = [list(each) for each in zip(*(executor.outputs for executor in executors))]
        return list(map(joined, parts, self._output_axes)) if merge else parts

    def to_score(self, metric: Any, labels: Sequence[Any]) -> list[tuple[Any, Sequence[Any], list[NDArray]]]:
        """Return each context's metric, labels and outputs, or those of the whole batch if the labels do not divide."""
        layout = self._layout
        if len(layout.executors) > 1:
            labels, axes = list(map(as_array, labels)), [*map(batch_axis, layout.labels), *[0] * len(labels)]
            if all(axis < 0 or x.shape[axis : axis + 1] == (layout.rows[-1].stop,) for x, axis in zip(labels, axes)):
                return [
                    (scorer, [part_of(label, axis, rows) for label, axis in zip(labels, axes)], executor.outputs)
                    for executor, rows in zip(layout.executors, layout.rows)
                    if (scorer := metric.within(rows) if isinstance(metric, PaddingCutter) else metric) is not None
                ]
        return [(metric, labels, self.outputs(merge=True))]

    def output_shapes(self) -> list[tuple[int, ...]]:
        shapes = []
        for parts, axis in zip(self.outputs(merge=False), self._output_axes):
            shape = list(parts[0].shape)
            if len(parts) > 1 and axis >= 0:
                shape[axis : axis + 1] = [sum(part.shape[axis] if part.ndim else 1 for part in parts)]
            shapes.append(tuple(shape))
        return shapes

    def input_grads(self, merge: bool) -> list[Any]:
        grads: list[Any] = []
        for desc in self._layout.data:
            parts, axis = [each.grad_arrays[self._positions[desc.name]] for each in self.execs], batch_axis(desc)
            if not merge:
                grads.append(parts)
            else:
                grads.append(joined(parts, axis) if axis >= 0 else total(parts, parts[0].context))
        return grads

    def arguments(self, name: str) -> list[NDArray]:
        """Return each working context's array for an argument."""
        return [executor.arg_arrays[self._positions[name]] for executor in self.execs]

    def set_arguments(self, given: Mapping[str, Any]) -> None:
        """Copy into each name's `arguments` a list with one array for each, or one array to divide among them."""
        copies = []
        with Scope(False, None):
            for name, values in given.items():
                targets = self.arguments(name)
                shapes = [target.shape for target in targets]
                if not isinstance(values, list | tuple):
                    values = _divided(as_array(values), -1 if values.shape == shapes[0] else 0, shapes)
                if [part.shape for part in values] != shapes:
                    raise MXNetError(f"{name!r} has the shapes {shapes}, not {[part.shape for part in values]}.")
                # Copied first, since one state may be given as the value of another.
                copies += [(target, as_array(part).copy()) for target, part in zip(targets, values)]
            for target, part in copies:
                target._assign(part)

    def auxiliary(self) -> dict[str, NDArray]:
        """Return the mean over the contexts of each auxiliary state."""
        first = self._lenders[0].aux_dict
        if len(self._lenders) == 1:
            return first
        with Scope(False, None):
            return {name: total(parts, parts[0].context) / len(parts) for name, parts in zip(first, self.aux_arrays)}

    def set_auxiliary(self, states: Mapping[str, NDArray]) -> None:
        for executor in self._lenders:
            targets = executor.aux_dict
            for name, values in states.items():
                if targets[name] is not values:
                    targets[name]._assign(values)

    # MXNet programs reach for these through `module._exec_group`. The arrays come as a list for each name.

    @property
    def execs(self) -> list[Executor]:
        return self._layout.executors

    @property
    def param_arrays(self) -> list[list[NDArray]]:
        return [[each.arg_arrays[self._positions[name]] for each in self._lenders] for name in self.param_names]

    @property
    def grad_arrays(self) -> list[list[Any]]:
        return [[each.grad_arrays[self._positions[name]] for each in self._lenders] for name in self.param_names]

    @property
    def aux_arrays(self) -> list[list[NDArray]]:
        return [list(parts) for parts in zip(*(executor.aux_arrays for executor in self._lenders))]

    # To a monitor, the group is one executor.

    def set_monitor_callback(self, callback: Callable[[str, NDArray], None], monitor_all: bool = False) -> None:
        self._monitor = callback, monitor_all
        for layout in self._layouts.values():
            for executor in layout.executors:
                executor.set_monitor_callback(callback, monitor_all)

    @property
    def arg_dict(self) -> dict[str, NDArray]:
        batch = zip(self._layout.data + self._layout.labels, self._inputs)
        return self.execs[0].arg_dict | {desc.name: array for desc, array in batch if desc.name in self._positions}

    @property
    def aux_dict(self) -> dict[str, NDArray]:
        return self._lenders[0].aux_dict


def _key(data: list[DataDesc], labels: list[DataDesc]) -> tuple[Any, ...]:
    return tuple((desc.name, desc.shape, desc.layout) for desc in data + labels)


def _cut(desc: DataDesc, rows: slice) -> tuple[int, ...]:
    axis = batch_axis(desc)
    return desc.shape if axis < 0 else (*desc.shape[:axis], rows.stop - rows.start, *desc.shape[axis + 1 :])


def _divided(array: NDArray | None, axis: int, shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    """Undo `joined` for parts of the given shapes."""
    if array is None or axis < 0:
        return [array] * len(shapes)
    ends = np.cumsum([shape[axis] if shape else 1 for shape in shapes]).tolist()
    if array.shape[axis : axis + 1] != (ends[-1],):
        raise MXNetError(f"An array of the shape {array.shape} cannot be divided into the contexts' {list(shapes)}.")
    parts = [part_of(array, axis, slice(begin, end)) for begin, end in zip([0, *ends], ends)]
    return parts if shapes[0] else [part._window(()) for part in parts]


def _input_dtypes(symbol: Symbol, inputs: Sequence[DataDesc], param_names: Collection[str]) -> dict[str, np.dtype]:
    """Return the data types to bind. Float32 is every description's default, so it yields to the symbol's own.

    Integers are left out if the weights would follow them, or the graph cannot take them. The executor then keeps ids
    as they are, and converts other integers only where that is exact.
    """
    given = {desc.name: np.dtype(desc.dtype) for desc in inputs if np.dtype(desc.dtype) != np.float32}
    floats = {name: dtype for name, dtype in given.items() if dtype.kind == "f"}
    if len(floats) == len(given):
        return given

    def integer_weights(dtypes: dict[str, np.dtype]) -> list[str]:
        inferred = zip(symbol.list_arguments(), symbol.infer_type_partial(**dtypes)[0])
        return [name for name, dtype in inferred if name in param_names and dtype and np.dtype(dtype).kind != "f"]

    try:
        return given if integer_weights(given) == integer_weights(floats) else floats
    except MXNetError:
        return floats
