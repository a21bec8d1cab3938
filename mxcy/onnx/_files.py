"""Reading a model's file and its tensors, with no trust in what they claim."""

import collections
import math
import os
from pathlib import Path, PureWindowsPath

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from mxcy._files import StrPath, read_saved
from mxcy.base import MXNetError
from mxcy.graph.onnx.values import TYPES
from mxcy.ops.shape import MOST_AXES

# What protobuf can hold. Larger models keep their tensors in other files.
MOST_FILE_BYTES = 2**31 - 1
# Tied weights share their bytes, but a small file must not stand for much memory.
_MOST_REREADS = 4


def read_model(path: StrPath) -> onnx.ModelProto:
    """Return the model, without the tensors that are in other files."""
    if os.path.getsize(path) > MOST_FILE_BYTES:
        raise MXNetError(f"{os.fspath(path)} is no ONNX model, which has less than 2 GiB.")
    try:
        model = onnx.ModelProto.FromString(read_saved(path))
    except DecodeError as error:
        raise MXNetError(f"{os.fspath(path)} is no ONNX model, or is cut off or nested too deeply ({error}).") from None
    if not model.graph.output:
        raise MXNetError(f"{os.fspath(path)} holds no ONNX graph with outputs.")
    return model


def dtype_of(code: int, what: str) -> np.dtype:
    if code not in TYPES:
        names = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
        raise MXNetError(f"{what} has the data type {names.get(code, code)}, which is not supported.")
    return TYPES[code]


def declared_dtype(value: onnx.ValueInfoProto) -> np.dtype:
    if (kind := value.type.WhichOneof("value")) != "tensor_type":
        raise MXNetError(f"{value.name!r:.80} has the type {kind}, which is not supported. It must be a tensor.")
    return dtype_of(value.type.tensor_type.elem_type, f"{value.name!r:.80}")


class TensorReader:
    """Reads the tensors of the model at `path`."""

    def __init__(self, path: StrPath) -> None:
        self.model_bytes = os.path.getsize(path)
        self._folder = Path(path).absolute().parent.resolve()
        self._bytes_read: collections.Counter[Path] = collections.Counter()

    def __call__(self, tensor: onnx.TensorProto) -> np.ndarray:
        what = f"The tensor {tensor.name!r:.80}"
        dtype, shape = dtype_of(tensor.data_type, what), tuple(tensor.dims)
        if len(shape) > MOST_AXES or min(shape, default=0) < 0:
            raise MXNetError(f"{what} has a negative length, or more than {MOST_AXES} axes.")
        try:
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                values = self._external(tensor, dtype, math.prod(shape)).reshape(shape)
            else:
                # It takes the values that are there, and so allocates nothing for a shape that is only claimed.
                values = onnx.numpy_helper.to_array(tensor)
        except (OSError, OverflowError, ValueError) as error:
            raise MXNetError(f"{what} of the shape {shape} cannot be read: {error}.") from None
        return np.asarray(values.view(np.uint8) != 0) if dtype == np.bool_ else values

    def _external(self, tensor: onnx.TensorProto, dtype: np.dtype, count: int) -> np.ndarray:
        settings = {entry.key: entry.value for entry in tensor.external_data}
        location = settings.get("location", "")
        # Read as on Windows, where both slashes separate, and an anchor may be a drive.
        spelled, path = PureWindowsPath(location), Path(os.path.realpath(self._folder / location))
        if spelled.anchor or ".." in spelled.parts or not path.is_relative_to(self._folder):
            raise ValueError(f"its data file {location!r:.200} lies outside the model's folder")
        if not path.is_file():
            raise ValueError(f"there is no data file {location!r:.200} beside the model")
        needed, size = count * dtype.itemsize, path.stat().st_size
        offset, length = int(settings.get("offset", 0)), int(settings.get("length", needed))
        if length != needed or not 0 <= offset <= size - needed:
            raise ValueError(f"it needs {needed:,} bytes, and claims {length:,} from {offset:,} on, of {size:,}")
        self._bytes_read[path] += needed
        if self._bytes_read[path] > _MOST_REREADS * size:
            raise ValueError(f"the tensors claim more than {_MOST_REREADS} times the bytes of {location!r:.200}")
        return np.fromfile(path, dtype.newbyteorder("<"), count, offset=offset).astype(dtype, copy=False)
