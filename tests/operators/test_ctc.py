import itertools

import numpy as np
import pytest
from scipy.special import softmax

import mxcy as mx
from mxcy import autograd, nd
from tests.cases import Case, dense, given, table


def by_enumeration(labels, durations, blank):
    """Add up the probabilities of all paths that spell each label."""

    def loss(chances, label):
        paths = itertools.product(range(chances.shape[1]), repeat=len(chances))
        spelling = (path for path in paths if [key for key, _ in itertools.groupby(path) if key != blank] == label)
        return -np.log(sum(chances[np.arange(len(path)), path].prod() for path in spelling))

    return lambda x, *_: np.array([loss(softmax(x[:n, at], 1), y) for at, (y, n) in enumerate(zip(labels, durations))])


def with_label_lengths(F, x, label, lengths):
    return F.contrib.ctc_loss(x, label, label_lengths=lengths, use_label_lengths=True)


SCORES = dense(4, 3, 3)
test_ctc = table(
    Case(
        "CTCLoss",
        SCORES,
        given([[1, 1], [2, 0], [0, 0]], "float32"),
        expect=by_enumeration([[1, 1], [2], []], [4] * 3, 0),
    ),
    Case(
        "ctc_loss",
        *(SCORES, given([[0, 1, 0], [1, -1, -1], [0, 0, -1]], "int32"), given([4, 1, 3], "int64")),
        expect=by_enumeration([[0, 1, 0], [1], [0, 0]], [4, 1, 3], 2),
        **{"use_data_lengths": True, "blank_label": "last"},
    ),
    Case(
        with_label_lengths,
        *(SCORES, given([[1, 2], [2, 9], [2, 2]], "int32"), given([2, 1, 0], "float32")),
        expect=by_enumeration([[1, 2], [2], []], [4] * 3, 0),
    ),
)


def test_a_label_that_cannot_be_spelt_is_infinite_and_spoils_no_gradient():
    scores = nd.zeros((2, 2, 3))
    scores.attach_grad()
    with autograd.record():
        loss = nd.CTCLoss(scores, nd.array([[1, 1], [1, 2]]))
    loss.backward()
    np.testing.assert_allclose(loss.asnumpy(), [np.inf, np.log(9)])
    np.testing.assert_allclose(scores.grad.asnumpy()[0], [[0, 0, 0], [1 / 3, -2 / 3, 1 / 3]], 1e-6)


@pytest.mark.parametrize("label", [3, -2, 1.5, np.nan])
def test_a_label_that_is_no_class_is_an_error(label):
    with pytest.raises(mx.MXNetError, match="not one of the 3 classes"):
        nd.CTCLoss(nd.zeros((2, 1, 3)), nd.array([[label]])).wait_to_read()
