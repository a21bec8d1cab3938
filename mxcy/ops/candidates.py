"""Drawing negative classes for a sampled softmax, where class 0 is the most frequent one."""

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.inference import Shape, Type
from mxcy.ops.operator import Stepwise, register


@register("_sample_unique_zipfian")
class UniqueZipfian(Stepwise):
    """Draw rows of distinct classes below `range_max`, and return also how many draws each row took.

    A draw gives class c with the probability log((c + 2) / (c + 1)) / log(range_max + 1). `shape` is (rows, classes).
    """

    random = True
    inputs = ()
    range_max: int
    shape: Ints

    def check(self) -> None:
        if len(self.shape) != 2 or not 0 <= self.shape[1] <= self.range_max < 2**53:
            raise MXNetError(f"shape must be (rows, classes), with at most range_max classes, and is {self.shape}.")

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output0", "output1")

    def shapes(self, classes: Shape, draws: Shape) -> None:
        classes.require(*self.shape)
        draws.require(self.shape[0])

    def dtypes(self, *types: Type) -> None:
        for each in types:
            each.require(np.int64)
