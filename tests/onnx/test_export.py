import functools
import inspect

import numpy as np
import onnx
import pytest

import mxcy as mx
from mxcy import gluon, recommend, sym
from mxcy.onnx._export import saving
from mxcy.ops.operator import OPERATORS
from tests.onnx.models import arrays, assert_same, random, runtime
from tests.recommend.test_recommenders import make, tastes

# The first axis of each input is the batch.
INPUTS = {
    "x": lambda batch: random(batch, 4, 6, 6),
    "a": lambda batch: random(batch, 3, 4),
    "b": lambda batch: random(batch, 3, 4, seed=1),
    "m": lambda batch: random(batch, 4),
    "p": lambda batch: abs(random(batch, 4)) % 0.9 + 0.05,
    "ids": lambda batch: np.arange(batch * 3, dtype=np.float32).reshape(batch, 3) % 7 - 1,
    "n": lambda batch: np.arange(batch, dtype=np.float32) % 3 + 1,
    "whole": lambda batch: np.arange(batch * 4, dtype=np.int32).reshape(batch, 4) - 5,
}
TWO = "add sub mul div maximum minimum mod equal not_equal greater greater_equal lesser lesser_equal".split()  # noqa: SIM905
ONE = """abs arccos arcsin arcsinh arctan arctanh ceil cos cosh degrees erf exp expm1 floor log log10 log1p log2
    logical_not negative radians reciprocal relu rsqrt sigmoid sign sin sinh softsign sqrt square tan tanh ones_like
    zeros_like identity BlockGrad MakeLoss make_loss hard_sigmoid shape_array size_array""".split()  # noqa: SIM905
REDUCING = "sum", "mean", "prod", "max", "min", "norm", "argmax", "argmin"


def table():
    return sym.var("table", shape=(7, 5))


def steps(a):
    return a.swapaxes(0, 1)


CASES = [
    lambda p: [getattr(sym, name)(p) for name in ONE] + [sym.arccosh(p + 1), p**p, 2**p, p**2, p.clip(0.2, 0.5)],
    lambda a, b: [getattr(sym, f"broadcast_{name}")(a, b.slice_axis(1, 0, 1)) for name in TWO],
    lambda a, b: [getattr(sym, f"broadcast_logical_{name}")(a.relu(), b.relu()) for name in ("and", "or", "xor")],
    lambda a, b: [a + b, a - b, a * b, a / b, 1 - a, 2 / a, a % 0.7, 3 % a, a > 0, a <= b, sym.add_n(a, b, a)],
    lambda whole: [whole * 0.5, whole + 2, whole / 2, whole % 3, whole.astype("float32"), whole / (whole * 0 + 3)],
    lambda a, whole: [a % (a * 0), whole % (whole * 0), whole % 0, sym.clip(whole, 1, np.inf)],
    lambda whole: [(whole * 99991).degrees(), (whole * 99991).radians(), whole**-1, whole**3, 2**whole],
    lambda whole: [(whole % 3 - 1) ** whole, whole.relu(), (whole.astype("int64") * 2**31).relu()],
    lambda m, n: [sym.softmax(m, n - 0.5, use_length=True)],
    lambda a, b, n: [sym.where(a > 0, a, b), sym.where(n - 1, a, b), sym.cast_storage(a, "default")],
    lambda a: [sym.Activation(a, name) for name in ("relu", "sigmoid", "tanh", "softrelu", "softsign")],
    lambda a: [sym.LeakyReLU(a, act_type=name) for name in ("leaky", "elu", "selu", "gelu", "prelu")],
    lambda a: [getattr(sym, name)(a, axis=axis, keepdims=axis == 1) for name in REDUCING for axis in (None, 1, -1)],
    lambda a: [
        a.sum(1, exclude=True),
        a.norm(1, 2),
        a.sort(1),
        a.argsort(),
        a.topk(k=2, ret_typ="both"),
        sym.cumsum(a, 1),
    ],
    lambda a, b, m: [
        sym.batch_dot(a, b, True),
        sym.dot(m, m, transpose_b=True),
        sym.linalg.gemm2(a, b, False, True, 2),
    ],
    lambda a: [a.reshape(codes) for codes in ((0, -1), (-3, 0), (-2,), (0, -4, -1, 3, 0), (-1, 2, 2), (-4, 1, -1, -2))],
    lambda a, b: [
        sym.reshape(a, (-1, 0), True),
        a.flatten().reshape_like(b),
        a.expand_dims(-1).squeeze(3),
        a.transpose(),
    ],
    lambda a, b: [
        sym.concat(a, b, dim=-1),
        sym.stack(a, b, axis=1),
        a.split(3, 1, True),
        a.flip(0),
        a.tile((2, 1, 1, 2)),
    ],
    lambda a, x: [a.slice((None, 2), (None, None), (1, -1)), a.repeat(2, 1), a.repeat(2), x.slice_like(a, (0, 2))],
    lambda n, a: [(c := n.reshape((-1, 1, 1))).broadcast_like(a), c.broadcast_to((0, 2, 3)), c.broadcast_axes(1, 2)],
    lambda x: [x.pad(mode, (0, 0, 0, 0, 1, 2, 3, 0), 5) for mode in ("constant", "edge", "reflect")],
    lambda x: [x.space_to_depth(2), x.depth_to_space(2), sym.UpSampling(x, scale=2, sample_type="nearest")],
    lambda m: [
        sym.broadcast_add(m, sym.arange(4) + sym.ones(4) + sym.full(4, 2) + sym.linspace(0, 1, 4)),
        m + sym.zeros((0, 4)),
    ],
    lambda a: [sym.FullyConnected(a, num_hidden=2), sym.FullyConnected(a, num_hidden=2, no_bias=True, flatten=False)],
    lambda x, a: [
        sym.Convolution(x, kernel=(3, 2), stride=(2, 1), pad=(1, 0), dilate=(1, 2), num_filter=6, num_group=2),
        sym.Convolution(x, kernel=(2, 2), num_filter=3, layout="NHWC"),
        sym.Convolution(a, kernel=2, num_filter=3, no_bias=True),
        sym.Deconvolution(x, kernel=(3, 3), stride=(2, 2), pad=(1, 1), adj=(1, 0), num_filter=2, no_bias=False),
        sym.Deconvolution(x, kernel=(3, 3), stride=(2, 2), target_shape=(12, 11), num_filter=2),
    ],
    lambda x: [
        sym.Pooling(
            x, (3, 3), kind, whole, stride=(2, 2), pad=(1, 1), pooling_convention=rule, count_include_pad=counts
        )
        for kind in ("max", "avg")
        for whole, rule, counts in ((True, "valid", None), (False, "full", True), (False, "valid", False))
    ],
    lambda x: [
        sym.BatchNorm(x),
        sym.BatchNorm(x, fix_gamma=False, axis=-1),
        sym.LayerNorm(x),
        sym.LayerNorm(x, axis=1),
    ],
    lambda x: [sym.GroupNorm(x, num_groups=2), sym.InstanceNorm(x), sym.LRN(x, 0.1, nsize=3), sym.Dropout(x)],
    lambda x: [sym.L2Normalization(x, mode=mode) for mode in ("instance", "channel", "spatial")],
    lambda a, m, n: [a.softmax(axis=1, temperature=2), a.log_softmax(), m.softmax(n.astype("int32"), use_length=True)],
    lambda a: [sym.SoftmaxOutput(a, **each) for each in ({}, {"multi_output": True}, {"preserve_shape": True})],
    lambda m: [sym.LinearRegressionOutput(m), sym.LogisticRegressionOutput(m), sym.MAERegressionOutput(m)],
    lambda ids, a: [
        sym.Embedding(abs(ids), table(), 7, 5),
        a.take(ids, 2),
        a.take(ids, 1, "wrap"),
        a.pick(ids),
        ids.one_hot(4),
    ],
    lambda n, a: [sym.gather_nd(a, sym.stack(n * 0, n - 1))],
    lambda a, n: [f(steps(a), n, True) for f in (sym.SequenceMask, sym.SequenceLast, sym.SequenceReverse)],
    lambda a, n: [sym.SequenceMask(a, n, True, -1, 1), sym.SequenceLast(a, axis=1), sym.SequenceReverse(steps(a))],
    lambda ids: [
        sym.contrib.EmbeddingBag(abs(ids), table(), None, ids, 7, 5, mode, False, True) for mode in ("sum", "mean")
    ],
]


def graph_of(case):
    return sym.Group(case(*map(sym.var, inspect.signature(case).parameters)))


def compare(graph, folder, **settings):
    names = [name for name in graph.list_arguments() if name in INPUTS]
    shapes = {name: INPUTS[name](2).shape for name in names}
    types = {name: INPUTS[name](2).dtype for name in names}
    arguments, _, states = graph.infer_shape(**shapes)
    found = zip(graph.list_arguments() + graph.list_auxiliary_states(), arguments + states)
    others = {name: mx.nd.array(abs(random(*shape))) for name, shape in found if name not in names}
    weights = {name: each for name, each in others.items() if not name.endswith("label")}
    judge = runtime(mx.onnx.export_model(graph, weights, shapes, types, folder / "model.onnx", **settings))
    for batch in (2, 5) if settings.get("dynamic") else (2,):
        inputs = {name: INPUTS[name](batch) for name in names}
        arguments, _, _ = graph.infer_shape(**{name: each.shape for name, each in inputs.items()})
        values = {name: mx.nd.zeros(shape) for name, shape in zip(graph.list_arguments(), arguments)}
        values |= weights | dict(zip(inputs, arrays(*inputs.values())))
        assert_same(mx.nd.CachedOp(graph)(*map(values.get, graph.list_inputs())), judge(**inputs))


@pytest.mark.parametrize("case", CASES, ids=map(str, range(len(CASES))))
def test_operators_give_the_same_results_in_onnxruntime(case, tmp_path):
    compare(graph_of(case), tmp_path, dynamic=True)
    compare(graph_of(case), tmp_path, opset_version=21)


@pytest.mark.parametrize("opset", [7, 10, 12])
def test_an_older_opset_gives_the_same_results_or_is_refused(opset, tmp_path):
    assert set(mx.onnx.get_operator_support(opset)) <= set(mx.onnx.get_operator_support()) <= OPERATORS.keys()
    written = 0
    for graph in map(graph_of, CASES):
        try:
            compare(graph, tmp_path, opset_version=opset)
            written += 1
        except mx.MXNetError as error:
            assert f"opset {opset}" in str(error)
    assert written > len(CASES) // 3


def export_block(net, folder, inputs, patterns=None):
    net.hybridize()
    net(*arrays(*inputs))
    net.export(folder / "net")
    names = ["data"] if len(inputs) == 1 else [f"data{at}" for at in range(len(inputs))]
    path = mx.contrib.onnx.export_model(
        str(folder / "net-symbol.json"),
        str(folder / "net-0000.params"),
        {name: each.shape for name, each in zip(names, inputs)},
        {name: each.dtype for name, each in zip(names, inputs)},
        str(folder / "net.onnx"),
        dynamic=True,
        dynamic_input_shapes=patterns and dict(zip(names, patterns)),
    )
    return lambda *values: runtime(path)(**dict(zip(names, values)))


@pytest.mark.parametrize("name", ["resnet18_v1", "resnet18_v2", "mobilenet0.25", "mobilenetv2_0.25"])
def test_the_zoo_goes_out_and_comes_back(name, tmp_path):
    net = gluon.model_zoo.vision.get_model(name, classes=7)
    mx.random.seed(0)
    net.initialize(mx.init.MSRAPrelu("in", 0))
    judge, images = export_block(net, tmp_path, [random(1, 3, 32, 32)]), random(3, 3, 32, 32)
    scores = judge(images)
    # Well below how much the scores depend on the image.
    tolerance = scores[0].std(0).mean() / 100
    assert_same(net(*arrays(images)), scores, tolerance)
    assert_same(mx.contrib.onnx.import_to_gluon(tmp_path / "net.onnx")(*arrays(images)), scores, tolerance)


class Recurrent(gluon.HybridBlock):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def hybrid_forward(self, F, data, lengths, *states):
        outputs, last = self.layer(data, list(states), lengths)
        return outputs, *last


@pytest.mark.parametrize("kind", [gluon.rnn.LSTM, gluon.rnn.GRU, gluon.rnn.RNN])
def test_recurrent_layers_take_any_batch_and_length(kind, tmp_path):
    layer = kind(5, 2, layout="NTC", bidirectional=True, i2h_bias_initializer="uniform", h2h_bias_initializer="uniform")
    layer.initialize(mx.init.Normal(0.4))
    judge = export_block(layer, tmp_path, [random(2, 2, 3)], [(None, None, 3)])
    assert_same(layer(*arrays(random(4, 7, 3))), judge(random(4, 7, 3)))

    net = Recurrent(kind(5, 2, use_sequence_length=True))
    net.initialize(mx.init.Normal(0.4))
    inputs = [
        random(4, 3, 2),
        np.int32([4, 1, 2]),
        *(random(2, 3, 5, seed=at) for at in range(1 + (kind is gluon.rnn.LSTM))),
    ]
    assert_same(net(*arrays(*inputs)), export_block(net, tmp_path, inputs)(*inputs))


@pytest.mark.parametrize("bits", [None, 8, 4])
def test_ragged_bags_may_be_empty_and_quantized(bits, tmp_path):
    weight, (ids, offsets, factors) = mx.nd.array(random(9, 5)), map(sym.var, ("ids", "offsets", "factors"))
    weight = mx.nd.contrib.quantize_rows(weight, bits) if bits else weight
    lookup = functools.partial(sym.contrib.QuantizedEmbeddingBag, bits=bits) if bits else sym.contrib.EmbeddingBag
    graph = lookup(ids, sym.var("weight"), offsets, factors, 9, 5, "mean", True, True)
    path = mx.onnx.export_model(
        graph, {"weight": weight}, [(3,), (2,), (3,)], ["i8", "i8", "f4"], tmp_path / "m", dynamic=True
    )
    inputs = {"ids": np.array([1, 8, 1, 0, 4]), "offsets": np.array([0, 0, 3, 3, 4, 5]), "factors": random(5)}
    assert_same(graph.eval(weight=weight, **dict(zip(inputs, arrays(*inputs.values())))), runtime(path)(**inputs))


@pytest.mark.parametrize("name", ["mf", "bpr", "als", "two-tower", "popular"])
def test_recommenders_give_the_same_scores(name, tmp_path):
    rows = tastes(rated=name == "mf")
    rows = rows.with_features(items={item: [f"kind{item % 4}"] for item in range(60)}) if name == "two-tower" else rows
    model = make(name, epochs=1, dim=32).fit(rows)
    users, items = [3, 4, 79, 3, 0], [7, 7, 0, 59, 1]
    for _ in range(1 if name == "popular" else 2):
        model.export_onnx(tmp_path / "model.onnx")
        codes = {"users": np.int64(model.users.codes(users)), "items": np.int64(model.items.codes(items))}
        expected = model.predict(recommend.Interactions(users, items))
        np.testing.assert_allclose(runtime(tmp_path / "model.onnx")(**codes)[0], expected, 1e-4, 1e-6)
        if name != "popular" and not model._bits:
            model.quantize()


def test_skipgram_scores_pairs_of_words(tmp_path):
    model = recommend.SkipGram(dim=4, epochs=1, min_count=1).fit([["a", "b", "c", "d"]] * 20)
    model.export_onnx(tmp_path / "model.onnx")
    codes = {"centres": np.int64(model.items.codes(["a", "c"])), "contexts": np.int64(model.items.codes(["b", "a"]))}
    np.testing.assert_allclose(
        runtime(tmp_path / "model.onnx")(**codes)[0], model.predict([["a", "b"], ["c", "a"]]), 1e-4
    )


@pytest.mark.parametrize("name", ["linear", "fm", "wide-deep", "deepfm", "dlrm"])
def test_click_models_give_the_same_probabilities(name, tmp_path):
    rng = np.random.default_rng(0)
    lines = [f"{user % 2},u{user},i{item},{rng.random():.3f}" for user, item in rng.integers(9, size=(90, 2))]
    (log := tmp_path / "log.csv").write_text("\n".join(["label,user,item,price", *lines]))
    model = recommend.models()[name](epochs=2).fit(log)
    model.export_onnx(tmp_path / "model.onnx")
    judge = runtime(tmp_path / "model.onnx")
    scores = np.concatenate([judge(ids=ids, values=values)[0] for ids, values in model.inputs(log)])
    np.testing.assert_allclose(scores, model.predict(log), 1e-4)


def test_weights_beyond_what_protobuf_holds_go_into_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "MOST_INLINE_BYTES", 1000)
    weights = {"arg:fc_weight": random(300, 4), "arg:fc_bias": random(300)}
    graph = sym.FullyConnected(sym.var("m"), num_hidden=300, name="fc")
    path = mx.onnx.export_model(graph, weights, [(2, 4)], onnx_file_path=tmp_path / "m.onnx", run_shape_inference=True)
    assert path.stat().st_size < 1000 and onnx.load(path).graph.value_info
    expected = random(2, 4) @ random(300, 4).T + random(300)
    np.testing.assert_allclose(runtime(path)(random(2, 4))[0], expected, atol=1e-5)
    assert_same(mx.onnx.import_to_gluon(path)(*arrays(random(2, 4))), [expected])


@pytest.mark.parametrize(
    ("case", "settings", "message"),
    [
        (lambda a: [sym.gamma(a).diag()], {}, "cannot be exported to ONNX: diag, gamma"),
        (lambda a: [sym.Dropout(a, mode="always", name="noise")], {}, "Dropout 'noise'.*always"),
        (lambda a: [sym.erf(a)], {"opset_version": 7}, "Erf, which opset 7 lacks"),
        (lambda a: [a.relu()], {"opset_version": 6}, "between 7 and"),
        (lambda a: [sym.FullyConnected(a, num_hidden=2, name="fc")], {}, "lacks: a, fc_weight, fc_bias"),
        (lambda a: [a.relu()], {"dynamic": True, "dynamic_input_shapes": [(None, 9, 4)]}, "does not fit"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_old_file(case, settings, message, tmp_path):
    (path := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(mx.MXNetError, match=message):
        mx.onnx.export_model(graph_of(case), {}, [(2, 3, 4)], onnx_file_path=path, **settings)
    assert path.read_text() == "old"
