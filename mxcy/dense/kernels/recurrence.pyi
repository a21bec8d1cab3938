from mxcy._core.kernel import Kernel
from mxcy.ops.rnn import Recurrence

def native_pass(op: Recurrence, backward: bool, shape: tuple[int, ...]) -> Kernel: ...
