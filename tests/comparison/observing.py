"""Making a call in each of its ways, and reducing what comes back to a few numbers that JSON can hold."""

import contextlib
import functools
import json
import random
import warnings
from dataclasses import replace

import numpy as np

from tests.comparison import layers, tensors  # noqa: F401  They fill CALLS.
from tests.comparison.calls import CALLS

DTYPES = ("float64", "float16", "int32", "int64", "uint8")


def summary(value, by_moments=False):
    """An array becomes its kind, and its size as a scale followed by two sums with uneven weights."""
    if isinstance(value, dict):
        return {str(key): summary(each, by_moments) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [summary(each, by_moments) for each in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, type | np.dtype):
        return getattr(value, "__name__", None) or value.name
    if not hasattr(value, "asnumpy") and not isinstance(value, np.ndarray):
        return value
    array = value if isinstance(value, np.ndarray) else value.asnumpy()
    kind = f"{list(value.shape)} {array.dtype} {getattr(value, 'stype', 'numpy')}"
    x = array.astype(float).ravel()
    if not np.isfinite(x).all():
        kind += f" nan:{np.isnan(x).sum()} inf:{np.isinf(x).sum()}"
        x = np.where(np.isfinite(x), x, 0)
    if by_moments:
        return {"moments": kind, "sums": [float(f"{each:.3g}") for each in (np.abs(x).mean(), x.mean(), x.std())]}
    sums = np.sin(np.outer([1, 7.3], 1 + np.arange(x.size))) @ x
    return {"array": kind, "sums": [float(f"{each:.5g}") for each in (np.linalg.norm(x), *sums)]}


def observe(mx, function, by_moments=False):
    """Return the summary of `function()`, or {"raises": what}. MXNet's messages go: they hold times and paths."""
    random.seed(1)
    np.random.seed(1)
    mx.random.seed(1)
    with warnings.catch_warnings(), mx.name.NameManager():
        warnings.simplefilter("ignore")
        try:
            return summary(function(), by_moments)
        except Exception as error:
            with contextlib.suppress(Exception):
                mx.nd.waitall()
            return {"raises": type(error).__name__ if mx.__name__ == "mxnet" else repr(error)}


def _listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def _arrays(mx, call, dtype="float32"):
    rng = np.random.RandomState(0)
    values = [each.draw(rng, dtype) for each in call.inputs]
    arrays = [mx.nd.array(x, dtype=x.dtype) for x in values]
    return [x if each.stype == "default" else x.tostype(each.stype) for x, each in zip(arrays, call.inputs)]


def _heads(mx, outputs):
    return [mx.nd.array(np.cos(np.arange(np.prod(x.shape))).reshape(x.shape), dtype=x.dtype) for x in outputs]


def _apply(F, call, inputs, **more):
    return _listed(functools.reduce(getattr, call.path.split("."), F)(*inputs, **call.attributes, **more))


def forward(mx, call, dtype="float32"):
    """Return the outputs in prediction, and after an update the states too."""
    arrays = _arrays(mx, call, dtype)
    if call.updates:
        return _apply(mx.nd, call, arrays, out=arrays[0]) + arrays[2:]
    return _apply(mx.nd, call, arrays)


def method(mx, call):
    first, *rest = _arrays(mx, call)
    found = _listed(getattr(first, call.path)(*rest, **call.attributes))
    if not call.first:
        return found
    first, *rest = (mx.sym.var(f"input{at}") for at in range(len(call.inputs)))
    return found, bound(mx, replace(call, gradient=False), getattr(first, call.path)(*rest, **call.attributes).tojson())


def backward(mx, call, request, dtype="float32"):
    """Return the outputs in training, and the gradients. "null" is for the first input, and "add" adds to ones."""
    arrays = _arrays(mx, call, dtype)
    wanted = [x for x, each in zip(arrays, call.inputs) if each.smooth][request == "null" :]
    for x in wanted:
        x.attach_grad("write" if request == "null" else request, stype=call.grad_stype)
        x.grad[:] = mx.nd.ones(x.shape, dtype=x.dtype)
    with mx.autograd.record():
        outputs = _apply(mx.nd, call, arrays)
    mx.autograd.backward(outputs, _heads(mx, outputs))
    return {
        "outputs": outputs * (request == "write"),
        "gradients": [x.grad - 1 if request == "add" else x.grad for x in wanted],
    }


def graph(mx, call):
    """Return the JSON of the call as a symbol."""
    inputs = [
        mx.sym.var(f"input{at}", stype=None if x.stype == "default" else x.stype) for at, x in enumerate(call.inputs)
    ]
    return json.dumps(json.loads(mx.sym.Group(_apply(mx.sym, call, inputs)).tojson()), separators=(",", ":"))


def bound(mx, call, text=None):
    """Return the names, shapes, outputs, gradients and states of the call's symbol, or of the JSON `text`."""
    symbol = mx.sym.load_json(text or graph(mx, call))
    arrays = {f"input{at}": x for at, x in enumerate(_arrays(mx, call))}
    arguments = {name: arrays[name] for name in symbol.list_arguments()}
    states = {name: arrays[name] for name in symbol.list_auxiliary_states()}
    wanted = [name for name, x in zip(arrays, call.inputs) if x.smooth and call.gradient and not call.updates]
    grads = {name: mx.nd.ones(arrays[name].shape, dtype=arrays[name].dtype).tostype(call.grad_stype) for name in wanted}
    executor = symbol.bind(mx.cpu(), arguments, grads or None, "write" if grads else "null", states)
    outputs = executor.forward(is_train=bool(grads))
    if grads:
        executor.backward(_heads(mx, outputs))
    shapes = symbol.infer_shape(**{name: x.shape for name, x in arguments.items()})[1] if arrays else None
    return {"names": symbol.list_outputs(), "shapes": shapes, "outputs": outputs, "gradients": grads, "states": states}


_METHODS = """abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort broadcast_axes
    broadcast_like broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag exp expand_dims expm1 fix flatten
    flip floor log log10 log1p log2 log_softmax max mean min nanprod nansum norm one_hot ones_like pad pick prod radians
    rcbrt reciprocal relu repeat reshape reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array
    slice slice_axis slice_like softmax softmin sort space_to_depth split split_v2 sqrt square squeeze sum swapaxes take
    tan tanh tile topk transpose trunc zeros_like"""
METHODS = frozenset(_METHODS.split())


def ways(call):
    """Yield each way to make a call, as a name and a function of the library."""
    smooth = sum(each.smooth for each in call.inputs) * (call.gradient and not call.updates)
    yield "forward", lambda mx: forward(mx, call)
    if not call.updates:
        yield "symbol", lambda mx: bound(mx, call)
    if call.path in METHODS:
        yield "method", lambda mx: method(mx, call)
    requests = ("write", "add", "null") if call.first or "sparse" in str(call) else ("write",)
    for request in requests[: smooth + 1 if smooth else 0]:
        yield request, lambda mx, request=request: backward(mx, call, request)
    if not call.first or not call.inputs:
        return
    for dtype in DTYPES:
        yield dtype, lambda mx, dtype=dtype: forward(mx, call, dtype)
    if smooth:
        yield "float64 write", lambda mx: backward(mx, call, "write", "float64")
    first, *rest = call.inputs
    if first.stype == "default" and not call.updates:
        for stype in ("row_sparse", "csr")[: 1 + (len(first.shape) == 2)]:
            sparse = replace(call, inputs=(replace(first, stype=stype), *rest))
            yield stype, lambda mx, sparse=sparse: forward(mx, sparse)


def operator_trials():
    """Return a function of the library for each way of each call, which gives its observation."""
    return {
        f"{name} {way}": lambda mx, run=run, call=call: observe(mx, lambda: run(mx), call.random)
        for name, call in CALLS.items()
        for way, run in ways(call)
    }


def difference(found, expected, where="", tolerance=2e-4):
    """Describe the first place where two observations differ, or return None. Any two errors are alike."""
    raised = [isinstance(each, dict) and "raises" in each for each in (found, expected)]
    if any(raised):
        return None if all(raised) else f"only mxcy raises {found}" if raised[0] else f"only MXNet raises {expected}"
    if isinstance(expected, dict) and isinstance(found, dict) and found.keys() == expected.keys():
        if "sums" not in expected:
            return next(
                filter(None, (difference(found[k], expected[k], f"{where}/{k}", tolerance) for k in found)), None
            )
        kind = expected.get("array") or expected["moments"]
        if kind != (found.get("array") or found["moments"]):
            return f"kind{where}: {found} is not {expected}"
        limit = 0.12 if "moments" in expected else 2e-2 if "float16" in kind else tolerance
        alike = np.allclose(found["sums"], expected["sums"], 0, limit * expected["sums"][0] + 1e-5)
        return None if alike else f"values{where}: {found} is not {expected}"
    if isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        return next(
            filter(
                None, (difference(*pair, f"{where}/{at}", tolerance) for at, pair in enumerate(zip(found, expected)))
            ),
            None,
        )
    if isinstance(expected, float) and isinstance(found, float | int):
        return (
            None
            if np.isclose(found, expected, tolerance, 1e-12, equal_nan=True)
            else f"values{where}: {found} is not {expected}"
        )
    return None if found == expected else f"other{where}: {found} is not {expected}"
