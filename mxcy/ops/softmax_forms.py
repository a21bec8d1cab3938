"""Operators that are a softmax with a step before or after it."""

from mxcy.base import MXNetError
from mxcy.ops.composite import Composite
from mxcy.ops.indexing import Pick
from mxcy.ops.inference import UNKNOWN, Shape, Type, require_real, same_type
from mxcy.ops.nn import LogSoftmax, Softmax
from mxcy.ops.operator import Value, register


@register("softmin")
class Softmin(Composite):
    """Return the `softmax` of the values with their signs flipped."""

    fields = Softmax.fields

    def check(self) -> None:
        if self.softmax.use_length:
            raise MXNetError("only softmax takes lengths.")

    @property
    def softmax(self) -> Softmax:
        return Softmax(**self.attributes)

    def shapes(self, data: Shape, out: Shape) -> None:
        self.softmax.shapes(data, out)

    def dtypes(self, data: Type, out: Type) -> None:
        self.softmax.dtypes(data, out)

    def compose(self, data: Value) -> Value:
        return self.softmax.replace(temperature=-(self.softmax.temperature or 1))(data)


@register("softmax_cross_entropy")
class SoftmaxCrossEntropy(Composite):
    """Return the sum over the rows of `data` of -log(softmax) at the class in `label`."""

    inputs = ("data", "label")

    def shapes(self, data: Shape, label: Shape, out: Shape) -> None:
        out.require(1)
        data.require(UNKNOWN, UNKNOWN)
        label.require(data[0])

    def dtypes(self, data: Type, label: Type, out: Type) -> None:
        same_type(data, out)
        require_real(out)

    def compose(self, data: Value, label: Value) -> Value:
        return -Pick(mode="raise")(LogSoftmax()(data), label).sum()
