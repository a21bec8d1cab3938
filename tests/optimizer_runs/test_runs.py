import json

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from tests.optimizer_runs.runs import COMMON, OPERATORS, OPTIMIZERS, RESULTS, attributes_of, operands, runs, values

RUNS = runs(mx)
NATIVE = [("sgd", {}), ("sgd", {"momentum": 0.8}), ("adam", {}), ("adagrad", {}), ("groupadagrad", {}), ("ftrl", {})]
every_optimizer = pytest.mark.parametrize(("name", "options"), [*NATIVE, *OPTIMIZERS, ("dcasgd", {"momentum": 0.8})])


@pytest.mark.parametrize("name", RUNS)
def test_the_numbers_are_those_of_mxnet(name):
    np.testing.assert_allclose(np.ravel(RUNS[name]()), json.loads(RESULTS.read_text())[name], 2e-5, 2e-6)


def in_rows_1_and_3(array):
    return nd.sparse.row_sparse_array((array, [1, 3]), shape=(5, 2), dtype=array.dtype)


def among_ones(array):
    whole = nd.ones((5, 2), dtype=array.dtype)
    whole[1::2] = array
    return whole


def train(name, options, weight, grad_of, **more):
    update = mx.optimizer.get_updater(mx.optimizer.create(name, learning_rate=0.1, **COMMON, **options, **more))
    for step in range(6):
        update(0, grad_of(nd.array(values(step + 1), dtype="float16")), weight)
    return weight.asnumpy()


@every_optimizer
@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_a_sparse_gradient_changes_its_rows_alone_in_any_precision(name, options, stype):
    start = nd.array(values(0), dtype="float16")
    expected = np.ones((5, 2))
    expected[1::2] = train(name, options, start.astype("float32"), lambda grad: grad.astype("float32"))
    whole = among_ones(start).tostype(stype)
    found = train(name, options, whole.astype("float32"), lambda grad: in_rows_1_and_3(grad).astype("float32"))
    np.testing.assert_allclose(found, expected, 1e-5, 1e-6)
    found = train(name, options, whole.copy(), in_rows_1_and_3, multi_precision=True)
    np.testing.assert_array_equal(found, expected.astype("float16"))
    found = train(name, options, whole.copy(), in_rows_1_and_3)
    np.testing.assert_allclose(found, expected, 1e-2, 5e-3)
    assert (found[::2] == 1).all()


@every_optimizer
def test_an_empty_gradient_changes_nothing_unless_asked_to(name, options):
    def empty(grad):
        return nd.sparse.zeros("row_sparse", (5, 2))

    assert (train(name, options, nd.ones((5, 2)), empty) == 1).all()
    expected = train(name, options, nd.ones((5, 2)), lambda grad: nd.zeros((5, 2)))
    np.testing.assert_allclose(train(name, options, nd.ones((5, 2)), empty, lazy_update=False), expected, 1e-6)


@pytest.mark.parametrize(("name", "state_count", "attributes"), OPERATORS)
def test_operators_are_lazy_and_work_in_graphs(name, state_count, attributes):
    weight, grad, *others = operands(mx, name, state_count)
    wholes, attributes = [among_ones(each) for each in (weight, *others)], attributes_of(name, attributes)
    symbol = mx.sym.load_json(getattr(mx.sym, name)(**attributes).tojson())
    (expected,) = symbol.bind(mx.cpu(), [weight, grad, *others]).forward()
    result = getattr(nd, name)(wholes[0], in_rows_1_and_3(grad), *wholes[1:], **attributes)
    assert (wholes[0] == among_ones(weight)).asnumpy().all()
    for found, rows in zip((result, *wholes[1:]), (expected, *others)):
        spread = in_rows_1_and_3 if found.stype == "row_sparse" else among_ones
        np.testing.assert_allclose(found.asnumpy(), spread(rows).asnumpy(), 1e-6)


def test_dcasgd_has_the_momentum_that_mxnet_refuses():
    weight, update = nd.ones(2), mx.optimizer.get_updater(mx.optimizer.DCASGD(0.5, 2, learning_rate=0.25))
    for _ in range(2):
        update(0, nd.full(2, 2), weight)
    # The first step is -0.5. The second is half of that, less 0.25 * (2 + 2 * 2**2 * -0.5).
    assert weight.asnumpy().tolist() == [0.75, 0.75]


def test_the_second_phase_of_lamb_moves_the_float32_weight_too():
    master, one = nd.ones(1), nd.ones(1)
    nd.mp_lamb_update_phase2(master.astype("float16"), one, one, one, master, lr=0.25)
    assert master.asscalar() == 0.75


def test_sgld_adds_noise_whose_variance_is_the_rate():
    weight = nd.ones((3, 20000))
    grad = nd.sparse.row_sparse_array((np.full((1, 20000), 4), [1]), shape=weight.shape, dtype="float32")
    mx.optimizer.get_updater(mx.optimizer.SGLD(learning_rate=0.25, wd=2))(0, grad, weight)
    np.testing.assert_allclose(weight.asnumpy().mean(1), [1, 1 - 0.125 * (4 + 2), 1], atol=0.02)
    np.testing.assert_allclose(weight.asnumpy().var(1), [0, 0.25, 0], atol=0.02)


@pytest.mark.parametrize(
    ("name", "options"), [("nadam", {}), ("lars", {"momentum": 0.9}), ("lbsgd", {"batch_scale": 2})]
)
def test_copies_on_two_contexts_stay_equal_and_resume(name, options):
    optimizer = mx.optimizer.create(name, lr_scheduler=mx.lr_scheduler.FactorScheduler(1, 0.5), **options)
    updaters, weights = [mx.optimizer.get_updater(optimizer) for _ in range(2)], [nd.ones((2, 2)), nd.ones((2, 2))]
    for step in range(6):
        if step == 3:
            updaters.append(mx.optimizer.get_updater(mx.optimizer.SGD()))
            updaters[2].set_states(updaters[0].get_states(dump_optimizer=True))
            weights.append(weights[0].copy())
        for update, weight in zip(updaters, weights):
            update(0, nd.array(values(step)), weight)
    assert weights[0].asnumpy().tolist() == weights[1].asnumpy().tolist() == weights[2].asnumpy().tolist()


def test_states_of_another_weight_are_refused():
    weight, optimizer = nd.ones((3, 4)), mx.optimizer.RMSProp()
    for state, cause in (
        (nd.ones((3, 2)), r"state has the shape \(3, 2\)"),
        (nd.ones((2, 4)), r"state has the shape \(2, 4\)"),
        (None, "create_s"),
    ):
        with pytest.raises(mx.MXNetError, match=cause):
            optimizer.update(0, weight, weight, state)
    assert (weight == 1).asnumpy().all()


@pytest.mark.parametrize("sparse", [False, True])
def test_a_bad_batch_reaches_no_weight(lane, sparse):
    table = mx.gluon.nn.Embedding(3, 2, weight_initializer="ones", sparse_grad=sparse)
    table.initialize()
    trainer = mx.gluon.Trainer(table.collect_params(), "rmsprop")
    with mx.autograd.record():
        out = table(nd.array([1, 3]))
    out.backward()
    trainer.step(1)
    with pytest.raises(mx.MXNetError, match="id 3"):
        nd.waitall()
    assert (table.weight.data() == 1).asnumpy().all()


def test_norms_and_rates_of_many_arrays():
    arrays = nd.array([300, 400], dtype="float16"), nd.array([[0], [3]]).tostype("row_sparse")
    assert nd.multi_sum_sq(*arrays, num_arrays=2).asnumpy().tolist() == [250000, 9]
    rates = nd.multi_lars(*map(nd.array, ([1, 2, 3], [4, 0, 4], [9, 9, 0], [0.1] * 3)), 0.5, 0.01, 2)
    np.testing.assert_allclose(rates.asnumpy(), [0.5 * 2 / (3 * 2 + 0.1 * 2 + 0.01), 2, 3], 1e-6)
    with pytest.raises(mx.MXNetError, match="num_arrays is 1"):
        nd.multi_sum_sq(*arrays)
