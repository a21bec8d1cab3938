"""Messages and errors for users."""

import logging

log = logging.getLogger("mxcy")


class InputError(ValueError):
    """A file, a folder or an option cannot be used. The message is one line, for the user."""


def shown(word: str) -> str:
    """Return a user's text as it goes into a message: quoted, on one line, and short."""
    return repr(word if len(word) <= 60 else f"{word[:60]}…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
