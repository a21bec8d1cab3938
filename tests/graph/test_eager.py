"""Eager operators and gradients that recur become plans, which must change nothing but the time."""

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy._core import dispatch
from mxcy.graph import eager, gradient

CALLS = {
    "gelu": lambda x: nd.LeakyReLU(x, act_type="gelu"),
    "mean": lambda x: x.mean(0),
    "softmax": lambda x: x.softmax(axis=0, temperature=2),
    "dropout": lambda x: nd.Dropout(x, 0.5),
    "rrelu": lambda x: nd.LeakyReLU(x, act_type="rrelu")[0],
    "moments": lambda x: nd.moments(x, 1)[1],
    "sort": nd.sort,
    "lookup": lambda x: nd.Embedding(nd.array([1, 1, 3]), x, 7, 11, sparse_grad=True),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_recurring_operator_gives_the_same_bits(rng, monkeypatch, name):
    plans, compile_plan = [], eager.plan_of
    for module in (eager, gradient):
        monkeypatch.setattr(module, "plan_of", lambda *graph: plans.append(compile_plan(*graph)) or plans[-1])
    x, results = nd.array(rng.normal(size=(7, 11))), set()
    x.attach_grad()
    for _ in range(dispatch.runs_before_a_plan(()) + 3):
        mx.random.seed(3)
        with mx.autograd.record():
            out = CALLS[name](x)
        out.backward(out.detach())
        results.add((out.asnumpy().tobytes(), x.grad.asnumpy().tobytes()))
    assert len(results) == 1 and any(plans)


def test_operators_that_differ_in_a_scalar_do_not_share_a_plan():
    x = nd.array([-1, 2])
    for _ in range(dispatch.runs_before_a_plan(()) + 3):
        found = [nd.LeakyReLU(x, slope=slope).asnumpy().tolist() for slope in (0.5, 0.25)]
    assert found == [[-0.5, 2], [-0.25, 2]]


def test_an_error_in_a_plan_reaches_the_caller():
    data = nd.ones((3, 2))
    for _ in range(dispatch.runs_before_a_plan(()) + 3):
        np.testing.assert_array_equal(nd.gather_nd(data, nd.array([[2]])).asnumpy(), [[1, 1]])
    with pytest.raises(mx.MXNetError, match="index 3 at position 0"):
        nd.gather_nd(data, nd.array([[3]])).asnumpy()
