"""A model's options. Their checks, the hyperparameter search and the command's flags all follow from them."""

import dataclasses
import math
import types
import typing
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, dataclass_transform

from mxcy.recommend.messages import InputError, listed

LARGEST_DIM, MOST_LAYERS = 4096, 32
# Where a model runs is not part of what it is, and is not saved.
PLACEMENT = ("ctx", "kvstore", "table_cache")


def option(
    default: Any,
    lowest: float | None = None,
    highest: float = math.inf,
    *,
    help: str = "",
    choices: Sequence[str] = (),
    search: Sequence[object] = (),
    start: object = None,
) -> Any:
    """Declare an option: one of `choices`, or a number in a range, which is a whole one if `lowest` is an int.

    An option that is None is left to `fit`. That searches the ladder `search` from the value `start`, which is also
    the value without a search. `help` describes the command's flag.
    """
    limits = None if lowest is None else (lowest, highest)
    facts = {"range": limits, "help": help, "choices": tuple(choices), "search": tuple(search), "start": start}
    return dataclasses.field(default=default, metadata=facts)


class Option(NamedTuple):
    """What `option` declared. `kind` is int, float, bool or str, and an option with `several` is a list of those."""

    name: str
    kind: type
    default: object
    several: bool = False
    range: tuple[float, float] | None = None
    help: str = ""
    choices: tuple[str, ...] = ()
    search: tuple[object, ...] = ()
    start: object = None

    def checked(self, value: Any) -> object:
        """Return a value in its plain type, or raise an error that names the option."""
        if value is None and self.default is None:
            return None
        if self.several and self.range:
            if not (isinstance(value, list | tuple) and 0 < len(value) <= MOST_LAYERS):
                raise InputError(f"{self.name} must be a list of 1 to {MOST_LAYERS} numbers, not {value!r}.")
            return tuple(in_range(self.name, each, *self.range) for each in value)
        if self.range:
            return in_range(self.name, value, *self.range)
        if self.choices and value not in self.choices:
            raise InputError(f"{self.name} must be {listed(map(repr, self.choices), 'or')}, not {value!r}.")
        if self.kind is bool and value not in (False, True):
            raise InputError(f"{self.name} must be True or False, not {value!r}.")
        return bool(value) if self.kind is bool else value


@dataclass_transform(kw_only_default=True, eq_default=False)
class HasOptions:
    """Makes the annotated fields of each subclass its keyword arguments."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, kw_only=True, eq=False)

    @classmethod
    def declared(cls) -> list[Option]:
        """Return the options, those of the base classes first."""
        fields = dataclasses.fields(cls)  # type: ignore[arg-type]
        return [
            Option(each.name, _kind(each.type), each.default, _is_list(each.type), **each.metadata) for each in fields
        ]


def in_range(name: str, value: Any, lowest: float, highest: float) -> Any:
    whole = isinstance(lowest, int)
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and lowest <= value <= highest and value < math.inf):
        limits = f"from {lowest:,} to {highest:,}" if highest < math.inf else f"of at least {lowest:,}"
        raise InputError(f"{name} must be a {'whole ' * whole}number {limits}, not {value!r}.")
    return int(value) if whole else float(value)


def _kind(annotation: object) -> type:
    if arguments := typing.get_args(annotation):
        return _kind(arguments[0])
    return next((kind for kind in (int, float, bool, str) if kind is annotation), object)


def _is_list(annotation: object) -> bool:
    if isinstance(annotation, types.UnionType):
        return _is_list(typing.get_args(annotation)[0])
    return typing.get_origin(annotation) in (Sequence, list, tuple)
