import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import rnn
from mxcy.gluon.contrib.rnn import LSTMPCell, VariationalDropoutCell
from tests.gluon.networks import stack


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    ("make_cell", "make_layer", "options"),
    [
        (lambda: rnn.GRUCell(3), rnn.GRU, {}),
        (lambda: rnn.LSTMCell(3), rnn.LSTM, {}),
        (lambda: LSTMPCell(3, 2), rnn.LSTM, {"projection_size": 2}),
    ],
)
def test_a_fused_layer_treats_padding_as_its_cells_do(make_cell, make_layer, options, hybridize, rng):
    layer = make_layer(3, layout="NTC", bidirectional=True, use_sequence_length=True, **options)
    cell, data, lengths = (
        rnn.BidirectionalCell(make_cell(), make_cell()),
        nd.array(rng.normal(size=(2, 4, 2))),
        nd.array([2, 4]),
    )
    layer.initialize(mx.init.Normal(1))
    layer.hybridize(hybridize)
    outputs, states = layer(data, layer.begin_state(2), lengths)
    for path, parameter in cell._collect_params_with_prefix().items():
        parameter.initialize()
        parameter.set_data(getattr(layer, path.replace("_cell.", "0_")).data())
    expected, cell_states = cell.unroll(4, data, valid_length=lengths)
    assert_allclose(outputs.asnumpy(), expected.asnumpy(), 1e-4, 1e-6)
    for at, state in enumerate(states):
        assert_allclose(state.asnumpy(), nd.stack(*cell_states[at :: len(states)]).asnumpy(), 1e-4, 1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_a_cast_layer_starts_from_states_of_its_type(dtype):
    layer = rnn.LSTM(2)
    layer.initialize(mx.init.Normal(1))
    expected = layer(nd.ones((3, 1, 2))).asnumpy()
    layer.cast(dtype)
    layer.hybridize()
    assert_allclose(layer(nd.ones((3, 1, 2), dtype=dtype)).asnumpy(), expected, atol=5e-3)


def test_a_compiled_layer_does_not_copy_its_weights():
    graph = rnn.LSTM(4, input_size=4)(mx.sym.var("data"))
    steps = graph.simple_bind(mx.cpu(), grad_req="null", data=(3, 2, 4)).debug_str()
    assert "_recurrence" in steps and "concat" not in steps.lower()


def test_a_hybridized_cell_is_traced_once_for_all_steps():
    cell, traces = rnn.GRUCell(2, input_size=1), []
    outer = stack(rnn.HybridSequentialRNNCell(), cell)
    outer.initialize()
    expected, _ = outer.unroll(5, nd.ones((1, 5, 1)), merge_outputs=True)
    cell.register_forward_hook(lambda *arguments: traces.append(arguments))
    outer.hybridize()
    states = outer.begin_state(1)
    for _ in range(5):
        output, states = outer(nd.ones((1, 1)), states)
    assert len(traces) == 1
    assert_allclose(output.asnumpy(), expected[:, -1].asnumpy(), 1e-5)


class Echo(rnn.HybridRecurrentCell):
    """Returns its inputs, and counts the steps in its state."""

    def state_info(self, batch_size=0):
        return [{"shape": (batch_size, 200)}]

    def hybrid_forward(self, F, inputs, states):
        return inputs, [states[0] + 1]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("rates", [(0.5, 0, 0), (0, 0, 0.5), (0.5, 0.5, 0)])
def test_variational_dropout_keeps_its_choice_until_reset(rates, hybridize):
    cell = stack(rnn.HybridSequentialRNNCell(), VariationalDropoutCell(Echo(), *rates))
    cell.hybridize(hybridize)
    with autograd.train_mode():
        first, second = (cell.unroll(3, nd.ones((1, 3, 200)), merge_outputs=True)[0].asnumpy()[0] for _ in range(2))
        stepped = [cell(nd.ones((1, 200)), cell.begin_state(1))[0].asnumpy() for _ in range(2)]
    assert set(first.ravel()) == {0, 2} and (first == first[0]).all() and (first != second).any()
    assert (stepped[0] == stepped[1]).all()


def test_zoneout_holds_values_back_in_training_only():
    cell, steps = rnn.ZoneoutCell(Echo(), 0.5, 0.5), [nd.full((1, 200), value) for value in (1, 2)]
    cell.hybridize()
    with autograd.train_mode():
        (first, second), (count,) = cell.unroll(2, steps)
    assert set(count.asnumpy().ravel()) == set(second.asnumpy().ravel()) == {0, 1, 2}
    assert ((second == 2) + (second == first)).asnumpy().all()
    outputs, (count,) = cell.unroll(2, steps)
    assert (outputs[1].asnumpy() == 2).all() and (count.asnumpy() == 2).all()


def test_a_stack_of_plain_cells_learns():
    cell = stack(rnn.SequentialRNNCell(), rnn.LSTMCell(4), rnn.DropoutCell(0.1), rnn.RNNCell(1))
    cell.initialize(mx.init.Xavier())
    trainer, data = (
        gluon.Trainer(cell.collect_params(), "adam", {"learning_rate": 0.1}),
        nd.array([[[1], [0]], [[-1], [0]]]),
    )
    for _ in range(20):
        with autograd.record():
            loss = nd.square(cell.unroll(2, data)[0][1] - data[:, 0])
        loss.backward()
        trainer.step(2)
    assert np.all(loss.asnumpy() < 0.1)


def test_misuse_is_named():
    cell = rnn.BidirectionalCell(Echo(), Echo())
    with pytest.raises(TypeError, match="Use unroll"):
        cell(nd.ones((1, 200)), cell.begin_state(1))
    with pytest.raises(ValueError, match="2 steps over inputs that have 3"):
        cell.unroll(2, nd.ones((1, 3, 200)))
    with pytest.raises(ValueError, match="has 2 states, and got 1"):
        cell.unroll(1, nd.ones((1, 1, 200)), [nd.ones((1, 200))])
    with pytest.raises(ValueError, match="use_sequence_length"):
        rnn.GRU(1)(nd.ones((1, 1, 1)), None, nd.ones(1))


def test_a_hybridized_layer_trains_on_ever_new_lengths():
    layer = rnn.LSTM(2, num_layers=2, input_size=1)
    layer.initialize(mx.init.Normal(1))

    def gradient(steps):
        with autograd.record():
            outputs = layer(nd.ones((steps, 2, 1)))
        outputs.backward()
        return layer.l0_h2h_weight.grad().asnumpy()

    expected = [gradient(steps) for steps in range(1, 8)]
    layer.hybridize()
    assert_allclose([gradient(steps) for steps in range(1, 8)], expected, 1e-5, 1e-6)
