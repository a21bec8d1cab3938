"""Switches that make shapes, arrays and the default data type, mean what they do in NumPy."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

__all__ = [
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "np_array",
    "np_default_dtype",
    "np_shape",
    "reset_np",
    "set_np",
    "set_np_default_dtype",
    "set_np_shape",
    "use_np",
    "use_np_array",
    "use_np_default_dtype",
    "use_np_shape",
]

_Target = TypeVar("_Target")
_OFF, _THIS_THREAD, _ALL_THREADS = range(3)


class _ThreadSetting(threading.local):
    active: bool | None = None


class _Switch:
    """A thread's own setting comes before the one for all threads."""

    def __init__(self) -> None:
        self.thread, self.everywhere = _ThreadSetting(), False

    def is_on(self) -> bool:
        active = self.thread.active
        return self.everywhere if active is None else active

    def set(self, reach: int) -> bool:
        if reach not in (_OFF, _THIS_THREAD, _ALL_THREADS):
            raise ValueError(f"Expected 0 for off, 1 for this thread or 2 for all threads, not {reach!r}.")
        previous = self.is_on()
        self.thread.active = True if reach == _THIS_THREAD else None
        if reach != _THIS_THREAD:
            self.everywhere = reach == _ALL_THREADS
        return previous

    @contextlib.contextmanager
    def scope(self, active: bool) -> Iterator[None]:
        previous, self.thread.active = self.thread.active, bool(active)
        try:
            yield
        finally:
            self.thread.active = previous


def _running_with(function: Any, switches: tuple[_Switch, ...]) -> Any:
    settings = [switch.thread for switch in switches]

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        previous = [setting.active for setting in settings]
        if all(previous):
            return function(*args, **kwargs)
        try:
            for setting in settings:
                setting.active = True
            return function(*args, **kwargs)
        finally:
            for setting, active in zip(settings, previous):
                setting.active = active

    return run


def _decorated(target: Any, *switches: _Switch) -> Any:
    if not callable(target):
        raise TypeError(f"Only a function or a class can be decorated, not {type(target).__name__}.")
    if not inspect.isclass(target):
        return _running_with(target, switches)
    for name in dir(target):
        # Inherited private methods are reached through public ones.
        if name.startswith("_") and not name.endswith("__") and name not in vars(target):
            continue
        member = inspect.getattr_static(target, name)
        if inspect.isfunction(member):
            setattr(target, name, _running_with(member, switches))
        elif isinstance(member, staticmethod | classmethod) and inspect.isfunction(member.__func__):
            setattr(target, name, type(member)(_running_with(member.__func__, switches)))
        elif isinstance(member, property):
            parts = (part and _running_with(part, switches) for part in (member.fget, member.fset, member.fdel))
            setattr(target, name, property(*parts))
    return target


_shapes, _arrays, _dtypes = _Switch(), _Switch(), _Switch()


def is_np_shape() -> bool:
    """Whether shapes are literal on this thread: () has no axes, 0 is a length, and -1 and None are unknown.

    Otherwise inference takes 0 and () for unknown, and indexing gives a single value the shape (1,).
    """
    return _shapes.is_on()


def set_np_shape(active: int) -> bool:
    """Turn literal shapes off (False), on for this thread (True), or on for all threads (2). Return if they were on."""
    return _shapes.set(active)


def np_shape(active: bool = True) -> contextlib.AbstractContextManager[None]:
    """Turn literal shapes on or off for this thread, within a `with` block."""
    return _shapes.scope(active)


def use_np_shape(func: _Target) -> _Target:
    """Make a function, or all methods and properties of a class, run with literal shapes."""
    return _decorated(func, _shapes)


def is_np_default_dtype() -> bool:
    """Whether the functions that make arrays and constants give float64, and not float32, when no type is named."""
    return _dtypes.is_on()


def set_np_default_dtype(is_np_default_dtype: int = True) -> bool:
    """Turn float64 as the default off (False), on for this thread (True), or on for all (2). Return if it was on."""
    return _dtypes.set(is_np_default_dtype)


def np_default_dtype(active: bool = True) -> contextlib.AbstractContextManager[None]:
    """Make float64 or float32 the default for this thread, within a `with` block."""
    return _dtypes.scope(active)


def use_np_default_dtype(func: _Target) -> _Target:
    """Make a function, or all methods and properties of a class, run with float64 as the default."""
    return _decorated(func, _dtypes)


def is_np_array() -> bool:
    """Whether parameters, data loaders and the like give `mx.np` arrays on this thread."""
    return _arrays.is_on()


def np_array(active: bool = True) -> contextlib.AbstractContextManager[None]:
    """Have Gluon give `mx.np` arrays or `nd`'s on this thread, within a `with` block."""
    return _arrays.scope(active)


def use_np_array(func: _Target) -> _Target:
    """Make Gluon give `mx.np` arrays to a function, or to all methods and properties of a class."""
    return _decorated(func, _arrays)


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Turn on, for this thread, literal shapes and `mx.np` arrays in Gluon, and with `dtype` float64 as the default."""
    if array and not shape:
        raise ValueError("mx.np arrays need literal shapes, so array=True needs shape=True.")
    for switch, active in ((_shapes, shape), (_arrays, array), (_dtypes, dtype)):
        switch.set(bool(active))


def reset_np() -> None:
    """Turn off all that `set_np` turns on."""
    set_np(False, False)


def use_np(func: _Target) -> _Target:
    """Make a function, or all methods and properties of a class, run as after `set_np()`."""
    return _decorated(func, _shapes, _arrays)


def as_chosen(array: Any) -> Any:
    """Return an NDArray as an `mx.np` array if the switch asks for those, and else as it is."""
    return array.as_np_ndarray() if _arrays.is_on() else array


def chosen_dtype(dtype: Any) -> Any:
    """Return `dtype`, in which None stands for float32, unless the switch makes that float64."""
    return np.float64 if dtype is None and _dtypes.is_on() else dtype
