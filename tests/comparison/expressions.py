"""Small expressions that users write, beyond the operators: methods, indexing, Gluon, Module, metrics and the rest."""

import copy
import inspect
import os
import types

import numpy as np

from tests.comparison.observing import observe

# One to a line. `x` is 3 x 4, `t` is 2 x 3 x 4, `i` is int32, `c` and `r` are sparse, and `a` and `b` are variables.
# Statements may come first, each ended by a semicolon.
EXPRESSIONS = """
x.T, t.T, x[0].T, x.ndim, x.size, x.dtype, x.stype, str(x.ctx), str(x.context), len(x), x.grad
x[1], x[-1], x[1:], x[::-1], x[1, 2], x[:, 1], x[..., 1], x[None], t[1, :, None, ::2], x[()], x[:, -9:9]
x[[2, 0]], x[np.array([2, 0]), 1], x[nd.array([1, 1]), nd.array([0, 3])], t[:, [0, 2]], t[[0, 1], :, [1, 2]]
x[3]
x[0, 0, 0]
x[1:1]
x[:, 2:2]
x[1] = 5; x[:, 0] = nd.array([1, 2, 3]); x[2, 1:3] = np.array([7, 8]); x[[0], [3]] = -1; x
x[:] = [1, 2, 3, 4]; t[0] = x; t[..., ::2] = 0; x, t
v = x[1:]; v *= 0; w = x.reshape(-1); w[0] = 9; u = x[:, 1]; u += 1; x
v = x.expand_dims(0, inplace=True); v[:] = 1; w = t.flatten(inplace=True); w[:] = 2; x, t
x.slice_assign(nd.ones((1, 4)), (0, 0), (1, 4), (1, 1)); x.slice_assign_scalar(3, (2, 0), (3, 2), (1, 1)); x
x + 1, 1 - x, x * x[0], 2 / x, x % 2, 2 % x, x ** 2, 2 ** x, -x, abs(x), x == x, x != 0, x > 0, 0 >= x
x += 1; x -= x[0].copy(); x *= 2; x /= 3; x %= 2; x
i + 1, i * i, i / 2, i % 3, i ** 2, -i, i > 2, i.sum(), i.mean(), i.max(axis=0)
i * 0.5
x + i
x + np.ones(4)
bool(x[0, 0]), x[0, 0].asscalar(), [row.shape for row in x]
bool(x)
x.asscalar()
x.astype("float32", copy=False) is x, x.astype("float32") is x, x.astype(np.int32), x.as_in_context(mx.cpu()) is x
x.copy(), x.copyto(mx.cpu(1)).ctx.device_id, x.copyto(nd.zeros((3, 4))), x.detach(), copy.deepcopy(x)
x.reshape(2, 6), x.reshape(-1), x.reshape((0, -4, 2, 2)), x.reshape(shape=(6, 2)), t.reshape(-1, 0, reverse=True)
repr(nd.array([[1, 2.5]])), repr(c), repr(r), repr(a), repr(a + b), repr(mx.cpu(1))
nd.array([1, 2]), nd.array(np.arange(3)), nd.array(i), nd.array(np.ones(2, "float64")), nd.array(c), nd.array([[]])
nd.array(3)
nd.concatenate([x, x], axis=1), nd.moveaxis(t, 0, -1), nd.histogram(x, 3, (-2, 2)), nd.histogram(x, 3)
nd.maximum(x, 0), nd.minimum(1, x), nd.power(2, x), nd.add(1, 2), nd.equal(1, x), nd.modulo(x, 2), nd.maximum(1, 2)
nd.from_dlpack(x.to_dlpack_for_read()), nd.from_numpy(np.ones(3, "float32"))
nd.relu(x, out=t[0]); nd.sum(data=x, axis=0, name="total"), t
nd.relu(x, colour=1)
nd.sum(x, colour=1)
nd.onehot_encode(nd.array([1, 0, 3]), x)
c.data, c.indices, c.indptr, r.data, r.indices, c[1], c[1:3], c.asscipy().toarray()
r.retain(nd.array([0]))
c * 2, c / 2, c + 1, c + c, c * x, r + r, r - r, r * 2, -r, c.astype("float64"), r.copy(), c.copyto(nd.zeros((3, 4)))
c += c; r *= 2; c, r
r[:] = x; c[:] = x.asnumpy(); r, c
c.reshape((4, 3))
nd.sparse.csr_matrix(([1, 2], [0, 2], [0, 1, 2])), nd.sparse.csr_matrix(([1, 2], ([0, 1], [2, 0])), shape=(2, 4))
nd.sparse.row_sparse_array((np.ones((2, 2)), [0, 3])), nd.sparse.zeros("csr", (2, 2)), nd.sparse.array(c.asscipy())
x.attach_grad(); y = recorded(lambda: (x[1:, ::2] ** 2).sum() + x[[0, 0]].sum()); y.backward(); x.grad
x.attach_grad(); y = recorded(lambda: x.norm(axis=1)); y.backward(retain_graph=True); y.backward(x[:, 0]); x.grad
[derivatives(f, x * 0.2 + 0.5) for f in (nd.sin, nd.log, nd.sigmoid, nd.tanh, nd.sqrt, nd.arctan, nd.reciprocal)]
derivatives(lambda v: nd.sin(nd.FullyConnected(v, x, no_bias=True, num_hidden=3)), x.copy())
nd.contrib.foreach(lambda v, s: (v * s, v + s), t, x)
nd.contrib.cond(x.sum() > 0, lambda: x, lambda: -x), nd.contrib.isnan(x), nd.contrib.isinf(x), nd.contrib.isfinite(x)
nd.contrib.while_loop(lambda v: v.sum() < 9, lambda v: (v, [v + 1]), [nd.zeros(2)], max_iterations=5)
[each.shape for each in nd.contrib.rand_zipfian(nd.array([1, 2]), 5, 20)], nd.contrib.rand_zipfian(x[0] * 0, 5, 9)[1]
nd.random.randn(2, 3).shape, nd.random.uniform().shape, mx.random.normal(shape=2).shape, nd.random.randint(0, 4).shape
literal(lambda: (nd.zeros(()), nd.ones((0, 3)), nd.array(3), nd.concat(nd.ones((0, 4)), x, dim=0)))
literal(lambda: nd.random.uniform(shape=()).shape)
literal(lambda: sym.random.uniform(shape=()).eval()[0].shape)
literal(lambda: sym.random.normal(shape=(0, 2)).infer_shape())
literal(lambda: (sym.zeros(()).eval(), (sym.var("v", shape=(-1, 3)) + 1).infer_shape_partial()))
mx.is_np_shape(), mx.util.set_np_shape(False), literal(mx.util.is_np_shape)
s = sym.Group([a + b, a - 1, 1 - a, a * b, a / 2, 2 / a, a % 2, a ** 2, -a, a > b, a == 1]); s.list_outputs(), s.eval(a=x, b=x)
s = sym.Group([sym.maximum(a, 0), sym.minimum(a, b), sym.pow(2, a), sym.hypot(a, 1), a.astype("float16")]); s.eval(a=x, b=x)
net.name, net.list_arguments(), net.list_auxiliary_states(), net.list_inputs(), net.get_internals().list_outputs()
net.get_children().list_outputs(), net.get_internals()["fc_output"].name, net.attr("name"), len(net)
net.infer_shape_partial()
net.infer_shape(a=(3, 4)), net.infer_type(a="float64"), net.infer_type_partial()
net.infer_shape()
net.infer_shape(a=(3, 4), fc_weight=(2, 5))
net(a=b * 2).list_arguments(), copy.copy(net).name, sym.split(a, 2)[1].list_outputs(), sym.split(a, 2).list_outputs()
v = sym.var("v", shape=(2,), lr_mult=2, wd_mult=0, dtype="int32", init=mx.init.One(), stype="csr"); v.list_attr()
scope = mx.AttrScope(ctx_group="one"); scope.__enter__(); v = sym.relu(sym.var("v")); scope.__exit__(0, 0, 0); v.attr_dict()
e = net.simple_bind(mx.cpu(), a=(3, 4)); e.arg_dict, e.aux_dict, list(e.grad_dict), list(e.output_dict)
e = net.simple_bind(mx.cpu(), a=(3, 4)).reshape(a=(2, 4), partial_shaping=True); e.forward(a=x[:2])
e = (a * b).bind(mx.cpu(), [x, x], [t[0], t[1]], {"a": "add", "b": "null"}); e.forward(True); e.backward(x); t
bool(a)
fitted(net)
layer(nn.Dense(2), t), layer(nn.Dense(2, "tanh", use_bias=False, flatten=False), t), layer(nn.Flatten(), t)
layer(nn.Embedding(12, 2), i), layer(nn.Embedding(12, 2, sparse_grad=True), i), layer(nn.Dropout(0), x)
layer(nn.BatchNorm(), t), layer(nn.BatchNorm(axis=2, scale=False, center=False, use_global_stats=True), t)
layer(nn.LayerNorm(), t), layer(nn.InstanceNorm(), t), layer(nn.GroupNorm(3), t)
[layer(each, x) for each in (nn.Activation("softrelu"), nn.LeakyReLU(0.1), nn.PReLU(), nn.ELU(2), nn.Swish(2), nn.GELU())]
layer(nn.Conv1D(2, 2, padding=1), t), layer(nn.Conv2D(2, 2, activation="relu"), t[None]), layer(nn.Conv3D(2, 2), t[None, None])
layer(nn.Conv1DTranspose(2, 2, 2), t), layer(nn.Conv2DTranspose(2, 2), t[None])
layer(nn.MaxPool1D(), t), layer(nn.MaxPool2D(ceil_mode=True), t[None]), layer(nn.MaxPool3D(), t[None, None])
layer(nn.AvgPool1D(3, 1, 1, count_include_pad=False), t), layer(nn.AvgPool2D(), t[None]), layer(nn.AvgPool3D(), t[None, None])
layer(nn.GlobalMaxPool1D(), t), layer(nn.GlobalMaxPool2D(), t[None]), layer(nn.GlobalMaxPool3D(), t[None, None])
layer(nn.GlobalAvgPool1D(), t), layer(nn.GlobalAvgPool2D(), t[None]), layer(nn.GlobalAvgPool3D(), t[None, None])
layer(nn.HybridLambda("tanh"), x), layer(nn.Lambda("tanh"), x), layer(nn.ReflectionPad2D(1), t[None])
s = gluon.contrib.nn.HybridConcurrent(); s.add(nn.Dense(2), gluon.contrib.nn.Identity()); layer(s, x), len(s)
layer(gluon.rnn.LSTM(2), t), layer(gluon.rnn.GRU(2, 2, "NTC"), t), layer(gluon.rnn.RNN(2, bidirectional=True), t)
layer(gluon.rnn.LSTM(2, state_clip_min=-0.1, state_clip_max=0.1), t)
repr(nn.Dense(2, "relu")), repr(gluon.rnn.LSTM(2))
repr(nn.Conv2D(2, 3))
[layer(getattr(gluon.loss, name + "Loss")(), x, t[0]) for name in "L1 L2 Huber Hinge SquaredHinge Logistic SigmoidBCE".split()]
layer(gluon.loss.SoftmaxCELoss(), x, nd.array([1, 0, 3])), layer(gluon.loss.KLDivLoss(False), x, t[0].softmax())
layer(gluon.loss.TripletLoss(), x, t[0], t[1]), layer(gluon.loss.CosineEmbeddingLoss(), x, t[0], nd.array([1, -1, 1]))
layer(gluon.loss.PoissonNLLLoss(from_logits=False), abs(x), i.astype("float32"))
k = gluon.Constant("k", [[1, 2]]); k.initialize(); k.data(), k.grad_req, k.shape
repr(gluon.Parameter("p", shape=(0, 2)))
d = nn.Dense(2); d.initialize(); d.weight.data()
d = nn.Dense(2, in_units=4); d.initialize("ones"); d.cast("float64"); d(x.astype("float64")), list(d.collect_params(".*bias"))
gluon.utils.split_and_load(t, [mx.cpu(0), mx.cpu(1)]), gluon.utils.split_data(x, 3, 1, even_split=False)
gluon.utils.clip_global_norm([x, t], 1.0), x, t
list(gluon.data.DataLoader(gluon.data.ArrayDataset(x, np.arange(3)).transform_first(abs), 2, last_batch="rollover"))
[(batch.data, batch.label, batch.pad) for batch in mx.io.NDArrayIter(x, x[:, 0], 2)]
[scored(each) for each in ("acc", "ce", "nll_loss", "mcc", "pcc", "f1", mx.metric.F1(average="micro"), mx.metric.Perplexity(None))]
k = mx.kv.create(); k.init(3, x); k.push(3, [x, x]); k.pull(3, t[0]); k.type, k.rank, k.num_workers, t
[started(each) for each in (mx.init.Bilinear(), mx.init.Constant(2), mx.init.One(), mx.init.Xavier(), mx.init.Orthogonal())]
"""  # noqa: E501


def _names(mx):
    nd, rng = mx.nd, np.random.RandomState(0)
    x, t = nd.array(rng.uniform(-2, 2, (3, 4))), nd.array(rng.uniform(-2, 2, (2, 3, 4)))
    a, b = mx.sym.var("a"), mx.sym.var("b")

    def recorded(function):
        with mx.autograd.record():
            return function()

    def derivatives(function, at):
        at.attach_grad()
        (first,) = recorded(lambda: mx.autograd.grad(function(at), [at], create_graph=True))
        first.backward()
        return first, at.grad

    def literal(function):
        with mx.np_shape(True):
            return function()

    def layer(block, *inputs):
        block.initialize()
        block(*inputs)
        parameters, found = block.collect_params(), []
        for each in parameters.values():
            each.set_data(nd.array(rng.uniform(0.2, 1, each.shape)))
        for active in (False, True):
            block.hybridize(active)
            first = inputs[0].copy()
            first.attach_grad("write" if first.dtype == np.float32 else "null")
            out = recorded(lambda first=first: block(first, *inputs[1:]))
            out.backward(nd.arange(out.size).reshape(out.shape).cos())
            grads = [each.grad().copy() for each in parameters.values() if each.grad_req != "null"]
            found.append([out, first.grad if first.dtype == np.float32 else None, grads])
        return list(parameters), found

    def fitted(symbol):
        module, batches = mx.mod.Module(symbol, ["a"]), mx.io.NDArrayIter({"a": x}, nd.array([1, 0, 1]), 3)
        weights = {"fc_weight": x[:2].copy()}
        module.fit(batches, num_epoch=2, arg_params=weights, allow_missing=True)
        return module.predict(batches), module.score(batches, "acc"), module.get_params()[0]["fc_weight"]

    def scored(name):
        metric = mx.metric.create(name)
        metric.update([nd.array([1, 0, 1, 1])], [x[:2].T.softmax()])
        metric.update([nd.array([0, 0, 1, 1])], [x[1:].T.softmax()])
        return metric.get()

    def started(initializer):
        initializer(mx.init.InitDesc("up_weight"), weight := nd.zeros((2, 1, 4, 4)))
        return initializer.dumps(), bool(weight.norm() > 0)

    hidden = mx.sym.FullyConnected(a, num_hidden=2, name="fc")
    net = mx.sym.SoftmaxOutput(mx.sym.BatchNorm(hidden, name="bn"), name="softmax")
    kept = x * (x > 0) * nd.array([[1], [0], [1]])
    arrays = {
        "i": nd.arange(12, dtype="int32").reshape(3, 4),
        "c": kept.tostype("csr"),
        "r": kept.tostype("row_sparse"),
    }
    modules = {"np": np, "copy": copy, "sym": mx.sym, "gluon": mx.gluon, "nn": mx.gluon.nn}
    return locals() | arrays | modules


def evaluate(mx, line):
    names = _names(mx)
    statements, _, expression = line.rpartition("; ")
    exec(statements, names)
    return eval(expression, names)


def expression_trials():
    lines = EXPRESSIONS.strip().splitlines()
    return {line: lambda mx, line=line: observe(mx, lambda: evaluate(mx, line)) for line in lines}


MODULES = """nd nd.sparse nd.random nd.contrib sym sym.random sym.contrib autograd context executor gluon gluon.nn
    gluon.rnn gluon.loss gluon.data gluon.data.vision gluon.data.vision.transforms gluon.utils gluon.contrib.nn
    gluon.contrib.cnn rnn log gluon.contrib.rnn gluon.contrib.data gluon.contrib.data.text gluon.model_zoo.vision
    image initializer optimizer optimizer.contrib lr_scheduler metric io kvstore module model callback monitor name
    attribute operator profiler random recordio engine rtc visualization test_utils util"""


def _plain(value):
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, tuple | list):
        # Layers take one number for all axes.
        return _plain(value[0]) if len(set(value)) == 1 else [_plain(each) for each in value]
    if isinstance(value, str) and os.path.isabs(value):
        return "object"
    return value if isinstance(value, bool | int | float | str | None) else "object"


def _defaults(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    # MXNet's generated functions hide their defaults. The calls of operators compare those.
    if any(type(each.default).__name__ == "_NullType" for each in parameters):
        return {}
    return {each.name: _plain(each.default) for each in parameters if each.default is not each.empty}


def defaults(mx):
    """Return the default values of the public functions, classes and methods, by path."""
    found = {}
    for path in MODULES.split():
        module = mx
        for part in path.split("."):
            module = getattr(module, part)
        for name in dir(module):
            value = getattr(module, name)
            if name[0] == "_" or not getattr(value, "__module__", "").startswith(mx.__name__):
                continue
            found[f"{path}.{name}"] = _defaults(value)
            for method in dir(value) if isinstance(value, type) else ():
                if method[0] != "_" and isinstance(getattr(value, method), types.FunctionType):
                    found[f"{path}.{name}.{method}"] = _defaults(getattr(value, method))
    return {path: values for path, values in found.items() if values}
