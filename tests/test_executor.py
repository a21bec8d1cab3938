import numpy as np
import pytest

import mxcy as mx
from mxcy import MXNetError, nd, sym

CPU = mx.cpu()
A, B = sym.var("a"), sym.var("b")
LAYER = sym.FullyConnected(sym.var("data"), num_hidden=2, name="fc")
BIG = 2**24 + 1


def listed(arrays):
    return [None if array is None else array.asnumpy().tolist() for array in arrays]


def product(grad_req="write"):
    return (A * B).bind(CPU, [nd.array([1, 2]), nd.array([3, 4])], [nd.ones(2), nd.ones(2)], grad_req)


@pytest.mark.parametrize("is_train", [True, False])
def test_gradients_are_written_added_or_skipped(lane, is_train):
    for requests, expected in [
        ("write", [[30, 4], [10, 2]]),
        (["add", "null"], [[61, 9], [1, 1]]),
        ({"b": "add"}, [[1, 1], [21, 5]]),
    ]:
        executor = product(requests)
        assert listed(executor.forward(is_train)) == [[3, 8]]
        executor.backward(nd.array([10, 1]))
        executor.backward({executor._symbol.list_outputs()[0]: nd.array([10, 1])})
        assert listed(executor.grad_arrays) == expected


def test_an_argument_without_influence_gets_zeros():
    executor = (A + sym.stop_gradient(B)).bind(CPU, [nd.ones(1), nd.ones(1)], [nd.array([7]), nd.array([7])])
    executor.forward(is_train=True)
    executor.backward()
    assert listed(executor.grad_arrays) == [[1], [0]]


def test_outputs_stay_the_same_arrays_and_never_alias_inputs():
    a = nd.array([1, 2])
    executor = sym.Group([A, A + 1]).bind(CPU, {"a": a, "unused": a})
    before = executor.outputs
    assert listed(before) == [[0, 0], [0, 0]]
    executor.forward(a=np.array([5.0, 6.0]))
    a[:] = 0
    assert listed(before) == [[5, 6], [6, 7]]


@pytest.mark.parametrize("is_train", [True, False])
def test_overwriting_an_input_before_backward_is_an_error(is_train):
    executor = product()
    executor.forward(is_train)
    executor.arg_dict["a"][:] = 9
    with pytest.raises(MXNetError, match="overwritten"):
        executor.backward()


def test_backward_after_inference_sees_the_same_random_values():
    executor = (A * sym.random.uniform(shape=5)).bind(CPU, [nd.ones(5)], [nd.zeros(5)])
    outputs = listed(executor.forward())
    executor.backward()
    assert listed(executor.grad_arrays) == outputs


def test_only_training_moves_the_auxiliary_states():
    executor = sym.BatchNorm(A, momentum=0.5, name="bn").simple_bind(CPU, a=(2, 1))
    executor.forward(a=nd.array([[2], [6]]))
    executor.backward()
    assert executor.aux_dict["bn_moving_mean"].asscalar() == 0
    executor.forward(is_train=True)
    executor.backward()
    assert executor.aux_dict["bn_moving_mean"].asscalar() == 2


def test_an_executor_works_on_after_a_failed_run(lane):
    executor = sym.Embedding(A, B, 3, 1).bind(CPU, [nd.array([7]), nd.ones((3, 1))], {"b": nd.zeros((3, 1))})
    with pytest.raises(MXNetError, match="7"):
        executor.forward(is_train=True)[0].wait_to_read()
    executor.forward(is_train=True, a=nd.array([1]))
    executor.backward()
    assert listed([*executor.outputs, executor.grad_dict["b"]]) == [[[1]], [[0], [1], [0]]]


def test_an_executor_leaves_no_trace_on_the_tape():
    executor = product("add")
    with mx.autograd.record():
        output = executor.forward(is_train=True, a=nd.ones(2))[0]
        executor.backward()
    assert [array._source for array in (output, *executor.arg_arrays, *executor.grad_arrays)] == [None] * 5


def test_simple_bind_infers_types_and_storage():
    net = sym.FullyConnected(sym.var("data", dtype="int32").astype("float64"), num_hidden=2) + sym.var("shift")
    assert [array.dtype for array in net.simple_bind(CPU, data=(1, 3)).arg_arrays] == [np.int32] + [np.float64] * 3
    assert LAYER.simple_bind(CPU, type_dict={"data": "float16"}, data=(1, 3)).outputs[0].dtype == np.float16
    lookup = sym.Embedding(A, B, 9, 2, sparse_grad=True).simple_bind(CPU, a=(4,))
    assert (lookup.arg_dict["b"].stype, lookup.grad_dict["b"].stype) == ("default", "row_sparse")


@pytest.mark.parametrize("grad_req", ["write", "add"])
def test_a_sparse_product_has_a_row_sparse_gradient(grad_req):
    net = sym.dot(sym.var("data", stype="csr"), sym.var("w", shape=(4, 1)))
    executor = net.simple_bind(CPU, {"w": grad_req}, stype_dict={"w": "row_sparse"}, data=(1, 4))
    assert [array.stype for array in executor.arg_arrays] == ["csr", "row_sparse"]
    executor.copy_params_from({"w": nd.array([[1], [2], [3], [4]])})
    for row in ([0, 5, 0, 0], [0, 1, 0, 2]):
        executor.forward(is_train=True, data=nd.array([row]).tostype("csr"))
        executor.backward()
    grad = executor.grad_dict["w"]
    assert listed([*executor.outputs, grad.indices]) == [[[10]], [1, 3]]
    assert listed([grad.data]) == [[[1 if grad_req == "write" else 6], [2]]]


def test_executors_share_weights_and_buffers():
    buffer = {}
    first = LAYER.simple_bind(CPU, shared_buffer=buffer, data=(4, 3))
    second = LAYER.simple_bind(
        CPU, shared_arg_names=["fc_weight", "fc_bias"], shared_exec=first, shared_buffer=buffer, data=(2, 3)
    )
    assert second.arg_dict["fc_weight"] is first.arg_dict["fc_weight"]
    assert second.grad_dict["fc_bias"] is first.grad_dict["fc_bias"]
    second.arg_dict["data"][:] = 1
    assert first.arg_dict["data"].asnumpy().sum() == 6
    with pytest.raises(MXNetError, match="'fc_weight' cannot be shared"):
        LAYER.simple_bind(CPU, shared_arg_names=["fc_weight"], shared_exec=first, data=(2, 5))


def test_reshape_keeps_the_weights_and_asks_before_growing():
    executor = LAYER.simple_bind(CPU, data=(4, 3))
    executor.copy_params_from({"fc_weight": nd.ones((2, 3)), "data": nd.ones((4, 3)), "x": None}, None, True)
    smaller = executor.reshape(data=(1, 3))
    executor.arg_dict["fc_bias"][:] = 1
    assert listed(smaller.forward()) == [[[4, 4]]]
    assert executor.reshape(allow_up_sizing=True, data=(9, 3)).forward()[0].shape == (9, 2)
    assert executor.reshape(partial_shaping=True, data=(4, 2)).grad_dict["fc_weight"].shape == (2, 2)
    for flag, shape in (("allow_up_sizing", (9, 3)), ("partial_shaping", (4, 2))):
        with pytest.raises(MXNetError, match=flag):
            executor.reshape(data=shape)


def test_stand_ins_are_read_in_place_and_converted_only_if_they_must_be():
    executor = (A / 2 * B).bind(CPU, [nd.zeros(2), nd.ones(2)], {"b": nd.zeros(2)})
    for batch in (nd.array([1, 3]), nd.array([1, 3], dtype="int64"), nd.array([1, 3], mx.cpu(1), "float64")):
        assert listed(executor._forward_with({0: batch}, True)) == [[0.5, 1.5]]
        executor.backward()
        assert listed([executor.arg_dict["a"], executor.grad_dict["b"]]) == [[0, 0], [0.5, 1.5]]


def test_large_integers_stay_exact_or_are_refused():
    ids = nd.array([[BIG, 3]], dtype="int64")
    first, _ = sym.split(A, 2)
    executor = first.astype("int64").simple_bind(CPU, a=(1, 2))
    for dtype in ("int32", "int64", "float64"):
        assert listed(executor._forward_with({0: ids.astype(dtype)})) == [[[BIG]]]
    halves = (A / 2).astype("float32").simple_bind(CPU, "null", a=(1, 2))
    assert listed(halves._forward_with({0: ids % 4})) == [[[0.5, 1.5]]]
    for run in (lambda: halves._forward_with({0: ids}), lambda: halves.forward(a=ids.asnumpy())):
        with pytest.raises(MXNetError, match=f"a is bound as float32, which cannot hold {BIG}"):
            run()


@pytest.mark.parametrize(("values", "dtype"), [(np.uint32([2**31]), "int32"), (np.int8([-1]), "uint8")])
def test_an_integer_never_changes_its_sign(values, dtype):
    with pytest.raises(MXNetError, match=f"cannot hold {values[0]}"):
        A.bind(CPU, [nd.zeros(1, dtype=dtype)]).forward(a=values)


def test_the_monitor_sees_the_pass_that_is_differentiated():
    executor = sym.Dropout(sym.exp(A, name="e"), p=0.5, name="d").bind(CPU, [nd.zeros(20)], [nd.zeros(20)])
    seen = {}
    executor.set_monitor_callback(lambda name, array: seen.update({name: array.asnumpy().tolist()}), monitor_all=True)
    outputs = listed(executor.forward(is_train=True))
    executor.backward()
    assert seen == {"e_data": [0] * 20, "e_output": [1] * 20, "d_data": [1] * 20, "d_output": outputs[0]}
    assert listed(executor.grad_arrays) == outputs


def test_debug_str_shows_the_plan():
    text = LAYER.simple_bind(CPU, data=(4, 3)).debug_str()
    assert "backward" in text and "MB allocated" in text


def test_groups_on_cpu_contexts_run_on_the_host():
    with mx.AttrScope(ctx_group="far"):
        far = sym.var("far") * 2
    arrays = [nd.ones(1, mx.cpu(1)), nd.ones(1)]
    executor = (far + B).bind(CPU, arrays, [nd.zeros(1, mx.cpu(1)), nd.zeros(1)], group2ctx={"far": mx.cpu(1)})
    executor.forward(is_train=True)
    executor.backward()
    assert listed(executor.outputs + executor.grad_arrays) == [[3], [2], [1]]


ONE = nd.ones(1)
MISTAKES = {
    "args has no array for 'b'": lambda: (A + B).bind(CPU, {"a": ONE}),
    "args has 1 items": lambda: (A + B).bind(CPU, [ONE]),
    "must be an NDArray, not ndarray": lambda: A.bind(CPU, [np.ones(1)]),
    "ctx must be a Context": lambda: A.bind([ONE], [ONE]),
    "in 'both'": lambda: sym.elemwise_add(A, B, name="both").bind(CPU, [ONE, nd.ones(2)]),
    "grad_req must be": lambda: product("overwrite"),
    r"gradient array has \(2,\)": lambda: A.bind(CPU, [ONE], [nd.ones(2)]),
    "use one variable": lambda: (A * sym.var("a")).bind(CPU, {"a": ONE}, {"a": nd.ones(1)}),
    "several arrays named 'a'": lambda: (A * sym.var("a")).simple_bind(CPU, a=(1,)).arg_dict,
    "not known for: data, fc_weight": lambda: LAYER.simple_bind(CPU),
    "no variable 'dta'": lambda: LAYER.simple_bind(CPU, dta=(1, 1)),
    "forward before backward": lambda: product().backward(),
    "no argument 'c'": lambda: product().forward(c=ONE),
    "Use reshape": lambda: product().forward(a=ONE),
    "allow_extra_params": lambda: product().copy_params_from({"c": ONE}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises((MXNetError, TypeError, ValueError), match=message):
        MISTAKES[message]()
