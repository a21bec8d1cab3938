"""ONNX's own backend tests of single nodes. What the docs list must pass, and all else must be refused by name."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

import mxcy as mx

DOCS = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
TYPES = {"float", "double", "float16", "uint8", "int8", "int32", "int64", "bool"}
TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype"}
SUPPORTED = set(mx.onnx.get_import_support())


def type_name(code):
    return onnx.TensorProto.DataType.Name(code).lower()


def unlisted(graph):
    """Yield the names of the operators and types in a graph that the docs do not list."""
    types = [type_name(tensor.data_type) for tensor in graph.initializer]
    for value in (*graph.input, *graph.output):
        kind = value.type.WhichOneof("value")
        types += [type_name(value.type.tensor_type.elem_type) if kind == "tensor_type" else kind] if kind else []
    for node in graph.node:
        if node.domain or node.op_type not in SUPPORTED:
            yield node.op_type
        for attribute in node.attribute:
            yield from unlisted(attribute.g)
            types += [type_name(attribute.t.data_type)] if attribute.HasField("t") else []
            types += [type_name(attribute.i)] if attribute.name in TYPE_ATTRIBUTES and attribute.i else []
    yield from set(types) - TYPES - {"undefined"}


def as_numpy(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def check(case, path):
    """Return whether the case was computed, rather than refused."""
    path.write_bytes(case.model.SerializeToString())
    if names := set(unlisted(case.model.graph)):
        with pytest.raises(mx.MXNetError, match="|".join(map(re.escape, names))):
            mx.contrib.onnx.import_model(path)
        return False
    symbol, weights, states = mx.contrib.onnx.import_model(path)
    for inputs, outputs in case.data_sets:
        given = {each.name: as_numpy(value) for each, value in zip(case.model.graph.input, inputs)}
        arrays = {name: mx.nd.array(x, dtype=x.dtype) for name, x in given.items()} | weights | states
        results = mx.nd.CachedOp(symbol)(*map(arrays.get, symbol.list_inputs()))
        for result, expected in zip(results if isinstance(results, list) else [results], outputs, strict=True):
            np.testing.assert_allclose(result.asnumpy(), as_numpy(expected), case.rtol, case.atol, strict=True)
    return True


def test_every_listed_case_passes_and_every_other_is_refused_by_name(tmp_path):
    pytest.importorskip("onnx", "1.24", reason="older releases ship other cases, in another form")
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    passed, failures = 0, []
    for case in cases:
        try:
            with mx.np_shape():
                passed += check(case, tmp_path / "case.onnx")
        except (AssertionError, mx.MXNetError, pytest.fail.Exception) as error:
            failures.append(f"{case.name}: {error}")
    assert not failures, "\n".join(failures)
    assert passed >= 700


def listed_under(heading):
    return re.findall(r"`(\w+)`", DOCS.split(heading)[1].split("\n\n")[0])


def test_the_docs_list_the_operators_that_the_code_has():
    assert sorted(listed_under("Imported operators:")) == mx.onnx.get_import_support()
    public = [name for name in mx.onnx.get_operator_support() if not re.fullmatch(r"_(?!contrib|linalg|np)\w+", name)]
    assert sorted(listed_under("Exported operators:")) == public
