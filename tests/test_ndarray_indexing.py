"""`array[key]` and `array[key] = value`, beside NumPy."""

import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, nd


def random_index(rng, length):
    kind = rng.integers(6 if length else 2)
    if kind == 0:
        return slice(None)
    if kind in (1, 2):
        begin, end = (None if rng.random() < 0.4 else int(rng.integers(-length - 1, length + 2)) for _ in "ab")
        return slice(begin, end, [None, None, 1, 2, -1, -2][rng.integers(6)])
    if kind == 3:
        return int(rng.integers(-length, length))
    if kind == 4:
        return rng.integers(-length, length, [(2,), (2,), (1,), (3, 1), (0, 1), ()][rng.integers(6)])
    return rng.permutation(length) < 2


def random_case(rng):
    """Return values, and a key that NumPy accepts for them."""
    while True:
        shape = tuple(rng.choice(5, rng.integers(1, 5), p=[0.03, 0.17, 0.2, 0.3, 0.3]).tolist())
        key = [random_index(rng, length) for length in shape]
        first, last = sorted(rng.integers(len(shape) + 1, size=2))
        key = [key, key[:first], [*key[:first], ..., *key[last:]]][rng.integers(3)]
        if rng.random() < 0.3:
            key.insert(rng.integers(len(key) + 1), None)
        key = key[0] if len(key) == 1 else tuple(key)
        values = rng.normal(size=shape)
        try:
            return values, key, np.atleast_1d(values[key])
        except IndexError:
            continue


def respelled(key, rng):
    """Give each index array as a NumPy array, a list or an NDArray."""
    if isinstance(key, tuple):
        return tuple(respelled(item, rng) for item in key)
    if not isinstance(key, np.ndarray) or not key.size:
        return key
    return [key, key.tolist(), nd.array(key, dtype=key.dtype if key.dtype == bool else None)][rng.integers(3)]


def array(values):
    return nd.array(values, dtype="float64")


def test_random_keys_read_and_write_as_in_numpy(rng, lane):
    for _ in range(400):
        values, key, expected = random_case(rng)
        x = array(values)
        np.testing.assert_array_equal(x[respelled(key, rng)].asnumpy(), expected, str(key), strict=True)

        shape = np.shape(values[key])
        shape = tuple(1 if rng.random() < 0.2 else length for length in shape)[rng.integers(2) :]
        new = rng.normal(size=shape)
        values[key] = new
        x[respelled(key, rng)] = [new, array(new), new.tolist() if new.size else new][rng.integers(3)]
        np.testing.assert_array_equal(x.asnumpy(), values, str(key))


def test_random_keys_have_the_right_gradients(rng):
    for _ in range(150):
        values, key, selected = random_case(rng)
        x, new, weights = array(values), array(selected), rng.normal(size=selected.shape)
        x.attach_grad()
        with autograd.record():
            read = x[respelled(key, rng)] * 1
        read.backward(array(weights))
        expected = np.zeros(values.size)
        np.add.at(expected, np.arange(values.size).reshape(values.shape)[key], weights.reshape(np.shape(values[key])))
        np.testing.assert_allclose(x.grad.asnumpy().ravel(), expected, err_msg=str(key))

        target = array(np.zeros(values.shape))
        new.attach_grad()
        with autograd.record():
            target[respelled(key, rng)] = new
        target.backward(array(values))
        sources = np.full(values.shape, -1)
        sources[key] = np.arange(selected.size).reshape(np.shape(values[key]))
        expected = np.zeros(selected.size)
        expected[sources[sources >= 0]] = values[sources >= 0]
        np.testing.assert_allclose(new.grad.asnumpy().ravel(), expected, err_msg=str(key))


@pytest.mark.parametrize(
    ("key", "is_view"),
    [
        *((key, True) for key in np.s_[-1, 1:, :, ..., None, (0, 1), np.int64(1), 0:1:2]),
        *((key, True) for key in [np.s_[0, 1:3], np.s_[:1, 1], np.s_[1, 1, 1], np.s_[:, None]]),
        *((key, False) for key in [np.s_[:, 1], np.s_[::-1], np.s_[0, 0, ::2], [0], np.array([True, True])]),
    ],
    ids=str,
)
def test_one_run_of_memory_is_a_view(key, is_view):
    x, expected = nd.zeros((2, 3, 4)), np.zeros((2, 3, 4))
    x[key][:] = 1
    expected[key] = is_view
    np.testing.assert_array_equal(x.asnumpy(), expected)


def test_masks_may_span_axes():
    values = np.arange(12.0).reshape(2, 3, 2)
    x, mask = array(values), values[..., 0] % 4 == 0
    np.testing.assert_array_equal(x[mask].asnumpy(), values[mask])
    x[(x > 8).astype(bool)] = 0
    np.testing.assert_array_equal(x.asnumpy(), values * (values <= 8))


@pytest.mark.parametrize(
    ("target", "source"),
    [np.s_[1:, :-1], np.s_[::-1, :], np.s_[::2, :3], np.s_[[5, 4, 3, 2, 1, 0], :], np.s_[[2, 3, 4], 1:4]],
    ids=str,
)
def test_a_value_may_overlap_its_target(target, source, lane):
    values = np.arange(12.0).reshape(6, 2)
    x = array(values)
    x[target] = x[source]
    values[target] = values[source].copy()
    np.testing.assert_array_equal(x.asnumpy(), values)


def test_augmented_assignment_works_on_views_and_copies():
    x = nd.zeros((2, 2))
    x[0] += 1
    x[:, 1] += 2
    x[[1], [0]] -= 4
    assert x.asnumpy().tolist() == [[1, 3], [-4, 2]]


def test_assigned_values_take_the_type_and_context_of_the_array():
    x = nd.zeros(6, mx.cpu(1), "int64")
    x[0], x[1:4:2], x[[2]] = 2**62 + 1, nd.array([1.5, 3.5]), [2**62 + 3]
    x[4:] = nd.array([0, 5]).tostype("row_sparse")
    assert (x.context, x.asnumpy().tolist()) == (mx.cpu(1), [2**62 + 1, 1, 2**62 + 3, 3, 0, 5])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (4, "index 4 is outside axis 0"),
        (-5, "outside"),
        (np.s_[:, 2], "outside axis 1"),
        (nd.array([1, 50_000_000], dtype="int64"), "50000000 is outside"),
        ([0, -5], "-5 is outside"),
        (np.array([2**64 - 1], np.uint64), "outside"),
        (nd.array([np.inf]), "outside"),
        (nd.array([0.5]), "whole number"),
        (nd.array([np.nan]), "whole number"),
        (1.0, "An index is"),
        (True, "An index is"),
        ("a", "An index is"),
        ((0, 0, 0), "names 3 axes"),
        ((..., ...), "one ellipsis"),
        ([True, False], "mask"),
        (([0, 1, 2], [0, 1]), "broadcast"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_key_is_an_error_and_changes_nothing(key, message):
    x = nd.ones((4, 2))
    with pytest.raises(IndexError, match=message):
        x[key]
    with pytest.raises(IndexError, match=message):
        x[key] = 0
    assert x.asnumpy().all()


@pytest.mark.parametrize("key", np.s_[:, 0, ::2, [0, 1]], ids=str)
def test_a_value_of_the_wrong_shape_is_refused(key):
    with pytest.raises(ValueError, match="cannot be assigned"):
        nd.ones((4, 2))[key] = nd.ones(8)


@pytest.mark.parametrize("key", np.s_[:, 0, ::2, [0, 1]], ids=str)
def test_assignments_that_would_lose_a_gradient_are_refused(key):
    x, buffer = nd.ones(4), nd.zeros((2, 4))
    x.attach_grad()
    with autograd.record():
        for target in (x, x * 2, x[1:]):
            with pytest.raises(mx.MXNetError, match="while recording"):
                target[key] = 0
        with pytest.raises(mx.MXNetError, match="assigned to a view"):
            buffer[0][key] = x[0]


def test_constants_may_be_assigned_while_recording():
    x, mask = nd.ones(4), nd.zeros(4)
    x.attach_grad()
    with autograd.record():
        mask[0], mask[1::2], mask[[2]] = 1, 2, 3
        mask[2:][1] = 4
        y = x * mask
    y.backward()
    assert x.grad.asnumpy().tolist() == [1, 2, 3, 4]


def test_overwriting_through_a_view_is_noticed_by_backward():
    x = nd.array([2, 3])
    x.attach_grad()
    with autograd.record():
        y = x * x
    x[1:][0] = 100
    with pytest.raises(mx.MXNetError, match="overwritten"):
        y.backward()


def test_slice_assign_writes_in_place():
    x = nd.zeros(5)
    assert x.slice_assign(nd.array([1, 2]), (0,), (4,), (2,)) is x
    assert x.slice_assign_scalar(7, (3,), (None,), (1,)).asnumpy().tolist() == [1, 0, 2, 7, 7]
