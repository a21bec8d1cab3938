"""Normalisations that look at one example at a time, and so work alike in training and in prediction."""

import abc
import math
from typing import Any, ClassVar, Literal

from mxcy.base import MXNetError
from mxcy.ops.composite import Composite, shaped
from mxcy.ops.convolution import Pooling
from mxcy.ops.elementwise import as_type
from mxcy.ops.inference import Shape, axis_of, same_shape
from mxcy.ops.operator import Gradients, Value, register
from mxcy.ops.real import Real, at_least_single
from mxcy.ops.unary import rsqrt, sqrt, square

Folded = tuple[int, int, int]


def around(shape: tuple[int, ...], axis: int) -> Folded:
    """Return `shape` as three axes: all before `axis`, that one, and all after it."""
    axis = axis_of(axis, len(shape))
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


class Standardizing(Real):
    """Subclasses have the attribute `eps`. `gamma` and `beta` run along axis 1 of the `folded` data."""

    inputs = ("data", "gamma", "beta")
    # The axis of the folded data along which the statistics are taken.
    across: ClassVar[int] = 2

    @abc.abstractmethod
    def folded(self, shape: tuple[int, ...]) -> Folded:
        """Return the shape of the data as three axes."""

    def statistics_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return self.folded(shape)[:2]

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output", "mean", "std"

    @property
    def visible_outputs(self) -> int:
        return 3 if self.attributes.get("output_mean_var") else 1

    def shapes(self, data: Shape, gamma: Shape, beta: Shape, out: Shape, *statistics: Shape) -> None:
        same_shape(data, out)
        for vector in (gamma, beta):
            vector.require(self.folded(data[:])[1])
        for each in statistics:
            each.require(*self.statistics_shape(data[:]))

    def gradient(self, grad: Value, mean_grad: Value, std_grad: Value, *values: Any) -> Gradients:
        data, gamma, _, _, mean, std = values
        return StandardizingGradient(self).all_outputs(grad, data, gamma, mean, std, mean_grad, std_grad)


class StandardizingGradient(Real, Composite):
    name = "_standardizing_gradient"
    inputs = ("grad", "data", "gamma", "mean", "std", "mean_grad", "std_grad")
    norm: Standardizing

    @property
    def outputs(self) -> tuple[str, ...]:
        return "data_grad", "gamma_grad", "beta_grad"

    def shapes(self, grad: Shape, data: Shape, gamma: Shape, *others: Shape) -> None:
        same_shape(grad, data, others[-3])
        same_shape(gamma, *others[-2:])

    def compose(self, grad: Value, data: Value, gamma: Value, *statistics: Value) -> Value:
        folded, across = self.norm.folded(data.shape), self.norm.across
        kept, count = [1 if axis == across else n for axis, n in enumerate(folded)], folded[across]
        grad, wide = (at_least_single(shaped(each, folded)) for each in (grad, data))
        mean, std, mean_grad, std_grad = (at_least_single(shaped(x, kept)) for x in statistics)
        inverse = 1 / std
        standard = (wide - mean) * inverse
        scaled = grad * at_least_single(shaped(gamma, (folded[1], 1)))
        through_mean = (mean_grad - scaled.sum(across, True) * inverse) / count
        through_std = (std_grad - (scaled * standard).sum(across, True) * inverse) / count
        data_grad = shaped(scaled * inverse + through_mean + standard * through_std, data.shape)
        return [as_type(each, data.dtype) for each in (data_grad, (grad * standard).sum((0, 2)), grad.sum((0, 2)))]


@register("LayerNorm")
class LayerNorm(Standardizing):
    """Give each line of `data` along `axis` the mean 0 and the variance 1, then multiply by `gamma` and add `beta`.

    `output_mean_var` also returns the means, and sqrt(variance + eps).
    """

    across = 1
    axis: int = -1
    eps: float = 1e-5
    output_mean_var: bool = False

    def folded(self, shape: tuple[int, ...]) -> Folded:
        return around(shape, self.axis)

    def statistics_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(1 if axis == self.axis % len(shape) else length for axis, length in enumerate(shape))


@register("GroupNorm")
class GroupNorm(Standardizing):
    """Give each of an example's `num_groups` groups of channels the mean 0 and the variance 1.

    `gamma` and `beta` hold a factor and a shift for each group. `output_mean_var` also returns the means, and
    sqrt(variance + eps).
    """

    num_groups: int = 1
    eps: float = 1e-5
    output_mean_var: bool = False

    def check(self) -> None:
        if self.num_groups < 1:
            raise MXNetError(f"num_groups cannot be {self.num_groups}.")

    def folded(self, shape: tuple[int, ...]) -> Folded:
        return shape[0], self.num_groups, math.prod(shape[1:]) // self.num_groups

    def shapes(self, data: Shape, *others: Shape) -> None:
        channels = data[1]
        super().shapes(data, *others)
        if channels % self.num_groups:
            raise MXNetError(f"{channels} channels cannot form {self.num_groups} equal groups.")


@register("InstanceNorm")
class InstanceNorm(Standardizing):
    """Give each channel of each example the mean 0 and the variance 1, then multiply by `gamma` and add `beta`."""

    eps: float = 1e-3

    def folded(self, shape: tuple[int, ...]) -> Folded:
        if len(shape) < 3:
            raise MXNetError(f"data has the shape {shape}, and needs examples, channels and at least one more axis.")
        return around(shape, 1)


class Dividing(Real):
    """The hidden second output is what the data was divided by, or the base of that."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output", "norm"

    @property
    def visible_outputs(self) -> int:
        return 1


@register("L2Normalization")
class L2Normalization(Dividing):
    """Divide `data` by sqrt(sum of squares + eps).

    The sum runs over each example ("instance"), along axis 1 ("channel"), or over all later axes ("spatial").
    """

    eps: float = 1e-10
    mode: Literal["instance", "channel", "spatial"] = "instance"

    def folded(self, shape: tuple[int, ...]) -> Folded:
        """Return the shape as three axes, of which the middle one is summed."""
        if len(shape) < {"instance": 1, "channel": 2, "spatial": 3}[self.mode]:
            raise MXNetError(f"data has the shape {shape}, which has too few axes for the mode {self.mode!r}.")
        if self.mode == "channel":
            return around(shape, 1)
        first = 1 if self.mode == "instance" else 2
        return math.prod(shape[:first]), math.prod(shape[first:]), 1

    def shapes(self, data: Shape, out: Shape, norm: Shape) -> None:
        same_shape(data, out)
        before, _, after = self.folded(data[:])
        norm.require(before, 1, after)

    def gradient(self, grad: Value, norm_grad: Value, data: Value, out: Value, norm: Value) -> Gradients:
        grad, unit = (at_least_single(shaped(each, self.folded(data.shape))) for each in (grad, out))
        inverse = 1 / at_least_single(norm)
        along = at_least_single(norm_grad) - (grad * unit).sum(1, True) * inverse
        return as_type(shaped(grad * inverse + unit * along, data.shape), data.dtype)


@register("LRN")
class LRN(Dividing):
    """Divide `data` by (knorm + alpha * mean square of the `nsize` channels around each value) ** beta."""

    alpha: float = 1e-4
    beta: float = 0.75
    knorm: float = 2.0
    nsize: int

    def check(self) -> None:
        if self.nsize < 1 or self.nsize % 2 == 0:
            raise MXNetError(f"nsize must be positive and odd, not {self.nsize}.")

    def shapes(self, data: Shape, *outputs: Shape) -> None:
        same_shape(data, *outputs)
        axis_of(1, len(data))

    def nearby_sums(self, value: Value) -> Value:
        """Return the sum of the `nsize` channels around each value."""
        if not value.size:
            return value
        reach = min(self.nsize // 2, value.shape[1] - 1)
        sums = Pooling(2 * reach + 1, "sum", pad=reach, layout="NWC")(shaped(value, around(value.shape, 1)))
        return shaped(sums, value.shape)

    def norm_of(self, data: Value) -> Value:
        return self.nearby_sums(square(data)) * (self.alpha / self.nsize) + self.knorm

    def factor(self, norm: Value) -> Value:
        # For the usual exponent, two roots are much quicker than a power.
        return rsqrt(norm * sqrt(norm)) if self.beta == 0.75 else norm**-self.beta

    def gradient(self, grad: Value, norm_grad: Value, data: Value, out: Value, norm: Value) -> Gradients:
        grad, norm_grad, wide, norm = map(at_least_single, (grad, norm_grad, data, norm))
        direct = grad * self.factor(norm)
        through_norm = self.nearby_sums(norm_grad - direct * wide / norm * self.beta)
        return as_type(direct + wide * through_norm * (2 * self.alpha / self.nsize), data.dtype)
