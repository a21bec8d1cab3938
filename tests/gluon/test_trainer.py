import pytest
from numpy.testing import assert_allclose

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import nn
from tests.gluon import programs

TWO = [mx.cpu(0), mx.cpu(1)]


class OtherStore(mx.kv.KVStore):
    """Trainer knows nothing of this class, and so keeps to the public methods."""


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("optimizer", programs.OPTIMIZERS)
def test_training_matches_mxnet(optimizer, hybridize, lane):
    net = programs.trained(mx, optimizer, hybridize=hybridize)
    assert_allclose(programs.weights(net), programs.recorded("trained")[optimizer], atol=2e-5)


@pytest.mark.parametrize("on_store", [False, True])
@pytest.mark.parametrize("store", [lambda: "device", mx.kv.create, OtherStore])
def test_two_contexts_train_like_one(store, on_store):
    net = programs.trained(mx, "adam", TWO, True, kvstore=store(), update_on_kvstore=on_store)
    for ctx in TWO:
        assert_allclose(programs.weights(net, ctx), programs.recorded("trained")["adam"], atol=2e-5)


@pytest.mark.parametrize("on_store", [False, True])
@pytest.mark.parametrize("contexts", [TWO[:1], TWO])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, contexts, on_store):
    net, resumed = programs.model(mx, TWO), programs.model(mx, contexts)
    options = {"learning_rate": 0.1, "lr_scheduler": mx.lr_scheduler.FactorScheduler(1, 0.5)}
    trainer = gluon.Trainer(net.collect_params(), "adam", options, update_on_kvstore=on_store)
    programs.steps(mx, net, trainer, [0, 1], TWO)
    net.save_parameters(tmp_path / "weights")
    trainer.save_states(tmp_path / "states")
    programs.steps(mx, net, trainer, [2, 3], TWO)

    resumed.load_parameters(tmp_path / "weights")
    trainer = gluon.Trainer(resumed.collect_params(), "sgd", update_on_kvstore=on_store)
    trainer.load_states(tmp_path / "states")
    programs.steps(mx, resumed, trainer, [2, 3], contexts)
    assert trainer.learning_rate == 0.0125
    assert_allclose(programs.weights(resumed, contexts[-1]), programs.weights(net), atol=1e-5)


def scalars(count, contexts=None, **options):
    parameters = [gluon.Parameter(f"p{number}", shape=1) for number in range(count)]
    for parameter in parameters:
        parameter.initialize("zeros", contexts)
    return *parameters, gluon.Trainer(parameters, "sgd", {"learning_rate": 1}, **options)


def pull(*arrays):
    """Give each array the gradient -1."""
    with autograd.record():
        heads = [-array for array in arrays]
    autograd.backward(heads)


def values(parameter):
    return [array.asscalar() for array in parameter.list_data()]


def test_a_stale_gradient_stops_the_step_or_is_skipped():
    used, unused, trainer = scalars(2)
    pull(used.data(), unused.data())
    trainer.step(1)
    pull(used.data())
    with pytest.raises(UserWarning, match="'p1'"):
        trainer.step(1)
    assert values(used) == [1]
    trainer.step(2, ignore_stale_grad=True)
    assert values(used) + values(unused) == [1.5, 1]


@pytest.mark.parametrize("in_halves", [False, True])
def test_an_idle_context_adds_nothing_and_stays_in_step(in_halves):
    parameter, trainer = scalars(1, TWO)
    pull(*parameter.list_data())
    trainer.step(1)
    pull(parameter.data(TWO[1]))
    if in_halves:
        trainer.allreduce_grads()
        assert [grad.asscalar() for grad in parameter.list_grad()] == [-1, -1]
    (trainer.update if in_halves else trainer.step)(1, ignore_stale_grad=True)
    assert values(parameter) == [3, 3]


def test_without_a_store_contexts_go_their_own_ways():
    parameter, trainer = scalars(1, TWO, kvstore=None)
    pull(parameter.data(TWO[1]))
    trainer.step(1, ignore_stale_grad=True)
    assert values(parameter) == [0, 1]


@pytest.mark.parametrize("on_store", [False, True])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda parameter: parameter.set_data(nd.array([10])), [12, 12]),
        (lambda parameter: parameter.initialize("zeros", TWO, force_reinit=True), [2, 2]),
        (lambda parameter: parameter.cast("float64"), [4, 4]),
        (lambda parameter: parameter.reset_ctx(mx.cpu(2)), [3]),
        (lambda parameter: setattr(parameter, "grad_req", "add"), [4, 4]),
        (lambda parameter: setattr(parameter, "lr_mult", 0.5), [3, 3]),
    ],
)
def test_changes_between_steps_are_noticed(change, expected, on_store):
    parameter, trainer = scalars(1, TWO, update_on_kvstore=on_store)
    pull(*parameter.list_data())
    trainer.step(1)
    change(parameter)
    pull(*parameter.list_data())
    trainer.step(1)
    assert values(parameter) == expected


def test_a_store_with_its_own_copy_refuses_to_undo_set_data():
    parameter, trainer = scalars(1, kvstore=OtherStore())
    pull(parameter.data())
    trainer.step(1)
    parameter.set_data(nd.array([10]))
    pull(parameter.data())
    with pytest.raises(mx.MXNetError, match="'p0' was changed"):
        trainer.step(1)


def test_a_layer_that_gets_its_shape_later_joins_in():
    early, late = nn.Dense(1, in_units=1), nn.Dense(1)
    for layer in (early, late):
        layer.initialize("zeros")
    trainer = gluon.Trainer([early.weight, late.weight], "sgd", {"learning_rate": 1})
    pull(early.weight.data())
    with pytest.raises(gluon.DeferredInitializationError):
        trainer.step(1)
    trainer.step(1, ignore_stale_grad=True)
    late(nd.ones((1, 1)))
    pull(early.weight.data(), late.weight.data())
    trainer.step(1)
    assert values(early.weight) + values(late.weight) == [2, 1]


@pytest.mark.parametrize(
    ("name", "options", "row"), [("adagrad", {"wd": 0.1, "learning_rate": 1}, 17), ("ftrl", {}, 9.95)]
)
def test_rows_outside_the_batch_are_untouched(name, options, row):
    layer = nn.Embedding(4, 1, sparse_grad=True)
    layer.initialize(mx.init.Constant([[10], [20], [30], [40]]))
    with autograd.record():
        rows = layer(nd.array([1]))
    rows.backward()
    gluon.Trainer(layer.collect_params(), name, options).step(1)
    assert_allclose(layer.weight.data().asnumpy().ravel(), [10, row, 30, 40], rtol=1e-3)


@pytest.mark.parametrize(("contexts", "store", "gradient"), [(TWO, "device", -2), (TWO[:1], None, -1)])
def test_step_calls_the_halves_that_a_subclass_overrides(contexts, store, gradient):
    class Tripling(gluon.Trainer):
        def _allreduce_grads(self):
            super()._allreduce_grads()
            for grad in self._params[0].list_grad():
                grad *= 3

        def _update(self, ignore_stale_grad=False):
            seen.append(self._params[0].list_grad()[-1].asscalar())
            super()._update(ignore_stale_grad)

    (parameter, _), seen = scalars(1, contexts), []
    trainer = Tripling([parameter], "sgd", {"learning_rate": 1}, store)
    pull(*parameter.list_data())
    trainer.step(2)
    pull(*parameter.list_data())
    trainer.allreduce_grads()
    trainer.update(2)
    assert seen == [3 * gradient] * 2 and values(parameter) == [-3 * gradient] * len(contexts)


@pytest.mark.parametrize("on_store", [False, True])
def test_states_in_memory_are_those_of_a_file(tmp_path, on_store):
    parameter, _ = scalars(1, TWO)
    trainer = gluon.Trainer([parameter], "sgd", {"learning_rate": 1, "momentum": 0.5}, update_on_kvstore=on_store)
    pull(*parameter.list_data())
    trainer.step(1)
    trainer.save_states(tmp_path / "states")
    assert trainer.get_states() == (tmp_path / "states").read_bytes()
    resumed = gluon.Trainer([parameter], "adam", update_on_kvstore=on_store)
    resumed.set_states(memoryview(trainer.get_states()))
    pull(*parameter.list_data())
    resumed.step(1)
    assert values(parameter) == [5, 5]
