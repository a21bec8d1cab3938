"""The converters, one family to a file. Importing this fills the table."""

from mxcy.graph.onnx.converters import elementwise as elementwise
from mxcy.graph.onnx.converters import indexing as indexing
from mxcy.graph.onnx.converters import matrix as matrix
from mxcy.graph.onnx.converters import normalization as normalization
from mxcy.graph.onnx.converters import quantization as quantization
from mxcy.graph.onnx.converters import reduce as reduce
from mxcy.graph.onnx.converters import resizing as resizing
from mxcy.graph.onnx.converters import rnn as rnn
from mxcy.graph.onnx.converters import shape as shape
from mxcy.graph.onnx.converters import windows as windows
