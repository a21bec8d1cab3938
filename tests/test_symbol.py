import threading

import numpy as np
import pytest

import mxcy as mx
from mxcy import MXNetError, autograd, nd, sym


@pytest.fixture(autouse=True)
def fresh_names():
    with mx.name.NameManager():
        yield


def mlp():
    hidden = sym.relu(sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc1"), name="act")
    return sym.FullyConnected(hidden, num_hidden=2, no_bias=True, name="fc2")


def test_missing_inputs_become_variables():
    assert mlp().list_arguments() == ["data", "fc1_weight", "fc1_bias", "fc2_weight"]
    assert sym.FullyConnected(num_hidden=1, bias=sym.var("b"), name="f").list_inputs() == ["f_data", "f_weight", "b"]
    norm = sym.BatchNorm(sym.var("x"), name="bn")
    assert norm.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert (norm.list_arguments(), norm.list_outputs()) == (["x", "bn_gamma", "bn_beta"], ["bn_output"])


def test_automatic_names_count_within_their_scope():
    a = sym.var("a")
    made = [a + a, a + a, 2 - a, sym.split(a, 2), sym.identity(a), sym.sparse.retain(a, a)]
    assert [each.name for each in made] == ["_plus0", "_plus1", "_rminusscalar0", "split0", "identity0", "retain0"]
    with mx.name.Prefix("net_"):
        assert sym.FullyConnected(a, num_hidden=1).list_inputs()[1] == "net_fullyconnected0_weight"
        assert sym.exp(a, name="e").name == "net_e"
    assert (a + a).name == "_plus2"


def test_scopes_belong_to_their_thread():
    made = []
    with mx.name.Prefix("mine_"), mx.AttrScope(__owner__="me"):
        thread = threading.Thread(target=lambda: made.append(sym.exp(sym.var("a"), name="e")))
        thread.start()
        thread.join()
    assert (made[0].name, made[0].attr_dict()) == ("e", {})


def test_inner_attributes_win_and_reach_automatic_weights():
    with mx.AttrScope(lr_mult="2", __part__="outer"), mx.AttrScope(__part__="inner"):
        data = sym.var("data", attr={"mood": "calm"}, lr_mult=3, stype="csr", shape=[2, 0], dtype="int32")
        net = sym.FullyConnected(data, num_hidden=1, name="fc", wd_mult=0)
    assert (data.attr("lr_mult"), data.attr("mood"), data.attr("other")) == ("3", "calm", None)
    assert [data.attr(f"__{key}__") for key in ("storage_type", "shape", "dtype")] == ["2", "(2, 0)", "4"]
    assert net.list_attr()["num_hidden"] == "1"
    expected = {"__lr_mult__": "2", "lr_mult": "2", "__wd_mult__": "0", "wd_mult": "0", "__part__": "inner"}
    assert net.attr_dict()["fc_weight"] == expected
    net._set_attr(mirror_stage="True")
    assert net.attr("__mirror_stage__") == "True"
    assert sym.var("later").list_attr() == {}


def test_groups_internals_and_children_are_indexed_by_position_or_name():
    net = mlp()
    internals = net.get_internals()
    assert internals["act_output"].list_arguments() == ["data", "fc1_weight", "fc1_bias"]
    assert [each.name for each in internals[-3:]] == ["act", "fc2_weight", "fc2"]
    assert net.get_children().list_outputs() == ["act_output", "fc2_weight"]
    assert internals[0].get_children() is None
    group = sym.Group([net, sym.split(net, 2, name="half")])
    assert (group.name, group.list_outputs()) == (None, ["fc2_output", "half_output0", "half_output1"])
    assert repr(group) == "<Symbol group [fc2, half, half]>"
    assert "act = relu() of (fc1_output)" in net.debug_str()


def test_calling_replaces_variables_in_a_copy():
    net = mlp()
    stacked = net(data=sym.exp(sym.var("raw")), name="top")
    assert (stacked.name, stacked.list_arguments()[0]) == ("top", "raw")
    assert (net.name, net.list_arguments()[0]) == ("fc2", "data")
    swapped = (sym.var("a") - sym.var("b"))(sym.var("b"), sym.var("a"))
    assert swapped.eval(a=nd.array([1]), b=nd.array([5]))[0].asscalar() == 4


def test_code_for_arrays_runs_on_symbols(rng):
    def compute(F, x):
        y = x.reshape(2, 3, -1).transpose(1, 0, 2).expand_dims(0).squeeze(axis=0).flatten().T.astype("float64")
        y = F.maximum(0.25, y) + F.power(2, y) - F.minimum(y, abs(y) % 0.3) * (y > 0) + (y == y) - (y <= 0.5)
        return np.float32(2) * -y + F.broadcast_add(y % 1, F.arange(3, dtype="float64").reshape(shape=(1, 3)))

    x = nd.array(rng.uniform(-1, 1, (6, 2)))
    np.testing.assert_allclose(compute(sym, sym.var("x")).eval(x=x)[0].asnumpy(), compute(nd, x).asnumpy())


def test_constants():
    made = [sym.ones(2), sym.full((1, 2), 7, "int32"), sym.arange(1, 3, repeat=2), sym.eye(2), sym.linspace(0, 1, 3)]
    values = [each.asnumpy().tolist() for each in sym.Group(made).eval()]
    assert values == [[1, 1], [[7, 7]], [1, 1, 2, 2], [[1, 0], [0, 1]], [0, 0.5, 1]]
    assert (sym.maximum(1, 2), sym.pow(2, 3), sym.hypot(3, 4)) == (2, 8, 5)


def test_readers_decide_the_open_lengths_of_constants():
    net = sym.var("x") + sym.ones((0,)) + sym.arange(10, step=0.1, infer_range=True)
    np.testing.assert_allclose(net.eval(x=nd.zeros(3))[0].asnumpy(), [11, 11.1, 11.2])


A = sym.var("a")
MISTAKES = {
    "no attribute 'num_hiden'": lambda: sym.FullyConnected(A, num_hidden=1, num_hiden=1),
    "'num_hidden' is required": lambda: sym.FullyConnected(A),
    r"call for the inputs \(data, weight\)": lambda: sym.FullyConnected(A, A, A, num_hidden=1, no_bias=True),
    "num_args is 3": lambda: sym.concat(A, A, num_args=3),
    "inputs are symbols, not NDArray": lambda: sym.exp(nd.ones(1)),
    "symbols, not NDArray": lambda: A + nd.ones(1),
    "not NDArray": lambda: nd.ones(1) * A,
    "not NoneType": lambda: sym.concat(A, None),
    "has 2 outputs": lambda: sym.split(A, 2) + 1,
    "written to out": lambda: sym.exp(A, out=A),
    "neither true nor false": lambda: bool(A > 0),
    "0 outputs named 'b'": lambda: A["b"],
    "no output 1": lambda: A[1],
    "use slice or take": lambda: A[:, 0],
    "at least one output": lambda: A[1:],
    "no variable 'b'": lambda: A(b=A),
    "no attribute 'shpe'": lambda: sym.var("a", shpe=(1,)),
    "stype must be": lambda: sym.var("a", stype="coo"),
    "one or more symbols": lambda: sym.Group([]),
    "Attributes are strings": lambda: mx.AttrScope(lr_mult=2),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises((MXNetError, TypeError, ValueError, IndexError), match=message):
        MISTAKES[message]()


def test_shapes_flow_forwards_and_backwards():
    assert mlp().infer_shape((5, 3)) == ([(5, 3), (4, 3), (4,), (2, 4)], [(5, 2)], [])
    a, b = sym.var("a", shape=(2, 0)), sym.var("b")
    assert (sym.exp(a) + b.T).infer_shape(b=(3, 0)) == ([(2, 3), (3, 2)], [(2, 3)], [])
    assert a.infer_shape(a=(7,)) == ([(7,)], [(7,)], [])


def test_partial_inference_returns_what_is_known():
    assert mlp().infer_shape_partial(data=(0, 3)) == ([(0, 3), (4, 3), (4,), (2, 4)], [(0, 2)], [])
    assert sym.exp(A).infer_shape_partial() == ([()], [()], [])
    with pytest.warns(UserWarning, match="not known for: data, fc2_output"):
        assert mlp().infer_shape(data=(0, 3)) == (None, None, None)


def test_types_flow_forwards_and_backwards():
    assert mlp().infer_type(fc2_weight="float16") == ([np.float16] * 4, [np.float16], [])
    assert sym.SoftmaxOutput(A).infer_type(a="float64")[0] == [np.float64, np.float64]
    assert sym.SoftmaxOutput(A).infer_type("float64", "int32")[0] == [np.float64, np.int32]
    mixed = A.astype("float64") + sym.var("b")
    assert mixed.infer_type_partial() == ([None, np.float64], [np.float64], [])
    with pytest.warns(UserWarning, match="not known for: a"):
        assert mixed.infer_type() == (None, None, None)


def test_a_contradiction_names_the_node():
    with pytest.raises(MXNetError, match=r"fc2_weight has the shape \(2, 9\).*in 'fc2'"):
        mlp().infer_shape(data=(5, 3), fc2_weight=(2, 9))
    with pytest.raises(MXNetError, match=r"float64.*in 'fc1'"):
        mlp().infer_type(data="float32", fc1_weight="float64")
    with pytest.raises(MXNetError, match="'a' has __dtype__='12'"):
        sym.var("a", __dtype__=12).infer_type()


def test_a_deep_graph_needs_no_recursion():
    net = A
    for _ in range(5000):
        net = sym.sin(net)
    net = sym.load_json((net + sym.var("last")).tojson())
    assert net.infer_shape(last=(2, 3))[0] == [(2, 3), (2, 3)]


def test_a_recording_becomes_a_symbol(rng):
    x, w = nd.array(rng.uniform(-1, 1, (3, 2))), nd.array(rng.uniform(-1, 1, (2, 4)))
    w.attach_grad()

    def compute(x, w):
        return (nd.dot(x[1:], w).reshape(4, 2).astype("float64") * 2).sum(axis=1) + w.sum().astype("float64")

    with autograd.record():
        y = compute(x, w)
    traced = sym.load_json(autograd.get_symbol(y).tojson())
    assert traced.list_arguments() == ["var0", "var1"]
    np.testing.assert_allclose(traced.eval(var0=x + 1, var1=w)[0].asnumpy(), compute(x + 1, w).asnumpy(), 1e-6)
    y.backward()
    for untraceable in (y, x + 1):
        with pytest.raises(MXNetError, match="no recorded history"):
            autograd.get_symbol(untraceable)


def test_a_recording_passes_through_compiled_and_modal_steps():
    x = nd.ones(1000)
    with autograd.record():
        y = nd.Dropout(nd.CachedOp(A * 3)(x), p=0.5)
    executor = sym.load_json(autograd.get_symbol(y).tojson()).bind(mx.cpu(), [x])
    assert set(executor.forward()[0].asnumpy()) == {3}
    assert set(executor.forward(is_train=True)[0].asnumpy()) == {0, 6}
