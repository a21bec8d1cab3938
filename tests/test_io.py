import copy

import numpy as np
import pytest
import scipy.sparse as sp

import mxcy as mx
from mxcy.io import DataBatch, DataDesc, DataIter, NDArrayIter


def epochs(iterator, count):
    result = []
    for _ in range(count):
        result.append([(batch.data[0].asnumpy().ravel().tolist(), batch.pad) for batch in iterator])
        iterator.reset()
    return result


@pytest.mark.parametrize(
    ("rows", "size", "handle", "expected"),
    [
        (5, 3, "pad", [[([0, 1, 2], 0), ([3, 4, 0], 1)]] * 2),
        (2, 5, "pad", [[([0, 1, 0, 1, 0], 3)]] * 2),
        (0, 2, "pad", [[], []]),
        (5, 3, "discard", [[([0, 1, 2], 0)]] * 2),
        (5, 3, "roll_over", [[([0, 1, 2], 0)], [([3, 4, 0], 0), ([1, 2, 3], 0)], [([4, 0, 1], 0), ([2, 3, 4], 0)]]),
        (2, 5, "roll_over", [[], [], [([0, 1, 0, 1, 0], 0)]]),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array, lambda values: mx.nd.array(values).tostype("csr")])
def test_the_last_batch(rows, size, handle, expected, convert):
    iterator = NDArrayIter(convert(np.arange(rows).reshape(rows, 1)), batch_size=size, last_batch_handle=handle)
    assert epochs(iterator, len(expected)) == expected


def test_hard_reset_forgets_the_rows_that_would_roll_over():
    iterator = NDArrayIter(np.arange(3), batch_size=2, last_batch_handle="roll_over")
    list(iterator)
    iterator.hard_reset()
    assert epochs(iterator, 1) == [[([0, 1], 0)]]


def test_a_numpy_seed_gives_mxnets_order():
    np.random.seed(1)
    iterator = NDArrayIter(np.arange(6), batch_size=6, shuffle=True)
    assert epochs(iterator, 2) == [[([2, 1, 4, 0, 3, 5], 0)], [([0, 3, 4, 5, 2, 1], 0)]]


def test_shuffled_rows_keep_their_labels_and_stay_sparse(rng):
    matrix = sp.random_array((23, 9), density=0.3, dtype=np.float32, rng=rng)
    seen = []
    for batch in NDArrayIter(matrix, np.arange(23), 5, shuffle=True):
        rows = batch.label[0].asnumpy().astype(int)
        assert batch.data[0].stype == "csr"
        np.testing.assert_array_equal(batch.data[0].asnumpy(), matrix.toarray()[rows])
        seen += rows[: 5 - batch.pad].tolist()
    assert seen != sorted(seen) == list(range(23))


@pytest.mark.parametrize("convert", [np.array, lambda ids: mx.nd.array(ids, dtype="int64")])
@pytest.mark.parametrize("large", [2**24 + 1, 2**63 - 1])
def test_large_ids_stay_exact(convert, large):
    iterator = NDArrayIter(convert([large]), shuffle=True)
    assert iterator.provide_data[0].dtype == np.int64
    assert next(iterator).data[0].asnumpy().tolist() == [large]


def test_names_shapes_and_types():
    iterator = NDArrayIter({"b": np.arange(4), "a": np.ones((4, 3))}, [np.ones(4), np.ones(4)], 2)
    assert iterator.provide_data == [("a", (2, 3)), ("b", (2,))]
    assert iterator.provide_label == [("_0_softmax_label", (2,)), ("_1_softmax_label", (2,))]
    assert [array.dtype for array in next(iterator).data] == [np.float32, np.float32]


def test_the_layout_picks_the_axis_of_the_batch():
    steps = np.arange(24).reshape(3, 4, 2)
    iterator = NDArrayIter(steps, np.arange(4), 2, layout="TNC")
    assert iterator.provide_data == [("data", (3, 2, 2))]
    np.testing.assert_array_equal(list(iterator)[1].data[0].asnumpy(), steps[:, 2:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": np.ones(3)}, "same number of rows"),
        ({"batch_size": 0}, "at least 1"),
        ({"last_batch_handle": "keep"}, "not 'keep'"),
        ({"label": [1, 2]}, "has no rows"),
        ({"layout": "TC"}, "no N"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        NDArrayIter(np.ones(4), **arguments)


def test_a_description_is_a_pair_with_a_type_and_a_layout():
    desc = copy.deepcopy(DataDesc("ids", (2, 3), np.int32, "TN"))
    assert (tuple(desc), desc.dtype, DataDesc.get_batch_axis(desc.layout)) == (("ids", (2, 3)), np.int32, 1)
    assert DataDesc.get_list([("a", (1,))], [("a", np.int8)])[0].dtype == np.int8


def test_a_batch_takes_lists():
    assert str(DataBatch([mx.nd.ones(2)])) == "DataBatch: data shapes: [(2,)] label shapes: None"
    with pytest.raises(TypeError, match="list of arrays"):
        DataBatch(mx.nd.ones(2))


def test_a_subclass_needs_only_iter_next_and_getdata():
    class Countdown(DataIter):
        left = 3

        def iter_next(self):
            self.left -= 1
            return self.left > 0

        def getdata(self):
            return [self.left]

    assert [batch.data for batch in Countdown()] == [[2], [1]]
    with pytest.raises(TypeError, match="must define next"):
        next(DataIter())
