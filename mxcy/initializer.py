"""First values for weights. Also known as `mx.init`."""

import json
import logging
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from mxcy import ndarray as nd
from mxcy._core.array import borrow, from_numpy, wrap_numpy
from mxcy._core.dispatch import invoke
from mxcy._tape import Scope
from mxcy.base import DENSE, ROW_SPARSE, one_of
from mxcy.context import gpu_back_end
from mxcy.ndarray import NDArray
from mxcy.ops.allocation import StoredZeros
from mxcy.ops.elementwise import Full, Stretch, ZerosLike
from mxcy.ops.rnn import GATES, RNN, flat_order

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "Uniform",
    "Xavier",
    "Zero",
    "create",
    "register",
]

_log = logging.getLogger(__name__)
_classes: dict[str, type] = {}
_Class = TypeVar("_Class", bound=type)

# The method that fills an array, by the end of the array's name.
_METHODS = {
    "weight": "_init_weight",
    "bias": "_init_bias",
    "gamma": "_init_gamma",
    "beta": "_init_beta",
    **dict.fromkeys(("min", "moving_mean", "moving_inv_var", "moving_avg", "running_mean"), "_init_zero"),
    **dict.fromkeys(("max", "moving_var", "running_var"), "_init_one"),
}


def register(klass: _Class) -> _Class:
    """Let `create`, and so every `init` argument, find a subclass of `Initializer` by its name in lower case."""
    if not issubclass(klass, Initializer):
        raise TypeError(f"Only a subclass of Initializer can be registered, not {klass.__name__}.")
    _classes[klass.__name__.lower()] = klass
    return klass


def create(initializer: Any, *args: Any, **kwargs: Any) -> Any:
    """Return an initializer, given itself, its name and arguments, or the text from its `dumps`."""
    if not isinstance(initializer, str):
        if isinstance(initializer, type) or not callable(initializer) or args or kwargs:
            raise TypeError(f"Expected an initializer such as mx.init.Xavier(), or a name, not {initializer!r}.")
        return initializer
    if initializer.startswith("["):
        initializer, saved = json.loads(initializer)
        kwargs = saved | kwargs
    if initializer.lower() not in _classes:
        raise ValueError(f"Unknown initializer {initializer!r}. Use one of {', '.join(sorted(_classes))}.")
    return _classes[initializer.lower()](*args, **kwargs)


class InitDesc(str):
    """An array's name, with its variable's attributes and the initializer that was given for the whole model."""

    attrs: Mapping[str, Any]
    global_init: Any

    def __new__(cls, name: str, attrs: Mapping[str, Any] | None = None, global_init: Any = None) -> Self:
        self = super().__new__(cls, name)
        self.attrs, self.global_init = attrs or {}, global_init
        return self


def _write(array: NDArray, make: Callable[[NDArray], Any]) -> None:
    """Call `make(out)`, which has a dense result. A row_sparse array lends its memory, to spare a second table."""
    if array.stype != ROW_SPARSE or not array.size:
        make(array)
        return

    def make_in(parts: tuple[np.ndarray, np.ndarray]) -> None:
        dense = wrap_numpy(parts[0], array.context)
        make(dense)
        dense.wait_to_read()

    invoke(StoredZeros(array.shape, array.context, array.dtype), (), array)
    if array.context.device_type == "gpu":
        make(gpu_back_end().stored_values(array))
    else:
        borrow(make_in, (), (array,))


def _fill(array: NDArray, value: float) -> None:
    if array.stype != DENSE and value == 0:
        invoke(ZerosLike(), (array,), array)
    else:
        _write(array, lambda out: invoke(Full(out.shape, out.context, out.dtype, value), (), out))


def _spread(array: NDArray, values: Any) -> None:
    """Overwrite `array` with values that broadcast to its shape."""
    if not isinstance(values, NDArray):
        values = from_numpy(np.asarray(values, array.dtype), array.context)
    if values.shape == array.shape:
        array._assign(values)
    else:
        source = values.astype(array.dtype).as_in_context(array.context)
        _write(array, lambda out: invoke(Stretch(out.shape), (source,), out))


def _draw(array: NDArray, distribution: str, scale: float) -> None:
    """Overwrite `array` with random values around zero."""
    sample, first = (nd.random.uniform, -scale) if distribution == "uniform" else (nd.random.normal, 0.0)
    _write(array, lambda out: sample(first, scale, shape=out.shape, dtype=out.dtype, ctx=out.context, out=out))


class Initializer:
    """Fills arrays in place. Subclasses define `_init_weight(name, arr)`, and pass their arguments on for `dumps`.

    A variable's own `__init__` attribute comes first. Otherwise the end of the name decides: "weight" goes to
    `_init_weight`, "bias" and "beta" become 0, "gamma" becomes 1, and other names go to `_init_default`.
    """

    _print_func: Callable[[NDArray], Any] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(self, verbose: bool = False, print_func: Callable[[NDArray], Any] | None = None) -> Self:
        """Log `print_func(array)` for each filled array, by default its root mean square, at the level INFO."""
        self._print_func = (print_func or _root_mean_square) if verbose else None
        return self

    def dumps(self) -> str:
        """Return the name and arguments as JSON, which `create` reads."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=_as_list)

    def __call__(self, desc: str, arr: NDArray) -> None:
        if not isinstance(desc, str):
            raise TypeError(f"An initializer takes a name and an array, and the name cannot be {desc!r}.")
        desc = desc if isinstance(desc, InitDesc) else InitDesc(desc)
        if desc.global_init is None:
            desc.global_init = self
        with Scope(False, None):
            if own := desc.attrs.get("__init__"):
                chosen = create(own)
                if isinstance(chosen, Initializer):
                    chosen._init_weight(desc, arr)
                else:
                    chosen(InitDesc(desc), arr)
            else:
                method = next((method for end, method in _METHODS.items() if desc.endswith(end)), "_init_default")
                getattr(self, method)(desc, arr)
            if self._print_func:
                _log.info("Initialized %s: %s", desc, self._print_func(arr))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Initializer) and type(self) is type(other) and self.dumps() == other.dumps()

    def __hash__(self) -> int:
        return hash(type(self))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise TypeError(f"{type(self).__name__} must define _init_weight.")

    def _init_zero(self, name: str, arr: NDArray) -> None:
        _fill(arr, 0)

    def _init_one(self, name: str, arr: NDArray) -> None:
        _fill(arr, 1)

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_default(self, name: str, arr: NDArray) -> None:
        raise ValueError(
            f"Cannot tell how to initialize {str(name)!r}: its name does not end in weight, bias, gamma or beta. "
            "Give its variable an initializer, as in mx.sym.var(name, init=...)."
        )


def _root_mean_square(array: NDArray) -> float:
    return float(array.norm()) / math.sqrt(array.size or 1)


def _as_list(values: Any) -> Any:
    return (values.asnumpy() if isinstance(values, NDArray) else np.asarray(values)).tolist()


class Load:
    """Take values by name from a dict of arrays or a parameter file, and from `default_init` where there are none."""

    def __init__(
        self, param: Mapping[str, NDArray] | str | os.PathLike, default_init: Any = None, verbose: bool = False
    ) -> None:
        arrays = param if isinstance(param, Mapping) else nd.load(param)
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in dict(arrays or {}).items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, name: str, arr: NDArray) -> None:
        if name in self.param:
            if self.param[name].shape != arr.shape:
                raise ValueError(f"{name} has the shape {arr.shape}, and the loaded array {self.param[name].shape}.")
            with Scope(False, None):
                _spread(arr, self.param[name])
        elif self.default_init is None:
            raise ValueError(f"{name} is not among the loaded arrays, and there is no default_init.")
        else:
            create(self.default_init)(name, arr)
        if self.verbose:
            _log.info("Initialized %s by %s", name, "loading" if name in self.param else "default")


class Mixed:
    """Use the initializer of the first regular expression in `patterns` that matches the start of the name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise ValueError(f"There are {len(patterns)} patterns and {len(initializers)} initializers.")
        self.map = [(re.compile(pattern), create(each)) for pattern, each in zip(patterns, initializers)]

    def __call__(self, name: str, arr: NDArray) -> None:
        chosen = next((initializer for pattern, initializer in self.map if pattern.match(name)), None)
        if chosen is None:
            raise ValueError(f"{name} matches no pattern. End the patterns with '.*' to give a default.")
        chosen(name, arr)


@register
class Zero(Initializer):
    """Zeros."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_zero


@register
class One(Initializer):
    """Ones."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_one


_classes.update(zeros=Zero, ones=One)


@register
class Constant(Initializer):
    """One number, or an array that broadcasts to the weight's shape."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        if isinstance(self.value, float) or (isinstance(self.value, int) and abs(self.value) <= 2**53):
            _fill(arr, self.value)
        else:
            _spread(arr, self.value)


@register
class Uniform(Initializer):
    """Random values between `-scale` and `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(arr, "uniform", self.scale)


@register
class Normal(Initializer):
    """Normally distributed values with the mean 0 and the standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(arr, "gaussian", self.sigma)


@register
class Xavier(Initializer):
    """Random values on the scale sqrt(magnitude / fan): the bound if "uniform", the deviation if "gaussian".

    The fan is the number of inputs ("in") or outputs ("out") of one unit, or their mean ("avg").
    """

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = one_of("rnd_type", rnd_type, ("uniform", "gaussian"))
        self.factor_type = one_of("factor_type", factor_type, ("avg", "in", "out"))
        self.magnitude = float(magnitude)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(arr, self.rnd_type, self._scale(name, arr.shape))

    def _scale(self, name: str, shape: tuple[int, ...]) -> float:
        if len(shape) < 2:
            raise ValueError(f"{type(self).__name__} needs at least two axes, and {name} has the shape {shape}.")
        outputs, inputs, *window = shape
        fan = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[self.factor_type] * math.prod(window)
        return math.sqrt(self.magnitude / (fan or 1))


@register
class MSRAPrelu(Xavier):
    """He initialization, for rectifiers whose negative side has the given `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Orthogonal(Initializer):
    """`scale` times a random matrix with orthonormal rows, or columns if it is tall. Later axes are flattened."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, one_of("rand_type", rand_type, ("uniform", "normal"))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(arr, self.rand_type, 1)
        left, _, right = np.linalg.svd(arr.asnumpy().reshape(len(arr), -1).astype(np.float64), full_matrices=False)
        _spread(arr, self.scale * (left @ right).reshape(arr.shape))


@register
class Bilinear(Initializer):
    """The kernel with which a transposed convolution interpolates linearly along the last two axes."""

    def __init__(self) -> None:
        super().__init__()

    def _init_weight(self, name: str, arr: NDArray) -> None:
        if arr.ndim != 4:
            raise ValueError(f"Bilinear needs four axes, and {name} has the shape {arr.shape}.")
        factor = math.ceil(arr.shape[3] / 2)
        centre = factor - (1 + factor % 2) / 2
        down, across = (1 - np.abs(np.arange(length) - centre) / factor for length in arr.shape[2:])
        _spread(arr, np.outer(down, across))


@register
class LSTMBias(Initializer):
    """Zeros, with `forget_bias` in the second quarter, which belongs to an LSTM's forget gate."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: NDArray) -> None:
        values, hidden = np.zeros(arr.shape), len(arr) // 4
        values[hidden : 2 * hidden] = self.forget_bias
        _spread(arr, values)


@register
class FusedRNN(Initializer):
    """Fills the one vector of `nd.RNN`: each gate's matrix and bias by itself, with `init` or else the model's own.

    Both biases of an LSTM's forget gate become `forget_bias`.
    """

    def __init__(
        self,
        init: Any,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        self._init = None if init is None else create(init)
        sizes = {"num_hidden": num_hidden, "num_layers": num_layers, "mode": mode, "bidirectional": bidirectional}
        super().__init__(init=self._init and self._init.dumps(), **sizes, forget_bias=forget_bias)
        self._network, self._forget_bias = RNN(num_hidden, num_layers, bidirectional, mode), forget_bias

    def _init_weight(self, name: str, arr: NDArray) -> None:
        network, init = self._network, self._init or getattr(name, "global_init", self)
        if init is self:
            raise ValueError(f"FusedRNN needs an init for {name}, since the model has no other.")
        without, with_one = (sum(map(math.prod, flat_order(network.weight_shapes(count)))) for count in (0, 1))
        features, rest = divmod(arr.size - without, with_one - without)
        if features < 1 or rest:
            raise ValueError(f"{name} has {arr.size} values, which no number of inputs gives for {network}.")
        for position, weights in enumerate(network.unpacked(arr, features)):
            for role, part in weights._asdict().items():
                for gate in range(0 if part is None else GATES[network.mode]):
                    rows = part[gate * network.state_size : (gate + 1) * network.state_size]
                    if (network.mode, gate) == ("lstm", 1) and role.endswith("bias"):
                        _fill(rows, self._forget_bias)
                    else:
                        init(InitDesc(f"{name}{position}_gate{gate}_{role}", global_init=init), rows)
