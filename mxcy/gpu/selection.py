"""Finding the kernel for an operator whose arrays are on a GPU."""

from typing import Any

from mxcy._core.dispatch import invoke
from mxcy._core.kernel import Kernel, Native, PythonKernel, kernel_of
from mxcy.base import DENSE, MXNetError
from mxcy.context import Context
from mxcy.dense.kernels.adapters import NumpyKernel
from mxcy.gpu.launcher import Launcher, Specs
from mxcy.gpu.replay import lane_on
from mxcy.gpu.stand_ins import ON_HOST, with_cupy
from mxcy.gpu.transfer import transfer_kernel
from mxcy.ops.elementwise import Convert, Elementwise
from mxcy.ops.operator import Operator
from mxcy.ops.optimizer import UpdateMany


def _update_on_each_device(op: UpdateMany, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
    tables: dict[Context, list[int]] = {}
    for at in range(op.count):
        tables.setdefault(inputs[at * op.span].context, []).append(at)
    for chosen in tables.values():
        own = [number for at in chosen for number in op.hyperparameters_of(at)]
        arrays = [array for at in chosen for array in inputs[at * op.span : (at + 1) * op.span]]
        invoke(op.replace(count=len(chosen), numbers=(*own, op.numbers[-1])), tuple(arrays))


def find_kernel(op: Operator, inputs: Specs, outputs: Specs) -> Kernel | None:
    """Return the kernel of the most specific class that accepts these specs, or None as the CPU would.

    In each class the GPU's own kernels come first. Of the CPU's, expansions and aliases serve any device.
    """
    contexts = list(dict.fromkeys(spec.ctx for spec in inputs + outputs))
    if len(contexts) > 1:
        if isinstance(op, Convert):
            return transfer_kernel(inputs[0], outputs[0])
        if isinstance(op, UpdateMany) and all(
            spec.ctx == inputs[at - at % op.span].ctx for at, spec in enumerate(inputs)
        ):
            return PythonKernel(_update_on_each_device)
        places = " and ".join(map(str, contexts))
        raise MXNetError(f"{op.name}: the arrays are on {places}. Bring them together with as_in_context.")
    all_dense = all(spec.stype == DENSE for spec in inputs + outputs)
    for operator_class in type(op).__mro__:
        found = kernel_of(operator_class, "gpu", op, inputs, outputs)
        found = found or kernel_of(operator_class, "cpu", op, inputs, outputs)
        if isinstance(found, Launcher):
            found.lane = lane_on(contexts[0]) if found.replays else None
        elif isinstance(found, NumpyKernel):
            # Without inputs, the values would come from the host all the same.
            return with_cupy(found.compute) if all_dense and inputs else ON_HOST
        elif isinstance(found, Native):
            # The GPU kernel of a base class may mean something else, unless a formula says what is meant.
            has_formula = isinstance(op, Elementwise) and all_dense and operator_class is not Elementwise
            found = None if has_formula else ON_HOST
        if found:
            return found
    return None
