import numpy as np
import pytest
import scipy.special

import mxcy as mx
from mxcy import autograd, nd
from tests.cases import Case, dense, given, table


def losses(scores, label, axis=-1, label_smoothing=0, normalized=False):
    logarithms = np.moveaxis(scores if normalized else scipy.special.log_softmax(scores, axis), axis, -1)
    target = (label[..., None] == np.arange(logarithms.shape[-1])) * (1 - label_smoothing)
    return -((target + label_smoothing / target.shape[-1]) * logarithms).sum(-1) * (label >= 0)


def of_scores(*inputs, **options):
    return Case("contrib.cross_entropy", *inputs, expect=lambda *xs: losses(*xs, **options), **options)


def of_product(*inputs, **options):
    def expect(data, weight, label, bias=0):
        return losses(data @ weight.T + bias, label, **options)

    return Case("contrib.linear_cross_entropy", *inputs, expect=expect, no_bias=len(inputs) == 3, **options)


LABELS = given([[2, -1, 0], [-100, 3, 3]], "int32")
test_cross_entropy = table(
    of_scores(dense(2, 3, 4), LABELS),
    of_scores(dense(2, 4, 3), LABELS, axis=1, label_smoothing=0.2),
    of_scores(dense(2, 3, 4), LABELS, normalized=True, label_smoothing=0.2),
    of_scores(dense(2, 1100), given([1099, 4], "float32"), label_smoothing=0.1),
    of_product(dense(2, 3, 5), dense(4, 5), LABELS),
    of_product(dense(2, 3, 5), dense(130, 5), LABELS, dense(130), label_smoothing=0.2),
    of_product(dense(2, 5), dense(4, 5), given([-1, -1], "int64")),
)


@pytest.mark.parametrize(
    ("rows", "classes", "width", "is_uniform"), [(450, 6001, 20, True), (450, 250, 3, False), (3, 90_000, 2, False)]
)
def test_the_gradients_in_training_are_those_of_the_whole_scores(rng, rows, classes, width, is_uniform):
    data, weight, bias = (rng.normal(size=shape) for shape in ((rows, width), (classes, width), classes))
    label = np.where(np.arange(rows) % 9 == 1, -1, rng.integers(classes, size=rows))
    head = np.full(rows, 0.5) if is_uniform else rng.normal(size=rows)
    arrays = [nd.array(each) for each in (data, weight, bias)]
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        loss = nd.contrib.linear_cross_entropy(*arrays[:2], nd.array(label), arrays[2], False, 0.1)
    loss.backward(nd.array(head))
    error = scipy.special.softmax(data @ weight.T + bias, 1) - 0.1 / classes
    error[np.arange(rows), label] -= 0.9
    error *= (head * (label >= 0))[:, None]
    for array, expected in zip(arrays, (error @ weight, error.T @ data, error.sum(0))):
        np.testing.assert_allclose(array.grad.asnumpy(), expected, 1e-4, 1e-4)


def test_classes_that_a_bias_rules_out_take_no_part():
    bias = nd.array([-np.inf] * 300 + [0, 0])
    loss = nd.contrib.linear_cross_entropy(nd.ones((1, 2)), nd.ones((302, 2)), nd.array([301]), bias, no_bias=False)
    assert loss.asscalar() == pytest.approx(np.log(2))


@pytest.mark.parametrize("bad", [4, 1.5, np.nan])
def test_a_label_that_is_no_class_is_an_error(bad):
    x, label = nd.ones((4, 4)), nd.array([0, -1, bad, 3])
    for loss in (mx.gluon.loss.SoftmaxCELoss(), lambda x, label: nd.contrib.linear_cross_entropy(x, x, label)):
        with pytest.raises(mx.MXNetError, match=rf"the label {bad} at position 2 is not a whole number in \[0, 4\)"):
            loss(x, label).asnumpy()
