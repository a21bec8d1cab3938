"""Bases for operators that compute in floating point."""

import abc
from typing import Any

import numpy as np

from mxcy.ops.composite import Composite
from mxcy.ops.elementwise import as_type
from mxcy.ops.inference import Type, require_real, same_type
from mxcy.ops.operator import Operator, Value


class Real(Operator):
    """All inputs and outputs have one floating-point type."""

    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(*types)


def at_least_single(value: Value) -> Value:
    """Squares, long sums and positions leave the range of float16, so it is computed in float32."""
    return as_type(value, np.float32) if value.dtype == np.float16 else value


class Widening(Composite):
    @abc.abstractmethod
    def formula(self, *inputs: Any, **unused: Any) -> Value:
        """Like `compose`, on inputs that are `at_least_single`."""

    def compose(self, *inputs: Value) -> Value:
        return self.formula(*map(at_least_single, inputs))
