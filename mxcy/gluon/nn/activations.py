"""Dropout, and the activations that let some of a negative value through."""

from collections.abc import Sequence
from typing import Any

from mxcy.gluon.hybrid import HybridBlock
from mxcy.initializer import Constant
from mxcy.ops import nn

__all__ = ["ELU", "GELU", "SELU", "Dropout", "LeakyReLU", "PReLU", "Swish"]


class Dropout(HybridBlock):
    """In training, sets values to 0 with the probability `rate` and scales up the rest. `axes` share one choice."""

    def __init__(self, rate: float, axes: int | Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, nn.Dropout(p=rate, axes=axes).axes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Drop values, if in training."""
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class _Leaky(HybridBlock):
    _act_type: str
    _slope: float | None = None

    def hybrid_forward(self, F: Any, x: Any, alpha: Any = None) -> Any:
        """Apply the function to each value."""
        return F.LeakyReLU(x, alpha, act_type=self._act_type, slope=self._slope, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self._slope is None else self._slope})"


class LeakyReLU(_Leaky):
    """`x` where it is positive, and else `alpha * x`."""

    _act_type = "leaky"

    def __init__(self, alpha: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._slope = alpha


class PReLU(_Leaky):
    """A LeakyReLU that learns its slope, by default from 0.25 on: one for all, or one for each of `in_channels`."""

    _act_type = "prelu"

    def __init__(self, alpha_initializer: Any = None, in_channels: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha = self.params.get("alpha", shape=(in_channels,), init=alpha_initializer or Constant(0.25))


class ELU(_Leaky):
    """`x` where it is positive, and else `alpha * (exp(x) - 1)`."""

    _act_type = "elu"

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._slope = alpha


class SELU(_Leaky):
    """An ELU that is scaled to keep the mean 0 and the variance 1 from layer to layer."""

    _act_type = "selu"


class GELU(_Leaky):
    """`x` times the normal distribution function of `x`."""

    _act_type = "gelu"


class Swish(HybridBlock):
    """`x * sigmoid(beta * x)`."""

    def __init__(self, beta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Apply the function to each value."""
        return x * F.sigmoid(x * self._beta, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._beta})"
