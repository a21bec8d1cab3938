"""Reverse-mode differentiation of imperative code."""

from collections.abc import Sequence
from typing import Any, Self

from mxcy._core.array import Kept
from mxcy._core.dispatch import is_recording, is_training, set_recording, set_training
from mxcy._tape import Leaf, Scope, Step, filled, propagate
from mxcy.base import MXNetError, as_list
from mxcy.ndarray import NDArray
from mxcy.symbol import Symbol
from mxcy.symbol.tracing import trace

__all__ = [
    "Function",
    "GradientCollector",
    "backward",
    "get_symbol",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]

_Arrays = NDArray | Sequence[NDArray]
_HeadGrads = NDArray | Sequence[NDArray | None] | None


def record(train_mode: bool = True) -> Scope:
    """Return a scope in which operators are recorded, so that `backward` can differentiate them."""
    return Scope(True, train_mode)


def pause(train_mode: bool = False) -> Scope:
    """Return a scope in which nothing is recorded."""
    return Scope(False, train_mode)


def train_mode() -> Scope:
    """Return a scope in which operators such as Dropout behave as in training. Recording is left as it is."""
    return Scope(None, True)


def predict_mode() -> Scope:
    """Return a scope in which operators such as Dropout behave as in inference. Recording is left as it is."""
    return Scope(None, False)


def _as_arrays(arrays: Any, role: str) -> list[Any]:
    for array in (listed := as_list(arrays)):
        if not isinstance(array, NDArray):
            raise TypeError(f"The {role} must be NDArrays, not {type(array).__name__}.")
    return listed


def _heads_with_grads(heads: _Arrays, head_grads: _HeadGrads) -> tuple[list[Any], list[Any]]:
    head_list = _as_arrays(heads, "heads")
    grad_list = [None] * len(head_list) if head_grads is None else as_list(head_grads)
    if len(head_list) != len(grad_list):
        raise ValueError(f"There are {len(head_list)} heads and {len(grad_list)} head gradients.")
    return head_list, grad_list


def mark_variables(variables: _Arrays, gradients: _Arrays, grad_reqs: str | Sequence[str] = "write") -> None:
    """Make `backward` put the gradients of `variables` into the arrays `gradients`."""
    arrays = _as_arrays(variables, "variables")
    requests = [grad_reqs] * len(arrays) if isinstance(grad_reqs, str) else grad_reqs
    for array, gradient, request in zip(arrays, _as_arrays(gradients, "gradients"), requests, strict=True):
        if gradient.shape != array.shape:
            raise MXNetError(f"A variable of the shape {array.shape} cannot have a gradient of {gradient.shape}.")
        Leaf(array, gradient, request)


def backward(
    heads: _Arrays, head_grads: _HeadGrads = None, retain_graph: bool = False, train_mode: bool = True
) -> None:
    """Differentiate the sum of `heads`, weighted by `head_grads`, into the gradient arrays of the marked variables.

    Built-in operators are differentiated in the mode that they ran in. `train_mode` is what `is_training` returns in
    the `backward` of a `Function`.
    """
    with Scope(False, train_mode):
        propagate(*_heads_with_grads(heads, head_grads), retain_graph)


def grad(
    heads: _Arrays,
    variables: _Arrays,
    head_grads: _HeadGrads = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[Any]:
    """Return a list with the gradient of `heads` for each of `variables`, and leave the variables' `grad` alone.

    With `create_graph` the results are recorded, so that they can be differentiated again. `retain_graph` follows it
    unless it is given.
    """
    arrays = _as_arrays(variables, "variables")
    if not arrays:
        raise ValueError("There are no variables to differentiate with respect to.")
    with Scope(create_graph, train_mode):
        retain = create_graph if retain_graph is None else retain_graph
        grads = propagate(*_heads_with_grads(heads, head_grads), retain, arrays)
        # Copies, because one array can be the gradient of several variables, or the caller's head gradient.
        results = [filled(array._spec, 0) if found is None else found.copy() for array, found in zip(arrays, grads)]
        for result in results if create_graph else ():
            _FunctionOf((result, *arrays), (result,))
        return [array._alike(result) for array, result in zip(arrays, results)]


class _FunctionOf(Step):
    """Passes its first input on, as a function of the others too: a gradient that is constant has a slope of zero."""

    __slots__ = ()

    def backward(self, grads: list[Any], targets: list[Any] | None) -> list[Any]:
        return [grads[0]] + [None] * (len(self.parents) - 1)

    def trace(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return inputs[:1]


def get_symbol(x: NDArray) -> Symbol:
    """Return the recorded computation of `x` as a symbol. The arrays that it started from become var0, var1, ..."""
    return trace(x)


class Function:
    """A function with a gradient of its own. Define `forward` and `backward`, and use each instance for one call."""

    saved_tensors: tuple[Any, ...] = ()
    _used = False

    def save_for_backward(self, *args: Any) -> None:
        """Keep values for `backward`, which finds them in `saved_tensors`."""
        self.saved_tensors = args

    def forward(self, *inputs: Any, **unused: Any) -> Any:
        """Return the result, as one array or a tuple of them. Nothing in here is recorded."""
        raise TypeError(f"{type(self).__name__} must define forward.")

    def backward(self, *output_grads: Any, **unused: Any) -> Any:
        """Return the gradient of each input, given the gradient of each output."""
        raise TypeError(f"{type(self).__name__} must define backward.")

    def __call__(self, *inputs: NDArray) -> Any:
        if self._used:
            raise MXNetError("Each Function instance can be called once, since it keeps values. Make a new one.")
        self._used = True
        with Scope(False, None):
            result = self.forward(*inputs)
        if not is_recording():
            return result
        # New handles, because `forward` may return an input, or keep an output.
        outputs = [array.detach() for array in _as_arrays(result, "results of a Function")]
        _FunctionStep(self, _as_arrays(inputs, "inputs of a Function"), outputs)
        return type(result)(outputs) if isinstance(result, list | tuple) else outputs[0]


class _FunctionStep(Step):
    def __init__(self, function: Function, inputs: Sequence[NDArray], outputs: Sequence[NDArray]) -> None:
        super().__init__(inputs, outputs)
        self.function, self.name = function, type(function).__name__
        self.shapes = [array.shape for array in inputs]
        self.takes_numpy = any(array._is_numpy for array in inputs)
        self.kept = Kept(value for value in function.saved_tensors if isinstance(value, NDArray))

    def backward(self, grads: list[Any], targets: list[Any] | None) -> Sequence[Any]:
        if is_recording():
            raise MXNetError(f"create_graph cannot pass through {self.name}: what its forward saved is not recorded.")
        self.kept.unchanged(self.name)
        arriving = [filled(spec, 0) if found is None else found for spec, found in zip(self.specs, grads)]
        arriving = [each.as_np_ndarray() if self.takes_numpy else each.as_nd_ndarray() for each in arriving]
        results = as_list(self.function.backward(*arriving))
        shapes = [shape if result is None else result.shape for result, shape in zip(results, self.shapes)]
        if len(results) != len(self.shapes) or shapes != self.shapes:
            raise MXNetError(
                f"{self.name}.backward must return one gradient for each input, of the shapes {self.shapes}."
            )
        return results

    def release(self) -> None:
        super().release()
        del self.function, self.kept


class GradientCollector:
    """Records in training mode from its creation until `close`, or until the end of its `with` block."""

    def __init__(self) -> None:
        self._scope: Scope | None = record()
        self._scope.__enter__()

    def backward(self, target: NDArray) -> None:
        """Differentiate `target` into the gradient arrays of the marked variables."""
        if self._scope is None:
            raise MXNetError("This GradientCollector is closed.")
        backward(target)

    def close(self) -> None:
        """Stop recording, and restore the modes from before. Closing again does nothing."""
        if self._scope is not None:
            self._scope.__exit__()
            self._scope = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
