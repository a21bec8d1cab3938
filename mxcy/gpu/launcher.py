"""The kind of kernel that queues work on a GPU."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from mxcy._core.array import Spec
from mxcy._core.kernel import Kernel, PythonKernel, kernel
from mxcy.gpu.arguments import tensors_of
from mxcy.gpu.device import Device, device_of
from mxcy.gpu.tensors import tensor_of
from mxcy.ops.operator import Operator

Specs = tuple[Spec, ...]
# An operator, and then the tensors of its inputs and outputs.
Step = tuple[Any, ...]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Launcher(PythonKernel):
    """`run(device, op, *inputs, *outputs)` queues the work, given a `Dense` or a `Sparse` for each array.

    A plan records what its launchers queue, and replays that as a CUDA graph for as long as the addresses and bounds
    stay the same. One that waits for the device or computes with CuPy's arrays should say that it never `replays`.
    """

    # What a plan makes of neighbouring steps, once a context is known.
    lane: Any = None
    # Queues several independent steps at once, as `together(device, steps)`.
    together: Callable[[Device, Sequence[Step]], None] | None = None

    def __init__(self, run: Callable[..., None], in_place: bool = False, replays: bool = True) -> None:
        def function(op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
            with device_of((outputs or inputs)[0]._spec.ctx) as device:
                tensors = tensors_of(device, inputs, op.mutated, outputs, tensor_of)
                device.begin(op.name, seed)
                run(device, op, *tensors)
                device.finish()

        super().__init__(function)
        self.run, self.in_place, self.replays = run, in_place, replays


def side_by_side(together: Callable[[Device, Sequence[Step]], None]) -> Launcher:
    """Return a launcher that shares its launches with the independent steps of a plan that have the same function."""
    launcher = Launcher(lambda device, *step: together(device, [step]))
    launcher.together = together
    return launcher


def gpu_kernel(operator_class: type, *stypes: Any) -> Callable[[_Function], _Function]:
    """Register `builder(op, input_specs, output_specs)` for GPU contexts, as `kernel` does for the CPU."""
    return kernel(operator_class, *stypes, device="gpu")


def launcher(operator_class: type, *stypes: Any, in_place: bool = False) -> Callable[[_Function], _Function]:
    """Register the `run` of a `Launcher` that serves all specs and has nothing to prepare."""

    def register(run: _Function) -> _Function:
        def build(op: Operator, inputs: Specs, outputs: Specs) -> Kernel:
            return Launcher(run, in_place)

        gpu_kernel(operator_class, *stypes)(build)
        return run

    return register
