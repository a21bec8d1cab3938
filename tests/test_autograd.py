import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxcy as mx
from mxcy import autograd, nd
from tests.processes import output_of


def variable(*values, **options):
    array = nd.array(values, dtype="float64")
    array.attach_grad(**options)
    return array


def listed(array):
    return array.asnumpy().tolist()


def modes():
    return autograd.is_recording(), autograd.is_training()


# Switches


@pytest.mark.parametrize(
    ("scope", "from_outside", "while_recording"),
    [
        (autograd.record, (True, True), (True, True)),
        (lambda: autograd.record(train_mode=False), (True, False), (True, False)),
        (autograd.pause, (False, False), (False, False)),
        (lambda: autograd.pause(train_mode=True), (False, True), (False, True)),
        (autograd.train_mode, (False, True), (True, True)),
        (autograd.predict_mode, (False, False), (True, False)),
    ],
)
def test_scopes_set_the_modes_and_restore_them(scope, from_outside, while_recording):
    with scope():
        assert modes() == from_outside
    with autograd.record():
        with scope():
            assert modes() == while_recording
        assert modes() == (True, True)
    with pytest.raises(KeyError), scope():
        raise KeyError
    assert modes() == (False, False)


@pytest.mark.parametrize("setter", [autograd.set_recording, autograd.set_training])
def test_setters_return_the_previous_state(setter):
    assert [setter(True), setter(True), setter(False), setter(False)] == [False, True, True, False]


def test_switches_belong_to_their_thread():
    with ThreadPoolExecutor(1) as pool:
        with autograd.record():
            assert pool.submit(modes).result() == (False, False)
        pool.submit(autograd.set_recording, True).result()
        assert modes() == (False, False)


def test_threads_record_and_differentiate_at_the_same_time(lane):
    shared, barrier = nd.array([3], dtype="float64"), threading.Barrier(3, timeout=60)

    def slope(value):
        x = variable(value)
        with autograd.record():
            y = x * shared
            barrier.wait()
            y = y * x
        y.backward()
        return x.grad.asscalar()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(slope, [1, 2, 3])) == [6, 12, 18]


# backward


def test_a_gradient_sums_over_every_path(lane):
    x, w = variable(0.5, -1), variable(2, 3)
    with autograd.record():
        hidden = nd.tanh(x * w)
        loss = (hidden * hidden + hidden + x).sum()
    loss.backward()
    tanh = np.tanh([1, -3])
    slope = (2 * tanh + 1) * (1 - tanh**2)
    assert_allclose(x.grad.asnumpy(), slope * [2, 3] + 1)
    assert_allclose(w.grad.asnumpy(), slope * [0.5, -1])


@pytest.mark.parametrize(("request_", "expected"), [("write", [4]), ("add", [8])])
def test_write_replaces_the_gradient_and_add_sums_into_the_same_array(request_, expected, lane):
    x = variable(2, grad_req=request_)
    grad = x.grad
    assert listed(grad) == [0]
    for _ in range(2):
        with autograd.record():
            y = x * x
        y.backward()
    assert x.grad is grad and listed(grad) == expected


def test_null_makes_a_constant():
    x, frozen = variable(2), variable(5, grad_req="null")
    with autograd.record():
        y = x * frozen
    y.backward()
    assert listed(x.grad) == [5] and frozen.grad is None
    with pytest.raises(ValueError, match="'sum'"):
        x.attach_grad("sum")


@pytest.mark.parametrize("request_", ["write", "add"])
@pytest.mark.parametrize("stype", ["row_sparse", "csr"])
def test_a_gradient_has_the_storage_type_that_was_asked_for(stype, request_):
    x = variable([1, 2], [3, 4], grad_req=request_, stype=stype)
    with autograd.record():
        y = x * nd.array([[0, 0], [5, 0]], dtype="float64")
    y.backward()
    assert x.grad.stype == stype and listed(x.grad) == [[0, 0], [5, 0]]


def test_mark_variables_uses_the_given_arrays():
    arrays, grads = [nd.array([2]), nd.array([3]), nd.array([4])], [nd.array([100]) for _ in range(3)]
    autograd.mark_variables(arrays, grads, ["write", "add", "null"])
    with autograd.record():
        y = arrays[0] * arrays[1] * arrays[2]
    autograd.backward(y)
    assert list(map(listed, grads)) == [[12], [108], [100]]
    with pytest.raises(mx.MXNetError, match="shape"):
        autograd.mark_variables(nd.ones(2), nd.ones(3))


def test_head_gradients_weight_the_heads():
    x = variable(1, 2)
    with autograd.record():
        square, triple = x * x, x * 3
    autograd.backward([square, triple, square], [nd.array([10, 100]), None, None])
    assert listed(x.grad) == [25, 407]


def test_a_head_gradient_may_be_a_gradient_array_that_the_pass_overwrites():
    a, b = variable(1), variable(1)
    a.grad[:] = 5
    with autograd.record():
        y = a * 2 + b
    y.backward(a.grad)
    assert (listed(a.grad), listed(b.grad)) == ([10], [5])


def test_bad_heads_and_head_gradients_are_named():
    x = variable(1, 2)
    with autograd.record():
        y = x * 2
    with pytest.raises(mx.MXNetError, match=r"\(2,\).*\(3,\)"):
        y.backward(nd.ones(3))
    with pytest.raises(TypeError, match="ndarray"):
        y.backward(np.ones(2))
    with pytest.raises(ValueError, match="1 heads and 2"):
        autograd.backward([y], [None, None])
    with pytest.raises(TypeError, match="float"):
        autograd.backward(1.0)
    with pytest.raises(mx.MXNetError, match="nothing to differentiate"):
        (x * 2).backward()


def test_retain_graph_allows_one_more_pass():
    x = variable(3, grad_req="add")
    with autograd.record():
        y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert listed(x.grad) == [12]
    with pytest.raises(mx.MXNetError, match="retain_graph"):
        y.backward()


def test_a_branch_of_a_freed_graph_is_an_error_and_not_a_missing_term():
    x = variable(3)
    with autograd.record():
        shared = x * x
        first, second = shared * 2, shared + x
    first.backward()
    with pytest.raises(mx.MXNetError, match="retain_graph"):
        second.backward()


def test_pause_detach_and_stop_gradient_cut_the_flow():
    x = variable(3)
    with autograd.record():
        with autograd.pause():
            paused = x * 1
        y = x * paused * x.detach() * nd.stop_gradient(x)
    y.backward()
    assert listed(x.grad) == [27]


def test_a_variable_that_gets_no_gradient_does_not_keep_its_last_one():
    x = variable(3)
    for function in (nd.square, nd.stop_gradient):
        with autograd.record():
            y = function(x)
        y.backward()
    assert listed(x.grad) == [0]


def test_a_tape_of_100000_steps_is_walked_and_freed_on_a_small_stack():
    program = """
        def chain(x):
            with mx.autograd.record():
                for _ in range(100_000):
                    x = -x
            return x

        def work():
            x = nd.ones(1)
            x.attach_grad()
            y = chain(x)
            y.backward(retain_graph=True)
            del y
            print(x.grad.asscalar())

        threading.stack_size(512 * 1024)
        threading.Thread(target=work).start()
    """
    assert output_of(program) == ["1.0"]


# Overwriting what backward needs


def overwrite_input(x):
    with autograd.record():
        y = x * x
    x[:] = 100
    return y


def overwrite_output(x):
    with autograd.record():
        y = nd.sqrt(x * x)
    y[:] = 1
    return y


def overwrite_through_a_view(x):
    view = x[1:]
    with autograd.record():
        y = x * x
    view += 1
    return y


def overwrite_ids(x):
    ids = nd.array([0])
    with autograd.record():
        y = nd.Embedding(ids, x.reshape((2, 1)), input_dim=2, output_dim=1)
    ids[:] = 1
    return y


def step_too_early(x):
    with autograd.record():
        y = x * x
    nd.sgd_update(x, nd.ones_like(x), lr=1, out=x)
    return y


@pytest.mark.parametrize(
    "spoil", [overwrite_input, overwrite_output, overwrite_through_a_view, overwrite_ids, step_too_early]
)
def test_overwriting_what_backward_needs_is_an_error(spoil, lane):
    with pytest.raises(mx.MXNetError, match="overwritten"):
        spoil(variable(2, 3)).backward()


def test_overwriting_what_backward_does_not_need_is_allowed():
    x = variable(2, 3)
    with autograd.record():
        y = x * 5
    x[:] = 0
    y.backward()
    assert listed(x.grad) == [5, 5]


@pytest.mark.parametrize("view_of", [lambda a: a[0], lambda a: a.reshape(-1)[:2], lambda a: a[:1][0]])
def test_a_tracked_value_cannot_enter_an_array_through_its_view(view_of):
    x, whole = nd.array([2, 3]), nd.zeros((2, 2))
    x.attach_grad()
    with autograd.record():
        view = view_of(whole)
        with pytest.raises(mx.MXNetError, match="assigned to a view"):
            view += x
        with pytest.raises(mx.MXNetError, match="assigned to a view"):
            nd.square(x, out=view)
        view += 1
    assert whole.asnumpy().tolist() == [[1, 1], [0, 0]]


def test_a_view_of_an_array_that_is_gone_takes_tracked_values():
    x = nd.array([2, 3])
    x.attach_grad()
    with autograd.record():
        total, rows = nd.zeros((1, 2)).reshape(2), nd.zeros(4).reshape(2, 2)
        total += x * x
        rows[1] = total
    rows.backward()
    assert x.grad.asnumpy().tolist() == [4, 6]


def test_a_tracked_array_cannot_change_in_place_while_recording():
    x, total = variable(2), nd.zeros(1, dtype="float64")
    with autograd.record():
        with pytest.raises(mx.MXNetError, match="in place"):
            x += 1
        total += x * x
    total.backward()
    assert listed(x.grad) == [4]


# grad


def test_grad_returns_a_list_even_for_one_variable_and_leaves_grad_alone():
    x = variable(1, 2)
    with autograd.record():
        y = x * x
    assert listed(autograd.grad(y, x)[0]) == [2, 4]
    assert listed(x.grad) == [0, 0]


def test_grad_of_an_intermediate_result_with_a_head_gradient():
    x = variable(2)
    with autograd.record():
        hidden = x * 3
        y = hidden * hidden
    assert list(map(listed, autograd.grad([y], [hidden, x], [nd.array([10])]))) == [[120], [360]]


def test_grad_returns_arrays_of_their_own():
    a, b, head_grad = variable(1), variable(1), nd.array([7], dtype="float64")
    with autograd.record():
        y = a + b
    first, second = autograd.grad(y, [a, b], head_grad)
    first[:] = 0
    assert listed(second) == listed(head_grad) == [7]


def test_grad_refuses_a_variable_that_was_not_used():
    x = variable(1)
    with autograd.record():
        y = x * 2
    with pytest.raises(mx.MXNetError, match="variables"):
        autograd.grad(y, [x, variable(1)])


@pytest.mark.parametrize(
    ("function", "derivatives"),
    [
        (nd.sin, lambda x: [np.cos(x), -np.sin(x), -np.cos(x)]),
        (nd.log, lambda x: [1 / x, -1 / x**2, 2 / x**3]),
        (nd.sqrt, lambda x: [x**-0.5 / 2, -(x**-1.5) / 4, 3 * x**-2.5 / 8]),
        (lambda x: x * nd.exp(x), lambda x: [(x + n) * np.exp(x) for n in (1, 2, 3)]),
        (lambda x: x**4, lambda x: [4 * x**3, 12 * x**2, 24 * x]),
    ],
)
def test_create_graph_gives_higher_derivatives(function, derivatives, lane):
    x = variable(0.5, 2)
    with autograd.record():
        y = function(x)
        for expected in derivatives(x.asnumpy()):
            (y,) = autograd.grad(y, [x], create_graph=True)
            assert_allclose(y.asnumpy(), expected)


def test_a_gradient_penalty_is_differentiated_by_backward():
    x, w = variable([1, 2], [3, 4]), variable(5, 6)
    with autograd.record():
        (slope,) = autograd.grad((x * w).sum(), [x], create_graph=True)
        penalty = (slope * slope).sum()
    penalty.backward()
    assert listed(w.grad) == [20, 24]


# Function


class ScaledProduct(autograd.Function):
    """(a * b, a), whose gradients are ten times too large, which shows that they are the ones in use."""

    def forward(self, a, b):
        self.save_for_backward(a, b)
        self.seen = [modes()]
        return a * b, a

    def backward(self, product_grad, a_grad):
        a, b = self.saved_tensors
        self.seen.append(modes())
        return 10 * (product_grad * b + a_grad), 10 * product_grad * a


def test_a_function_supplies_its_own_gradient(lane):
    a, b, function = variable(2), variable(3), ScaledProduct()
    with autograd.record():
        product, same = function(a * 1, b)
        y = product + 2 * same
    y.backward(train_mode=False)
    assert (listed(y), listed(a.grad), listed(b.grad)) == ([10], [50], [20])
    assert function.seen == [(False, True), (False, False)]


def test_an_unused_output_of_a_function_has_a_gradient_of_zeros():
    a, b = variable(2), variable(3)
    with autograd.record():
        _, same = ScaledProduct()(a, b)
    same.backward()
    assert (listed(a.grad), listed(b.grad)) == ([10], [0])


def test_a_function_works_without_recording_and_only_once():
    function = ScaledProduct()
    assert listed(function(nd.array([2]), nd.array([3]))[0]) == [6]
    with pytest.raises(mx.MXNetError, match="once"):
        function(nd.array([2]), nd.array([3]))


def test_what_a_function_saved_cannot_be_overwritten_or_differentiated_twice():
    a, b = variable(2), variable(3)
    with autograd.record():
        product, _ = ScaledProduct()(a, b)
    with pytest.raises(mx.MXNetError, match="create_graph"):
        autograd.grad(product, [a], create_graph=True)
    b[:] = 0
    with pytest.raises(mx.MXNetError, match=r"ScaledProduct.*overwritten"):
        product.backward()


@pytest.mark.parametrize("returned", [lambda grad: grad, lambda grad: (grad, nd.ones(5))])
def test_a_function_must_return_one_fitting_gradient_for_each_input(returned):
    class Wrong(ScaledProduct):
        def backward(self, grad, unused):
            return returned(grad)

    with autograd.record():
        product, _ = Wrong()(variable(2), variable(3))
    with pytest.raises(mx.MXNetError, match=r"Wrong\.backward"):
        product.backward()


# GradientCollector


def test_a_collector_records_until_its_block_ends():
    x = variable(3)
    with autograd.GradientCollector() as collector:
        assert modes() == (True, True)
        collector.backward(x * x)
        assert modes() == (True, True)
    assert modes() == (False, False) and listed(x.grad) == [6]


def test_a_closed_collector_restores_the_modes_once_and_refuses_backward():
    with autograd.train_mode():
        collector = autograd.GradientCollector()
        y = variable(3) * 2
        collector.close()
        assert modes() == (False, True)
    collector.close()
    assert modes() == (False, False)
    with pytest.raises(mx.MXNetError, match="closed"):
        collector.backward(y)
