"""Selection by a mask, whose result has a shape that only the values tell."""

import numpy as np

from mxcy._core.array import from_numpy
from mxcy.base import host_values
from mxcy.ops.indexing import Indexed, Take
from mxcy.ops.inference import UNKNOWN, Shape, axis_of
from mxcy.ops.operator import Operator, Value, register
from mxcy.ops.slicing import with_length


@register("_contrib_boolean_mask")
class BooleanMask(Indexed):
    """Return the items of `data` along `axis` for which `index` is not zero.

    The length of the result depends on values, so a graph that holds this runs operator by operator.
    """

    inputs = ("data", "index")
    dynamic = True
    axis: int = 0

    def shapes(self, data: Shape, index: Shape, out: Shape) -> None:
        axis = axis_of(self.axis, len(data))
        index.require(data[axis])
        out.require(*with_length(data[:], axis, UNKNOWN))

    def resolved(self, data: Value, index: Value) -> tuple[Operator, tuple[Value, ...]]:
        self.unify(self.shapes, [Shape("data", data.shape), Shape("index", index.shape), Shape("output")])
        return Take(self.axis), (data, from_numpy(np.flatnonzero(host_values(index, self.name)), data.context))
