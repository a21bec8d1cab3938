import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from tests.cases import Case, dense, table


def standardized(x, gamma, beta, axis, eps=1e-5):
    mean, std = x.mean(axis, keepdims=True), np.sqrt(x.var(axis, keepdims=True) + eps)
    return (x - mean) / std * gamma + beta, mean, std


def by_group(x, gamma, beta, eps=1e-5):
    out, mean, std = standardized(x.reshape(len(x), len(gamma), -1), gamma[:, None], beta[:, None], 2, eps)
    return out.reshape(x.shape), mean[..., 0], std[..., 0]


def unit(axis, eps=1e-10):
    return lambda x: x / np.sqrt(np.square(x).sum(axis, keepdims=True) + eps)


def local_response(x):
    sums = np.stack([np.square(x[:, max(0, at - 1) : at + 2]).sum(1) for at in range(x.shape[1])], 1)
    return x / (1.5 + 0.5 * sums / 3) ** 0.75


test_standardization = table(
    Case("LayerNorm", dense(3, 5), dense(5), dense(5), expect=lambda *xs: standardized(*xs, -1)[0]),
    Case(
        "LayerNorm",
        dense(2, 150, 75),
        dense(75),
        dense(75),
        expect=lambda *xs: standardized(*xs, -1),
        output_mean_var=True,
    ),
    Case(
        "LayerNorm",
        *(dense(2, 4, 3), dense(4), dense(4)),
        expect=lambda x, gamma, beta: standardized(x, gamma[:, None], beta[:, None], 1, 0.1),
        **{"axis": -2, "eps": 0.1, "output_mean_var": True},
    ),
    Case("GroupNorm", dense(2, 4, 3), dense(2), dense(2), expect=by_group, num_groups=2, output_mean_var=True),
    Case("InstanceNorm", dense(2, 3, 2, 2), dense(3), dense(3), expect=lambda *xs: by_group(*xs, 1e-3)[0]),
    Case("L2Normalization", dense(2, 3, 2), expect=unit((1, 2))),
    Case("L2Normalization", dense(2, 3, 2), expect=unit(1, 0.5), mode="channel", eps=0.5),
    Case("L2Normalization", dense(2, 3, 2, 2), expect=unit((2, 3)), mode="spatial"),
    Case("LRN", dense(2, 5, 2, 3), expect=local_response, nsize=3, alpha=0.5, knorm=1.5),
)


def test_a_large_mean_does_not_swamp_the_variance():
    out = nd.LayerNorm(nd.array([[9999, 10001]]), nd.ones(2), nd.zeros(2))
    np.testing.assert_allclose(out.asnumpy(), [[-1, 1]], 1e-4)


def test_an_empty_batch_stays_empty():
    assert nd.LayerNorm(nd.ones((0, 2)), nd.ones(2), nd.zeros(2)).shape == (0, 2)
    assert nd.LRN(nd.ones((0, 2, 3, 3)), nsize=3).shape == (0, 2, 3, 3)


def test_groups_must_divide_the_channels():
    with pytest.raises(mx.MXNetError, match="3 channels cannot form 2"):
        nd.GroupNorm(nd.ones((1, 3, 2)), nd.ones(2), nd.ones(2), num_groups=2)
