"""Smaller and faster models for serving: int8 networks, and int8 or int4 embedding tables."""

from mxcy.contrib.quantization._networks import quantize_model as quantize_model
from mxcy.contrib.quantization._networks import quantize_net as quantize_net
from mxcy.contrib.quantization.tables import QuantizedEmbedding as QuantizedEmbedding
from mxcy.contrib.quantization.tables import QuantizedEmbeddingBag as QuantizedEmbeddingBag
from mxcy.contrib.quantization.tables import quantize_tables as quantize_tables
