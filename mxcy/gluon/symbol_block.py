"""A symbol, such as an exported model, as a block."""

import os
from collections.abc import Sequence
from typing import Any

from mxcy import ndarray as nd
from mxcy import symbol
from mxcy._files import StrPath
from mxcy.base import DENSE, ROW_SPARSE
from mxcy.gluon._tracing import flatten, nest
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.parameter import Contexts, Parameter
from mxcy.gluon.parameter_dict import ParameterDict
from mxcy.graph.infer import declared_stype
from mxcy.graph.node import in_order
from mxcy.symbol import Symbol
from mxcy.symbol.compose import substitute

__all__ = ["SymbolBlock"]


class SymbolBlock(HybridBlock):
    """A block that computes the symbols `outputs` from the variables `inputs`. All other variables are parameters.

    Those that are in `params` are shared. A row_sparse weight, or one that is only looked up with `sparse_grad`, gets
    a row_sparse gradient.
    """

    def __init__(self, outputs: Any, inputs: Any, params: ParameterDict | None = None) -> None:
        super().__init__(prefix="")
        self._prefix, self._params, self._active = "", ParameterDict("", params), True
        heads: list[Any] = []
        variables: list[Any] = []
        is_single = isinstance(outputs, list | tuple) and len(outputs) == 1
        self._result_nesting = flatten(outputs[0] if is_single else outputs, heads)
        flatten(inputs, variables)
        if not variables or not all(isinstance(each, Symbol) and each._heads[0].node.op is None for each in variables):
            raise ValueError("The inputs of a SymbolBlock must be variables, as from mx.sym.var.")
        self._symbol = symbol.Group(heads)
        self._inputs: list[str] = [each.name for each in variables]
        self._make_parameters()

    def _make_parameters(self) -> None:
        graph, order = self._symbol, in_order(self._symbol._heads)
        states = graph.list_auxiliary_states()
        names = graph.list_arguments() + states
        (shapes, _, state_shapes), (dtypes, _, state_dtypes) = graph.infer_shape_partial(), graph.infer_type_partial()
        stypes = {node.name: declared_stype(node) or DENSE for node in order if node.op is None}
        densely_read = {head.node.name for head in graph._heads} | {
            entry.node.name
            for node in order
            for position, entry in enumerate(node.inputs)
            if not (position == 1 and getattr(node.op, "sparse_grad", False))
        }
        for name, shape, dtype in zip(names, shapes + state_shapes, dtypes + state_dtypes):
            if name not in self._inputs and self._params._find(name) is None:
                self._params.get(
                    name,
                    shape=shape or None,
                    dtype=dtype,
                    allow_deferred_init=True,
                    differentiable=name not in states,
                    stype=stypes[name],
                    grad_stype=DENSE if name in densely_read and stypes[name] != ROW_SPARSE else ROW_SPARSE,
                )

    @staticmethod
    def imports(
        symbol_file: StrPath,
        input_names: str | Sequence[str],
        param_file: StrPath | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> "SymbolBlock":
        """Return the model in the files that `export` or a Module checkpoint wrote, here or in MXNet."""
        graph = symbol.load(symbol_file)
        names = [input_names] if isinstance(input_names, str) else list(input_names)
        if not set(names) & set(graph.list_inputs()):
            raise ValueError(f"{os.fspath(symbol_file)} has none of the inputs {names}, but {graph.list_inputs()[:8]}.")
        block = SymbolBlock(graph, [symbol.var(name) for name in names])
        if param_file is not None:
            block.params.load(param_file, ctx, allow_missing, ignore_extra, cast_dtype=True, dtype_source="saved")
        return block

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n{self._symbol} : {len(self._inputs)} -> {len(self._symbol)}\n)"

    def _by_attribute(self) -> dict[str, Parameter]:
        # MXNet's files name them without the start that all have in common.
        common = os.path.commonprefix(list(self._params))  # noqa: RUF071  (these are not paths)
        return {name.removeprefix(common): parameter for name, parameter in self._params.items()}

    def _input_names(self, count: int) -> list[str]:
        if count != len(self._inputs):
            raise ValueError(f"The block takes the inputs {self._inputs}, and got {count} arrays.")
        return self._inputs

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        """Apply the symbol to arrays, or return a copy of it that reads other symbols."""
        if F is nd:
            return self._run_graph(args)
        inputs: list[Any] = []
        flatten(args, inputs)
        values = {name: parameter.var() for name, parameter in self._params.items()}
        values.update(zip(self._input_names(len(inputs)), inputs))
        variables = [node for node in in_order(self._symbol._heads) if node.op is None]
        heads = substitute(self._symbol._heads, {node.outputs[0]: values[node.name]._heads[0] for node in variables})
        return nest(self._result_nesting, iter(Symbol(heads)))

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move every parameter to other contexts."""
        self._params.reset_ctx(ctx)
