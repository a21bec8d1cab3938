import types

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd, sym
from tests.module.models import (
    ONE,
    SGD,
    START,
    THREE,
    X,
    Y,
    arrays,
    assert_close,
    batch,
    classifier,
    forward,
    gradients,
    ready,
    train,
    trained,
)

FIRST, SECOND = slice(0, 7), slice(7, 14)
on_contexts = pytest.mark.parametrize("contexts", [ONE, THREE], ids=["one", "three"])


@on_contexts
@pytest.mark.parametrize("kvstore", [None, "device", mx.kv.create], ids=["none", "named", "object"])
def test_training_matches_numpy(contexts, kvstore, lane):
    module = ready(contexts, kvstore() if callable(kvstore) else kvstore)
    assert_close(train(module, FIRST, SECOND, FIRST).get_params()[0], trained(FIRST, SECOND, FIRST))


@on_contexts
def test_batches_may_change_size_down_to_fewer_rows_than_contexts(contexts):
    batches = FIRST, slice(0, 14), slice(3, 5), slice(9, 10), SECOND, slice(3, 5)
    module = train(ready(contexts), *batches)
    assert_close(module.get_params()[0], trained(*batches))
    assert module.data_shapes == [("data", (2, 4))]
    assert module.output_shapes == [("softmax_output", (2, 3))]


def test_work_loads_divide_the_batch():
    module = ready(THREE, work_load_list=[1, 2, 2])
    module.forward(batch(FIRST))
    (parts,) = module.get_outputs(merge_multi_context=False)
    assert [(len(part), part.context) for part in parts] == list(zip([1, 3, 3], THREE))
    assert_close(module.get_outputs()[0], forward(START, X[FIRST])[1])


def test_a_batch_may_come_in_parts():
    module, scorer = ready(THREE[:2]), mx.metric.Accuracy()
    parts = [batch(slice(0, 4)), batch(slice(4, 7))]
    module.forward(parts)
    module.update_metric(scorer, [part.label for part in parts], pre_sliced=True)
    assert scorer.get()[1] == np.mean(forward(START, X[FIRST])[1].argmax(1) == Y[FIRST])


def test_a_metric_sees_each_context_in_turn_and_no_padding():
    seen = []
    scorer = mx.metric.np(lambda labels, outputs: seen.append((labels.tolist(), len(outputs))) or 0)
    ready(THREE, work_load_list=[2, 2, 3]).score(mx.io.NDArrayIter(X[:10], Y[:10], 7), scorer)
    parts = [Y[:2], Y[2:4], Y[4:7], Y[7:9], Y[9:10]]
    assert seen == [(part.tolist(), len(part)) for part in parts]


def test_a_batch_needs_nothing_but_data():
    module = ready()
    module.forward(types.SimpleNamespace(data=[nd.array(X[FIRST])]), is_train=False)
    assert_close(module.get_outputs()[0], forward(START, X[FIRST])[1])


def test_fixed_weights_stay():
    module = train(ready(fixed_param_names=["hidden_weight"]), FIRST, SECOND)
    assert_close(module.get_params()[0], trained(FIRST, SECOND, fixed={"hidden_weight"}))


@on_contexts
def test_input_gradients(contexts):
    module = ready(contexts, bind={"inputs_need_grad": True})
    for rows in (FIRST, slice(0, 11), slice(2, 4)):
        module.forward_backward(batch(rows))
        assert_close(module.get_input_grads()[0], gradients(START, rows)["data"])


@on_contexts
def test_added_gradients_make_one_large_batch(contexts):
    module = ready(contexts, bind={"grad_req": "add"})
    module.forward_backward(batch(slice(0, 13)))
    assert_close(train(module, slice(13, 14)).get_params()[0], trained(slice(0, 14)))


@on_contexts
def test_time_major_batches_are_divided_along_their_own_axis(contexts):
    with mx.AttrScope(__layout__="TN"):
        net = sym.square(sym.var("data"))
    module = mx.mod.Module(net, label_names=None, context=contexts)
    module.bind([mx.io.DataDesc("data", (4, 14), layout="TN")], inputs_need_grad=True)
    module.init_params()
    module.forward(mx.io.DataBatch([nd.array(X.T)]))
    module.backward(nd.array(X.T + 1))
    assert_close(module.get_outputs()[0], X.T**2)
    assert_close(module.get_input_grads()[0], 2 * X.T * (X.T + 1))


@on_contexts
def test_states_carry_over(contexts):
    module = mx.mod.Module(sym.var("data") + sym.var("h"), label_names=None, state_names=["h"], context=contexts)
    module.bind([("data", X.shape)], for_training=False)
    module.init_params()
    module.set_states(value=1)
    for merge in (True, False):
        module.forward(mx.io.DataBatch([nd.array(X)]))
        module.set_states(module.get_outputs(merge))
    assert_close(module.get_states()[0], 1 + 2 * X)


def test_auxiliary_states_are_the_mean_over_contexts():
    module = mx.mod.Module(sym.BatchNorm(sym.var("data"), momentum=0.5, name="bn"), label_names=None, context=THREE[:2])
    module.bind([("data", X.shape)])
    module.init_params()
    module.forward(mx.io.DataBatch([nd.array(X)]), is_train=True)
    expected = {"bn_moving_mean": X.mean(0) / 2, "bn_moving_var": 0.5 + (X[FIRST].var(0) + X[SECOND].var(0)) / 4}
    assert_close(module.get_params()[1], expected)


def test_a_shared_module_sees_every_update():
    teacher, reader = ready(THREE), mx.mod.Module(classifier())
    reader.bind([("data", (2, 4))], for_training=False, shared_module=teacher)
    train(teacher, FIRST)
    assert_close(reader.predict(X), forward(trained(FIRST), X)[1])


def test_binding_again_keeps_weights_and_momentum():
    module = train(ready(), FIRST)
    module.bind([("data", (3, 4))], [("softmax_label", (3,))], force_rebind=True)
    assert_close(train(module, SECOND).get_params()[0], trained(FIRST, SECOND))


def test_weights_are_copied_in_and_out():
    module, given = ready(), arrays(START)
    module.set_params(given, {})
    before = module.get_params()[0]
    train(module, FIRST).get_params()
    assert_close(before, START)
    assert_close(given, START)


def test_missing_weights_are_initialized_by_name_and_attribute():
    weight = sym.var("odd", init=mx.init.Constant(3))
    module = mx.mod.Module(sym.FullyConnected(classifier(), weight, num_hidden=1, name="last"))
    module.bind([("data", (7, 4))], for_training=False)
    module.init_params(mx.init.One(), arrays(START), allow_missing=True)
    assert_close(module.get_params()[0], START | {"odd": [[3, 3, 3]], "last_bias": [0]})


def test_a_store_of_ones_own_sums_over_workers():
    class Twins(mx.kv.KVStoreBase):
        """Two workers that get the same batches."""

        num_workers = 2

        def broadcast(self, key, value, out, priority=0):
            value.copyto(out)

        def pushpull(self, key, value, out=None, priority=0):
            value *= 2

    mx.kv.KVStoreBase.register(Twins)
    assert_close(train(ready(THREE, "twins"), FIRST, SECOND).get_params()[0], trained(FIRST, SECOND))


# Integers

BIG = 2**24 + 1


def bound(net, shapes, labels=None):
    module = mx.mod.Module(net, label_names=[desc[0] for desc in labels or ()])
    module.bind(shapes, labels)
    module.init_params(mx.init.One())
    return module


@pytest.mark.parametrize("make", [np.array, lambda values: nd.array(values, dtype="int64")])
def test_large_integers_stay_exact(make):
    module = bound(sym.cast(sym.var("data"), "int64"), [("data", (1,))])
    module.forward(mx.io.DataBatch([make([BIG])]))
    assert module.get_outputs()[0].asnumpy().tolist() == [BIG]


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_integers_that_feed_arithmetic_become_floats_or_an_error(dtype):
    net = sym.FullyConnected(sym.var("data") / 2, num_hidden=1)
    module = bound(net, [mx.io.DataDesc("data", (1, 1), dtype)])
    assert_close(module.predict(np.array([[3]])), [[1.5]])
    with pytest.raises(mx.MXNetError, match=str(BIG)):
        module.predict(np.array([[BIG]]))


def test_weights_follow_the_precision_of_the_data():
    module = bound(classifier(), [mx.io.DataDesc("data", (7, 4), "float64")], [("softmax_label", (7,))])
    assert {weight.dtype for weight in module.get_params()[0].values()} == {np.float64}


# Misuse


def without_labels(module):
    module.forward_backward(mx.io.DataBatch([nd.array(X)]))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda _: mx.mod.Module(classifier()).forward(batch(FIRST)), "Call bind first"),
        (lambda _: mx.mod.Module(classifier(), data_names=["x"]), r"data_names has \['x'\]"),
        (lambda _: mx.mod.Module(classifier(), data_names="data"), "list of names"),
        (lambda _: mx.mod.Module(classifier(), compression_params={"type": "3bit"}), "compression"),
        (lambda _: ready(THREE, work_load_list=[1, 1]), "each of 3 contexts"),
        (lambda _: ready([mx.cpu(at) for at in range(8)]), "no rows for some"),
        (lambda _: ready(label_names=["label"]), "label_names are"),
        (lambda _: ready(kvstore="dist_other"), "no store named"),
        (lambda module: module.forward(mx.io.DataBatch([nd.array(X)] * 2)), r"2 arrays for \['data'\]"),
        (lambda module: module.forward(mx.io.DataBatch([nd.array(X[:, :3])])), "hidden_weight"),
        (lambda module: module.set_params({"top_bias": nd.zeros(3)}, {}), "no values for"),
        (
            lambda module: module.set_params(arrays(START | {"hidden_bias": np.zeros(5), "top_bias": [0]}), {}),
            "top_bias",
        ),
        (lambda module: module.predict(X[:0]), "no values"),
        (lambda module: module.get_input_grads(), "inputs_need_grad"),
        (lambda module: module.borrow_optimizer(ready()), "do not share"),
        (without_labels, "batch with labels"),
    ],
)
def test_misuse_is_named_and_does_no_harm(misuse, message):
    module = ready()
    with pytest.raises((mx.MXNetError, ValueError, TypeError), match=message):
        misuse(module)
    assert_close(train(module, FIRST).get_params()[0], trained(FIRST))


def test_a_batch_that_is_overwritten_before_backward_is_an_error():
    module, first = ready(), batch(FIRST)
    module.forward(first)
    first.data[0][:] = 0
    with pytest.raises(mx.MXNetError, match="overwritten"):
        module.backward()


def test_what_is_not_applied_warns():
    module = ready()
    with pytest.warns(UserWarning, match="top_wieght"):
        module.set_params({"top_wieght": nd.zeros((3, 5))}, {}, allow_missing=True)
    with pytest.warns(UserWarning, match="optimizer_params"):
        module.init_optimizer(None, mx.optimizer.SGD(rescale_grad=1 / 7), SGD, force_init=True)
    with pytest.warns(UserWarning, match="rescale_grad"):
        module.init_optimizer(None, mx.optimizer.SGD(), force_init=True)
