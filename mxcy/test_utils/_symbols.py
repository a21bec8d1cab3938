"""Checks of a symbol's values and gradients.

`location`, and other values of arguments, are lists in the symbol's order or dicts by name. NumPy arrays among them are
converted to `dtype`, unless that is "asnumpy".
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy.base import DENSE
from mxcy.context import Context, current_context
from mxcy.executor import Executor
from mxcy.ndarray import NDArray
from mxcy.symbol import Symbol
from mxcy.test_utils._comparing import assert_almost_equal, default_numeric_eps, values_of

__all__ = [
    "check_numeric_gradient",
    "check_speed",
    "check_symbolic_backward",
    "check_symbolic_forward",
    "numeric_grad",
    "simple_forward",
]


def _named(names: Sequence[str], given: Any, complete: bool = True) -> dict[str, Any]:
    named = dict(given) if isinstance(given, Mapping) else dict(zip(names, given))
    if len(named) != len(given) or named.keys() - names or (complete and len(named) != len(names)):
        raise ValueError(f"Expected values for {list(names)}, and got {len(given)}, for {list(named)}.")
    return named


def _array(value: Any, ctx: Context | None, dtype: Any) -> NDArray:
    if isinstance(value, NDArray):
        return value.as_in_context(ctx or current_context())
    return nd.array(value, ctx, value.dtype if isinstance(dtype, str) and dtype == "asnumpy" else dtype)


def _bound(
    sym: Symbol, location: Any, aux_states: Any, ctx: Context | None, dtype: Any, requests: Any, stypes: Any = None
) -> Executor:
    """Gradients start as noise, which shows a value that was not written, or not added to."""
    args, aux = (
        {name: _array(value, ctx, dtype) for name, value in _named(names, given).items()}
        for names, given in ((sym.list_arguments(), location), (sym.list_auxiliary_states(), aux_states or ()))
    )
    if isinstance(requests, str):
        requests = dict.fromkeys(args, requests)
    requests, grads = _named(sym.list_arguments(), requests, complete=False), {}
    for name in requests:
        noise = nd.array(np.random.standard_normal(args[name].shape), ctx, args[name].dtype)
        grads[name] = noise.tostype((stypes or {}).get(name) or DENSE)
    return sym.bind(ctx or current_context(), args, grads, dict.fromkeys(args, "null") | requests, aux)


def simple_forward(sym: Symbol, ctx: Context | None = None, is_train: bool = False, **inputs: Any) -> Any:
    """Return a symbol's output, or a list of them, as NumPy arrays."""
    outputs = [output.asnumpy() for output in _bound(sym, inputs, None, ctx, None, {}).forward(is_train)]
    return outputs[0] if len(outputs) == 1 else outputs


def check_symbolic_forward(
    sym: Symbol,
    location: Any,
    expected: Any,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Any = None,
    ctx: Context | None = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> list[NDArray]:
    """Return the outputs. Fail unless they, or the first ones, are almost `expected`."""
    outputs = _bound(sym, location, aux_states, ctx, dtype, {}).forward(False)
    found = dict(zip(sym.list_outputs(), outputs))
    pairs = [(name, found[name], expected[name]) for name in expected] if isinstance(expected, Mapping) else None
    for name, output, wanted in pairs or zip(sym.list_outputs(), outputs, expected):
        assert_almost_equal(wanted, output, rtol, atol, ("expected", name), equal_nan)
    return list(outputs)


def check_symbolic_backward(
    sym: Symbol,
    location: Any,
    out_grads: Any,
    expected: Any,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Any = None,
    grad_req: Any = "write",
    ctx: Context | None = None,
    grad_stypes: Mapping[str, str] | None = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> dict[str, NDArray]:
    """Return the gradients for `out_grads`. Fail unless `expected` was written or added, as `grad_req` says."""
    names = sym.list_arguments()
    expected = _named(names, expected, complete=False)
    requests = dict.fromkeys(expected, grad_req) if isinstance(grad_req, str) else _named(names, grad_req, False)
    executor = _bound(sym, location, aux_states, ctx, dtype, requests, grad_stypes)
    before = {name: grad.asnumpy() for name, grad in executor.grad_dict.items() if grad is not None}
    if isinstance(out_grads, Mapping):
        out_grads = [out_grads[name] for name in sym.list_outputs()]
    elif isinstance(out_grads, NDArray | np.ndarray):
        out_grads = [out_grads]
    executor.forward(True)
    executor.backward(out_grads and [_array(grad, ctx, dtype) for grad in out_grads])
    for name in expected.keys() & before.keys():
        found, request = executor.grad_dict[name].asnumpy(), requests[name]
        wanted = before[name] if request == "null" else values_of(expected[name])
        if request == "add":
            wanted = wanted + before[name]
        assert_almost_equal(wanted, found, rtol, atol, ("expected", f"gradient of {name}"), equal_nan)
    return {name: executor.grad_dict[name] for name in before}


def _differences(
    executor: Executor, location: Mapping[str, Any], aux_states: Any, eps: float, training: bool, weights: Sequence[Any]
) -> dict[str, np.ndarray]:
    """Return central differences of the weighted sum of the outputs."""
    arrays = executor.arg_dict

    def total(name: str, values: np.ndarray) -> float:
        arrays[name][:] = values
        for state, start in (aux_states or {}).items():
            executor.aux_dict[state][:] = start
        return sum(
            (out.asnumpy().astype(float) * weight).sum() for out, weight in zip(executor.forward(training), weights)
        )

    for name, values in location.items():
        arrays[name][:] = values
    slopes = {}
    for name in location:
        point = arrays[name].asnumpy()
        slopes[name] = np.zeros(point.shape)
        for at in np.ndindex(point.shape if point.dtype.kind == "f" else (0,)):
            above, below = point.copy(), point.copy()
            above[at] += eps / 2
            below[at] -= eps / 2
            # Rounding may have changed the step.
            step = float(above[at]) - float(below[at])
            slopes[name][at] = (total(name, above) - total(name, below)) / (step or eps)
        arrays[name][:] = point
    return slopes


def numeric_grad(
    executor: Executor,
    location: Mapping[str, Any],
    aux_states: Mapping[str, Any] | None = None,
    eps: float = 1e-4,
    use_forward_train: bool = True,
    dtype: Any = np.float32,
) -> dict[str, np.ndarray]:
    """Return the gradients of the sum of the first output, by central differences."""
    slopes = _differences(executor, location, aux_states, eps, use_forward_train, [1])
    return {name: slope.astype(dtype) for name, slope in slopes.items()}


def check_numeric_gradient(
    sym: Symbol,
    location: Any,
    aux_states: Any = None,
    numeric_eps: float | None = None,
    rtol: Any = None,
    atol: Any = None,
    grad_nodes: Any = None,
    use_forward_train: bool = True,
    ctx: Context | None = None,
    grad_stype_dict: Mapping[str, str] | None = None,
    dtype: Any = np.float32,
) -> None:
    """Fail unless the gradients of a randomly weighted sum of the outputs agree with central differences.

    `grad_nodes` names the arguments to check, by default all, or maps them to their `grad_req`.
    """
    names = sym.list_arguments() if grad_nodes is None else grad_nodes
    requests = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names, "write")
    probe = _bound(sym, location, aux_states, ctx, dtype, {})
    states = {name: state.asnumpy() for name, state in probe.aux_dict.items()}
    weights = [nd.array(np.random.uniform(0.1, 1.1, out.shape), ctx, out.dtype) for out in probe.forward(False)]
    point = {name: probe.arg_dict[name].asnumpy() for name in requests}
    eps = numeric_eps or default_numeric_eps()[np.dtype(dtype)]
    slopes = _differences(probe, point, states, eps, use_forward_train, [weight.asnumpy() for weight in weights])
    expected = {name: slope.astype(dtype) for name, slope in slopes.items()}
    options = rtol, atol, states, requests, ctx, grad_stype_dict, False, dtype
    check_symbolic_backward(sym, location, weights, expected, *options)


def check_speed(
    sym: Symbol,
    location: Mapping[str, Any] | None = None,
    ctx: Context | None = None,
    N: int = 20,
    grad_req: Any = None,
    typ: str = "whole",
    **kwargs: Any,
) -> float:
    """Return the mean seconds of `N` passes, "forward" or "whole". Without `location`, the keywords give the shapes."""
    if typ not in ("whole", "forward"):
        raise ValueError(f"typ is 'whole' or 'forward', not {typ!r}.")
    shapes = kwargs | {name: value.shape for name, value in (location or {}).items()}
    executor = sym.simple_bind(ctx or current_context(), grad_req or "write", **shapes)
    for name, array in executor.arg_dict.items():
        array[:] = location[name] if location and name in location else np.random.standard_normal(array.shape)
    for passes in (1, N):  # The first pass compiles.
        start = time.perf_counter()
        for _ in range(passes):
            outputs = executor.forward(typ == "whole")
            if typ == "whole":
                executor.backward(outputs)
        nd.waitall()
    return (time.perf_counter() - start) / N
