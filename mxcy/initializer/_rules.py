"""The built-in rules for first values."""

import math
from typing import Any

import numpy as np

from mxcy.base import one_of
from mxcy.initializer._base import InitDesc, Initializer, _classes, create, register
from mxcy.initializer._writing import draw, fill, spread
from mxcy.ndarray import NDArray
from mxcy.ops.rnn import GATES, RNN, flat_order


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
            fill(arr, self.value)
        else:
            spread(arr, self.value)


@register
class Uniform(Initializer):
    """Random values between `-scale` and `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: NDArray) -> None:
        draw(arr, "uniform", self.scale)


@register
class Normal(Initializer):
    """Normally distributed values with the mean 0 and the standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: NDArray) -> None:
        draw(arr, "gaussian", self.sigma)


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
        draw(arr, self.rnd_type, self._scale(name, arr.shape))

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
        draw(arr, self.rand_type, 1)
        left, _, right = np.linalg.svd(arr.asnumpy().reshape(len(arr), -1).astype(np.float64), full_matrices=False)
        spread(arr, self.scale * (left @ right).reshape(arr.shape))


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
        spread(arr, np.outer(down, across))


@register
class LSTMBias(Initializer):
    """Zeros, with `forget_bias` in the second quarter, which belongs to an LSTM's forget gate."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: NDArray) -> None:
        values, hidden = np.zeros(arr.shape), len(arr) // 4
        values[hidden : 2 * hidden] = self.forget_bias
        spread(arr, values)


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
                        fill(rows, self._forget_bias)
                    else:
                        init(InitDesc(f"{name}{position}_gate{gate}_{role}", global_init=init), rows)
