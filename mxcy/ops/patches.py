"""The windows of a convolution as the columns of a matrix, and back."""

import math

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.composite import as_matrix, counting, shaped
from mxcy.ops.convolution import Convolution, Window
from mxcy.ops.indexing import Take, Untake
from mxcy.ops.inference import UNKNOWN, Shape
from mxcy.ops.operator import Value, register
from mxcy.ops.real import Widening
from mxcy.ops.sampling import padded, padding


class Patching(Widening):
    """Subclasses have the attributes `kernel`, `stride`, `dilate` and `pad` of a convolution."""

    def windows(self, lengths: tuple[int, ...]) -> list[Window]:
        return Convolution(num_filter=1, **{name: self.attributes[name] for name in Window._fields}).windows(lengths)

    def relate(self, images: Shape, columns: Shape) -> None:
        windows = self.windows(images[2:])
        places = math.prod(window.room(length) // window.stride + 1 for window, length in zip(windows, images[2:]))
        if images.complete:
            Convolution.require_room(windows, images[2:])
        columns.require(images[0], images[1] * math.prod(window.kernel for window in windows), places)

    def places(self, beside: Value, lengths: tuple[int, ...]) -> Value:
        """Return the flat position in a padded channel for each place in the kernel and each window."""
        axes, total = len(lengths), 0
        for axis, (window, length) in enumerate(zip(self.windows(lengths), lengths)):
            moves, later = window.room(length) // window.stride + 1, [1] * (axes - 1 - axis)
            inner = shaped(counting(beside, 0, window.kernel), (window.kernel, *later, *[1] * axes))
            outer = shaped(counting(beside, 0, moves), (moves, *later))
            total = total * (length + 2 * window.pad) + inner * window.dilate + outer * window.stride
        return as_matrix(total, axes)


@register("im2col")
class Im2col(Patching):
    """Return the values under each window of a convolution, with the axes (examples, channels x kernel, windows)."""

    kernel: Ints
    stride: Ints = ()
    dilate: Ints = ()
    pad: Ints = ()

    def shapes(self, data: Shape, out: Shape) -> None:
        self.relate(data, out)

    def formula(self, data: Value) -> Value:
        places = self.places(data, data.shape[2:])
        columns = Take(1)(as_matrix(padded(data, self.pad), 2), places)
        return shaped(columns, (data.shape[0], data.shape[1] * places.shape[0], places.shape[1]))


@register("col2im")
class Col2im(Patching):
    """Add each value to where `im2col` would read it, in images whose spatial lengths are `output_size`."""

    output_size: Ints
    kernel: Ints
    stride: Ints = ()
    dilate: Ints = ()
    pad: Ints = ()

    def check(self) -> None:
        self.windows(self.output_size)
        if min(self.output_size) < 1:
            raise MXNetError(f"output_size cannot be {self.output_size}.")

    def shapes(self, data: Shape, out: Shape) -> None:
        data.require(UNKNOWN, UNKNOWN, UNKNOWN)
        out.require(data[0], data[1] // math.prod(self.kernel), *self.output_size)
        self.relate(out, data)

    def formula(self, data: Value) -> Value:
        places = self.places(data, self.output_size)
        shape = data.shape[0], data.shape[1] // places.shape[0], *self.output_size
        frame, planes = padding(shape, self.pad or (0,) * len(self.kernel)), shape[0] * shape[1]
        sums = Untake((planes, math.prod(frame.shape[2:])), 1, "clip")(shaped(data, (planes, *places.shape)), places)
        return frame.read(shaped(sums, frame.shape))
