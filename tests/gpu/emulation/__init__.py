"""GPUs on the host. CuPy is replaced under `mxcy/gpu/runtime.py`, so every line of mxcy runs as it would on a card.

It finds wrong results, arguments, addresses and waits. It cannot find a missing atomic, and says nothing of speed.
"""

import contextlib
from unittest import mock

from mxcy.gpu import device, runtime
from mxcy.gpu.arguments import Pointer
from tests.gpu.emulation import library, machine

_POINTEES = {"float": "float32", "double": "float64", "Half": "float16", "long long int": "int64", "int": "int32"}
_POINTEES |= {"unsigned int": "uint32", "signed char": "int8", "bool": "bool"}
_launch = device.Device.launch


def _checked_launch(self, function, blocks, *arguments):
    """Addresses reach CuPy as integers, so what they point to is compared with the signature here."""
    for argument, (name, _) in zip(arguments, self.compiled(function).parameters):
        is_pointer = argument is None or isinstance(argument, Pointer)
        machine.require(is_pointer == name.endswith("*"), f"{function.name} takes {name}, and is given {argument!r}")
        if isinstance(argument, Pointer):
            pointee = _POINTEES.get(name[:-1], argument.dtype)
            machine.require(pointee == argument.dtype, f"{function.name} takes {name}, and is given {argument.dtype}")
    _launch(self, function, blocks, *arguments)


@contextlib.contextmanager
def emulated():
    """Have two cards inside a `with` block."""
    device.device_count.cache_clear()
    try:
        with (
            mock.patch.object(runtime, "cupy", library.cupy),
            mock.patch.object(device.Device, "launch", _checked_launch),
        ):
            yield
    finally:
        device.devices.clear()
        device.device_count.cache_clear()
