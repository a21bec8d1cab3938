"""Messages and errors for users."""

import logging
from collections.abc import Iterable

log = logging.getLogger("mxcy")


class InputError(ValueError):
    """A file, a folder or an option cannot be used. The message is one line, for the user."""


class UnknownIdError(InputError, KeyError):
    """A user or an item that training never saw."""

    def __str__(self) -> str:
        return self.args[0]


class OptionError(InputError):
    """An `option` was given where it can have no effect."""

    def __init__(self, option: str, target: str) -> None:
        super().__init__(option, target)
        self.option, self.target = option, target

    def __str__(self) -> str:
        return f"{self.option} does not apply to {self.target}."


def refuse(target: str, **options: object) -> None:
    """Raise an error if any of the options was given, so that none is ignored."""
    for name, value in options.items():
        if value is not None:
            raise OptionError(name, target)


def shown(word: str) -> str:
    """Return a user's text as it goes into a message: quoted, on one line, and short."""
    return repr(word if len(word) <= 60 else f"{word[:60]}…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Iterable[str], last: str = "and") -> str:
    """Return words as a sentence lists them: a, b and c."""
    *others, final = words
    return f"{', '.join(others)} {last} {final}" if others else final
