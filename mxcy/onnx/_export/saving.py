"""Checking a written graph, and storing it with its weights."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx

from mxcy._files import StrPath, atomic_write, together
from mxcy.base import MXNetError, __version__
from mxcy.onnx._export.builder import Builder, code_of
from mxcy.onnx._files import MOST_FILE_BYTES

# Beyond this, the weights go into a second file. The rest is room for the graph.
MOST_INLINE_BYTES = MOST_FILE_BYTES - (1 << 27)
_SMALL_BYTES = 1024


def _names_used(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _names_used(inner)


def save(g: Builder, inputs: list[Any], outputs: list[Any], path: StrPath, with_shapes: bool) -> None:
    needed, nodes = {each.name for each in outputs}, []
    for node in reversed(g.nodes):
        if not needed.isdisjoint(node.output):
            nodes.append(node)
            needed.update(_names_used(node))
    arrays = {
        name: x if isinstance(x, np.ndarray) else x.asnumpy() for name, x in g.constants.items() if name in needed
    }
    # The large ones pass for inputs while ONNX checks the model, which it copies and could not hold beyond 2 GiB.
    large = {name: values for name, values in arrays.items() if values.nbytes > _SMALL_BYTES}
    stand_ins = [onnx.helper.make_tensor_value_info(name, code_of(x.dtype), x.shape) for name, x in large.items()]
    small = [onnx.numpy_helper.from_array(values, name) for name, values in arrays.items() if name not in large]
    opsets = [onnx.helper.make_opsetid("", g.opset)]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(nodes[::-1], "mxcy", inputs + stand_ins, outputs, small),
        opset_imports=opsets,
        # Before version 4, every weight was an input.
        ir_version=max(4, onnx.helper.find_min_ir_version_for(opsets)),
        producer_name="mxcy",
        producer_version=__version__,
    )
    try:
        onnx.checker.check_model(model)
        inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise MXNetError(f"The network cannot be exported to opset {g.opset} of ONNX: {error}") from None
    model = inferred if with_shapes else model
    del model.graph.input[len(inputs) :]
    with together():
        if sum(values.nbytes for values in large.values()) > MOST_INLINE_BYTES:
            model.graph.initializer.extend(_stored_apart(large, f"{os.fspath(path)}.data"))
        else:
            model.graph.initializer.extend(onnx.numpy_helper.from_array(values, name) for name, values in large.items())
        with atomic_write(path) as file:
            file.write(model.SerializeToString())


def _stored_apart(arrays: Mapping[str, np.ndarray], path: str) -> list[onnx.TensorProto]:
    tensors = []
    with atomic_write(path) as file:
        for name, values in arrays.items():
            # Runtimes can then map the file.
            file.write(bytes(-file.tell() % (1 << 16)))
            place = {"location": os.path.basename(path), "offset": file.tell(), "length": values.nbytes}
            tensor = onnx.TensorProto(name=name, dims=values.shape, data_type=code_of(values.dtype))
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            tensors.append(tensor)
            file.write(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
    return tensors
