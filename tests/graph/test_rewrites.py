import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from mxcy import nd
from tests.graph.compiled import assert_same_as_eager, compile_function


def doubles(rng, *shape):
    return nd.array(rng.normal(size=shape), dtype="float64")


def ids(rng, *shape):
    return nd.array(rng.integers(0, 30, shape), dtype="int32")


def forward_steps(plan):
    return [
        line.split(" = ")[1].split("(")[0] for line in plan.split("backward: arena")[0].splitlines() if " = " in line
    ]


@pytest.mark.parametrize("sparse_grad", [False, True])
@pytest.mark.parametrize("width", [1, 10, 64, 100])
@pytest.mark.parametrize(("reduction", "axis"), [("sum", 2), ("sum", (1, 2)), ("mean", -2), ("sum", (0, 1, 2))])
def test_a_lookup_and_its_sum_are_one_step(rng, sparse_grad, width, reduction, axis):
    def function(F, positions, table):
        return getattr(F, reduction)(F.Embedding(positions, table, 30, width, sparse_grad=sparse_grad), axis=axis)

    steps = forward_steps(assert_same_as_eager(function, [ids(rng, 70, 3, 4), doubles(rng, 30, width)]))
    assert steps == ["_fused_Embedding"] + ["_div_scalar"] * (reduction == "mean")


@pytest.mark.parametrize("axis", [0, 2, (1, 2), None])
def test_other_sums_of_a_lookup_are_left_alone(rng, axis):
    def function(F, positions, table):
        return F.sum(F.Embedding(positions, table, 30, 5), axis=axis)

    assert forward_steps(assert_same_as_eager(function, [ids(rng, 4, 3), doubles(rng, 30, 5)])) == ["Embedding", "sum"]


def test_sibling_lookups_write_into_their_concat(rng):
    def function(F, single, bags, numbers, narrow, wide):
        pooled = F.sum(F.Embedding(bags, wide, 30, 17, sparse_grad=True), axis=1)
        again = F.Embedding(single, wide, 30, 17, sparse_grad=True)
        return F.concat(F.Embedding(single, narrow, 30, 3), numbers, pooled, again, dim=-1)

    arrays = [ids(rng, 600), ids(rng, 600, 5), doubles(rng, 600, 2), doubles(rng, 30, 3), doubles(rng, 30, 17)]
    assert forward_steps(assert_same_as_eager(function, arrays)) == ["_fused_Embedding"]


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2])
def test_a_stack_of_lookups_is_right_along_every_axis(rng, axis):
    def function(F, first, second, table):
        return F.stack(*(F.Embedding(each, table, 30, 4, sparse_grad=True) for each in (first, second)), axis=axis)

    steps = forward_steps(assert_same_as_eager(function, [ids(rng, 5, 3), ids(rng, 5, 3), doubles(rng, 30, 4)]))
    assert (steps == ["_fused_Embedding"]) == (axis in (2, -2))


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
@pytest.mark.parametrize("sizes", [(5, 4, 3), (300, 70, 500)])
def test_bias_and_activation_are_part_of_the_product(rng, activation, sizes):
    rows, features, units = sizes

    def function(F, x, weight, bias):
        return F.Activation(F.FullyConnected(x, weight, bias, num_hidden=units), activation)

    arrays = [doubles(rng, rows, features), doubles(rng, units, features), doubles(rng, units)]
    assert forward_steps(assert_same_as_eager(function, arrays)) == ["FullyConnected"]


def test_a_product_that_others_read_keeps_its_own_step(rng):
    def function(F, x, weight):
        product = F.FullyConnected(x, weight, num_hidden=3, no_bias=True)
        return F.relu(product), product

    plan = assert_same_as_eager(function, [doubles(rng, 5, 4), doubles(rng, 3, 4)])
    assert forward_steps(plan) == ["FullyConnected", "relu"]


def test_sums_of_products_and_squares_are_one_step_each(rng):
    def function(F, a, b):
        return F.sum(a * b, axis=1), F.sum(F.square(a), axis=-1, keepdims=True)

    plan = assert_same_as_eager(function, [doubles(rng, 5, 37), doubles(rng, 5, 37)])
    assert sorted(forward_steps(plan)) == ["_inner_product", "_square_sum"]


@pytest.mark.filterwarnings("ignore::mxcy.base.StorageFallbackWarning")
@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize(
    "of_table",
    [
        lambda F, v: F._internal._square_sum(v, axis=1, keepdims=True),
        lambda F, v: F.tanh(v) * 2,
        lambda F, v: F.square(v),
    ],
)
def test_a_function_of_a_table_is_computed_for_the_rows_of_the_batch(rng, stype, of_table):
    def function(F, batch, table):
        return F.dot(F.square(batch), of_table(F, table)), F.dot(batch, table)

    batch = nd.sparse.array(scipy.sparse.random_array((8, 500), density=0.02, rng=rng), dtype="float64")
    table = nd.array(rng.normal(size=(500, 3)) * (rng.random((500, 1)) < 0.8), dtype="float64").tostype(stype)
    assert "_take_groups" in assert_same_as_eager(function, [batch, table])

    program, _ = compile_function(function, [batch, table])
    assert program.activation_bytes < 500 * 8
    grad = program.backward(program.forward([batch, table])[1], [None, None])[1]
    np.testing.assert_array_equal(grad.indices.asnumpy(), np.unique(batch.indices.asnumpy()))


@pytest.mark.filterwarnings("ignore::mxcy.base.StorageFallbackWarning")
@pytest.mark.parametrize(("name", "slope"), [("sqrt", 1 / 16), ("cbrt", 1 / 48)])
def test_rows_outside_the_batch_get_no_gradient_from_a_function_that_is_steep_at_zero(name, slope):
    batch, table = nd.array([[0, 3, 0]]).tostype("csr"), nd.full((3, 1), 64)
    program, _ = compile_function(lambda F, x, v: F.dot(x, getattr(F, name)(v)), [batch, table], wanted=[False, True])
    grad = program.backward(program.forward([batch, table])[1], [None])[1]
    np.testing.assert_allclose(grad.asnumpy(), [[0], [3 * slope], [0]], 1e-6)


def test_a_lookup_of_one_value_may_be_scaled_by_an_array_with_no_axes(rng):
    def function(F, position, table, factor):
        return F.broadcast_mul(F.Embedding(position, table, 30, 1), factor)

    with mx.np_shape():
        assert_same_as_eager(function, [ids(rng, 1), doubles(rng, 30, 1), nd.array(np.array(2.0), dtype="float64")])


@pytest.mark.parametrize("ret_typ", ["value", "indices", "both"])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_the_best_of_a_product_are_found_without_storing_it(rng, ret_typ, transpose_b):
    def function(F, users, items):
        best = F.topk(F.dot(users, items, transpose_b=transpose_b), k=3, ret_typ=ret_typ, dtype="float64")
        return list(best) if ret_typ == "both" else best

    arrays = [doubles(rng, 7, 4), doubles(rng, *((5000, 4) if transpose_b else (4, 5000)))]
    assert forward_steps(assert_same_as_eager(function, arrays, wanted=()))[0] == "_topk_of_dot"
    assert_same_as_eager(function, arrays)


@pytest.mark.parametrize("width", [1, 7])
def test_the_gradient_of_a_dot_product_is_scaled_as_it_is_scattered(rng, width):
    def function(F, users, items, left, right):
        return F.sum(
            F.Embedding(users, left, 30, width, sparse_grad=True) * F.Embedding(items, right, 30, width), axis=-1
        )

    plan = assert_same_as_eager(
        function, [ids(rng, 9, 5), ids(rng, 9, 5), doubles(rng, 30, width), doubles(rng, 30, width)]
    )
    assert "mul" not in plan


def test_the_gradient_of_a_concat_is_not_cut_out_of_a_larger_product(rng):
    def function(F, left, right, weight):
        return F.FullyConnected(F.concat(left, right), weight, num_hidden=4, no_bias=True)

    plan = assert_same_as_eager(function, [doubles(rng, 20, 2), doubles(rng, 20, 5), doubles(rng, 4, 7)])
    assert "[20, 7]" not in plan.split("backward: arena")[1]


@pytest.mark.parametrize("mode", ["clip", "wrap"])
@pytest.mark.parametrize(("classes", "step"), [(600, "_tiled_cross_entropy"), (7, "_cross_entropy")])
def test_a_spelled_out_cross_entropy_is_one_step(rng, mode, classes, step):
    def function(F, x, weight, bias, label):
        scores = F.FullyConnected(x, weight, bias, classes, flatten=False)
        return F.pick(F.log_softmax(scores), label, mode=mode)

    label = nd.array(rng.integers(-9, classes + 9, (5, 11)), dtype="int32")
    arrays = [doubles(rng, 5, 11, 6), doubles(rng, classes, 6), doubles(rng, classes), label]
    steps = forward_steps(assert_same_as_eager(function, arrays))
    assert step in steps and "log_softmax" not in steps


def test_the_loss_of_a_product_is_tiled_unless_the_scores_are_wanted(rng):
    def function(F, x, weight, label, with_scores=False):
        scores = F.dot(x, weight, transpose_b=True)
        return [mx.gluon.loss.SoftmaxCELoss(label_smoothing=0.2)(scores, label), *[scores] * with_scores]

    arrays = [doubles(rng, 50, 6), doubles(rng, 600, 6), ids(rng, 50) - 5]
    assert "_tiled_cross_entropy" in forward_steps(assert_same_as_eager(function, arrays))
    assert "dot" in forward_steps(assert_same_as_eager(lambda *inputs: function(*inputs, True), arrays))


@pytest.mark.parametrize("mask_shape", [None, (1, 1, 70, 30), (30,), (2, 1, 1, 30)])
def test_spelled_out_attention_is_one_step(rng, mask_shape):
    def function(F, query, key, value, *hidden):
        scores = F.batch_dot(query, key, transpose_b=True) / 3
        for each in hidden:
            scores = F.broadcast_add(scores, F.cast(each > 20, "float64") * -1e9)
        return F.batch_dot(F.softmax(scores), value)

    arrays = [doubles(rng, 2, 3, 70, 9), doubles(rng, 2, 3, 30, 9), doubles(rng, 2, 3, 30, 17)]
    steps = forward_steps(assert_same_as_eager(function, arrays + ([ids(rng, *mask_shape)] if mask_shape else [])))
    assert "_attend" in steps and "softmax" not in steps


def test_attention_with_a_learnt_bias_is_left_alone(rng):
    def function(F, x, bias):
        return F.batch_dot(F.softmax(F.batch_dot(x, x, transpose_b=True) + bias), x)

    assert "softmax" in forward_steps(assert_same_as_eager(function, [doubles(rng, 2, 30, 4), doubles(rng, 2, 30, 30)]))


@pytest.mark.parametrize(("hidden", "size"), [(-1e9, 1), (-np.inf, 1), (-1e4, 1), (-1e4, 90)])
def test_keys_are_left_out_only_where_a_mask_outweighs_their_products(rng, hidden, size):
    def masked(F, query, key, value, mask):
        return F.batch_dot(F.softmax(F.broadcast_add(F.batch_dot(query, key, transpose_b=True), mask)), value)

    query, key, value = (mx.nd.array(rng.normal(size=(2, 150, 4)) * size, dtype="float64") for _ in range(3))
    mask = mx.nd.array(np.triu(np.full((1, 150, 150), hidden), 1), dtype="float64")
    plan = assert_same_as_eager(masked, [query, key, value / size, mask], wanted=[True, True, True, False])
    assert "_attend" in plan


def test_a_graph_networks_gradients_need_one_array_of_zeros_and_no_sorting(rng):
    def propagated(F, links, table, first, second):
        total = table + F.dot(links, table)
        return F.take(total, first) * F.take(total, second)

    links = mx.nd.array(rng.random((30, 30)) < 0.2, dtype="float64").tostype("csr")
    ids = [mx.nd.array(rng.integers(30, size=(2, 3)), dtype="int32") for _ in range(2)]
    plan = assert_same_as_eager(propagated, [links, mx.nd.array(rng.normal(size=(30, 5)), dtype="float64"), *ids])
    assert plan.count("_untake") == plan.count("_csr_product_plus") == 1 and "_group" not in plan
