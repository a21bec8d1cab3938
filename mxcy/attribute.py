"""Attributes that all symbols made in a block of code share."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Self

__all__ = ["AttrScope"]


class AttrScope:
    """Inside `with AttrScope(lr_mult="0.1"):`, every new symbol gets these attributes. Inner scopes win."""

    def __init__(self, **kwargs: str) -> None:
        for key, value in kwargs.items():
            if not isinstance(value, str):
                raise ValueError(f"Attributes are strings, and {key} is {value!r}.")
        self._own = kwargs

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """Return the scope's attributes, overridden by those in `attr`."""
        return {**self._own, **(attr or {})}

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), AttrScope(**current().get(self._own))))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


def current() -> AttrScope:
    """Return a scope with the attributes of all the `with` blocks that this thread is in."""
    return _entered.get()[-1]


_entered: ContextVar[tuple[AttrScope, ...]] = ContextVar("attribute scopes", default=(AttrScope(),))
