"""Fourier transforms along the last axis. A complex number is two neighbouring values: its real and imaginary part."""

from mxcy.base import MXNetError
from mxcy.ops.inference import Shape
from mxcy.ops.operator import Gradients, Value, register
from mxcy.ops.real import Real


@register("_contrib_fft")
class Fft(Real):
    """Return the complex spectrum of real values, which doubles the last axis. `compute_size` cannot change it."""

    compute_size: int = 128

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*data[:-1], 2 * data[-1])

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return InverseFft()(grad)


@register("_contrib_ifft")
class InverseFft(Real):
    """Return the real part of the inverse of `fft`, times its length. `compute_size` cannot change it."""

    compute_size: int = 128

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*data[:-1], data[-1] // 2)
        if data[-1] % 2:
            raise MXNetError(f"the last axis holds pairs of a real and an imaginary part, and the shape is {data[:]}.")

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return Fft()(grad)
