"""The functions of `mx.onnx`, where MXNet has most of them."""

from mxcy.onnx import export_model, get_model_metadata, import_model, import_to_gluon

__all__ = ["export_model", "get_model_metadata", "import_model", "import_to_gluon"]
