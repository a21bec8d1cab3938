"""Checks that two ways of computing the same thing agree."""

import contextlib
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxcy import autograd
from mxcy import ndarray as nd
from mxcy.ndarray import NDArray
from mxcy.symbol import Symbol
from mxcy.test_utils._comparing import assert_almost_equal, compare_ndarray_tuple
from mxcy.test_utils._sparse import rand_ndarray

__all__ = ["check_consistency", "check_gluon_hybridize_consistency", "compare_optimizer"]


def check_consistency(
    sym: Symbol | Sequence[Symbol],
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: Any = "write",
    arg_params: Mapping[str, Any] | None = None,
    aux_params: Mapping[str, Any] | None = None,
    rtol: Any = None,
    atol: Any = None,
    raise_on_err: bool = True,
    ground_truth: Mapping[str, Any] | None = None,
    equal_nan: bool = False,
    use_uniform: bool = False,
    rand_type: Any = np.float64,
) -> Mapping[str, Any]:
    """Fail unless a symbol, or one for each entry, gives the same outputs and gradients however it is bound.

    Each entry of `ctx_list` holds the keywords of `simple_bind`. Arguments that are not in `arg_params` are normal or
    uniform values of about the size `scale`. All are compared with `ground_truth`, by default the results of the most
    precise entry, and that is returned. Without `raise_on_err`, differences are only printed.
    """
    symbols = [sym] * len(ctx_list) if isinstance(sym, Symbol) else sym
    if len(ctx_list) < 2 or len(symbols) != len(ctx_list):
        raise ValueError("check_consistency needs two or more entries, and one symbol for all or for each.")
    executors = [each.simple_bind(grad_req=grad_req, **options) for each, options in zip(symbols, ctx_list)]

    def drawn(shape: tuple[int, ...]) -> np.ndarray:
        return (scale * (np.random.uniform(-1, 1, shape) if use_uniform else np.random.normal(size=shape))).astype(
            rand_type
        )

    starts = {name: drawn(array.shape) for name, array in executors[0].arg_dict.items()}
    starts |= {**(arg_params or {}), **(aux_params or {})}
    for executor in executors:
        for name, array in (executor.arg_dict | executor.aux_dict).items():
            array[:] = starts.get(name, 0)
    heads: list[np.ndarray] = []
    for training in (False, True) if grad_req != "null" else (False,):
        results = []
        for executor in executors:
            outputs = executor.forward(training)
            results.append(dict(zip(symbols[0].list_outputs(), outputs)))
            if training:
                # Rounded to float16, these are the same numbers in every data type.
                heads = heads or [np.random.uniform(-1, 1, out.shape).astype(np.float16) for out in outputs]
                executor.backward([nd.array(head, out.context, out.dtype) for head, out in zip(heads, outputs)])
                results[-1] |= {name: grad for name, grad in executor.grad_dict.items() if grad is not None}
        truth = ground_truth or max(results, key=lambda found: np.dtype(next(iter(found.values())).dtype).itemsize)
        for at, name in ((at, name) for at, found in enumerate(results) for name in found if name in truth):
            try:
                assert_almost_equal(results[at][name], truth[name], rtol, atol, (f"{name} of {at}", "truth"), equal_nan)
            except AssertionError:
                if raise_on_err:
                    raise
                traceback.print_exc()
    return truth


def _gradient(shape: Any, stype: str, dtype: Any) -> NDArray:
    # All optimizers would agree on a gradient that stores nothing.
    while (grad := rand_ndarray(shape, stype, 0.6, dtype)).size and not grad.asnumpy().any():
        pass
    return grad


def compare_optimizer(
    opt1: Any,
    opt2: Any,
    shape: Any,
    dtype: Any,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
    ntensors: int = 1,
) -> None:
    """Fail unless two optimizers make the same step from the same random weights and gradients.

    `opt1` gets dense arrays, one by one. `opt2` gets the given storage types, and for a list of shapes all at once.
    """
    many = isinstance(shape, list) or ntensors > 1
    shapes = shape if isinstance(shape, list) else [shape] * ntensors
    weights = [rand_ndarray(each, w_stype, 1, dtype) for each in shapes]
    grads = [_gradient(each, g_stype, dtype) for each in shapes]
    states = [opt2.create_state_multi_precision(at, weight) for at, weight in enumerate(weights)]
    references = []
    for at, (weight, grad, state) in enumerate(zip(weights, grads, states)):
        copy = weight.tostype("default").copy()
        references.append((copy, opt1.create_state_multi_precision(at, copy)))
        if compare_states:
            compare_ndarray_tuple(references[at][1], state, rtol, atol)
        opt1.update_multi_precision(at, copy, grad.tostype("default").copy(), references[at][1])
    together = list(range(len(shapes))), weights, grads, states
    for arguments in [together] if many and getattr(opt2, "aggregate_num", False) else zip(*together):
        opt2.update_multi_precision(*arguments)
    for (copy, copy_state), weight, state in zip(references, weights, states):
        assert_almost_equal(copy, weight, rtol, atol, ("opt1", "opt2"))
        if compare_states:
            compare_ndarray_tuple(copy_state, state, rtol, atol)


def check_gluon_hybridize_consistency(
    net_builder: Callable[[], Any],
    data_l: Sequence[NDArray],
    numpy_func: Callable[..., Any] | None = None,
    test_grad: bool = True,
    rtol: float = 1e-4,
    atol: float = 1e-4,
) -> None:
    """Fail unless a block gives the same output and input gradients eagerly and hybridized, and as `numpy_func`."""
    net, results = net_builder(), []
    net.initialize()
    for hybridized in (False, True):
        net.hybridize(hybridized)
        inputs = [array.copy() for array in data_l]
        for array in inputs if test_grad else ():
            array.attach_grad()
        with autograd.record() if test_grad else contextlib.nullcontext():
            output = net(*inputs)
        if test_grad:
            output.backward()
        results.append((output, *(array.grad for array in inputs)))
    compare_ndarray_tuple(results[0], results[1], rtol, atol)
    if numpy_func is not None:
        assert_almost_equal(results[0][0], numpy_func(*(array.asnumpy() for array in data_l)), rtol, atol)
