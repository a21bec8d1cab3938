"""Labels and lengths, checked once, so that the kernels that use them need not."""

import numpy as np

from mxcy.ops.inference import Type
from mxcy.ops.operator import Stepwise


class CheckedIntegers(Stepwise):
    """`data` as int64. A value that is no whole number in [0, limit) is an error, which names it by its `role`.

    With `padding`, any negative value becomes -1.
    """

    name = "_checked_integers"
    role: str
    limit: int
    padding: bool = False

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(np.int64)

    @property
    def complaint(self) -> str:
        """The error, as a format for the value and its position."""
        return f"the {self.role} %.17g at position %ld is not a whole number in [0, {self.limit})."
