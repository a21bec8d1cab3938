"""Writing files so that they are either whole or as they were.

No system call replaces two files at once. So files that belong `together` are all written aside, and each but the first
gets a note that names its new contents and those of the first. Putting the first in its place commits them all: from
then on `open_saved` follows a note, even if the writer was killed before it came to that file.
"""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]

UNFINISHED = re.compile(r"\.[0-9a-f]{16}\.part")
_DESCRIPTORS = "/proc/self/fd"
# Inside `together`: the files that wait, each with the one that it is to replace.
_waiting: ContextVar[dict[str, str] | None] = ContextVar("files that wait", default=None)


@contextlib.contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` if the block ends without an error."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device holds nothing to lose, and must not be replaced by a file.
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.part")
    try:
        _catch_up(target)
        with _named_when_whole(temporary) as file:
            with contextlib.suppress(FileNotFoundError):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
            yield file
        with together() as waiting:
            waiting[temporary] = target
    except BaseException as error:
        _remove(temporary)
        if not isinstance(error, OSError) or error.errno is None:
            raise
        if error.filename is not None and temporary not in (error.filename, error.filename2):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextlib.contextmanager
def _named_when_whole(path: str) -> Iterator[BinaryIO]:
    """Give a new file. Where the system can, it has no name until it is on the disk, so a kill leaves nothing."""
    unnamed = None
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_DESCRIPTORS):
        with contextlib.suppress(OSError):
            unnamed = os.open(os.path.dirname(path), os.O_TMPFILE | os.O_WRONLY, 0o666)
    with open(path, "xb") if unnamed is None else open(unnamed, "wb") as file:
        yield file
        _flush(file)
        if unnamed is not None:
            # Only with a folder's descriptor, which an absolute path ignores, does Python follow the link.
            os.link(f"{_DESCRIPTORS}/{unnamed}", path, src_dir_fd=unnamed)


@contextlib.contextmanager
def together() -> Iterator[dict[str, str]]:
    """Make the files of every `atomic_write` in the block take their places at its end: all of them, or none."""
    if (outer := _waiting.get()) is not None:
        yield outer
        return
    waiting: dict[str, str] = {}
    token = _waiting.set(waiting)
    try:
        yield waiting
        if waiting:
            _commit(*waiting.items())
    finally:
        _waiting.reset(token)
        # While the first is still aside, nothing is committed. It goes last, since its absence would commit the rest.
        if waiting and os.path.lexists(next(iter(waiting))):
            for temporary, target in reversed(waiting.items()):
                _remove(temporary)
                _catch_up(target)


def open_saved(path: StrPath) -> BinaryIO:
    """Open for reading what was last saved as `path`."""
    if committed := _committed(os.path.realpath(path)):
        with contextlib.suppress(FileNotFoundError):
            return open(committed, "rb")
    return open(path, "rb")


def read_saved(path: StrPath) -> bytes:
    """Return what was last saved as `path`."""
    with open_saved(path) as file:
        return file.read()


def _commit(first: tuple[str, str], *others: tuple[str, str]) -> None:
    for temporary, target in others:
        with open(_note(target), "wb") as note:
            note.write(os.fsencode(f"{os.path.basename(temporary)} {os.path.relpath(first[0], Path(target).parent)}"))
            _flush(note)
    os.replace(*first)
    for temporary, target in others:
        # Another process that saves the same files, such as another rank, may have caught up for this one.
        with contextlib.suppress(FileNotFoundError):
            os.replace(temporary, target)
        _remove(_note(target))


def _note(target: str) -> Path:
    return Path(target).with_name(f".{Path(target).name}.next")


def _committed(target: str) -> Path | None:
    """Return the file that should have replaced `target` by now, if there is a note of one."""
    try:
        with open(note := _note(target), "rb") as file:
            own, _, first = os.fsdecode(file.read(1 << 13)).partition(" ")
    except (OSError, ValueError):  # The root folder has no name to make a note's from.
        return None
    is_whole = UNFINISHED.fullmatch(own) and UNFINISHED.fullmatch(os.path.basename(first))
    return note.with_name(own) if is_whole and not os.path.exists(note.parent / first) else None


def _catch_up(target: str) -> None:
    if committed := _committed(target):
        with contextlib.suppress(FileNotFoundError):
            os.replace(committed, target)
    _remove(_note(target))


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _remove(path: StrPath) -> None:
    if os.path.lexists(path):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
