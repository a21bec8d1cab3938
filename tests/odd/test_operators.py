"""Whatever an operator is given, it refuses it with an MXNetError, or gives one result in every way of running it."""

import contextlib
import os

import numpy as np
import pytest

import mxcy as mx
from mxcy._core.dispatch import invoke
from tests.cases import as_list
from tests.graph.compiled import compile_function
from tests.odd.trials import KINDS, odd_trials, valid_trials

TRIALS = int(os.environ.get("MXCY_ODD_TRIALS", 8))
# Results between these sizes are left out: they would only take long, or take the machine's memory.
LARGE, IMPOSSIBLE = 10**5, 2**46


def results_of(function, *arguments):
    mx.random.seed(1)
    return [each.asnumpy() for each in as_list(function(*arguments))]


def assert_same(found, expected, way):
    for result, answer in zip(found, expected, strict=True):
        tolerance = 3e-2 if answer.dtype == np.float16 else 1e-3
        np.testing.assert_allclose(result, answer, tolerance, tolerance, err_msg=way, strict=True)


def check_aliased(op, trial, expected):
    for at, (x, _) in enumerate(trial.inputs):
        if len(expected) == 1 and (x.shape, x.dtype) == (expected[0].shape, expected[0].dtype) and at not in op.mutated:
            arrays = tuple(trial.arrays())
            assert_same(results_of(invoke, op, arrays, arrays[at]), expected, f"written over input {at}")


def check_compiled(op, trial, expected):
    def function(F, *inputs):
        node = mx.graph.node.Node(op, [each._heads[0] for each in inputs])
        return mx.sym.Symbol(node.outputs[: op.visible_outputs])

    arrays = trial.arrays()
    program, _ = compile_function(function, arrays, wanted=(), training=False)
    assert_same(results_of(lambda: program.forward(arrays)[0]), expected, "compiled")


def check_densely(op, trial, expected):
    """Zeros that are not stored stay zero beside infinities, and some operators are meant to leave them alone."""
    numbers = [x for x, _ in trial.inputs] + [op.scalars, *expected]
    is_tame = all(np.all(np.abs(np.asarray(x, np.float64)) < 1e4) for x in numbers)
    is_lazy = "update" in op.name or op.name.startswith("_scatter_")
    if is_tame and not is_lazy and any(stype != "default" for _, stype in trial.inputs):
        with contextlib.suppress(mx.MXNetError):
            assert_same(results_of(invoke, op, tuple(trial.arrays(dense=True))), expected, "on dense arrays")


def differentiate(op, arrays):
    variables = [x for at, x in enumerate(arrays) if x._spec.dtype.kind == "f" and at not in op.mutated]
    for x in variables:
        x.attach_grad(stype="default")
    with mx.autograd.record():
        results = as_list(invoke(op, tuple(arrays)))
    mx.autograd.backward(results)
    mx.nd.waitall()


def settle():
    with contextlib.suppress(mx.MXNetError):
        mx.nd.waitall()


def check(trial):
    """Return whether the operator gave a result."""
    try:
        op, arrays = trial.kind(**trial.attributes), tuple(trial.arrays())
        if not op.dynamic and any(LARGE < x.size < IMPOSSIBLE for x in op.infer(tuple(x._spec for x in arrays))):
            return False
        expected = results_of(invoke, op, arrays)
    except mx.MXNetError:
        settle()
        return False
    for at, (array, (x, _)) in enumerate(zip(arrays, trial.inputs)):
        if at not in op.mutated:
            np.testing.assert_array_equal(array.asnumpy(), x, err_msg=f"input {at} was changed")
    check_aliased(op, trial, expected)
    check_densely(op, trial, expected)
    if arrays and not op.dynamic:
        check_compiled(op, trial, expected)
    with contextlib.suppress(mx.MXNetError):
        differentiate(op, trial.arrays())
    settle()
    return True


@pytest.mark.filterwarnings("ignore::mxcy.base.StorageFallbackWarning")
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_odd_calls_are_refused_or_computed_alike(kind):
    assert all(map(check, valid_trials()[kind][:1]))
    for trial in odd_trials(kind, TRIALS):
        try:
            check(trial)
        except Exception as error:
            error.add_note(str(trial))
            raise
