"""Log-uniform sampling with replacement, which is the same few operators on arrays and on symbols."""

import math
from typing import Any

import numpy as np

from mxcy.ops.binary import MINIMUM
from mxcy.ops.elementwise import Cast
from mxcy.ops.operator import OPERATORS, Value


def zipfian(true_classes: Value, num_sampled: int, range_max: int, uniform: Any) -> tuple[Value, Value, Value]:
    """`uniform` is that function of `nd.random` or `sym.random`."""
    if range_max < 1:
        raise ValueError(f"range_max must be positive, not {range_max}.")
    spread = math.log1p(range_max)
    drawn = OPERATORS["expm1"]()(uniform(0, spread, shape=(num_sampled,), dtype=np.float64))
    classes = MINIMUM(Cast(np.int64)(drawn), range_max - 1)

    def expected_count(ids: Value) -> Value:
        return OPERATORS["log1p"]()(1 / (Cast(np.float64)(ids) + 1)) * (num_sampled / spread)

    return classes, expected_count(true_classes), expected_count(classes)
