"""A plain `forward` gives the same hybridized as it does eagerly, whether or not it can be compiled."""

import concurrent.futures
import contextlib
import random
from unittest import mock

import numpy
import pytest

import mxcy as mx
from mxcy import gluon, nd, np, npx
from mxcy._core import logbook
from mxcy.gluon import nn
from mxcy.ops.attention import Attend
from tests.np.checks import assert_alike
from tests.np.programs import noise

pytestmark = pytest.mark.usefixtures("numpy_mode")


class Net(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function, self.calls, self.offset = function, [], noise(mx, 4, 3, seed=9)
        self.history = []
        self.weight = self.params.get("weight", shape=(3, 3), init=mx.init.Constant(noise(mx, 3, 3)))
        self.dense = nn.Dense(3, weight_initializer="ones")
        self.norm = nn.BatchNorm()
        self.initialize()

    def forward(self, *args):
        self.calls.append(None)
        return self.function(self, *args)


class Reversal(mx.autograd.Function):
    def forward(self, x):
        return x

    def backward(self, grad):
        return -grad * (grad > -99)


def paused(net, x):
    with mx.autograd.pause():
        scale = (x @ net.weight.data()).sum()
    return x * scale


def predicting(net, x):
    with mx.autograd.predict_mode():
        return npx.dropout(x, 0.5)


def accumulating(net, x):
    total = np.zeros(x.shape)
    total += x.detach()
    total[:, 1] = 5
    return total * x


def writing_a_row(net, x):
    rows = np.zeros(x.shape)
    rows[1] = x[0].detach()
    return rows * x


def writing_an_attribute(net, x):
    net.offset[:] = net.offset + x.detach()
    return net.offset.copy() * x


def counting(net, x):
    net.count = getattr(net, "count", 0) + 1
    return x * net.count


COMPILED = {
    "last column": lambda net, x: x[:, -1] * x.shape[0],
    "weights": lambda net, x: x @ net.weight.data()[:, :2] + net.weight.data()[0, 1:] + net.weight.data(x.ctx).T[1, 1],
    "layers": lambda net, x: net.norm(net.dense(x) * x) + net.offset,
    "masking": lambda net, x: np.where(x > 0, x, 0) + (x < net.offset[0]) * x,
    "gathering": lambda net, x: x[np.arange(4), x.argmax(1)],
    "detached": lambda net, x: x * (x @ net.weight.data().detach()).detach()[1] + (x * 2).reshape(2, 6).detach().sum(),
    "paused": paused,
    "in place": accumulating,
    "nested results": lambda net, x: (x, [x * 2, None], {"rows": len(x), "total": x.sum()}),
    "nd": lambda net, x: nd.softmax(x.as_nd_ndarray()).as_np_ndarray(),
}
EAGER = {
    "boolean mask": lambda net, x: net.dense(x)[x > 0] * 2,
    "branch": lambda net, x: x * 2 if x.sum() > 0 else -x,
    "item": lambda net, x: x * x[0, 0].item(),
    "function": lambda net, x: Reversal()(x * 2) * x,
    "function of a weight": lambda net, x: x @ Reversal()(net.weight.data()),
    "another mode": predicting,
    "another context": lambda net, x: (x.as_in_ctx(mx.cpu(1)) * 2).as_in_ctx(mx.cpu()),
    "a part in place": writing_a_row,
    "a lasting array in place": writing_an_attribute,
    "attribute": counting,
    "history": lambda net, x: net.history.append(x.detach() * 2) or sum(net.history) * x,
    "python's generator": lambda net, x: x * random.random(),
    "numpy's generator": lambda net, x: x * numpy.random.rand(),
    "symbol": lambda net, x: gluon.SymbolBlock(mx.sym.var("data") * 2, mx.sym.var("data"))(x),
}


def observed(net):
    """Return all that training steps and predictions show."""
    random.seed(0)
    numpy.random.seed(0)
    seen = []
    for step in range(4):
        x = noise(mx, 4, 3, seed=step)
        x.attach_grad()
        net.weight.zero_grad()
        with mx.autograd.record():
            result = net(x)
            head = (result[1][0] if isinstance(result, tuple) else result) ** 2
        head.backward()
        seen += [head, x.grad, net.weight.grad().copy()]
        net.weight.set_data(net.weight.data() * 0.9)
        net.offset[0] += 1
        seen.append(net(x * 2)[0])
    return seen


@pytest.mark.parametrize("name", [*COMPILED, *EAGER])
def test_results_and_gradients_are_those_of_eager_calls(name):
    eager, hybridized = (Net((COMPILED | EAGER)[name]) for _ in range(2))
    hybridized.hybridize()
    assert_alike(observed(hybridized), observed(eager))
    assert len(hybridized.calls) <= 3 if name in COMPILED else len(hybridized.calls) >= 5


def hybridized(function):
    net = Net(function)
    net.hybridize()
    return net


def test_a_result_keeps_its_form():
    net = hybridized(COMPILED["nested results"])
    for _ in range(2):
        same, (double, nothing), facts = result = net(np.ones((2, 3)))
        assert (type(result), type(result[1]), nothing, facts["rows"], facts["total"].shape) == (
            tuple,
            list,
            None,
            2,
            (),
        )
        assert (same * 2 == double).all()


def test_each_shape_and_plain_argument_gets_its_own_graph():
    net = hybridized(lambda net, x, factor, others: x.sum() / x.shape[0] * factor + sum(others))
    for length, factor in [*((n, 2) for n in range(1, 8)), (1, 3), (1, 3.5)] * 3:
        assert net(np.arange(length), factor, [np.ones(())]) == (length - 1) / 2 * factor + 1
    assert len(net.calls) == 4 + 5 * 2


def test_an_input_is_not_taken_for_another_or_for_an_attribute():
    net = hybridized(lambda net, a, b: a - 2 * b + net.offset)
    net(net.offset, net.offset)
    assert_alike(net(np.ones((4, 3)), np.zeros((4, 3))), net.offset + 1)
    assert len(net.calls) == 1


def test_a_write_to_an_input_reaches_the_caller():
    net, x = hybridized(lambda net, x: x.__iadd__(1)), np.zeros(2)
    assert [net(x).tolist() for _ in range(3)] == [[1, 1], [2, 2], [3, 3]] and x.tolist() == [3, 3]


def test_changes_to_the_block_and_to_foreign_parameters_are_noticed():
    foreign, x = nn.Dense(1, weight_initializer="ones", in_units=3), np.ones((4, 3))
    foreign.initialize()
    net = hybridized(lambda net, x: foreign(x + net.offset).sum() + foreign.bias.data())
    net(x)
    net.offset = np.zeros((4, 3))
    assert [net(x).item() for _ in range(2)] == [12, 12]
    foreign.bias.initialize("ones", force_reinit=True)
    assert [net(x).item() for _ in range(2)] == [17, 17]


def test_a_cache_may_be_filled_by_the_first_call():
    def cached(net, x):
        if not hasattr(net, "ramp"):
            net.ramp = np.arange(x.shape[0])
        return x + net.ramp

    net = hybridized(cached)
    assert [net(np.ones(2)).tolist() for _ in range(4)] == [[1, 2]] * 4 and len(net.calls) == 2


def test_a_parameter_may_be_initialized_by_the_first_call():
    late = gluon.Parameter("late", shape=(2,))

    def lazy(net, x):
        if len(net.calls) == 1:
            late.initialize()
        return x * late.data()

    net = hybridized(lazy)
    assert [net(np.ones(2)).tolist() for _ in range(4)] == [late.data().tolist()] * 4


def test_a_table_on_disk_trains_as_in_memory(tmp_path):
    found = []
    for place in (contextlib.nullcontext(), mx.kv.tables_on_disk(tmp_path, cache_bytes=1 << 20)):
        net = hybridized(lambda net, ids: (net.table(ids)[:, -1] ** 2).sum())
        net.table = nn.Embedding(200_000, 4, sparse_grad=True, weight_initializer="ones")
        with place:
            net.table.initialize()
        trainer = gluon.Trainer(net.table.collect_params(), "sgd", {"learning_rate": 0.25})
        for step in range(4):
            with mx.autograd.record():
                loss = net(np.array([[0, 7], [1, 100 * step]], "int32"))
            loss.backward()
            trainer.step(1)
        found.append((loss.item(), net.table.weight.is_sharded))
    assert found == [(4.0625, False), (4.0625, True)]


def test_a_forward_may_differentiate():
    def slope(net, x):
        with mx.autograd.record():
            total = np.tanh(x @ net.weight.data()).sum()
        return mx.autograd.grad(total, [net.weight.data()])[0]

    net = Net(slope)
    # Until the gradient rules have become plans.
    for _ in range(300):
        net(np.ones((4, 3)))
    net.hybridize()
    for seed in range(4):
        assert_alike(net(noise(mx, 4, 3, seed=seed)), net.forward(noise(mx, 4, 3, seed=seed)))


def test_the_first_call_holds_no_more_than_an_eager_one(monkeypatch):
    def chain(net, x):
        for _ in range(20):
            x = x + np.array([1, 2])
            x.wait_to_read()
        net.calls.append(len(logbook.current()._by_address))
        return x

    monkeypatch.setattr("mxcy.gluon._log._SWEEP_BYTES", 0)
    net = hybridized(chain)
    assert [net(np.full(2, start)).tolist() for start in (0, 1)] == [[20, 40], [21, 41]]
    assert len(net.calls) == 2 and net.calls[1] <= 4


def test_random_values_are_drawn_anew():
    net = hybridized(lambda net, x: (npx.dropout(x, 0.5), np.random.normal(size=x.shape)))
    with mx.autograd.train_mode():
        results = [net(np.ones(64)) for _ in range(3)]
    assert len({str(each) for result in results for each in result}) == 6 and len(net.calls) == 1


def test_the_block_may_be_a_child_and_the_children_of_an_eager_one_are_compiled():
    inner, stack = Net(COMPILED["last column"]), nn.HybridSequential()
    stack.add(nn.Dense(3, weight_initializer="ones"), inner)
    stack[0].initialize()
    outer = Net(lambda net, x: net.stack(x)[x[:, 0] > 0])
    outer.stack = stack
    outer.hybridize()
    assert [outer(np.array([[sign, 2], [1, 1]])).tolist() for sign in (1, -1, 1)] == [[6, 4], [4], [6, 4]]
    assert (len(outer.calls), len(inner.calls)) == (3, 3)


def test_threads_share_a_block():
    net = hybridized(COMPILED["weights"])
    inputs = [noise(mx, 1 + seed % 3, 3, seed=seed) for seed in range(40)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_alike(list(pool.map(net, inputs)), [net.forward(x) for x in inputs])


def test_an_error_in_the_first_call_leaves_nothing_behind():
    net = hybridized(lambda net, x: x @ net.weight.data())
    with pytest.raises(mx.MXNetError, match="do not meet"):
        net(np.ones((2, 2)))
    assert [net(np.ones((1, 3))).shape for _ in range(2)] == [(1, 3)] * 2 and len(net.calls) == 2


def test_a_plain_forward_infers_shapes_with_its_own_method():
    class Scale(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.scale = gluon.Parameter("scale", shape=(-1,), init="ones", allow_deferred_init=True)

        def infer_shape(self, x):
            self.scale.shape = x.shape[-1:]

        def forward(self, x):
            return x * self.scale.data()

    net = Scale()
    net.initialize()
    assert net(np.arange(3)).tolist() == [0, 1, 2]


def test_hybrid_forward_keeps_its_meaning_on_nd_arrays_and_may_switch_to_np():
    npx.reset_np()

    class Largest(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return F.np.max(x.as_np_ndarray(), axis=0).as_nd_ndarray()

    first, largest, x = nn.HybridLambda(lambda F, x: x[0]), Largest(), nd.array([[1, 4], [3, 2]])
    for block, expected in ((first, [[1, 4], [3, 2]]), (largest, [3, 4])):
        block.hybridize()
        assert [(type(y), y.asnumpy().tolist()) for y in (block(x), block(x))] == [(nd.NDArray, expected)] * 2


def exported(net, x, folder):
    net(x)
    net.export(folder / "net")
    return gluon.SymbolBlock.imports(folder / "net-symbol.json", "data", folder / "net-0000.params")


def test_an_export_takes_any_batch_size_if_the_graph_does_not_depend_on_it(tmp_path):
    net = hybridized(
        lambda net, x: net.norm(net.dense(x.reshape(len(x), -1))) @ net.weight.data()[0] + net.offset[1, 1]
    )
    loaded = exported(net, noise(mx, 1, 2, 3), tmp_path)
    assert net.weight.name in loaded.collect_params() and len(nd.load(tmp_path / "net-0000.params")) == 8
    assert_alike(loaded(noise(mx, 5, 2, 3)), net(noise(mx, 5, 2, 3)))
    with pytest.raises(mx.MXNetError, match="do not fill"):
        loaded(noise(mx, 2, 4, 3))


@pytest.mark.parametrize("name", ["weights", "masking", "nd"])
@pytest.mark.parametrize("rows", [1, 4])
def test_slices_and_masks_leave_the_batch_size_free(name, rows, tmp_path):
    net = hybridized(lambda net, x: COMPILED[name](net, x)[:, 1:] + np.ones_like(x)[:, -1, None])
    assert_alike(exported(net, noise(mx, rows, 3), tmp_path)(noise(mx, 6, 3)), net(noise(mx, 6, 3)))


def test_attention_that_is_spelt_with_transposes_is_fused():
    net, x = hybridized(lambda net, x: npx.softmax(x @ x.swapaxes(-1, -2) / 2) @ x), noise(mx, 2, 2, 32, 4)
    expected = net(x)
    with mock.patch("mxcy.graph.rewrites.softmax.Attend", wraps=Attend) as fused:
        assert_alike(net(x), expected)
    assert fused.call_count == 1


def test_an_export_that_depends_on_the_batch_size_refuses_another(tmp_path):
    loaded = exported(hybridized(lambda net, x: x.sum(0) / len(x)), np.ones((2, 3)), tmp_path)
    assert_alike(loaded(np.ones((2, 3))), numpy.ones(3))
    with pytest.raises(mx.MXNetError, match="do not fill"):
        loaded(np.ones((4, 3)))


def test_export_says_why_there_is_no_graph(tmp_path):
    with pytest.raises(mx.MXNetError, match="because it reads the values of an array"):
        exported(hybridized(EAGER["branch"]), np.ones(2), tmp_path)
