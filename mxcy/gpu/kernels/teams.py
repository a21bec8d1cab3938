"""Launching the kernels in which a team of threads has one line of an array."""

from typing import Any

from mxcy.gpu.arguments import THREADS, blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.source import Function

_WARP, _LONG_LINE, _MANY_LINES = 32, 2048, 1 << 14


def launch_teams(device: Device, function: Function, sizes: tuple[int, int, int], *arguments: Any) -> None:
    """Run a kernel whose first parameter is the `Lines` along the middle one of three `sizes`."""
    outer, length, inner = sizes
    count = outer * inner
    if inner > 1 and count >= _MANY_LINES:
        width = 1  # Neighbouring lines lie side by side, and there are enough of them to fill the GPU.
    else:
        width = THREADS if length >= _LONG_LINE else min(_WARP, 1 << (length // 4).bit_length())
    device.launch(function, blocks_for(count * width), [count, length, inner, width], *arguments)
