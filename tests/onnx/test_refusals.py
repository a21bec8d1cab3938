"""Files that are damaged, that reach outside their folder, or that claim too much."""

import json

import numpy as np
import onnx
import pytest

import mxcy as mx
from mxcy.contrib.onnx import get_model_metadata, import_model, import_to_gluon
from tests.onnx.models import saved

ADDING = "g (float[n] x) => (float[n] y) { y = Add(x, w) }"
VALUES = np.float32([1, 2, 3])


def with_external(folder, copies=1, dims=(3,), **settings):
    """Return a model in a folder of its own, beside which and in which lies a "weights" file."""
    (inner := folder / "model").mkdir()
    for each in (folder, inner):
        (each / "weights").write_bytes(bytes(4) + VALUES.tobytes())
    model = onnx.load(path := saved(inner, ADDING))
    for name in ["w", *map(str, range(copies - 1))]:
        tensor = model.graph.initializer.add(name=name, dims=dims, data_type=1, data_location=onnx.TensorProto.EXTERNAL)
        for key, value in ({"location": "weights", "offset": 4} | settings).items():
            tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data_in_the_folder_is_read(tmp_path):
    assert import_model(with_external(tmp_path))[1]["w"].asnumpy().tolist() == [1, 2, 3]


@pytest.mark.parametrize("location", ["{}/weights", "../weights", "..\\weights", "link", "door/weights", "C:weights"])
def test_external_data_outside_the_folder_is_refused(location, tmp_path):
    path = with_external(tmp_path, location=location.format(tmp_path))
    (path.parent / "link").symlink_to(tmp_path / "weights")
    (path.parent / "door").symlink_to(tmp_path)
    with pytest.raises(mx.MXNetError, match="outside the model's folder"):
        import_model(path)
    assert get_model_metadata(path)["input_tensor_data"] == [("x", (0,))]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dims": (2**40, 2**20)}, "it needs"),
        ({"dims": (-3,)}, "negative length"),
        ({"dims": (1,) * 17}, "more than 16 axes"),
        ({"offset": 8}, "it needs"),
        ({"offset": -4}, "it needs"),
        ({"offset": "four"}, "cannot be read"),
        ({"length": 2**50}, "it needs"),
        ({"location": "."}, "no data file"),
        ({"location": "a\0b"}, "cannot be read"),
        ({"copies": 6}, "more than 4 times"),
    ],
)
def test_external_data_must_be_there(settings, message, tmp_path):
    with pytest.raises(mx.MXNetError, match=message):
        import_model(with_external(tmp_path, **settings))


def test_a_tensor_that_claims_more_than_it_holds_is_refused(tmp_path):
    model = onnx.load(path := saved(tmp_path, ADDING, w=VALUES))
    model.graph.initializer[0].dims[:] = [2**31, 2**31]
    path.write_bytes(model.SerializeToString())
    with pytest.raises(mx.MXNetError, match="'w' of the shape"):
        import_model(path)


def calling(depth, body):
    functions = (
        f'<domain: "own", opset_import: ["": 17, "own": 1]> F{at} (a) => (b) {{ {body.format(at=at, below=at + 1)} }}'
        for at in range(depth)
    )
    last = f'<domain: "own", opset_import: ["": 17]> F{depth} (a) => (b) {{ b = Neg(a) }}'
    return " ".join(["{ y = own.F0(x) }", *functions, last])


@pytest.mark.parametrize(
    ("opset", "body", "message"),
    [
        (17, "{ a = Det(x) b = own.Magic(a) y = Unique(b) }", "not supported: Det, Unique, own.Magic"),
        (17, "{ a = Cast<to = 16>(x) y = Cast<to = 1>(a) }", "bfloat16"),
        (17, "{ y = Relu<slope = 2.0>(x) }", "slope"),
        (17, "{ y = Add(x, y) }", "'y' is used before"),
        (17, "{ y = Neg(x) y = Neg(x) }", "defined twice"),
        (6, "{ y = Add(x, x) }", "opset 6"),
        (99, "{ y = Neg(x) }", "opset 99"),
        (17, calling(1, "b = own.F{at}(a)"), "call themselves"),
        (17, calling(20, "b = own.F{below}(a)"), "more than 16 deep"),
        (17, calling(12, "c = own.F{below}(a) d = own.F{below}(c) b = own.F{below}(d)"), "more than 100,000 nodes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_model_is_refused_by_the_name_of_its_fault(opset, body, message, tmp_path):
    with pytest.raises(mx.MXNetError, match=message):
        import_model(saved(tmp_path, f"g (float[n] x) => (float[n] y) {body}", opset))


def test_functions_cannot_multiply_a_large_constant(tmp_path):
    body = calling(7, "c = own.F{below}(a) d = own.F{below}(c) b = own.F{below}(d)")
    model = onnx.load(path := saved(tmp_path, f"g (float[n] x) => (float[n] y) {body}"))
    large = onnx.numpy_helper.from_array(np.zeros(1 << 16, np.float32))
    model.functions[-1].node.append(onnx.helper.make_node("Constant", [], ["large"], value=large))
    onnx.save(model, path)
    with pytest.raises(mx.MXNetError, match="grows more than 16 times"):
        import_model(path)


@pytest.mark.parametrize("depth", [20, 1000])
def test_choices_cannot_nest_without_end(depth, tmp_path):
    def field(number, payload):
        length, size = bytearray(), len(payload)
        while size > 127:
            length.append(size & 127 | 128)
            size >>= 7
        return bytes([number << 3 | 2, *length, size]) + payload

    # By hand, since protobuf would not write what it refuses to read.
    graph = onnx.GraphProto(output=[onnx.ValueInfoProto(name="x")]).SerializeToString()
    node, branch = onnx.helper.make_node("If", ["x"], ["y"]), onnx.AttributeProto(name="then_branch", type=5)
    for _ in range(depth):
        graph = field(1, node.SerializeToString() + field(5, branch.SerializeToString() + field(6, graph)))
    path = saved(tmp_path, "g (bool x) => (bool y) { }")
    path.write_bytes(path.read_bytes() + field(7, graph))
    with pytest.raises(mx.MXNetError, match="deep"):
        import_model(path)


@pytest.mark.parametrize(
    "body",
    [
        "<int64 a = {0}, int64 b = {1000000000000}, int64 c = {1}> { y = Range(a, b, c) }",
        "<float[3] s = {1, 1, 1e12}> { y = Resize(x, , s) }",
        "<int64[1] n = {1000000000000}> { z = ConstantOfShape(n) s = Cast<to = 7>(z) y = Reshape(x, s) }",
    ],
)
def test_huge_tables_are_refused_before_they_are_made(body, tmp_path):
    with pytest.raises(mx.MXNetError, match="the limit is"):
        import_to_gluon(saved(tmp_path, f"g (float[1, 1, 2] x) => (float[n] y) {body}"))(mx.nd.ones((1, 1, 2)))


def test_any_damage_gives_a_model_or_a_clear_error(tmp_path):
    text = """g (float[n] x) => (float[n] y) <int64[2] s = {1, -1}> {
        a = Add(x, w) b = Reshape(a, s) c = Constant<value_float = 2.0>() d = Pow(b, c) y = Softmax<axis = 1>(d)
    }"""
    path, rng = saved(tmp_path, text, w=VALUES), np.random.default_rng(0)
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + rng.bytes(1) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                import_to_gluon(path)(mx.nd.ones(3)).asnumpy()
            except mx.MXNetError:
                refused += 1
    assert refused > len(whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "needs a later mxcy"),
        ({"inputs": 10**12}, "more than 100,000 tensors"),
        ({"outputs": [7]}, "damaged"),
        ({"steps": [["system", 1, [0], 1, {}]]}, "'system' is not supported"),
    ],
)
def test_a_damaged_program_in_a_symbols_file_is_refused(change, message, tmp_path):
    document = json.loads(import_model(saved(tmp_path, "g (float[n] x) => (float[n] y) { y = Erf(x) }"))[0].tojson())
    attrs = document["nodes"][1]["attrs"]
    attrs["program"] = json.dumps(json.loads(attrs["program"]) | change)
    with pytest.raises(mx.MXNetError, match=message):
        mx.sym.load_json(json.dumps(document))


def test_a_program_of_format_1_keeps_its_meaning():
    steps = [
        ["Constant", 1, [], 1, {"value": {"dtype": "int64", "shape": [2], "values": [-1, 1]}}],
        ["Reshape", 14, [0, 1], 1, {}],
    ]
    attrs = {"program": json.dumps({"format": 1, "inputs": 1, "steps": steps, "outputs": [2]}), "types": "(0, 0)"}
    nodes = [
        {"op": "null", "name": "x", "inputs": []},
        {"op": "_onnx", "name": "y", "attrs": attrs, "inputs": [[0, 0, 0]]},
    ]
    symbol = mx.sym.load_json(json.dumps({"nodes": nodes, "heads": [[1, 0, 0]]}))
    assert symbol.eval(x=mx.nd.array([1, 2]))[0].asnumpy().tolist() == [[1], [2]]
