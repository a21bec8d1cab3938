"""Automatic names for symbols."""

from collections import Counter
from contextvars import ContextVar
from typing import Self

__all__ = ["NameManager", "Prefix"]


class NameManager:
    """Numbers the symbols that get no name. Inside `with NameManager():`, the numbers start again from zero."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def get(self, name: str | None, hint: str) -> str:
        """Return `name`, or if there is none, `hint` followed by how often it was used before."""
        if name:
            return name
        self._counts[hint] += 1
        return f"{hint}{self._counts[hint] - 1}"

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


class Prefix(NameManager):
    """Inside `with Prefix(prefix):`, the name of every new operator starts with `prefix`."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        """Return the prefix, followed by `name` or by a numbered `hint`."""
        return self._prefix + super().get(name, hint)


def current() -> NameManager:
    """Return the manager of the innermost `with` block in this thread, or the one that all threads share."""
    return _entered.get()[-1]


_entered: ContextVar[tuple[NameManager, ...]] = ContextVar("name managers", default=(NameManager(),))
