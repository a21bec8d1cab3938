"""Variants of other operators, on the kernels of those."""

from mxcy._core.kernel import expansion
from mxcy.ops.legacy import BatchNormWithReLU, SVMOutput
from mxcy.ops.operator import Value
from mxcy.ops.unary import relu


@expansion(SVMOutput)
def svm_output(op: SVMOutput, data: Value, label: Value) -> Value:
    return data


@expansion(BatchNormWithReLU)
def batch_norm_with_relu(op: BatchNormWithReLU, *inputs: Value) -> Value:
    out, *statistics = op.norm.all_outputs(*inputs)
    return relu(out), *statistics
