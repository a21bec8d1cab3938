"""Messages for users, and errors that point at a line of their files."""

import logging

log = logging.getLogger("mxcy")


class InputError(ValueError):
    """A file, a folder or an option cannot be used. The message is one line, for the user."""


def fault(path: str, line: int, cause: str) -> InputError:
    """Line 0 is no line, as for the names of a DataFrame's columns."""
    return InputError(f"{path}, line {line}: {cause}." if line else f"{path}: {cause}.")


def shown(word: str) -> str:
    """Return a user's text as it goes into a message: quoted, on one line, and short."""
    return repr(word if len(word) <= 60 else f"{word[:60]}…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
