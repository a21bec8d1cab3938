from collections.abc import Sequence

from mxcy._core.array import Spec
from mxcy._core.kernel import Native

def contiguous_strides(shape: Sequence[int]) -> list[int]: ...
def strided_copy(data: Spec, out: Spec, shape: Sequence[int], strides: Sequence[int], start: int = 0) -> Native: ...
