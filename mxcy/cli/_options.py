"""Options that several commands have."""

import argparse
import glob
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import mxcy as mx
from mxcy.recommend import InputError, OptionError, Source

READING = "user item rating time weight event event_weights sep quote header encoding format".split()  # noqa: SIM905


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) <= highest):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest}")
        return int(text)

    return parse


def pair(kind: Callable[[str], object]) -> Callable[[str], tuple[str, object]]:
    def name_and_value(text: str) -> tuple[str, object]:
        name, sign, value = text.partition("=")
        if not sign:
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
        return name, kind(value)

    return name_and_value


def context(text: str) -> mx.Context:
    match = re.fullmatch(r"(cpu|gpu)(?::(\d{1,4}))?", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not cpu, gpu, or a GPU with its number as in gpu:1")
    try:
        return mx.nd.empty(1, mx.Context(match[1], int(match[2] or 0))).context
    except mx.MXNetError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a model's folder")


def add_count(parser: argparse._ActionsContainer, purpose: str) -> None:
    parser.add_argument("-k", type=whole_number(1, 10**9), default=10, metavar="N", help=f"{purpose} (default: 10)")


def add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help="write a table with ranks: .parquet, .csv or .tsv")


def add_evaluation(parser: argparse._ActionsContainer) -> None:
    lengths = "the length of the rankings that are tested, or several such as 5,10 (default: 10)"
    parser.add_argument(
        "-k", type=lambda text: list(map(whole_number(1, 10**9), text.split(","))), metavar="N", help=lengths
    )
    parser.add_argument("--keep-seen", action="store_true", default=None, help="rank a user's training items too")


def add_columns(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to read a table."""
    add = parser.add_argument_group("tables", "A column goes by its name, or by its number from 1.").add_argument
    add("--user", metavar="COL", help="the column of the user")
    add("--item", metavar="COL", help="the column of the item")
    add("--rating", "--label", dest="rating", metavar="COL", help="the column of the rating, or of a click's label")
    add("--time", metavar="COL", help="the column of the time: numbers or dates")
    add("--weight", metavar="COL", help="the column of each row's weight")
    add("--event", metavar="COL", help="the column of the kind of event")
    add("--event-weights", nargs="+", type=pair(float), metavar="KIND=X", help="such as view=1 purchase=5")
    add("--sep", metavar="TEXT", help=r"what separates cells, such as ';' or '\t' (default: found from the file)")
    add("--quote", metavar="TEXT", help="what encloses cells, or '' if quotes are plain text")
    add("--header", action=argparse.BooleanOptionalAction, help="whether there is one (default: found from the file)")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--format", choices=Source.formats, help="the file's format (default: found from the file)")


def add_training_columns(parser: argparse.ArgumentParser) -> None:
    add_columns(parser)
    add = parser.add_argument
    add("--ignore", nargs="+", action="extend", metavar="COL", help="columns for a click model to skip")
    for side in ("user", "item"):
        add(f"--{side}-features", metavar="FILE", help=f"a table that describes each {side}")


def add_rules(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rules", "They apply before the best are cut off.").add_argument
    add("--items", nargs="+", action="extend", metavar="ID", help="rank only these items")
    add("--items-from", type=Path, metavar="FILE", help="rank only the items in a file, one on each line")
    add("--exclude", nargs="+", action="extend", metavar="ID", help="leave out these items")
    add("--where", nargs="+", action="extend", type=pair(str), metavar="COL=VALUE", help="keep items with this feature")
    add(
        "--cap",
        nargs="+",
        action="extend",
        type=pair(int),
        metavar="COL=N",
        help="at most N items of each value of COL",
    )
    add("--keep-seen", action="store_true", default=None, help="rank what was seen too")
    add("--only-seen", action="store_true", default=None, help="rank only what was seen")


def given(options: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Return those of the options that the command line has."""
    found = {name: value for name in names if (value := getattr(options, name, None)) is not None}
    return found | {name: dict(found[name]) for name in ("event_weights", "cap") if name in found}


def reading(options: argparse.Namespace) -> dict[str, Any]:
    return given(options, [*READING, "ignore", "user_features", "item_features"])


def rules(options: argparse.Namespace) -> dict[str, Any]:
    found = given(options, ["items", "exclude", "cap", "keep_seen", "only_seen"])
    if options.items_from:
        found["items"] = [*found.get("items", ()), *ids_in(options.items_from)]
    for column, value in options.where or ():
        found.setdefault("where", {}).setdefault(column, []).append(value)
    return found


def ids_in(path: Path) -> list[str]:
    """Return the ids of a file that has one on each line."""
    try:
        return list(filter(str.strip, path.read_text("utf-8-sig").split("\n")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text.") from None


def flag(name: str) -> str:
    return {"k": "-k", "rating": "--rating or --label"}.get(name, f"--{name.replace('_', '-')}")


def refuse(options: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """Raise an error if one of the options was given, so that none is ignored."""
    for name in given(options, names):
        raise OptionError(name, reason)


def method(model: Any, name: str, lack: str) -> Callable[..., Any]:
    """Return a model's method, or raise an error that says what the model lacks."""
    if not hasattr(model, name):
        raise InputError(f"This is a {model.name} model, which {lack}.")
    return getattr(model, name)


def check_outputs(
    outputs: Iterable[Path | None], inputs: Iterable[str | Path | None], folder: Path | None = None
) -> None:
    """Raise an error unless each file can be written without replacing an input, or a file of the model's `folder`."""
    names = ["/dev/stdin" if name == "-" else name for name in inputs if name]
    sources = [Path(each) for name in names for each in [name, *glob.glob(os.fspath(name), recursive=True)]]
    sources = [each for path in sources for each in (path.rglob("*") if path.is_dir() else [path]) if each.exists()]
    for at, path in enumerate(outputs := [path for path in outputs if path]):
        if path.is_dir() or not (path.parent.is_dir() or path.parent == folder):
            raise InputError(f"{path} cannot be written: it is a folder, or its folder does not exist.")
        in_model = folder and path.resolve().parent == folder.resolve() and _MODEL_FILE.fullmatch(path.resolve().name)
        is_taken = in_model or path.resolve() in map(Path.resolve, outputs[:at])
        if is_taken or (path.is_file() and any(map(path.samefile, sources))):
            raise InputError(f"{path} is an input, a part of the model or another output. Choose another name.")


_MODEL_FILE = re.compile(r"(model|checkpoint)\.json|arrays-[0-9a-f]{16}\.bin")
