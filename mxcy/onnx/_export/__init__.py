"""Writing a symbol as an ONNX model. The writers of the operators are in one file for each family."""

from mxcy.onnx._export import elementwise as elementwise
from mxcy.onnx._export import imported as imported
from mxcy.onnx._export import lookups as lookups
from mxcy.onnx._export import nn as nn
from mxcy.onnx._export import reduce as reduce
from mxcy.onnx._export import rnn as rnn
from mxcy.onnx._export import shape as shape
from mxcy.onnx._export.model import export_model as export_model
from mxcy.onnx._export.model import get_operator_support as get_operator_support
