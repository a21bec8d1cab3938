import copy
import json
import pickle

import numpy as np
import pytest

import mxcy as mx
from mxcy import MXNetError, sym
from tests.symbol_models import FIXTURES, MODELS, build, convnet, facts, towers


def ours(model):
    return build(model, mx)[0]


def saved_by_mxnet(model):
    return sym.load(FIXTURES / f"{model.__name__}-symbol.json")


def reloaded(model):
    return sym.load_json(ours(model).tojson())


@pytest.mark.parametrize("source", [ours, saved_by_mxnet, reloaded])
@pytest.mark.parametrize("model", MODELS)
def test_names_shapes_and_a_training_step_agree_with_mxnet(model, source):
    expected = json.loads((FIXTURES / f"{model.__name__}-facts.json").read_text())
    found = facts(mx, source(model), build(model, mx)[1])
    values, expected_values = found.pop("values"), expected.pop("values")
    assert found == expected
    assert values.keys() == expected_values.keys()
    for name, answer in expected_values.items():
        np.testing.assert_allclose(values[name], answer, 1e-4, 2e-5, err_msg=name)


@pytest.mark.parametrize("model", [convnet, towers])
def test_the_written_graph_is_the_one_that_mxnet_writes(model):
    def skeleton(text):
        document = json.loads(text)
        return document | {"nodes": [(node["op"], node["name"], node["inputs"]) for node in document["nodes"]]}

    assert skeleton(ours(model).tojson()) == skeleton((FIXTURES / f"{model.__name__}-symbol.json").read_text())


def test_attributes_are_text_and_defaults_are_left_out():
    a = sym.var("a")
    net = sym.concat(a.astype("float64"), sym.Dropout(a, p=0.25), a * (2**60 + 1), a.slice_axis(0, 1), dim=1)
    assert [node.get("attrs") for node in json.loads(net.tojson())["nodes"]] == [
        None,
        {"dtype": "float64"},
        {"p": "0.25"},
        {"scalar": "1152921504606846977"},
        {"axis": "0", "begin": "1", "end": "None"},
        {"num_args": "4"},
    ]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_hold_the_same_graph(duplicate):
    net = ours(convnet)
    assert duplicate(net).tojson() == net.tojson()


def test_any_name_survives_a_file(tmp_path):
    name = 'größe "1"\\\n\t\x01'
    sym.exp(sym.var(name)).save(tmp_path / "net.json")
    assert sym.load(tmp_path / "net.json").list_inputs() == [name]
    assert [path.name for path in tmp_path.iterdir()] == ["net.json"]


def test_a_file_that_an_editor_gave_a_byte_order_mark_loads(tmp_path):
    (tmp_path / "net.json").write_text(sym.var("größe").tojson(), encoding="utf-8-sig", newline="\r\n")
    assert sym.load(tmp_path / "net.json").name == "größe"


def test_a_cut_off_file_is_refused_by_name(tmp_path):
    (tmp_path / "net.json").write_text(ours(towers).tojson()[:300])
    with pytest.raises(MXNetError, match=r"net\.json: This is not a symbol's JSON"):
        sym.load(tmp_path / "net.json")


def document(top=(), **changes):
    last = {"op": "sum", "name": "total", "inputs": [[0, 0, 0]], **changes}
    return json.dumps({"nodes": [{"op": "null", "name": "a", "inputs": []}, last], "heads": [[1, 0, 0]], **dict(top)})


BAD_FILES = {
    "must be an object": "[1, 2]",
    "not a symbol's JSON": "[" * 100_000,
    '"nodes" must be a list, not missing': "{}",
    "'extra' is not part": document({"extra": 1}),
    "no outputs": document({"heads": []}),
    r"\[1, 1\] is not": document({"heads": [[1, 1]]}),
    "mxnet_version": document({"attrs": {"mxnet_version": "1.9"}}),
    r"Node 1 \('total'\): there is no operator 'Warp'": document(op="Warp"),
    "no operator '_view'": document(op="_view"),
    "'colour' is not part": document(colour="red"),
    r"\[1, 0, 0\] is not .* an earlier node": document(inputs=[[1, 0, 0]]),
    r"\[-1, 0\] is not": document(inputs=[[-1, 0]]),
    "needs the inputs": document(inputs=[[0, 0], [0, 0]]),
    "variable cannot have inputs": document(op="null"),
    "'axis' must be a string": document(attrs={"axis": 1}),
    "no attribute 'axes'": document(attrs={"axes": "1"}),
    "no attribute '_training'": document(op="Dropout", attrs={"_training": "True"}),
    "axis cannot be": document(attrs={"axis": "print(1)"}),
    "axis cannot be|nested too deeply": document(attrs={"axis": "-" * 100_000 + "1"}),
    "num_args is '2'": document(op="add_n", attrs={"num_args": "2"}),
    "not among the inputs": document(attrs={"weight_lr_mult": "2"}),
    "more than 500000 outputs": document(op="SliceChannel", attrs={"num_outputs": "600000"}),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_malformed_file_is_refused_with_the_cause(message):
    with pytest.raises(MXNetError, match=message):
        sym.load_json(BAD_FILES[message])
