"""Making subclasses of a base class by name. Initializers and metrics are in these tables too."""

import json
import warnings
from collections.abc import Callable
from typing import Any

__all__ = ["get_alias_func", "get_create_func", "get_register_func", "get_registry"]

_tables: dict[type, dict[str, Any]] = {}


def table_of(base_class: type) -> dict[str, Any]:
    return _tables.setdefault(base_class, {})


def get_registry(base_class: type) -> dict[str, Any]:
    """Return a new dict of the registered subclasses, by their names in lower case."""
    return dict(table_of(base_class))


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Return the decorator `register(klass, name=None)`. `nickname` is what messages call such a class."""

    def register(klass: type, name: str | None = None) -> type:
        if not issubclass(klass, base_class):
            raise TypeError(f"A {nickname} must be a subclass of {base_class.__name__}, and {klass.__name__} is not.")
        key, table = (name or klass.__name__).lower(), table_of(base_class)
        if table.get(key, klass) is not klass:
            warnings.warn(f"The {nickname} {key!r} was {table[key]}, and is now {klass}.", stacklevel=2)
        table[key] = klass
        return klass

    return register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Return `alias(*names)`, which gives a decorator that registers a class under each of the names."""
    register = get_register_func(base_class, nickname)

    def alias(*names: str) -> Callable[[type], type]:
        def decorate(klass: type) -> type:
            for name in names:
                register(klass, name)
            return klass

        return decorate

    return alias


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Return `create(name, *args, **kwargs)`. The name may also come as the keyword `nickname`.

    In the place of a name it takes an instance, a dict of all keywords, that dict as JSON, or `[name, keywords]` as
    JSON.
    """

    def create(*args: Any, **kwargs: Any) -> Any:
        if not args and nickname not in kwargs:
            raise TypeError(f"Name the {nickname} first, or with the keyword {nickname!r}.")
        name, *rest = args or [kwargs.pop(nickname)]
        if isinstance(name, base_class):
            if rest or kwargs:
                raise TypeError(f"A {nickname} that is already made takes no more arguments.")
            return name
        if isinstance(name, str) and name.startswith(("[", "{")):
            saved = json.loads(name)
            name = saved if isinstance(saved, dict) else {nickname: saved[0], **saved[1]}
        if isinstance(name, dict):
            settings = name | kwargs
            return create(settings.pop(nickname, None), *rest, **settings)
        table = table_of(base_class)
        if not isinstance(name, str) or name.lower() not in table:
            raise ValueError(f"There is no {nickname} {name!r}. Use one of {', '.join(sorted(table))}.")
        return table[name.lower()](*rest, **kwargs)

    return create
