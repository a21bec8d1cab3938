"""Small ONNX models from their text, and onnxruntime as the judge of what they compute."""

import numpy as np
import onnx
import pytest

import mxcy as mx

onnxruntime = pytest.importorskip("onnxruntime")


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def arrays(*values):
    return [mx.nd.array(each, dtype=each.dtype) for each in values]


def saved(folder, text, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}, "own": 1]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(values, name) for name, values in weights.items())
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    return path


def runtime(path):
    """Return the model as a function of its inputs, by position or by name, that gives a list."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda *inputs, **named: session.run(None, dict(zip(names, inputs)) | named)


def assert_same(ours, theirs, tolerance=1e-4):
    for own, other in zip(ours if isinstance(ours, list | tuple) else [ours], theirs, strict=True):
        np.testing.assert_allclose(own.asnumpy(), other, 1e-4, tolerance, strict=True)
