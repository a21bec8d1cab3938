"""The `mxcy` command. Each of its commands is a module with `add_arguments` and `run`, whose docstring is its help."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from mxcy.base import MXNetError, __version__
from mxcy.cli import (
    _compare,
    _demo,
    _evaluate,
    _index,
    _info,
    _predict,
    _quantize,
    _recommend,
    _serve,
    _similar,
    _train,
    _update,
)
from mxcy.cli._options import flag
from mxcy.cli._output import log
from mxcy.recommend import InputError, OptionError

__all__ = ["main"]

_DESCRIPTION = "Train sparse recommenders from files."
_EPILOG = "`mxcy demo` needs no data. `mxcy COMMAND --help` lists a command's options."
_COMMANDS = {
    "train": _train,
    "update": _update,
    "compare": _compare,
    "evaluate": _evaluate,
    "predict": _predict,
    "recommend": _recommend,
    "similar": _similar,
    "serve": _serve,
    "index": _index,
    "quantize": _quantize,
    "demo": _demo,
    "info": _info,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or with the program's, and return its exit status."""
    options = _parsed(arguments)
    handler, level = logging.StreamHandler(sys.stderr), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        options.run(options)
        sys.stdout.flush()
        return 0
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        log.error(f"mxcy: {error.filename}: {error.strerror}." if error.filename else f"mxcy: {error}")
    except OptionError as error:
        log.error(f"mxcy: {flag(error.option)} does not apply to {error.target}.")
    except (InputError, MXNetError, MemoryError) as error:
        log.error(f"mxcy: {str(error) or 'out of memory.'}")
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 1


def _parsed(arguments: Sequence[str] | None) -> argparse.Namespace:
    # Without abbreviations, a new option cannot change what an existing command line means.
    parser = argparse.ArgumentParser("mxcy", description=_DESCRIPTION, epilog=_EPILOG, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"mxcy {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        # The command's own usage shows what was meant.
        commands.choices.get(options.command, parser).error(f"unrecognized arguments: {' '.join(unknown)}")
    if not options.command:
        parser.exit(2, parser.format_help())
    return options
