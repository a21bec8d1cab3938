"""Tables that exist only as the rule for their first values, so that any of their rows can be made alone."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy import initializer
from mxcy._core.array import Spec
from mxcy._core.dispatch import draw_seed
from mxcy.context import cpu
from mxcy.kvstore.tables._draw import draw_rows
from mxcy.ops.random import NORMAL, UNIFORM

# Normal values are made in pairs, within blocks of this many: BLOCK in dense/kernels/random.pyx.
_NORMAL_BLOCK = 1024


class LazyInit(NamedTuple):
    """The values that one process would give a table. `number` is the constant, the bound or the deviation."""

    kind: str
    number: float
    seed: int
    shape: Sequence[int]
    dtype: str

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """Return the rows with the given int64 ids."""
        rows = np.empty((len(ids), *self.shape[1:]), self.dtype)
        if self.kind == "constant":
            rows[...] = self.number
        elif self.kind == "uniform":
            op = UNIFORM.draw(-self.number, self.number, tuple(self.shape), cpu(), self.dtype)
            draw_rows(op, self.seed, math.prod(self.shape[1:]), ids, rows)
        else:
            op = NORMAL.draw(0.0, self.number, tuple(self.shape), cpu(), self.dtype)
            draw_rows(op, self.seed, _NORMAL_BLOCK, ids, rows)
        return rows


def lazy_init_for(init: Any, name: str, spec: Spec) -> LazyInit | None:
    """Return what `init` would do to a table, if each row can be made alone."""
    if spec.dtype.kind != "f" or spec.ndim < 2 or not spec.size:
        return None
    # Exact classes, since a subclass may fill its array in any way.
    kind = type(init)
    if kind in (initializer.Zero, initializer.One):
        rule = "constant", float(kind is initializer.One)
    elif kind is initializer.Constant and isinstance(init.value, int | float):
        rule = "constant", init.value
    elif kind is initializer.Uniform:
        rule = "uniform", init.scale
    elif kind is initializer.Normal:
        rule = "gaussian", init.sigma
    elif kind in (initializer.Xavier, initializer.MSRAPrelu):
        rule = init.rnd_type, init._scale(name, spec.shape)
    else:
        return None
    seed = 0 if rule[0] == "constant" else draw_seed(spec.ctx)
    return LazyInit(rule[0], float(rule[1]), seed, spec.shape, spec.dtype.name)
