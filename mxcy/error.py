"""The classes of errors."""

from collections.abc import Callable
from typing import Any

from mxcy.base import MXNetError

__all__ = ["InternalError", "MXNetError", "register"]


class InternalError(MXNetError):
    """A fault in the library itself, and not in what it was given."""


def register(func_name: str | type | None = None, cls: type | None = None) -> type | Callable[[Any], Any]:
    """Return the class, or a decorator that does.

    MXNet needs this to rebuild an error from the text that crosses its C interface. Here errors keep their classes.
    """
    return cls or (func_name if isinstance(func_name, type) else lambda klass: klass)
