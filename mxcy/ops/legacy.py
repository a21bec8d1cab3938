"""Variants of other operators that MXNet's files may name."""

from collections.abc import Sequence
from typing import Any, Literal

from mxcy.ops.composite import as_matrix, shaped
from mxcy.ops.elementwise import as_type, full_like
from mxcy.ops.indexing import Unpick
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.nn import Modal, Softmax
from mxcy.ops.normalization import BatchNorm
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.real import Real, Widening
from mxcy.ops.unary import relu


@register("SoftmaxActivation")
class SoftmaxActivation(Real, Widening):
    """Return the softmax along the last axis ("instance"), or along axis 1 ("channel")."""

    mode: Literal["instance", "channel"] = "instance"

    def formula(self, data: Value) -> Value:
        return Softmax(1 if self.mode == "channel" else -1)(data)


@register("SVMOutput")
class SVMOutput(Operator):
    """Return `data`. Its gradient is that of a hinge loss for each class against the rest, whatever arrives from above.

    The loss is squared unless `use_linear`, and multiplied by `regularization_coefficient`.
    """

    inputs = ("data", "label")
    reshapes = True
    margin: float = 1.0
    regularization_coefficient: float = 1.0
    use_linear: bool = False

    def shapes(self, data: Shape, label: Shape, out: Shape) -> None:
        same_shape(data, out)
        label.require(data[0])

    def dtypes(self, data: Type, label: Type, out: Type) -> None:
        same_type(data, out)
        require_real(data)
        if label.dtype is None:
            label.require(data.dtype)

    def gradient(self, grad: Value, data: Value, label: Value, out: Value) -> Gradients:
        scores = as_matrix(data, 1)
        twos = full_like(as_type(label, data.dtype), 2)
        signs = Unpick(scores.shape, 1, False, "raise")(twos, label) - 1
        shortfall = self.margin - signs * scores
        slope = shortfall > 0 if self.use_linear else relu(shortfall) * 2
        return shaped(slope * signs * -self.regularization_coefficient, data.shape), None


# It is no subclass, so that what rewrites or exports a BatchNorm cannot lose the activation.
@register("_contrib_BatchNormWithReLU")
class BatchNormWithReLU(Modal):
    """`BatchNorm`, followed by max(x, 0)."""

    inputs, fields = BatchNorm.inputs, BatchNorm.fields

    @property
    def norm(self) -> BatchNorm:
        return BatchNorm(**self.attributes)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.norm.outputs

    @property
    def visible_outputs(self) -> int:
        return self.norm.visible_outputs

    @property
    def auxiliary(self) -> Sequence[int]:
        return self.norm.auxiliary

    @property
    def mutated(self) -> Sequence[int]:
        return self.norm.mutated

    def shapes(self, *shapes: Shape) -> None:
        self.norm.shapes(*shapes)

    def dtypes(self, *types: Type) -> None:
        self.norm.dtypes(*types)

    def gradient(self, grad: Value, *values: Any) -> Gradients:
        return self.norm.gradient(grad * (values[-3] > 0), *values)
