import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import scipy.special

import mxcy as mx
from mxcy import autograd, nd, sym
from mxcy.contrib.quantization import quantize_net
from mxcy.gluon import nn
from mxcy.infer import Classifier, Predictor

WEIGHT = np.array([[1, 0], [0, 1], [-1, -2]], "float32")
ROWS = np.array([[2, 1], [0, 3], [-1, -1], [0.5, 0.25], [1, 4]])
LINEAR = sym.FullyConnected(sym.var("data"), num_hidden=3, no_bias=True, name="layer")
PARAMS = {"layer_weight": WEIGHT}


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.fixture(params=["float32", "int8"])
def convnet(request, rng, tmp_path):
    """A network for images of any size, exported to `tmp_path / "net"`."""
    net, images = nn.HybridSequential(), nd.array(rng.normal(size=(4, 3, 12, 12)))
    net.add(nn.Conv2D(16, 3), nn.BatchNorm(), nn.Activation("relu"), nn.Conv2D(16, 3), nn.Conv2D(16, 3))
    net.add(nn.GlobalAvgPool2D(), nn.Dropout(0.5), nn.Dense(5))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    net(images)
    if request.param == "int8":
        net = quantize_net(net, calib_data=images, calib_mode="naive")
        net(images)
    net.export(tmp_path / "net")
    return net


def test_files_and_bytes_give_the_networks_outputs_at_any_size(convnet, rng, tmp_path):
    files = tmp_path / "net-symbol.json", tmp_path / "net-0000.params"
    from_bytes = Predictor(*(file.read_bytes() for file in files), batch_size=2)
    for predictor in (Predictor.load(tmp_path / "net"), Predictor(*map(str, files), mx.cpu(1)), from_bytes):
        for shape in ((1, 3, 12, 12), (5, 3, 9, 20)):
            images = rng.normal(size=shape)
            assert_close(predictor.predict(images), convnet(nd.array(images)).asnumpy())


def test_eight_threads_give_the_bits_of_one(convnet, rng, tmp_path, lane):
    requests = [rng.normal(size=(1 + number % 2, 3, 12, 12 + number % 3)) for number in range(64)]
    serial = list(map(Predictor.load(tmp_path / "net").predict, requests))
    with ThreadPoolExecutor(8) as pool:
        for found, expected in zip(pool.map(Predictor.load(tmp_path / "net").predict, requests), serial):
            np.testing.assert_array_equal(found, expected)


def test_sizes_share_their_prepared_weights(convnet, tmp_path):
    predictor = Predictor.load(tmp_path / "net")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(predictor.predict, [np.ones((batch, 3, 12, 12)) for batch in range(1, 9)]))
    preparations = [program._preparation for program in predictor._function._programs.values()]
    if not any(preparations):
        pytest.skip("without oneDNN, float32 weights are used as they are")
    arrays = [predictor._weights.get(entry.node.name) for entry in predictor._variables]
    forms = [preparation(arrays) for preparation in preparations]
    assert len(forms) == 8
    count = len({id(array) for each in forms for array in each})
    # On some processors, oneDNN chooses another layout for some sizes.
    assert count <= 2 * len(forms[0])

    gc.collect()
    held = len(mx.graph.prepare._shared)
    del predictor, preparations, forms
    gc.collect()
    assert len(mx.graph.prepare._shared) == held - count


def test_programs_that_share_prepared_weights_all_see_a_change(rng):
    net, batches = nn.Conv2D(16, 3, use_bias=False), [nd.array(rng.normal(size=(n, 16, 8, 8))) for n in (1, 2)]
    net.initialize()
    net.hybridize()
    before = [net(batch).asnumpy() for batch in batches]
    net.weight.data()[:] *= 2
    for batch, old in zip(batches, before):
        assert_close(net(batch).asnumpy(), 2 * old)


def test_a_bad_request_fails_alone(lane):
    lookup = sym.Embedding(sym.var("ids"), input_dim=3, output_dim=2, name="layer")
    predictor = Predictor(lookup, PARAMS)
    with ThreadPoolExecutor(8) as pool:
        answers = [pool.submit(predictor.predict, [number % 4]) for number in range(80)]
    for number, answer in enumerate(answers):
        if number % 4 == 3:
            assert "id 3" in str(answer.exception())
        else:
            assert_close(answer.result(), WEIGHT[[number % 4]])


def test_the_callers_training_mode_and_later_writes_do_not_matter():
    weight = nd.array(WEIGHT)
    predictor = Predictor(sym.Dropout(LINEAR, p=0.9), {"arg:layer_weight": weight})
    weight[:] = 0
    with autograd.record():
        assert_close(predictor.predict(ROWS), ROWS @ WEIGHT.T)


@pytest.mark.parametrize(
    ("head", "expect"),
    [
        (sym.SoftmaxOutput, lambda x: scipy.special.softmax(x, 1)),
        (sym.LogisticRegressionOutput, scipy.special.expit),
        (sym.SVMOutput, lambda x: x),
    ],
)
def test_a_module_checkpoint_needs_no_labels(head, expect, tmp_path):
    graph = head(LINEAR, sym.var("label").reshape((-1,)), name="head")
    mx.model.save_checkpoint(tmp_path / "net", 7, graph, {"layer_weight": nd.array(WEIGHT)}, {})
    predictor = Predictor.load(tmp_path / "net", 7, outputs=["head", "layer_output"])
    assert (predictor.input_names, predictor.output_names) == (["data"], ["head_output", "layer_output"])
    out, inner = predictor.predict(data=nd.array(ROWS))
    assert_close(inner, ROWS @ WEIGHT.T)
    assert_close(out, expect(inner))


def test_inputs_go_by_position_or_name():
    predictor = Predictor(sym.var("a") - sym.var("b"), {}, inputs=["b", "a"], batch_size=1)
    assert predictor.predict([1, 2], [5, 5]).tolist() == predictor.predict([1, 2], a=[5, 5]).tolist() == [4, 3]
    with pytest.raises(TypeError, match=r"takes \['b', 'a'\]"):
        predictor.predict([1], [2], b=[3])
    with pytest.raises(ValueError, match="lengths differ"):
        predictor.predict([1, 2], [1])


@pytest.mark.parametrize("form", [scipy.sparse.coo_array, np.asarray, lambda x: nd.array(x).tostype("csr")])
def test_a_sparse_model_takes_any_form_of_rows(form):
    graph = sym.dot(sym.var("data", stype="csr"), sym.var("w", stype="row_sparse"))
    predictor = Predictor(graph, {"w": nd.array(WEIGHT.T).tostype("row_sparse")}, batch_size=2)
    assert_close(predictor.predict(form(ROWS)), ROWS @ WEIGHT.T)


@pytest.mark.parametrize("dtype", ["int64", "uint32", "float64"])
def test_ids_that_float32_cannot_hold_stay_exact(dtype):
    table = np.zeros((2**24 + 2, 1), "int8")
    table[-1] = 7
    predictor = Predictor(sym.take(sym.var("table"), sym.var("ids")), {"table": table})
    assert predictor.predict(np.array([2**24 + 1, 2**24], dtype)).tolist() == [[7], [0]]


def test_inputs_get_the_models_type_or_are_refused():
    assert Predictor(sym.var("x") / 2, {}).predict([1, 3]).tolist() == [0.5, 1.5]
    assert Predictor(LINEAR, {"layer_weight": WEIGHT.astype("float16")}).predict(ROWS).dtype == np.float16
    for dtype, value in [("int32", 0.5), ("int32", 2**40), ("uint8", -1), ("float32", 2**24 + 1), ("int64", np.nan)]:
        with pytest.raises(mx.MXNetError, match=f"'x' as {dtype}, which cannot hold {value}"):
            Predictor(sym.var("x", dtype=dtype) * 2, {}).predict([value])


def test_no_rows_give_no_rows():
    assert Predictor(LINEAR, PARAMS, batch_size=2).predict(ROWS[:0]).shape == (0, 3)
    assert Classifier(LINEAR, PARAMS).classify(ROWS[:0]) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Predictor(LINEAR, PARAMS).predict(ROWS.T), "in 'layer'"),
        (lambda: Predictor(LINEAR, PARAMS).predict([["a", "b"]]), "'data' must hold numbers"),
        (lambda: Predictor(LINEAR, {"0.weight": WEIGHT}), "save_parameters"),
        (lambda: Predictor(LINEAR, {}, inputs="data"), "without a value are .*layer_weight"),
        (lambda: Predictor(LINEAR, PARAMS, outputs="nothing"), "must name outputs"),
        (lambda: Predictor(LINEAR, PARAMS, batch_size=0), "batch_size must be"),
        (lambda: Predictor(LINEAR, PARAMS, "gpu"), "must be a context"),
        (lambda: Predictor(LINEAR.sum(0), PARAMS, batch_size=2).predict(ROWS), "a row for each example"),
        (lambda: Predictor(LINEAR, b"short"), "The buffer"),
        (lambda: Predictor(b"{", PARAMS), "JSON"),
        (lambda: Classifier(sym.Group([LINEAR, LINEAR * 2]), PARAMS), "one output"),
        (lambda: Classifier(LINEAR, PARAMS, labels="ab").classify(ROWS), "No such file"),
        (lambda: Classifier(LINEAR, PARAMS, labels=["a", "b"]).classify(ROWS), "3 classes, and there are 2 labels"),
        (lambda: Classifier(LINEAR, PARAMS).classify([[1, 2], [np.nan, 2]]), "example 1 are not finite"),
        (lambda: Classifier(LINEAR, PARAMS).classify(ROWS, top_k=-1), "top_k must be"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((mx.MXNetError, ValueError, TypeError, OSError), match=message):
        call()


@pytest.mark.parametrize("head", [sym.identity, sym.SoftmaxOutput, sym.log_softmax, lambda x: x.softmax().flatten()])
def test_a_classifier_applies_softmax_once(head):
    expected = scipy.special.softmax(ROWS @ WEIGHT.T, 1)
    results = Classifier(head(LINEAR), PARAMS, labels=["a", "b", "c"]).classify(ROWS, top_k=2)
    assert ["".join(each.label for each in row) for row in results] == ["ab", "ba", "ca", "ab", "ba"]
    assert_close([[each.score for each in row] for row in results], np.sort(expected)[:, :0:-1])


@pytest.mark.parametrize("head", [sym.identity, sym.sigmoid])
def test_a_single_score_stands_for_two_classes(head):
    [[first, second]] = Classifier(head(sym.var("score")), {}).classify([[-np.log(3)]])
    assert (first, second) == ((0, pytest.approx(0.75)), (1, pytest.approx(0.25)))


def test_raw_scores_and_labels_from_a_file(tmp_path):
    path = tmp_path / "labels.txt"
    path.write_bytes("\ufeffcafé au lait \r\ntea\r\nwater\r\n\r\n".encode())
    results = Classifier(LINEAR, PARAMS, labels=path, softmax=False).classify(ROWS[:1], top_k=None)
    assert results == [[("café au lait", 2), ("tea", 1), ("water", -4)]]
    for contents, message in [(b"a\n\nb", "line 2"), ("a\nb\nc".encode("utf-16"), "not UTF-8")]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            Classifier(LINEAR, PARAMS, labels=path)
