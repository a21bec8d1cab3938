import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, nd
from tests.cases import Case, dense, given, ids, rsp, table

OFFSETS = [0, 0, 3, 4, 4, 9]


def pooled(mode, use_offsets=False, use_id_weights=False, **unused):
    def expect(data, weight, *others):
        rows = weight[data] * (others[-1][..., None] if use_id_weights else 1)
        if not use_offsets:
            return rows.sum(-2) / (max(1, data.shape[-1]) if mode == "mean" else 1)
        bags = np.split(rows, others[0][1:])
        return np.array([bag.sum(0) / (max(1, len(bag)) if mode == "mean" else 1) for bag in bags])

    return expect


def bag_case(data, weight, offsets=None, weighted=False, mode="sum", **options):
    settings = {"mode": mode, "use_offsets": offsets is not None, "use_id_weights": weighted, **options}

    def embedding_bag(F, data, table, *others):
        given = others[0] if offsets else None, others[-1] if weighted else None
        return F.contrib.EmbeddingBag(data, table, *given, *weight.shape, **settings)

    others = [offsets] * (offsets is not None) + [dense(*data.shape)] * weighted
    return Case(embedding_bag, data, weight, *others, expect=pooled(**settings))


test_bags = table(
    bag_case(ids(4, 3, below=6), dense(6, 19)),
    bag_case(ids(2, 2, 3, below=6), dense(6, 1), weighted=True, mode="mean", sparse_grad=True),
    bag_case(ids(3, 0, below=6), dense(6, 2), mode="mean"),
    bag_case(ids(9, below=6), dense(6, 300), given(OFFSETS, "int32"), mode="mean", sparse_grad=True),
    bag_case(ids(11, below=6, dtype="int64"), dense(6, 9), given(OFFSETS, "int64"), weighted=True),
    bag_case(ids(11, below=6), rsp(6, 4), given(OFFSETS, "int64"), sparse_grad=True),
)


@pytest.mark.parametrize("offsets", [[1, 2], [0, 2, 1], [0, 4], [0, -1], [0, 0.5], []])
def test_offsets_that_do_not_cover_the_ids_are_refused(offsets):
    with pytest.raises(mx.MXNetError, match="offsets must"):
        nd.contrib.EmbeddingBag(nd.zeros(3), nd.ones((2, 2)), nd.array(offsets), None, 2, 2, "sum", True).asnumpy()


@pytest.mark.parametrize("hybrid", [False, True])
def test_the_block_keeps_its_gradient_sparse_and_checks_ids(hybrid):
    bag = mx.gluon.nn.EmbeddingBag(1000, 1, "mean", weight_initializer="ones", sparse_grad=True)
    bag.initialize()
    bag.hybridize(hybrid)
    with autograd.record():
        out = bag(nd.array([7, 900, 7]), nd.array([0, 2, 2]), nd.array([1, 2, 4]))
    out.backward()
    assert out.asnumpy().tolist() == [[1.5], [0], [4]]
    assert bag.weight.grad().indices.asnumpy().tolist() == [7, 900]
    assert bag.weight.grad().data.asnumpy().tolist() == [[4.5], [1]]
    assert bag(nd.array([[1, 2]]), None, nd.array([[2, 4]])).asscalar() == 3
    with pytest.raises(mx.MXNetError, match="id 1000 at position 1"):
        bag(nd.array([[1, 1000]])).asnumpy()


def test_sparse_id_weights_fall_back_in_the_gradient_too():
    table, weights = mx.nd.ones((3, 1)), mx.nd.array([[2, 0], [0, 5]]).tostype("csr")
    table.attach_grad()
    with pytest.warns(mx.StorageFallbackWarning):
        with mx.autograd.record():
            options = {"input_dim": 3, "output_dim": 1, "use_id_weights": True}
            sums = mx.nd.contrib.EmbeddingBag(mx.nd.array([[0, 1], [1, 2]]), table, id_weights=weights, **options)
        sums.backward()
    assert table.grad.asnumpy().tolist() == [[2], [0], [5]]
