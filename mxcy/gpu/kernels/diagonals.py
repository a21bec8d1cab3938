"""Where the triangles of a matrix lie."""

from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import launcher
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.diagonals import TrianglePositions

DIAGONALS = Source("diagonals.cu")


@launcher(TrianglePositions)
def triangle_positions(device: Device, op: TrianglePositions, out: Dense) -> None:
    device.launch(DIAGONALS("triangle_positions"), blocks_for(out.spec.size), op.side, abs(op.offset), op.lower, out)
