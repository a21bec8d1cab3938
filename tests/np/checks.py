"""Evaluating the expressions, and comparing their results."""

import warnings

import numpy

import mxcy as mx
from mxcy import np, npx
from tests.np.expressions import OPERANDS


def names_in(text):
    code = compile(text, "<expression>", "eval")
    return [name for name in OPERANDS if name in code.co_names]


def arrays_for(text, real="float32"):
    given = {name: OPERANDS[name] for name in names_in(text)}
    return {name: np.array(x, real if x.dtype.kind == "f" else None) for name, x in given.items()}


def evaluate(text, arrays):
    return eval(text, {"np": np, "npx": npx, **arrays})


def by_numpy(text, operands=OPERANDS):
    with warnings.catch_warnings(action="ignore"):
        return eval(text, {"np": numpy, **operands})


def leaves(value):
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, list | tuple) else [value]


def assert_alike(found, expected):
    """Shapes and values agree, and so does being of bools. Which numeric type is chosen is for other tests."""
    for one, other in zip(leaves(found), leaves(expected), strict=True):
        assert isinstance(one, np.ndarray) or numpy.isscalar(one)
        one, other = numpy.asarray(one), numpy.asarray(other)
        assert (one.shape, one.dtype == bool) == (other.shape, other.dtype == bool)
        numpy.testing.assert_allclose(one.astype(float), other.astype(float), rtol=2e-4, atol=2e-5)


class Expression(mx.gluon.HybridBlock):
    """An expression as a plain `forward`. `calls` has an item for each time that it ran as Python."""

    def __init__(self, text):
        super().__init__()
        self.text, self.calls = text, []

    def forward(self, *arrays):
        self.calls.append(None)
        return evaluate(self.text, dict(zip(names_in(self.text), arrays)))
