"""Programs on MXNet's older interfaces, which run on MXNet and on mxcy alike. Each gets the library and a folder.

To renew their results, run `python -m tests.older.programs` with MXNet 1.9.1.
"""

import importlib
import json
import random
import struct
import tempfile
import threading
import warnings
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from tests.comparison.observing import summary

RECORDING = Path(__file__).with_name("from_mxnet.json")
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def drawn(mx, *shape, seed=0):
    return mx.nd.array(np.random.RandomState(seed).uniform(-1, 1, shape))


def stacked(rnn, *cells):
    stack = rnn.SequentialRNNCell()
    for cell in cells:
        stack.add(cell)
    return stack


def flat(values):
    return [x for each in values for x in flat(each)] if isinstance(values, list) else [values]


IMAGES = (2, 2, 4, 5)
CELLS = {
    "rnn": lambda rnn: rnn.RNNCell(3, "relu"),
    "lstm": lambda rnn: rnn.LSTMCell(3),
    "gru": lambda rnn: rnn.GRUCell(3),
    "fused_lstm": lambda rnn: rnn.FusedRNNCell(3, 2, bidirectional=True, get_next_state=True),
    "fused_gru": lambda rnn: rnn.FusedRNNCell(3, 2, "gru"),
    "unfused": lambda rnn: rnn.FusedRNNCell(3, 2, "rnn_tanh", True).unfuse(),
    "stack": lambda rnn: stacked(rnn, rnn.ResidualCell(rnn.GRUCell(4)), rnn.DropoutCell(0), rnn.LSTMCell(2)),
    "zoneout": lambda rnn: rnn.ZoneoutCell(rnn.LSTMCell(3)),
    "both_fused": lambda rnn: rnn.BidirectionalCell(rnn.FusedRNNCell(2, prefix="l_"), rnn.FusedRNNCell(2, prefix="r_")),
    "conv_rnn": lambda rnn: rnn.ConvRNNCell(IMAGES, 2, i2h_stride=(2, 1)),
    "conv_lstm": lambda rnn: rnn.ConvLSTMCell(IMAGES, 2, h2h_dilate=(2, 1)),
    "conv_gru": lambda rnn: rnn.ConvGRUCell(IMAGES, 2, i2h_kernel=(1, 2), activation="tanh"),
}


def unrolled(mx, name, layout, merge):
    cell, step = CELLS[name](mx.rnn), IMAGES if "conv" in name else (2, 4)
    outputs, states = cell.unroll(3, mx.sym.var("data"), layout=layout, merge_outputs=merge)
    graph = mx.sym.Group([x * 1 for x in flat([outputs, states])])
    executor = graph.simple_bind(mx.cpu(), data=(3, *step) if layout == "TNC" else (step[0], 3, *step[1:]))
    for seed, (_, array) in enumerate(sorted(executor.arg_dict.items())):
        array[:] = drawn(mx, *array.shape, seed=seed)
    results = executor.forward(is_train=True)
    executor.backward([drawn(mx, *result.shape) for result in results])
    unpacked = cell.unpack_weights(executor.arg_dict)
    return cell.state_shape, results, executor.grad_dict, unpacked, cell.pack_weights(unpacked)


for _at, _name in enumerate(CELLS):
    PROGRAMS[f"{_name}_cell"] = lambda mx, folder, name=_name, at=_at: [
        unrolled(mx, name, layout, merge) for layout, merge in [("NTC", True), ("TNC", (False, None)[at % 2])]
    ]


@program
def a_fused_checkpoint_loads_into_plain_cells(mx, folder):
    fused = mx.rnn.FusedRNNCell(3, 2)
    graph, _ = fused.unroll(2, mx.sym.var("data"), merge_outputs=True)
    weights = {"lstm_parameters": drawn(mx, *graph.infer_shape(data=(1, 2, 4))[0][1])}
    save = mx.rnn.do_rnn_checkpoint(fused, f"{folder}/net", 2)
    for epoch in range(3):
        save(epoch, graph, weights, {})
    return sorted(x.name for x in folder.iterdir()), mx.rnn.load_rnn_checkpoint(fused.unfuse(), f"{folder}/net", 2)[1]


@program
def sentences_in_buckets(mx, folder):
    words = [list("abcde"[at % 3 : at % 3 + 1 + at % 4]) for at in range(30)]
    sentences, vocabulary = mx.rnn.encode_sentences(words, invalid_label=0)
    found = [sentences, vocabulary]
    for layout, buckets in ("NT", None), ("TN", [2, 3, 9]):
        batches = mx.rnn.BucketSentenceIter(sentences, 4, buckets, 0, layout=layout, dtype="int32")
        found += [batches.default_bucket_key, list(batches.provide_label[0])]
        found += [(each.bucket_key, each.data, each.label, list(each.provide_data[0])) for each in batches]
    return found


@program
def feed_forward(mx, folder):
    x = drawn(mx, 22, 3).asnumpy()
    y = (x.sum(1) > 0).astype("float32")
    graph = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc"), name="softmax")
    settings = {"learning_rate": 0.3, "momentum": 0.5, "wd": 0.1, "arg_params": {"fc_weight": drawn(mx, 2, 3)}}
    epochs = []
    model = mx.model.FeedForward.create(
        graph,
        mx.io.NDArrayIter(x[:20], y[:20], 5),
        num_epoch=3,
        epoch_size=3,
        numpy_batch_size=8,
        epoch_end_callback=lambda epoch, *rest: epochs.append(epoch),
        **settings,
    )
    model.save(f"{folder}/net")
    loaded = mx.model.FeedForward.load(f"{folder}/net", 3, num_epoch=4, learning_rate=0.1)
    found = [epochs, model.arg_params, model.predict(x), loaded.predict(mx.io.NDArrayIter(x, y, 5), return_data=True)]
    found.append(float(loaded.score(mx.io.NDArrayIter(x, y, 11))))
    loaded.fit(x, y, eval_data=(x, y))
    return [*found, loaded.arg_params]


@program
def registry(mx, folder):
    class Shape:
        def __init__(self, size=1):
            self.size = size

    register, create = (get(Shape, "shape") for get in (mx.registry.get_register_func, mx.registry.get_create_func))
    mx.registry.get_alias_func(Shape, "shape")("Box", "cube")(register(type("Square", (Shape,), {})))
    made = [create("SQUARE", 2), create(shape="box", size=3), create('["cube", {"size": 4}]'), create(Shape(5))]
    made += [create({"shape": "box", "size": 6}), create('{"shape": "box"}')]
    known = "xavier" in mx.registry.get_registry(mx.init.Initializer)
    return [each.size for each in made], sorted(mx.registry.get_registry(Shape)), known


@program
def word_vectors(mx, folder):
    text = importlib.import_module(f"{mx.__name__}.contrib.text")
    (folder / "one.vec").write_text("3 2\nthe 0.5 1\ncat -1 2e-1\nthe 9 9\nÉté 3 4\n", "utf-8")
    (folder / "two.txt").write_text("cat\t7\t8\t9\n<unk>\t1\t1\t2\n")
    one = text.embedding.CustomEmbedding(f"{folder}/one.vec", init_unknown_vec=mx.nd.ones)
    two = text.embedding.CustomEmbedding(f"{folder}/two.txt", "\t")
    vocabulary = text.vocab.Vocabulary(Counter(["dog", "cat", "cat"]), reserved_tokens=["<pad>"])
    both = text.embedding.CompositeEmbedding(vocabulary, [one, two])
    narrowed = text.embedding.CustomEmbedding(f"{folder}/one.vec", vocabulary=vocabulary)
    one.update_token_vectors("cat", mx.nd.array([5, 6]))
    looked_up = one.get_vecs_by_tokens(["Cat", "Été", "dog"], True), one.get_vecs_by_tokens("Cat")
    return looked_up, [(x.idx_to_token, x.vec_len, x.idx_to_vec) for x in (one, two, both, narrowed)]


def png(pixels):
    """MXNet's environment has nothing that encodes an image without loss."""
    header = struct.pack(">2I5B", *pixels.shape[1::-1], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    chunks = b"IHDR" + header, b"IDAT" + rows, b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(struct.pack(f">I{len(x)}sI", len(x) - 4, x, zlib.crc32(x)) for x in chunks)


@program
def detection_batches(mx, folder):
    pixels = np.random.RandomState(0).randint(0, 256, (3, 4, 6, 3)).astype("uint8")
    boxes = [[1, 0.1, 0.2, 0.5, 0.9, 7], [0, 0.4, 0, 1, 0.5, 8], [2, 0.5, 0.5, 0.4, 0.6, 9]]
    listed = []
    for at, image in enumerate(pixels):
        (folder / f"{at}.png").write_bytes(png(image))
        listed.append([[3, 6, 99, *np.ravel(boxes[: at + 1])], f"{at}.png"])
    settings = {"imglist": listed, "path_root": str(folder)}
    plain = mx.image.ImageDetIter(2, (3, 4, 6), mean=True, std=True, **settings)
    mirrored = mx.image.ImageDetIter(3, (3, 4, 6), aug_list=[mx.image.DetHorizontalFlipAug(1)], **settings)
    mirrored.reshape(label_shape=(3, 6))
    plain.sync_label_shape(mirrored)
    return [(list(x.provide_label[0]), [(each.data, each.label, each.pad) for each in x]) for x in (plain, mirrored)]


@program
def modulated_convolution(mx, folder):
    """MXNet has its gradient only on a GPU."""
    layer, x = mx.gluon.contrib.cnn.ModulatedDeformableConvolution(2, 2, num_deformable_group=2), drawn(mx, *IMAGES)
    layer.initialize()
    layer(x)
    for seed, parameter in enumerate(layer.collect_params().values()):
        parameter.set_data(drawn(mx, *parameter.shape, seed=seed))
    return list(layer.collect_params()), layer(x)


@program
def adamw(mx, folder):
    found, settings = [], {"beta1": 0.8, "beta2": 0.9, "epsilon": 0.1, "clip_gradient": 0.4}
    for scale in 0.5, mx.nd.array([0.7]), 0, np.inf, np.nan:
        w, g, mean, var, half, half_grad, *states = (abs(drawn(mx, 2, 3, seed=seed)) for seed in range(9))
        half, half_grad = half.astype("float16"), half_grad.astype("float16")
        contrib = mx.nd.contrib
        contrib.adamw_update(w, g.copy(), mean, var, scale, 0.1, 0.5, wd=0.2, out=w, **settings)
        contrib.multi_adamw_update([w], [g], [mean], [var], scale, [0.3], [0.1], [0.9], out=[w], **settings)
        half = states[2].astype("float16")
        contrib.mp_adamw_update(half, half_grad, *states, scale, 0.1, 0.5, wd=0.2, out=half, **settings)
        lists = [[each] for each in (half, half_grad, *states)]
        contrib.multi_mp_adamw_update(*lists, scale, [0.3], [0.1], [0.9], out=[half], **settings)
        found.append([w, mean, var, half, states])
    return found


@program
def several_weights_at_once(mx, folder):
    found = []
    for kind, width in {"sgd": 2, "sgd_mom": 3, "mp_sgd": 3, "mp_sgd_mom": 4}.items():
        data = [drawn(mx, 2 + at // width, seed=at) for at in range(2 * width)]
        data = [x.astype("float16") if "mp" in kind and at % width < 2 else x for at, x in enumerate(data)]
        settings = {"rescale_grad": 2, "clip_gradient": 1, "num_weights": 2, "out": data[::width]}
        settings |= {"momentum": 0.9} if "mom" in kind else {}
        getattr(mx.nd, f"multi_{kind}_update")(*data, lrs=(0.1, 0.2), wds=(0, 0.3), **settings)
        getattr(mx.nd, f"preloaded_multi_{kind}_update")(*data, *mx.nd.array([[0.3, 0.4], [0.1, 0]]), **settings)
        found.append([x.copy() for x in data])
        mx.nd.reset_arrays(*data[1:], num_arrays=len(data) - 1)
        found.append(data)
    return found


@program
def default_context(mx, folder):
    found = [mx.Context.default_ctx]
    with mx.cpu(2):
        found.append(mx.Context.default_ctx)
        mx.Context.default_ctx = mx.cpu(3)
        thread = threading.Thread(target=lambda: found.append(mx.current_context()))
        thread.start()
        thread.join()
        found.append(mx.nd.ones(1).context)
    return list(map(str, [*found, mx.current_context()]))


@program
def conversions(mx, folder):
    nd, shared = mx.nd, np.ones(3, "float32")
    first, second = nd.from_numpy(shared), nd.from_numpy(shared)
    second += 1
    nd.waitall()
    numerals = [nd.array([["1.5", "2"]]), nd.array(["7"], dtype="int32"), nd.array(np.array([1, 2.5], object))]
    ranges = [nd.arange(*bounds, dtype="int32") for bounds in [(0, 3, 0.5), (0.5, 6, 1.5), (5, 0, -1.5), (-2.5, 3)]]
    constant = mx.init.Constant(nd.array([1, 2])).dumps()
    return first, shared, numerals, ranges, first.astype(nd.ones(1, dtype="int64")), constant


@program
def metric_of_one_element_arrays(mx, folder):
    metrics = [mx.metric.create(lambda y, p: p[0]), mx.metric.create(lambda y, p: (p[1], np.array([4])))]
    for metric in metrics:
        metric.update(mx.nd.ones(2), mx.nd.array([[3], [2]]))
    return [float(np.ravel(metric.get()[1])[0]) for metric in metrics]


@program
def truth_of_a_symbol(mx, folder):
    try:
        return bool(mx.sym.var("x"))
    except mx.base.NotImplementedForSymbol as error:
        return isinstance(error, mx.MXNetError)


@program
def same_pooling(mx, folder):
    found, x = [], drawn(mx, 2, 2, 8).astype("float64")
    x.attach_grad()
    for kernel, stride in (3, 2), (4, 1), (1, 3), (7, 5):
        with mx.autograd.record():
            y = mx.nd.Pooling(x, (kernel,), stride=(stride,), pad=(0, 0, 0), pooling_convention="same")
        y.backward()
        found.append([y, x.grad.copy()])
    return found


@program
def pooling_with_a_pad_for_each_edge(mx, folder):
    return mx.nd.Pooling(drawn(mx, *IMAGES), (3, 3), pad=(1, 1, 1, 1))


@program
def second_derivative_of_a_linear_function(mx, folder):
    x = drawn(mx, 3)
    x.attach_grad()
    with mx.autograd.record():
        (slope,) = mx.autograd.grad(x.clip(0, 1), [x], create_graph=True)
    slope.backward()
    return slope, x.grad


@program
def groups_of_contexts(mx, folder):
    with mx.AttrScope(ctx_group="a"):
        doubled = mx.sym.var("a") * 2
    with mx.AttrScope(ctx_group="b"):
        graph = doubled * mx.sym.var("b")
    module = mx.mod.Module(graph, ["a", "b"], None, group2ctxs={"a": mx.cpu(1), "b": mx.cpu(2)})
    module.bind([("a", (2, 2)), ("b", (2, 2))], inputs_need_grad=True)
    module.init_params()
    module.forward(mx.io.DataBatch([drawn(mx, 2, 2, seed=seed) for seed in range(2)]), is_train=True)
    module.backward([mx.nd.ones((2, 2))])
    return [(str(x.context), x) for x in module.get_input_grads() + module.get_outputs()]


@program
def a_smaller_executor_shares_the_outputs(mx, folder):
    executor = (mx.sym.var("x") + 1).simple_bind(mx.cpu(), x=(3, 2), grad_req="null")
    executor.forward(x=drawn(mx, 3, 2))
    return executor.reshape(x=(2, 2)).forward(x=drawn(mx, 2, 2, seed=1)), executor.outputs


@program
def row_sparse_bias(mx, folder):
    weight, bias = (drawn(mx, 3, width, seed=width).tostype("row_sparse") for width in (2, 1))
    return mx.nd.sparse.FullyConnected(drawn(mx, 4, 2), weight, bias, num_hidden=3)


@program
def correlation_of_equal_values(mx, folder):
    images = [mx.nd.ones((1, 1, 3, 3)) for _ in range(2)]
    for image in images:
        image.attach_grad()
    with mx.autograd.record():
        result = mx.nd.Correlation(*images, is_multiply=False)
    result.backward()
    return [image.grad for image in images]


def results(mx, name):
    random.seed(1)
    np.random.seed(1)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), mx.name.NameManager():
        warnings.simplefilter("ignore")
        return json.loads(json.dumps(summary(PROGRAMS[name](mx, Path(folder)))))


if __name__ == "__main__":
    import mxnet

    lines = (f"{json.dumps(name)}: {json.dumps(results(mxnet, name), separators=(',', ':'))}" for name in PROGRAMS)
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")
