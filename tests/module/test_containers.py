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
    forward,
    lower,
    train,
    trained,
    upper,
)

FIRST, SECOND = slice(0, 7), slice(7, 14)


def averaging(steps):
    """The classifier of the mean of some steps, which are all alike in these tests."""
    data = sym.add_n(*sym.split(sym.var("data"), steps, axis=1, squeeze_axis=True)) / steps
    return upper(lower(data)), ["data"], ["softmax_label"]


def sequences(rows, steps):
    data, labels = nd.array(np.stack([X[rows]] * steps, axis=1)), nd.array(Y[rows])
    shapes = {"provide_data": [("data", data.shape)], "provide_label": [("softmax_label", labels.shape)]}
    return mx.io.DataBatch([data], [labels], bucket_key=steps, **shapes)


def bound(module):
    longest = sequences(FIRST, 4)
    module.bind(longest.provide_data, longest.provide_label)
    return module


@pytest.mark.parametrize("contexts", [ONE, THREE])
def test_buckets_share_weights_and_momentum(contexts, tmp_path):
    module = bound(mx.mod.BucketingModule(averaging, 4, context=contexts, fixed_param_names=["top_bias"]))
    module.switch_bucket(2, [("data", (7, 2, 4))], [("softmax_label", (7,))])
    module.init_params(arg_params=arrays(START))
    module.init_optimizer(optimizer_params=SGD)
    for rows, steps in [(FIRST, 2), (SECOND, 4), (FIRST, 3), (slice(0, 5), 2)]:
        module.forward_backward(sequences(rows, steps))
        module.prepare(sequences(rows, 5))
        module.update()
    expected = trained(FIRST, SECOND, FIRST, slice(0, 5), fixed={"top_bias"})
    assert_close(module.get_params()[0], expected)

    module.save_checkpoint(tmp_path / "net", 1)
    loaded = bound(mx.mod.BucketingModule.load(tmp_path / "net", 1, averaging, 4))
    assert_close(loaded.predict([sequences(FIRST, 3), sequences(SECOND, 6)]), forward(expected, X)[1])


def test_automatic_names_agree_across_buckets_and_a_new_weight_is_an_error():
    def layers(count):
        net = sym.var("data")
        for _ in range(count):
            net = sym.FullyConnected(net, num_hidden=4, no_bias=True)
        return net, ["data"], None

    def of_bucket(key):
        return [mx.io.DataBatch([nd.ones((1, 4))], bucket_key=key, provide_data=[("data", (1, 4))])]

    module = mx.mod.BucketingModule(layers, 2)
    module.bind([("data", (1, 4))], for_training=False)
    module.init_params(mx.init.One())
    assert_close(module.predict(of_bucket(1) + of_bucket(2)), [[4] * 4, [16] * 4])
    with pytest.raises(mx.MXNetError, match=r"default bucket, has no \['fullyconnected2_weight'\]"):
        module.predict(of_bucket(3))


def chain(*modules):
    whole = mx.mod.SequentialModule()
    for module in modules:
        whole.add(module, take_labels=module is modules[-1], auto_wiring=True)
    return whole


def two_halves():
    return chain(
        mx.mod.Module(lower(sym.var("data")), label_names=None, context=THREE),
        mx.mod.Module(upper(sym.var("x")), data_names=["x"]),
    )


def with_python_loss():
    scores = sym.FullyConnected(lower(sym.var("data")), num_hidden=3, name="top")
    loss = mx.mod.PythonLossModule(grad_func=lambda x, y: nd.softmax(x).asnumpy() - np.eye(3)[y.asnumpy().astype(int)])
    return chain(mx.mod.Module(scores, label_names=None), loss)


@pytest.mark.parametrize("make", [two_halves, with_python_loss])
def test_a_chain_learns_like_one_symbol(make):
    module = make()
    module.fit(mx.io.NDArrayIter(X, Y, 7), optimizer_params=SGD, arg_params=arrays(START), num_epoch=1)
    expected = trained(FIRST, SECOND, slice(0, 4))
    assert_close(train(module, slice(0, 4)).get_params()[0], expected)
    accuracy = np.mean(forward(expected, X)[1].argmax(1) == Y)
    assert module.score(mx.io.NDArrayIter(X, Y, 4), "acc") == [("accuracy", pytest.approx(accuracy))]


def test_the_modules_of_a_chain_can_use_one_optimizer():
    module, method = two_halves(), mx.optimizer.SGD(rescale_grad=1 / 7, **SGD)
    method.set_wd_mult({"hidden_bias": 0, "top_bias": 0})
    module.fit(mx.io.NDArrayIter(X, Y, 7), optimizer=method, arg_params=arrays(START), num_epoch=1)
    assert_close(module.get_params()[0], trained(FIRST, SECOND))


def test_a_name_cannot_be_in_two_modules_of_a_chain():
    module = chain(*(mx.mod.Module(lower(sym.var("data")), label_names=None) for _ in range(2)))
    module.bind([("data", (7, 4))])
    with pytest.raises(mx.MXNetError, match="More than one module"):
        module.init_params()
