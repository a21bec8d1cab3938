"""Options that several commands have."""

import argparse
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from mxcy._core.array import spec_of
from mxcy.base import DENSE, MXNetError
from mxcy.context import Context
from mxcy.recommend import InputError


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) <= highest):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest}")
        return int(text)

    return parse


def context(text: str) -> Context:
    match = re.fullmatch(r"(cpu|gpu)(?::(\d{1,4}))?", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not cpu, gpu, or a GPU with its number as in gpu:1")
    ctx = Context(match[1], int(match[2] or 0))
    try:
        spec_of((), None, DENSE, ctx)
    except MXNetError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return ctx


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a model's folder")


def add_count(parser: argparse._ActionsContainer, purpose: str) -> None:
    parser.add_argument("-k", type=whole_number(1, 10**9), metavar="N", help=f"{purpose} (default: 10)")


def add_columns(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to read a table."""
    add = parser.add_argument_group("tables", "A column goes by its name, or by its number from 1.").add_argument
    add("--user", metavar="COL", help="the column of the user")
    add("--item", metavar="COL", help="the column of the item")
    add("--rating", "--label", dest="rating", metavar="COL", help="the column of the rating, or of a click's label")
    add("--time", metavar="COL", help="the column of the time: numbers or dates")
    add("--sep", metavar="TEXT", help=r"what separates cells, such as ';' or '\t' (default: found from the file)")


def refuse(options: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """Raise an error if one of the options was given, so that none is ignored."""
    for name in names:
        if getattr(options, name, None) not in (None, []):
            flag = {"k": "-k", "rating": "--rating or --label"}.get(name, f"--{name.replace('_', '-')}")
            raise InputError(f"{flag} does not apply to {reason}.")
