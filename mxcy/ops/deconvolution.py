"""The transposed convolution, which is the gradient of a convolution with respect to its data."""

from typing import Literal

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.convolution import Convolution, Layout, Sliding, WeightGradient
from mxcy.ops.inference import Shape
from mxcy.ops.operator import Gradients, Value, register


@register("Deconvolution")
class Deconvolution(Sliding):
    """Spread each value of `data` through `num_filter` filters over one to three axes: a transposed convolution.

    `weight` has the shape (channels, num_filter / num_group, *kernel). `pad` is cut off both ends of each axis of the
    result, and `adj` is added to the far end. `target_shape` gives the result's lengths, in place of those two. `bias`
    needs `no_bias=False`. `workspace`, `cudnn_tune` and `cudnn_off` are accepted, since they cannot change a result.
    """

    inputs = ("data", "weight", "bias")
    kernel: Ints
    stride: Ints = ()
    dilate: Ints = ()
    pad: Ints = ()
    adj: Ints = ()
    target_shape: Ints = ()
    num_filter: int
    num_group: int = 1
    workspace: int = 512
    no_bias: bool = True
    cudnn_tune: Literal["off", "limited_workspace", "fastest"] | None = None
    cudnn_off: bool = False
    layout: Layout | None = None

    def check(self) -> None:
        Convolution(self.kernel, num_filter=self.num_filter, num_group=self.num_group)
        for name in ("adj", "target_shape"):
            if (values := getattr(self, name)) and (len(values) != len(self.kernel) or min(values) < 0):
                raise MXNetError(f"{name} is {values}, and needs a value >= 0 for each axis of the kernel.")

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: 3 - self.no_bias]

    def extents(self, lengths: tuple[int, ...]) -> tuple[list[int], list[int]]:
        """Return the padding and the result's length along each axis, given the lengths of the data."""
        pads, results = [], []
        for axis, (window, length) in enumerate(zip(self.windows(lengths), lengths)):
            full = (length - 1) * window.stride + (window.kernel - 1) * window.dilate + 1
            pad, extra = window.pad, self.adj[axis] if self.adj else 0
            if any(self.target_shape):
                excess = full - self.target_shape[axis]
                pad, extra = (excess + 1) // 2, excess % 2
                if excess < 0 or extra >= window.stride:
                    raise MXNetError(f"target_shape={self.target_shape} cannot be cut from the length {full}.")
            if extra >= window.stride:
                raise MXNetError(f"adj={self.adj} must be less than the stride along each axis.")
            pads.append(pad)
            results.append(full - 2 * pad + extra)
        return pads, results

    def transposed(self, data: Value) -> Convolution:
        """Return the bare convolution that leads from the result back to `data`, which has its channels first."""
        pads, _ = self.extents(data.shape[2:])
        return Convolution(self.kernel, self.stride, self.dilate, pads, data.shape[1], self.num_group, no_bias=True)

    def shapes(self, data: Shape, weight: Shape, *others: Shape) -> None:
        *bias, out = others
        for vector in bias:
            vector.require(self.num_filter)
        examples, channels, lengths = self.split(data)
        weight.require(*self.joined(channels, self.num_filter // self.num_group, list(self.kernel)))
        results = list(self.target_shape) if any(self.target_shape) else self.extents(lengths)[1]
        out.require(*self.joined(examples, self.num_filter, results))
        if min(*lengths, *self.extents(lengths)[1]) < 1:
            raise MXNetError(f"the lengths {lengths} would become {tuple(results)}, and none may be empty.")
        if not channels or channels % self.num_group:
            raise MXNetError(f"{channels} channels cannot form {self.num_group} equal groups.")

    def gradient(self, grad: Value, data: Value, weight: Value, *others: Value) -> Gradients:
        grad, data, weight = map(self.from_layout, (grad, data, weight))
        convolution = self.transposed(data)
        grads = convolution(grad, weight), WeightGradient(convolution, weight.shape)(data, grad)
        return (*map(self.to_layout, grads), grad.sum((0, *range(2, grad.ndim))))[: len(self.used_inputs)]
