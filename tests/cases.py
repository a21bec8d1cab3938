"""Operator tests as tables. `table(*cases)` makes the test that takes each case through every way of running it."""

import contextlib
import functools
import warnings
from dataclasses import dataclass

import numpy as np
import pytest

import mxcy as mx
from mxcy._core import engine

FLOATS = ("float32", "float64", "float16")
INTEGERS = ("int32", "int64", "int8", "uint8")
TOLERANCES = {"float16": 2e-2, "float32": 2e-5}


@dataclass(frozen=True)
class Input:
    """Random values between `low` and `high`. An input with a `dtype` of its own is not differentiated."""

    shape: tuple
    stype: str = "default"
    low: float = -2
    high: float = 2
    density: float = 0.4
    dtype: str | None = None
    values: object = None

    def draw(self, rng, dtype):
        dtype = np.dtype(self.dtype or dtype)
        if self.values is not None:
            return np.array(self.values, dtype)
        if self.dtype:
            return rng.integers(self.low, self.high, self.shape).astype(dtype)
        values = rng.uniform(self.low, self.high, self.shape)
        if dtype.kind != "f":
            values = np.ceil(np.abs(values) * 2) * (np.sign(values) if dtype.kind == "i" else 1)
        if self.stype != "default":
            mask_shape = self.shape if self.stype == "csr" else self.shape[:1] + (1,) * (len(self.shape) - 1)
            values = np.where(rng.random(mask_shape) < self.density, values, 0)
        return values.astype(dtype)

    def __str__(self):
        return f"{'' if self.stype == 'default' else self.stype}{list(self.shape)}".replace(" ", "")


def dense(*shape, **options):
    return Input(shape, **options)


def positive(*shape, **options):
    return Input(shape, low=0.2, **options)


def csr(*shape, **options):
    return Input(shape, "csr", **options)


def rsp(*shape, **options):
    return Input(shape, "row_sparse", **options)


def ids(*shape, below, dtype="int32"):
    return Input(shape, low=0, high=below, dtype=dtype)


def given(values, dtype=None, stype="default"):
    return Input(np.shape(values), stype, dtype=dtype, values=values)


class Case:
    """`function` is a name under `nd` and `sym`, or `f(F, *inputs)`. `expect` computes it from NumPy arrays.

    Other keywords are the operator's attributes. `falls_back` expects the warning about a dense copy.
    """

    def __init__(
        self, function, *inputs, expect, result="default", dtypes=FLOATS, gradient=True, falls_back=False, **attributes
    ):
        self.function, self.inputs, self.attributes = function, inputs, attributes
        self.expect, self.result, self.dtypes = expect, result, dtypes
        self.gradient, self.falls_back = gradient, falls_back

    def __call__(self, F, *values):
        if callable(self.function):
            return self.function(F, *values)
        return functools.reduce(getattr, self.function.split("."), F)(*values, **self.attributes)

    def __str__(self):
        name = self.function if isinstance(self.function, str) else self.function.__name__
        return "-".join([name, *map(str, self.inputs), *(f"{key}={value}" for key, value in self.attributes.items())])

    def draw(self, dtype):
        rng = np.random.default_rng(7)
        return [each.draw(rng, dtype) for each in self.inputs]

    def arrays(self, values):
        return [mx.nd.array(x, dtype=x.dtype).tostype(each.stype) for x, each in zip(values, self.inputs)]

    def expected(self, values):
        with np.errstate(all="ignore"):
            return as_list(self.expect(*(x.astype(np.float64) if x.dtype.kind == "f" else x for x in values)))


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def eager(case, arrays):
    return case(mx.nd, *arrays)


def queued(case, arrays):
    previous = engine.set_inline_limit(0)
    try:
        return case(mx.nd, *arrays)
    finally:
        engine.set_inline_limit(previous)


class _Bound(mx.autograd.Function):
    """An executor as a step on the tape."""

    def __init__(self, symbol, wanted):
        self.symbol, self.wanted = symbol, wanted

    def forward(self, *arrays):
        self.names = [f"input{at}" for at in range(len(arrays))]
        named = dict(zip(self.names, arrays))
        grads = {
            name: mx.nd.ones(x.shape, dtype=x.dtype) for (name, x), want in zip(named.items(), self.wanted) if want
        }
        self.executor = self.symbol.bind(mx.current_context(), named, grads, aux_states=named)
        outputs = self.executor.forward(mx.autograd.is_training())
        if all(x.size and x.ndim for x in arrays):
            shapes = {name: named[name].shape for name in self.symbol.list_inputs()}
            assert self.symbol.infer_shape(**shapes)[1] == [output.shape for output in outputs]
        return outputs if len(outputs) > 1 else outputs[0]

    def backward(self, *head_grads):
        self.executor.backward(head_grads)
        return [self.executor.grad_dict.get(name) for name in self.names]


def symbolic(case, arrays):
    symbol = mx.sym.Group(as_list(case(mx.sym, *(mx.sym.var(f"input{at}") for at in range(len(arrays))))))
    # Private operators have no place in JSON.
    if not getattr(case.function, "is_private", False):
        symbol = mx.sym.load_json(symbol.tojson())
    return _Bound(symbol, [array.grad is not None for array in arrays])(*arrays)


class _Block(mx.gluon.HybridBlock):
    def __init__(self, case):
        super().__init__()
        self.case = case

    def hybrid_forward(self, F, *inputs):
        return self.case(F, *inputs)


def hybridized(case, arrays):
    if not arrays:
        return mx.nd.CachedOp(mx.sym.Group(as_list(case(mx.sym))))()
    block = _Block(case)
    block.hybridize()
    return block(*arrays)


# Each takes (case, arrays), and is recorded by autograd like eager code.
RUNNERS = [eager, queued, symbolic, hybridized]


def check_values(case, run, dtype):
    values = case.draw(dtype)
    results, expected = as_list(run(case, case.arrays(values))), case.expected(values)
    assert len(results) == len(expected)
    tolerance = TOLERANCES.get(dtype, 1e-9)
    for result, answer in zip(results, expected):
        # MXNet gives the shape (1,) where NumPy gives a scalar.
        answer = np.atleast_1d(answer).astype(result.dtype)
        assert (result.shape, result.stype) == (answer.shape, case.result)
        np.testing.assert_allclose(result.asnumpy(), answer, tolerance, tolerance, err_msg=f"{run.__name__}, {dtype}")
        if result.stype != "default":
            result.check_format()


def check_gradient(case, run):
    """Compare with central differences of `expect`, along random directions within each input's stored entries."""
    rng = np.random.default_rng(1)
    values = case.draw("float64")
    arrays = case.arrays(values)
    varied = [at for at, each in enumerate(case.inputs) if each.dtype is None]
    for at in varied:
        arrays[at].attach_grad(stype="default")
    with mx.autograd.record(train_mode=False):
        results = as_list(run(case, arrays))
    weights = [rng.uniform(-1, 1, result.shape) for result in results]
    mx.autograd.backward(results, [mx.nd.array(weight, dtype="float64") for weight in weights])

    def loss(at, shift):
        moved = [x + shift if position == at else x for position, x in enumerate(values)]
        return sum(np.sum(weight * answer) for weight, answer in zip(weights, case.expected(moved)))

    for at in varied * 2:
        direction = rng.uniform(-1, 1, values[at].shape) * (case.inputs[at].stype == "default" or values[at] != 0)
        slope = (loss(at, 1e-6 * direction) - loss(at, -1e-6 * direction)) / 2e-6
        found = np.sum(arrays[at].grad.asnumpy() * direction)
        np.testing.assert_allclose(found, slope, 1e-5, 1e-5, err_msg=f"{run.__name__}, input {at}")


# Those of every table so far, which tests/gpu runs once more.
CASES = []


def table(*cases):
    CASES.extend(cases)

    @pytest.mark.parametrize("case", cases, ids=str)
    def test(case):
        with pytest.warns(mx.StorageFallbackWarning) if case.falls_back else contextlib.nullcontext():
            for run in RUNNERS:
                for dtype in case.dtypes:
                    check_values(case, run, dtype)
        if case.gradient:
            with warnings.catch_warnings():
                # The gradient of a sparse input is dense in general, and may need dense copies.
                warnings.simplefilter("ignore", mx.StorageFallbackWarning)
                for run in RUNNERS:
                    check_gradient(case, run)

    return test
