"""What happens when an operator has no kernel for its storage types: it is computed densely, with a warning."""

import os
import warnings

from mxcy._core.array import Spec
from mxcy._core.kernel import Expansion, Kernel, set_fallback
from mxcy.base import DENSE, GROUPED, MXNetError, StorageFallbackWarning
from mxcy.ops.elementwise import CastStorage, stored_as
from mxcy.ops.operator import Operator, Value


def _fall_back(op: Operator, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Kernel:
    sparse = [spec for spec in inputs + outputs if spec.stype != DENSE]
    # A change to a dense copy would never reach the caller's array.
    if not sparse or isinstance(op, CastStorage) or any(inputs[at].stype != DENSE for at in op.mutated):
        raise MXNetError(f"{op.name}: there is no kernel for the inputs {', '.join(map(str, inputs))}.")
    message = (
        f"{op.name} has no sparse kernel for ({', '.join(spec.stype for spec in inputs)}), so it works on dense "
        f"copies of {sum(spec.size * spec.dtype.itemsize for spec in sparse):,} bytes."
    )

    def densely(op: Operator, *values: Value) -> Value:
        if os.environ.get("MXNET_STORAGE_FALLBACK_LOG_VERBOSE") != "0":
            # Always from this line, so that Python shows each message once.
            warnings.warn(message, StorageFallbackWarning, stacklevel=1)
        copies = (value if value.stype == GROUPED else stored_as(value, DENSE) for value in values)
        results = op.densified().all_outputs(*copies)
        return [stored_as(result, spec.stype) for result, spec in zip(results, outputs)]

    return Expansion(densely)


set_fallback(_fall_back)
