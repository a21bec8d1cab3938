"""Finding the shapes of a block's deferred parameters by running `hybrid_forward` on arrays, where symbols cannot."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxcy import ndarray as nd
from mxcy._core import logbook
from mxcy._core.dispatch import invoke, invoke_all
from mxcy._tape import Scope
from mxcy.base import as_list
from mxcy.context import Context
from mxcy.gluon.parameter import Parameter
from mxcy.ndarray import NDArray
from mxcy.ops.inference import UNKNOWN, Shape
from mxcy.ops.operator import Operator


class _Done(Exception):
    pass


class _Finder:
    """Stands in for dispatch. An operator that reads a placeholder is asked what shape that should have."""

    def __init__(self) -> None:
        self.sources: list[Any] = []
        self._parameters: dict[int, Parameter] = {}

    def zeros_for(self, parameter: Parameter, ctx: Context) -> NDArray:
        """Return zeros in a parameter's shape, in which each unknown length is 0."""
        array = nd.zeros([max(length, 0) for length in parameter.shape or (0,)], ctx, parameter.dtype)
        if not parameter._has_shape:
            self._parameters[array._address] = parameter
        return array

    def spoil(self, reason: str) -> None:
        pass

    def run(self, op: Operator, inputs: tuple[Any, ...], out: Any) -> Sequence[NDArray]:
        with logbook.kept_in(None):
            parameters = [self._parameters.get(array._address) for array in inputs]
            if any(parameters):
                self._infer(op, inputs, parameters)
                inputs = tuple([self.zeros_for(each, x.context) if each else x for each, x in zip(parameters, inputs)])
            return invoke_all(op, inputs) if out is None else as_list(invoke(op, inputs, out))

    def _infer(self, op: Operator, inputs: tuple[Any, ...], parameters: list[Parameter | None]) -> None:
        shapes = [
            Shape(
                role, each._shape and [length if length > 0 else UNKNOWN for length in each._shape] if each else x.shape
            )
            for role, x, each in zip(op.input_names(len(inputs)), inputs, parameters)
        ]
        op.unify(op.shapes, [*shapes, *map(Shape, op.outputs)])
        for parameter, shape in zip(parameters, shapes):
            if parameter and not shape.complete:
                raise _Done
            if parameter:
                parameter.shape = shape[:]
        if all(each._has_shape for each in self._parameters.values()):
            raise _Done


def find_lengths(function: Callable[..., Any], parameters: Mapping[str, Parameter], ctx: Context) -> None:
    """Run `function(**values)` as far as it takes to complete the parameters' shapes, or as far as that can be done."""
    finder = _Finder()
    with Scope(False, False), contextlib.suppress(_Done):
        with logbook.kept_in(None):
            values = {name: finder.zeros_for(each, ctx).as_np_ndarray() for name, each in parameters.items()}
        with logbook.kept_in(finder):
            function(**values)
