"""Launching the kernels in which a team of threads has one line of an array."""

from typing import Any

from mxcy.gpu.arguments import THREADS, blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.source import Function

_IN_HAND, _MANY_LINES = 8, 1 << 14


def team_for(length: int) -> int:
    """Return a power of two of threads, up to a block, each of which then has a handful of a line's values."""
    return min(THREADS, 1 << (max(0, length - 1) // _IN_HAND).bit_length())


def launch_teams(device: Device, function: Function, sizes: tuple[int, int, int], *arguments: Any) -> None:
    """Run a kernel whose first parameter is the `Lines` along the middle one of three `sizes`."""
    outer, length, inner = sizes
    count = outer * inner
    # One thread has a line if its neighbours lie beside it, and there are enough of them to fill the GPU.
    width = 1 if inner > 1 and count >= _MANY_LINES else team_for(length)
    device.launch(function, blocks_for(count * width), [count, length, inner, width], *arguments)
