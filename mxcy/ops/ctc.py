"""Connectionist temporal classification."""

from typing import Literal

from mxcy.ops.composite import shaped
from mxcy.ops.inference import UNKNOWN, Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Value, register


@register("CTCLoss", "ctc_loss", "_contrib_CTCLoss", "_contrib_ctc_loss")
class CTCLoss(Operator):
    """Return minus the log probability that each sequence spells its `label`, once repeats and blanks are removed.

    `data` holds scores before the softmax, with the axes (time, batch, classes). `blank_label` says which class is the
    blank. Without `label_lengths`, a label ends at its first 0 if the blank is "first", and at its first -1 if it is
    "last". A label that its sequence is too short for has an infinite loss, and no gradient.
    """

    inputs = ("data", "label", "data_lengths", "label_lengths")
    use_data_lengths: bool = False
    use_label_lengths: bool = False
    blank_label: Literal["first", "last"] = "first"

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: 2 + self.use_data_lengths] + self.inputs[3:] * self.use_label_lengths

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output0", "output1"

    @property
    def visible_outputs(self) -> int:
        return 1

    def shapes(self, data: Shape, label: Shape, *others: Shape) -> None:
        data.require(UNKNOWN, UNKNOWN, UNKNOWN)
        label.require(data[1], UNKNOWN)
        for vector in others[:-1]:
            vector.require(data[1])
        same_shape(data, others[-1])

    def dtypes(self, data: Type, *others: Type) -> None:
        same_type(data, *others[-2:])
        require_real(data)
        for each in others[:-2]:
            if each.dtype is None:
                each.require(data.dtype)

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        return values[-1] * shaped(grad, (grad.size, 1)), *[None] * (len(self.used_inputs) - 1)
