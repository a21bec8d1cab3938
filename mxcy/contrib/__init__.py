"""What MXNet keeps under `contrib`. Each part loads on first use."""

from typing import TYPE_CHECKING

from mxcy._lazy import lazy_submodules as _lazy_submodules
from mxcy.ndarray import contrib as ndarray
from mxcy.symbol import contrib as symbol

nd, sym = ndarray, symbol

if TYPE_CHECKING:
    from mxcy.contrib import amp as amp
    from mxcy.contrib import onnx as onnx
    from mxcy.contrib import quantization as quantization
    from mxcy.contrib import text as text
else:
    __getattr__, __dir__ = _lazy_submodules(__name__)
