import itertools

import numpy as np
import pytest

import mxcy as mx
from tests.cases import FLOATS, INTEGERS, Case, dense, given, ids, table

ALL = FLOATS + INTEGERS

test_elementwise = table(
    Case("identity", dense(3, 4), expect=lambda x: x, dtypes=ALL),
    Case("stop_gradient", dense(3, 4), expect=lambda x: x, gradient=False),
    Case("zeros_like", dense(3, 4), expect=np.zeros_like, dtypes=ALL),
    Case("ones_like", dense(3, 4), expect=np.ones_like, dtypes=ALL),
    Case("cast", dense(3, 4), dtype="float64", expect=lambda x: x),
    Case("clip", dense(3, 4), a_min=0, a_max=1, expect=lambda x: np.clip(x, 0, 1), dtypes=ALL),
    Case("where", ids(3, 4, below=2), dense(3, 4), dense(3, 4), expect=np.where, dtypes=ALL),
    Case("where", given([0.5, 0], "float64"), dense(2), dense(2), expect=np.where, dtypes=ALL),
    Case("where", ids(5, below=2), dense(5, 2), dense(5, 2), expect=lambda c, x, y: np.where(c[:, None], x, y)),
    Case("add_n", dense(3, 4), expect=lambda x: x),
    Case("add_n", *[dense(3, 4)] * 4, expect=lambda *xs: sum(xs), dtypes=ALL),
)


@pytest.mark.parametrize(("source", "target"), list(itertools.product((*ALL, "bool"), repeat=2)))
def test_conversions_match_numpy(source, target):
    values = np.array([0, 1, 2.75, 100.5]).astype(source)
    np.testing.assert_array_equal(
        mx.nd.array(values, dtype=source).astype(target).asnumpy(), values.astype(target), strict=True
    )


def test_float16_converts_like_numpy_at_every_value_and_between(rng):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    np.testing.assert_array_equal(mx.nd.array(halves, dtype="float16").astype("float32").asnumpy(), halves)
    finite = np.sort(halves[np.isfinite(halves)].astype(np.float32))
    singles = np.concatenate([(finite[1:] + finite[:-1]) / 2, np.exp(rng.uniform(-20, 12, 10_000), dtype=np.float32)])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(mx.nd.array(singles).astype("float16").asnumpy(), singles.astype(np.float16))


@pytest.mark.parametrize("name", ["exp", "tanh", "log1p"])
def test_float32_functions_hold_over_the_whole_range(rng, name):
    edges = [0, -0.0, -1, np.inf, -np.inf, np.nan, 88.72, 88.73, -87.4, -103.9, -104.1, 1e-45, 3.4e38]
    every_size = rng.integers(2**32, size=50_000, dtype=np.uint32).view(np.float32)
    values = np.concatenate([np.float32(edges), every_size, np.float32(rng.uniform(-110, 100, 50_000))])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(values.astype(np.float64)).astype(np.float32)
    found, numbers = getattr(mx.nd, name)(mx.nd.array(values)).asnumpy(), ~np.isnan(expected)
    np.testing.assert_allclose(found, expected, rtol=3e-7, atol=2e-45)
    np.testing.assert_array_equal(np.signbit(found[numbers]), np.signbit(expected[numbers]))
    # Alone, a value takes the loop's scalar end.
    alone = [getattr(mx.nd, name)(mx.nd.array([each])).asscalar() for each in values[-200:] / 50]
    np.testing.assert_array_equal(alone, getattr(mx.nd, name)(mx.nd.array(values[-200:] / 50)).asnumpy())


@pytest.mark.parametrize("name", ["sigmoid", "softrelu"])
def test_float32_activations_hold_over_the_whole_range(rng, name):
    values = np.float32([0, np.inf, -np.inf, np.nan, -88.5, -89.5, -200, 3e38, *rng.uniform(-110, 100, 50_000)])
    with np.errstate(all="ignore"):
        expected = (
            1 / (1 + np.exp(-values.astype(float))) if name == "sigmoid" else np.logaddexp(0, values.astype(float))
        )
    np.testing.assert_allclose(mx.nd.Activation(mx.nd.array(values), name).asnumpy(), expected, 4e-7, 1e-38)
