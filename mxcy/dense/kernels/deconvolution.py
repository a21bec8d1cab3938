"""The transposed convolution, on the kernels of the convolution's gradient."""

from mxcy._core.kernel import expansion
from mxcy.ops.convolution import DataGradient
from mxcy.ops.deconvolution import Deconvolution
from mxcy.ops.operator import Value


@expansion(Deconvolution)
def deconvolution(op: Deconvolution, data: Value, weight: Value, bias: Value = None) -> Value:
    data, weight = op.from_layout(data), op.from_layout(weight)
    _, lengths = op.extents(data.shape[2:])
    out = DataGradient(op.transposed(data), (data.shape[0], op.num_filter, *lengths))(data, weight)
    return op.to_layout(out if bias is None else out + bias.reshape((op.num_filter,) + (1,) * len(lengths)))
