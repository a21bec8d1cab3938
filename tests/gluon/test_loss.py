import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxcy as mx
from tests.gluon import programs


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("case", range(len(programs.LOSSES)), ids=[name for name, *_ in programs.LOSSES])
def test_values_and_gradients_match_mxnet(case, hybridize):
    found = programs.loss_and_gradient(mx, *programs.LOSSES[case], hybridize)
    for ours, theirs in zip(found, programs.recorded("losses")[case]):
        assert np.shape(ours) == np.shape(theirs)
        assert_allclose(ours, theirs, rtol=2e-5, atol=2e-6)


def test_logits_of_zero_and_huge_ones_have_the_true_gradient():
    loss, grad = programs.loss_and_gradient(mx, "SigmoidBCELoss", {}, ([0, 0, 1e4, -1e4], [0, 1, 0, 0]))
    assert_allclose(loss, [np.log(2), np.log(2), 1e4, 0], rtol=1e-6, atol=1e-30)
    assert_allclose(grad, [0.5, -0.5, 1, 0], atol=1e-30)


def test_the_full_poisson_loss_takes_a_count_of_zero():
    loss, _ = programs.loss_and_gradient(mx, "PoissonNLLLoss", {"compute_full": True}, ([1.0, 1.0], [0.0, 3.0]))
    stirling = 3 * np.log(3) - 3 + np.log(2 * np.pi * 3) / 2
    assert_allclose(loss, [np.e + (stirling - 3) / 2], rtol=1e-6)


def test_labels_of_another_size_are_refused_and_not_broadcast():
    with pytest.raises(mx.MXNetError):
        mx.gluon.loss.L2Loss()(mx.nd.ones((3, 2)), mx.nd.ones((3, 1)))
