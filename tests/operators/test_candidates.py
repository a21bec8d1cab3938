import numpy as np
import pytest

import mxcy as mx

CHANCES = np.diff(np.log(np.arange(1, 7))) / np.log(6)


@pytest.mark.parametrize("symbolic", [False, True])
def test_classes_come_as_often_as_their_expected_counts_say(symbolic):
    true = mx.nd.array([[4], [0]])
    if symbolic:
        results = mx.sym.Group(mx.sym.contrib.rand_zipfian(mx.sym.var("true"), 20_000, 5)).eval(true=true)
    else:
        results = mx.nd.contrib.rand_zipfian(true, 20_000, 5)
    classes, of_true, of_drawn = (each.asnumpy() for each in results)
    np.testing.assert_allclose(np.bincount(classes), CHANCES * 20_000, rtol=0.06)
    np.testing.assert_allclose(of_true, CHANCES[[[4], [0]]] * 20_000)
    np.testing.assert_allclose(of_drawn, CHANCES[classes] * 20_000)


def test_distinct_classes_come_with_the_number_of_draws_that_they_took():
    classes, draws = (x.asnumpy() for x in mx.nd._internal._sample_unique_zipfian(range_max=5, shape=(3000, 2)))
    assert (classes[:, 0] != classes[:, 1]).all()
    np.testing.assert_allclose(np.bincount(classes[:, 0]) / 3000, CHANCES, atol=0.03)
    np.testing.assert_allclose(draws.mean(), 1 + np.sum(CHANCES / (1 - CHANCES)), rtol=0.03)
    assert sorted(mx.nd._internal._sample_unique_zipfian(range_max=50, shape=(1, 50))[0][0]) == list(range(50))
    with pytest.raises(mx.MXNetError, match="at most range_max"):
        mx.nd._internal._sample_unique_zipfian(range_max=5, shape=(1, 6))
