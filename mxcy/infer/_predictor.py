"""A checkpoint as a function of NumPy arrays."""

import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mxcy import autograd
from mxcy import ndarray as nd
from mxcy._checkpoints import _epoch_file
from mxcy._core.array import Spec, spec_of
from mxcy._files import StrPath
from mxcy.base import CSR, MXNetError
from mxcy.context import Context, current_context
from mxcy.graph.infer import close_shapes, declared_stype, infer_types
from mxcy.graph.integers import integers_to_keep
from mxcy.graph.node import in_order
from mxcy.infer._checkpoint import Graph, Weights, as_names, read_graph, read_weights
from mxcy.infer._inputs import as_array, on_host, stype_of

_MOST_SIGNATURES = 1024


def require_positive(name: str, value: int | None) -> None:
    if value is not None and not (isinstance(value, int | np.integer) and value > 0):
        raise ValueError(f"{name} must be a whole number above 0, or None, not {value!r}.")


class Predictor:
    """Runs a trained model on `ctx`. Calls may come from any threads at once, and may each have other shapes.

    `symbol` is a Symbol, or the path or the bytes of its JSON. `params` is the path or the bytes of a `.params` file,
    or a dict of arrays, which are copied. The inputs are the variables that it has no value for, less the labels of
    output layers; `inputs` names them in the order of the arguments. `outputs` names inner results to return in place
    of the graph's own. With `batch_size`, longer inputs are run in parts, cut along their first axis.
    """

    def __init__(
        self,
        symbol: Graph,
        params: Weights,
        ctx: Context | None = None,
        *,
        inputs: str | Sequence[str] | None = None,
        outputs: str | Sequence[str] | None = None,
        batch_size: int | None = None,
    ) -> None:
        require_positive("batch_size", batch_size)
        if not isinstance(ctx, Context | None):
            raise TypeError(f"ctx must be a context, such as mx.cpu(), not {ctx!r}.")
        self._ctx, self._batch_size = ctx or current_context(), batch_size
        self._graph = read_graph(symbol, outputs)
        order = in_order(self._graph._heads)
        self._variables = [node.outputs[0] for node in order if node.op is None]
        named = {entry.node.name: entry for entry in self._variables}
        # That is decided from specs, for one variable at a time.
        self._may_keep_ids = len(named) == len(self._variables) and not any(x.op and x.op.dynamic for x in order)
        chosen = [] if inputs is None else as_names(inputs)
        self._weights = read_weights(params, named.keys() - chosen, self._ctx)
        free = [name for name in named if name not in self._weights]
        if inputs is not None and sorted(chosen) != sorted(free):
            raise MXNetError(f"The inputs are given as {chosen}, but the variables without a value are {free}.")
        self._inputs = {name: named[name] for name in chosen or free}
        known = {entry: self._weights[name].dtype for entry in self._variables if (name := entry.node.name) not in free}
        types = infer_types(self._graph._heads, known, np.float32)
        self._dtypes = {name: types[entry].dtype for name, entry in self._inputs.items()}
        # Every shape is compiled at once, because a run without a plan would round otherwise than the later ones.
        self._function = nd.CachedOp(self._graph, {"static_shape": True})
        self._specs: dict[tuple[Any, ...], dict[str, Spec]] = {}
        self._compiling = threading.Lock()

    @classmethod
    def load(cls, prefix: StrPath, epoch: int = 0, ctx: Context | None = None, **options: Any) -> Self:
        """Open `PREFIX-symbol.json` and `PREFIX-0000.params`, as `export` and `save_checkpoint` write them."""
        return cls(f"{prefix}-symbol.json", _epoch_file(prefix, epoch, "params"), ctx, **options)

    @property
    def input_names(self) -> list[str]:
        """The inputs, in the order of the arguments of `predict`."""
        return list(self._inputs)

    @property
    def output_names(self) -> list[str]:
        """The outputs, in the order of the results of `predict`."""
        return self._graph.list_outputs()

    def predict(self, /, *arrays: Any, **named: Any) -> Any:
        """Return the output as a NumPy array, or a list of them if there are several.

        Inputs are NumPy arrays, lists, SciPy's sparse arrays or NDArrays, and get the type that the model takes.
        """
        outputs = self._outputs(*arrays, **named)
        return outputs[0] if len(outputs) == 1 else outputs

    def _outputs(self, /, *arrays: Any, **named: Any) -> list[np.ndarray]:
        given = dict(zip(self._inputs, arrays)) | named
        if given.keys() != self._inputs.keys() or len(arrays) + len(named) != len(given):
            raise TypeError(
                f"The model takes {self.input_names}, which its parameters have no values for, "
                f"and got {len(arrays)} arrays by position and {list(named)} by name."
            )
        values = {name: on_host(name, given[name]) for name in self._inputs}
        lengths = {name: each.shape[0] if each.ndim else 0 for name, each in values.items()}
        rows, size = max(lengths.values(), default=0), self._batch_size
        if size is None or rows <= size:
            return self._run(values)
        if set(lengths.values()) != {rows}:
            raise ValueError(f"batch_size cuts the inputs along their first axis, but its lengths differ: {lengths}.")
        parts = []
        for first in range(0, rows, size):
            parts.append(self._run({name: each[first : first + size] for name, each in values.items()}))
            for name, output in zip(self.output_names, parts[-1]):
                if output.shape[:1] != (min(size, rows - first),):
                    raise ValueError(f"batch_size needs a row for each example, but {name!r} is {output.shape}.")
        return [np.concatenate(outputs) for outputs in zip(*parts)]

    def _run(self, values: dict[str, Any]) -> list[np.ndarray]:
        signature = tuple((each.shape, each.dtype, stype_of(each)) for each in values.values())
        if (specs := self._specs.get(signature)) is not None:
            outputs = self._start(values, specs)
        else:
            # One at a time, so that threads neither compile the same shapes nor prepare the same weights side by side.
            with self._compiling:
                specs = self._choose_specs(values)
                outputs = self._start(values, specs)
                if len(self._specs) >= _MOST_SIGNATURES:
                    self._specs.clear()
                self._specs[signature] = specs
        return [output.asnumpy() for output in outputs]

    def _start(self, values: dict[str, Any], specs: dict[str, Spec]) -> list[nd.NDArray]:
        arrays = self._weights | {name: as_array(name, each, specs[name]) for name, each in values.items()}
        with self._ctx, autograd.pause():
            outputs = self._function(*[arrays[entry.node.name] for entry in self._variables])
        return outputs if isinstance(outputs, list) else [outputs]

    def _choose_specs(self, values: dict[str, Any]) -> dict[str, Spec]:
        """Give each input the model's type for it, but leave wide numbers as they are where they serve as ids."""
        specs, wide = {name: weight._spec for name, weight in self._weights.items()}, {}
        for name, each in values.items():
            entry = self._inputs[name]
            is_csr = declared_stype(entry.node) == CSR
            specs[name] = spec_of(each.shape, self._dtypes[name], CSR if is_csr else stype_of(each), self._ctx)
            is_wide = each.dtype == np.float64 or (each.dtype.kind in "iu" and each.dtype.itemsize > 1)
            if is_wide and specs[name].dtype.kind == "f" and specs[name].stype != CSR:
                wide[entry] = specs[name].replace(dtype=np.float64 if each.dtype.kind == "f" else np.int64)
        if wide and self._may_keep_ids:
            bound = {entry: specs[entry.node.name] for entry in self._variables}
            heads = close_shapes(self._graph._heads, {entry: spec.shape for entry, spec in bound.items()})
            specs |= {entry.node.name: spec for entry, spec in integers_to_keep(heads, bound, wide, ()).items()}
        return {name: specs[name] for name in values}
