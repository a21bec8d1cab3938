"""Operators that are defined by other operators, which gives them their kernels and gradients on every device."""

import abc
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mxcy.ops.creation import Arange
from mxcy.ops.operator import Gradients, Operator, Value
from mxcy.ops.view import View


class Composite(Operator):
    """A subclass states its rules for shapes and types, and `compose`.

    The gradient traces `compose` anew, so that must not draw random numbers.
    """

    @abc.abstractmethod
    def compose(self, *inputs: Any, **unused: Any) -> Value:
        """Return the outputs, made with other operators. They are converted to the types that `dtypes` promises."""

    def gradient(self, *values: Value) -> Gradients:
        return self.compose


def shaped(value: Value, shape: Iterable[int]) -> Value:
    """Return `value` in a shape whose lengths are literal, unlike those that `NDArray.reshape` takes."""
    lengths = tuple(shape)
    return value if value.shape == lengths else View(lengths)(value)


def as_matrix(value: Value, axis: int) -> Value:
    """Merge the axes before `axis`, and those from it on."""
    return shaped(value, (math.prod(value.shape[:axis]), math.prod(value.shape[axis:])))


def counting(beside: Value, start: int, stop: int, dtype: Any = np.int64) -> Value:
    """Return the numbers from `start` up to `stop`, on the context of `beside`."""
    return beside._apply(Arange(start, stop, ctx=beside._spec.ctx, dtype=dtype), ())
