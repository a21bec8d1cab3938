"""The lines of a user's file, and errors that point at one."""

import gzip
import logging
import os
import stat
import zlib
from collections.abc import Iterator

log = logging.getLogger("mxcy")


class InputError(ValueError):
    """A file, a folder or an option cannot be used. The message is one line, for the user."""


def fault(path: str, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}.")


def shown(word: str) -> str:
    """Return a user's text as it goes into a message: quoted, on one line, and short."""
    return repr(word if len(word) <= 60 else f"{word[:60]}…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def numbered_lines(path: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number. Bytes that are not UTF-8 come as lone surrogates."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise InputError(f"{path} is not a regular file.")
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            yield from enumerate(file, 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the compressed data is damaged ({error}).") from None
