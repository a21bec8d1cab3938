import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, nd
from tests.cases import Case, dense, given, table


def weights_of(query, key, length=None, num_heads=1, causal=False, scale=None):
    query, key = (x.reshape(*x.shape[:2], num_heads, -1) for x in (query, key))
    scores = np.einsum("bihd,bjhd->bhij", query, key) * (scale or query.shape[-1] ** -0.5)
    queries, keys = scores.shape[2:]
    seen = np.tri(queries, keys, keys - queries if causal else keys)
    powers = np.exp(scores) * (seen if length is None else seen * (np.arange(keys) < length[:, None, None, None]))
    return powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300)


def attention(*inputs, **options):
    def expect(query, key, value, length=None):
        weights = weights_of(query, key, length, **options)
        mixed = np.einsum("bhij,bjhd->bihd", weights, value.reshape(*value.shape[:2], weights.shape[1], -1))
        return mixed.reshape(*query.shape[:2], -1)

    return Case("contrib.attention", *inputs, expect=expect, use_length=len(inputs) == 4, **options)


def projection(packed, count, which):
    return packed.reshape(len(packed), 2 * packed.shape[1], count, -1)[:, :, which]


def scores(query, key):
    return np.einsum("ihd,jhd->hij", query, key) / np.sqrt(query.shape[2])


def mixed(value, weights):
    return np.einsum("hij,jhd->ihd", weights, value).reshape(weights.shape[1], len(weights) // 2, -1)


def interleaved(name, *inputs, expect):
    return Case(f"contrib.interleaved_matmul_{name}", *inputs, expect=expect, heads=2)


test_attention = table(
    attention(dense(2, 3, 4), dense(2, 5, 4), dense(2, 5, 6), num_heads=2),
    attention(dense(2, 3, 4), dense(2, 5, 4), dense(2, 5, 3), causal=True, scale=0.3),
    attention(dense(1, 5, 2), dense(1, 3, 2), dense(1, 3, 2), causal=True),
    attention(dense(3, 4, 4), dense(3, 4, 4), dense(3, 4, 2), given([4, 0, 2], "int32"), num_heads=2, causal=True),
    attention(dense(1, 67, 17), dense(1, 70, 17), dense(1, 70, 35), given([69], "float32"), causal=True),
    interleaved("selfatt_qk", dense(3, 2, 12), expect=lambda x: scores(projection(x, 3, 0), projection(x, 3, 1))),
    interleaved("selfatt_valatt", dense(3, 2, 12), dense(4, 3, 3), expect=lambda x, w: mixed(projection(x, 3, 2), w)),
    interleaved(
        "encdec_qk",
        dense(5, 2, 4),
        dense(3, 2, 8),
        expect=lambda q, x: scores(projection(q, 1, 0), projection(x, 2, 0)),
    ),
    interleaved("encdec_valatt", dense(3, 2, 8), dense(4, 5, 3), expect=lambda x, w: mixed(projection(x, 2, 1), w)),
)


def test_the_gradient_drops_the_weights_that_the_forward_pass_dropped(rng):
    """With the identity for values, the output is the dropped weights."""
    query, key, head = (nd.array(rng.normal(size=(1, 66, n)), dtype="float64") for n in (3, 3, 66))
    value = nd.eye(66, dtype="float64").expand_dims(0)

    def run(function):
        for array in (query, key, value):
            array.attach_grad()
        with autograd.record():
            out = function()
        out.backward(head)
        return [each.asnumpy() for each in (out, query.grad, key.grad, value.grad)]

    found = run(lambda: nd.contrib.attention(query, key, value, dropout=0.25, scale=1))
    assert (found[0] == 0).mean() == pytest.approx(0.25, abs=0.03)
    kept = nd.array((found[0] != 0) / 0.75, dtype="float64")
    expected = run(lambda: nd.batch_dot(nd.batch_dot(query, key, transpose_b=True).softmax() * kept, value))
    for ours, theirs in zip(found, expected):
        np.testing.assert_allclose(ours, theirs, 1e-9, 1e-9)
    assert nd.contrib.attention(query, key, value, dropout=0.25).asnumpy().all()


def test_what_lies_past_the_length_is_never_read():
    x = nd.array([[[1], [3], [np.nan]]])
    assert nd.contrib.attention(nd.zeros((1, 1, 1)), x, x, nd.array([2]), use_length=True).asscalar() == 2


def test_bad_lengths_and_heads_are_named():
    x = nd.ones((2, 3, 4))
    with pytest.raises(mx.MXNetError, match=r"the length 4 at position 1 is not a whole number in \[0, 4\)"):
        nd.contrib.attention(x, x, x, nd.array([3, 4]), use_length=True).asnumpy()
    with pytest.raises(mx.MXNetError, match="4 features, which 3 heads"):
        nd.contrib.attention(x, x, x, num_heads=3)
