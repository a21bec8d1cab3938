"""Batch normalisation."""

from collections.abc import Sequence

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.composite import Composite
from mxcy.ops.elementwise import as_type
from mxcy.ops.inference import Shape, Type, axis_of, require_real, same_shape, same_type
from mxcy.ops.nn import Modal
from mxcy.ops.operator import Gradients, Operator, Value, register


@register("BatchNorm")
class BatchNorm(Modal):
    """Give each channel along `axis` the mean 0 and the variance 1, then multiply by `gamma` and add `beta`.

    Training uses the batch's mean and biased variance, and blends them into `moving_mean` and `moving_var`, which
    keep the share `momentum`. Otherwise, or with `use_global_stats`, those two are used. `fix_gamma` takes 1 for
    `gamma`. `output_mean_var` also returns the mean and 1 / sqrt(variance + eps). For float16 data the other inputs
    are float32. `cudnn_off`, and the calibration range that is a note for quantisation, cannot change a result.
    """

    inputs = ("data", "gamma", "beta", "moving_mean", "moving_var")
    eps: float = 1e-3
    momentum: float = 0.9
    fix_gamma: bool = True
    use_global_stats: bool = False
    output_mean_var: bool = False
    axis: int = 1
    cudnn_off: bool = False
    min_calib_range: float | None = None
    max_calib_range: float | None = None
    _training: bool | None = None

    @property
    def uses_batch(self) -> bool:
        return self._training is not False and not self.use_global_stats

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output", "mean", "var"

    @property
    def visible_outputs(self) -> int:
        return 3 if self.output_mean_var else 1

    @property
    def auxiliary(self) -> Sequence[int]:
        return 3, 4

    @property
    def mutated(self) -> Sequence[int]:
        return self.auxiliary if self.uses_batch else ()

    def shapes(self, data: Shape, *others: Shape) -> None:
        same_shape(data, others[4])
        for vector in others[:4] + others[5:]:
            vector.require(data[axis_of(self.axis, len(data))])
        if self._training and self.uses_batch and data.size == 0:
            raise MXNetError(f"an empty batch of the shape {data[:]} has no statistics.")

    def dtypes(self, data: Type, *others: Type) -> None:
        same_type(data, others[4])
        require_real(data)
        if data.dtype is not None:
            for vector in others[:4] + others[5:]:
                vector.require(np.promote_types(data.dtype, np.float32))

    def aligned(self, vector: Value, data: Value) -> Value:
        """Return one value for each channel in the shape that broadcasts against `data`."""
        return vector.reshape(vector.shape + (1,) * (data.ndim - 1 - self.axis % data.ndim))

    def totals(self, data: Value) -> Value:
        """Return the sum of each channel."""
        others = tuple(axis for axis in range(data.ndim) if axis != self.axis % data.ndim)
        return data.sum(others) if others else data

    def averaged(self, role: str, totals: Value, data: Value, *marks: Value) -> Value:
        """Divide each channel's total by its number of values. `role` and `marks` are for `SharedAverage`."""
        return totals / (data.size // totals.size)

    def scale(self, gamma: Value, inverse_deviation: Value) -> Value:
        return inverse_deviation if self.fix_gamma else gamma * inverse_deviation

    def gradient(self, grad: Value, mean_grad: Value, inverse_grad: Value, *values: Value) -> Gradients:
        # The moving statistics may have changed by now, so the outputs that repeat them are read instead.
        data, gamma, *_, mean, inverse = values
        grad, wide, scale = as_type(grad, mean.dtype), as_type(data, mean.dtype), self.scale(gamma, inverse)
        beta_grad, moment = self.totals(grad), Moment(self)(wide, mean, grad)
        if self.uses_batch:
            through_mean = self.averaged("mean'", mean_grad - beta_grad * scale, data, mean)
            through_variance = (inverse_grad * inverse + moment * scale) * inverse * -inverse
            through_variance = self.averaged("variance'", through_variance, data, mean)
            data_grad = Rescale(self)(wide, mean, through_variance, through_mean, grad, scale)
        else:
            data_grad = grad * self.aligned(scale, data)
        return as_type(data_grad, data.dtype), None if self.fix_gamma else moment * inverse, beta_grad, None, None


@register("_contrib_SyncBatchNorm")
class SyncBatchNorm(BatchNorm):
    """`BatchNorm` of a batch whose parts lie on `ndev` contexts. Their calls with the same `key` belong together.

    In training, a result can be read only once all of them have been made, and a gradient after all backward passes.
    """

    ndev: int = 1
    key: str

    def check(self) -> None:
        if self.ndev < 1:
            raise MXNetError(f"ndev must be positive, not {self.ndev}.")

    def averaged(self, role: str, totals: Value, data: Value, *marks: Value) -> Value:
        if self.ndev == 1:
            return super().averaged(role, totals, data)
        return SharedAverage(self.key, self.ndev, role, data.size // totals.size)(totals, *marks)


class SharedAverage(Operator):
    """The sum of the first input over `ndev` contexts, divided by the sum of their `count`s.

    Further inputs are marks, which must be equal on all contexts. They show that gradients are of the same batch.
    """

    name = "_shared_average"
    variadic = stateful = meets = True
    key: str
    ndev: int
    role: str
    count: int

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        return self.replace(role=f"gradient of {self.role}")(grad, values[-1]), *[None] * (len(values) - 2)


class Moment(Composite):
    """Each channel's sum of `data` - `centre`, times a third input or else times itself."""

    name = "_channel_moment"
    variadic = True
    norm: BatchNorm

    def shapes(self, data: Shape, centre: Shape, *others: Shape) -> None:
        same_shape(centre, others[-1])

    def compose(self, data: Value, centre: Value, factor: Value = None) -> Value:
        centred = data - self.norm.aligned(centre, data)
        return self.norm.totals(centred * (centred if factor is None else factor))


class PartialMoments(Operator):
    """`Moment` with the channels last, for each run of `rows`."""

    name = "_channel_moments"
    variadic = True
    rows: int

    def shapes(self, data: Shape, centre: Shape, *others: Shape) -> None:
        others[-1].require(-(-data.size // (self.rows * centre[0])), centre[0])


class Rescale(Composite):
    """(`data` - `centre`) * `scale` + `shift`, with vectors along the channels, and perhaps + `other` * `factor`."""

    name = "_channel_rescale"
    variadic = True
    norm: BatchNorm

    def shapes(self, data: Shape, *others: Shape) -> None:
        same_shape(data, others[-1])

    def compose(self, data: Value, centre: Value, scale: Value, shift: Value, *more: Value) -> Value:
        centre, scale, shift = (self.norm.aligned(vector, data) for vector in (centre, scale, shift))
        out = (data - centre) * scale + shift
        return out + more[0] * self.norm.aligned(more[1], data) if more else out


class Track(Operator):
    """Blend `value` into the moving `average`. It returns `value`, so that a graph that uses it keeps this step."""

    name = "_track"
    inputs = ("value", "average")
    momentum: float

    @property
    def mutated(self) -> Sequence[int]:
        return (1,)
