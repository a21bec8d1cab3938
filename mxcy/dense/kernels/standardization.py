"""The normalisations of single examples, from reductions and elementwise operators."""

from mxcy._core.kernel import expansion
from mxcy.ops.composite import shaped
from mxcy.ops.operator import Value
from mxcy.ops.real import at_least_single
from mxcy.ops.reduce import SquareSum
from mxcy.ops.standardization import LRN, L2Normalization, Standardizing
from mxcy.ops.unary import sqrt


@expansion(Standardizing)
def standardize(op: Standardizing, data: Value, gamma: Value, beta: Value) -> Value:
    folded = op.folded(data.shape)
    wide, count = at_least_single(shaped(data, folded)), folded[op.across]
    gamma, beta = (at_least_single(shaped(vector, (folded[1], 1))) for vector in (gamma, beta))
    mean = wide.sum(op.across, True) / count
    centred = wide - mean
    std = sqrt(SquareSum(op.across, True)(centred) / count + op.attributes["eps"])
    out = centred * (1 / std) * gamma + beta
    return shaped(out, data.shape), *(shaped(each, op.statistics_shape(data.shape)) for each in (mean, std))


@expansion(L2Normalization)
def l2_normalization(op: L2Normalization, data: Value) -> Value:
    wide = at_least_single(shaped(data, op.folded(data.shape)))
    norm = sqrt(SquareSum(1, True)(wide) + op.eps)
    return shaped(wide / norm, data.shape), norm


@expansion(LRN)
def local_response(op: LRN, data: Value) -> Value:
    wide = at_least_single(data)
    norm = op.norm_of(wide)
    return wide * op.factor(norm), norm
