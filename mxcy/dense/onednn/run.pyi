from collections.abc import Sequence

from mxcy._core.kernel import Native
from mxcy.dense.onednn.library import Primitive

class Primitives(Native):
    def __init__(
        self, parts: Sequence[tuple[Primitive, dict[int, tuple[int, int]]]], cost: float, activation: str | None = None
    ) -> None: ...
