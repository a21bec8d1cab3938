import subprocess
import sys

import numpy as np
import onnx
import pytest

import mxcy as mx
from mxcy import autograd, gluon
from mxcy.contrib.onnx import get_model_metadata, import_model, import_to_gluon
from tests.onnx.models import arrays, assert_same, random, runtime, saved

# Attention with two heads, in which every shape is worked out from that of the input, as exporters write it.
ENCODER = """
encoder (int64[batch, steps] ids, bool[batch, steps] mask) => (float[batch, 3] logits)
<int64 zero = {0}, int64 one = {1}, int64[1] front = {0}, int64[2] heads = {2, -1}, int64[2] middle = {1, 2},
 float far = {-1e4}, float root = {2.0}> {
    shape = Shape(ids)
    steps = Gather(shape, one)
    positions = Range(zero, steps, one)
    words = Gather(table, ids)
    places = Gather(frozen, positions)
    x = Add(words, places)
    projected = MatMul(x, w)
    parts = Concat<axis = 0>(shape, heads)
    split = Reshape(projected, parts)
    q = Transpose<perm = [0, 2, 1, 3]>(split)
    k = Transpose<perm = [0, 2, 3, 1]>(split)
    products = MatMul(q, k)
    scaled = Div(products, root)
    visible = Unsqueeze(mask, middle)
    masked = Where(visible, scaled, far)
    shares = Softmax(masked)
    mixed = MatMul(shares, q)
    turned = Transpose<perm = [0, 2, 1, 3]>(mixed)
    whole = Shape(x)
    joined = Reshape(turned, whole)
    normal = LayerNormalization(joined, gain)
    pooled = ReduceMean<axes = [1], keepdims = 0>(normal)
    logits = Gemm<transB = 1>(pooled, out, bias)
}
"""
CONVNET = """
net (float[batch, 3, height, width] x) => (float[batch, 2] y) {
    c = Conv<pads = [1, 1, 1, 1]>(x, w)
    n = BatchNormalization(c, gain, shift, mean, variance)
    r = Relu(n)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
    a = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(p)
    g = GlobalAveragePool(a)
    features = Flatten(g)
    y = Gemm<transB = 1>(features, out)
}
"""


@pytest.fixture
def encoder(tmp_path):
    weights = {"table": random(11, 8), "w": random(8, 8) / 3, "gain": random(8), "out": random(3, 8), "bias": random(3)}
    path = saved(tmp_path, ENCODER, **weights)
    model = onnx.load(path)
    model.graph.node.insert(
        0, onnx.helper.make_node("Constant", [], ["frozen"], value=onnx.numpy_helper.from_array(random(16, 8)))
    )
    onnx.save(model, path)
    return path


def sentences(batch, steps):
    ids = np.random.default_rng(steps).integers(11, size=(batch, steps))
    return ids, np.arange(steps) <= np.arange(batch)[:, None] % steps + 1


def test_any_batch_size_and_length_give_the_results_of_onnxruntime(encoder):
    net, judge = import_to_gluon(encoder, mx.cpu()), runtime(encoder)
    # More kinds of input than are compiled at once.
    for shape in [(1, 1), (2, 5), (3, 16), (7, 2), (4, 4), (5, 3), (5, 3)]:
        assert_same(net(*arrays(*sentences(*shape))), judge(*sentences(*shape)))
    with pytest.raises(mx.MXNetError, match="outside"):
        net(*arrays(np.full((1, 2), 11), np.ones((1, 2), bool))).asnumpy()


def test_shape_arithmetic_is_inferred_and_compiled_away(encoder):
    symbol, weights, states = import_model(encoder)
    assert (set(weights), set(states)) == ({"table", "w", "gain", "out", "bias"}, {"frozen"})
    assert symbol.infer_shape(ids=(6, 4), mask=(6, 4))[1] == [(6, 3)]
    executor = symbol.simple_bind(mx.cpu(), "null", ids=(6, 4), mask=(6, 4))
    executor.copy_params_from(weights, states)
    outputs = executor.forward(**dict(zip(("ids", "mask"), arrays(*sentences(6, 4)))))
    assert_same(outputs, runtime(encoder)(*sentences(6, 4)))
    assert executor.debug_str().count("task") == 1


def test_gradients_are_those_that_differences_in_onnxruntime_give(encoder):
    net, inputs = import_to_gluon(encoder), sentences(3, 4)
    with autograd.record():
        total = net(*arrays(*inputs)).square().sum()
    total.backward()
    for name in ("table", "w", "gain", "bias"):
        parameter, totals = net.collect_params()[name], []
        direction = random(*parameter.shape, seed=1)
        for step in (1e-3, -1e-3):
            model = onnx.load(encoder)
            tensor = next(each for each in model.graph.initializer if each.name == name)
            tensor.raw_data = (parameter.data().asnumpy() + step * direction).tobytes()
            totals.append(np.square(runtime(model.SerializeToString())(*inputs)[0], dtype=np.float64).sum())
        slope = (parameter.grad().asnumpy() * direction).sum()
        assert slope == pytest.approx((totals[0] - totals[1]) / 2e-3, rel=0.02, abs=0.02)


def test_a_model_is_fine_tuned_saved_loaded_and_exported_again(encoder, tmp_path):
    net, inputs = import_to_gluon(encoder), sentences(12, 5)
    frozen, labels = net.collect_params()["frozen"].data().asnumpy(), mx.nd.array(inputs[0][:, 0] % 3)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.05, "wd": 1e-4})
    for _ in range(60):
        with autograd.record():
            loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(*arrays(*inputs)), labels)
        loss.backward()
        trainer.step(12)
    assert loss.mean().asscalar() < 0.1
    np.testing.assert_array_equal(net.collect_params()["frozen"].data().asnumpy(), frozen)

    net.export(tmp_path / "tuned")
    files, others = (tmp_path / "tuned-symbol.json", tmp_path / "tuned-0000.params"), sentences(2, 9)
    loaded = gluon.SymbolBlock.imports(files[0], ["ids", "mask"], files[1])
    shapes, types = {"ids": (1, 3), "mask": (1, 3)}, {"ids": np.int64, "mask": bool}
    path = mx.onnx.export_model(*files, shapes, types, tmp_path / "again.onnx", False, True, [(None, None)] * 2)
    for each in (net, loaded):
        assert_same(each(*arrays(*others)), runtime(path)(ids=others[0], mask=others[1]))
    # A saved model needs no onnx package.
    program = f"import sys; sys.modules['onnx'] = None; import mxcy as mx; s = mx.sym.load({str(files[0])!r})"
    subprocess.run([sys.executable, "-c", f"{program}; s.infer_shape(ids=(2, 3), mask=(2, 3))"], check=True)


def test_a_convnet_becomes_mxnets_operators_and_gets_a_new_head(tmp_path):
    vectors = {name: abs(random(4, seed=at)) for at, name in enumerate(("gain", "shift", "mean", "variance"))}
    path = saved(tmp_path, CONVNET, w=random(4, 3, 3, 3), out=random(2, 4), **vectors)
    assert_same(import_to_gluon(path)(*arrays(random(2, 3, 9, 7))), runtime(path)(random(2, 3, 9, 7)))
    assert get_model_metadata(path) == {
        "input_tensor_data": [("x", (0, 3, 0, 0))],
        "output_tensor_data": [("y", (0, 2))],
    }
    symbol, weights, states = import_model(path)
    assert "_onnx" not in symbol.tojson() and set(states) == {"mean", "variance"}

    features = symbol.get_internals()["features_output"]
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(features, num_hidden=2), name="softmax"), ["x"])
    labels = np.arange(16) % 2
    batches = mx.io.NDArrayIter({"x": random(16, 3, 4, 4) + np.float32(labels)[:, None, None, None]}, labels, 8)
    del weights["out"]
    module.fit(
        batches,
        arg_params=weights,
        aux_params=states,
        allow_missing=True,
        optimizer="adam",
        num_epoch=20,
        optimizer_params={"learning_rate": 0.05},
    )
    assert module.score(batches, "acc")[0][1] == 1


def test_shapes_that_depend_on_values_run_and_train_without_a_plan(tmp_path):
    text = """g (float[n] x) => (float[m] y) <float zero = {0}> {
        scaled = Mul(x, w)
        keep = Greater(x, zero)
        y = Compress(scaled, keep)
    }"""
    net = import_to_gluon(saved(tmp_path, text, w=np.float32([2])))
    for values, kept in (([1, -2, 3], [1, 3]), ([-1, -2, 5], [5])):
        with autograd.record():
            y = net(mx.nd.array(values))
        y.backward()
        assert y.asnumpy().tolist() == [2 * each for each in kept]
        assert net.collect_params()["w"].grad().asscalar() == sum(kept)


IMAGE, STEPS = random(2, 4, 6, 5), random(4, 2, 3)
LENGTHS = "<int32[2] lengths = {4, 2}>"
OLDER_AND_RARER = [
    (7, "{ y = Softmax(x) }", IMAGE),
    (7, "{ y = Upsample<scales = [1.0, 1.0, 2.0, 3.0], mode = 'linear'>(x) }", IMAGE),
    (7, "{ c = Clip<min = -0.5>(x) p = Pad<pads = [0, 0, 1, -1, 0, 0, 2, 1], value = 3.0>(c) "
        "y, m = Dropout(p) }", IMAGE),
    (9, "{ s = Slice<starts = [1], ends = [99], axes = [1]>(x) a, y = Split<split = [1, 2], axis = 1>(s) }", IMAGE),
    (9, "{ u = Unsqueeze<axes = [0]>(x) t, i = TopK<k = 2>(u) y = ReduceSum<axes = [0, 2]>(t) }", IMAGE),
    (10, "<float[4] scales = {1, 1, 1.5, 2}> { y = Resize(x, scales) }", IMAGE),
    (11, "{ y = LogSoftmax<axis = 2>(x) }", IMAGE),
    (13, "<int64[1] s = {-1}, int64[1] e = {-99}, int64[1] a = {2}, int64[1] d = {-2}> "
         "{ y = Slice(x, s, e, a, d) }", IMAGE),
    (13, "{ y = Einsum<equation = 'b...ij,b...kj,b...kl->l...i'>(x, x, x) }", IMAGE / 4),
    (17, "{ y = AveragePool<kernel_shape = [3, 2], pads = [1, 0, 0, 1], count_include_pad = 1>(x) }", IMAGE),
    (17, "{ y = AveragePool<kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1, count_include_pad = 1>(x) }",
     IMAGE),
    (17, "{ y = own.Twice<slope = 0.3>(x) } <domain: 'own', opset_import: ['': 17]> Twice <slope> (a) => (b) "
         "{ c = LeakyRelu<alpha: float = @slope>(a) b = Add(c, c) }", IMAGE),
    (17, "<int64 limit = {100}> { n = Size(x) big = Greater(n, limit) y = If(big) <then_branch = a () => (float[] p) "
         "{ p = Neg(x) }, else_branch = b () => (float[] q) { q = Abs(x) }> }", IMAGE),
    (14, LENGTHS + "{ y = LSTM<hidden_size = 2, direction = 'bidirectional'>(x, w8, r8, , lengths) }", STEPS),
    (14, LENGTHS + "{ s, y = GRU<hidden_size = 2, direction = 'reverse', linear_before_reset = 1>"
                   "(x, w6, r6, b12, lengths) }", STEPS),
    (7, "{ y = GRU<hidden_size = 2, clip = 0.5, activations = ['HardSigmoid', 'Elu'], activation_alpha = [0.3, 0.6], "
        "activation_beta = [0.4]>(x, w6, r6, b12) }", STEPS),
]  # fmt: skip


@pytest.mark.parametrize(("opset", "body", "x"), OLDER_AND_RARER)
def test_what_the_node_cases_leave_out_is_computed_and_written_back(opset, body, x, tmp_path):
    shapes = {"w8": (2, 8, 3), "r8": (2, 8, 2), "w6": (1, 6, 3), "r6": (1, 6, 2), "b12": (1, 12)}
    weights = {name: random(*shape) for name, shape in shapes.items() if name in body}
    path = saved(tmp_path, f"g (float[] x) => (float[] y) {body}".replace("'", '"'), opset, **weights)
    net, given = import_to_gluon(path), mx.nd.array(x)
    given.attach_grad()
    with autograd.record():
        y = net(given)
    y.backward()
    assert_same(y, runtime(path)(x))
    assert np.isfinite(given.grad.asnumpy()).all()
    symbol, *params = import_model(path)
    assert_same(y, runtime(mx.onnx.export_model(symbol, params, [x.shape], onnx_file_path=tmp_path / "again.onnx"))(x))


@pytest.mark.download
def test_minilm_matches_onnxruntime_and_learns():
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    net, judge = import_to_gluon(path), runtime(path)
    for batch, steps in ((1, 7), (3, 33)):
        ids = np.random.default_rng(0).integers(1000, 20000, (batch, steps))
        inputs = ids, np.int64(np.arange(steps) < steps - 4 * np.arange(batch)[:, None]), np.zeros_like(ids)
        np.testing.assert_allclose(net(*arrays(*inputs)).asnumpy(), judge(*inputs)[0], rtol=0, atol=1e-4)
    trainer, losses = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 1e-4}), []
    for _ in range(4):
        with autograd.record():
            loss = (net(*arrays(*inputs))[:, 0, 0] - mx.nd.array([1, -1, 1])).square().sum()
        loss.backward()
        trainer.step(1)
        losses.append(loss.asscalar())
    assert losses[-1] < losses[0] / 2
