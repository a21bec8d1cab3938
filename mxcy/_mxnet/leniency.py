"""What libraries got away with on MXNet, and on the NumPy before 1.24 that MXNet needs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy import ndarray, symbol

# MXNet drops any keyword of an operator that has no attributes. These are the ones that the libraries pass.
_DROPPED_KEYWORDS = {"broadcast_mul": "axis", "ones_like": "dtype", "zeros_like": "dtype"}
# Spellings that NumPy has removed, with the ones that mean the same.
_OLD_NUMPY = {
    "complex": complex,
    "float": float,
    "int": int,
    "object": object,
    "str": str,
    "Inf": np.inf,
    "NaN": np.nan,
    "alltrue": np.all,
    "float_": np.float64,
    "in1d": lambda values, *args, **kwargs: np.isin(np.ravel(values), *args, **kwargs),
    "infty": np.inf,
    "product": np.prod,
    "round_": np.round,
    "unicode_": np.str_,
}


def _dropping(keyword: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        kwargs.pop(keyword, None)
        return function(*args, **kwargs)

    return call


def install() -> None:
    for space in vars(ndarray), vars(symbol):
        space.update({name: _dropping(keyword, space[name]) for name, keyword in _DROPPED_KEYWORDS.items()})
    vars(np).update(_OLD_NUMPY | vars(np))
