import json
from pathlib import Path

import numpy as np
import pytest

import mxcy as mx
from tests.cases import Case, dense, given, hybridized, table

REALS = {"dtypes": ("float32", "float64")}
FROM_MXNET = Path(__file__).parents[1] / "fixtures" / "symbols" / "control_flow-symbol.json"


def recurrence(F, data, state, weight):
    doubled = weight * 2

    def body(item, states):
        new = F.tanh(F.dot(states[0], doubled) + item)
        return [new, item], [new]

    outputs, states = F.contrib.foreach(body, data, [state])
    return [*outputs, *states]


def expected_recurrence(data, state, weight):
    states = []
    for item in data:
        states.append(state := np.tanh(state @ weight * 2 + item))
    return np.array(states), data, state


def nested(F, data, total):
    def row(items, before):
        return F.contrib.foreach(lambda item, held: (item * held, held + item), items, before)

    return F.contrib.foreach(row, data, total)


def expected_nested(data, total):
    sums = np.cumsum([*total, *data.ravel()])
    return (data.ravel() * sums[:-1]).reshape(*data.shape, 1), sums[-1]


def powers(F, base, start, limit):
    outputs, (_, last) = F.contrib.while_loop(
        lambda turn, value: turn < limit,
        lambda turn, value: (value, [turn + 1, value * base]),
        [F.zeros_like(limit), start],
        max_iterations=4,
    )
    return outputs, last


def expected_powers(base, start, limit):
    turns = min(int(limit[0]), 4)
    return np.array([start * base**turn * (turn < turns) for turn in range(4)]), start * base**turns


def choice(F, x, y):
    return F.contrib.cond(F.sum(x) > 0, lambda: [F.sqrt(x), y], lambda: [x * y, y * y])


def expected_choice(x, y):
    return (np.sqrt(x), y) if x.sum() > 0 else (x * y, y * y)


test_control_flow = table(
    Case(recurrence, dense(3, 2, 4), dense(2, 4), dense(4, 4), expect=expected_recurrence, **REALS),
    Case(nested, dense(2, 3), dense(1), expect=expected_nested, **REALS),
    *(Case(powers, dense(2), dense(2), given([n], "int32"), expect=expected_powers, **REALS) for n in (2, 9)),
    *(Case(choice, given(x), dense(2), expect=expected_choice, **REALS) for x in ([1, 4], [-1, -4])),
)


def test_a_loop_that_never_runs_gives_zeros_and_passes_the_gradient_on():
    base, start = mx.nd.ones(2), mx.nd.array([3, 4])
    start.attach_grad()
    with mx.autograd.record():
        outputs, last = hybridized(powers, [base, start, mx.nd.zeros(1)])
    last.backward()
    np.testing.assert_array_equal(outputs.asnumpy(), np.zeros((4, 2)))
    assert (last.asnumpy().tolist(), start.grad.asnumpy().tolist()) == ([3, 4], [1, 1])


def test_each_turn_has_its_own_dropout_mask_and_the_gradient_uses_it():
    data = mx.nd.ones((2, 100))
    data.attach_grad()
    with mx.autograd.record():
        dropped = hybridized(lambda F, x: F.contrib.foreach(lambda item, _: (F.Dropout(item), []), x, [])[0], [data])
    dropped.backward()
    assert (dropped[0] != dropped[1]).sum() > 20
    np.testing.assert_array_equal(data.grad.asnumpy(), dropped.asnumpy())


class Recurrent(mx.gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.layer, self.norm = mx.gluon.nn.Dense(3), mx.gluon.nn.BatchNorm()

    def hybrid_forward(self, F, data, state):
        return F.contrib.foreach(lambda x, h: ([], self.norm(self.layer(F.concat(x, h)))), data, state)[1]


def test_layers_in_a_body_get_their_shapes_gradients_and_statistics(rng, tmp_path):
    inputs = mx.nd.array(rng.normal(size=(4, 5, 2))), mx.nd.zeros((5, 3))
    results = []
    for active in (False, True):
        mx.random.seed(1)
        net = Recurrent()
        net.initialize()
        net.hybridize(active)
        for _ in range(2):
            with mx.autograd.record():
                loss = net(*inputs)[0]
            loss.backward()
        results.append([net.layer.weight.grad(), net.norm.running_var.data(), net(*inputs)])
    for eager, compiled in zip(*results):
        np.testing.assert_allclose(compiled.asnumpy(), eager.asnumpy(), rtol=1e-3, atol=1e-5)
    net.export(tmp_path / "net")
    loaded = mx.gluon.SymbolBlock.imports(
        tmp_path / "net-symbol.json", ["data0", "data1"], tmp_path / "net-0000.params"
    )
    np.testing.assert_allclose(loaded(*inputs).asnumpy(), results[1][2].asnumpy(), rtol=1e-5)


def test_the_batch_size_of_a_first_state_follows_from_the_body():
    outputs, _ = mx.sym.contrib.foreach(lambda x, h: (x + h, x * h), mx.sym.var("x"), mx.sym.ones((0, 2)))
    assert outputs.eval(x=mx.nd.ones((3, 5, 2)))[0].sum() == 60


def test_loops_that_mxnet_saved_run():
    """MXNet 1.9.1 wrote the file from `recurrence`, `powers` and `choice`, on the variables a to h."""
    shapes = [(3, 2, 4), (2, 4), (4, 4), (2,), (2,), (1,), (2,), (2,)]
    values = [np.linspace(2, 0.1, np.prod(shape)).reshape(shape) for shape in shapes]
    found = mx.sym.load(FROM_MXNET).eval(**dict(zip("abcdefgh", map(mx.nd.array, values))))
    expected = [*expected_recurrence(*values[:3]), *expected_powers(*values[3:6]), *expected_choice(*values[6:])]
    for array, answer in zip(found, expected, strict=True):
        np.testing.assert_allclose(array.asnumpy(), answer, rtol=1e-5)


@pytest.mark.parametrize(
    "damage",
    [
        {"num_args": "99999999999"},
        {"num_outputs": "99999999999"},
        {"remain_locs": "[7]"},
        {"in_state_locs": "[]"},
        {"num_out_data": "-1"},
    ],
    ids=str,
)
def test_a_loop_whose_attributes_do_not_fit_its_body_is_refused(damage):
    document = json.loads(FROM_MXNET.read_text())
    next(node for node in document["nodes"] if node["op"] == "_foreach")["attrs"].update(damage)
    with pytest.raises(mx.MXNetError, match="_foreach"):
        mx.sym.load_json(json.dumps(document))


def test_subgraphs_nested_past_the_limit_are_refused():
    graph = {}
    for _ in range(30):
        graph = {"nodes": [{"op": "_cond", "name": "deep", "inputs": [], "subgraphs": [graph]}], "heads": []}
    with pytest.raises(mx.MXNetError, match="nested more than"):
        mx.sym.load_json(json.dumps(graph))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: mx.sym.contrib.foreach(lambda item, held: (item, item), x, x), "must use all"),
        (lambda x: mx.sym.contrib.foreach(lambda item, held: (item + held, []), x, x), "takes 1 states"),
        (lambda x: mx.sym.contrib.while_loop(lambda v: v, lambda v: ([], v), x), "max_iterations"),
        (lambda x: mx.sym.contrib.cond(x.sum(), lambda: x, lambda: x.sum()).infer_shape(x=(3,)), "shape"),
        (lambda x: mx.sym.contrib.cond(x, lambda: x, lambda: x).infer_shape(x=(3,)), "one value"),
        (lambda x: mx.nd.contrib.foreach(None, [mx.nd.ones(2), mx.nd.ones(3)], []), "one length"),
    ],
)
def test_functions_that_do_not_fit_are_refused(build, message):
    with pytest.raises((ValueError, mx.MXNetError), match=message):
        build(mx.sym.var("x"))
