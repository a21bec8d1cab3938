import json
import lzma

import numpy
import pytest

import mxcy as mx
from mxcy import np
from tests.np import expressions
from tests.np.checks import Expression, arrays_for, assert_alike, by_numpy, evaluate, leaves, names_in
from tests.np.expressions import OF_MXNET, OF_NUMPY, ON_THE_HOST, OPERANDS

FROM_MXNET = json.loads(lzma.decompress(expressions.RECORDING.read_bytes()))
# MXNet cuts fractions off, wraps around or ignores an option here. These are held to NumPy alone.
WRONG_IN_MXNET = {
    *("np.sqrt(i)", "j * 0.5", "b * 1.5", "i < 1.5", "np.around(j, -1)", "np.clip(j, 0.5, 9)", "np.var(j, axis=0)"),
    *("np.std(j, axis=0)", "bytes.sum()", "np.sort(odd)", "np.linalg.norm(j)", "np.linspace(0, 1, 4, False, True)"),
    *('np.reshape(t, (4, 6), order="F")', "np.pad(m, ((1, 0), (0, 2)), constant_values=3)", "np.bincount(i)"),
}
WITH_ARRAYS = [text for text in OF_NUMPY + OF_MXNET if names_in(text) and text not in ON_THE_HOST]
# Their shapes depend on values, they read values, or they give no array.
NOT_COMPILED = {
    *("m[b]", "m[rows]", "m[m > 0]", "t[:, b]", "m[rows, 1:]", "m[rows, k[:2]]", "m[m > 9]", "m[:, v > 0]"),
    *("np.nonzero(b)", "np.where(b)", "b.nonzero()", "npx.nonzero(b)", "np.unravel_index(i + 3, (2, 3))"),
    *("np.repeat(m, i, 1)", "np.sort(np.linalg.eigvals(q + q.T))", "np.in1d(j, i)", "np.trapz(v)"),
    *(
        "m.diagonal(9)",
        'np.quantile(v, np.array(0.4), interpolation="lower")',
        'npx.constraint_check(p > 0, "negative")',
    ),
}


def is_of_arrays(result):
    return all(isinstance(each, np.ndarray) for each in leaves(result))


@pytest.mark.parametrize("text", OF_NUMPY)
def test_like_numpy(text):
    assert_alike(evaluate(text, arrays_for(text)), by_numpy(text))


@pytest.mark.parametrize("text", sorted({*OF_MXNET, *FROM_MXNET} - WRONG_IN_MXNET))
def test_like_mxnet(text, numpy_mode):
    for found, expected in zip(leaves(evaluate(text, arrays_for(text))), leaves(FROM_MXNET[text]), strict=True):
        if isinstance(expected, dict):
            assert (type(found), found.dtype) == (np.ndarray, expected["dtype"])
            assert_alike(found, numpy.array(expected["values"], expected["dtype"]).reshape(expected["shape"]))
        else:
            assert expressions.as_plain(found.item() if hasattr(found, "item") else found) == pytest.approx(expected)


@pytest.mark.parametrize("text", WITH_ARRAYS)
def test_hybridized_like_eager(text):
    arrays, block = arrays_for(text), Expression(text)
    block.hybridize()
    # Other values first, so that a result that was fixed in the graph shows.
    block(*(x * 1.1 if x.dtype.kind == "f" else np.flip(x) for x in arrays.values()))
    found, expected = block(*arrays.values()), evaluate(text, arrays)
    assert type(found) is type(expected)
    if is_of_arrays(expected):
        assert_alike(found, expected)
        assert [each.dtype for each in leaves(found)] == [each.dtype for each in leaves(expected)]
        assert len(block.calls) == 1 + (text in NOT_COMPILED)
    else:
        assert str(found) == str(expected)


def _weighted(result):
    """One number that depends on each value of the result in its own way."""
    parts = [each for each in leaves(result) if each.dtype.kind == "f"]
    return sum((each * numpy.cos(numpy.arange(each.size)).reshape(each.shape)).sum() for each in parts)


def _has_gradient(text):
    names = names_in(text)
    if text in ON_THE_HOST or "odd" in names or not any(OPERANDS[name].dtype.kind == "f" for name in names):
        return False
    if any(word in text for word in ("float16", "float32", "_like", "eigvals(", "norm(t, 0", "std(z)")):
        return False
    result = leaves(by_numpy(text))
    return all(isinstance(each, numpy.ndarray | numpy.floating) for each in result) and result[-1].dtype.kind == "f"


@pytest.mark.parametrize("text", list(filter(_has_gradient, OF_NUMPY)))
def test_gradient_like_numpys_slope_in_a_random_direction(text, rng):
    with mx.np_default_dtype():
        arrays = arrays_for(text, "float64")
        given = {name: each.asnumpy() for name, each in arrays.items()}
        steps = {name: rng.normal(size=x.shape) * 1e-6 for name, x in given.items() if x.dtype.kind == "f"}
        ends = [by_numpy(text, given | {name: given[name] + sign * x for name, x in steps.items()}) for sign in (1, -1)]
        for name in steps:
            arrays[name].attach_grad()
        block = Expression(text)
        block.hybridize()
        for _ in ("eager", "compiled"):
            with mx.autograd.record():
                total = _weighted(block(*arrays.values())) + 0 * sum(arrays[name].sum() for name in steps)
            total.backward()
            slope = sum((arrays[name].grad.asnumpy() * step).sum() for name, step in steps.items())
            assert slope * 1e6 == pytest.approx((_weighted(ends[0]) - _weighted(ends[1])) / 2e-6, 1e-4, 1e-6)


OF_SHAPES_ALONE = {
    "np.linalg.matrix_power(q, 0)",
    "np.zeros_like(j)",
    'np.ones_like(m, "float64")',
    "np.full_like(i, 3)",
}
# The operators behind these are not in MXNet's format.
NOT_EXPORTED = "arctan2 signbit copysign ~j & | ^ lcm gcd invert solve pinv svd 'nuc' norm(m,_2) norm(m,_-2)"


@pytest.mark.parametrize("text", [text for text in WITH_ARRAYS[::3] if text not in NOT_COMPILED | OF_SHAPES_ALONE])
def test_exported_like_eager(text, tmp_path, numpy_mode):
    arrays, block = arrays_for(text), Expression(text)
    block.hybridize()
    expected = block(*arrays.values())
    try:
        block.export(tmp_path / "net")
    except mx.MXNetError:
        assert not is_of_arrays(expected) or any(word.replace("_", " ") in text for word in NOT_EXPORTED.split())
        return
    names = block._input_names(len(arrays))
    loaded = mx.gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", names, tmp_path / "net-0000.params")
    assert_alike(loaded(*arrays.values()), expected)
