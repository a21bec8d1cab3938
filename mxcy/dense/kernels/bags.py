"""Means of bags as their sums, and the quantization of tables."""

from typing import Any

import numpy as np

from mxcy._core.array import Spec
from mxcy._core.kernel import Expansion, kernel
from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.bags import Bagging, QuantizeRows, per_id
from mxcy.ops.operator import Value


def _mean(op: Bagging, data: Value, weight: Value, *others: Value) -> Value:
    return per_id(op.replace(mode="sum")(data, weight, *others), op.layout(data, *others)[1])


@kernel(Bagging, None, ...)
def _bag_means(op: Bagging, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Expansion | None:
    return Expansion(_mean) if op.mode == "mean" else None


@numpy_kernel(QuantizeRows)
def _quantize_rows(op: QuantizeRows, data: Any) -> Any:
    data, top = data.astype(np.float32), 2**op.bits - 1
    lowest = data.min(axis=1, keepdims=True)
    scale = (data.max(axis=1, keepdims=True) - lowest) / top
    if not np.isfinite(scale).all():
        raise MXNetError("the table holds values that are not finite, or are too far apart for float32.")
    codes = np.clip(np.rint((data - lowest) / np.where(scale > 0, scale, 1)), 0, top).astype(np.uint8)
    if op.bits == 4:
        middle = (data.shape[1] + 1) // 2
        codes, high = codes[:, :middle], codes[:, middle:]
        codes[:, : high.shape[1]] |= high << 4
    return np.concatenate([scale.view(np.uint8), lowest.view(np.uint8), codes], axis=1)
