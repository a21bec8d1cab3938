"""The flags of the models, which are made from their options."""

import argparse
import inspect
from collections.abc import Callable
from typing import Any

from mxcy import recommend
from mxcy.cli._options import context, flag, given, refuse

STORES = "dist_sync", "dist_device_sync", "dist_async"
_PARSERS: dict[type, Callable[[str], object]] = {int: int, float: float, str: str}
_METAVARS = {int: "N", float: "X", str: "TEXT"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ctx", type=context, metavar="DEVICE", help="where to train: cpu, gpu or gpu:N (default: cpu)"
    )
    parser.add_argument("--kvstore", choices=STORES, help="under mpiexec, how the ranks share their steps")
    group = parser.add_argument_group("the models' options", "Without --epochs, validation chooses those left open.")
    for name, owners in _declared().items():
        first, several = next(iter(owners.values())), any(each.several for each in owners.values())
        if first.kind is bool:
            group.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=_help(owners))
            continue
        choices = list(dict.fromkeys(choice for each in owners.values() for choice in each.choices))
        values: dict[str, Any] = {"choices": choices} if choices else {"metavar": _METAVARS[first.kind]}
        group.add_argument(
            flag(name), type=_PARSERS[first.kind], nargs="+" if several else None, help=_help(owners), **values
        )


def new_models(names: list[str], options: argparse.Namespace) -> list[recommend.Model]:
    """Return each model with the options that it has. One that none of them has is an error."""
    kinds = [recommend.models()[name] for name in names]
    values = given(options, [*_declared(), "ctx", "kvstore"])
    refuse(options, values.keys() - {each.name for kind in kinds for each in kind.declared()}, " or ".join(names))

    def own(option: recommend.Option) -> Any:
        value = values[option.name]
        return value[0] if isinstance(value, list) and len(value) == 1 and not option.several else value

    return [kind(**{each.name: own(each) for each in kind.declared() if each.name in values}) for kind in kinds]


def evaluation(model: recommend.Model, options: argparse.Namespace) -> dict[str, Any]:
    """Return the arguments of the model's `evaluate`. Only rankings have any."""
    if "k" not in inspect.signature(model.evaluate).parameters:
        refuse(options, ["k", "keep_seen"], model.name)
    return given(options, ["k", "keep_seen"])


def _declared() -> dict[str, dict[str, recommend.Option]]:
    """Return for each option's name the models that have it."""
    found: dict[str, dict[str, recommend.Option]] = {}
    for model, kind in sorted(recommend.models().items()):
        for each in kind.declared():
            if each.kind is not object and each.name != "kvstore":
                found.setdefault(each.name, {})[model] = each
    return found


def _help(owners: dict[str, recommend.Option]) -> str:
    defaults: dict[str, list[str]] = {}
    for model, each in owners.items():
        text = " ".join(map(str, each.default)) if isinstance(each.default, tuple) else each.default
        defaults.setdefault("" if text is None else f": {text}", []).append(model)
    everyone = len(defaults) == 1 and len(owners) == len(recommend.models())
    notes = "; ".join(f"{'default' if everyone else ', '.join(models)}{text}" for text, models in defaults.items())
    words = next((each.help for each in owners.values() if each.help), "")
    return (words if notes == "default" else f"{words} [{notes}]").replace("%", "%%")
