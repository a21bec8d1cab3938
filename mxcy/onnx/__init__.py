"""Reading and writing ONNX models. It needs the `onnx` extra."""

from mxcy.base import import_extra

import_extra("onnx", "onnx")

from mxcy.onnx._export import export_model, get_operator_support  # noqa: E402
from mxcy.onnx._flatten import get_import_support  # noqa: E402
from mxcy.onnx._import import get_model_metadata, import_model, import_to_gluon  # noqa: E402

__all__ = [
    "export_model",
    "get_import_support",
    "get_model_metadata",
    "get_operator_support",
    "import_model",
    "import_to_gluon",
]
